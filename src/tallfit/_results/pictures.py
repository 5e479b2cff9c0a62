"""The numbers behind the plots."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._engine.rows import collect_rows
from .._errors import InputError
from .._input.design import Design
from .._input.options import check_level
from . import geometry, statistics
from .fit import Fit, parts_of
from .model import Model
from .prediction import predict_interval


class Curve(NamedTuple):
    label: str
    x: np.ndarray
    y: np.ndarray
    grid: np.ndarray
    mean: np.ndarray
    confidence: tuple[np.ndarray, np.ndarray] | None
    prediction: tuple[np.ndarray, np.ndarray]


def used(fit: Fit, *results: Callable[[], np.ndarray]) -> list[np.ndarray]:
    """The used rows that have all these results: their numbers, then the results there."""
    if not isinstance(fit, Fit) or len(fit.targets) != 1:
        raise InputError("A plot needs a Fit with one target. Of several, pass fit.target(j).")
    model, values = parts_of(fit)[0], [result().reshape(-1) for result in results]
    keep = np.logical_and.reduce([np.isfinite(each) for each in values])
    if fit.nobs + fit.n_dropped < len(keep):
        keep &= (
            collect_rows(model.require_source(), model.row_map(weights=True), model.options.pace)[0]
            > 0
        )
    if not keep.any():
        raise InputError(
            "No row has a value to plot: the fit is perfect, or has no residual degrees of freedom."
        )
    return (
        [np.arange(len(keep)), *values]
        if keep.all()
        else [np.flatnonzero(keep), *(each[keep] for each in values)]
    )


def _column(fit: Fit) -> np.ndarray:
    """The values of the fit's only predictor."""
    state = parts_of(fit)[0].state
    return geometry.mapped(parts_of(fit)[0], np.array([[state.shift[1]], [1.0]]) / state.scale[1])


def regression(fit: Fit, level: float) -> Curve:
    level = check_level(level)
    _, fitted, residuals = used(fit, fit.fitted, fit.residuals)
    fit, y = fit.target(0), fitted + residuals
    model = parts_of(fit)[0]
    if model.state.k != 2:
        grid = np.array([fitted.min(), fitted.max()])
        half = statistics.t_quantile(level, fit.df_resid) * fit.sigma
        return Curve("Fitted value", fitted, y, grid, grid, None, (grid - half, grid + half))
    _, x = used(fit, lambda: _column(fit))
    grid = np.linspace(x.min(), x.max(), 200)
    # By its own values, not through a formula that may have made them.
    bare = Model(model.state, Design(model.state.schema), model.options, None)
    confidence, prediction = (
        predict_interval(bare, parts_of(fit)[1], grid, kind, level, 1)
        for kind in ("confidence", "prediction")
    )
    return Curve(
        fit.names[-1],
        x,
        y,
        grid,
        confidence.mean,
        (confidence.lower, confidence.upper),
        (prediction.lower, prediction.upper),
    )


def is_weighted(fit: Fit) -> bool:
    return parts_of(fit)[0].state.log_weight != 0


def added_variable(fit: Fit, column: Any) -> tuple[str, float, np.ndarray, np.ndarray, np.ndarray]:
    rows, x, residuals = used(fit, lambda: fit.partial_out(column), fit.residuals)
    position = parts_of(fit)[0].position(column)
    name, slope = fit.names[position], fit.coef[position].item()
    if fit.aliased[position]:
        raise InputError(
            f"{name!r} is aliased, so it adds nothing to the other columns. Plot another."
        )
    return name, slope, rows, x, residuals + slope * x


def _bins(values: np.ndarray, count: int) -> tuple[np.ndarray, float, float]:
    low, high = float(values.min()), float(values.max())
    low, high = (
        (low, high) if high > low else (low - 0.5 - abs(low) / 100, high + 0.5 + abs(low) / 100)
    )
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


def cooks_distance(fit: Fit, leverage: np.ndarray, standardized: np.ndarray) -> np.ndarray:
    return (standardized / cooks_contour(fit, leverage, 1.0)) ** 2


@statistics.quietly
def cooks_contour(fit: Fit, leverage: np.ndarray, distance: float) -> np.ndarray:
    """The standardized residual at which a row of this leverage has this Cook's distance."""
    return np.sqrt(distance * fit.rank * (1 - leverage) / leverage)
