"""Sources: data that can be reduced block by block, in row order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from .._errors import InputError
from .._kernels.tuning import INLINE_NANOSECONDS, SLOW_NANOSECONDS
from .._progress import Progress
from .block import Block
from .threads import reduce_in_order

T = TypeVar("T")


class Pace(NamedTuple):
    """How a pass is run, which never changes its result."""

    threads: int | None = None
    progress: bool | None = None


class Source(ABC):
    #: Tasks run in this process, so they may write to the caller's arrays.
    local = True
    #: A second pass gets the rows again.
    rereadable = True
    #: How many rows there are, where that is known without reading them.
    rows: int | None = None

    @property
    def row_index(self) -> Any:
        """The pandas index of the rows, if they have one."""
        return None

    @abstractmethod
    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], pace: Pace
    ) -> T | None:
        """Merge, in row order, what `task` makes of each part. None if there are no rows."""

    def small_block(self) -> Block | None:
        """All the rows, if they are at hand and too few to be worth threads or a progress bar."""
        return None

    def with_offsets(self) -> "Source":
        """The same rows, on blocks whose `offset` is true even if that takes counting them."""
        return self

    def with_labels(self, names: list[str]) -> "Source":
        """The same rows, on blocks that hold these columns as `labels`."""
        raise InputError(
            f"groups names the column {names[0]!r}, but only a fit from `lm` keeps a table "
            "to look in. Pass the labels themselves."
        )


def reduce_block(
    block: Block,
    task: Callable[[Block], T],
    merge: Callable[[T, T], T],
    threads: int | None,
    progress: Progress | None = None,
) -> T:
    if progress is None and block.nanoseconds() < INLINE_NANOSECONDS:
        return task(block)
    parts = block.parts()
    slow = parts[0].nanoseconds() > SLOW_NANOSECONDS
    if progress is None:
        return reduce_in_order(task, parts, merge, threads, slow)

    def counted(part: Block) -> T:
        result = task(part)
        progress.advance(part.rows)
        return result

    return reduce_in_order(counted, parts, merge, threads, slow)


def reduce_blocks(
    blocks: Iterable[Block],
    rows: int | None,
    task: Callable[[Block], T],
    merge: Callable[[T, T], T],
    pace: Pace,
) -> T | None:
    """Each block is finished before the next is asked for: a reader may refill its buffer."""
    progress, total = Progress(pace.progress, rows), None
    try:
        for block in blocks:
            if block.rows:
                result = reduce_block(block, task, merge, pace.threads, progress)
                total = result if total is None else merge(total, result)
    finally:
        progress.close()
    return total


class BlockSource(Source):
    """Rows that are all at hand, in memory or mapped."""

    def __init__(self, block: Block) -> None:
        self.block, self.rows = block, block.stop

    def small_block(self) -> Block | None:
        return self.block if 0 < self.block.nanoseconds() < INLINE_NANOSECONDS else None

    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], pace: Pace
    ) -> T | None:
        block = self.block
        if not pace.progress and self.small_block():
            return task(block)
        return reduce_blocks([block], self.rows, task, merge, pace)
