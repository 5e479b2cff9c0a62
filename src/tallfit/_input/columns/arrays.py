"""NumPy arrays, and anything that converts to one, as columns of numbers."""

import numbers
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from ..._engine.data.column_groups import READABLE, ColumnGroup, Deferred, dtype_precision, width_of
from ..._errors import InputError, InputTypeError
from ..._kernels.layout.precision import BFLOAT16_PRECISION

#: Stands for a type that NumPy lacks.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])


class Columns(NamedTuple):
    """Numeric columns, side by side. `flat` if they came as one 1-D sequence."""

    column_groups: tuple[ColumnGroup, ...]
    rows: int
    width: int
    flat: bool
    names: tuple[str, ...] | None = None
    row_index: Any = None  # of a pandas object


def is_null(value: Any) -> bool:
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return bool(value != value)  # NaN and NaT


def first_text(values: Iterable[Any]) -> tuple[int, Any]:
    """The row and value most to blame for a column's being text: the first that is no number."""
    first = None
    for row, value in enumerate(values):
        value = value.item() if isinstance(value, np.generic) else value
        if is_null(value) or (first and not isinstance(value, str | bytes)):
            continue
        try:
            float(value)
        except (TypeError, ValueError):
            return row, value
        if not first or not isinstance(first[1], str | bytes):
            first = row, value
    return first or (0, "")


def text_error(where: str, values: Iterable[Any], first_row: int = 0) -> InputTypeError:
    row, value = first_text(values)
    return InputTypeError(
        f"{where} holds text or categories, such as {value!r} in row {first_row + row}. Convert it "
        "to numbers first (pd.to_numeric, or a cast in Polars); or, for categories, use tallfit.lm."
    )


def time_error(where: str) -> InputTypeError:
    return InputTypeError(
        f"{where} holds dates, times or durations, whose unit is ambiguous. Convert it to numbers "
        'first: (t - t.min()) / np.timedelta64(1, "D") gives days, as does t.dt.epoch("d") in '
        "Polars."
    )


def _from_objects(values: np.ndarray, where: str, first_row: int) -> np.ndarray:
    flat = values.ravel()
    numeric = (numbers.Real, Decimal, np.bool_)
    odd = {
        kind
        for kind in set(map(type, flat))
        if not issubclass(kind, numeric) or kind is np.timedelta64
    }
    if odd:
        flat = flat.copy()
    for i, value in enumerate(flat if odd else ()):
        if type(value) not in odd:
            continue
        if np.ndim(value) == 0 and is_null(value):
            flat[i] = np.nan
            continue
        if values.ndim == 2:
            where = f"{where}, column {i % values.shape[1]} (counting from 0),"
        if isinstance(value, str | bytes):
            column = values[:, i % values.shape[1]] if values.ndim == 2 else values
            raise text_error(where, column, first_row)
        if (
            hasattr(value, "isoformat")
            or hasattr(value, "total_seconds")
            or isinstance(value, np.datetime64 | np.timedelta64)
        ):
            raise time_error(where)
        raise InputTypeError(
            f"{where} holds {value!r}, a {type(value).__name__}; "
            "each argument must be a string-free array of real numbers. Convert it first."
        )
    try:
        return flat.astype(float).reshape(values.shape)
    except OverflowError as error:
        raise InputError(f"{where} holds an integer too large for float64. Rescale it.") from error


def is_bfloat16(dtype: np.dtype) -> bool:
    return dtype.kind == "V" and (dtype == BFLOAT16 or dtype.name == "bfloat16")


def _converted(values: np.ndarray, where: str) -> Deferred:
    is_upper_half, width = is_bfloat16(values.dtype), width_of(values)
    is_narrow = is_upper_half or (values.dtype.kind == "f" and values.itemsize <= 4)
    dtype = np.dtype(np.float32 if is_narrow else float)

    def read(start: int, stop: int) -> list[np.ndarray]:
        rows = values[start:stop]
        if rows.dtype == object:
            return [_from_objects(np.ma.filled(rows, np.nan), where, start)]
        own = np.ma.getdata(rows)
        if is_upper_half:  # of a float32
            own = np.left_shift(own.view(np.uint16), 16, dtype=np.uint32).view(dtype)
        with np.errstate(over="ignore"):  # a long double past float64 is refused as infinite
            own = own.astype(dtype, copy=not is_upper_half)
        if np.ma.isMaskedArray(rows):
            np.copyto(own, np.nan, where=np.ma.getmaskarray(rows))
        return [own]

    def narrow(first: int, last: int) -> Deferred:
        return _converted(values[:, first:last], where)

    precision = BFLOAT16_PRECISION if is_upper_half else dtype_precision(values.dtype)
    return Deferred(width, read, width * dtype.itemsize, precision, narrow=narrow)


def seems_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr") or hasattr(value, "todense")


def as_array(value: Any, where: str) -> np.ndarray:
    if seems_sparse(value):
        raise InputTypeError(
            f"{where} is sparse, and only X may be, as a SciPy matrix. Pass it through .toarray()."
        )
    if isinstance(value, np.ma.MaskedArray):
        return value if value.mask is not np.ma.nomask else np.asarray(value.data)
    try:
        if isinstance(value, list | tuple) and any(map(np.ma.isMaskedArray, value)):
            return np.ma.stack(value)
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(
            f"{where} has rows of unequal length. Give each row one value for each column."
        ) from error
    # NumPy turns the numbers beside a string into strings too, which would hide the culprit.
    return np.array(value, object) if array.dtype.kind in "SU" and array is not value else array


def array_columns(value: Any, where: str) -> Columns:
    array = as_array(value, where)
    kind = array.dtype.kind
    if array.ndim == 0 and kind == "O":
        raise InputTypeError(
            f"{where} must be an array, a list or a table, not {type(value).__name__}."
        )
    if array.ndim not in (1, 2):
        raise InputError(
            f"{where} has {array.ndim} dimensions, and must have 1 or 2. "
            "Reshape it to rows x columns."
        )
    if kind == "c":
        raise InputTypeError(
            f"{where} is complex. "
            "Complex data not supported: fit its .real and .imag parts as columns."
        )
    if kind in "SUT":
        raise text_error(where, array if array.ndim == 1 else array[:, :1].ravel())
    if kind in "mM":
        raise time_error(where)
    if kind not in "biufO" and not is_bfloat16(array.dtype):
        raise InputTypeError(
            f"{where} has the dtype {array.dtype}, which is not numeric. "
            "Pass plain columns or a table."
        )
    readable = array.dtype in READABLE and not isinstance(array, np.ma.MaskedArray)
    group = array if readable else _converted(array, where)
    return Columns((group,), len(array), width_of(array), array.ndim == 1)
