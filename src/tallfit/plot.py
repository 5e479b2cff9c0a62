"""Plots of a fit. They need the "plot" extra, and each returns the Axes.

All but `coefficients` take a Fit with one target that can read its rows. Past a few thousand rows
the points become a density, with the isolated ones still drawn one by one.
"""

import datetime
import numbers
from typing import Any

import numpy as np

from ._errors import InputError
from ._extras import import_extra
from ._results.display import binning, drawing, pictures
from ._results.display.drawing import AS_TEXT, GUIDE, LINE, MOST_POINTS, POINTS, scatter, shortened
from ._results.display.estimates import Estimates, estimates
from ._results.fit import Fit

__all__ = ["added_variable", "coefficients", "influence", "qq", "regression", "residuals"]

_pyplot = import_extra("matplotlib.pyplot", "plot")

#: Fits that colours can tell apart; and places past which intervals become a band.
_MOST_SERIES, _MOST_BARS = 10, 150


def _axes(ax: Any, x: str, y: str, title: str, size: Any = None) -> Any:
    ax = _pyplot.subplots(layout="constrained", figsize=size)[1] if ax is None else ax
    ax.set_xlabel(shortened(x, 60), **AS_TEXT)
    ax.set_ylabel(shortened(y, 50), **AS_TEXT)
    ax.set_title(title, **AS_TEXT)
    ax.locator_params(axis="x", nbins=5)  # long numbers would run together
    return ax


def _label_rows(ax: Any, fit: Fit, rows: np.ndarray, x: Any, y: Any, importance: Any) -> None:
    """Name the three rows that stand out most, as R does."""
    count = min(3, len(rows))
    chosen = np.sort(np.argpartition(importance, -count)[-count:])
    drawing.label_points(ax, pictures.row_labels(fit, rows[chosen]), x[chosen], y[chosen])


def regression(fit: Fit, ax: Any = None, level: float = 0.95) -> Any:
    """The data with the fitted curve, its confidence band and, if unweighted, prediction limits.

    Unless all the terms come from one variable, the horizontal axis is the fitted value.
    """
    curve = pictures.regression(fit, level)
    ax = _axes(ax, curve.label, fit.targets[0], "Data and fit")
    x, y = curve.points.values
    scatter(ax, x, y, curve.points.copies)
    ax.plot(curve.grid, curve.mean, color=LINE, label="fit")
    if curve.confidence is not None:
        ax.fill_between(
            curve.grid,
            *curve.confidence,
            color=LINE,
            alpha=0.25,
            linewidth=0,
            label=f"{level * 100:g}% confidence",
        )
    if curve.prediction is not None:
        limits = ax.plot(
            curve.grid, np.transpose(curve.prediction), "--", color=LINE, linewidth=0.8
        )
        limits[0].set_label(f"{level * 100:g}% prediction")
    ax.legend(loc=drawing.emptiest_corner(ax, x, y), fontsize="small")
    return ax


def residuals(fit: Fit, ax: Any = None) -> Any:
    """Residuals against fitted values, with their mean in bins: it should stay near zero."""
    rows, copies, (x, y) = pictures.fitted_and_residuals(fit)
    ax = _axes(ax, "Fitted value", "Residual", "Residuals against fitted")
    scatter(ax, x, y, copies)
    ax.axhline(0, color=GUIDE, linestyle=":")
    ax.plot(*binning.binned_means(x, y, copies), color=LINE)
    _label_rows(ax, fit, rows, x, y, np.abs(y))
    return ax


def qq(fit: Fit, ax: Any = None) -> Any:
    """Standardized residuals against normal quantiles. Both tails are drawn in full."""
    _, copies, (values, *_) = pictures.standardized(fit)
    ax = _axes(ax, "Normal quantile", "Standardized residual", "Normal Q-Q")
    scatter(ax, *binning.normal_quantiles(values, copies, MOST_POINTS))
    ax.axline((0, 0), slope=1, color=LINE, linewidth=1)
    return ax


def influence(fit: Fit, ax: Any = None) -> Any:
    """Standardized residuals against leverage, with contours of Cook's distance."""
    rows, copies, (y, x, cooks) = pictures.influence(fit)
    ax = _axes(ax, "Leverage", "Standardized residual", "Influence")
    scatter(ax, x, y, copies)
    ax.axhline(0, color=GUIDE, linestyle=":")
    ax.set(xlim=(0, ax.get_xlim()[1]), ylim=ax.get_ylim())
    grid = np.linspace(0, min(ax.get_xlim()[1], 1), 200)[1:]
    levels = [0.5, 1] if cooks.max() > 0.25 else [float(f"{cooks.max() / 2:.1g}")]
    for level, style in zip(levels, ["--", "-."], strict=False):
        contour = pictures.cooks_contour(fit, grid, level)
        ax.plot(grid, contour, grid, -contour, color=LINE, linestyle=style, linewidth=0.8)[
            0
        ].set_label(f"Cook's distance {level:g}")
    ax.legend(loc="best", fontsize="small")
    _label_rows(ax, fit, rows, x, y, cooks)
    return ax


