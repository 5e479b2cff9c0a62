"""The first pass: from a Source to a State."""

from functools import cache, partial
from typing import Any

import numpy as np

from ..._errors import InputError
from ..._kernels.methods import CHOLESKY, COMPENSATED, QR
from ..._kernels.sums.accumulate import add_rows
from ..._kernels.sums.summer import summer_words
from ..data.block import Block
from ..data.state import State, book_copies
from ..data.tally import Tally
from ..sparse.entries import split_pieces
from ..sparse.inner_columns import InnerColumns
from ..sparse.sparse_sums import SparseSums
from .copies import Copies
from .source import Execution, SharedTask, Source, Task, reduce_block
from .workspace import failure, open_walk

#: What some rows are summed into. Sparse ones become a State only at the end.
RowSums = State | SparseSums

_summer_words = cache(summer_words)


def state_of(method: int, drops: bool, block: Block) -> State:
    """The State of a Block's rows, summed on this thread alone."""
    state = State(block.schema, method)
    workspace, fresh = _summer_words(state.k, state.q, method), True
    totals: Any = 0.0
    for piece in block.pieces(least_rows=8 * state.k) if block.deferred_bytes else (block,):
        dropped, walk = 0 if fresh else state.dropped, open_walk(piece, drops, workspace)
        if status := add_rows(walk, method, state.data, fresh, 0, piece.rows):
            raise failure(status, walk, piece, drops)
        fresh = False
        if piece.counts is not None:
            totals = totals + Copies.of(piece, state.dropped == dropped).total()
    if block.counts is not None:
        book_copies(state.data, *totals)
    return state


def _sparse_sums(method: int, drops: bool, block: Block) -> RowSums:
    """The dense way serves for rows that need scaling or shifting, and words a refusal."""
    inner, tally = InnerColumns(block), Tally(0, 0, 0)
    sums: SparseSums | None = SparseSums(inner, method, block.column_precision())
    for rows in split_pieces(block, inner, 4 * inner.dense_schema.q):
        try:
            state = state_of(COMPENSATED, drops, rows.dense)
        except InputError:
            state_of(CHOLESKY, drops, rows.whole)
            raise
        tally = tally.then(state.tally)
        if rows.is_extreme or state.is_scaled:
            sums = None
        elif sums:
            sums.add_rows(rows.dense, state, rows.entries)
    if sums and not sums.has_large_offset():
        return sums
    return state_of(method, drops, block).with_tally(tally)


def sums_of(method: int, drops: bool, block: Block) -> RowSums:
    return (_sparse_sums if block.is_sparse else state_of)(method, drops, block)


def as_state(sums: RowSums) -> State:
    return sums if isinstance(sums, State) else sums.state()


def added_sums(a: RowSums, b: RowSums) -> RowSums:
    if isinstance(a, SparseSums) and isinstance(b, SparseSums) and a.inner.key == b.inner.key:
        return a.add(b)
    return as_state(a) + as_state(b)


def _summing(method: int, drops: bool) -> Task[RowSums]:
    return (partial if method == QR else SharedTask)(sums_of, method, drops)


def state_on_threads(block: Block, method: int, drops: bool, threads: int | None) -> State:
    return as_state(reduce_block(block, _summing(method, drops), added_sums, threads))


def state_of_source(source: Source, method: int, drops: bool, execution: Execution) -> State | None:
    """The first pass. None if the source has no rows at all."""
    sums = source.reduce(_summing(method, drops), added_sums, execution)
    return None if sums is None else as_state(sums)


class RowFeeder:
    """Adds single rows through one open Walk, which saves describing each of them."""

    def __init__(self, like: State, drops: bool) -> None:
        self._row, self._drops, self._spare = np.empty((1, like.k)), drops, like.copy()
        self._x, self._values = self._row[0, :-1], memoryview(self._row[0])
        self._block = Block((self._row,), like.schema, False, 1)
        workspace = summer_words(like.k, like.q, like.method)
        self._walk = open_walk(self._block, drops, workspace, own_memory=True)
        self._other = like.copy()

    def added(self, state: State, x: np.ndarray, y: float) -> State:
        """`state` plus the row, in whichever of the feeder's two States `state` is not."""
        total = self._other if state is self._spare else self._spare
        total.data[...], self._x[...] = state.data, x
        self._values[-1] = y  # type: ignore[call-overload]
        status = add_rows(self._walk, state.method, total.data, False, 0, 1)
        if status:
            raise failure(status, self._walk, self._block, self._drops)
        return total
