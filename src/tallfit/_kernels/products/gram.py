"""The Gram matrix of a panel, plain or compensated."""

from ..._jit import kernel
from ..read.reader import Job
from ..sums.peaks import set_bounds
from ..tuning import COLUMN_BLOCK
from .tiles import (
    EXACT,
    RECTANGLE,
    SQUARES,
    TRIANGLE,
    add_tiles,
    first_strip,
    tile_side,
    tile_variant,
)


@kernel
def add_gram(job: Job, arithmetic: int) -> None:
    """Add the products of the columns in hand to the Gram matrix of `job.part`.

    The panel's unused rows must be zero. PLAIN keeps about 16 digits of the product of two
    columns' norms, and EXACT about 30. Cost: rows * columns^2 flops, four times that if exact.
    """
    gram, ld, lead, side = job.part.gram, job.part.ld, job.lead, tile_side(arithmetic)
    if arithmetic >= EXACT:
        set_bounds(arithmetic - EXACT, job)

    # A lone triangle has registers for one column more.
    odd = lead if lead == job.end <= side + 1 else first_strip(lead, side)
    start = job.begin
    while start < job.end:
        stop = min(max(start, odd) + COLUMN_BLOCK, lead) if start < lead else job.end
        top, height = 0, odd
        while top < min(stop, lead):
            out = gram + (2 * top * ld + job.offset)
            if top >= start:
                variant = tile_variant(arithmetic, TRIANGLE, height)
                add_tiles(variant, job, top, top, top + 1, out + top, ld)
            right = max(top + height, start)
            if right < stop:
                variant = tile_variant(arithmetic, RECTANGLE, height)
                add_tiles(variant, job, top, right, stop, out + right, ld)
            top, height = top + height, side
        start = stop
    if lead < job.end:
        out = job.part.diagonal + (lead + job.offset)
        add_tiles(tile_variant(arithmetic, SQUARES, 1), job, lead, lead, job.end, out, ld)
