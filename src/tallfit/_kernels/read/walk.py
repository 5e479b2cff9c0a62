"""The walk that every pass shares: panel by panel, and within a panel tile by tile."""

from ..._jit import inline, kernel, maximum, minimum, select
from ..layout.state_layout import RawState
from ..tuning import COMMON_GAPS, NARROW_COLUMNS, TARGET_TILE
from .admission import has_gap, screen
from .checksum import book_rows
from .pack import choose_rows, pack
from .prefetch import plan_ahead
from .reader import OK, REFUSED, RETRY, STOPPED, Job


@inline
def tile_count(job: Job) -> int:
    return maximum((job.q - job.k + TARGET_TILE - 1) // TARGET_TILE, 1)


@inline
def choose_tile(job: Job, tile: int) -> None:
    """The first tile brings the ones column and X with it; they stay for the others."""
    job.offset = tile * TARGET_TILE
    job.begin = select(tile == 0, 0, job.k)
    job.end = minimum(job.k + TARGET_TILE, job.q - job.offset)


@kernel
def _pack_tile(job: Job, tile: int) -> None:
    choose_tile(job, tile)
    following = job.end + job.offset
    if following < job.q:
        plan_ahead(job, following, min(following + TARGET_TILE, job.q), job.row)
    else:
        row = job.row + job.rows * (2 if job.q <= NARROW_COLUMNS else 1)
        plan_ahead(job, 1 - job.weighted, min(job.k + TARGET_TILE, job.q), row)
    pack(job, max(job.begin + job.offset, 1 - job.weighted), following, tile == 0)


@kernel
def load_tile(job: Job, row: int, rows: int, tile: int) -> int:
    """Pack and screen one tile of a panel. Call for each tile in turn.

    Returns OK; REFUSED, with `job.refused_row` set; or RETRY when a later tile shows that
    rows already used should not have been. The caller must then start its work again.
    """
    tiles = tile_count(job)
    if tile == 0:
        job.grades_all = job.missing > COMMON_GAPS * job.rows  # of the panel before
        choose_rows(job, row, rows)

    if tile == 0 and job.prescan:
        hashes, job.hashes = job.hashes, job.spare_hashes  # each column counts once, in its turn
        for later in range(1, tiles):
            _pack_tile(job, later)
        job.hashes = hashes
    _pack_tile(job, tile)

    refused = screen(job.weighted, job) if tile == 0 else -1
    if tiles > 1 and not job.prescan and (refused >= 0 or has_gap(job)):
        job.prescan = 1
        return RETRY
    if refused >= 0:
        job.refused_row = row + refused
        return REFUSED
    return OK


@kernel
def scan_rows(job: Job, start: int, stop: int, tally: RawState) -> int:
    """Only count and check rows start..stop. Returns OK, REFUSED or STOPPED.

    No tile is used, so each is read once, and the rows are screened after the last.
    """
    job.limit, job.only_reads, job.grades_all = stop, 1, tile_count(job) > 1
    for row in range(start, stop, job.panel_rows):
        if job.cancelled[0]:
            return STOPPED
        choose_rows(job, row, min(job.panel_rows, stop - row))
        for tile in range(tile_count(job)):
            _pack_tile(job, tile)
        refused = screen(job.weighted, job)
        if refused >= 0:
            job.refused_row = row + refused
            return REFUSED
        book_rows(job, tally)
    return OK
