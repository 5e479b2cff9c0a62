"""Householder QR of a panel stacked under a triangle R.

Reflector j is I + tau v v', where v is `head` at row j of R and column j of the panel below.
Reflectors are applied a tile's width at a time.
"""

from typing import Any

from ..._jit import (
    Floats,
    Record,
    Var,
    W,
    fold,
    inline,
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
from ..read.prefetch import Prefetcher, reading_ahead
from ..tuning import PLAIN_TILE
from .combine import ADD, combine, combine_variant
from .tiles import RECTANGLE, STORED, add_tiles, first_strip, tile_variant

#: Words kept for each reflector, and for each row of a small tile.
REFLECTOR, TILE_ROW = 16, 8
HEAD, TAU = TILE_ROW, TILE_ROW + 1

#: A shorter tail is rounding left by a dependent column, and its tau would overflow.
_NEGLIGIBLE = 2.0**-900

_BACKWARDS = 8


class Reflections(Record):
    reflectors: Floats  # for each: its dot products with the columns of its block, head and tau
    amounts: Floats  # a small tile: how much of each reflector of a block goes into each column
    dots: Floats  # a small tile of dot products


def reflections_sizes(k: Any) -> dict[str, Any]:
    tiles = dict.fromkeys(["amounts", "dots"], PLAIN_TILE * TILE_ROW)
    return tiles | {"reflectors": (k + 1) * REFLECTOR}


@inline
def reflections_words(k: int) -> int:
    return Reflections.footprint(reflections_sizes(k))


@inline
def start_reflections(memory: Floats, k: int) -> Reflections:
    work = memory.view(Reflections)
    work.allot(reflections_sizes(k))
    return work


@vectorized(variants=2 * _BACKWARDS)
def _find_amounts(
    variant: int, work: Reflections, first: int, top: Floats, ld: int, width: int
) -> None:
    """Find how much of each reflector of a block goes into `width` columns.

    The variant is the block's size, plus _BACKWARDS to take it backwards.

    work  in/out  reads `dots`, the panel's part of the reflectors' products with those columns;
                  writes `amounts`
    top   in/out  those columns in the block's rows of the triangle

    Cost: about size^2 vector operations.
    """
    backwards, count = divmod(variant, _BACKWARDS)
    reflectors = work.reflectors + first * REFLECTOR
    for c in range(0, PLAIN_TILE, W):
        amounts: dict[int, Any] = {}
        for a in range(count)[:: -1 if backwards else 1]:
            head, row = reflectors[a * REFLECTOR + HEAD], top.load(a * ld + c)
            product = multiply_add(row, head, work.dots.load(a * TILE_ROW + c))
            for b, amount in amounts.items():
                overlap = reflectors[max(a, b) * REFLECTOR + min(a, b)]
                product = multiply_add(amount, overlap, product)
            wanted = lane_numbers() + c < width
            amounts[a] = select(wanted, product * reflectors[a * REFLECTOR + TAU], 0.0)
            work.amounts.store(a * TILE_ROW + c, amounts[a])
            top.store(a * ld + c, multiply_add(amounts[a], head, row))


@kernel
def reflect(
    panel: Panel,
    prefetcher: Prefetcher,
    work: Reflections,
    first: int,
    count: int,
    start: int,
    stop: int,
    top: Floats,
    ld: int,
    backwards: bool,
) -> None:
    """Apply a block of `count` reflectors, from `first`, to panel columns start..stop.

    panel, prefetcher, work  in/out
    top                      in/out  those columns' heads, in rows `ld` apart

    Cost: 4 * rows * count flops for each column.
    """
    dotting, finding = tile_variant(STORED, RECTANGLE, count), count + _BACKWARDS * backwards
    dots, amounts = work.dots, work.amounts
    for column in range(start, stop, PLAIN_TILE):
        width, out = min(PLAIN_TILE, stop - column), panel.values + column * panel.stride
        add_tiles(dotting, panel, prefetcher, dots, first, column, column + 1, dots, TILE_ROW // 2)
        _find_amounts(finding, work, first, top + (column - start), ld, width)
        combine(
            combine_variant(ADD, width), panel, prefetcher, first, count, amounts, TILE_ROW, out
        )


@vectorized(variants=PLAIN_TILE + 2)
def _factor_block(
    count: int,
    panel: Panel,
    prefetcher: Prefetcher,
    work: Reflections,
    first: int,
    factor: Floats,
    ld: int,
) -> None:
    """Make `count` reflectors. Each sweep applies the last one and takes the next's products.

    panel       in/out  columns from `first` become the reflectors' tails
    prefetcher  in/out
    work        out     their records
    factor      in/out  their rows of R, within the block

    Cost: about 3 * rows * count^2 flops.
    """
    rows, stride, columns = panel.rows, panel.stride, panel.column(first)
    amounts: dict[int, Any] = {}
    with reading_ahead(prefetcher) as fetch:
        for a in range(count):
            sums = [Var(splat(0.0)) for _ in range(count)]
            with loop(0, rows, W) as i:
                fetch(1)
                values = [columns.load(c * stride + i) for c in range(count)]
                for c, amount in amounts.items():
                    values[c] = multiply_add(values[a - 1], amount, values[c])
                    columns.store(c * stride + i, values[c])
                for value, total in zip(values, sums, strict=True):
                    total.value = multiply_add(value, values[a], total.value)
            dots = [fold(each.value) for each in sums]
            own = work.reflectors + (first + a) * REFLECTOR
            top = factor + ((first + a) * ld + first)
            acts, length = dots[a] >= _NEGLIGIBLE, sqrt(top[a] * top[a] + dots[a])
            norm = select(top[a] < 0, length, -length)
            head = own[HEAD] = select(acts, top[a] - norm, 0.0)
            tau = own[TAU] = select(acts, 1.0 / (norm * head), 0.0)
            top[a] = select(dots[a] < _NEGLIGIBLE, top[a], norm)  # so that NaN gets through
            amounts = {c: tau * multiply_add(head, top[c], dots[c]) for c in range(a + 1, count)}
            for c, amount in amounts.items():
                top[c] = multiply_add(amount, head, top[c])
            for c in range(a):
                own[c] = dots[c]


@kernel
def fold_panel(
    panel: Panel,
    prefetcher: Prefetcher,
    work: Reflections,
    cancelled: Floats,
    first: int,
    factor: Floats,
    ld: int,
    seeds: bool,
) -> None:
    """Fold the columns in hand, from `first` on, into the triangle, unless `cancelled[0]` is set.

    panel       in/out  its unused rows must be zero; it is left as the reflectors' tails
    prefetcher  in/out
    cancelled   in
    work        in/out  the targets of a later tile meet the reflectors of the first
    factor      in/out  R, by source column, with rows `ld` apart
    seeds       in      R is empty: take its rows from the panel's top, as an orthogonal Q needs

    Cost: 2 * rows * columns^2 flops.
    """
    origin, corner = first, panel.triangle_end
    while first < corner and not cancelled[0]:
        count = 1 if seeds else first_strip(corner - first, PLAIN_TILE)
        if origin == 0 and panel.q == corner == PLAIN_TILE + 1:  # a lone block may be one wider
            count = corner
        if seeds and first - origin < panel.rows:
            for j in range(first, panel.end):
                factor[first * ld + j] = panel.values[j * panel.stride + first - origin]
                panel.values[j * panel.stride + first - origin] = 0.0
        if panel.begin == 0:
            _factor_block(count, panel, prefetcher, work, first, factor, ld)
        start = max(first + count, panel.begin)
        top = factor + (first * ld + start + panel.offset)
        reflect(panel, prefetcher, work, first, count, start, panel.end, top, ld, False)
        first += count
