"""Telling what kind of object a user has passed, without importing its library."""

import enum
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .arrays import is_null


def is_instance(value: Any, module: str, *names: str) -> bool:
    """`isinstance` that imports nothing: a library that is not loaded has no instances."""
    loaded = sys.modules.get(module)
    if loaded is not None:
        for name in names:
            if isinstance(value, getattr(loaded, name, ())):
                return True
    return False


def is_table(value: Any) -> bool:
    return (
        is_instance(value, "pandas", "DataFrame")
        or is_instance(value, "polars", "DataFrame")
        or is_instance(value, "pyarrow", "Table", "RecordBatch")
        or (isinstance(value, Mapping) and not hasattr(value, "tocsr"))
    )


def is_arrow_stream(value: Any) -> bool:
    """Of batches of a table. It may be a table too."""
    offers_batches = hasattr(type(value), "__arrow_c_stream__") or hasattr(type(value), "to_reader")
    return offers_batches and not (
        is_instance(value, "pyarrow", "ChunkedArray") or hasattr(type(value), "dtype")
    )


def is_one_shot(value: Any) -> bool:
    """Whether reading it uses it up."""
    return isinstance(value, Iterator) or hasattr(type(value), "read_next_batch")


def is_lazy_table(value: Any) -> bool:
    return (
        is_instance(value, "polars", "LazyFrame")
        or is_instance(value, "pyarrow.dataset", "Dataset")
        or (
            is_arrow_stream(value) and not is_table(value) and not hasattr(type(value), "__array__")
        )
    )


def is_dask_frame(value: Any) -> bool:
    return is_instance(value, "dask.dataframe", "DataFrame", "Series")


def unwrapped(value: Any) -> Any:
    """The array inside an xarray DataArray, which may be Dask's; anything else as it is."""
    return value.data if is_instance(value, "xarray", "DataArray") and value.chunks else value


def is_dask(value: Any) -> bool:
    if not hasattr(value, "__dask_graph__"):
        return False
    return is_dask_frame(value) or is_instance(unwrapped(value), "dask.array", "Array")


def as_arrow(value: Any) -> Any:
    """A pyarrow ChunkedArray, or None if `value` is not an Arrow column, bare or in pandas."""
    if hasattr(getattr(value, "dtype", None), "pyarrow_dtype") and not is_dask(value):
        value = getattr(value, "array", value).__arrow_array__()
    if is_instance(value, "pyarrow", "Array"):
        return sys.modules["pyarrow"].chunked_array([value])
    return value if is_instance(value, "pyarrow", "ChunkedArray") else None


def as_series(value: Any) -> Any:
    """A narwhals Series, or None if `value` is not a table library's column."""
    if (arrow := as_arrow(value)) is not None:
        value = arrow
    elif is_instance(value, "pandas", "Index") or is_instance(
        value, "pandas.api.extensions", "ExtensionArray"
    ):
        value = sys.modules["pandas"].Series(value)
    elif is_instance(value, "polars", "Series"):
        value = value.alias("")  # its methods would take "*" or "^...$" for a pattern
    elif not is_instance(value, "pandas", "Series"):
        return None
    import narwhals as nw

    return nw.from_native(value, series_only=True)


def is_blank(column: Any) -> bool:
    """Whether a table library's column has only nulls."""
    series = as_series(column)
    return series is not None and series.null_count() == len(series)


class Kind(enum.Enum):
    """What a column holds. Anything else is taken for numbers, and then checked."""

    NUMBERS = enum.auto()
    BOOLEANS = enum.auto()
    TEXT = enum.auto()
    CATEGORIES = enum.auto()
    TIMES = enum.auto()


def column_kind(values: Any) -> Kind:
    arrow = as_arrow(values)
    if arrow is not None and "string" in str(arrow.type).partition("<")[0]:
        return Kind.TEXT
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) or (series := as_series(values)) is None:
        # Only objects need looking at, and a stored array would be loaded.
        if isinstance(dtype, np.dtype) and dtype.kind != "O":
            return _array_kind(np.empty(0, dtype))
        if hasattr(values, "__dlpack__") and not isinstance(values, np.ndarray):
            return Kind.BOOLEANS if "bool" in str(dtype) else Kind.NUMBERS
        return _array_kind(np.asarray(values))
    import narwhals as nw

    if series.dtype in (nw.Categorical, nw.Enum):
        return Kind.CATEGORIES
    if series.dtype.is_temporal() or hasattr(getattr(values, "dtype", None), "tz"):
        return Kind.TIMES
    if series.dtype == nw.Boolean:
        return Kind.BOOLEANS
    return Kind.TEXT if series.dtype == nw.String else Kind.NUMBERS


def _array_kind(array: np.ndarray) -> Kind:
    if array.dtype != object:
        kinds = dict.fromkeys("SUT", Kind.TEXT) | dict.fromkeys("mM", Kind.TIMES)
        return (kinds | {"b": Kind.BOOLEANS}).get(array.dtype.kind, Kind.NUMBERS)
    values = array.ravel()
    if len(values) and isinstance(values[0], str):
        return Kind.TEXT
    types = set(map(type, values))
    if any(issubclass(each, str | bytes) for each in types):
        return Kind.TEXT
    booleans = types & {bool, np.bool_}
    if booleans and all(type(value) in booleans or is_null(value) for value in values):
        return Kind.BOOLEANS
    return Kind.NUMBERS


def row_index(value: Any) -> Any:
    return value.index if is_instance(value, "pandas", "DataFrame", "Series") else None


def length_of(column: Any) -> int | None:
    """Some stored arrays have only a shape."""
    if hasattr(column, "__len__") and getattr(column, "ndim", None) != 0:
        return len(column)
    return next(iter(getattr(column, "shape", ())), None)


def series_name(column: Any) -> str | None:
    """Of a table library's column. The `name` of a stored array is a path, and of Dask's a task."""
    has_one = (
        is_instance(column, "pandas", "Series", "Index")
        or is_instance(column, "polars", "Series")
        or is_instance(column, "xarray", "DataArray")
        or is_instance(column, "dask.dataframe", "Series")
    )
    return str(column.name) if has_one and column.name is not None and column.name != "" else None
