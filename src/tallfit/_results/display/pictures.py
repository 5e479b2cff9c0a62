"""The numbers behind the plots."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._engine.passes.later_pass import collect_rows
from ..._engine.passes.row_map import NOTHING, RowValues
from ..._errors import InputError
from ..._input.options import check_level
from .. import statistics
from ..diagnostics.influence import Measures, cooks_distance
from ..fit import Fit, parts_of
from ..inference.prediction import bands
from ..model import Model


class Curve(NamedTuple):
    label: str
    x: np.ndarray
    y: np.ndarray
    grid: np.ndarray
    mean: np.ndarray
    confidence: tuple[np.ndarray, np.ndarray] | None
    prediction: tuple[np.ndarray, np.ndarray] | None


def plotted_model(fit: Fit) -> Model:
    if not isinstance(fit, Fit) or len(fit.targets) != 1:
        raise InputError("A plot needs a Fit with one target. Of several, pass fit.target(j).")
    return parts_of(fit)[0]


def _with_weights(finish: Callable[[RowValues], Any], rows: RowValues) -> np.ndarray:
    return np.vstack([*finish(rows), rows.weights])


def _read(
    model: Model,
    finish: Callable[[RowValues], Any],
    width: int,
    form: np.ndarray = NOTHING,
    fitted: bool = False,
) -> list[np.ndarray]:
    """In one pass: the numbers of the used rows that have all `width` results, then those."""
    row_map = model.row_map(
        form, residuals=True, leverage=not form.size, weights=True, fitted=fitted
    )
    source, execution = model.require_source(), model.options.execution
    *values, weights = collect_rows(
        source, row_map, execution, partial(_with_weights, finish), width + 1
    )
    keep = np.logical_and.reduce([weights > 0, *map(np.isfinite, values)])
    if not keep.any():
        raise InputError(
            "No row has a value to plot: the fit is perfect, or has no residual degrees of freedom."
        )
    return [np.flatnonzero(keep), *(each if keep.all() else each[keep] for each in values)]


def _forms_and_residuals(rows: RowValues) -> list[np.ndarray]:
    return [rows.values, rows.residuals]


def _with_residuals(model: Model, form: np.ndarray, fitted: bool = False) -> list[np.ndarray]:
    return _read(model, _forms_and_residuals, form.shape[1] + 1, form, fitted)


def fitted_and_residuals(fit: Fit) -> list[np.ndarray]:
    model = plotted_model(fit)
    return _with_residuals(model, model.basis.predictor, fitted=True)


def _influence_of(measures: Measures, rows: RowValues) -> list[np.ndarray]:
    return [measures.standardized(rows), rows.leverage, measures.cooks(rows)]


def influence(fit: Fit) -> list[np.ndarray]:
    """The rows' numbers, standardized residuals, leverages and Cook's distances."""
    model = plotted_model(fit)
    return _read(model, partial(_influence_of, Measures.of(model)), 3)


def _in_sigmas(sigma: np.ndarray, rows: RowValues) -> list[np.ndarray]:
    return [rows.residuals / sigma * np.sqrt(rows.weights)]


def standardized(fit: Fit) -> np.ndarray:
    """With several absorbed effects there is no leverage to allow for."""
    model = plotted_model(fit)
    if len(model.design.effect_names) < 2:
        return influence(fit)[1]
    return _read(model, partial(_in_sigmas, Measures.of(model).sigma), 1, model.basis.predictor)[1]


def regression(fit: Fit, level: float) -> Curve:
    model, level = plotted_model(fit), check_level(level)
    has_limits = not model.state.is_weighted  # else each row has its own
    if model.state.schema.p != 1 or model.within:
        _, fitted, residuals = fitted_and_residuals(fit)
        grid = np.array([fitted.min(), fitted.max()])
        half = statistics.t_quantile(level, fit.df_resid) * model.sigma
        limits = (grid - half, grid + half) if has_limits else None
        return Curve("Fitted value", fitted, fitted + residuals, grid, grid, None, limits)
    forms = np.hstack([model.state.column_form(0), model.basis.predictor])
    _, x, fitted, residuals = _with_residuals(model, forms)
    grid = np.linspace(x.min(), x.max(), 200)
    mean, new_row = bands(model, parts_of(fit)[1], grid[:, None], level)
    confidence, limits = ((each.lower.ravel(), each.upper.ravel()) for each in (mean, new_row))
    curves = mean.mean.ravel(), confidence, limits if has_limits else None
    return Curve(fit.names[-1], x, fitted + residuals, grid, *curves)


def added_variable(fit: Fit, column: Any) -> tuple[str, float, np.ndarray, np.ndarray, np.ndarray]:
    model = plotted_model(fit)
    position = model.position(column)
    name, slope = fit.names[position], fit.coef[position].item()
    if fit.aliased[position]:
        raise InputError(
            f"{name!r} is aliased, so it adds nothing to the other columns. Plot another."
        )
    rows, x, residuals = _with_residuals(model, model.basis.partial_residual_form(position))
    return name, slope, rows, x, residuals + slope * x


def _bins(values: np.ndarray, count: int) -> tuple[np.ndarray, float, float]:
    low, high = float(values.min()), float(values.max())
    if not high > low:
        low, high = low - 0.5 - abs(low) / 100, high + 0.5 + abs(low) / 100
    return (
        np.minimum(((values - low) * (count / (high - low))).astype(np.int32), count - 1),
        low,
        high,
    )


def density(x: np.ndarray, y: np.ndarray, bins: int) -> tuple[np.ndarray, tuple[float, ...]]:
    """Counts on a grid, y by x, and its extent."""
    (across, *x_range), (up, *y_range) = _bins(x, bins), _bins(y, bins)
    return np.bincount(up * bins + across, minlength=bins * bins).reshape(bins, bins), (
        *x_range,
        *y_range,
    )


def isolated(counts: np.ndarray, extent: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The centres of the filled cells that have no filled neighbour."""
    filled = np.pad(counts > 0, 1)
    neighbourhood = np.lib.stride_tricks.sliding_window_view(filled, (3, 3)).sum(axis=(2, 3))
    up, across = (np.array(np.nonzero((counts > 0) & (neighbourhood == 1))) + 0.5) / len(counts)
    return extent[0] + across * (extent[1] - extent[0]), extent[2] + up * (extent[3] - extent[2])


