"""Rows that each stand for several copies. The kernels sum them as rows of greater weight."""

import numpy as np

from .block import Block
from .column_groups import ColumnGroup, Deferred, deferred_bytes, one_column

#: Float64 holds every whole number up to this.
MOST_COPIES = 2.0**53


def are_bad_counts(counts: np.ndarray) -> np.ndarray:
    """NaN is only missing."""
    return (counts < 0) | (counts > MOST_COPIES) | (np.floor(counts) < counts)


def _products(weights: ColumnGroup | None, counts: ColumnGroup) -> Deferred:
    """A bad count makes a negative weight, which the kernels refuse."""

    def make(start: int, stop: int) -> list[np.ndarray]:
        given = one_column(counts, start, stop)
        products = given.astype(float)
        is_bad = are_bad_counts(products)
        if weights is not None:
            with np.errstate(all="ignore"):
                own = one_column(weights, start, stop)
                products *= own
            if not given.all():
                products[(given == 0) & ~np.isnan(own)] = 0.0
        if is_bad.any():
            products[is_bad] = -1.0
        return [products]

    return Deferred(1, make, 24)


def with_counts(block: Block, counts: ColumnGroup) -> Block:
    # Integers serve as weights themselves, and the kernels refuse the negative ones.
    given = block.column_groups[0] if block.weighted else None
    is_plain = given is None and isinstance(counts, np.ndarray) and counts.dtype.kind in "biu"
    is_plain = is_plain and not are_bad_counts(np.max(counts, initial=0, keepdims=True) * 1.0).any()
    weights = counts if is_plain else _products(given, counts)
    groups = weights, *block.column_groups[block.weighted :]
    return block._replace(
        column_groups=groups, weighted=True, deferred_bytes=deferred_bytes(groups), counts=counts
    )
