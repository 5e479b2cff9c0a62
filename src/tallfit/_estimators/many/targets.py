"""A fit for each target."""

import math

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.schema import Schema
from ..._engine.passes.later_pass import check_rows
from ..._engine.passes.threads import run_each
from ..._engine.passes.workspace import open_walk
from ..._errors import InputError
from ..._kernels import tuning
from ..._kernels.layout.solution_layout import solution_size
from ..._kernels.read.walk import copy_columns
from .partition import (
    Application,
    Members,
    Partition,
    SolveOptions,
    apply_part,
    member_task_count,
    solve_members,
)


class Targets(Partition):
    """A member for each target, on the rows where it is present."""

    noun = "targets"

    def keys(self, schema: Schema) -> np.ndarray | None:
        return np.array(schema.given_targets) if schema.given_targets else None

    def solve(self, block: Block, options: SolveOptions) -> Members:
        k, bounds = block.schema.k, np.array([0, block.rows])
        out = np.empty((block.schema.m, solution_size(k, 1)))
        each = block.rows * tuning.row_nanoseconds(k, 1) + tuning.member_nanoseconds(k)
        staged = min(tuning.STAGED_TARGETS, 2 * tuning.PIECE_BYTES // (8 * block.rows))

        def task(span: tuple[int, int]) -> None:
            narrow, own = block.with_targets(*span), out[slice(*span)]
            targets = narrow.arrays[-1]
            # One column of a row-major Y would be read a whole cache line for each value.
            if staged < 2 or targets.ndim == 1 or abs(targets.strides[0]) <= targets.itemsize:
                solve_members(narrow, True, bounds, options, own)
                return
            for first in range(0, len(own), staged):
                some = _column_major(targets[:, first : first + staged])
                part = narrow.with_target_values(some)
                solve_members(part, True, bounds, options, own[first : first + staged])

        try:
            run_each(
                task, _target_spans(block, each), options.threads, each > tuning.SLOW_NANOSECONDS
            )
        except InputError:  # an infinity, in a row that only other targets drop
            for j, name in enumerate(block.schema.targets):
                alone = block.with_targets(j, j + 1)
                named = alone._replace(schema=alone.schema._replace(given_targets=(name,)))
                check_rows(named, True, options.threads)
            raise
        return Members.of(out, k, options)

    def apply(
        self, block: Block, application: Application, threads: int | None
    ) -> tuple[np.ndarray, int]:
        out, first_member = np.empty((block.schema.m, block.rows)), np.zeros(block.rows, np.int64)
        solutions, probes, residuals = application

        def task(span: tuple[int, int]) -> int:
            narrow, outside = block.with_targets(*span), 0
            for i, j in enumerate(range(*span)):
                own = Application(solutions[j:], probes[j:], residuals)
                outside += apply_part(narrow.with_targets(i, i + 1), own, first_member, out[j])
            return outside

        each = block.rows * tuning.row_nanoseconds(block.schema.k, 1) * tuning.GATHER_EFFORT
        outside = sum(run_each(task, _target_spans(block, each), threads))
        return out[0] if block.schema.flat_target else out.T, outside


def _target_spans(block: Block, nanoseconds_each: float) -> list[tuple[int, int]]:
    m = block.schema.m
    step = math.ceil(m / member_task_count(m * nanoseconds_each))
    step = -(-step // 8) * 8 if step > 4 else step  # neighbours share cache lines, and a stack
    return [(first, min(first + step, m)) for first in range(0, m, step)]


def _column_major(array: np.ndarray) -> np.ndarray:
    block, out = Block.of_matrix(array), np.empty(array.shape[::-1])
    copy_columns(open_walk(block, drops=True), len(array), out)
    return out.T