def added_variable(fit: Fit, column: int | str, ax: Any = None) -> Any:
    """y against one column, both less their fit on the others. The slope is its coefficient."""
    name, slope, (rows, copies, (x, errors)) = pictures.added_variable(fit, column)
    y = errors + slope * x
    ax = _axes(
        ax, f"{name} | others", f"{fit.targets[0]} | others", f"Added variable: slope {slope:.4g}"
    )
    scatter(ax, x, y, copies)
    ends = np.array([x.min(), x.max()])
    ax.plot(ends, slope * ends, color=LINE)
    _label_rows(ax, fit, rows, x, y, np.abs(x * errors))
    return ax


def _positions(shown: Estimates) -> np.ndarray | None:
    """The places themselves, if they are numbers or dates."""
    places = shown.places
    if all(isinstance(each, numbers.Real) and not isinstance(each, bool) for each in places):
        return np.array(places, float) if np.isfinite(np.array(places, float)).all() else None
    are_dates = all(isinstance(each, datetime.date) for each in places)
    return import_extra("matplotlib.dates", "plot").date2num(places) if are_dates else None


def _intervals(ax: Any, at: np.ndarray, rows: np.ndarray, is_across: bool, colour: str) -> Any:
    """`is_across` if the places run across the picture."""
    coef, lower, upper = rows.T
    if is_across and len(at) > _MOST_BARS:
        ax.fill_between(at, lower, upper, color=colour, alpha=0.25, linewidth=0)
        return ax.plot(at, coef, color=colour, linewidth=1)[0]
    width = 1.5 if len(at) < 60 else 0.5
    (ax.vlines if is_across else ax.hlines)(at, lower, upper, color=colour, linewidth=width)
    point = (at, coef) if is_across else (coef, at)
    return ax.plot(*point, "o", color=colour, markersize=3 * width)[0]


def coefficients(fits: Any, ax: Any = None, columns: Any = None, level: float = 0.95) -> Any:
    """Estimates with their confidence intervals. One i() term is drawn along its levels.

    fits     a Fit; a list or dict of them, side by side; or a Fits, along its keys
    columns  names of columns or terms; by default, all but the intercept
    """
    shown = estimates(fits, columns, level)
    count, is_across, label = len(shown.series), shown.along is not None, "Estimate"
    if count > _MOST_SERIES:
        raise InputError(
            f"A plot can tell {_MOST_SERIES} fits or columns apart, not {count}. Pass fewer."
        )
    height = np.clip(1.4 + len(shown.places) * (0.15 + 0.1 * count), 2.4, 12)
    title = f"Coefficients with {level * 100:g}% intervals"
    if shown.along is None:
        ax = _axes(ax, label, "", title, (7, height))
    else:
        ax = _axes(ax, shown.along, label, title)
    own = _positions(shown) if is_across else None
    at = np.arange(len(shown.places), dtype=float) if own is None else own
    step = 0.6 * (np.diff(np.sort(at)).min() if len(at) > 1 else 1) / count
    colours = [POINTS, LINE, "C2", "C4", "C1", "C5", "C6", "C7", "C8", "C9"]
    handles = [
        _intervals(ax, at + step * (j - (count - 1) / 2), rows, is_across, colours[j])
        for j, rows in enumerate(shown.series.values())
    ]
    (ax.axhline if is_across else ax.axvline)(0, color=GUIDE, linestyle=":", zorder=0)
    references = at[list(shown.references)]
    ax.plot(references, 0 * references, "o", color=GUIDE, markerfacecolor="white", markersize=4.5)
    if own is None:
        drawing.label_places(ax, ax.xaxis if is_across else ax.yaxis, shown.places)
        (ax.set_xlim if is_across else ax.set_ylim)(
            [-0.5, len(at) - 0.5][:: 1 if is_across else -1]
        )
    else:
        drawing.label_scale(ax, shown.places[0], own)
    if count > 1 or any(shown.series):
        drawing.legend(ax, handles, list(shown.series))
    return ax