def binned_means(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of x and of y in each bin of x that has enough rows to trust."""
    bins = _bins(x, int(np.clip(len(x) ** (1 / 3), 2, 40)))[0]
    counts = np.bincount(bins)
    enough = counts >= min(len(x) / 20, 30) + 1
    return np.bincount(bins, x)[enough] / counts[enough], np.bincount(bins, y)[enough] / counts[
        enough
    ]


def normal_quantiles(values: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` of the sorted values, with the normal quantiles at R's plotting positions."""
    from scipy.special import ndtr, ndtri

    n, ranks = len(values), np.arange(min(len(values), most))
    if n > most:
        tail = np.arange(most // 5)
        evenly = ndtr(np.linspace(-1, 1, most // 2) * ndtri(1 - 1 / n)) * n
        ranks = np.unique(np.concatenate([tail, evenly.astype(int).clip(0, n - 1), n - 1 - tail]))
    offset = 3 / 8 if n <= 10 else 1 / 2
    return ndtri((ranks + 1 - offset) / (n + 1 - 2 * offset)), np.sort(values)[ranks]


@statistics.quietly
def cooks_contour(fit: Fit, leverage: np.ndarray, distance: float) -> np.ndarray:
    """The standardized residual at which a row of this leverage has this Cook's distance."""
    return np.sqrt(distance / cooks_distance(1.0, leverage, 1 - leverage, fit.rank))
