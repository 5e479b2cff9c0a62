"""Many fits in one call. Each function returns one solution for each member, as rows."""

import math
from itertools import pairwise

import numpy as np

from .._kernels import apply, members, rolling, tuning
from .._kernels.methods import AUTO
from .._kernels.simd import W
from .._kernels.solution import solution_size
from .block import Block, Schema
from .solution import factorise
from .state import state_on_threads
from .threads import run_each
from .workspace import failure, new_job, open_job


def _fit_members(
    block: Block,
    targets: tuple[np.ndarray, ...],
    bounds: np.ndarray,
    intercept: bool,
    out: np.ndarray,
) -> None:
    block = block.cut(block.start, block.stop)
    block.schema = Schema(block.schema.p, 1)  # the kernel takes one target at a time
    job, memory = open_job(block, drops=True), np.empty(members.member_words(block.schema.k) + 8)
    status = members.fit_members(job, targets, bounds, intercept, memory, out)
    if status:
        raise failure(status, job, block, True)


def _task_count(nanoseconds: float) -> int:
    return max(
        1, int(tuning.task_count(nanoseconds)), int(nanoseconds / tuning.SLOW_NANOSECONDS * 2)
    )


def fit_each_group(
    block: Block, bounds: np.ndarray, intercept: bool, threads: int | None
) -> np.ndarray:
    """`block` is readable, holds no row to be refused, and is in group order."""
    k, sizes = block.schema.k, np.diff(bounds)
    out = np.empty((len(sizes), solution_size(k, 1)))
    costs = sizes * tuning.row_nanoseconds(k, 1) * tuning.GATHER_EFFORT + tuning.member_nanoseconds(
        k
    )
    share = costs.sum() / _task_count(costs.sum())

    # A group worth more than a task is shared among the threads, as `fit` would share it.
    large = np.flatnonzero(
        (costs > share) & (sizes * tuning.row_nanoseconds(k, 1) > tuning.INLINE_NANOSECONDS)
    )
    for group in large:
        rows = block.cut(int(bounds[group]), int(bounds[group + 1]))
        state = state_on_threads(rows, AUTO, drops=True, threads=threads)
        out[group] = factorise(state, intercept)[1][: out.shape[1]]
        if not state.nobs:
            members.write_member(out[group], 1, 0, out.shape[1], True, out[group])
    costs[large] = 0
    running = np.cumsum(costs)
    even = np.searchsorted(running, np.arange(share, running[-1], share))
    cuts = np.unique([0, *even, *large, *(large + 1), len(sizes)]).tolist()
    skipped = set(large.tolist())
    ranges = [(first, last) for first, last in pairwise(cuts) if first not in skipped]

    def task(span: tuple[int, int]) -> None:
        _fit_members(block, (), bounds[span[0] : span[1] + 1], intercept, out[span[0] : span[1]])

    if ranges:
        run_each(task, ranges, threads, tuning.member_nanoseconds(k) > tuning.SLOW_NANOSECONDS)
    return out


def target_block(block: Block, first: int, last: int) -> Block:
    """A readable block cut to some of its targets."""
    skip = block.weighted + block.schema.p
    kept, seen = [], 0
    for array in block.arrays:
        width = array.shape[1] if array.ndim == 2 else 1
        if seen < skip:
            kept.append(array)
        elif seen + width > skip + first and seen < skip + last:
            kept.append(
                array[:, max(skip + first - seen, 0) : skip + last - seen]
                if array.ndim == 2
                else array
            )
        seen += width
    return Block(tuple(kept), Schema(block.schema.p, last - first), block.weighted, block.stop)


