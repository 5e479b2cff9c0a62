"""The sums of rows that have sparse columns. They merge as they are, and become a State once."""

from fractions import Fraction

import numpy as np

from ..._jit import W
from ..._kernels.layout.precision import FLOAT64_PRECISION, is_whole
from ..._kernels.sparse.assembly import assemble
from ..._kernels.sparse.entry_products import VALUED, WEIGHTED, add_cross, add_pairs, add_tables
from ..._kernels.tuning import ASSEMBLY_STEP
from ..data.block import Block
from ..data.state import State
from ..effects.level_table import aligned_zeros
from ..passes.workspace import failure, open_walk
from .entries import Entries
from .inner_columns import InnerColumns

#: As shares of a column's square. Below the first it is aliased with a constant, and above the
#: second double-double leaves its variance a float's digits.
_CONSTANT, _LEAST_VARIANCE = 2.0**-92, 2.0**-50


class SparseSums:
    """Of the inner columns, in double-double and unshifted. It is changed in place."""

    def __init__(self, inner: InnerColumns, method: int, precision: np.ndarray) -> None:
        """`precision` is that which each of X's columns may have."""
        self.inner, self._method, self._precision = inner, method, precision
        self.dense: State | None = None
        self._cross = aligned_zeros(-(-inner.dense_schema.q // W), inner.width, 2, W)
        self._pairs, self._squares = np.zeros((inner.pair_count, 2)), np.zeros((inner.width, 2))
        self._has_fraction = np.zeros(inner.width, bool)
        self._is_narrow = precision[inner.sparse - 1].max() > FLOAT64_PRECISION
        self._is_valued = False

    def add_rows(self, dense: Block, state: State, entries: Entries) -> None:
        """`state` is that of the dense block, and is not scaled."""
        self.dense = self.dense + state if self.dense else state
        variant, width = VALUED * entries.valued + WEIGHTED * dense.weighted, self.inner.width
        walk, weights = open_walk(dense.all_as_columns(), drops=True), np.empty(dense.rows)
        if status := add_cross(walk, variant, *entries, width, self._cross, weights):
            raise failure(status, walk, dense, True)
        if entries.valued or len(self._pairs):
            add_pairs(variant, *entries, weights, self.inner.origins, self._pairs, self._squares)
        self._is_valued |= bool(entries.valued)
        if self._is_narrow and entries.valued:
            used = np.repeat(weights > 0, np.diff(entries.starts[: dense.rows + 1]))
            with np.errstate(all="ignore"):
                is_rough = ~is_whole(entries.values, self._precision.max())
            self._has_fraction[entries.columns[used & is_rough]] = True

    def add(self, other: "SparseSums") -> "SparseSums":
        self.dense = (
            self.dense + other.dense if self.dense and other.dense else self.dense or other.dense
        )
        add_tables(self._cross, other._cross, W)
        add_tables(self._pairs, other._pairs, 1)
        add_tables(self._squares, other._squares, 1)
        self._has_fraction |= other._has_fraction
        self._is_valued |= other._is_valued
        self._precision = np.maximum(self._precision, other._precision)
        return self

    def has_large_offset(self) -> bool:
        """Whether some column varies by too little of its size for sums that are not shifted."""
        if not (self._is_valued and self.dense and self.dense.nobs):
            return False
        sums, weight = self._cross[0, :, :, 0], self.dense.exact_weight()
        is_flat = sums[:, 0] / float(weight) * sums[:, 0] > (1 - 1e-9) * self._squares[:, 0]
        for column in np.flatnonzero(is_flat):
            total, squares = (sum(map(Fraction, each[column])) for each in (sums, self._squares))
            if _CONSTANT < 1 - total * total / (weight * squares) < _LEAST_VARIANCE:
                return True
        return False

    def state(self) -> State:
        assert self.dense
        inner, schema = self.inner, self.inner.schema
        has_fraction = inner.in_basis(np.where(self._has_fraction, np.nan, 0.0)) != 0
        precision = np.where(has_fraction, self._precision[inner.sparse - 1], FLOAT64_PRECISION)
        state = self.dense.widened(schema, self._method, inner.dense, precision)
        # A level's square is its sum.
        squares = self._squares if self._is_valued else self._cross[0, :, :, 0].copy()
        sums = self.dense.data, self._cross, inner.origins, self._pairs, squares
        combinations, row = inner.combinations(), np.empty(2 * (self.dense.q + inner.width))
        step = max(ASSEMBLY_STEP // len(combinations[1]), 1)
        for first in range(0, schema.k, step):
            assemble(*sums, *combinations, first, min(first + step, schema.k), row, state.data)
        return state.near_mean()
