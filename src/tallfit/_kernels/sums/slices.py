"""Summing one slice of rows, in one of several ways."""

import math

from ..._jit import W, kernel
from ..layout.panel import Panel, choose_tile, tile_count
from ..layout.precision import FLOAT64_PRECISION
from ..layout.state_layout import SINGLE, reset
from ..methods import EXACT_SUMS, HOUSEHOLDER, RESIDUAL_SUMS, WAYS
from ..products.gram import add_gram
from ..products.householder import TILE_ROW, fold_panel, start_reflections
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
from ..read.prefetch import Prefetcher
from ..read.walk import Walk, load_tile
from ..status import OK, STOPPED
from ..tuning import WEIGH_IN_TILE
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
def _add_triangle(panel: Panel, prefetcher: Prefetcher, summer: Summer) -> None:
    """Add R'R to the slice's sums exactly, by treating the rows of R as data.

    panel, prefetcher  in/out
    summer             in/out  its triangle is spent

    Cost: 4 k q^2 flops with one target.
    """
    factor, ld, k = summer.triangle, summer.sums.ld, panel.k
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
            add_gram(panel, prefetcher, EXACT, summer.bounds, summer.sums)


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
        take_residuals(panel, prefetcher, summer.pilot, sums.shift)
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
    else:
        add_gram(panel, prefetcher, arithmetic, summer.bounds, sums)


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
    reader.scale, summer.may_be_whole = summer.scale, reader.has_narrow
    if way != MEASURE:
        status = choose_shifts(walk, start, stop, way == EXACT_SUMS, sums.shift)
        if status != OK:
            return status
    if way >= EXACT_SUMS:
        for j in range(q):
            sums.shift[j] = 0.0 if summer.unshifted[j] else sums.shift[j]
    reader.shift = reader.no_shift if way == RESIDUAL_SUMS else sums.shift
    if way == HOUSEHOLDER:
        for i in range((k + 1) * sums.ld):
            summer.triangle[i] = 0.0

    for row in range(start, stop, panel.capacity):
        if walk.cancelled[0]:
            return STOPPED
        for tile in range(tile_count(panel)):
            status = load_tile(walk, row, min(panel.capacity, stop - row), tile)
            if status != OK:
                return status
            _sum_tile(walk, summer, way)
        book_rows(walk.notes, panel.rows, sums)

    if way == HOUSEHOLDER:
        _add_triangle(panel, walk.prefetcher, summer)
    gram, diagonal, ld = sums.gram, sums.diagonal, sums.ld
    for i in range(k):
        diagonal[i], diagonal[ld + i] = gram[2 * i * ld + i], gram[(2 * i + 1) * ld + i]
    return OK
