"""Dask collections: tasks run on the workers, and their results merge in a tree."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from operator import attrgetter
from typing import Any, TypeVar

from ..._engine.data.block import Block, Place
from ..._engine.data.labels import Labels
from ..._engine.data.schema import Schema
from ..._engine.passes.source import Execution, Merge, Prepare, Source, Task, as_it_is, reduce_block
from ..._extras import check_version
from ..._progress import dask_progress
from ..columns.kinds import is_dask, is_dask_frame, row_index
from ..columns.label_columns import check_label_count
from ..columns.loose_labels import loose_labels
from ..columns.row_order import require_dask_order
from ..columns.tables import check_same_index
from .arguments import NO_TARGET, check_width, make_block
from .chunks import errors_in
from .dask_partitions import ARGUMENTS, Partitions, partition
from .user_source import UserSource

T = TypeVar("T")
_FAN_IN = 8


class _Work:
    """One pass, as a single object in the graph, so that it travels once to each worker."""

    def __init__(self, task: Callable[..., Any], merge: Callable[[Any, Any], Any]) -> None:
        self.task, self.merge = task, merge

    def leaf(self, number: int, first_row: int, *pieces: Any) -> Any:
        place = Place(f"partition {number}", first_row)
        with errors_in(place.name):
            return self.task(place, *pieces)

    def branch(self, *results: Any) -> Any:
        present = [result for result in results if result is not None]
        return reduce(self.merge, present) if present else None


def reduce_partitions(
    pieces: list[tuple[Any, ...]],
    lengths: list[int] | None,
    task: Callable[..., T | None],
    merge: Callable[[T, T], T],
    execution: Execution,
) -> T | None:
    """`task` is given a partition's Place and its pieces. With no `lengths`, each starts at 0."""
    from dask import delayed

    work = delayed(_Work(task, merge), traverse=False)
    leaf, branch = delayed(_Work.leaf, pure=False), delayed(_Work.branch, pure=False)
    starts = accumulate(lengths or [0] * len(pieces), initial=0)
    level = [
        leaf(work, number, start, *own)
        for number, (own, start) in enumerate(zip(pieces, starts, strict=False))
    ]
    while len(level) > 1:
        level = [branch(work, *level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    with dask_progress(execution.progress):
        return level[0].compute() if level else None


def _reduce_partition(
    to_block: Callable[..., Block],
    prepare: Prepare,
    task: Callable[[Block], T],
    merge: Callable[[T, T], T],
    place: Place,
    *pieces: Any,
) -> T | None:
    block = to_block(*pieces).placed(*place)
    # One thread: Dask already runs a task on each core.
    return reduce_block(prepare(block), task, merge, 1) if block.rows else None


class DaskSource(UserSource):
    """`to_block` is given the same rows of each argument. At least one is a Dask collection."""

    local, may_reorder = False, True

    def __init__(
        self,
        arguments: dict[str, Any],
        to_block: Callable[..., Block],
        partitions: Partitions | None = None,
    ) -> None:
        check_version("dask")
        self._arguments, self._to_block = arguments, to_block
        self._partitions = partitions or partition(arguments)

    def reduce(
        self, task: Task[T], merge: Merge[T], execution: Execution, prepare: Prepare = as_it_is
    ) -> T | None:
        on_partition = partial(_reduce_partition, self._to_block, prepare, task, merge)
        return reduce_partitions(*self._partitions, on_partition, merge, execution)

    @property
    def row_index(self) -> Any:
        from dask import compute, delayed

        for number, value in enumerate(self._arguments.values()):
            if is_dask_frame(value):
                index = delayed(attrgetter("index"))
                first, *rest = compute(*(index(own[number]) for own in self._partitions.pieces))
                return first.append(rest)
        return None

    def require_order(self, purpose: str, by_sorting: bool = False) -> bool:
        # As the user holds them: reading fewer columns may spare a shuffle that the user gets.
        held = [*filter(is_dask, self._arguments.values())]
        return require_dask_order([*held, *self._partitions.pieces[0]], purpose, by_sorting)

    def with_row_numbers(self) -> Source:
        return self.counted()[1]

    def counted(self) -> tuple[int, Source]:
        lengths = self._partitions.counted()
        partitions = self._partitions._replace(lengths=lengths)
        return sum(lengths), DaskSource(self._arguments, self._to_block, partitions)

    def with_labels(self, columns: dict[str, Any], rows: int) -> Source:
        for name, column in columns.items():
            if not is_dask(column):
                check_label_count(len(column), name, rows)
        return self._with_columns(columns, _add_labels)

    def with_effects(self, columns: dict[str, Any], caches: bool = False) -> UserSource:
        return self._with_columns(
            {f"absorb: {name}": columns[name] for name in columns}, _add_effects
        )

    def _with_columns(self, columns: dict[str, Any], add: Callable[..., Block]) -> UserSource:
        """The labels are cut, and computed, with their rows."""
        to_block = partial(_labelled_block, self._to_block, list(columns), add)
        return DaskSource(self._arguments | columns, to_block)


def _add_labels(block: Block, labels: list[Labels]) -> Block:
    return block._replace(labels=(*block.labels, *labels))


def _add_effects(block: Block, labels: list[Labels]) -> Block:
    return block._replace(effects=tuple(labels))


def _labelled_block(
    to_block: Callable[..., Block], names: list[str], add: Callable[..., Block], *pieces: Any
) -> Block:
    own, columns = pieces[: -len(names)], pieces[-len(names) :]
    block, labels = to_block(*own), []
    index = next((each for each in map(row_index, own) if each is not None), None)
    for name, column in zip(names, columns, strict=True):
        check_same_index({"The data": index, name: row_index(column)})
        labels.append(loose_labels(column, name))
        check_label_count(len(labels[-1].codes), name, block.rows)
    return add(block, labels)


def _array_block(like: Schema | None, absent: dict[str, Any], *pieces: Any) -> Block:
    given = iter(pieces)
    X, y, weights, counts = (absent[name] if name in absent else next(given) for name in ARGUMENTS)
    return make_block(X, y, weights, counts, like, exactly=False)


def dask_source(
    X: Any, y: Any, weights: Any = None, counts: Any = None, like: Schema | None = None
) -> UserSource:
    """At least one of the arguments is a Dask array or frame."""
    arguments = dict(zip(ARGUMENTS, (X, y, weights, counts), strict=True))
    absent = {
        name: value for name, value in arguments.items() if value is None or value is NO_TARGET
    }
    if is_dask(X) and X.ndim == 2:
        check_width(len(X.columns) if is_dask_frame(X) else X.shape[1])
    given = {name: value for name, value in arguments.items() if name not in absent}
    return DaskSource(given, partial(_array_block, like, absent))
