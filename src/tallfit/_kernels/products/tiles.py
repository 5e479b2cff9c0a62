"""Register tiles of dot products between the panel's columns."""

import operator
from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from typing import Any

from ..._jit import (
    Floats,
    Var,
    W,
    as_bits,
    fold_each,
    inline,
    loop,
    multiply_add,
    prefetch,
    select,
    splat,
    vectorized,
    when,
)
from ..layout.pairs import BiasedSum, Pair, two_product
from ..layout.panel import Panel
from ..read.prefetch import Prefetcher, reading_ahead
from ..tuning import EXACT_TILE, PLAIN_TILE

#: Arithmetic. All but STORED add to double-double rows; STORED overwrites float64 rows.
PLAIN, PLAIN_WEIGHTED, STORED, EXACT, EXACT_WEIGHTED = range(5)
#: Shapes: left columns by right ones; the left ones' upper triangle; each right one squared.
RECTANGLE, TRIANGLE, SQUARES = range(3)


@inline
def tile_variant(arithmetic: int, shape: int, height: int) -> int:
    return (arithmetic * 3 + shape) * 8 + height


def _from_variant(variant: int) -> tuple[int, int, int]:
    return variant // 24, variant // 8 % 3, variant % 8


@inline
def tile_side(arithmetic: int) -> int:
    return select(arithmetic >= EXACT, EXACT_TILE, PLAIN_TILE)


@inline
def first_strip(columns: int, side: int) -> int:
    """The first strip of tiles takes the odd columns, so that only whole tiles follow any strip."""
    return columns - (columns - 1) // side * side


class _PlainSum:
    def __init__(self, bounds: Floats, left: Any, right: Any) -> None:
        self.total = Var(splat(0.0))

    def add(self, a: Pair, b: Any) -> None:
        self.total.value = multiply_add(a.hi, b, self.total.value)

    def parts(self) -> list[Any]:
        return [self.total.value]


class _ExactSum:
    def __init__(self, bounds: Floats, left: Any, right: Any) -> None:
        self.bias = lambda: bounds[left] * bounds[right]
        self.total = BiasedSum(self.bias())

    def add(self, a: Pair, b: Any) -> None:
        self.total.add(a.hi, b, a.lo)

    def parts(self) -> list[Any]:
        # The lanes lie on the bias's grid, so the first part also sums exactly across them.
        return list(self.total.less(self.bias()))


def _flush(sums: list[Any], out: Floats, ld: Any, stored: bool) -> None:
    """Add one row of a tile to `out`. Lanes past its end add zero."""
    for start in range(0, len(sums), W):
        parts = zip(*(each.parts() for each in sums[start : start + W]), strict=True)
        hi, *lo = (fold_each(list(part)) for part in parts)
        if stored:
            out.store(start, hi)
            continue
        total = Pair(out.load(start), out.load(start + ld))
        total = total.plus(Pair(hi, lo[0])).normalised() if lo else total.plus_float(hi)
        out.store(start, total.hi)
        out.store(start + ld, total.lo)


@vectorized(variants=tile_variant(EXACT_WEIGHTED + 1, 0, 0))
def add_tiles(
    variant: int,
    panel: Panel,
    prefetcher: Prefetcher,
    bounds: Floats,
    left: int,
    right: int,
    stop: int,
    out: Floats,
    ld: int,
) -> None:
    """Sum the products of `height` columns from `left` with columns right..stop.

    The right side goes in whole tiles, so it may overrun `stop`; a TRIANGLE is one tile.

    panel       in
    prefetcher  in/out
    bounds      in      from `find_bounds`; read only if exact
    out         in/out  where the first product belongs; row i is at out + 2 i ld, its lo part ld on

    Cost: one fused multiply-add for each product; four operations if exact, five if weighted.
    """
    arithmetic, shape, height = _from_variant(variant)
    exact = arithmetic >= EXACT
    width = height if shape == TRIANGLE else EXACT_TILE if exact else PLAIN_TILE
    cells = {
        RECTANGLE: [[(i, j) for j in range(width)] for i in range(height)],
        TRIANGLE: [[(i, j) for j in range(i, width)] for i in range(height)],
        SQUARES: [[(j, j) for j in range(width)]],
    }[shape]
    cycles = sum(map(len, cells)) * (2 if exact else 1) // 2
    rows, stride, weights, values = panel.rows, panel.stride, panel.weights, panel.values

    def has_values(first: Any, count: int) -> Any:
        return reduce(operator.or_, [as_bits(bounds[first + c]) for c in range(count)]) != 0

    def is_needed(column: Any) -> AbstractContextManager[Any]:
        """Exact sums know the columns' norms, and so can skip the zeros of sorted dummies."""
        if not exact or shape != RECTANGLE:
            return nullcontext()
        return when(has_values(left, height) & has_values(column, width))

    with reading_ahead(prefetcher) as fetch, loop(right, stop, width) as column, is_needed(column):
        first = left if shape == RECTANGLE else column
        places = [
            out + (2 * i * ld + column - right + (i if shape == TRIANGLE else 0))
            for i in range(len(cells))
        ]
        for place in places if arithmetic != STORED else []:
            prefetch(place.address + 8 * width)
            prefetch((place + ld).address + 8 * width)
        kind = _ExactSum if exact else _PlainSum
        sums = {(i, j): kind(bounds, first + i, column + j) for row in cells for i, j in row}
        lefts, rights = values + first * stride, values + column * stride
        with loop(0, rows, W) as r:
            fetch(max(1, min(3, cycles * W // 32)))
            b = [rights.load(j * stride + r) for j in range(width)]
            for i in sorted({i for i, _ in sums}):
                a = lefts.load(i * stride + r) if shape == RECTANGLE else b[i]
                factor = Pair(a * weights.load(r) if arithmetic == PLAIN_WEIGHTED else a, None)
                if arithmetic == EXACT_WEIGHTED:
                    factor = two_product(a, weights.load(r))
                for j in range(width):
                    if (i, j) in sums:
                        sums[i, j].add(factor, b[j])
        for row, place in zip(cells, places, strict=True):
            _flush([sums[cell] for cell in row], place, ld, arithmetic == STORED)
