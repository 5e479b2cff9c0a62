"""Reading the next panel from memory while this one is worked on.

`plan_ahead` lists the next panel's cache lines. Every vector loop then fetches a few of
them on each turn, at the pace that would just have finished the list last time. The threads of a
crew race for the cursor, which costs only some repeated fetches.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..._jit import Ints, Record, Var, W, inline, kernel, lane_numbers, loop, minimum, prefetch
from ..layout.panel import panel_stride
from .reader import CONTIGUOUS, Reader, form_of, item_size

_FRACTION = 16  # bits of the cursor and the pace that lie below one line
FULL_PACE = 1 << _FRACTION


class Prefetcher(Record):
    lines: Ints  # their addresses
    count: int
    cursor: int
    pace: int
    limit: int  # the row at which it stops
    only_reads: int  # the pass has too little arithmetic to fetch the lines in, so packing does


def prefetcher_sizes(columns: Any, capacity: Any) -> dict[str, Any]:
    return {"lines": (columns // 4 + 4) * panel_stride(capacity)}


def start_prefetcher(prefetcher: Prefetcher, columns: Any, capacity: Any) -> None:
    prefetcher.allot(prefetcher_sizes(columns, capacity))
    prefetcher.count = prefetcher.cursor = 0
    prefetcher.limit = prefetcher.only_reads = 0
    prefetcher.pace = 1 << _FRACTION - 1
    _end_list(prefetcher, 0)


@inline
def _end_list(prefetcher: Prefetcher, count: int) -> None:
    """A fetch may run past the end."""
    with loop(count, count + 8) as i:
        prefetcher.lines[i] = prefetcher.address


@contextmanager
def reading_ahead(prefetcher: Prefetcher) -> Iterator[Callable[[int], None]]:
    """Yields `fetch(lines)`. Call it in the loop, with a line for about every four cycles."""
    ahead, last = prefetcher.lines, prefetcher.count
    pace, cursor = prefetcher.pace, Var(prefetcher.cursor)

    def fetch(lines: int) -> None:
        place = ahead + minimum(cursor.value >> _FRACTION, last)
        for line in range(lines):
            prefetch(place[line])
        cursor.value += pace * lines

    yield fetch
    prefetcher.cursor = cursor.value


@inline
def _append(prefetcher: Prefetcher, count: int, address: int, step: int, lines: int) -> int:
    ahead: Any = prefetcher.lines + count
    lines = minimum(lines, ahead.size - 16)
    ramp = Var(lane_numbers() * step + address)
    with loop(0, lines, W) as i:
        ahead.store(i, ramp.value)
        ramp.value += step * W
    return count + lines


@inline
def _append_picked(
    prefetcher: Prefetcher, count: int, address: int, step: int, order: Ints, rows: int
) -> int:
    ahead = prefetcher.lines + count
    lines = minimum(rows, ahead.size - 16) & -W
    with loop(0, lines, W) as i:
        ahead.store(i, order.load(i) * step + address)
    return count + lines


@kernel
def plan_ahead(
    prefetcher: Prefetcher, reader: Reader, first: int, last: int, row: int, rows: int
) -> None:
    """List the lines of source columns first..last in `rows` rows from `row`, up to the limit.

    prefetcher  in/out
    reader      in

    Cost: one vector store for every W lines.
    """
    rows, count, j = min(rows, prefetcher.limit - row), 0, first
    while j < last and rows > 0:
        layout, step = reader.layouts[j], reader.row_steps[j]
        width = 1 if form_of(layout) == CONTIGUOUS else min(reader.run_ends[j], last) - j
        span = reader.addresses[j + width - 1] - reader.addresses[j]
        if not 0 <= span <= 64 * width:
            width, span = 1, 0
        span += item_size(layout)
        address = reader.addresses[j]
        if reader.order.size:
            for within in range(0, span + 56, 64):  # a row may straddle one more line
                start = address + min(within, span - 1)
                count = _append_picked(prefetcher, count, start, step, reader.order + row, rows)
        elif abs(step) <= span + 64:
            lines = (rows * abs(step) + 63) >> 6
            count = _append(prefetcher, count, address + row * step, 64 if step > 0 else -64, lines)
        elif span <= 8:
            count = _append(prefetcher, count, address + row * step, step, rows)
        else:
            for i in range(row, row + rows):
                count = _append(prefetcher, count, address + i * step, 64, (span + 127) >> 6)
        j += width
    _end_list(prefetcher, count)
    if count and prefetcher.count and prefetcher.cursor:
        wanted = 1.06 * (count << _FRACTION) * prefetcher.pace / prefetcher.cursor
        prefetcher.pace = int(min(wanted + 1, FULL_PACE))
    prefetcher.cursor, prefetcher.count = 0, count
