"""Summing one slice of rows, in one of several ways."""

import math

from ..._jit import W, kernel
from ..layout.panel import choose_tile, tile_count
from ..layout.precision import FLOAT64_PRECISION
from ..layout.state_layout import SINGLE, reset
from ..methods import EXACT_SUMS, HOUSEHOLDER, RESIDUAL_SUMS, WAYS
from ..products.gram import add_gram
from ..products.householder import TILE_ROW, fold_panel, start_reflections
from ..products.outer_gram import add_outer_gram
from ..products.slabs import start_slabs
from ..products.tiles import (
    EXACT,
    EXACT_WEIGHTED,
    PLAIN,
    PLAIN_WEIGHTED,
    STORED,
    TRIANGLE,
    add_tiles,
    tile_variant,
)
from ..read.admission import blank_unused, weigh
from ..read.checksum import book_rows
from ..read.walk import Walk, load_tile
from ..status import OK, STOPPED
from ..tuning import (
    OUTER_RUN,
    PAIRS_PRODUCTS,
    SHORT_PANEL,
    WEIGH_IN_TILE,
    has_short_panels,
    sample_rows,
    takes_outer_products,
)
from .balance import undo_balance
from .peaks import BLANK_COLUMNS, EVERY_COLUMN, SHIFTED_COLUMNS, find_peaks, note_rounding
from .pilot import take_residuals
from .shifts import choose_shifts
from .summer import Summer

#: In place of a way of summing: only find the columns' peaks.
MEASURE = len(WAYS)


@kernel
def _fold_tile(walk: Walk, summer: Summer) -> None:
    """Fold the columns in hand into R. Of several targets, row k keeps the squares left over.

    walk    in/out  its panel is overwritten
    summer  in/out  its triangle and reflections

    Cost: 2 * rows * columns^2 flops.
    """
    panel, prefetcher, factor, ld = walk.panel, walk.prefetcher, summer.triangle, summer.sums.ld
    work = start_reflections(summer.reflections, panel.k)
    fold_panel(panel, prefetcher, work, walk.cancelled, 0, factor, ld, False)
    squaring = tile_variant(STORED, TRIANGLE, 1)
    for j in range(panel.triangle_end, panel.end):
        add_tiles(squaring, panel, prefetcher, summer.bounds, j, j, j + 1, work.dots, TILE_ROW)
        factor[panel.k * ld + j + panel.offset] += work.dots[0]


@kernel
def _add_triangle(walk: Walk, summer: Summer) -> None:
    """Add R'R to the slice's sums exactly, by treating the rows of R as data.

    walk    in/out
    summer  in/out  its triangle is spent

    Cost: 4 k q^2 flops with one target.
    """
    panel, factor, ld, k = walk.panel, summer.triangle, summer.sums.ld, walk.panel.k
    for j in range(panel.triangle_end, panel.q):
        factor[k * ld + j] = math.sqrt(factor[k * ld + j])
    for row in range(0, k + 1, panel.capacity):
        panel.rows = rows = min(panel.capacity, k + 1 - row)
        for tile in range(tile_count(panel)):
            choose_tile(panel, tile)
            for j in range(panel.begin, panel.end):
                for i in range((rows + W - 1) & -W):
                    value = factor[(row + i) * ld + j + panel.offset] if i < rows else 0.0
                    panel.values[j * panel.stride + i] = value
            add_gram(panel, walk.prefetcher, EXACT, summer.bounds, summer.sums, walk.crew)


@kernel
def _sum_tile(walk: Walk, summer: Summer, way: int) -> None:
    """Add the tile in hand to the slice.

    walk    in/out  its panel is overwritten
    summer  in/out

    Cost: that of `add_gram` or of `fold_panel`.
    """
    reader, panel, notes, prefetcher = walk.reader, walk.panel, walk.notes, walk.prefetcher
    sums, peaks, weighted = summer.sums, summer.peaks, reader.weighted
    if summer.may_be_whole and panel.begin == 0:
        summer.may_be_whole = note_rounding(reader, panel, sums.precision)
    if way == RESIDUAL_SUMS:
        take_residuals(panel, prefetcher, summer.pilot, sums.shift, summer.balance)
    if notes.suspect_count:
        blank_unused(panel, notes)
    if way == MEASURE:
        heaviest = max(peaks[0], notes.heaviest)
        find_peaks(panel, EVERY_COLUMN, sums.shift, peaks)
        peaks[0] = heaviest
        return
    find_peaks(panel, SHIFTED_COLUMNS if way == EXACT_SUMS else BLANK_COLUMNS, sums.shift, peaks)
    if way == EXACT_SUMS:
        arithmetic = EXACT_WEIGHTED if weighted else EXACT
    elif way != HOUSEHOLDER and weighted and panel.q <= WEIGH_IN_TILE:
        arithmetic = PLAIN_WEIGHTED
    else:
        arithmetic = PLAIN
        if weighted:
            weigh(panel, prefetcher)
    if way == HOUSEHOLDER:
        _fold_tile(walk, summer)
    elif arithmetic == PLAIN and takes_outer_products(panel.k, panel.q):
        add_outer_gram(panel, prefetcher, summer.slabs, sums, walk.crew)
    else:
        add_gram(panel, prefetcher, arithmetic, summer.bounds, sums, walk.crew)


