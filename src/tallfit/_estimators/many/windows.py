"""A fit for each rolling window."""

import math

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels, group_rows
from ..._engine.data.schema import Schema
from ..._engine.passes.threads import run_each
from ..._engine.passes.workspace import open_walk
from ..._jit import W
from ..._kernels import tuning
from ..._kernels.layout.solution_layout import solution_size
from ..._kernels.many import rolling
from ..._kernels.methods import AUTO
from ..._kernels.sums.summer import summer_words
from .partition import (
    Application,
    Members,
    Partition,
    SolveOptions,
    apply_by_row,
    in_group_order,
    member_task_count,
)

#: Marks a walk as one that reads rows by number. The kernel supplies the numbers.
_ANY_ROWS = np.zeros(W, np.int64)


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

    def solve(self, block: Block, options: SolveOptions) -> Members:
        block, bounds = in_group_order(block, self._labels)
        if bounds[0]:  # rows with no label are unused, so as a group they get blank members
            bounds = np.concatenate([[0], bounds])
        k, rows, longest = block.schema.k, block.rows, int(np.diff(bounds).max())
        expands = self._length is None or self._length >= longest
        reach = rows if self._length is None or expands else self._length
        step = tuning.rolling_step(reach, k, expands)
        least = min(self._min_rows, rows + 1), min(self._min_span, rows + 1)
        settings = reach, step, *least, options.intercept, options.probes, expands
        out = np.empty((rows, solution_size(k, 1)))
        # Each task sums the rows before its first window anew, so a long reach allows few tasks.
        affordable = max(1, 16 * rows // min(reach, longest))
        count = min(member_task_count(rows * tuning.window_nanoseconds(k)), affordable)
        length = math.ceil(rows / count / (W * step)) * W * step

        def task(start: int) -> int:
            walk = open_walk(block, True, summer_words(k, k + 1, AUTO))
            picker = open_walk(block.reordered(_ANY_ROWS), True, own_memory=True)
            memory = np.empty(rolling.WindowWork.words)
            while (needed := rolling.lay_out(memory, walk, picker, *settings)) > len(memory):
                memory = np.empty(needed)
            own = bounds[np.searchsorted(bounds, start, "right") - 1 :]
            return rolling.fit_windows(memory, own, start, min(start + length, rows), out)

        slow = length * tuning.window_nanoseconds(k) > tuning.SLOW_NANOSECONDS
        if any(run_each(task, range(0, rows, length), options.threads, slow)):
            return Members.of(out, k, options, blank_is_deficient=False)
        return Members(out, np.zeros(0, np.int64))

    def apply(
        self, block: Block, application: Application, threads: int | None
    ) -> tuple[np.ndarray, int]:
        return apply_by_row(block, application, self._earlier_rows(block.rows), threads)

    def _earlier_rows(self, rows: int) -> np.ndarray:
        """For each row, the one `lag` before it in its group; negative if there is none."""
        lag = min(self._lag, rows)
        if self._labels is None or not lag:
            return np.arange(-lag, rows - lag)
        order, codes, earlier = group_rows(self._labels)[0], self._labels.codes, np.full(rows, -1)
        later, sooner = order[lag:], order[: rows - lag]
        earlier[later] = np.where(codes[later] == codes[sooner], sooner, -1)
        return earlier
