"""NumPy arrays, and anything that converts to one, as columns of numbers."""

import numbers
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from .._engine.block import READABLE, Deferred
from .._errors import InputError, InputTypeError


class Columns(NamedTuple):
    """Numeric columns, side by side. `flat` if they came as one 1-D sequence."""

    arrays: tuple[Any, ...]
    rows: int
    width: int
    flat: bool
    names: tuple[str, ...] | None = None
    row_index: Any = None  # of a pandas object


def is_null(value: Any) -> bool:
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return bool(value != value)  # NaN and NaT


def text_error(where: str, example: Any) -> InputTypeError:
    return InputTypeError(
        f"{where} holds text or categories, such as {example!r}. Convert it to numbers first "
        "(pd.to_numeric, or a cast in Polars); or, for categories, use tallfit.lm."
    )


def time_error(where: str) -> InputTypeError:
    return InputTypeError(
        f"{where} holds dates, times or durations, whose unit is ambiguous. Convert it to numbers "
        'first: (t - t.min()) / np.timedelta64(1, "D") gives days, as does t.dt.epoch("d") in '
        "Polars."
    )


def _from_objects(values: np.ndarray, where: str) -> np.ndarray:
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
            raise text_error(where, value)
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


def _converted(values: np.ndarray, where: str) -> Deferred:
    # float32 must stay float32: rank is judged at the input's precision.
    dtype = np.dtype(np.float32 if values.dtype.kind == "f" and values.itemsize <= 4 else float)

    def read(start: int, stop: int) -> list[np.ndarray]:
        rows = values[start:stop]
        if rows.dtype == object:
            return [_from_objects(np.ma.filled(rows, np.nan), where)]
        with np.errstate(over="ignore"):  # a long double past float64 is refused as infinite
            return [np.ma.filled(rows.astype(dtype), np.nan)]

    width = values.shape[1] if values.ndim == 2 else 1
    return Deferred(width, read, width * dtype.itemsize)


def _as_array(value: Any, where: str) -> np.ndarray:
    if hasattr(value, "tocsr") or hasattr(value, "todense"):
        raise InputTypeError(
            f"{where} is a sparse matrix, and tallfit needs dense data. "
            "Pass it through .toarray(), in chunks with fit_chunks if it is large."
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
    array = _as_array(value, where)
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
        raise text_error(where, array.ravel()[:1].tolist()[0] if array.size else "")
    if kind in "mM":
        raise time_error(where)
    if kind not in "biufO":
        raise InputTypeError(
            f"{where} has the dtype {array.dtype}, which is not numeric. "
            "Pass plain columns or a table."
        )
    readable = array.dtype in READABLE and not isinstance(array, np.ma.MaskedArray)
    width = array.shape[1] if array.ndim == 2 else 1
    return Columns(
        (array if readable else _converted(array, where),), len(array), width, array.ndim == 1
    )
