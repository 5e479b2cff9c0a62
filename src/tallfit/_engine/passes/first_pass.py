"""The first pass: from a Source to a State."""

from functools import cache, partial

import numpy as np

from ..._kernels.sums.accumulate import add_rows
from ..._kernels.sums.summer import summer_words
from ..data.block import Block
from ..data.state import State
from .source import Execution, Source, reduce_block
from .workspace import failure, open_walk

_summer_words = cache(summer_words)


def state_of(method: int, drops: bool, block: Block) -> State:
    """The State of a Block's rows, summed on this thread alone."""
    state = State(block.schema, method)
    workspace, fresh = _summer_words(state.k, state.q, method), True
    for piece in block.pieces(least_rows=8 * state.k) if block.deferred_bytes else (block,):
        walk = open_walk(piece, drops, workspace)
        if status := add_rows(walk, method, state.data, fresh, 0, piece.rows):
            raise failure(status, walk, piece, drops)
        fresh = False
    return state


def state_on_threads(block: Block, method: int, drops: bool, threads: int | None) -> State:
    return reduce_block(block, partial(state_of, method, drops), State.__add__, threads)


def state_of_source(source: Source, method: int, drops: bool, execution: Execution) -> State | None:
    """The first pass. None if the source has no rows at all."""
    return source.reduce(partial(state_of, method, drops), State.__add__, execution)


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
