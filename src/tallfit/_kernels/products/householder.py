"""Householder QR of a panel stacked under a triangle R.

Reflector j is I + tau v v', where v is `head` at row j of R and column j of the panel below.
Reflectors are applied a tile's width at a time. `job.reflectors` keeps, for each one, its dot
products with the columns of its block, then head and tau.
"""

from typing import Any

from ..._jit import (
    Floats,
    Var,
    W,
    fold,
    kernel,
    lane_numbers,
    loop,
    multiply_add,
    select,
    splat,
    sqrt,
    vectorized,
)
from ..read.prefetch import reading_ahead
from ..read.reader import REFLECTOR, TILE_ROW, Job
from ..tuning import PLAIN_TILE
from .combine import ADD, combine, combine_variant
from .tiles import RECTANGLE, STORED, add_tiles, first_strip, tile_variant

HEAD, TAU = TILE_ROW, TILE_ROW + 1

#: A shorter tail is rounding left by a dependent column, and its tau would overflow.
_NEGLIGIBLE = 2.0**-900

_BACKWARDS = 8


@vectorized(variants=2 * _BACKWARDS)
def _find_amounts(
    variant: int, job: Job, first: int, dots: Floats, top: Floats, ld: int, width: int
) -> None:
    """Put in `job.amounts` how much of each reflector of a block goes into `width` columns.

    The variant is the block's size, plus _BACKWARDS to take it backwards.
    dots  in      the panel's part of each reflector's products with those columns
    top   in/out  those columns in the block's rows of the triangle
    """
    backwards, count = divmod(variant, _BACKWARDS)
    reflectors = job.reflectors + first * REFLECTOR
    for c in range(0, PLAIN_TILE, W):
        amounts: dict[int, Any] = {}
        for a in range(count)[:: -1 if backwards else 1]:
            head, row = reflectors[a * REFLECTOR + HEAD], top.load(a * ld + c)
            product = multiply_add(row, head, dots.load(a * TILE_ROW + c))
            for b, amount in amounts.items():
                overlap = reflectors[max(a, b) * REFLECTOR + min(a, b)]
                product = multiply_add(amount, overlap, product)
            wanted = lane_numbers() + c < width
            amounts[a] = select(wanted, product * reflectors[a * REFLECTOR + TAU], 0.0)
            job.amounts.store(a * TILE_ROW + c, amounts[a])
            top.store(a * ld + c, multiply_add(amounts[a], head, row))


@kernel
def reflect(
    job: Job, first: int, count: int, start: int, stop: int, top: Floats, ld: int, backwards: bool
) -> None:
    """Apply a block of reflectors to panel columns start..stop, whose heads begin at `top`."""
    dots = job.amounts + PLAIN_TILE * TILE_ROW
    for column in range(start, stop, PLAIN_TILE):
        width = min(PLAIN_TILE, stop - column)
        variant = tile_variant(STORED, RECTANGLE, count)
        add_tiles(variant, job, first, column, column + 1, dots, TILE_ROW // 2)
        _find_amounts(
            count + (_BACKWARDS if backwards else 0),
            job,
            first,
            dots,
            top + (column - start),
            ld,
            width,
        )
        combine(
            combine_variant(ADD, width),
            job,
            first,
            count,
            job.amounts,
            TILE_ROW,
            job.panel + column * job.stride,
        )


@vectorized(variants=PLAIN_TILE + 2)
def _factor_block(count: int, job: Job, first: int, factor: Floats, ld: int) -> None:
    """Make `count` reflectors. Each sweep applies the last one and takes the next's products."""
    rows, stride, columns = job.rows, job.stride, job.column(first)
    amounts: dict[int, Any] = {}
    with reading_ahead(job) as fetch:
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
            own, top = job.reflectors + (first + a) * REFLECTOR, factor + ((first + a) * ld + first)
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
def fold_panel(job: Job, first: int, factor: Floats, ld: int, seeds: bool) -> None:
    """Fold the columns in hand, from `first` on, into the triangle. Overwrites the panel.

    factor  in/out  R, by source column, with rows `ld` apart
    seeds   R is still empty: take its rows from the panel's top. Q is orthogonal only so.

    The targets of a later tile meet the reflectors of the first. Cost: 2 * rows * columns^2 flops.
    """
    origin = first
    while first < job.lead and not job.cancelled[0]:
        count = 1 if seeds else first_strip(job.lead - first, PLAIN_TILE)
        if origin == 0 and job.q == job.lead == PLAIN_TILE + 1:  # a lone block may be one wider
            count = job.lead
        if seeds and first - origin < job.rows:
            for j in range(first, job.end):
                factor[first * ld + j] = job.panel[j * job.stride + first - origin]
                job.panel[j * job.stride + first - origin] = 0.0
        if job.begin == 0:
            _factor_block(count, job, first, factor, ld)
        start = max(first + count, job.begin)
        reflect(
            job, first, count, start, job.end, factor + (first * ld + start + job.offset), ld, False
        )
        first += count
