"""Fits of many columns, each on the rows where it is present, against a few shared ones.

The shared columns' sums are exact, and the others' are in float64. So each fit is judged
afterwards, and one that may have lost too many digits is left to its caller to make directly.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._engine.data.bands import Band
from ..._engine.data.block import Block
from ..._engine.data.state import State
from ..._engine.linalg.factorisation import Factorisation
from ..._engine.passes.first_pass import state_on_threads
from ..._engine.passes.later_pass import reduce_rows
from ..._engine.passes.row_map import RowMap, RowValues
from ..._engine.passes.source import BlockSource, Execution
from ..._engine.passes.threads import this_thread
from ..._kernels.layout.state_layout import state_size
from ..._kernels.many import varying
from ..._kernels.many.gap_rows import solve_around_gaps
from ..._kernels.methods import COMPENSATED
from ..._kernels.rowwise.map_rows import IDENTITY
from ..._kernels.tuning import PIECE_BYTES, ROW_STEP, VARYING_BAND
from .solutions import Destination, Solutions

#: How many roundings' worth of error a fit may have, as for a plain slice.
_MOST_GAIN = 2.0**9


class BandFits(NamedTuple):
    """A member for each column of a Band.

    is_accurate  the others hold nothing of use
    spreads      members x the shared columns: their norms about their means, on its rows
    norms        the same about the origin
    """

    solutions: Solutions
    is_accurate: np.ndarray
    spreads: np.ndarray
    norms: np.ndarray


def band_width(rows: int, copied_bytes: int = 0) -> int:
    """Of whole slabs, so that the bits of the gaps, and any copy of the values, stay small."""
    columns = int(PIECE_BYTES / (rows * (copied_bytes + 1 / 8)))
    return min(max(columns & -ROW_STEP, ROW_STEP), VARYING_BAND)


def shared_bytes(rows: int, k: int) -> int:
    return 8 * rows * (k + 7 & -8)


class SharedColumns:
    """The X of a block that has no targets: its State, and a copy of its rows."""

    def __init__(self, block: Block, execution: Execution) -> None:
        k, padded = block.schema.k, block.rows + varying.CHUNK - 1 & -varying.CHUNK
        self.state, self._count = (
            state_on_threads(block, COMPENSATED, True, execution.threads),
            block.rows,
        )
        self._rows = np.zeros((padded, k + 7 & -8))

        def copy(_: Block, pieces: Iterator[RowValues]) -> None:
            for rows in pieces:
                roots = self.state.weight_roots(rows.weights)
                own = self._rows[rows.block.first_row :][: rows.block.rows, :k]
                np.multiply(rows.values.T, roots[:, None], out=own, where=roots[:, None] > 0)

        copying = RowMap(self.state, None, np.eye(k), IDENTITY, with_weights=True)
        reduce_rows(
            BlockSource(block), copying, copy, lambda *_: None, execution._replace(progress=False)
        )
        self._used = np.packbits(self._rows[:, 0] > 0, bitorder="little").view(np.int64)

    def fit(self, band: Band, intercept: bool) -> BandFits:
        k, width, step = self.state.k, band.values.shape[1], self._rows.shape[1]
        sums, padded = self.state.with_blank_targets(width), width + ROW_STEP - 1 & -ROW_STEP
        gaps = np.empty(padded * len(self._used), np.int64)
        scratch = np.zeros(padded), np.zeros(padded * (k + 1))
        shared = self._rows, step
        varying.sum_varying(
            band.variant(),
            band.arrays,
            self._count,
            *shared,
            sums.data,
            *scratch,
            gaps,
            this_thread.cancelled,
        )

        solutions = Solutions(width, k, np.zeros(1, np.int64), intercept, True)
        solutions.take_targets(Factorisation(sums, intercept).solution)
        out, counts = Destination(solutions, np.zeros(1, np.int64)), np.empty(width, np.int64)
        left_out, listed = np.zeros((width, 2, k)), np.empty(self._count + 2, np.int64)
        memory = np.empty(state_size(k, k + 1)), listed, np.zeros((varying.CHUNK + k) * step)
        solve_around_gaps(
            sums.data, *shared, gaps, self._used, out.solver(), *memory, counts, left_out
        )
        with np.errstate(all="ignore"):
            shares, *norms = self.state.without(*left_out.swapaxes(0, 1))
            is_accurate = _gain(sums, solutions, shares) <= _MOST_GAIN
        return BandFits(solutions, is_accurate & (2 * counts <= self.state.nobs), *norms)


def _gain(sums: State, solutions: Solutions, shares: np.ndarray) -> np.ndarray:
    """By how much each fit magnifies the rounding of its float64 sums; NaN if it lacks a column.

    The products with a varying column are magnified as the condition number, and those of its
    gaps, which are this share of the shared columns, as the square.
    """
    sizes = (
        sums.summed_norms()
        if solutions.intercept
        else np.maximum(sums.summed_norms(), sums.norms())
    )
    shared, varied = sizes[: sums.k - 1], sizes[sums.k - 1 :]
    inflation = 1 + np.sum((solutions.unit_stderr[:, solutions.intercept :] * shared) ** 2, axis=1)
    gain = (np.sqrt(inflation) + shares * inflation) * (varied / solutions.residual_norm) ** 2
    is_ordinary = sums.are_targets_in_range() & (shares <= 0.75)
    return np.where(is_ordinary, gain, np.nan)
