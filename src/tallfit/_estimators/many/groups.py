"""A fit for each group of rows."""

from itertools import pairwise

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels
from ..._engine.data.schema import Schema
from ..._engine.passes.first_pass import state_on_threads
from ..._engine.passes.threads import run_each, this_thread
from ..._kernels import tuning
from ..._kernels.layout.solution_layout import solution_size
from ..._kernels.layout.state_layout import SINGLE
from ..._kernels.many.member_fits import solve_into, solver_words
from ..._kernels.methods import AUTO
from .partition import (
    Coefficients,
    Members,
    Partition,
    Solver,
    apply_by_row,
    in_group_order,
    member_task_count,
    solve_members,
)


class Groups(Partition):
    """A member for each label. A row with no label is in none."""

    noun = "groups"

    def __init__(self, labels: Labels) -> None:
        self._labels = labels

    def keys(self, schema: Schema) -> np.ndarray:
        return self._labels.levels

    def solve(self, block: Block, solver: Solver) -> Members:
        block, bounds = in_group_order(block, self._labels)
        k, sizes = block.schema.k, np.diff(bounds)
        out = np.empty((len(sizes), solution_size(k, 1)))
        summing = sizes * tuning.row_nanoseconds(k, 1)
        costs = summing * tuning.GATHER_EFFORT + tuning.member_nanoseconds(k)
        share = costs.sum() / member_task_count(costs.sum())
        slow = tuning.member_nanoseconds(k) > tuning.SLOW_NANOSECONDS

        def solve_large(group: int) -> None:
            rows = block.cut(int(bounds[group]), int(bounds[group + 1]))
            state = state_on_threads(rows, AUTO, drops=True, threads=solver.threads)
            memory, options = (np.empty(solver_words(k, False)), (solver.intercept, solver.probes))

            def task(own: np.ndarray) -> None:
                solve_into(SINGLE, state.data, *options, this_thread.cancelled, memory, own)

            run_each(task, [out[group]], solver.threads, slow)

        # A group worth more than a task is summed on all the threads, as `fit` would sum it.
        large = np.flatnonzero((costs > share) & (summing > tuning.INLINE_NANOSECONDS))
        for group in large.tolist():
            solve_large(group)
        costs[large] = 0
        running = np.cumsum(costs)
        even = np.searchsorted(running, np.arange(share, running[-1], share))
        cuts, done = np.unique([0, *even, *large, *(large + 1), len(sizes)]), set(large.tolist())

        def solve_small(span: tuple[int, int]) -> None:
            first, last = span
            solve_members(block, False, bounds[first : last + 1], solver, out[first:last])

        if spans := [span for span in pairwise(cuts.tolist()) if span[0] not in done]:
            run_each(solve_small, spans, solver.threads, slow)
        return Members.of(out, k, solver)

    def apply(
        self, block: Block, coefficients: Coefficients, threads: int | None
    ) -> tuple[np.ndarray, int]:
        return apply_by_row(block, coefficients, self._labels.codes, threads)
