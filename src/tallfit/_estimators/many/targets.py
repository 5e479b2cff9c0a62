"""A fit for each target."""

import math

import numpy as np

from ..._engine.data.bands import band_of
from ..._engine.data.block import Block
from ..._engine.data.column_groups import slice_columns
from ..._engine.passes.threads import run_each
from ..._engine.passes.workspace import open_walk
from ..._kernels import tuning
from ..._kernels.read.checking import copy_columns
from .groups import Groups
from .partition import Partition, SolveOptions, member_task_count, refuse_lag, solve_members
from .solutions import Destination, Solutions
from .varying_columns import SharedColumns, band_width, shared_bytes


class Targets(Partition):
    """A member for each target, on the rows where it is present.

    Enough targets that share their rows share a factor. The others share X's sums where that is
    accurate, and are otherwise summed one by one.
    """

    noun = "targets"

    def solve(self, block: Block, classes: np.ndarray, options: SolveOptions) -> Solutions:
        if not block.deferred_bytes:
            return self._solve_at_once(block, classes, options)
        solutions, m = _no_solutions(block, options), block.schema.m
        width = tuning.TARGET_BAND_BYTES // (8 * block.rows)
        of_x = block.with_targets([]).deferred_bytes * block.rows
        is_piecewise = width < min(m, 4) or of_x > tuning.TARGET_BAND_BYTES
        width = tuning.PIECEWISE_TARGETS if is_piecewise else width
        for start in range(0, m, width):
            band, own = (
                block.with_targets(range(start, min(start + width, m))),
                slice(start, start + width),
            )
            solve = _solve_together if is_piecewise else self._solve_at_once
            solutions.take(
                own, solve(band, np.unique(classes[own], return_inverse=True)[1], options)
            )
        return solutions

    def _solve_at_once(self, block: Block, classes: np.ndarray, options: SolveOptions) -> Solutions:
        block, schema, solutions = block.readable(), block.schema, _no_solutions(block, options)
        saved = (np.bincount(classes)[classes] - 1) * _nanoseconds_each(block)
        is_alone = saved < tuning.CLASS_NANOSECONDS
        alone, together = np.flatnonzero(is_alone), np.flatnonzero(~is_alone)
        is_affordable = shared_bytes(block.rows, schema.k) <= max(
            4 * tuning.PIECE_BYTES, block.rows * len(alone)
        )
        if is_affordable and len(alone) >= max(8, len(together)) and _has_few_gaps(block):
            alone = alone[~_share_sums(block, solutions, options)[alone]]
        if len(alone) > 0.8 * schema.m:  # adjacent columns are read faster than scattered ones
            alone = np.arange(schema.m)
        if len(alone):
            _fit_singly(block.with_targets(alone), alone, solutions, options.execution.threads)
        if len(together):
            own = np.unique(classes[together], return_inverse=True)[1]
            solutions.take(together, _solve_together(block.with_targets(together), own, options))
        return solutions

    def members_of_rows(self, rows: int, lag: int) -> np.ndarray:
        """Among the Solutions `members_as_targets`."""
        refuse_lag(lag)
        return np.zeros(rows, np.int64)

    def member_block(self, block: Block, member: int, target: int) -> Block:
        return block.with_targets([member])


def _no_solutions(block: Block, options: SolveOptions) -> Solutions:
    schema = block.schema
    return Solutions(schema.m, schema.k, np.zeros(1, np.int64), options.intercept, True)


def _solve_together(block: Block, classes: np.ndarray, options: SolveOptions) -> Solutions:
    return Groups.of_all(block.rows).solve(block, classes, options).targets_as_members()


def _nanoseconds_each(block: Block) -> float:
    k = block.schema.k
    return block.rows * tuning.row_nanoseconds(k, 1) + tuning.member_nanoseconds(k, 1)


def _has_few_gaps(block: Block) -> bool:
    """To judge by some rows. Taking many out of the shared sums costs more than it saves."""
    sample = block.values(np.linspace(0, block.rows - 1, 16).astype(np.int64))
    return bool(np.isnan(sample[:, -block.schema.m :]).mean() < tuning.COMMON_GAPS)


def _share_sums(block: Block, solutions: Solutions, options: SolveOptions) -> np.ndarray:
    """Returns which targets were fitted accurately."""
    shared, m = SharedColumns(block.with_targets([]), options.execution), block.schema.m
    first = block.weighted + block.schema.p
    width = band_width(
        block.rows, 0 if len(slice_columns(block.arrays, first, first + m)) == 1 else 8
    )

    def task(start: int) -> np.ndarray:
        band = band_of(slice_columns(block.arrays, first + start, first + start + width))
        fits = shared.fit(band, options.intercept)
        solutions.take(slice(start, start + width), fits.solutions)
        return fits.is_accurate

    return np.concatenate(run_each(task, range(0, m, width), options.execution.threads))


def _fit_singly(
    block: Block, members: np.ndarray, solutions: Solutions, threads: int | None
) -> None:
    m, bounds = block.schema.m, np.array([0, block.rows])
    each = _nanoseconds_each(block)
    staged = min(tuning.STAGED_TARGETS, 2 * tuning.PIECE_BYTES // (8 * block.rows))
    step = math.ceil(m / member_task_count(m * each))
    step = -(-step // 8) * 8 if step > 4 else step  # neighbours share cache lines, and a stack
    out = Destination(solutions, np.zeros(1, np.int64))
    solutions.probes[0, members] = 0.0

    def task(start: int) -> None:
        own = members[start : start + step]
        narrow = block.with_targets(range(start, start + len(own)))
        targets = narrow.arrays[-1]
        # One column of a row-major Y would be read a whole cache line for each value.
        is_by_row = targets.shape[1:] == own.shape and abs(targets.strides[0]) > targets.itemsize
        if staged < 2 or not is_by_row:
            solve_members(narrow, True, bounds, own, out)
            return
        for first in range(0, len(own), staged):
            part = narrow.with_target_values(_column_major(targets[:, first : first + staged]))
            solve_members(part, True, bounds, own[first : first + staged], out)

    run_each(task, range(0, m, step), threads, each > tuning.SLOW_NANOSECONDS)


def _column_major(array: np.ndarray) -> np.ndarray:
    block, out = Block.of_matrix(array), np.empty(array.shape[::-1])
    copy_columns(open_walk(block, drops=True), len(array), out)
    return out.T
