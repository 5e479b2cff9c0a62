"""The numbers behind the plots of a fit's rows."""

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
from ..model import Model


class Points(NamedTuple):
    """Of the used rows: their numbers, their copies if they have counts, and some results."""

    rows: np.ndarray
    copies: np.ndarray | None
    values: list[np.ndarray]


class Curve(NamedTuple):
    label: str
    points: Points
    grid: np.ndarray
    mean: np.ndarray
    confidence: tuple[np.ndarray, np.ndarray] | None
    prediction: tuple[np.ndarray, np.ndarray] | None


def plotted_model(fit: Fit) -> Model:
    if not isinstance(fit, Fit) or len(fit.targets) != 1:
        raise InputError("A plot needs a Fit with one target. Of several, pass fit.target(j).")
    return parts_of(fit)[0]


def row_labels(fit: Fit, rows: np.ndarray) -> list[str]:
    """Those of the data's pandas index, or else the numbers themselves."""
    index = parts_of(fit)[0].require_source().row_index
    labels = rows if index is None else index[rows].to_flat_index()
    parts = [each if isinstance(each, tuple) else (each,) for each in labels]
    return [", ".join(str(each).removesuffix(" 00:00:00") for each in own) for own in parts]


def _with_copies(finish: Callable[[RowValues], Any], rows: RowValues) -> np.ndarray:
    return np.vstack([*finish(rows), rows.block.times_counts(rows.weights > 0)])


def _read(
    model: Model,
    finish: Callable[[RowValues], Any],
    width: int,
    form: np.ndarray = NOTHING,
    fitted: bool = False,
    column: str | None = None,
) -> Points:
    """In one pass: the used rows that have all `width` results. Their `labels` are any `column`."""
    row_map = model.row_map(
        form, residuals=True, leverage=not form.size, weights=True, fitted=fitted
    )
    source, execution = model.require_source(), model.options.execution
    source = source if column is None else source.with_label_columns([column])
    *values, copies = collect_rows(
        source, row_map, execution, partial(_with_copies, finish), width + 1
    )
    keep = np.logical_and.reduce([copies > 0, *map(np.isfinite, values)])
    if not keep.any():
        raise InputError(
            "No row has a value to plot: the fit is perfect, or has no residual degrees of freedom."
        )
    values = values if keep.all() else [each[keep] for each in values]
    return Points(np.flatnonzero(keep), copies[keep] if model.state.repeats else None, values)


def _forms_and_residuals(rows: RowValues) -> list[np.ndarray]:
    return [rows.values, rows.residuals]


def fitted_and_residuals(fit: Fit) -> Points:
    model = plotted_model(fit)
    return _read(model, _forms_and_residuals, 2, model.basis.predictor, fitted=True)


def _influence_of(measures: Measures, rows: RowValues) -> list[np.ndarray]:
    return [measures.standardized(rows), rows.leverage, measures.cooks(rows)]


def influence(fit: Fit) -> Points:
    """The standardized residuals, leverages and Cook's distances."""
    model = plotted_model(fit)
    return _read(model, partial(_influence_of, Measures.of(model)), 3)


def _in_sigmas(sigma: np.ndarray, rows: RowValues) -> list[np.ndarray]:
    return [rows.residuals / sigma * np.sqrt(rows.weights)]


def standardized(fit: Fit) -> Points:
    """They come first. With several absorbed effects there is no leverage to allow for."""
    model = plotted_model(fit)
    if len(model.design.effect_names) < 2:
        return influence(fit)
    return _read(model, partial(_in_sigmas, Measures.of(model).sigma), 1, model.basis.predictor)


def _with_variable(rows: RowValues) -> list[np.ndarray]:
    """A variable that is not numbers is taken for a constant."""
    codes, levels, _ = rows.block.labels[0]
    x = levels.take(codes) if levels.dtype.kind in "iuf" and len(levels) else np.zeros(len(codes))
    return [rows.values, x, rows.residuals]


def _against_one_variable(model: Model) -> tuple[str | None, Points]:
    """Its name, if the fit has just one; and the fitted values, that variable and the residuals."""
    predictor, column = model.basis.predictor, model.design.sole_variable()
    if column is not None:
        return column, _read(model, _with_variable, 3, predictor, True, column)
    if model.state.schema.p == 1 and not (model.within or model.design.formula):
        forms = np.hstack([predictor, model.state.column_form(0)])
        return model.names[-1], _read(model, _forms_and_residuals, 3, forms)
    return None, _read(model, _forms_and_residuals, 2, predictor, True)


def regression(fit: Fit, level: float) -> Curve:
    model, level = plotted_model(fit), check_level(level)
    has_limits = not model.state.is_weighted  # else each row has its own
    name, points = _against_one_variable(model)
    fitted, x, residuals = points.values[0], *points.values[-2:]
    if name is None or x.min() == x.max() or model.aliased.any():
        grid = np.array([fitted.min(), fitted.max()])
        half = statistics.t_quantile(level, fit.df_resid) * model.sigma
        limits = (grid - half, grid + half) if has_limits else None
        points = points._replace(values=[fitted, fitted + residuals])
        return Curve("Fitted value", points, grid, grid, None, limits)
    grid = np.linspace(x.min(), x.max(), 400)
    rows = {name: grid} if model.design.formula else grid[:, None]
    mean, new_row = (
        fit.predict_interval(rows, kind, level, 1.0) for kind in ("confidence", "prediction")
    )
    confidence, limits = ((each.lower.ravel(), each.upper.ravel()) for each in (mean, new_row))
    curves = mean.mean.ravel(), confidence, limits if has_limits else None
    return Curve(name, points._replace(values=[x, fitted + residuals]), grid, *curves)


def added_variable(fit: Fit, column: Any) -> tuple[str, float, Points]:
    """The column's name and slope; and it and the residuals, after the other columns."""
    model = plotted_model(fit)
    position = model.naming.position(column)
    name, slope = fit.names[position], fit.coef[position].item()
    if fit.aliased[position]:
        raise InputError(
            f"{name!r} is aliased, so it adds nothing to the other columns. Plot another."
        )
    form = model.basis.partial_residual_form(position)
    return name, slope, _read(model, _forms_and_residuals, 2, form)


@statistics.quietly
def cooks_contour(fit: Fit, leverage: np.ndarray, distance: float) -> np.ndarray:
    """The standardized residual at which a row of this leverage has this Cook's distance."""
    return np.sqrt(distance / cooks_distance(1.0, leverage, 1 - leverage, fit.rank))
