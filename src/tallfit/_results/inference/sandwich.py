"""Robust covariances."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from ..._engine.data.block import Block
from ..._engine.passes.row_map import RowValues
from ..._engine.sparse.compact_sums import CompactSquares
from ..._errors import InputError
from ..._input.options import check_choice, check_count
from .. import statistics
from ..diagnostics.influence import Measures
from ..model import Model
from .clusters import clustered
from .covariance import Covariance
from .meat import FEW_TARGETS, ScoreRun, outer_sum, packed_outer_sum, unpacked
from .panel_hac import panel_hac
from .scores import meat_noise, score_map, score_pass, used_scores, without_counts

KINDS = ("HC0", "HC1", "HC2", "HC3", "cluster", "HAC")


class _Squares:
    """Sums of outer products of scores, and the rows of leverage one that they leave out."""

    def __init__(self) -> None:
        self._whole: Any = 0.0
        self._packed: Any = None
        self._compact: dict[Any, CompactSquares] = {}
        self.undefined: list[np.ndarray] = []

    def add_rows(self, rows: RowValues, weights: np.ndarray) -> None:
        values = rows.values
        if rows.compact:
            if (key := rows.compact.plan.inner.key) not in self._compact:
                self._compact[key] = CompactSquares(rows.compact, len(weights))
            if self._compact[key].add_rows(rows, weights):
                return
            values = rows.compact.coordinates(rows, np.arange(rows.block.rows)).T
        if len(weights) > FEW_TARGETS:
            self._add_packed(packed_outer_sum(values, weights))
        else:
            self._whole = self._whole + outer_sum(values[None], weights)

    def _add_packed(self, more: np.ndarray | None) -> None:
        if self._packed is None:
            self._packed = more
        elif more is not None:
            self._packed += more

    def add(self, other: "_Squares") -> "_Squares":
        self._whole, self.undefined = self._whole + other._whole, self.undefined + other.undefined
        self._add_packed(other._packed)
        for key, more in other._compact.items():
            if self._compact.setdefault(key, more) is not more:
                self._compact[key].add(more)
        return self

    def total(self, k: int) -> np.ndarray:
        dense = self._whole if self._packed is None else unpacked(self._packed, k)
        return sum((each.total() for each in self._compact.values()), dense)


def _heteroskedastic_part(
    power: int, measures: Measures, _: Block, pieces: Iterator[RowValues]
) -> _Squares:
    squares = _Squares()
    for rows in pieces:
        # NaN, and so dropped, at leverage one.
        factors = rows.weights / measures.complement(rows) ** (power / 2) if power else rows.weights
        # The squares of `multipliers`, in place: with many targets a copy costs as much as the sum.
        weights = np.divide(rows.residuals, measures.sigma, out=rows.residuals)
        weights *= factors
        weights *= weights
        weights = rows.block.times_counts(weights)
        if power and len(alone := np.flatnonzero(rows.leverage == 1)):
            values = (
                rows.compact.coordinates(rows, alone) if rows.compact else rows.values[:, alone].T
            )
            squares.undefined.append(values * np.sqrt(rows.weights[alone, None]))
        squares.add_rows(rows, weights)
    return squares


def _heteroskedastic(model: Model, kind: str, df: float) -> Covariance:
    power = {"HC2": 1, "HC3": 2}.get(kind, 0)
    row_map = score_map(model, model.basis.whitener, leverage=power > 0)._replace(compact=True)
    task, source = partial(_heteroskedastic_part, power), model.require_source()
    squares = score_pass(model, source, row_map, task, _Squares.add, in_order=False)
    meat = squares.total(model.basis.size)
    if kind == "HC1":
        meat *= model.estimate.counts.copies / max(df, 1)
    undefined = np.concatenate(squares.undefined) if squares.undefined else None
    return Covariance(kind, df, meat, meat_noise(model, [meat]), undefined)


def _autocorrelated_part(
    lags: int, measures: Measures, _: Block, pieces: Iterator[RowValues]
) -> ScoreRun:
    return reduce(
        ScoreRun.then, (ScoreRun.of(used_scores(measures, rows), lags) for rows in pieces)
    )


def _autocorrelated(model: Model, lags: int, df: float) -> Covariance:
    if lags >= model.state.copies:
        raise InputError(
            f"lags must be below the {model.state.copies} rows that were used, and is {lags}."
        )
    source, row_map = model.require_source(), score_map(model, model.basis.whitener)
    is_fixed = source.require_order("A HAC covariance", by_sorting=True)
    task = partial(_autocorrelated_part, lags)
    meat = score_pass(model, without_counts(source), row_map, task, ScoreRun.then, is_fixed).total()
    return Covariance(f"HAC, {lags} lags", df, meat, meat_noise(model, [meat]))


def check_arguments(is_panel: bool, kind: Any, groups: Any, lags: Any, times: Any) -> None:
    check_choice(kind, "The kind of covariance", KINDS)
    if times is not None and kind != "HAC":
        raise InputError('times goes with "HAC": call robust("HAC", lags=..., times=...).')
    if times is None and kind == "HAC" and (groups is not None or is_panel):
        raise InputError(
            "In a panel, HAC errors need each row's time: "
            'call robust("HAC", lags=..., times=...), '
            "with groups=units for Newey-West within each unit."
        )
    for name, value, owner in [("groups", groups, "cluster"), ("lags", lags, "HAC")]:
        if (value is not None) != (kind == owner) and (times is None or name == "lags"):
            raise InputError(
                f'{name} goes with "{owner}", which needs it: call robust("{owner}", {name}=...).'
            )


def robust_covariance(model: Model, kind: Any, groups: Any, lags: Any, times: Any) -> Covariance:
    check_arguments(bool(model.within), kind, groups, lags, times)
    df = float(statistics.df_tests(model.estimate))
    if kind == "cluster":
        return clustered(model, groups)
    if times is not None:
        return panel_hac(model, check_count(lags, "lags", 0), times, groups)
    if kind == "HAC":
        return _autocorrelated(model, check_count(lags, "lags", 0), df)
    return _heteroskedastic(model, kind, df)
