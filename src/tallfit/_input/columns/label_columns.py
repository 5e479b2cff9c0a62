"""Columns of group, cluster or factor labels."""

from typing import Any

import numpy as np

from ..._engine.data.labels import Labels, number_values
from ..._errors import FormulaError, InputError, InputTypeError
from .arrays import is_null
from .kinds import as_arrow, as_series, is_dask, is_instance, is_table
from .levels import joint_order, object_array, sort_levels
from .numeric_columns import in_memory
from .row_order import require_dask_order
from .tables import Table

_PANDAS_TEXT = ("str", "string", "object")


def _ordered(codes: np.ndarray, levels: np.ndarray, order: list[Any] | None = None) -> Labels:
    """Sort the levels, and make null ones -1."""
    if levels.dtype.kind in "OT":
        null = np.fromiter(map(is_null, levels), bool, len(levels))
    else:
        null = levels != levels
    real = np.flatnonzero(~null)
    ranked = real[sort_levels(levels[real], order)]
    if len(ranked) == len(levels) and (ranked[1:] > ranked[:-1]).all():
        return Labels(codes, levels)
    ranks = np.full(len(levels) + 1, -1, np.int64)
    ranks[ranked] = np.arange(len(ranked))
    return Labels(ranks.take(codes), levels[ranked])


def _with_nulls(present: Labels, null: np.ndarray) -> Labels:
    codes = np.full(len(null), -1, np.int64)
    codes[~null] = present.codes
    return present._replace(codes=codes)


def _counted_labels(values: np.ndarray) -> Labels | None:
    """Of whole numbers from zero to fewer than there are rows, which need no hashing or sorting."""
    is_signed = values.dtype == np.int64 and len(values) > 0
    if not is_signed or values.view(np.uint64).max() >= len(values):
        return None
    occurs = np.bincount(values) > 0
    return Labels(
        values.copy() if occurs.all() else (np.cumsum(occurs) - 1).take(values),
        np.flatnonzero(occurs),
    )


def _array_labels(values: np.ndarray, where: str) -> Labels:
    if counted := _counted_labels(values):
        return counted
    try:
        codes, first_rows = number_values(values)
    except TypeError as error:
        raise InputTypeError(
            f"{where} must hold hashable labels, such as numbers or text: {error}."
        ) from error
    return _ordered(codes, values[first_rows])


def _decoded(
    positions: np.ndarray, values: np.ndarray, declared: tuple[tuple[Any, ...], ...], where: str
) -> Labels:
    """The labels of an encoded column: `values` are distinct, and the position -1 is null."""
    codes, first_rows = number_values(positions)
    found = positions[first_rows].astype(np.int64)
    if (found < 0).any():
        real = found >= 0
        codes, found = np.where(real, np.cumsum(real) - 1, -1).take(codes), found[real]
    try:
        order = joint_order(declared, where) if declared else None
    except FormulaError:  # only a factor needs an order, and it may be given one
        order = None
    return _ordered(codes, values[found], order)._replace(declared=declared)


def _arrow_dictionary_labels(column: Any, where: str) -> Labels:
    """Each chunk has a dictionary of its own, in which a value may be null or be repeated."""
    import pyarrow as pa

    dictionaries: list[Any] = []
    owners = []
    for chunk in column.chunks:
        if not (dictionaries and chunk.dictionary.equals(dictionaries[-1])):
            dictionaries.append(chunk.dictionary)
        owners.append(len(dictionaries) - 1)
    entries = as_labels(pa.chunked_array(dictionaries, column.type.value_type), where)
    own_codes = np.split(entries.codes, np.cumsum([*map(len, dictionaries)])[:-1])
    lookups = [np.append(codes, -1) for codes in own_codes]
    positions = [
        lookups[owner].take(chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy())
        for owner, chunk in zip(owners, column.chunks, strict=True)
    ]
    orders = [tuple(dict.fromkeys(entries.levels[codes[codes >= 0]])) for codes in own_codes]
    declared = tuple(dict.fromkeys(orders)) if column.type.ordered else ()
    return _decoded(np.concatenate(positions or [entries.codes]), entries.levels, declared, where)


def _encoded_arrow(column: Any) -> tuple[np.ndarray, np.ndarray] | None:
    import pyarrow as pa

    kind = str(column.type).partition("<")[0]
    if "string" not in kind and kind != "binary_view":
        return None
    if not len(column):  # with no chunks, some releases cannot encode it
        return np.zeros(0, np.int32), object_array([])
    if "view" in kind:  # few of Arrow's functions take those
        column = column.cast(pa.large_string() if "string" in kind else pa.large_binary())
    encoded = column.dictionary_encode().combine_chunks()
    positions = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return positions.to_numpy(), encoded.dictionary.to_numpy(zero_copy_only=False)


def _encoded_polars(column: Any) -> tuple[np.ndarray, np.ndarray]:
    import polars as pl

    column = column.alias("")
    values = column.unique(maintain_order=True).drop_nulls().cast(pl.String)
    positions = column.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1)
    return positions.to_numpy(), object_array(values.to_list())


