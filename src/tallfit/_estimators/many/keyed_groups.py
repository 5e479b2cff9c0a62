"""A fit for each group of rows that come in pieces: one pass, into a State for each key."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.keyed_states import KeyedStates
from ..._engine.data.labels import Labels, crossed, number_values
from ..._engine.data.refusal import check_labelled
from ..._engine.data.schema import Schema
from ..._engine.data.state import book_copies, repeats_in
from ..._engine.data.tally import Tally
from ..._engine.passes.copies import Copies
from ..._engine.passes.later_pass import used_rows
from ..._engine.passes.row_checks import check_rows, targets_by_class
from ..._engine.passes.source import Execution, Source
from ..._engine.passes.threads import run_each
from ..._engine.passes.workspace import failure, open_walk
from ..._kernels import tuning
from ..._kernels.layout.state_layout import state_size
from ..._kernels.many.member_solves import solve_states
from ..._kernels.many.member_sums import sum_members
from ..._kernels.methods import AUTO
from ..._kernels.sums.summer import summer_words
from .partition import GroupOrder, SolveOptions, member_task_count
from .solutions import Destination, Solutions


class KeyedRows(NamedTuple):
    """What one pass finds. With several columns of labels, a key is a tuple.

    complete  rows that every target uses
    declared  for each column, the orders in which its dtype lists its levels
    """

    states: KeyedStates
    tally: Tally
    complete: int
    declared: list[dict[Any, None]]
    is_weighted: bool

    def then(self, later: "KeyedRows") -> "KeyedRows":
        declared = [a | b for a, b in zip(self.declared, later.declared, strict=True)]
        complete = self.complete + later.complete
        return KeyedRows(
            self.states.add(later.states),
            self.tally.then(later.tally),
            complete,
            declared,
            self.is_weighted,
        )


def refuse_unlabelled(block: Block, codes: np.ndarray, classes: np.ndarray) -> None:
    """Only a row that no target uses may have no label."""
    for piece in block.pieces() if codes.min() < 0 else []:
        own = codes[piece.first_row - block.first_row :][: piece.rows]
        if own.min() < 0:
            rows = piece.reordered(np.flatnonzero(own < 0))
            used = [used_rows(rows.with_targets(each)) for each in targets_by_class(classes)]
            check_labelled(rows, own[rows.order], np.any(used, axis=0))


def _occurring(labels: Labels) -> Labels:
    """In time that does not depend on the levels that are absent."""
    codes, first_rows = number_values(labels.codes)
    found = labels.codes[first_rows]
    if found.min() < 0:
        codes, found = (
            np.where(found < 0, -1, np.cumsum(found >= 0) - 1).take(codes),
            found[found >= 0],
        )
    return Labels(codes, labels.levels[found])


def _of_piece(drops: bool, piece: Block) -> KeyedRows:
    tally, complete, classes = check_rows(piece, drops, 1)
    labels, k, tables = _occurring(crossed(piece.labels)), piece.schema.k, []
    refuse_unlabelled(piece, labels.codes, classes)
    order = GroupOrder.of(labels, piece.rows)
    for places in targets_by_class(classes):
        own = piece.with_targets(places)
        rows, q = order.of_block(own), k + len(places)
        walk = open_walk(rows, True, summer_words(k, q, AUTO))
        tables.append(np.empty((len(labels.levels), state_size(k, q))))
        if status := sum_members(walk, order.bounds, tables[-1]):
            raise failure(status, walk, rows, True)
        if own.counts is not None:
            copies = Copies.of(own, complete == piece.rows)
            book_copies(tables[-1], *copies.by_member(labels.codes, len(labels.levels)))
    states = KeyedStates(k - 1, labels.levels.tolist(), classes, tables)
    return KeyedRows(
        states,
        tally,
        complete,
        [dict.fromkeys(each.declared) for each in piece.labels],
        piece.weighted,
    )


def _of_part(drops: bool, block: Block) -> KeyedRows:
    levels = max((len(each.levels) for each in block.labels if each.is_scattered()), default=1)
    pieces = block.pieces(least_rows=tuning.ROWS_PER_KEY * levels)
    return reduce(KeyedRows.then, map(partial(_of_piece, drops), pieces))


def sum_by_key(source: Source, drops: bool, execution: Execution) -> KeyedRows | None:
    """Of a source whose blocks have the keys' columns as their `labels`."""
    return source.reduce(partial(_of_part, drops), KeyedRows.then, execution)


def solve_keyed(
    states: KeyedStates, keys: Sequence[Any], schema: Schema, options: SolveOptions
) -> Solutions:
    """With a member for each of the keys, in this order."""
    count, k = len(keys), schema.k
    solutions = Solutions(
        count, k, states.classes, options.intercept, schema.flat_target, options.has_bases
    )
    rows = [states.rows[key] for key in keys]
    members = np.argsort(rows)
    step = -(-count // member_task_count(count * tuning.member_nanoseconds(k, schema.m)))

    def task(start: int) -> None:
        for table, places in zip(states.tables, by_class, strict=True):
            out = Destination(solutions, places)
            solve_states(out.solver(), table[start:], members[start : start + step])

    by_class = targets_by_class(states.classes)
    run_each(task, range(0, count, step), options.execution.threads, slow=k > tuning.STACK_COLUMNS)
    if any(repeats_in(table[:count]).any() for table in states.tables):
        solutions.take_repeats(np.array([repeats_in(table)[rows] for table in states.tables]))
    return solutions
