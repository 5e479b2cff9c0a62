"""Summing one slice of rows into `job.part`, in one of several ways."""

import math

from ..._jit import W, kernel
from ..layout.precision import FLOAT64_PRECISION
from ..layout.state_layout import SINGLE, reset
from ..methods import EXACT_SUMS, HOUSEHOLDER, RESIDUAL_SUMS, WAYS
from ..products.gram import add_gram
from ..products.householder import fold_panel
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
from ..read.reader import OK, STOPPED, TILE_ROW, Job
from ..read.walk import choose_tile, load_tile, tile_count
from ..tuning import SAMPLE_ROWS, WEIGH_IN_TILE
from .peaks import (
    BLANK_COLUMNS,
    EVERY_COLUMN,
    SHIFTED_COLUMNS,
    find_peaks,
    note_rounding,
    pick_shifts,
)
from .pilot import take_residuals

#: In place of a way of summing: only find the columns' peaks.
MEASURE = len(WAYS)


@kernel
def _choose_shifts(job: Job, mode: int, start: int, stop: int) -> int:
    """Take the shifts from the first few rows that include a usable one."""
    shift, limit = job.part.shift, job.limit
    job.limit = 0
    status = OK
    for row in range(start, stop, SAMPLE_ROWS):
        for tile in range(tile_count(job)):
            if status == OK:
                status = load_tile(job, row, min(SAMPLE_ROWS, stop - row), tile)
            if status == OK and job.used:
                pick_shifts(job, shift, mode == EXACT_SUMS)
        if status != OK or job.used:
            break
    job.limit = limit
    if mode >= EXACT_SUMS:
        for j in range(job.q):
            shift[j] = 0.0 if job.unshifted[j] else shift[j]
    return status


@kernel
def _fold_tile(job: Job) -> None:
    """Fold the columns in hand into R. Of several targets, row k keeps the squares left over."""
    factor, ld = job.scratch, job.part.ld
    fold_panel(job, 0, factor, ld, False)
    for j in range(job.lead, job.end):
        add_tiles(tile_variant(STORED, TRIANGLE, 1), job, j, j, j + 1, job.amounts, TILE_ROW)
        factor[job.k * ld + j + job.offset] += job.amounts[0]


@kernel
def _add_factor(job: Job) -> None:
    """Add R'R to the Gram matrix exactly, by treating the rows of R as data."""
    factor, ld, k = job.scratch, job.part.ld, job.k
    for j in range(job.lead, job.q):
        factor[k * ld + j] = math.sqrt(factor[k * ld + j])
    for row in range(0, k + 1, job.panel_rows):
        job.rows = rows = min(job.panel_rows, k + 1 - row)
        for tile in range(tile_count(job)):
            choose_tile(job, tile)
            for j in range(job.begin, job.end):
                for i in range((rows + W - 1) & -W):
                    value = factor[(row + i) * ld + j + job.offset] if i < rows else 0.0
                    job.panel[j * job.stride + i] = value
            add_gram(job, EXACT)


@kernel
def _sum_tile(job: Job, mode: int) -> None:
    if job.has_narrow and job.begin == 0:
        note_rounding(job)
    if mode == RESIDUAL_SUMS:
        take_residuals(job)
    if job.suspect_count:
        blank_unused(job)
    if mode == MEASURE:
        heaviest = max(job.peaks[0], job.heaviest)
        find_peaks(job, EVERY_COLUMN)
        job.peaks[0] = heaviest
        return
    find_peaks(job, SHIFTED_COLUMNS if mode == EXACT_SUMS else BLANK_COLUMNS)
    if mode == EXACT_SUMS:
        add_gram(job, EXACT_WEIGHTED if job.weighted else EXACT)
    elif mode != HOUSEHOLDER and job.weighted and job.q <= WEIGH_IN_TILE:
        add_gram(job, PLAIN_WEIGHTED)
    else:
        if job.weighted:
            weigh(job)
        if mode == HOUSEHOLDER:
            _fold_tile(job)
        else:
            add_gram(job, PLAIN)


@kernel
def sum_slice(job: Job, mode: int, start: int, stop: int) -> int:
    """Make `job.part` the State of rows start..stop. Returns OK, REFUSED, RETRY or STOPPED."""
    part, k, q = job.part, job.k, job.q
    reset(SINGLE, part, k, q)
    for j in range(q):
        part.scale[j], part.precision[j], job.peaks[j] = job.scale[j], FLOAT64_PRECISION, 0.0
    job.shift = job.zeros
    status = OK if mode == MEASURE else _choose_shifts(job, mode, start, stop)
    if status != OK:
        return status
    if mode != RESIDUAL_SUMS:
        job.shift = part.shift
    if mode == HOUSEHOLDER:
        for i in range((k + 1) * part.ld):
            job.scratch[i] = 0.0

    for row in range(start, stop, job.panel_rows):
        if job.cancelled[0]:
            return STOPPED
        for tile in range(tile_count(job)):
            status = load_tile(job, row, min(job.panel_rows, stop - row), tile)
            if status != OK:
                return status
            _sum_tile(job, mode)
        book_rows(job, part)

    if mode == HOUSEHOLDER:
        _add_factor(job)
    gram, diagonal, ld = part.gram, part.diagonal, part.ld
    for i in range(k):
        diagonal[i], diagonal[ld + i] = gram[2 * i * ld + i], gram[(2 * i + 1) * ld + i]
    return OK
