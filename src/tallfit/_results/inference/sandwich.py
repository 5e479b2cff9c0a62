"""Robust covariances.

Scores are squared only in the orthonormal basis, where no offset or collinearity can hurt them.
A cluster's are summed first, on the shifted columns, and the sums are then taken to that basis.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import add_scores, score_sums
from ..._engine.data.refusal import check_labelled
from ..._engine.passes.later_pass import RowMap, RowValues, multiply, reduce_rows
from ..._engine.passes.source import Source
from ..._errors import InputError
from ..._input.columns.kinds import is_dask, is_table
from ..._input.columns.tables import Table
from ..._input.options import check_choice, check_count
from .. import statistics
from ..diagnostics.influence import Measures
from ..model import Model
from .covariance import Covariance
from .meat import (
    ClusterSums,
    ScoreRun,
    combine_clusters,
    merge_clusters,
    number_clusters,
    outer_sum,
)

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
    row_map: RowMap,
    task: Callable[..., Any],
    merge: Callable[[Any, Any], Any],
    in_order: bool,
) -> Any:
    measures = Measures.of(model)
    # With no residual variance the errors are 0 or NaN, whatever the meat.
    measures = measures._replace(sigma=np.where(measures.sigma > 0, measures.sigma, np.inf))
    # Enough rows to repay adding their k x k sums, which are as large, to each target's total.
    k, m = model.basis.size, len(measures.sigma)
    row_map = row_map._replace(least_rows=max(min(k * k, k * m), 8))
    return reduce_rows(
        source, row_map, partial(task, measures), merge, model.options.execution, in_order
    )


def _score_map(model: Model, form: np.ndarray, leverage: bool = False) -> RowMap:
    return model.row_map(form, residuals=True, leverage=leverage, weights=True)


@statistics.quietly
def _noise(model: Model, terms: list[np.ndarray]) -> np.ndarray:
    """As `Covariance.noise`, for a meat that is made of these terms.

    Squaring loses half the digits of each axis. The rounding of the residuals may also add up
    across the rows, though it is not taken to explain a thousandth of a classical error.
    """
    variances = sum(np.diagonal(term, axis1=1, axis2=2) for term in terms)
    basis, estimate = model.basis, model.estimate
    relative = basis.residual_rounding() / estimate.residual_norm + basis.tolerance
    floor = np.fmin(relative * np.sqrt(estimate.counts.rows), 1e-3 / np.sqrt(basis.size))
    return 2.0**-23 * np.sqrt(variances) + floor[:, None]


def _heteroskedastic_part(
    power: int, measures: Measures, _: Block, pieces: Iterator[RowValues]
) -> tuple[np.ndarray, np.ndarray]:
    def of_piece(rows: RowValues) -> tuple[np.ndarray, np.ndarray]:
        weights, left_out = _multipliers(measures, rows) ** 2, np.zeros(0, int)
        if power:
            weights /= measures.complement(rows) ** power  # NaN, and so dropped, at leverage one
            left_out = np.flatnonzero(rows.leverage == 1)
        undefined = rows.values[:, left_out] * np.sqrt(rows.weights[left_out])
        return outer_sum(rows.values[None], weights), undefined.T

    return reduce(_merge_heteroskedastic, map(of_piece, pieces))


def _merge_heteroskedastic(
    a: tuple[np.ndarray, ...], b: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    return a[0] + b[0], np.concatenate([a[1], b[1]])


def _heteroskedastic(model: Model, kind: str, df: float) -> Covariance:
    power = {"HC2": 1, "HC3": 2}.get(kind, 0)
    row_map = _score_map(model, model.basis.whitener, leverage=power > 0)
    task, source = partial(_heteroskedastic_part, power), model.require_source()
    meat, undefined = _pass(model, source, row_map, task, _merge_heteroskedastic, in_order=False)
    if kind == "HC1":
        meat *= model.estimate.counts.copies / max(df, 1)
    return Covariance(kind, df, meat, _noise(model, [meat]), undefined if len(undefined) else None)


def _cluster_part(
    k: int, measures: Measures, block: Block, pieces: Iterator[RowValues]
) -> list[ClusterSums]:
    codes, first_rows = number_clusters([way.codes for way in block.labels])
    sums, used_pieces = score_sums(len(first_rows), len(measures.sigma), k), []
    for rows in pieces:
        own = codes[rows.block.first_row - block.first_row :][: rows.block.rows]
        add_scores(sums, own, rows.values, _multipliers(measures, rows))
        used_pieces.append(rows.weights > 0)
    used = np.concatenate(used_pieces)
    seen = slice(None) if used.all() else np.bincount(codes[used], minlength=len(sums)) > 0
    keys = []
    for way in block.labels:
        own = way.codes[first_rows[seen]]
        if own.min(initial=0) < 0:
            check_labelled(block, way.codes, used)
        keys.append(way.levels[own])
    return [ClusterSums(keys, sums[seen])]


def _whitened(model: Model, sums: np.ndarray) -> np.ndarray:
    """targets x k x clusters."""
    (clusters, targets, _), k = sums.shape, model.basis.size
    whitened = multiply(sums.reshape(clusters * targets, -1)[:, :k], model.basis.whitener)
    return whitened.reshape(k, clusters, targets).transpose(2, 0, 1)


def _ways(groups: Any, rows: int) -> list[Any]:
    """The one or two columns of labels, or names of columns, that `groups` holds."""
    if is_table(groups):
        table = Table(groups, "groups")
        ways = [*map(table.column, table.names)]
    elif (isinstance(groups, tuple | list) and len(groups) != rows and len(groups) < 4) or (
        isinstance(groups, tuple) and len(groups) <= 2 and np.ndim(groups[0])
    ):
        ways = list(groups)
    else:
        ways = [groups]
    if not 1 <= len(ways) <= 2:
        raise InputError(
            "groups must be one column of labels, or a tuple of two for two-way clusters."
        )
    return ways


def _clustered(model: Model, groups: Any, df: float) -> Covariance:
    ways, with_names = _ways(groups, model.tally.rows), model.require_source()
    names = [way for way in ways if isinstance(way, str)]
    columns = [way for way in ways if not isinstance(way, str)]
    with_names = with_names.with_label_columns(names) if names else with_names
    source = with_names.with_labels(columns, model.tally.rows) if columns else with_names
    # A sum of scores may change basis after it is taken, and there are fewer sums than rows.
    row_map = _score_map(model, np.eye(model.basis.size))
    task = partial(_cluster_part, model.basis.size)
    by_position = bool(columns) and (with_names.local or not all(map(is_dask, columns)))
    finest = combine_clusters(_pass(model, source, row_map, task, merge_clusters, by_position))

    clusterings = [finest]
    if len(ways) == 2:
        is_swapped = names and not isinstance(ways[0], str)  # names came first
        keys = finest.keys[::-1] if is_swapped else finest.keys
        clusterings = [
            *(combine_clusters([ClusterSums([each], finest.sums)]) for each in keys),
            finest,
        ]
    counts = [len(each.sums) for each in clusterings]
    if min(counts) < 2:
        raise InputError(
            "Cluster errors need at least two clusters, and the used rows have one. Check groups."
        )
    small_sample = (model.estimate.counts.copies - 1) / max(df, 1)
    terms = [
        outer_sum(_whitened(model, each.sums)) * (small_sample * count / (count - 1))
        for each, count in zip(clusterings, counts, strict=True)
    ]
    meat = terms[0] if len(ways) == 1 else terms[0] + terms[1] - terms[2]
    label = f"clustered, {' x '.join(map(str, counts[:2]))} groups"
    return Covariance(label, min(counts) - 1, meat, _noise(model, terms))


def _autocorrelated_part(
    lags: int, measures: Measures, _: Block, pieces: Iterator[RowValues]
) -> ScoreRun:
    return reduce(ScoreRun.then, (ScoreRun.of(_scores(measures, rows), lags) for rows in pieces))


def _autocorrelated(model: Model, lags: int, df: float) -> Covariance:
    if lags >= model.state.nobs:
        raise InputError(
            f"lags must be below the {model.state.nobs} rows that were used, and is {lags}."
        )
    source, row_map = model.require_source(), _score_map(model, model.basis.whitener)
    is_fixed = source.require_order("A HAC covariance", by_sorting=True)
    task = partial(_autocorrelated_part, lags)
    meat = _pass(model, source, row_map, task, ScoreRun.then, in_order=is_fixed).total()
    return Covariance(f"HAC, {lags} lags", df, meat, _noise(model, [meat]))


def robust_covariance(model: Model, kind: Any, groups: Any, lags: Any) -> Covariance:
    check_choice(kind, "The kind of covariance", KINDS)
    for name, value, owner in [("groups", groups, "cluster"), ("lags", lags, "HAC")]:
        if (value is not None) != (kind == owner):
            raise InputError(
                f'{name} goes with "{owner}", which needs it: call robust("{owner}", {name}=...).'
            )
    df = float(statistics.df_resid(model.estimate))
    if kind == "cluster":
        return _clustered(model, groups, df)
    if kind == "HAC":
        return _autocorrelated(model, check_count(lags, "lags", 0), df)
    return _heteroskedastic(model, kind, df)
