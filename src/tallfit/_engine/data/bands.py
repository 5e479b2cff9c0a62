"""Columns that are too many for a Block, and are read a Band at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._kernels.many import varying


class Band(NamedTuple):
    """rows x some varying columns, of a readable dtype. A gap is NaN, or true in the mask."""

    values: np.ndarray
    mask: np.ndarray | None = None

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return (self.values,) if self.mask is None else (self.values, self.mask)

    def variant(self) -> int:
        adjacent = [
            all(each.strides[axis] == each.itemsize for each in self.arrays) for axis in (1, 0)
        ]
        form = [*adjacent, True].index(True)
        return varying.reading_variant(self.values.dtype.num, self.mask is not None, form)


class Candidates(NamedTuple):
    """The columns of a scan.

    read          gives columns start..stop
    copied_bytes  what that copies for each value
    precision     of each column
    """

    read: Callable[[int, int], Band]
    copied_bytes: int
    precision: np.ndarray
    names: tuple[str, ...] | None

    @property
    def width(self) -> int:
        return len(self.precision)


def band_of(arrays: list[np.ndarray]) -> Band:
    """Of dense groups. Several are copied into one."""
    if len(arrays) > 1:
        return Band(np.vstack([each.T for each in arrays]).T)
    return Band(arrays[0] if arrays[0].ndim == 2 else arrays[0][:, None])
