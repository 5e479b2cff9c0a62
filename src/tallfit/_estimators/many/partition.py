"""Partitions: the ways to divide one Block's data among many fits, the *members*."""

import math
from abc import ABC, abstractmethod
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels, group_rows
from ..._engine.data.schema import Schema
from ..._engine.data.state import state_on_threads
from ..._engine.passes.later_pass import check_rows
from ..._engine.passes.threads import run_each, this_thread
from ..._engine.passes.workspace import failure, new_job, open_job
from ..._errors import InputError
from ..._jit import W
from ..._kernels import tuning
from ..._kernels.layout.solution_layout import solution_size
from ..._kernels.layout.state_layout import SINGLE
from ..._kernels.many import member_fits as members
from ..._kernels.many import rolling
from ..._kernels.methods import AUTO
from ..._kernels.rowwise import apply_members as apply
from ..ols import LeastSquares

NO_PROBES = np.zeros((0, 0))


class Solver(NamedTuple):
    """How members are solved. With `probes`, each has its probe in place of its coefficients."""

    intercept: bool
    threads: int | None
    probes: bool = False


class Members(NamedTuple):
    """A row for each member's solution, and the numbers of those that are short of full rank."""

    solutions: np.ndarray
    deficient: np.ndarray

    @classmethod
    def of(cls, solutions: np.ndarray, k: int, solver: Solver, blanks: bool = True) -> "Members":
        """`blanks` counts the members that have no fit at all."""
        solution = LeastSquares(solutions, k, None, solver.intercept)
        is_short = solution.rank < k - 1 + solver.intercept
        return cls(
            solutions,
            np.flatnonzero(is_short if blanks else is_short & ~np.isnan(solution.residual_norm)),
        )


class Coefficients(NamedTuple):
    """Solutions to apply to rows, with their probes if a row may be outside its member's span."""

    solutions: np.ndarray
    probes: np.ndarray
    residuals: bool


class Partition(ABC):
    #: What a message calls the members.
    noun: str

    @abstractmethod
    def keys(self, schema: Schema) -> np.ndarray | None:
        """What the user knows the members by; None for their numbers."""

    @abstractmethod
    def solve(self, block: Block, solver: Solver) -> Members:
        """Fit every member. The block is readable, and its rows were checked."""

    @abstractmethod
    def apply(
        self, block: Block, coefficients: Coefficients, threads: int | None
    ) -> tuple[np.ndarray, int]:
        """Each row's fitted value or residual, and how many rows were outside their span."""

    def lagged(self, lag: int) -> "Partition":
        """The same members, each coefficients to the row `lag` after its last."""
        raise InputError("lag is for the windows of fit_rolling. Leave it out here.")


def _task_count(nanoseconds: float) -> int:
    prompt = int(nanoseconds / tuning.SLOW_NANOSECONDS * 2)
    return max(1, int(tuning.task_count(nanoseconds)), prompt)


def _fit_members(
    block: Block, by_target: bool, bounds: np.ndarray, solver: Solver, out: np.ndarray
) -> None:
    one_target = block._replace(schema=block.schema._replace(m=1))  # as the kernel takes them
    job, memory = (
        open_job(one_target, drops=True),
        np.empty(members.member_words(block.schema.k) + 8),
    )
    targets = block.groups if by_target else ()
    status = members.fit_members(job, targets, bounds, solver.intercept, solver.probes, memory, out)
    if status:
        raise failure(status, job, block, True)


def _apply_part(
    block: Block, coefficients: Coefficients, of_row: np.ndarray, out: np.ndarray
) -> int:
    job = open_job(block, drops=True)
    return apply.apply_members(job, *coefficients[:2], of_row, coefficients.residuals, out)


def _apply_by_row(
    block: Block, coefficients: Coefficients, of_row: np.ndarray, threads: int | None
) -> tuple[np.ndarray, int]:
    out = np.empty(block.rows)

    def task(bounds: tuple[int, int]) -> int:
        rows = slice(*bounds)
        return _apply_part(block.cut(*bounds), coefficients, of_row[rows], out[rows])

    return out, sum(run_each(task, block.part_bounds(tuning.GATHER_EFFORT), threads))


