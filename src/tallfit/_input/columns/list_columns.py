"""Arrow and Polars columns of fixed-size lists, each as a matrix."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._engine.data.column_groups import ColumnGroup, Deferred, precision_of, read_rows
from .kinds import as_arrow, is_instance


def list_width(column: Any) -> int | None:
    """None if it is no such column."""
    if is_instance(column, "polars", "Series"):
        shape: Any = getattr(column.dtype, "shape", ())
        return shape[0] if len(shape) == 1 else None
    arrow = as_arrow(column)
    kind: Any = None if arrow is None else getattr(arrow.type, "storage_type", arrow.type)
    width = getattr(kind, "list_size", None)
    return None if width is None or kind.value_type.num_fields else width


def _arrow_items(column: Any, width: int, start: int, stop: int) -> tuple[Any, Any]:
    import pyarrow as pa

    rows = column[start:stop]
    chunks = [getattr(each, "storage", each) for each in rows.chunks]
    kind = getattr(rows.type, "storage_type", rows.type).value_type
    # `flatten` would skip the null lists.
    items = [each.values.slice(each.offset * width, len(each) * width) for each in chunks]
    return pa.chunked_array(items, kind), rows.is_null().to_numpy() if rows.null_count else None


def _polars_items(column: Any, width: int, start: int, stop: int) -> tuple[Any, Any]:
    rows = column[start:stop].alias("")
    if not rows.null_count():
        return rows.reshape((-1,)), None
    blank = type(rows)([[None] * width], dtype=rows.dtype)
    return blank.zip_with(rows.is_null(), rows).reshape((-1,)), None


def list_group(column: Any, width: int, as_numbers: Callable[[Any], ColumnGroup]) -> Deferred:
    """`as_numbers` reads a column of the lists' items. A null list is a row of missing values."""
    arrow = as_arrow(column)
    items_of = partial(_polars_items, column) if arrow is None else partial(_arrow_items, arrow)

    def make(start: int, stop: int) -> list[np.ndarray]:
        items, is_null = items_of(width, start, stop)
        matrix = read_rows(as_numbers(items), 0, len(items))[0].reshape(stop - start, width)
        return [matrix if is_null is None else np.where(is_null[:, None], np.nan, matrix)]

    def narrow(first: int, last: int) -> Deferred:
        return Deferred(
            last - first, lambda *rows: [make(*rows)[0][:, first:last]], 4 * width, precision
        )

    precision = precision_of(as_numbers(items_of(width, 0, min(len(column), 1))[0]))
    return Deferred(width, make, 4 * width, precision, narrow=narrow)


def item_names(name: str, width: int) -> tuple[str, ...]:
    return tuple(f"{name}[{j}]" for j in range(width))
