"""Predictions for new rows."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..._engine.data.column_groups import one_column
from ..._engine.passes.later_pass import first_column
from ..._engine.passes.row_map import RowMap, RowValues
from ..._engine.passes.source import Source
from ..._errors import InputError
from ..._input.columns.kinds import row_index
from ..._input.columns.tables import check_same_index
from ..._input.options import check_choice, check_level
from ..._input.sources.arguments import weight_column
from .. import statistics
from ..diagnostics.span import collect_new_rows
from ..display.tabulate import by_target_columns
from ..model import Model
from .covariance import Covariance


@dataclass(frozen=True, eq=False)
class Interval:
    """mean ± t * stderr. For a prediction interval, `stderr` includes the new row's own noise."""

    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    stderr: np.ndarray
    targets: list[str] = field(repr=False)

    def to_dict(self) -> dict[str, np.ndarray]:
        """As the 1-D columns mean, lower, upper and stderr; with target and row for 2-D y."""
        own = {name: getattr(self, name) for name in ("mean", "lower", "upper", "stderr")}
        rows = {"row": np.arange(len(self.mean))} if self.mean.ndim > 1 else {}
        return by_target_columns(self.targets, rows, own)


def predict(model: Model, X: Any, absorb: Any) -> np.ndarray:
    schema = model.state.schema
    values = collect_new_rows(
        model, model.new_rows(X, absorb), model.prediction_map, None, schema.m
    )
    return values[0] if schema.flat_target else values.T


def _mean_and_spread(covariance: Covariance, m: int, rows: RowValues) -> np.ndarray:
    if covariance.meat is None:
        return np.concatenate(
            [rows.values, np.broadcast_to(np.sqrt(rows.leverage), rows.values.shape)]
        )
    return np.concatenate([rows.values[:m], covariance.spread(rows.values[m:].T).T])


def _given_weights(weights: Any, rows: int) -> np.ndarray:
    scalar = np.ndim(weights) == 0
    column = weight_column([weights] if scalar else weights, 1 if scalar else rows)
    values = one_column(column.column_groups[0], 0, column.rows).astype(float)
    if not np.all((values > 0) & np.isfinite(values)):
        raise _bad_weights()
    return values


def _bad_weights() -> InputError:
    return InputError(
        "The weights of new rows must be positive and finite: each is the precision of that row's "
        "noise."
    )


def _weights_from_table(model: Model, X: Any, name: str | None) -> Any:
    """A column's nulls and zeros mean what they do in a fit: no value, and no precision."""
    source = model.design.new_weights(X, name)
    if source is None and model.state.is_weighted:
        raise InputError(
            "The fit is weighted, so a prediction interval needs the new rows' weights, on the "
            'same scale. Pass weights=, or kind="confidence" for the mean.'
        )
    if source is None:
        return 1.0
    weights = first_column(source, model.options.execution)
    if np.any(weights < 0):
        raise _bad_weights()
    return weights


def _means_and_errors(
    model: Model, covariance: Covariance, source: Source
) -> tuple[np.ndarray, np.ndarray]:
    """targets x rows, the errors in sigmas."""
    basis, m = model.basis, model.state.schema.m
    if covariance.meat is None:
        by_level = model.level_terms(fitted=True, leverage=True)
        row_map = RowMap(
            model.state, None, basis.predictor, whitener=basis.whitener, by_level=by_level
        )
    elif model.within:
        raise InputError(
            "An interval for new rows needs the variance of the absorbed effects, which a robust "
            "covariance leaves out. Take it from the fit with classical errors."
        )
    else:
        row_map = RowMap(model.state, None, np.hstack([basis.predictor, basis.whitener]))
    finish = partial(_mean_and_spread, covariance, m)
    values = collect_new_rows(model, source, row_map._replace(predictions=m), finish, 2 * m)
    return values[:m], values[m:]


@statistics.quietly
def _interval(
    model: Model, reach: Any, mean: np.ndarray, spread: np.ndarray, weights: Any
) -> Interval:
    """With no `weights`, it is for the mean."""
    stderr = (spread if weights is None else np.hypot(spread, weights**-0.5)) * model.sigma[:, None]
    half = reach * stderr
    mean, lower, upper, stderr = (
        model.by_target(each.T) for each in (mean, mean - half, mean + half, stderr)
    )
    return Interval(mean, lower, upper, stderr, model.state.schema.targets)


def predict_interval(
    model: Model, covariance: Covariance, X: Any, kind: Any, level: Any, weights: Any, absorb: Any
) -> Interval:
    check_choice(kind, "kind", ("prediction", "confidence"))
    check_same_index({"X": row_index(X), "weights": row_index(weights)})
    reach = statistics.t_quantile(check_level(level), covariance.df)
    is_in_table = kind == "prediction" and (weights is None or isinstance(weights, str))
    weights = _weights_from_table(model, X, weights) if is_in_table else weights
    mean, spread = _means_and_errors(model, covariance, model.new_rows(X, absorb))
    if kind == "confidence":
        weights = None
    elif not is_in_table:
        weights = _given_weights(weights, mean.shape[1])
    return _interval(model, reach, mean, spread, weights)
