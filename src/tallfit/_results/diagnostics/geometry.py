"""Fitted values, residuals and projections: linear maps of the fitted rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.column_groups import read_all
from ..._engine.data.refusal import row_name
from ..._engine.passes.later_pass import collect_rows, reduce_rows
from ..._engine.passes.row_map import NOTHING, RowValues
from ..._errors import InputError
from ..._input.columns.tables import as_columns
from ..model import Model
from .span import collect_fitted_rows


def mapped(model: Model, form: np.ndarray) -> np.ndarray:
    """rows x columns: a form of the model's Basis, applied to each row."""
    return collect_fitted_rows(model, form.shape[1], form).T


def fitted(model: Model) -> np.ndarray:
    m = model.state.schema.m
    return model.by_target(collect_fitted_rows(model, m, model.basis.predictor, fitted=True).T)


def residuals(model: Model) -> np.ndarray:
    m = model.state.schema.m
    return model.by_target(collect_fitted_rows(model, m, NOTHING, residuals=True).T)


def partial_out(model: Model, position: int) -> np.ndarray:
    return mapped(model, model.basis.partial_residual_form(position))[:, 0]


def is_used(model: Model) -> np.ndarray:
    """For each row, whether it is neither dropped nor weightless."""
    weighing = model.row_map(weights=True)
    return collect_rows(model.require_source(), weighing, model.options.execution)[0] > 0


def _coordinates(v: np.ndarray, _: Block, pieces: Iterator[RowValues]) -> Any:
    total = 0.0
    for rows in pieces:
        used = rows.weights > 0
        own = v[rows.block.first_row :][: rows.block.rows]
        bad = used & ~np.isfinite(own).all(axis=1)
        if bad.any():
            row = row_name(rows.block, int(np.argmax(bad)))
            raise InputError(f"v is NaN or infinite in {row}, which the fit used. Fill it in.")
        rows.values[:, ~used] = 0.0
        weights = rows.block.times_counts(rows.weights)[:, None]
        total = total + rows.values @ np.where(used[:, None], own * weights, 0.0)
    return total


def coordinates(model: Model, values: np.ndarray) -> np.ndarray:
    """Q'v for each column of `values`, which has a row for each input row."""
    source = model.require_source()
    source.require_order("Matching values to the rows by position")
    row_map, task = model.row_map(model.basis.whitener, weights=True), partial(_coordinates, values)
    return reduce_rows(source.with_row_numbers(), row_map, task, np.add, model.options.execution)


def project(model: Model, v: Any) -> np.ndarray:
    if model.within:
        raise InputError(
            "With absorbed effects, projecting v takes a solve of its own. Fit it as the target, "
            "and call .fitted()."
        )
    source, rows = model.require_source(), model.tally.rows
    columns = as_columns(source.matched(v, "v"), "v")
    if columns.rows != rows or not columns.width:
        raise InputError(
            f"v has {columns.rows} rows and the data has {rows}. Give one value for each input row."
        )
    arrays = read_all(columns.column_groups, 0, rows)
    values = arrays[0].reshape(rows, -1) if len(arrays) == 1 else np.column_stack(arrays)
    projected = mapped(model, model.basis.whitener @ coordinates(model, values))
    return projected[:, 0] if columns.flat else projected
