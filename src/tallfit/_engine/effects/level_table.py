"""Tables with a row for each level and a column for each column of [X Y]."""

from typing import NamedTuple

import numpy as np

from ..._jit import W
from ..._kernels.effects.strips import STRIP_WIDTHS, strip_variant


class Strip(NamedTuple):
    """levels x width. The first few of them are the table's `columns`, and the rest are zero."""

    values: np.ndarray
    columns: slice
    variant: int

    def own(self, by_column: np.ndarray) -> np.ndarray:
        """Its columns' values, padded with zeros."""
        padded, wanted = np.zeros(self.values.shape[1]), by_column[self.columns]
        padded[: len(wanted)] = wanted
        return padded


def aligned_zeros(*shape: int) -> np.ndarray:
    """On a cache line, so that no row of a strip is split between two."""
    size = int(np.prod(shape))
    memory = np.zeros(size + 7)
    return memory[-memory.ctypes.data % 64 // 8 :][:size].reshape(shape)


class LevelTable(NamedTuple):
    """See `_kernels/effects/strips` for the layout."""

    words: np.ndarray
    levels: int
    columns: int

    @classmethod
    def zeros(cls, levels: int, columns: int) -> "LevelTable":
        whole = max(columns - 1, 0) // W * W
        width = whole + STRIP_WIDTHS[strip_variant(columns - whole)]
        return cls(aligned_zeros(levels * width), levels, columns)

    def strips(self) -> list[Strip]:
        strips = []
        for first in range(0, self.columns, W):
            variant = strip_variant(self.columns - first)
            words = self.words[first * self.levels :][: STRIP_WIDTHS[variant] * self.levels]
            columns = slice(first, min(first + W, self.columns))
            strips.append(Strip(words.reshape(self.levels, -1), columns, variant))
        return strips

    def column(self, j: int) -> np.ndarray:
        """A view."""
        width = STRIP_WIDTHS[strip_variant(self.columns - j // W * W)]
        return self.words[j // W * W * self.levels + j % W :: width][: self.levels]

    def take(self, columns: list[int]) -> "LevelTable":
        chosen = LevelTable.zeros(self.levels, len(columns))
        for place, j in enumerate(columns):
            chosen.column(place)[:] = self.column(j)
        return chosen
