"""pandas, Polars and Arrow tables, read from their own column buffers."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate, chain
from typing import Any

import numpy as np

from ..._engine.data.column_groups import (
    READABLE,
    ColumnGroup,
    Deferred,
    dtype_precision,
    slice_columns,
    width_of,
)
from ..._errors import InputError, InputTypeError
from ..._lazy import lazy
from ..._wording import listing, suggestion
from .arrays import Columns, array_columns, seems_sparse, text_error, time_error
from .kinds import Kind, as_series, column_kind, is_dask, is_instance, is_lazy_table, is_table
from .list_columns import list_group, list_width
from .row_order import require_dask_order
from .stored_arrays import first_row, stored_columns
from .tensors import is_tensor, tensor_array

#: As Polars and Arrow spell them.
_PLAIN_TYPES = {"float32", "float64", "float", "double"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def row_index(value: Any) -> Any:
    return value.index if is_instance(value, "pandas", "DataFrame", "Series") else None


def check_same_index(indexes: Mapping[str, Any]) -> None:
    """Refuse pandas objects whose rows would be paired by position against their labels."""
    present = [(name, index) for name, index in indexes.items() if index is not None]
    for name, index in present[1:]:
        if not index.equals(present[0][1]):
            raise InputError(
                f"{present[0][0]} and {name} have different pandas indexes, so their rows may not "
                "match. Align them with .loc or .reindex, or pass .to_numpy() to pair by position."
            )


def check_unique(names: Iterable[str], where: str) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"{where} has duplicate column names: {listing(repeated)}. Rename or drop them."
        )


def length_of(column: Any) -> int | None:
    """Some stored arrays have only a shape."""
    if hasattr(column, "__len__") and getattr(column, "ndim", None) != 0:
        return len(column)
    return next(iter(getattr(column, "shape", ())), None)


def _item_names(name: str, width: int) -> tuple[str, ...]:
    return tuple(f"{name}[{j}]" for j in range(width))


class Table:
    """A table, or a dict of columns, by the text of its column names."""

    def __init__(self, data: Any, where: str = "data") -> None:
        self.where, self.row_index = where, row_index(data)
        self._remembered: dict[Any, Any] = {}
        is_arrow = is_instance(data, "pyarrow", "Table", "RecordBatch")
        keys = list(
            data if isinstance(data, Mapping) else data.column_names if is_arrow else data.columns
        )
        self.names = [str(key) for key in keys]
        self._data, self._keys = data, dict(zip(self.names, keys, strict=True))
        if len(self._keys) < len(keys):
            check_unique(self.names, where)
        self.rows = self._common_length() if isinstance(data, Mapping) else len(data)

    def _common_length(self) -> int:
        columns = {f"column {name!r}": self.column(name) for name in self.names}
        lengths = {name: length_of(column) for name, column in columns.items()}
        if len(set(lengths.values())) > 1 or None in lengths.values():
            raise InputError(
                f"The columns of {self.where} must be sequences of one length, and have {lengths}."
            )
        indexes = {name: row_index(column) for name, column in columns.items()}
        check_same_index(indexes)
        self.row_index = next((index for index in indexes.values() if index is not None), None)
        return next(iter(lengths.values()), 0) or 0

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def remembering(self, key: Any, work_out: Callable[[], Any]) -> Any:
        """What `work_out` makes of the columns. It is called once in this Table's life."""
        if key not in self._remembered:
            self._remembered[key] = work_out()
        return self._remembered[key]

    def key(self, name: str) -> Any:
        """The library's own name for a column, which need not be text."""
        if name not in self._keys:
            raise InputError(f"{self.where} has no column {name!r}. {suggestion(name, self.names)}")
        return self._keys[name]

    def column(self, name: str) -> Any:
        return self._data[self.key(name)]

    def is_index_level(self, name: str) -> bool:
        """A column of that name comes first."""
        levels = () if self.row_index is None else self.row_index.names
        return name not in self._keys and name in [str(each) for each in levels if each is not None]

    def labels(self, name: str) -> Any:
        """A column, or a level of the pandas index."""
        if not self.is_index_level(name):
            return self.column(name)
        level = self.row_index.get_level_values([*map(str, self.row_index.names)].index(name))
        return level.to_series(index=self.row_index)

    def width(self, name: str) -> int | None:
        """Of a column that holds a row of values in each of its own rows; else None."""
        column = self.column(name)
        shape: Any = getattr(column, "shape", ())
        return shape[1] if len(shape) == 2 and shape[1] != 1 else list_width(column)

    def matrix(self, name: str) -> ColumnGroup:
        """One numeric column, of any `width`."""
        return vector_columns(self.column(name), f"Column {name!r} of {self.where}").column_groups[
            0
        ]

    def numbers(self, name: str) -> ColumnGroup:
        """One numeric column, with one value in each row."""
        if (width := width_of(group := self.matrix(name))) != 1:
            raise InputError(
                f"Column {name!r} of {self.where} has {width} values in each row, and here it must "
                "have one. Split it into columns."
            )
        return group

    @lazy
    def _items(self) -> dict[str, tuple[str, int]]:
        """For the names such as "embedding[3]", their column and their place in it."""
        widths = {name: self.width(name) or 0 for name in self.names}
        return {
            item: (name, j)
            for name, width in widths.items()
            for j, item in enumerate(_item_names(name, width))
        }

    def flat_names(self) -> list[str]:
        """With one for each item of a column that has a `width`."""
        widths = zip(self.names, map(self.width, self.names), strict=True)
        names = [
            each
            for name, width in widths
            for each in ([name] if width is None else _item_names(name, width))
        ]
        if names != self.names:
            check_unique(names, self.where)
        return names

    def columns(self, names: Iterable[str] | None = None) -> Columns:
        """Those of its `flat_names`, or all."""
        chosen = tuple(self.flat_names() if names is None else names)
        # Each run is a whole column, or some neighbouring items of one.
        runs: list[tuple[str, list[int]]] = []
        for name in chosen:
            column, item = (name, -1) if name in self else self._items.get(name, (name, -1))
            if item > 0 and runs and runs[-1][0] == column and runs[-1][1][-1:] == [item - 1]:
                runs[-1][1].append(item)
            else:
                runs.append((column, [item] * (item >= 0)))
        groups = tuple(
            slice_columns([self.matrix(name)], items[0], items[-1] + 1)[0]
            if items
            else self.numbers(name)
            for name, items in runs
        )
        return Columns(groups, self.rows, len(chosen), False, chosen, self.row_index)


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

    return Deferred(1, read, chunks[0].itemsize, dtype_precision(chunks[0].dtype))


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
    if "list" in str(dtype).lower():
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
        return [native.array[start:stop].to_numpy(float, na_value=np.nan)]

    return Deferred(1, read, 8, precision)


def _array_like_columns(value: Any, where: str) -> Columns:
    if is_tensor(value):
        return array_columns(tensor_array(value, where), where)
    is_whole = is_dask(value) or seems_sparse(value)
    if not is_whole and (sample := first_row(value)) is not None:
        return stored_columns(value, sample, where)
    return array_columns(value, where)


def vector_columns(value: Any, where: str) -> Columns:
    """Anything but a table."""
    if type(value) is np.ndarray:
        return array_columns(value, where)
    if is_dask(value):
        require_dask_order([value], f"Matching {where} to the rows by position")
    name, buffers = getattr(value, "name", None), own_buffers(value)
    names = None if name is None or name == "" else (str(name),)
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
        items = names and _item_names(names[0], width)
        return Columns((group,), len(value), width, False, items, row_index(value))
    return Columns(
        (_converted_series(series, where),), len(series), 1, True, names, row_index(value)
    )


def as_columns(value: Any, where: str) -> Columns:
    if is_lazy_table(value):
        raise InputTypeError(
            f"{where} is a lazy table. Fit it in batches with tallfit.lm, or collect it first."
        )
    return Table(value, where).columns() if is_table(value) else vector_columns(value, where)
