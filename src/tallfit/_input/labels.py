"""Columns of group, cluster or factor labels."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._engine.labels import Labels, number_values
from .._errors import InputError, InputTypeError, MissingValueError
from .arrays import is_null
from .tables import as_series, is_dask, is_instance, is_table


def object_array(values: Iterable[Any]) -> np.ndarray:
    return np.fromiter(values, object)


def sort_levels(levels: np.ndarray, declared: list[Any] | None) -> np.ndarray:
    """The indices that put `levels` in order."""
    if declared is not None:
        positions = {level: position for position, level in enumerate(declared)}
        return np.argsort([positions[level] for level in levels], kind="stable").astype(np.int64)
    try:
        return np.argsort(levels, kind="stable")
    except TypeError:  # mixed types have no order of their own
        return np.argsort([f"{type(level).__name__} {level}" for level in levels])


def _ordered(codes: np.ndarray, levels: np.ndarray, declared: list[Any] | None = None) -> Labels:
    """Sort the levels, and make null ones -1."""
    if levels.dtype.kind in "OT":
        null = np.fromiter(map(is_null, levels), bool, len(levels))
    else:
        null = levels != levels
    real = np.flatnonzero(~null)
    order = real[sort_levels(levels[real], declared)]
    if len(order) == len(levels) and (order[1:] > order[:-1]).all():
        return Labels(codes, levels, declared)
    ranks = np.full(len(levels), -1, np.int64)
    ranks[order] = np.arange(len(order))
    return Labels(ranks.take(codes), levels[order], declared)


def _with_nulls(present: Labels, null: np.ndarray) -> Labels:
    codes = np.full(len(null), -1, np.int64)
    codes[~null] = present.codes
    return present._replace(codes=codes)


def _array_labels(values: np.ndarray, where: str) -> Labels:
    try:
        codes, first_rows = number_values(values)
    except TypeError as error:
        raise InputTypeError(
            f"{where} must hold hashable labels, such as numbers or text: {error}."
        ) from error
    return _ordered(codes, values[first_rows])


def _dictionary(native: Any) -> tuple[np.ndarray, list[Any], bool]:
    """A column as its library encodes it: positions, values, and whether their order counts."""
    if is_instance(native, "pandas", "Series"):
        if native.dtype == "category":
            return native.cat.codes.to_numpy(), list(native.cat.categories), True
        if not hasattr(native.dtype, "pyarrow_dtype"):
            positions, values = native.factorize()
            return positions, list(values), False
        native = native.array.__arrow_array__()
    if is_instance(native, "polars", "Series"):
        import polars as pl

        declared = native.dtype == pl.Enum
        encoded = native if declared else native.cast(pl.Enum(native.unique().cast(pl.String)))
        return encoded.to_physical().to_numpy(), encoded.dtype.categories.to_list(), declared
    encoded = native.dictionary_encode().unify_dictionaries().combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist(), encoded.type.ordered


def _hashable(label: Any) -> Any:
    return (
        tuple(label.values())
        if isinstance(label, dict)
        else tuple(label)
        if isinstance(label, list)
        else label
    )


def _list_labels(values: Any, where: str) -> Labels:
    """NumPy would make text of a mixed list, floats of huge integers, and a matrix of tuples."""
    labels = _array_labels(object_array(values), where)
    if len(set(map(type, labels.levels))) != 1 or not np.isscalar(labels.levels[0]):
        return labels
    typed = np.array(labels.levels.tolist())
    return (
        labels._replace(levels=typed)
        if typed.dtype.kind == np.array(labels.levels[0]).dtype.kind
        else labels
    )


def _series_labels(series: Any, where: str) -> Labels:
    import narwhals as nw

    if series.null_count():
        return _with_nulls(
            _series_labels(series.drop_nulls(), where), series.is_null().to_numpy().astype(bool)
        )
    native = series.to_native()
    is_object = getattr(native, "dtype", None) is np.dtype(object)
    if series.dtype in (nw.Struct, nw.List, nw.Array, nw.Int128, nw.UInt128):
        return _array_labels(object_array(map(_hashable, series.to_list())), where)
    if getattr(series.dtype, "time_zone", None):  # NumPy would lose the zone
        codes, first_rows = number_values(series.to_numpy())
        return _ordered(codes, object_array(series[first_rows].to_list()))
    if is_object or series.dtype not in (nw.String, nw.Categorical, nw.Enum) or not len(series):
        return _array_labels(series.to_numpy(), where)
    positions, values, declared = _dictionary(native)
    codes, first_rows = number_values(positions)
    return _ordered(
        codes, object_array(values)[positions[first_rows]], values if declared else None
    )


def as_labels(values: Any, where: str) -> Labels:
    if is_dask(values):
        values = values.compute()
    if isinstance(values, list | tuple) or is_instance(values, "pandas", "MultiIndex"):
        return _list_labels(values, where)
    series = as_series(values)
    if series is not None:
        return _series_labels(series, where)
    array = np.asanyarray(values) if not is_table(values) else np.empty((0, 0))
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1:
        raise InputError(
            f"{where} must be one column, with a label for each row. "
            "Combine several into one first."
        )
    if isinstance(array, np.ma.MaskedArray):
        return _with_nulls(_array_labels(array.compressed(), where), np.ma.getmaskarray(array))
    return _array_labels(array, where)


def _check_length(length: int, where: str, rows: int) -> None:
    if length != rows:
        raise InputError(
            f"{where} has {length} labels and the data has {rows} rows. "
            "Give one for each input row, dropped rows too; two-way clusters go in a tuple."
        )


def label_keys(values: Any, where: str, rows: int) -> np.ndarray:
    """Integers that are equal just where the labels are. Integer labels are that already."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "iu":
        _check_length(len(values), where, rows)
        return values
    return complete_labels(values, where, rows).codes


def complete_labels(values: Any, where: str, rows: int) -> Labels:
    """Labels for exactly `rows` rows, none of them null."""
    labels = as_labels(values, where)
    _check_length(len(labels.codes), where, rows)
    if rows and labels.codes.min() < 0:
        raise MissingValueError(
            f"{where} has a null label in row {np.argmin(labels.codes)}. "
            "Give it a label, or remove that row."
        )
    return labels


def is_text(values: Any) -> bool:
    """Whether a column is text or categorical, and so a factor in a formula."""
    series = as_series(values)
    if series is not None and getattr(series.to_native(), "dtype", None) is not np.dtype(object):
        import narwhals as nw

        return series.dtype in (nw.String, nw.Categorical, nw.Enum)
    array = np.asarray(values)
    if array.dtype == object:
        return any(issubclass(kind, str | bytes) for kind in set(map(type, array.ravel())))
    return array.dtype.kind in "SUT"


def is_numeric(values: Any) -> bool:
    """Whether a column is neither text nor dates, times or durations."""
    series = as_series(values)
    is_time = (
        series.dtype.is_temporal() if series is not None else np.asarray(values).dtype.kind in "mM"
    )
    return not is_time and not is_text(values)


def is_boolean(values: Any) -> bool:
    series = as_series(values)
    return series.dtype.is_boolean() if series is not None else np.asarray(values).dtype == bool
