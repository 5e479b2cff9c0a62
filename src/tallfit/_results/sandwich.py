"""Robust covariances. Scores are summed in the orthonormal basis, where no offset can hurt them."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from .._engine.block import Block
from .._engine.labels import add_scores, score_sums
from .._engine.rows import RowValues, multiply, reduce_rows
from .._engine.source import Source
from .._errors import InputError
from .._input.labels import label_keys
from .._input.options import check_choice, check_count
from .._input.tables import check_same_index, row_index
from . import statistics
from .covariance import Covariance
from .influence import Measures
from .meat import (
    ClusterSums,
    WindowSums,
    combine_clusters,
    merge_clusters,
    number_clusters,
    outer_sum,
)
from .model import Model

KINDS = ("HC0", "HC1", "HC2", "HC3", "cluster", "HAC")


def _multipliers(measures: Measures, rows: RowValues) -> np.ndarray:
    """targets x rows: what each row's coordinates are multiplied by to give its score."""
    return rows.residuals * (rows.weights / measures.sigma)


def _scores(measures: Measures, rows: RowValues) -> np.ndarray:
    """targets x k x rows, for the rows that are used."""
    scores, used = _multipliers(measures, rows)[:, None] * rows.values, rows.weights > 0
    return scores if used.all() else scores.compress(used, axis=-1)


def _pass(
    model: Model,
    source: Source,
    task: Callable[..., Any],
    merge: Callable[[Any, Any], Any],
    leverage: bool = False,
    whitens: bool = True,
) -> Any:
    measures = Measures.of(model)
    # With no residual variance the errors are 0 or NaN, whatever the meat.
    measures = measures._replace(sigma=np.where(measures.sigma > 0, measures.sigma, np.inf))
    row_map = model.row_map(
        model.factor.whitener if whitens else np.eye(model.state.k),
        residuals=True,
        leverage=leverage,
        weights=True,
    )
    return reduce_rows(source, row_map, partial(task, measures), merge, model.options.pace)


def _heteroskedastic_part(
    power: int, measures: Measures, _: Block, pieces: Iterator[RowValues]
) -> tuple[np.ndarray, np.ndarray]:
    def of_piece(rows: RowValues) -> tuple[np.ndarray, np.ndarray]:
        weights, left_out = _multipliers(measures, rows) ** 2, np.zeros(0, int)
        if power:
            weights /= measures.room(rows) ** power  # NaN, and so dropped, at leverage one
            left_out = np.flatnonzero(rows.leverage == 1)
        coordinates = np.broadcast_to(rows.values, (len(weights), *rows.values.shape))
        return outer_sum(coordinates, weights), (
            rows.values[:, left_out] * np.sqrt(rows.weights[left_out])
        ).T

    return reduce(_merge_heteroskedastic, map(of_piece, pieces))


