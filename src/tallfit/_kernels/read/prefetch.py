"""Reading the next panel from memory while this one is worked on.

`plan_ahead` lists the next panel's cache lines. Every vector loop then fetches a few of
them on each turn, at the pace that would just have finished the list last time.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..._jit import Var, W, inline, kernel, lane_numbers, loop, minimum, prefetch
from .reader import CONTIGUOUS, Job, form_of, item_size

_FRACTION = 16  # bits of the cursor and the pace that lie below one line


@contextmanager
def reading_ahead(job: Job) -> Iterator[Callable[[int], None]]:
    """Yields `fetch(lines)`. Call it in the loop, with a line for about every four cycles."""
    ahead, last, pace, cursor = job.ahead, job.last_line, job.pace, Var(job.cursor)

    def fetch(lines: int) -> None:
        place = ahead + minimum(cursor.value >> _FRACTION, last)
        for line in range(lines):
            prefetch(place[line])
        cursor.value += pace * lines

    yield fetch
    job.cursor = cursor.value


@inline
def _append(job: Job, count: int, address: int, step: int, lines: int) -> int:
    ahead: Any = job.ahead + count
    lines = minimum(lines, ahead.size - 16)
    ramp = Var(lane_numbers() * step + address)
    with loop(0, lines, W) as i:
        ahead.store(i, ramp.value)
        ramp.value += step * W
    return count + lines


@inline
def _append_picked(job: Job, count: int, address: int, step: int, row: int, rows: int) -> int:
    ahead, order = job.ahead + count, job.order + row
    lines = minimum(rows, ahead.size - 16) & -W
    with loop(0, lines, W) as i:
        ahead.store(i, order.load(i) * step + address)
    return count + lines


@kernel
def plan_ahead(job: Job, first: int, last: int, row: int) -> None:
    """List the lines of source columns first..last in the panel that starts at `row`."""
    rows, count, j = min(job.panel_rows, job.limit - row), 0, first
    while j < last and rows > 0:
        layout, step = job.layouts[j], job.row_steps[j]
        width = 1 if form_of(layout) == CONTIGUOUS else min(job.run_ends[j], last) - j
        span = job.addresses[j + width - 1] - job.addresses[j]
        if not 0 <= span <= 64 * width:
            width, span = 1, 0
        span += item_size(layout)
        address = job.addresses[j]
        if job.order.size:
            for within in range(0, span + 56, 64):  # a row may straddle one more line
                count = _append_picked(job, count, address + min(within, span - 1), step, row, rows)
        elif abs(step) <= span + 64:
            lines = (rows * abs(step) + 63) >> 6
            count = _append(job, count, address + row * step, 64 if step > 0 else -64, lines)
        elif span <= 8:
            count = _append(job, count, address + row * step, step, rows)
        else:
            for i in range(row, row + rows):
                count = _append(job, count, address + i * step, 64, (span + 127) >> 6)
        j += width
    for i in range(8):  # a fetch may run past the end
        job.ahead[count + i] = job.address
    if count and job.last_line and job.cursor:
        wanted = 1.06 * (count << _FRACTION) * job.pace / job.cursor
        job.pace = int(min(wanted + 1, 1 << _FRACTION))
    job.cursor, job.last_line = 0, count
