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
    Application,
    Members,
    Partition,
    SolveOptions,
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

    def solve(self, block: Block, options: SolveOptions) -> Members:
        block, bounds = in_group_order(block, self._labels)
        k, sizes = block.schema.k, np.diff(bounds)
        out = np.empty((len(sizes), solution_size(k, 1)))
        large, spans = _divide(sizes, k)
        for group in large:
            _solve_large(block.cut(int(bounds[group]), int(bounds[group + 1])), options, out[group])

        def solve_small(span: tuple[int, int]) -> None:
            first, last = span
            solve_members(block, False, bounds[first : last + 1], options, out[first:last])

        if spans:
            run_each(solve_small, spans, options.threads, _is_slow(k))
        return Members.of(out, k, options)

    def apply(
        self, block: Block, application: Application, threads: int | None
    ) -> tuple[np.ndarray, int]:
        return apply_by_row(block, application, self._labels.codes, threads)


def _is_slow(k: int) -> bool:
    return tuning.member_nanoseconds(k) > tuning.SLOW_NANOSECONDS


def _divide(sizes: np.ndarray, k: int) -> tuple[list[int], list[tuple[int, int]]]:
    """The groups that are each worth more than a task, and even spans of the others."""
    summing = sizes * tuning.row_nanoseconds(k, 1)
    costs = summing * tuning.GATHER_EFFORT + tuning.member_nanoseconds(k)
    share = costs.sum() / member_task_count(costs.sum())
    large = np.flatnonzero((costs > share) & (summing > tuning.INLINE_NANOSECONDS))
    costs[large] = 0
    running = np.cumsum(costs)
    even = np.searchsorted(running, np.arange(share, running[-1], share))
    cuts, alone = np.unique([0, *even, *large, *(large + 1), len(sizes)]), set(large.tolist())
    return large.tolist(), [span for span in pairwise(cuts.tolist()) if span[0] not in alone]


def _solve_large(rows: Block, options: SolveOptions, out: np.ndarray) -> None:
    """Sum one group on all the threads, as `fit` would."""
    state, k = state_on_threads(rows, AUTO, drops=True, threads=options.threads), rows.schema.k
    memory, settings = np.empty(solver_words(k, False)), (options.intercept, options.probes)

    def task(own: np.ndarray) -> None:
        solve_into(SINGLE, state.data, *settings, this_thread.cancelled, memory, own)

    run_each(task, [out], options.threads, _is_slow(k))
