"""How many copies the used and the dropped rows of a block with counts stand for."""

from typing import Any, NamedTuple

import numpy as np

from ..data.block import Block
from .later_pass import copy_weights


class Copies(NamedTuple):
    """Each field is by row, or is a total. A row with no count stands for one that is dropped.

    log_weight  of the weights as they were given, over the used copies
    """

    used: Any
    dropped: Any
    log_weight: Any

    @classmethod
    def of(cls, piece: Block, is_complete: bool = False) -> "Copies":
        """By row, for a readable block. It `is_complete` if it is known to drop no row."""
        counts: Any = piece.count_values()
        products, dropped = piece.weight_values(), np.zeros(0)
        if is_complete:
            used = counts if products.all() else counts * (products > 0)
        else:
            weights = copy_weights(piece)
            used, is_dropped = np.where(weights > 0, counts, 0.0), np.isnan(weights)
            # Infinity in a weightless row is ignored, and does not drop it.
            if len(doubtful := np.flatnonzero(is_dropped & (products == 0))):
                is_dropped[doubtful] = np.isnan(piece.values(doubtful)).any(axis=1)
            dropped = np.where(is_dropped, np.where(np.isnan(counts), 1.0, counts), 0.0)
        if np.array_equal(products, counts):
            return cls(used, dropped, np.zeros(0))
        weights = np.divide(products, counts, out=np.ones(piece.rows), where=used > 0)
        return cls(used, dropped, np.log(weights, out=weights) * used)

    def total(self) -> np.ndarray:
        return np.array([each.sum(dtype=float) for each in self])

    def by_member(self, members: np.ndarray, count: int) -> "Copies":
        """A row of the member -1 is in none."""
        return Copies(
            *(
                np.bincount(members + 1, each, count + 1)[1:] if len(each) else np.zeros(count)
                for each in self
            )
        )
