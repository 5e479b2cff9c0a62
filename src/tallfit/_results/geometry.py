"""Fitted values, residuals and projections: linear maps of the fitted rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .._engine.block import Block, read_all
from .._engine.rows import RowValues, collect_rows, reduce_rows
from .._errors import InputError
from .._input.tables import as_columns, check_same_index, is_dask
from .model import Model


def mapped(model: Model, linear: np.ndarray) -> np.ndarray:
    """rows x columns: each shifted row [1 X] times `linear`."""
    return collect_rows(model.require_source(), model.row_map(linear), model.options.pace).T


def fitted(model: Model) -> np.ndarray:
    return model.by_target(mapped(model, model.predictor))


def residuals(model: Model) -> np.ndarray:
    return model.by_target(
        collect_rows(model.require_source(), model.row_map(residuals=True), model.options.pace).T
    )


def partial_out(model: Model, position: int) -> np.ndarray:
    """X (X'WX)^-1 e_j is orthogonal to every other column; scaled, it is column j's residual."""
    j, factor = position + model.first, model.factor
    linear = np.zeros(model.state.k)
    if factor.kept[j]:
        length = np.linalg.norm(factor.coefficient_map[j]) * model.state.column_scale[j]
        linear = factor.whitener @ model.directions[position] / length
    return mapped(model, linear[:, None])[:, 0]


def _coordinates(v: np.ndarray, _: Block, pieces: Iterator[RowValues]) -> Any:
    total = 0.0
    for rows in pieces:
        used = rows.weights > 0
        own = v[rows.block.offset :][: rows.block.rows]
        bad = used & ~np.isfinite(own).all(axis=1)
        if bad.any():
            raise InputError(
                f"v is NaN or infinite in row {rows.block.offset + np.argmax(bad)}, which the fit "
                "used. Fill it in."
            )
        rows.values[:, ~used] = 0.0
        total = total + rows.values @ np.where(used[:, None], own * rows.weights[:, None], 0.0)
    return total


def project(model: Model, v: Any) -> np.ndarray:
    source, rows, whitener = model.require_source(), model.tally.rows, model.factor.whitener
    columns = as_columns(v.compute() if is_dask(v) else v, "v")
    if columns.rows != rows or not columns.width:
        raise InputError(
            f"v has {columns.rows} rows and the data has {rows}. Give one value for each input row."
        )
    check_same_index({"The data": source.row_index, "v": columns.row_index})
    arrays = read_all(columns.arrays, 0, rows)
    values = arrays[0].reshape(rows, -1) if len(arrays) == 1 else np.column_stack(arrays)
    row_map = model.row_map(whitener, weights=True)
    effects = reduce_rows(
        source.with_offsets(), row_map, partial(_coordinates, values), np.add, model.options.pace
    )
    projected = mapped(model, whitener @ effects)
    return projected[:, 0] if columns.flat else projected
