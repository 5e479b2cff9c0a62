"""Robust covariances."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from ..._engine.data.block import Block
from ..._engine.passes.later_pass import RowValues
from ..._errors import InputError
from ..._input.options import check_choice, check_count
from .. import statistics
from ..diagnostics.influence import Measures
from ..model import Model
from .clusters import clustered
from .covariance import Covariance
from .meat import ScoreRun, outer_sum
from .panel_hac import panel_hac
from .scores import meat_noise, multipliers, score_map, score_pass, used_scores

KINDS = ("HC0", "HC1", "HC2", "HC3", "cluster", "HAC")


def _heteroskedastic_part(
    power: int, measures: Measures, _: Block, pieces: Iterator[RowValues]
) -> tuple[np.ndarray, np.ndarray]:
    def of_piece(rows: RowValues) -> tuple[np.ndarray, np.ndarray]:
        weights, left_out = multipliers(measures, rows) ** 2, np.zeros(0, int)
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
    row_map = score_map(model, model.basis.whitener, leverage=power > 0)
    task, source = partial(_heteroskedastic_part, power), model.require_source()
    meat, undefined = score_pass(
        model, source, row_map, task, _merge_heteroskedastic, in_order=False
    )
    if kind == "HC1":
        meat *= model.estimate.counts.copies / max(df, 1)
    return Covariance(
        kind, df, meat, meat_noise(model, [meat]), undefined if len(undefined) else None
    )


def _autocorrelated_part(
    lags: int, measures: Measures, _: Block, pieces: Iterator[RowValues]
) -> ScoreRun:
    return reduce(
        ScoreRun.then, (ScoreRun.of(used_scores(measures, rows), lags) for rows in pieces)
    )


def _autocorrelated(model: Model, lags: int, df: float) -> Covariance:
    if lags >= model.state.nobs:
        raise InputError(
            f"lags must be below the {model.state.nobs} rows that were used, and is {lags}."
        )
    source, row_map = model.require_source(), score_map(model, model.basis.whitener)
    is_fixed = source.require_order("A HAC covariance", by_sorting=True)
    task = partial(_autocorrelated_part, lags)
    meat = score_pass(model, source, row_map, task, ScoreRun.then, in_order=is_fixed).total()
    return Covariance(f"HAC, {lags} lags", df, meat, meat_noise(model, [meat]))


def _check_arguments(model: Model, kind: Any, groups: Any, lags: Any, times: Any) -> None:
    check_choice(kind, "The kind of covariance", KINDS)
    if times is not None and kind != "HAC":
        raise InputError('times goes with "HAC": call robust("HAC", lags=..., times=...).')
    if times is None and kind == "HAC" and (groups is not None or model.within):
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
    _check_arguments(model, kind, groups, lags, times)
    df = float(statistics.df_resid(model.estimate))
    if kind == "cluster":
        return clustered(model, groups)
    if times is not None:
        return panel_hac(model, check_count(lags, "lags", 0), times, groups)
    if kind == "HAC":
        return _autocorrelated(model, check_count(lags, "lags", 0), df)
    return _heteroskedastic(model, kind, df)
