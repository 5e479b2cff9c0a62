"""Predictions for new rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._engine.block import read_rows
from .._engine.rows import RowMap, RowValues, collect_rows
from .._errors import InputError
from .._input.blocks import weight_column
from .._input.options import check_choice, check_level
from .._input.tables import check_same_index, row_index
from . import statistics
from .covariance import Covariance
from .model import Model


@dataclass(frozen=True, eq=False)
class Interval:
    """mean ± t * stderr. For a prediction interval, `stderr` includes the new row's own noise."""

    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    stderr: np.ndarray


def predict(model: Model, X: Any) -> np.ndarray:
    values = collect_rows(model.design.new_rows(X), model.prediction_map, model.options.pace)
    return values[0] if model.state.schema.flat_target else values.T


def _mean_and_spread(covariance: Covariance, m: int, rows: RowValues) -> np.ndarray:
    if covariance.meat is None:
        return np.concatenate(
            [rows.values, np.broadcast_to(np.sqrt(rows.leverage), rows.values.shape)]
        )
    return np.concatenate([rows.values[:m], covariance.spread(rows.values[m:].T).T])


def _new_weights(weights: Any, rows: int) -> np.ndarray:
    scalar = np.ndim(weights) == 0
    column = weight_column([weights] if scalar else weights, 1 if scalar else rows)
    values = read_rows(column.arrays[0], 0, column.rows)[0].astype(float).ravel()
    if not np.all((values > 0) & np.isfinite(values)):
        raise InputError(
            "The weights of new rows must be positive and finite: each is the precision of that "
            "row's noise."
        )
    return values


def predict_interval(
    model: Model, covariance: Covariance, X: Any, kind: Any, level: Any, weights: Any
) -> Interval:
    check_choice(kind, "kind", ("prediction", "confidence"))
    check_same_index({"X": row_index(X), "weights": row_index(weights)})
    reach = statistics.t_quantile(check_level(level), covariance.df)
    state, whitener, m = model.state, model.factor.whitener, model.state.schema.m
    if covariance.meat is None:
        row_map = RowMap(state, None, model.predictor, whitener=whitener)
    else:
        row_map = RowMap(state, None, np.hstack([model.predictor, whitener]))
    finish = partial(_mean_and_spread, covariance, m)
    values = collect_rows(model.design.new_rows(X), row_map, model.options.pace, finish, 2 * m)
    mean, stderr = values[:m], values[m:]
    stderr *= state.root_weight_scale
    if kind == "prediction":
        np.hypot(stderr, _new_weights(weights, mean.shape[1]) ** -0.5, out=stderr)
    stderr *= model.sigma[:, None]
    half = reach * stderr
    return Interval(*(model.by_target(each.T) for each in (mean, mean - half, mean + half, stderr)))