def _merge_heteroskedastic(
    a: tuple[np.ndarray, ...], b: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    return a[0] + b[0], np.concatenate([a[1], b[1]])


def _heteroskedastic(model: Model, kind: str, df: float) -> Covariance:
    power = {"HC2": 1, "HC3": 2}.get(kind, 0)
    meat, undefined = _pass(
        model,
        model.require_source(),
        partial(_heteroskedastic_part, power),
        _merge_heteroskedastic,
        power > 0,
    )
    if kind == "HC1":
        meat *= model.state.nobs / max(df, 1)
    return Covariance(kind, df, meat, undefined if len(undefined) else None)


def _cluster_part(
    given: list[np.ndarray | None],
    k: int,
    measures: Measures,
    block: Block,
    pieces: Iterator[RowValues],
) -> list[ClusterSums]:
    named = iter(block.labels)
    ways = [
        (codes[block.offset :][: block.rows], None)
        if codes is not None
        else _cut(next(named), block)
        for codes in given
    ]
    codes, first_rows = number_clusters([each for each, _ in ways])
    sums, unused = score_sums(len(first_rows), len(measures.sigma), k), []
    for rows in pieces:
        own = codes[rows.block.offset - block.offset :][: rows.block.rows]
        add_scores(sums, own, rows.values, _multipliers(measures, rows))
        unused.append(~(rows.weights > 0))
    left_out = np.concatenate(unused)
    seen = np.bincount(codes[~left_out], minlength=len(sums)) > 0 if left_out.any() else slice(None)
    first_rows = first_rows[seen]
    keys = [
        each[first_rows] if levels is None else levels[each[first_rows]] for each, levels in ways
    ]
    return [ClusterSums(keys, sums[seen])]


def _cut(labels: Any, block: Block) -> tuple[np.ndarray, np.ndarray]:
    return labels.codes[block.start : block.stop], labels.levels


def _whitened(model: Model, sums: np.ndarray) -> np.ndarray:
    """targets x k x clusters."""
    return np.array(
        [multiply(each[:, : model.state.k], model.factor.whitener) for each in sums.swapaxes(0, 1)]
    )


def _clustered(model: Model, groups: Any, df: float) -> Covariance:
    ways = list(groups) if isinstance(groups, tuple) and len(groups) <= 2 else [groups]
    if not ways or (isinstance(groups, tuple) and len(groups) not in (1, 2, model.tally.rows)):
        raise InputError(
            "groups must be one column of labels, or a tuple of two for two-way clusters."
        )
    source = model.require_source()
    check_same_index(
        {"The data": source.row_index}
        | {f"groups[{i}]": row_index(way) for i, way in enumerate(ways)}
    )
    given = [
        None if isinstance(way, str) else label_keys(way, "groups", model.tally.rows)
        for way in ways
    ]
    names = [way for way in ways if isinstance(way, str)]
    source = source.with_labels(names) if names else source
    source = source.with_offsets() if len(names) < len(ways) else source
    # A sum of scores may change basis after it is taken, and there are fewer sums than rows.
    task = partial(_cluster_part, given, model.state.k)
    finest = combine_clusters(_pass(model, source, task, merge_clusters, whitens=False))

    terms = [(1, finest)]
    if len(ways) == 2:
        alone = [combine_clusters([ClusterSums([keys], finest.sums)]) for keys in finest.keys]
        terms = [(1, alone[0]), (1, alone[1]), (-1, finest)]
    counts = [len(term.sums) for sign, term in terms if sign > 0]
    if min(counts) < 2:
        raise InputError(
            "Cluster errors need at least two clusters, and the used rows have one. Check groups."
        )
    meat = sum(
        sign * len(term.sums) / (len(term.sums) - 1) * outer_sum(_whitened(model, term.sums))
        for sign, term in terms
    )
    label = f"clustered, {' x '.join(map(str, counts))} groups"
    return Covariance(
        label, min(counts) - 1, np.asarray(meat) * (model.state.nobs - 1) / max(df, 1)
    )


def _autocorrelated_part(
    lags: int, measures: Measures, _: Block, pieces: Iterator[RowValues]
) -> WindowSums:
    return reduce(
        WindowSums.then, (WindowSums.of(_scores(measures, rows), lags) for rows in pieces)
    )


def _autocorrelated(model: Model, lags: int, df: float) -> Covariance:
    if lags >= model.state.nobs:
        raise InputError(
            f"lags must be below the {model.state.nobs} rows that were used, and is {lags}."
        )
    sums = _pass(
        model, model.require_source(), partial(_autocorrelated_part, lags), WindowSums.then
    )
    return Covariance(f"HAC, {lags} lags", df, sums.total())


def robust_covariance(model: Model, kind: Any, groups: Any, lags: Any) -> Covariance:
    check_choice(kind, "The kind of covariance", KINDS)
    for name, value, owner in [("groups", groups, "cluster"), ("lags", lags, "HAC")]:
        if (value is not None) != (kind == owner):
            raise InputError(
                f'{name} goes with "{owner}", which needs it: call robust("{owner}", {name}=...).'
            )
    df = float(statistics.df_resid(model.solution))
    if kind == "cluster":
        return _clustered(model, groups, df)
    if kind == "HAC":
        return _autocorrelated(model, check_count(lags, "lags", 0), df)
    return _heteroskedastic(model, kind, df)
