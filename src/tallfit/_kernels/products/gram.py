"""The Gram matrix of a panel as dot products of its columns, plain or compensated."""

from ..._jit import (
    Crew,
    Floats,
    Var,
    W,
    call,
    fold_each,
    hands_of,
    inline,
    kernel,
    lane_numbers,
    loop,
    multiply_add,
    select,
    shared,
    splat,
    sqrt,
    vectorized,
    when,
)
from ..layout.panel import Panel
from ..layout.state_layout import RawState
from ..read.prefetch import Prefetcher, reading_ahead
from ..tuning import COLUMN_BLOCK, SHARED_STRIPS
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
def add_target_squares(
    panel: Panel, prefetcher: Prefetcher, arithmetic: int, bounds: Floats, sums: RawState
) -> None:
    """Add to the diagonal past the panel's triangle.

    panel, bounds     in
    prefetcher, sums  in/out

    Cost: a product for each value of those targets.
    """
    corner, variant = panel.triangle_end, tile_variant(arithmetic, SQUARES, 1)
    out = sums.diagonal + (corner + panel.offset)
    add_tiles(variant, panel, prefetcher, bounds, corner, corner, panel.end, out, sums.ld)


@kernel
def add_strips(
    number: int,
    step: int,
    panel: Panel,
    prefetcher: Prefetcher,
    arithmetic: int,
    bounds: Floats,
    sums: RawState,
) -> None:
    """Add to one band of about `step` Gram rows, which is a whole number of tiles.

    panel, bounds     in
    prefetcher, sums  in/out

    Cost: rows * columns^2 flops over all the bands, four times that if exact.
    """
    gram, ld, corner, side = sums.gram, sums.ld, panel.triangle_end, tile_side(arithmetic)
    # A lone triangle has registers for one column more.
    odd = corner if corner == panel.end <= side + 1 else first_strip(corner, side)
    first, last = odd + number * step if number else 0, min(odd + (number + 1) * step, corner)
    start = max(panel.begin, first) if first < last else panel.end
    while start < panel.end:
        stop = min(max(start, odd) + COLUMN_BLOCK, corner) if start < corner else panel.end
        top, height = first, side if number else odd
        while top < min(stop, last):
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
    if number == 0 and corner < panel.end:
        add_target_squares(panel, prefetcher, arithmetic, bounds, sums)


_add_bands = shared(add_strips)


@inline
def add_gram(
    panel: Panel,
    prefetcher: Prefetcher,
    arithmetic: int,
    bounds: Floats,
    sums: RawState,
    crew: Crew,
) -> None:
    """Add the products of the columns in hand to a Gram matrix. Their unused rows must be zero.

    PLAIN keeps about 16 digits of the product of two columns' norms, and EXACT about 30.
    X's `bounds` must be kept from the first tile to the last.
    """
    with when(arithmetic >= EXACT):
        call(find_bounds, arithmetic - EXACT, panel, prefetcher, bounds)
    step, count = Var(panel.triangle_end), Var(1)
    with when(hands_of(crew) > 1):
        step.value = SHARED_STRIPS * tile_side(arithmetic)
        count.value = (panel.triangle_end + step.value - 1) // step.value
    _add_bands(crew, count.value, step.value, panel, prefetcher, arithmetic, bounds, sums)