@kernel
def _sum_panels(walk: Walk, summer: Summer, way: int, run: int, start: int, stop: int) -> int:
    """Add rows start..stop to the slice. Returns as `sum_slice` does.

    walk, summer  in/out
    run           in      the rows in a run of outer products; 0 for any others

    Cost: as for `sum_slice`.
    """
    panel, slabs, height = walk.panel, summer.slabs, walk.panel.capacity
    for row in range(start, stop, height):
        if walk.cancelled[0]:
            return STOPPED
        if run:
            slabs.opens_run = (row - start) % run == 0
            slabs.closes_run = (row + height - start) % run == 0 or row + height >= stop
        for tile in range(tile_count(panel)):
            status = load_tile(walk, row, min(height, stop - row), tile)
            if status != OK:
                return status
            _sum_tile(walk, summer, way)
        book_rows(walk.notes, panel.rows, summer.sums)
    return OK


@kernel
def sum_slice(walk: Walk, summer: Summer, way: int, start: int, stop: int) -> int:
    """Make `summer.sums` the State of rows start..stop. Returns OK, REFUSED, RETRY or STOPPED.

    walk    in/out
    summer  in/out  reads its scales, its unshifted columns and its pilot; writes its peaks too

    Cost: packing the rows, and `_sum_tile` on them.
    """
    reader, panel, sums = walk.reader, walk.panel, summer.sums
    k, q = panel.k, panel.q
    reset(SINGLE, sums, k, q)
    for j in range(q):
        sums.scale[j], sums.precision[j], summer.peaks[j] = summer.scale[j], FLOAT64_PRECISION, 0.0
        summer.balance[j] = 1.0
    reader.scale, summer.may_be_whole = summer.scale, reader.has_narrow
    is_outer = way < EXACT_SUMS and takes_outer_products(k, q)
    is_paired = PAIRS_PRODUCTS and is_outer and summer.may_pair != 0
    balance, summer.error_gain = summer.balance, 1.0
    if way != MEASURE:
        sample = sample_rows(k, stop - start, is_paired)
        status = choose_shifts(walk, start, stop, sample, way == EXACT_SUMS, sums.shift, balance)
        if status != OK:
            return status
    if way >= EXACT_SUMS:
        for j in range(q):
            sums.shift[j] = 0.0 if summer.unshifted[j] else sums.shift[j]
    reader.shift = reader.no_shift if way == RESIDUAL_SUMS else sums.shift
    if way == RESIDUAL_SUMS:  # which are balanced as they are taken
        balance[k] = summer.pilot[k]
        for j in range(0 if is_paired else q):
            balance[j] = 1.0
    elif is_paired:
        reader.scale, reader.shift = summer.packed_scale, summer.packed_shift
        for j in range(q):
            reader.scale[j] = summer.scale[j] * balance[j]
            reader.shift[j] = sums.shift[j] * balance[j]
    if way == HOUSEHOLDER:
        for i in range((k + 1) * sums.ld):
            summer.triangle[i] = 0.0

    if is_outer:
        start_slabs(summer.slabs, panel, is_paired)
    capacity = panel.capacity
    is_short = is_outer and has_short_panels(k, q)
    panel.capacity, run = (SHORT_PANEL, OUTER_RUN) if is_short else (capacity, capacity)
    status = _sum_panels(walk, summer, way, run if is_outer else 0, start, stop)
    panel.capacity = capacity
    if status != OK:
        return status

    if way == HOUSEHOLDER:
        _add_triangle(walk, summer)
    gram, diagonal, ld = sums.gram, sums.diagonal, sums.ld
    for i in range(k):
        diagonal[i], diagonal[ld + i] = gram[2 * i * ld + i], gram[(2 * i + 1) * ld + i]
    if is_paired:
        summer.error_gain = undo_balance(sums, balance, walk.crew)
    return OK
