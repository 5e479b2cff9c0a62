"""A fit for each group of rows that are in memory."""

from itertools import pairwise

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels
from ..._engine.passes.copies import Copies
from ..._engine.passes.first_pass import state_on_threads
from ..._engine.passes.row_checks import targets_by_class
from ..._engine.passes.source import BlockSource
from ..._engine.passes.threads import run_each
from ..._kernels import tuning
from ..._kernels.layout.state_layout import state_size
from ..._kernels.many.member_solves import solve_states
from ..._kernels.methods import AUTO
from ..._lazy import lazy
from .keyed_groups import solve_keyed, sum_by_key
from .partition import (
    GroupOrder,
    RowPartition,
    SolveOptions,
    member_task_count,
    refuse_lag,
    solve_members,
)
from .solutions import Destination, Solutions


class Groups(RowPartition):
    """A member for each label. A row with no label is in none."""

    noun = "groups"

    def __init__(self, labels: Labels) -> None:
        self._labels = labels

    @classmethod
    def of_all(cls, rows: int) -> "Groups":
        return cls(Labels(np.zeros(rows, np.int64), np.zeros(1)))

    @lazy
    def _order(self) -> GroupOrder:
        return GroupOrder.of(self._labels, len(self._labels.codes))

    def solve(self, block: Block, classes: np.ndarray, options: SolveOptions) -> Solutions:
        """Columns that must be computed are made a piece at a time, if the States are smaller."""
        schema, count = block.schema, len(self._labels.levels)
        words = count * state_size(schema.k, schema.q) * (classes.max() + 1)
        if block.deferred_bytes * block.rows <= max(
            tuning.STATES_HELD * 8 * words, tuning.PIECE_BYTES
        ):
            return self._solve_at_once(block.readable(), classes, options)
        labelled = block._replace(labels=(Labels(self._labels.codes, np.arange(count)),))
        found = sum_by_key(BlockSource(labelled), True, options.execution)
        assert found
        return solve_keyed(found.states, range(count), schema, options)

    def _solve_at_once(self, block: Block, classes: np.ndarray, options: SolveOptions) -> Solutions:
        solutions, count = super().solve(block, classes, options), len(self._labels.levels)
        if block.counts is None:
            return solutions
        is_complete = solutions.counts.rows.sum() == block.rows * block.schema.m
        repeats, members = [], self._labels.codes + 1
        for places in targets_by_class(classes):
            used = Copies.of(block.with_targets(places), is_complete).used
            repeats.append(np.bincount(members, np.maximum(used, 1) - 1, count + 1)[1:])
        solutions.take_repeats(np.array(repeats))
        return solutions

    def new_solutions(self, block: Block, classes: np.ndarray, options: SolveOptions) -> Solutions:
        schema, count = block.schema, len(self._labels.levels)
        return Solutions(
            count, schema.k, classes, options.intercept, schema.flat_target, options.has_bases
        )

    def solve_class(self, block: Block, out: Destination, threads: int | None) -> None:
        block, bounds, k, m = (
            self._order.of_block(block),
            self._order.bounds,
            block.schema.k,
            block.schema.m,
        )
        large, spans = _divide(np.diff(bounds), k, m)
        is_slow = tuning.member_nanoseconds(k, m) > tuning.SLOW_NANOSECONDS
        for group in large:  # on all the threads, as `fit` would
            rows = block.cut(int(bounds[group]), int(bounds[group + 1]))
            summed = state_on_threads(rows, AUTO, True, threads).data, np.array([group])
            run_each(lambda own: solve_states(out.solver(False), *own), [summed], threads, is_slow)

        def solve_small(span: tuple[int, int]) -> None:
            solve_members(block, False, bounds[span[0] : span[1] + 1], np.arange(*span), out)

        if spans:
            run_each(solve_small, spans, threads, is_slow)

    def members_of_rows(self, rows: int, lag: int) -> np.ndarray:
        refuse_lag(lag)
        return self._labels.codes

    def member_block(self, block: Block, member: int, target: int) -> Block:
        return block.gathered(self.rows_of(member), target)

    def rows_of(self, member: int) -> np.ndarray:
        return self._order.rows(*self._order.bounds[member : member + 2])


def _divide(sizes: np.ndarray, k: int, m: int) -> tuple[list[int], list[tuple[int, int]]]:
    """The groups that are each worth more than a task, and even spans of the others."""
    summing = sizes * tuning.row_nanoseconds(k, m)
    costs = summing * tuning.GATHER_EFFORT + tuning.member_nanoseconds(k, m)
    share = costs.sum() / member_task_count(costs.sum())
    large = np.flatnonzero((costs > share) & (summing > tuning.INLINE_NANOSECONDS))
    costs[large] = 0
    running = np.cumsum(costs)
    even = np.searchsorted(running, np.arange(share, running[-1], share))
    cuts, alone = np.unique([0, *even, *large, *(large + 1), len(sizes)]), set(large.tolist())
    return large.tolist(), [span for span in pairwise(cuts.tolist()) if span[0] not in alone]
