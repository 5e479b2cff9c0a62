"""Dask collections: tasks run on the workers, and their results merge in a tree."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from .._engine.block import Block, Schema
from .._engine.source import Pace, Source, reduce_block
from .._errors import InputError
from .._progress import dask_progress
from .blocks import NO_TARGET, check_width, make_block
from .chunks import errors_in
from .tables import is_dask, is_instance

T = TypeVar("T")
_FAN_IN = 8


def _is_frame(value: Any) -> bool:
    return is_instance(value, "dask.dataframe", "DataFrame", "Series")


class _Work:
    """One pass, as a single object in the graph, so that it travels once to each worker."""

    def __init__(
        self,
        to_block: Callable[..., Block],
        task: Callable[[Block], Any],
        merge: Callable[[Any, Any], Any],
    ) -> None:
        self.to_block, self.task, self.merge = to_block, task, merge

    def leaf(self, number: int, first_row: int, *pieces: Any) -> Any:
        place = f"partition {number}"
        with errors_in(place):
            block = self.to_block(*pieces)
            block.first_row, block.place = first_row, place
            # One thread: Dask already runs a task on each core.
            return reduce_block(block, self.task, self.merge, 1) if block.rows else None

    def branch(self, *results: Any) -> Any:
        present = [result for result in results if result is not None]
        return reduce(self.merge, present) if present else None


class DaskSource(Source):
    """`partitions` holds, for each run of rows, the delayed arguments of `to_block`."""

    local = False

    def __init__(
        self,
        partitions: list[tuple[Any, ...]],
        to_block: Callable[..., Block],
        lengths: list[int] | None = None,
    ) -> None:
        self._partitions, self._to_block, self._lengths = partitions, to_block, lengths

    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], pace: Pace
    ) -> T | None:
        from dask import delayed

        work = delayed(_Work(self._to_block, task, merge), traverse=False)
        leaf, branch = delayed(_Work.leaf, pure=False), delayed(_Work.branch, pure=False)
        starts = accumulate(self._lengths or [0] * len(self._partitions), initial=0)
        level = [
            leaf(work, number, start, *pieces)
            for number, (pieces, start) in enumerate(zip(self._partitions, starts, strict=False))
        ]
        while len(level) > 1:
            level = [branch(work, *level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        with dask_progress(pace.progress):
            return level[0].compute() if level else None

    def with_offsets(self) -> Source:
        lengths = self._lengths or _count_rows(
            [next(p for p in pieces if is_dask(p)) for pieces in self._partitions]
        )
        return DaskSource(self._partitions, self._to_block, lengths)


def _count_rows(parts: list[Any]) -> list[int]:
    from dask import compute, delayed

    return list(compute(*map(delayed(len), parts)))


def delayed_parts(collection: Any) -> list[Any]:
    """One delayed object for each run of whole rows."""
    if _is_frame(collection):
        return list(collection.to_delayed())
    if collection.ndim not in (1, 2):
        raise InputError(
            f"A Dask array must have 1 or 2 dimensions, not {collection.ndim}. "
            "Reshape it to rows x columns."
        )
    if collection.ndim == 2 and collection.numblocks[1] > 1:
        collection = collection.rechunk({1: -1})
    # Optimising X and y apart would load a source that they share twice.
    return list(collection.to_delayed(optimize_graph=False).ravel())


def _known_lengths(collection: Any) -> list[int] | None:
    unknown = _is_frame(collection) or np.isnan(collection.chunks[0]).any()
    return None if unknown else list(collection.chunks[0])


def _aligned_parts(value: Any, name: str, leader: Any, lengths: list[int] | None) -> list[Any]:
    """`value`, cut where `leader` is."""
    from dask import delayed

    if is_dask(value) and (lengths is None or _known_lengths(value) is None):
        parts = delayed_parts(value)
        if len(parts) != len(delayed_parts(leader)):
            raise InputError(
                f"{name} is not partitioned as the other arguments are. "
                "Select them all from one frame, or repartition them alike."
            )
        return parts
    assert lengths is not None
    if len(value) != sum(lengths):
        raise InputError(
            f"{name} has {len(value)} rows where the others have {sum(lengths)}. "
            "Give each the same rows."
        )
    if is_dask(value):
        return delayed_parts(value.rechunk({0: tuple(lengths)}))
    rows, starts = getattr(value, "iloc", value), accumulate(lengths, initial=0)
    return [
        delayed(rows[start : start + length], traverse=False)
        for start, length in zip(starts, lengths, strict=False)
    ]


def _frame_parts(frames: list[Any]) -> list[list[Any]] | None:
    """Parts of frames selected from one frame. Optimised apart, they could be cut differently."""
    from dask import delayed
    from dask.dataframe.dask_expr._expr import are_co_aligned

    if not all(map(_is_frame, frames)) or not are_co_aligned(*(each.expr for each in frames)):
        return None
    tables = [each.to_frame() if each.ndim == 1 else each for each in frames]
    first, *others = (table.add_prefix(f"{number}:") for number, table in enumerate(tables))
    parts = first.assign(
        **{name: table[name] for table in others for name in table.columns}
    ).to_delayed()
    return [
        [
            delayed(_select)(part, f"{number}:", each.ndim, each.name if each.ndim == 1 else None)
            for part in parts
        ]
        for number, each in enumerate(frames)
    ]


def _select(table: Any, prefix: str, ndim: int, name: Any) -> Any:
    own = table[[column for column in table.columns if column.startswith(prefix)]]
    if ndim == 1:
        return own.iloc[:, 0].rename(name)
    return own.rename(columns=lambda column: column.removeprefix(prefix))


def _partition_block(like: Schema | None, X: Any, y: Any, weights: Any) -> Block:
    return make_block(X, y, weights, like, exactly=False)


def dask_source(X: Any, y: Any, weights: Any, like: Schema | None = None) -> Source:
    """X, y and weights, of which at least one is a Dask array or frame."""
    arguments = {"X": X, "y": y, "weights": weights}
    given = {
        name: value
        for name, value in arguments.items()
        if value is not None and value is not NO_TARGET
    }
    if is_dask(X) and X.ndim == 2:
        check_width(len(X.columns) if _is_frame(X) else X.shape[1])
    leader = next(filter(is_dask, given.values()))
    lengths = _known_lengths(leader)
    if lengths is None and not all(map(is_dask, given.values())):
        lengths = _count_rows(delayed_parts(leader))
    columns = _frame_parts(list(given.values())) if _is_frame(leader) else None
    columns = columns or [
        delayed_parts(value) if value is leader else _aligned_parts(value, name, leader, lengths)
        for name, value in given.items()
    ]
    parts = dict(zip(given, columns, strict=True))
    partitions = [
        tuple(parts[name][number] if name in parts else value for name, value in arguments.items())
        for number in range(len(columns[0]))
    ]
    return DaskSource(partitions, partial(_partition_block, like), lengths)
