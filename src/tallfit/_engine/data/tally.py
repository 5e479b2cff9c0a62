"""Telling whether a later pass has read the rows that were fitted."""

from typing import NamedTuple

import numpy as np

from ..._kernels.layout.state_layout import RawState

_WORD = 1 << 64


class Tally(NamedTuple):
    """A count of rows, and a checksum that notices any change to them or their order."""

    rows: int
    hash_sum: int
    hash_moment: int

    @classmethod
    def read(cls, header: np.ndarray) -> "Tally":
        words = header.view(np.uint64)
        return cls(*(int(words[RawState.offsets[name]]) for name in cls._fields))

    def matches(self, other: "Tally", in_order: bool) -> bool:
        has_same_rows = self.rows == other.rows and self.hash_sum == other.hash_sum
        return has_same_rows and (not in_order or self.hash_moment == other.hash_moment)

    def then(self, later: "Tally") -> "Tally":
        moment = self.hash_moment + later.hash_moment + self.rows * later.hash_sum
        return Tally(
            self.rows + later.rows, (self.hash_sum + later.hash_sum) % _WORD, moment % _WORD
        )
