"""A first pass that keeps a State for each fold of a cross-validation."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..._errors import InputError
from ..._kernels import tuning
from ..._kernels.methods import AUTO
from ..data.block import Block
from ..data.column_groups import take_rows
from ..data.labels import Labels, group_rows
from ..data.refusal import check_labelled
from ..data.state import State
from .first_pass import RowSums, added_sums, as_state, sums_of
from .later_pass import used_rows
from .source import Execution, SharedTask, Source

MOST_FOLDS = 10_000

#: Gives a block's rows as blocks that each lie in one fold, with that fold's label.
Divider = Callable[[Block], Iterable[tuple[Any, Block]]]


def check_fold_count(count: int) -> None:
    if count > MOST_FOLDS:
        raise InputError(
            f"There are over {MOST_FOLDS:,} folds, which is the limit: each keeps its own sums. "
            "Use fewer, such as 10."
        )


def _runs(bounds: list[int], block: Block) -> Iterator[tuple[int, Block]]:
    own = np.clip(np.subtract(bounds, block.first_row), 0, block.rows)
    for fold in np.flatnonzero(np.diff(own)).tolist():
        yield fold, block.cut(int(own[fold]), int(own[fold + 1]))


def in_runs(rows: int, count: int) -> Divider:
    """Into this many runs of rows. The first ones take a row more, where they cannot be equal."""
    return partial(_runs, [rows // count * i + min(i, rows % count) for i in range(count + 1)])


def _picked(piece: Block, rows: np.ndarray) -> Block:
    if not piece.deferred_bytes:
        return piece.reordered(rows)
    groups = tuple(take_rows(each, rows) for each in piece.column_groups)
    return Block.of(groups, piece.schema, piece.weighted, len(rows))


def by_label(block: Block) -> Iterator[tuple[Any, Block]]:
    """By its last `labels`."""
    levels = block.labels[-1].levels
    least = tuning.ROWS_PER_KEY * block.schema.k * min(len(levels), MOST_FOLDS)
    for piece in [block] if block.is_sparse else block.pieces(8 * block.schema.q, least):
        codes = piece.labels[-1].codes.astype(np.int64)
        order, bounds = group_rows(Labels(codes, levels))
        check_fold_count(int(np.count_nonzero(np.diff(bounds))))
        if bounds[0]:
            used = np.concatenate([*map(used_rows, piece.pieces())])
            check_labelled(piece, codes, used, "folds")
        for label, (start, stop) in zip(
            [None, *levels.tolist()], pairwise([0, *bounds]), strict=True
        ):
            if stop > start:
                yield label, _picked(piece, order[start:stop])


def _merge(total: dict[Any, RowSums], more: dict[Any, RowSums]) -> dict[Any, RowSums]:
    for fold, sums in more.items():
        total[fold] = added_sums(total[fold], sums) if fold in total else sums
    check_fold_count(len(total))
    return total


def _of_part(divide: Divider, drops: bool, block: Block) -> dict[Any, RowSums]:
    found: dict[Any, RowSums] = {}
    try:
        for fold, rows in divide(block):
            _merge(found, {fold: sums_of(AUTO, drops, rows)})
    except InputError:
        sums_of(AUTO, drops, block)  # in the user's order, it names the first bad row
        raise
    return found


def states_by_fold(
    source: Source, divide: Divider, drops: bool, execution: Execution
) -> list[State]:
    """Some may have no usable row."""
    found = source.reduce(SharedTask(_of_part, divide, drops), _merge, execution) or {}
    return [as_state(found.pop(fold)) for fold in list(found)]
