"""Sums of scores whose rows are in compact form."""

from typing import Any

import numpy as np

from ..._kernels.methods import COMPENSATED
from ..._kernels.sparse.by_entry import scatter_rows
from ..data.block import Block
from ..data.labels import add_scores, score_sums
from ..linalg.factorisation import Unshifted
from ..passes.first_pass import state_of
from ..passes.row_map import RowValues
from .sparse_map import Compact
from .sparse_sums import SparseSums


class CompactSquares:
    """For each target, a weighted sum of outer products of rows' coordinates."""

    def __init__(self, compact: Compact, targets: int) -> None:
        axes: Any = compact.axes
        self._axes = axes
        self.inner = compact.plan.inner.after_dense(self._axes.form.shape[1])
        precision = np.zeros(self.inner.schema.p)
        self._sums = [SparseSums(self.inner, COMPENSATED, precision) for _ in range(targets)]

    def add_rows(self, rows: RowValues, weights: np.ndarray) -> bool:
        """`weights` is targets x rows, and NaN in rows to leave out.

        Returns False, and adds nothing, if they are so extreme as to need scaling.
        """
        count, schema = weights.shape[1], self.inner.dense_schema
        shared = rows.values.T, np.broadcast_to(0.0, count)
        blocks = [Block((own, *shared), schema, True, count) for own in weights]
        states = [state_of(COMPENSATED, True, block) for block in blocks]
        if any(state.is_scaled for state in states):
            return False
        for sums, block, state in zip(self._sums, blocks, states, strict=True):
            sums.add_rows(block, state, rows.compact.entries)
        return True

    def add(self, other: "CompactSquares") -> None:
        for own, more in zip(self._sums, other._sums, strict=True):
            own.add(more)

    def total(self) -> Any:
        """targets x k x k."""
        if not self._sums[0].dense:
            return 0.0
        axes = np.vstack([self._axes.near, self._axes.far])
        grams = (Unshifted(sums.state()).products()[0][1:, 1:] for sums in self._sums)
        return np.array([axes.T @ gram @ axes for gram in grams])


class CompactScores:
    """Sums by cluster of rows under the identity, each times a multiplier."""

    def __init__(self, compact: Compact, clusters: int, targets: int) -> None:
        self._plan = compact.plan
        self._dense = score_sums(clusters, targets, len(self._plan.inner.dense))
        self._entries = np.zeros((clusters, targets, self._plan.inner.width))

    def add_rows(self, rows: RowValues, codes: np.ndarray, multipliers: np.ndarray) -> None:
        add_scores(self._dense, codes, np.ascontiguousarray(rows.values), multipliers)
        entries, (_, targets, width) = rows.compact.entries, self._entries.shape
        for target, own in enumerate(multipliers):
            sums = self._entries.reshape(-1)[target * width :]
            scatter_rows(entries.valued, *entries, own, codes, targets * width, sums)

    def total(self) -> np.ndarray:
        """As `score_sums`."""
        return self._plan.from_inner(self._dense, self._entries)
