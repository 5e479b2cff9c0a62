"""Arrays that have only a shape and slices, as in HDF5 and Zarr, read a piece at a time."""

import math
import numbers
import os
import threading
from typing import Any

import numpy as np

from ..._engine.data.column_groups import Deferred, precision_of, read_all
from ..._engine.passes.threads import default_threads
from ..._errors import DataChangedError
from .arrays import Columns, array_columns

#: A chunked array is read in whole chunks, of at least this much in all, unless that is too much.
_LEAST_BYTES, _MOST_BYTES = 4 << 20, 256 << 20

_reading: threading.RLock


def _new_lock() -> None:
    """Some libraries cannot be used from two threads at once, even for different files."""
    global _reading
    _reading = threading.RLock()


_new_lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


def _read(array: Any, *bounds: tuple[int, int]) -> np.ndarray:
    """Between the bounds along the first axes."""
    slices = tuple(slice(*each) for each in bounds)
    with _reading:
        values = np.asanyarray(array[slices if len(slices) > 1 else slices[0]])
    if values.shape != (*(stop - start for start, stop in bounds), *array.shape[len(bounds) :]):
        raise DataChangedError("An array changed its shape while it was read. Fit it again.")
    return values


class _Stretches:
    """Reads along one axis. A chunk must be decoded whole, so it is kept until it is used up."""

    def __init__(self, array: Any, axis: int, itemsize: int) -> None:
        self._array, self._axis, self._step = array, axis, 0
        #: By their starts: the values, and how much of them is yet to be asked for.
        self._held: dict[int, tuple[np.ndarray, int]] = {}
        chunks, shape = getattr(array, "chunks", None), array.shape
        if isinstance(chunks, tuple) and axis < len(chunks) and isinstance(chunks[axis], int):
            across = max(math.prod(shape) // max(shape[axis], 1) * itemsize, 1)
            whole = math.ceil(_LEAST_BYTES / (across * chunks[axis])) * chunks[axis]
            self._step = max(min(whole, _MOST_BYTES // across), 1)

    def _uncached(self, start: int, stop: int) -> np.ndarray:
        return _read(self._array, *[(0, self._array.shape[0])] * self._axis, (start, stop))

    def _part(self, first: int, start: int, stop: int) -> np.ndarray:
        """Of the stretch that begins at `first`."""
        last = min(first + self._step, self._array.shape[self._axis])
        own = slice(max(start, first) - first, min(stop, last) - first)
        with _reading:
            values, left = (
                self._held.pop(first)
                if first in self._held
                else (self._uncached(first, last), last - first)
            )
            if (left := left - (own.stop - own.start)) > 0:
                self._held[first] = values, left
            if len(self._held) > 2 * default_threads():
                del self._held[next(iter(self._held))]
        return values[:, own] if self._axis else values[own]

    def read(self, start: int, stop: int) -> np.ndarray:
        if not 0 < stop - start <= self._step:
            return self._uncached(start, stop)
        firsts = range(start - start % self._step, stop, self._step)
        parts = [self._part(first, start, stop) for first in firsts]
        join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate
        return parts[0] if len(parts) == 1 else join(parts, self._axis)


def first_row(value: Any) -> np.ndarray | None:
    """If it has rows, and gives them by slices and in no cheaper way. Else None."""
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "__array_interface__"):
        return None
    shape = getattr(value, "shape", None)
    if not (
        isinstance(shape, tuple) and shape and isinstance(shape[0], numbers.Integral) and shape[0]
    ):
        return None
    try:
        return _read(value, (0, 1))
    except (TypeError, KeyError, IndexError, DataChangedError):  # its slices are not of rows
        return None


def loaded(array: Any) -> np.ndarray:
    return _read(array, (0, int(array.shape[0])))


def stored_columns(array: Any, sample: np.ndarray, where: str) -> Columns:
    """`sample` is its first row."""
    like, rows = array_columns(sample, where), int(array.shape[0])
    precision = precision_of(like.column_groups[0])
    by_row, by_column = (_Stretches(array, axis, sample.itemsize) for axis in (0, 1))

    def readable(values: np.ndarray, start: int) -> list[np.ndarray]:
        place = f"{where}, counting from its row {start}," if start else where
        return read_all(array_columns(values, place).column_groups, 0, len(values))

    def group(first: int, last: int) -> Deferred:
        def make(start: int, stop: int) -> list[np.ndarray]:
            if last - first == like.width:
                return readable(by_row.read(start, stop), start)
            if stop - start == rows:
                return readable(by_column.read(first, last), start)
            return readable(_read(array, (start, stop), (first, last)), start)

        def narrow(start: int, stop: int) -> Deferred:
            return group(first + start, first + stop)

        row_bytes = max(sample.itemsize, 4) * (last - first)
        return Deferred(last - first, make, row_bytes, precision, narrow=narrow)

    return like._replace(column_groups=(group(0, like.width),), rows=rows)
