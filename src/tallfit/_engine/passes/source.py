"""Sources: data that can be reduced block by block, in row order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple, TypeVar

from ..._kernels.tuning import INLINE_NANOSECONDS, SLOW_NANOSECONDS
from ..._progress import Progress
from ..data.block import Block
from .crews import crew_of
from .threads import reduce_in_order

T = TypeVar("T")
Task = Callable[[Block], T]
Merge = Callable[[T, T], T]
Prepare = Callable[[Block], Block]


def as_it_is(block: Block) -> Block:
    return block


class Execution(NamedTuple):
    """How a pass is run, which never changes its result."""

    threads: int | None = None
    progress: bool | None = None


class SharedTask(partial[T]):
    """A task whose kernels can use a crew. Wide rows then need only one result at a time."""


class Source(ABC):
    #: Tasks run in this process, so they may write to the caller's arrays.
    local = True
    #: A second pass gets the rows again.
    rereadable = True
    #: A pass may get the same rows in another order, with nobody having changed them.
    may_reorder = False
    #: How many rows there are, where that is known without reading them.
    rows: int | None = None

    @abstractmethod
    def reduce(
        self, task: Task[T], merge: Merge[T], execution: Execution, prepare: Prepare = as_it_is
    ) -> T | None:
        """Merge, in row order, what `task` makes of each part. None if there are no rows.

        prepare  is applied to each whole block, before it is cut into parts
        """

    def small_block(self) -> Block | None:
        """All the rows, if they are at hand and too few to be worth threads or a progress bar."""
        return None

    def require_order(self, purpose: str, by_sorting: bool = False) -> bool:
        """Refuse if the rows may come in another order than their user would get them in.

        by_sorting  it is enough that they are sorted, even if ties may fall either way

        Returns whether the order is fixed, ties and all.
        """
        return True


def reduce_block(
    block: Block,
    task: Callable[[Block], T],
    merge: Callable[[T, T], T],
    threads: int | None,
    progress: Progress | None = None,
) -> T:
    if progress is None and block.nanoseconds() < INLINE_NANOSECONDS:
        return task(block)
    shares = isinstance(task, SharedTask) and block.is_wide
    parts = block.part_bounds(least=1 if shares else 2)
    slow = block.nanoseconds() / len(parts) > SLOW_NANOSECONDS

    def of_part(bounds: tuple[int, int]) -> T:
        with crew_of(threads) if shares else nullcontext():
            result = task(block.cut(*bounds))
        if progress is not None:
            progress.advance(bounds[1] - bounds[0])
        return result

    return reduce_in_order(of_part, parts, merge, 1 if shares else threads, slow)


def reduce_blocks(
    blocks: Iterable[Block],
    rows: int | None,
    task: Callable[[Block], T],
    merge: Callable[[T, T], T],
    execution: Execution,
) -> T | None:
    """Each block is finished before the next is asked for: a reader may refill its buffer."""
    progress, total = Progress(execution.progress, rows), None
    try:
        for block in blocks:
            if block.rows:
                result = reduce_block(block, task, merge, execution.threads, progress)
                total = result if total is None else merge(total, result)
    finally:
        progress.close()
    return total


class BlockSource(Source):
    """Rows that are all at hand, in memory or mapped."""

    def __init__(self, block: Block) -> None:
        self.block, self.rows = block, block.rows

    def small_block(self) -> Block | None:
        return self.block if 0 < self.block.nanoseconds() < INLINE_NANOSECONDS else None

    def reduce(
        self, task: Task[T], merge: Merge[T], execution: Execution, prepare: Prepare = as_it_is
    ) -> T | None:
        block = prepare(self.block)
        if not execution.progress and 0 < block.nanoseconds() < INLINE_NANOSECONDS:
            return task(block)
        return reduce_blocks([block], self.rows, task, merge, execution)


def _in_turn(first: Prepare, second: Prepare, block: Block) -> Block:
    return second(first(block))


class PreparedSource(Source):
    """Another source's rows, with something done to each whole block."""

    def __init__(self, source: Source, prepare: Prepare) -> None:
        self._source, self._prepare = source, prepare
        self.local, self.rereadable = source.local, source.rereadable
        self.may_reorder, self.rows = source.may_reorder, source.rows

    def reduce(
        self, task: Task[T], merge: Merge[T], execution: Execution, prepare: Prepare = as_it_is
    ) -> T | None:
        return self._source.reduce(
            task, merge, execution, partial(_in_turn, self._prepare, prepare)
        )

    def require_order(self, purpose: str, by_sorting: bool = False) -> bool:
        return self._source.require_order(purpose, by_sorting)
