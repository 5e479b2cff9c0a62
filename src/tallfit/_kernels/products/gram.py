"""The Gram matrix of a panel, plain or compensated."""

from ..._jit import (
    Floats,
    Var,
    W,
    fold_each,
    kernel,
    lane_numbers,
    loop,
    multiply_add,
    select,
    splat,
    sqrt,
    vectorized,
)
from ..layout.panel import Panel
from ..layout.state_layout import RawState
from ..read.prefetch import Prefetcher, reading_ahead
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


@vectorized(variants=2)
def find_bounds(weighted: int, panel: Panel, prefetcher: Prefetcher, bounds: Floats) -> None:
    """Find twice the norms of the columns in hand.

    By Cauchy-Schwarz no partial sum of products then passes a quarter of two bounds' product.

    panel       in
    prefetcher  in/out
    bounds      out     by panel column, and zeros to the end of the vector

    Cost: 2 flops for each value.
    """
    rows, stride, weights = panel.rows, panel.stride, panel.weights
    with reading_ahead(prefetcher) as fetch, loop(panel.begin, panel.end, W) as j:
        columns, squares = panel.column(j), [Var(splat(0.0)) for _ in range(W)]
        with loop(0, rows, W) as i:
            fetch(1)
            for c, total in enumerate(squares):
                value = columns.load(c * stride + i)
                total.value = multiply_add(
                    value, value * weights.load(i) if weighted else value, total.value
                )
        norms = sqrt(fold_each([each.value for each in squares]))
        bounds.store(j, select(lane_numbers() + j < panel.end, 2.0 * norms, 0.0))


@kernel
def add_gram(
    panel: Panel, prefetcher: Prefetcher, arithmetic: int, bounds: Floats, sums: RawState
) -> None:
    """Add the products of the columns in hand to a Gram matrix.

    PLAIN keeps about 16 digits of the product of two columns' norms, and EXACT about 30.

    panel       in      its unused rows must be zero
    prefetcher  in/out
    bounds      in/out  one for each panel column; X's must be kept from the first tile to the last
    sums        in/out  its Gram rows, and the diagonal past the panel's triangle

    Cost: rows * columns^2 flops, four times that if exact.
    """
    gram, ld, corner, side = sums.gram, sums.ld, panel.triangle_end, tile_side(arithmetic)
    if arithmetic >= EXACT:
        find_bounds(arithmetic - EXACT, panel, prefetcher, bounds)

    # A lone triangle has registers for one column more.
    odd = corner if corner == panel.end <= side + 1 else first_strip(corner, side)
    start = panel.begin
    while start < panel.end:
        stop = min(max(start, odd) + COLUMN_BLOCK, corner) if start < corner else panel.end
        top, height = 0, odd
        while top < min(stop, corner):
            out = gram + (2 * top * ld + panel.offset)
            if top >= start:
                variant = tile_variant(arithmetic, TRIANGLE, height)
                add_tiles(variant, panel, prefetcher, bounds, top, top, top + 1, out + top, ld)
            right = max(top + height, start)
            if right < stop:
                variant = tile_variant(arithmetic, RECTANGLE, height)
                add_tiles(variant, panel, prefetcher, bounds, top, right, stop, out + right, ld)
            top, height = top + height, side
        start = stop
    if corner < panel.end:
        variant, out = tile_variant(arithmetic, SQUARES, 1), sums.diagonal + (corner + panel.offset)
        add_tiles(variant, panel, prefetcher, bounds, corner, corner, panel.end, out, ld)
