"""The walk that every pass shares: panel by panel, and within a panel tile by tile."""

from .job import OK, REFUSED, RETRY, Job
from .pack import choose_rows, pack
from .prefetch import plan_ahead
from .screen import has_gap, screen
from .simd import inline, kernel, maximum, minimum, select
from .tuning import COMMON_GAPS, NARROW_COLUMNS, TARGET_TILE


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
def _plan_next(job: Job) -> None:
    following = job.end + job.offset
    if following < job.q:
        plan_ahead(job, following, min(following + TARGET_TILE, job.q), job.row)
    else:
        row = job.row + job.rows * (2 if job.q <= NARROW_COLUMNS else 1)
        plan_ahead(job, 1 - job.weighted, min(job.k + TARGET_TILE, job.q), row)


@kernel
def load_tile(job: Job, row: int, rows: int, tile: int) -> int:
    """Pack and screen one tile of a panel. Call for each tile in turn.

    Returns OK; REFUSED, with `job.refused_row` set; or RETRY when a later tile shows that
    rows already used should not have been. The caller must then start its work again.
    """
    tiles, first = tile_count(job), 1 - job.weighted
    if tile == 0:
        job.grades_all = job.missing > COMMON_GAPS * job.rows  # of the panel before
        choose_rows(job, row, rows)

    if tile == 0 and job.prescan:
        hashes, job.hashes = job.hashes, job.spare_hashes  # each column counts once, in its turn
        for later in range(1, tiles):
            choose_tile(job, later)
            _plan_next(job)
            pack(job, job.begin + job.offset, job.end + job.offset, False)
        job.hashes = hashes
    choose_tile(job, tile)
    _plan_next(job)
    pack(job, max(job.begin + job.offset, first), job.end + job.offset, tile == 0)

    refused = screen(job.weighted, job) if tile == 0 else -1
    if tiles > 1 and not job.prescan and (refused >= 0 or has_gap(job)):
        job.prescan = 1
        return RETRY
    if refused >= 0:
        job.refused_row = row + refused
        return REFUSED
    return OK