def encoded_text(values: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Of a table library's text or objects: each row's position, or -1, and the distinct values."""
    if (arrow := as_arrow(values)) is not None:
        return _encoded_arrow(arrow)
    if is_instance(values, "polars", "Series"):
        is_text = str(values.dtype).partition("(")[0] in ("String", "Categorical")
        return _encoded_polars(values) if is_text else None
    if not is_instance(values, "pandas", "Series") or str(values.dtype) not in _PANDAS_TEXT:
        return None
    if getattr(values.dtype, "storage", "").startswith("pyarrow"):
        return _encoded_arrow(values.array.__arrow_array__())
    try:
        positions, found = values.factorize()
    except TypeError:  # unhashable, which numbering them will explain
        return None
    return positions, found.to_numpy(object)


def _hashable(label: Any) -> Any:
    if isinstance(label, dict):
        return tuple(label.values())
    return tuple(label) if isinstance(label, list) else label


def _list_labels(values: Any, where: str) -> Labels:
    """NumPy would make text of a mixed list, floats of huge integers, and a matrix of tuples."""
    labels = _array_labels(object_array(values), where)
    if len(set(map(type, labels.levels))) != 1 or not np.isscalar(labels.levels[0]):
        return labels
    typed = np.array(labels.levels.tolist())
    keeps_kind = typed.dtype.kind == np.array(labels.levels[0]).dtype.kind
    return labels._replace(levels=typed) if keeps_kind else labels


def _zoned_labels(series: Any) -> Labels:
    """NumPy would lose the zone, and Python's own type would lose nanoseconds."""
    unit = "ns" if series.dtype.time_unit == "ns" else "us"
    instants, zone = series.dt.timestamp(unit).to_numpy(), series.dtype.time_zone
    codes, first_rows = number_values(instants)
    if unit == "ns" and (instants[first_rows] % 1000).any():
        import pandas as pd

        moments = pd.to_datetime(instants[first_rows], unit="ns", utc=True).tz_convert(zone)
    else:
        moments = series[first_rows.tolist()].to_list()
    return _ordered(codes, object_array(moments))


def _time_labels(column: Any) -> Labels:
    """Times of day. Python's own type would lose nanoseconds, so those are spelt out."""
    if is_instance(column, "polars", "Series"):
        nanoseconds = column.to_physical().to_numpy()
    else:
        nanoseconds = column.cast("time64[ns]").cast("int64").to_numpy()
    levels, codes = np.unique(nanoseconds, return_inverse=True)
    moments = levels.astype("M8[ns]")
    times = [each.time() for each in moments.astype("M8[us]").tolist()]
    texts = [str(each).partition("T")[2] for each in moments]
    return Labels(codes, object_array(texts if (levels % 1000).any() else times))


def _series_labels(series: Any, where: str) -> Labels:
    import narwhals as nw

    native, dtype = series.to_native(), series.dtype
    if getattr(native, "dtype", None) is np.dtype(object):
        return _array_labels(native.to_numpy(), where)
    if is_instance(native, "pandas", "Series") and native.dtype == "category":
        values = object_array(native.cat.categories)
        return _decoded(native.cat.codes.to_numpy(), values, (tuple(values),), where)
    if encoded := encoded_text(native):
        return _decoded(*encoded, (), where)
    if series.null_count():
        null = series.is_null().to_numpy().astype(bool)
        return _with_nulls(_series_labels(series.drop_nulls(), where), null)
    if dtype in (nw.Struct, nw.List, nw.Array, nw.Int128, nw.UInt128):
        return _array_labels(object_array(map(_hashable, series.to_list())), where)
    if dtype == nw.Time and not is_instance(native, "pandas", "Series"):
        return _time_labels(native)
    if getattr(dtype, "time_zone", None):
        return _zoned_labels(series)
    if dtype != nw.Enum or not len(series):
        return _array_labels(series.to_numpy(), where)
    values = object_array(native.dtype.categories.to_list())
    return _decoded(native.to_physical().to_numpy(), values, (tuple(values),), where)


def _arrow_labels(column: Any, where: str) -> Labels:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        return _arrow_dictionary_labels(column, where)
    if encoded := _encoded_arrow(column):
        return _decoded(*encoded, (), where)
    if pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        return _array_labels(object_array(column.to_pylist()), where)
    return _series_labels(as_series(column), where)


def as_labels(values: Any, where: str) -> Labels:
    if is_dask(values):
        require_dask_order([values], f"Matching {where} to the rows by position")
    if is_table(values) and len((table := Table(values, where)).names) == 1:
        values = table.column(table.names[0])
    if isinstance(values, list | tuple) or is_instance(values, "pandas", "MultiIndex"):
        return _list_labels(values, where)
    if (arrow := as_arrow(values)) is not None:
        return _arrow_labels(arrow, where)
    if (series := as_series(values)) is not None:
        return _series_labels(series, where)
    array = np.asanyarray(in_memory(values, where)) if not is_table(values) else np.empty((0, 0))
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1:
        raise InputError(
            f"{where} must be one column, with a label for each row. Several go in a tuple."
        )
    if isinstance(array, np.ma.MaskedArray):
        return _with_nulls(_array_labels(array.compressed(), where), np.ma.getmaskarray(array))
    return _array_labels(array, where)


def check_label_count(count: int, where: str, rows: int) -> None:
    if count != rows:
        raise InputError(
            f"{where} has {count} labels and the data has {rows} rows. "
            "Give one for each input row, dropped rows too; several columns go in a tuple."
        )
