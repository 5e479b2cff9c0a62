"""Any column or array that is no table, as numbers; read from its own buffers where it can be."""

from bisect import bisect_right
from itertools import accumulate, chain
from typing import Any

import numpy as np

from ..._engine.data.column_groups import READABLE, Deferred, dtype_precision, read_all
from ..._engine.passes.threads import process_lock
from ..._errors import InputTypeError
from .arrays import Columns, array_columns, is_bfloat16, seems_sparse, text_error, time_error
from .kinds import (
    Kind,
    as_series,
    column_kind,
    is_dask,
    is_instance,
    is_table,
    row_index,
    series_name,
)
from .list_columns import item_names, list_group, list_width
from .row_order import require_dask_order
from .stored_arrays import first_row, loaded, stored_columns
from .tensors import is_tensor, tensor_array

#: pandas swaps the warning filters as it converts, and two threads could leave them swapped.
_pandas_lock = process_lock()

#: As Polars and Arrow spell them.
_PLAIN_TYPES = {"float32", "float64", "float", "double"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def _joined(chunks: list[np.ndarray]) -> Any:
    if len(chunks) == 1:
        return chunks[0]
    starts = list(accumulate(map(len, chunks), initial=0))

    def read(start: int, stop: int) -> list[np.ndarray]:
        first, last = bisect_right(starts, start) - 1, bisect_right(starts, stop - 1)
        views = [
            chunks[i][max(start - starts[i], 0) : stop - starts[i]] for i in range(first, last)
        ]
        return views if len(views) == 1 else [np.concatenate(views or [np.empty(0)])]

    return Deferred(
        1, read, chunks[0].itemsize, dtype_precision(chunks[0].dtype), seams=np.array(starts)
    )


def own_buffers(column: Any) -> list[np.ndarray]:
    """Views of a column's memory, if it is plain numbers with no nulls: the common case."""
    if is_instance(column, "pandas", "Series"):
        plain = isinstance(column.dtype, np.dtype) and column.dtype in READABLE
        return [column.to_numpy()] if plain else []
    if is_instance(column, "polars", "Series"):
        if str(column.dtype).lower() not in _PLAIN_TYPES or column.null_count():
            return []
        chunks = column.get_chunks() if column.n_chunks() > 1 else [column]
    elif is_instance(column, "pyarrow", "ChunkedArray", "Array"):
        if str(column.type) not in _PLAIN_TYPES or column.null_count:
            return []
        chunks = getattr(column, "chunks", [column])
    else:
        return []
    return [chunk.to_numpy() for chunk in chunks if len(chunk)]


def _converted_arrow(column: Any) -> Deferred | None:
    import pyarrow as pa

    kind = column.type
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    if not any(test(kind) for test in tests):
        return None
    dtype = np.dtype(kind.to_pandas_dtype() if pa.types.is_floating(kind) else float)
    readable = pa.float32() if dtype.itemsize < 8 else pa.float64()

    def read(start: int, stop: int) -> list[np.ndarray]:
        rows = column[start:stop]
        if pa.types.is_decimal(kind):  # through text, which is rounded correctly
            rows = rows.cast(pa.string())
        return [rows.cast(readable, safe=False).to_numpy()]

    return Deferred(1, read, 8, dtype_precision(dtype))


def _not_numbers(series: Any, where: str) -> Any:
    native, kind = series.to_native(), column_kind(series.to_native())
    if kind is Kind.TIMES:
        raise time_error(where)
    if "Sparse" not in str(getattr(native, "dtype", "")) and series.null_count() == len(series):
        return np.broadcast_to(np.nan, len(series))
    if kind in (Kind.TEXT, Kind.CATEGORIES):
        pieces = (series[start : start + 1024].to_list() for start in range(0, len(series), 1024))
        raise text_error(where, chain.from_iterable(pieces))
    dtype = getattr(native, "dtype", series.dtype)
    remedy = "Convert it to plain, dense numbers first."
    if str(dtype).lower().startswith(("list", "large_list")):
        remedy = "Cast it to a fixed size: pl.Array(pl.Float32, n), or pa.list_(pa.float32(), n)."
    raise InputTypeError(f"{where} has the dtype {dtype}. {remedy}")


def _converted_series(series: Any, where: str) -> Any:
    import narwhals as nw

    native = series.to_native()
    if isinstance(getattr(native, "dtype", None), np.dtype) and native.dtype.kind not in "mM":
        return array_columns(native.to_numpy(), where).column_groups[0]
    if is_instance(native, "pyarrow", "ChunkedArray"):
        return _converted_arrow(native) or _not_numbers(series, where)
    # An allow-list: a blanket cast would parse text and dates.
    name = str(native.dtype).lower()
    if not (series.dtype.is_numeric() or series.dtype == nw.Boolean or name == "float16"):
        return _not_numbers(series, where)
    precision = dtype_precision(np.dtype(name if name in ("float16", "float32") else float))

    def read(start: int, stop: int) -> list[np.ndarray]:
        if is_instance(native, "polars", "Series"):  # its own conversion of nulls is slow
            return [native[start:stop].cast(float).fill_null(np.nan).to_numpy()]
        with _pandas_lock:
            return [native.array[start:stop].to_numpy(float, na_value=np.nan)]

    return Deferred(1, read, 8, precision)


def _stored_sample(value: Any) -> np.ndarray | None:
    return None if is_dask(value) or seems_sparse(value) or is_table(value) else first_row(value)


def _array_like_columns(value: Any, where: str) -> Columns:
    if is_tensor(value):
        return array_columns(tensor_array(value, where), where)
    if (sample := _stored_sample(value)) is not None:
        return stored_columns(value, sample, where)
    return array_columns(value, where)


def vector_columns(value: Any, where: str) -> Columns:
    """Anything but a table."""
    if type(value) is np.ndarray:
        return array_columns(value, where)
    if is_dask(value):
        require_dask_order([value], f"Matching {where} to the rows by position")
    name, buffers = series_name(value), own_buffers(value)
    names = None if name is None else (name,)
    if buffers:
        return Columns((_joined(buffers),), len(value), 1, True, names, row_index(value))
    series = as_series(value)
    if series is None:
        return _array_like_columns(value, where)
    if names and not where.startswith("Column"):
        where = f"Column {names[0]!r} of {where}"
    if (width := list_width(value)) is not None:
        group = list_group(
            value, width, lambda items: vector_columns(items, where).column_groups[0]
        )
        items = item_names(names[0], width) if names and width != 1 else names
        return Columns((group,), len(value), width, False, items, row_index(value))
    return Columns(
        (_converted_series(series, where),), len(series), 1, True, names, row_index(value)
    )


def in_memory(value: Any, where: str) -> Any:
    """A tensor or a stored array as a NumPy one, with any mask; and anything else as it is."""
    if is_tensor(value):
        value = tensor_array(value, where)
    elif as_series(value) is None and _stored_sample(value) is not None:
        value = loaded(value)
    if isinstance(value, np.ndarray) and is_bfloat16(value.dtype):
        flat = array_columns(value.reshape(-1), where)
        return read_all(flat.column_groups, 0, flat.rows)[0].reshape(value.shape)
    return value