def _in_group_order(block: Block, labels: Labels | None) -> tuple[Block, np.ndarray]:
    """The rows, those with no label first, and where each group begins among them."""
    if labels is None:
        return block, np.array([0, block.rows])
    order, bounds = group_rows(labels)
    is_sorted = not (labels.codes[1:] < labels.codes[:-1]).any()
    return block if is_sorted else block.reordered(order), bounds


class Groups(Partition):
    """A member for each label. A row with no label is in none."""

    noun = "groups"

    def __init__(self, labels: Labels) -> None:
        self._labels = labels

    def keys(self, schema: Schema) -> np.ndarray:
        return self._labels.levels

    def solve(self, block: Block, solver: Solver) -> Members:
        block, bounds = _in_group_order(block, self._labels)
        k, sizes = block.schema.k, np.diff(bounds)
        out = np.empty((len(sizes), solution_size(k, 1)))
        summing = sizes * tuning.row_nanoseconds(k, 1)
        costs = summing * tuning.GATHER_EFFORT + tuning.member_nanoseconds(k)
        share = costs.sum() / _task_count(costs.sum())
        slow = tuning.member_nanoseconds(k) > tuning.SLOW_NANOSECONDS

        def solve_large(group: int) -> None:
            rows = block.cut(int(bounds[group]), int(bounds[group + 1]))
            state = state_on_threads(rows, AUTO, drops=True, threads=solver.threads)
            memory, options = (
                np.empty(members.solver_words(k, False)),
                (solver.intercept, solver.probes),
            )

            def task(own: np.ndarray) -> None:
                members.solve_into(SINGLE, state.data, *options, this_thread.cancelled, memory, own)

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
            _fit_members(block, False, bounds[first : last + 1], solver, out[first:last])

        if spans := [span for span in pairwise(cuts.tolist()) if span[0] not in done]:
            run_each(solve_small, spans, solver.threads, slow)
        return Members.of(out, k, solver)

    def apply(
        self, block: Block, coefficients: Coefficients, threads: int | None
    ) -> tuple[np.ndarray, int]:
        return _apply_by_row(block, coefficients, self._labels.codes, threads)


