"""Reading rows only to check and count them, or to copy them."""

from ..._jit import (
    Floats,
    Ints,
    Var,
    W,
    any_lane,
    fold,
    kernel,
    lane_numbers,
    loop,
    maximum,
    select,
    splat,
    vectorized,
)
from ..layout.panel import Panel, tile_count
from ..layout.state_layout import RawState
from ..layout.words import copy_words
from ..status import OK, REFUSED, STOPPED
from ..tuning import COMMON_GAPS
from .admission import admit_rows
from .checksum import book_rows
from .walk import Walk, load_unchecked, only_read

_MULTIPLIERS = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D


@vectorized()
def _hash_gaps(panel: Panel, first: int, first_row: int, keys: Ints, gaps: Ints) -> None:
    """Add a hash of each row's number to those of the columns in hand that have NaN there.

    panel  in
    first  in       the first column that is packed: 0 if there are weights
    keys   scratch  one for each row
    gaps   in/out   nonzero if any value is infinite, and then a hash for each source column

    Cost: four operations for each vector of values.
    """
    with loop(0, panel.rows, W) as i:
        key = lane_numbers() + (first_row + i + 1)
        for multiplier in _MULTIPLIERS:
            key = key * multiplier
            key = key ^ (key >> 29)
        keys.store(i, select(lane_numbers() + i < panel.rows, key, 0))
    largest = Var(splat(0.0))
    with loop(maximum(panel.begin, first), panel.end) as j:
        column, total = panel.column(j), Var(splat(0))
        with loop(0, panel.rows, W) as i:
            value = column.load(i)
            total.value += select(value == value, 0, keys.load(i))
            largest.value = select(abs(value) > largest.value, abs(value), largest.value)
        gaps[j + panel.offset + 1] += fold(total.value)
    gaps[0] += select(any_lane(largest.value == float("inf")), 1, 0)


@kernel
def scan_rows(walk: Walk, rows: int, tally: RawState, first_row: int, gaps: Ints) -> int:
    """Count and check the rows. Returns OK, REFUSED or STOPPED.

    walk   in/out
    tally  in/out  only its header
    gaps   in/out  as for `_hash_gaps`, with the rows numbered from `first_row`; or empty

    Cost: that of `pack`. No tile is used, so the rows are admitted after the last.
    """
    reader, panel, notes, prefetcher = walk.reader, walk.panel, walk.notes, walk.prefetcher
    prefetcher.limit, prefetcher.only_reads = rows, 1
    for row in range(0, rows, panel.capacity):
        if walk.cancelled[0]:
            return STOPPED
        notes.grades_all = notes.missing > COMMON_GAPS * panel.rows  # in the panel before
        for tile in range(tile_count(panel)):
            load_unchecked(walk, row, min(panel.capacity, rows - row), tile)
            if gaps.size and notes.suspect_count:
                _hash_gaps(panel, 1 - reader.weighted, first_row + row, notes.spare_hashes, gaps)
        refused = admit_rows(reader.weighted, reader, panel, notes, prefetcher)
        if refused >= 0:
            walk.refused_row = row + refused
            return REFUSED
        book_rows(notes, panel.rows, tally)
    return OK


@kernel
def copy_columns(walk: Walk, rows: int, out: Floats) -> None:
    """Copy X as it is, gaps and all.

    walk  in/out
    out   out     one column after another

    Cost: that of `pack`, and one more copy.
    """
    panel = walk.panel
    only_read(walk, rows)
    for row in range(0, rows, panel.capacity):
        load_unchecked(walk, row, min(panel.capacity, rows - row), 0)
        for j in range(1, panel.k):
            copy_words(out + ((j - 1) * rows + row), panel.values + j * panel.stride, panel.rows)
