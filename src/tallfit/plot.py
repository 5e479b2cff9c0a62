"""Diagnostic plots. Needs the "plot" extra.

Each function takes a Fit with one target that can read its rows, and returns the Axes. Past a
few thousand rows the points become a density, with the isolated ones still drawn one by one.
"""

from typing import Any

import numpy as np

from ._extras import import_extra
from ._results.display import pictures
from ._results.fit import Fit

__all__ = ["added_variable", "influence", "qq", "regression", "residuals"]

_pyplot = import_extra("matplotlib.pyplot", "plot")

_MOST_POINTS, _BINS = 5000, 160
_FAINT, _POINTS, _LINE, _GUIDE = "#8ab4d8", "#2b6a9f", "#c8401e", "0.45"


def _axes(ax: Any, x: str, y: str, title: str) -> Any:
    ax = _pyplot.subplots(layout="constrained")[1] if ax is None else ax
    # Column names are the user's text, in which $ must not start mathematics.
    as_text = {"parse_math": False, "usetex": False}
    ax.set_xlabel(x, **as_text)
    ax.set_ylabel(y, **as_text)
    ax.set_title(title, **as_text)
    ax.locator_params(axis="x", nbins=5)  # long numbers would run together
    return ax


def _scatter(ax: Any, x: np.ndarray, y: np.ndarray) -> None:
    if len(x) <= _MOST_POINTS:
        ax.scatter(x, y, s=14 if len(x) < 500 else 7, color=_POINTS, alpha=0.6, linewidths=0)
        return
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    counts, extent = pictures.density(x, y, _BINS)
    shades = LinearSegmentedColormap.from_list("rows", [_FAINT, _POINTS, "#0b2740"])
    image = ax.imshow(
        np.ma.masked_equal(counts, 0),
        extent=extent,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        cmap=shades,
        norm=LogNorm(1, max(counts.max(), 2)),
    )
    ax.figure.colorbar(image, ax=ax, label="rows")
    ax.scatter(*pictures.isolated(counts, extent), s=7, color=_FAINT, linewidths=0)
    ax.use_sticky_edges = False
    ax.autoscale()


def _label_rows(
    ax: Any, rows: np.ndarray, x: np.ndarray, y: np.ndarray, importance: np.ndarray
) -> None:
    """Number the three rows that stand out most, as R does."""
    count = min(3, len(rows))
    chosen = sorted(np.argpartition(importance, -count)[-count:], key=lambda i: x[i])
    for i, (across, up, side) in zip(
        chosen, [(-4, 0, "right"), (0, -8, "center"), (4, 0, "left")], strict=False
    ):
        style = {"textcoords": "offset points", "fontsize": 8, "ha": side, "va": "center"}
        ax.annotate(str(rows[i]), (x[i], y[i]), xytext=(across, up), **style)


def regression(fit: Fit, ax: Any = None, level: float = 0.95) -> Any:
    """The data with the fitted line, its confidence band and, if unweighted, prediction limits.

    If the fit has several predictors, the horizontal axis is the fitted value.
    """
    curve = pictures.regression(fit, level)
    ax = _axes(ax, curve.label, fit.targets[0], "Data and fit")
    _scatter(ax, curve.x, curve.y)
    ax.plot(curve.grid, curve.mean, color=_LINE, label="fit")
    if curve.confidence is not None:
        ax.fill_between(
            curve.grid,
            *curve.confidence,
            color=_LINE,
            alpha=0.25,
            linewidth=0,
            label=f"{level:.0%} confidence",
        )
    if curve.prediction is not None:
        limits = ax.plot(
            curve.grid, np.transpose(curve.prediction), "--", color=_LINE, linewidth=0.8
        )
        limits[0].set_label(f"{level:.0%} prediction")
    ax.legend(
        loc="upper left" if curve.mean[-1] >= curve.mean[0] else "upper right", fontsize="small"
    )
    return ax


def residuals(fit: Fit, ax: Any = None) -> Any:
    """Residuals against fitted values, with their mean in bins: it should stay near zero."""
    rows, x, y = pictures.fitted_and_residuals(fit)
    ax = _axes(ax, "Fitted value", "Residual", "Residuals against fitted")
    _scatter(ax, x, y)
    ax.axhline(0, color=_GUIDE, linestyle=":")
    ax.plot(*pictures.binned_means(x, y), color=_LINE)
    _label_rows(ax, rows, x, y, np.abs(y))
    return ax


def qq(fit: Fit, ax: Any = None) -> Any:
    """Standardized residuals against normal quantiles. Both tails are drawn in full."""
    values = pictures.standardized(fit)
    ax = _axes(ax, "Normal quantile", "Standardized residual", "Normal Q-Q")
    _scatter(ax, *pictures.normal_quantiles(values, _MOST_POINTS))
    ax.axline((0, 0), slope=1, color=_LINE, linewidth=1)
    return ax


def influence(fit: Fit, ax: Any = None) -> Any:
    """Standardized residuals against leverage, with contours of Cook's distance."""
    rows, y, x, cooks = pictures.influence(fit)
    ax = _axes(ax, "Leverage", "Standardized residual", "Influence")
    _scatter(ax, x, y)
    _label_rows(ax, rows, x, y, cooks)
    ax.axhline(0, color=_GUIDE, linestyle=":")
    ax.set(xlim=(0, ax.get_xlim()[1]), ylim=ax.get_ylim())
    grid = np.linspace(0, min(ax.get_xlim()[1], 1), 200)[1:]
    levels = [0.5, 1] if cooks.max() > 0.25 else [float(f"{cooks.max() / 2:.1g}")]
    for level, style in zip(levels, ["--", "-."], strict=False):
        contour = pictures.cooks_contour(fit, grid, level)
        ax.plot(grid, contour, grid, -contour, color=_LINE, linestyle=style, linewidth=0.8)[
            0
        ].set_label(f"Cook's distance {level:g}")
    ax.legend(loc="best", fontsize="small")
    return ax


def added_variable(fit: Fit, column: int | str, ax: Any = None) -> Any:
    """y against one column, both less their fit on the others. The slope is its coefficient."""
    name, slope, rows, x, y = pictures.added_variable(fit, column)
    ax = _axes(
        ax, f"{name} | others", f"{fit.targets[0]} | others", f"Added variable: slope {slope:.4g}"
    )
    _scatter(ax, x, y)
    ends = np.array([x.min(), x.max()])
    ax.plot(ends, slope * ends, color=_LINE)
    _label_rows(ax, rows, x, y, np.abs(x * (y - slope * x)))
    return ax