def _target_ranges(block: Block, nanoseconds_each: float) -> list[tuple[int, int]]:
    m = block.schema.m
    step = math.ceil(m / _task_count(m * nanoseconds_each))
    step = -(-step // 8) * 8 if step > 4 else step  # neighbours share cache lines, and a stack
    return [(first, min(first + step, m)) for first in range(0, m, step)]


def _column_major(array: np.ndarray) -> np.ndarray:
    block = Block.of_matrix(array)
    out = np.empty(array.shape[::-1])
    members.copy_columns(open_job(block, drops=True), len(array), out)
    return out.T


def fit_each_target(block: Block, intercept: bool, threads: int | None) -> np.ndarray:
    k, bounds = block.schema.k, np.array([0, block.rows])
    out = np.empty((block.schema.m, solution_size(k, 1)))
    each = block.rows * tuning.row_nanoseconds(k, 1) + tuning.member_nanoseconds(k)

    def task(span: tuple[int, int]) -> None:
        narrow = target_block(block, *span)
        *shared, targets = narrow.arrays
        # One column of a row-major Y would be read a whole cache line for each value.
        step = min(tuning.STAGED_TARGETS, 2 * tuning.PIECE_BYTES // (8 * block.rows))
        if step < 2 or targets.ndim == 1 or abs(targets.strides[0]) <= targets.itemsize:
            _fit_members(narrow, narrow.arrays, bounds, intercept, out[span[0] : span[1]])
            return
        for first in range(0, targets.shape[1], step):
            narrow.arrays = (*shared, _column_major(targets[:, first : first + step]))
            _fit_members(
                narrow, narrow.arrays, bounds, intercept, out[span[0] + first : span[1]][:step]
            )

    run_each(task, _target_ranges(block, each), threads, each > tuning.SLOW_NANOSECONDS)
    return out


def fit_each_window(
    block: Block,
    bounds: np.ndarray,
    window: int | None,
    min_rows: int,
    min_span: int,
    intercept: bool,
    threads: int | None,
) -> tuple[np.ndarray, int]:
    """The solutions, in input order, and how many of them lack full rank."""
    k, rows, longest = block.schema.k, block.rows, int(np.diff(bounds).max())
    expands = window is None or window >= longest
    reach = rows if window is None or expands else window
    step = tuning.rolling_step(reach, k, expands)
    out = np.empty((rows, solution_size(k, 1)))
    # Each task sums the rows before its first window anew, so a long reach allows few tasks.
    count = min(
        _task_count(rows * tuning.window_nanoseconds(k)), max(1, 16 * rows // min(reach, longest))
    )
    length = math.ceil(rows / count / (W * step)) * W * step

    def task(start: int) -> int:
        picks = block.cut(0, W)
        picks.order = np.zeros(W, np.int64)
        job, picker = open_job(block, drops=True), new_job(picks, drops=True)
        memory = np.empty(rolling.Windows.words)
        settings = reach, step, min_rows, min_span, intercept, expands
        while (needed := rolling.lay_out(memory, job, picker, *settings)) > len(memory):
            memory = np.empty(needed + 8)
        own = bounds[np.searchsorted(bounds, start, "right") - 1 :]
        return rolling.fit_windows(memory, own, start, min(start + length, rows), out)

    slow = length * tuning.window_nanoseconds(k) > tuning.SLOW_NANOSECONDS
    return out, sum(run_each(task, range(0, rows, length), threads, slow))


def apply_by_row(
    block: Block, solutions: np.ndarray, of_row: np.ndarray, residuals: bool, threads: int | None
) -> np.ndarray:
    """Each row's fitted value or residual under solution of_row[i]."""
    out = np.empty(block.rows)

    def task(part: Block) -> None:
        apply.apply_members(
            open_job(part, drops=True), part.start, part.stop, solutions, of_row, residuals, out
        )

    run_each(task, block.parts(tuning.GATHER_EFFORT), threads)
    return out


def apply_by_target(
    block: Block, solutions: np.ndarray, residuals: bool, threads: int | None
) -> np.ndarray:
    """rows x targets: the same, with each target under its own solution."""
    out, first_member = np.empty((block.schema.m, block.rows)), np.zeros(block.rows, np.int64)

    def task(span: tuple[int, int]) -> None:
        narrow = target_block(block, *span)
        for j in range(*span):
            one = target_block(narrow, j - span[0], j - span[0] + 1)
            apply.apply_members(
                open_job(one, drops=True),
                0,
                one.rows,
                solutions[j],
                first_member,
                residuals,
                out[j],
            )

    each = block.rows * tuning.row_nanoseconds(block.schema.k, 1) * tuning.GATHER_EFFORT
    run_each(task, _target_ranges(block, each), threads)
    return out.T
