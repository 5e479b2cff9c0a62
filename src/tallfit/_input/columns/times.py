"""A column of times, and the lengths that are measured along it."""

import datetime
import math
import numbers
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputError, InputTypeError, MissingValueError
from .arrays import first_text, is_null
from .kinds import Kind, as_series, column_kind, is_table
from .numeric_columns import in_memory
from .tables import Table


class Times(NamedTuple):
    """int64 or float64, and the duration of one of them if they are dates or durations."""

    values: np.ndarray
    tick: np.timedelta64 | None


def is_duration(value: Any) -> bool:
    return isinstance(value, datetime.timedelta | np.timedelta64)


def _moment(value: Any) -> Any:
    if hasattr(value, "asm8"):  # pandas' own, in UTC and with their nanoseconds
        return value.asm8
    if getattr(value, "tzinfo", None) is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.date):
        return np.datetime64(value)
    if isinstance(value, datetime.timedelta):  # whose longest overflow in microseconds
        return np.timedelta64(value) if abs(value.days) < 10**8 else np.timedelta64(value.days, "D")
    return value


def _refuse_nulls(null: np.ndarray) -> None:
    if null.any():
        raise MissingValueError(
            f"times has a null in row {int(np.argmax(null))}. Give it a time, or remove that row."
        )


def _as_array(column: Any) -> np.ndarray:
    if is_table(column) and len((table := Table(column, "times")).names) == 1:
        column = table.column(table.names[0])
    if (series := as_series(column)) is not None:
        _refuse_nulls(series.is_null().to_numpy().astype(bool))
        if column_kind(column) is Kind.CATEGORIES:
            raise InputTypeError("times is categorical. Convert it to numbers or to dates.")
        if getattr(series.dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        column = series.to_numpy()
    column = in_memory(column, "times")
    _refuse_nulls(np.ma.getmask(column))
    array = np.asarray(column)
    if array.dtype == object and array.ndim == 1:
        _refuse_nulls(np.fromiter(map(is_null, array), bool, len(array)))
        array = np.array([*map(_moment, array)])
    return array


def as_times(column: Any, rows: int) -> Times:
    array = _as_array(column)
    if array.shape != (rows,):
        raise InputError(
            f"times has the shape {array.shape}, and the data has {rows} rows. "
            "Give one time for each input row, dropped rows too."
        )
    kind = array.dtype.kind
    if kind not in "iufmM":
        example = array[:1].tolist()[0] if kind in "bcV" else first_text(array)[1]
        raise InputTypeError(
            f"times holds {example!r}, a {type(example).__name__}, and must hold numbers, dates or "
            "durations. Convert it first, as pd.to_datetime does text, or .to_timestamp() periods."
        )
    _refuse_nulls(array != array)
    if kind in "mM":
        unit, count = np.datetime_data(array.dtype)
        return Times(array.astype(np.int64), np.timedelta64(count, unit))  # type: ignore[call-overload]
    if kind == "f" and np.isinf(array).any():
        raise InputError(f"times is infinite in row {np.argmax(np.isinf(array))}. Correct it.")
    if array.dtype == np.uint64:  # only differences matter
        array = (array ^ np.uint64(1 << 63)).view(np.int64)
    return Times(array.astype(float if kind == "f" else np.int64, copy=False), None)


def _in_ticks(length: Any, name: str, tick: np.timedelta64) -> Fraction:
    if not is_duration(length):
        raise InputTypeError(
            f"times holds dates or durations, so {name} must be a duration, such as "
            f'datetime.timedelta(days=30) or np.timedelta64(30, "D"), not {length!r}.'
        )
    length = _moment(length)
    if np.datetime_data(length.dtype)[0] == "generic" or np.isnat(length):
        raise InputError(
            f'{name} is {length!r}. Give it a length and a unit: np.timedelta64(30, "D").'
        )
    try:
        unit = np.promote_types(length.dtype, tick.dtype)
    except TypeError as error:
        raise InputTypeError(
            f"{name} is {length!r} and times counts in {tick!r}, and months and years have no "
            "fixed length. Give both in days, or both in months."
        ) from error
    # By the ratios of their units, as converting them could overflow.
    ratios = [int(np.ones(1, each.dtype).astype(unit).view(np.int64)[0]) for each in (length, tick)]
    return Fraction(int(length.view(np.int64)) * ratios[0], ratios[1])


def length_along(times: Times | None, length: Any, name: str) -> Fraction:
    """In the units of the times, or in rows if there are none."""
    if times is not None and times.tick is not None:
        ticks = _in_ticks(length, name, times.tick)
    elif is_duration(length):
        counts = "counts rows" if times is None else "is in the units of times, which are numbers"
        remedy = "Give their number, or pass times=." if times is None else "Give a number."
        raise InputTypeError(f"{name} {counts}, and {length!r} is a duration. {remedy}")
    elif isinstance(length, bool) or not isinstance(length, numbers.Real):
        raise InputTypeError(f"{name} must be a number, not {length!r}.")
    elif not math.isfinite(length):
        raise InputError(f"{name} is {length}, and must be finite. For no limit, pass None.")
    else:
        ticks = Fraction(int(length) if isinstance(length, numbers.Integral) else float(length))
    if ticks <= 0:
        raise InputError(f"{name} must be above zero, not {length!r}.")
    return ticks