class Targets(Partition):
    """A member for each target, on the rows where it is present."""

    noun = "targets"

    def keys(self, schema: Schema) -> np.ndarray | None:
        return np.array(schema.given_targets) if schema.given_targets else None

    def solve(self, block: Block, solver: Solver) -> Members:
        k, bounds = block.schema.k, np.array([0, block.rows])
        out = np.empty((block.schema.m, solution_size(k, 1)))
        each = block.rows * tuning.row_nanoseconds(k, 1) + tuning.member_nanoseconds(k)
        staged = min(tuning.STAGED_TARGETS, 2 * tuning.PIECE_BYTES // (8 * block.rows))

        def task(span: tuple[int, int]) -> None:
            narrow, own = block.with_targets(*span), out[slice(*span)]
            *shared, targets = narrow.groups
            # One column of a row-major Y would be read a whole cache line for each value.
            if staged < 2 or targets.ndim == 1 or abs(targets.strides[0]) <= targets.itemsize:
                _fit_members(narrow, True, bounds, solver, own)
                return
            for first in range(0, len(own), staged):
                some = _column_major(targets[:, first : first + staged])
                part = narrow._replace(groups=(*shared, some))
                _fit_members(part, True, bounds, solver, own[first : first + staged])

        try:
            run_each(
                task, _target_spans(block, each), solver.threads, each > tuning.SLOW_NANOSECONDS
            )
        except InputError:  # an infinity, in a row that only other targets drop
            for j, name in enumerate(block.schema.targets):
                alone = block.with_targets(j, j + 1)
                named = alone._replace(schema=alone.schema._replace(given_targets=(name,)))
                check_rows(named, True, solver.threads)
            raise
        return Members.of(out, k, solver)

    def apply(
        self, block: Block, coefficients: Coefficients, threads: int | None
    ) -> tuple[np.ndarray, int]:
        out, first_member = np.empty((block.schema.m, block.rows)), np.zeros(block.rows, np.int64)

        def task(span: tuple[int, int]) -> int:
            narrow, outside = block.with_targets(*span), 0
            for i, j in enumerate(range(*span)):
                own = Coefficients(
                    coefficients.solutions[j:], coefficients.probes[j:], coefficients.residuals
                )
                outside += _apply_part(narrow.with_targets(i, i + 1), own, first_member, out[j])
            return outside

        each = block.rows * tuning.row_nanoseconds(block.schema.k, 1) * tuning.GATHER_EFFORT
        outside = sum(run_each(task, _target_spans(block, each), threads))
        return out[0] if block.schema.flat_target else out.T, outside


def _target_spans(block: Block, nanoseconds_each: float) -> list[tuple[int, int]]:
    m = block.schema.m
    step = math.ceil(m / _task_count(m * nanoseconds_each))
    step = -(-step // 8) * 8 if step > 4 else step  # neighbours share cache lines, and a stack
    return [(first, min(first + step, m)) for first in range(0, m, step)]


def _column_major(array: np.ndarray) -> np.ndarray:
    block, out = Block.of_matrix(array), np.empty(array.shape[::-1])
    members.copy_columns(open_job(block, drops=True), len(array), out)
    return out.T


class Windows(Partition):
    """A member for each row, on the last `length` rows of its group; None expands.

    A member is blank with under `min_rows` usable rows, or before `min_span` rows have passed.
    """

    noun = "windows"

    def __init__(
        self, labels: Labels | None, length: int | None, min_rows: int, min_span: int, lag: int = 0
    ) -> None:
        self._labels, self._length, self._lag = labels, length, lag
        self._min_rows, self._min_span = min_rows, min_span

    def keys(self, schema: Schema) -> None:
        return None

    def lagged(self, lag: int) -> "Windows":
        return Windows(self._labels, self._length, self._min_rows, self._min_span, lag)

    def solve(self, block: Block, solver: Solver) -> Members:
        block, bounds = _in_group_order(block, self._labels)
        if bounds[0]:  # rows with no label are unused, so as a group they get blank members
            bounds = np.concatenate([[0], bounds])
        k, rows, longest = block.schema.k, block.rows, int(np.diff(bounds).max())
        expands = self._length is None or self._length >= longest
        reach = rows if self._length is None or expands else self._length
        step = tuning.rolling_step(reach, k, expands)
        least = min(self._min_rows, rows + 1), min(self._min_span, rows + 1)
        settings = reach, step, *least, solver.intercept, solver.probes, expands
        out = np.empty((rows, solution_size(k, 1)))
        # Each task sums the rows before its first window anew, so a long reach allows few tasks.
        affordable = max(1, 16 * rows // min(reach, longest))
        count = min(_task_count(rows * tuning.window_nanoseconds(k)), affordable)
        length = math.ceil(rows / count / (W * step)) * W * step

        def task(start: int) -> int:
            picks = block.reordered(np.zeros(W, np.int64))
            job, picker = open_job(block, drops=True), new_job(picks, drops=True)
            memory = np.empty(rolling.Windows.words)
            while (needed := rolling.lay_out(memory, job, picker, *settings)) > len(memory):
                memory = np.empty(needed + 8)
            own = bounds[np.searchsorted(bounds, start, "right") - 1 :]
            return rolling.fit_windows(memory, own, start, min(start + length, rows), out)

        slow = length * tuning.window_nanoseconds(k) > tuning.SLOW_NANOSECONDS
        if any(run_each(task, range(0, rows, length), solver.threads, slow)):
            return Members.of(out, k, solver, blanks=False)
        return Members(out, np.zeros(0, np.int64))

    def apply(
        self, block: Block, coefficients: Coefficients, threads: int | None
    ) -> tuple[np.ndarray, int]:
        return _apply_by_row(block, coefficients, self._earlier_rows(block.rows), threads)

    def _earlier_rows(self, rows: int) -> np.ndarray:
        """For each row, the one `lag` before it in its group; negative if there is none."""
        lag = min(self._lag, rows)
        if self._labels is None or not lag:
            return np.arange(-lag, rows - lag)
        order, codes, earlier = group_rows(self._labels)[0], self._labels.codes, np.full(rows, -1)
        later, sooner = order[lag:], order[: rows - lag]
        earlier[later] = np.where(codes[later] == codes[sooner], sooner, -1)
        return earlier
