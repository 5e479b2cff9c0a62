"""The step that takes most of a wide elimination: all the earlier rows, out of a block of rows.

It is a matrix product, in float64 or in double-double, which threads share by strips of columns.
"""

from typing import Any

from ..._jit import (
    Crew,
    Floats,
    Record,
    Var,
    W,
    inline,
    kernel,
    lane_numbers,
    local_words,
    loop,
    minimum,
    multiply_add,
    prefetch,
    select,
    shared,
    splat,
    vectorized,
    when,
)
from ..layout.pairs import BiasedSum, Pair, two_sum
from ..products.outer_tile import outer_tile
from ..tuning import (
    EXACT_SOLVE_BLOCK,
    EXACT_SOLVE_ROWS,
    PLAIN_SOLVE_BLOCK,
    PLAIN_SOLVE_ROWS,
    ROW_STEP,
    SOLVE_DEPTH,
)


class BlockedRows(Record):
    """The rows of [G | I] under elimination, wherever they are kept."""

    k: int
    q: int
    upper: Floats  # row i is valid from column i on
    inverse: Floats  # row i is valid up to column i; empty if it is not wanted
    step: int  # from one row to the next
    low: int  # from a value to its lo part; 0 in float64
    inverse_pivots: Floats  # zero for a row that is not kept
    pivot_low: int  # from one of those to its lo part
    multipliers: Floats  # of the block in hand: by run of earlier rows, then by tile, then by row


def multiplier_words(k: Any) -> Any:
    return select(k > PLAIN_SOLVE_BLOCK, k + SOLVE_DEPTH, SOLVE_DEPTH) * PLAIN_SOLVE_BLOCK


@inline
def tile_rows(exact: int) -> int:
    return select(exact == 0, PLAIN_SOLVE_ROWS, EXACT_SOLVE_ROWS)


@inline
def block_rows(exact: int) -> int:
    return select(exact == 0, PLAIN_SOLVE_BLOCK, EXACT_SOLVE_BLOCK)


@inline
def strip_columns(exact: int) -> int:
    return select(exact == 0, ROW_STEP, ROW_STEP // 2)


@inline
def multipliers_of(rows: BlockedRows, exact: int, run: int, tile: int) -> Floats:
    within = tile * tile_rows(exact) * (1 + exact)
    return rows.multipliers + (run * PLAIN_SOLVE_BLOCK + within) * SOLVE_DEPTH


@vectorized(variants=2)
def find_multipliers(
    exact: int, rows: BlockedRows, first: int, last: int, start: int, stop: int, run: int
) -> None:
    """Find how much of each of rows first..last goes into each of rows start..stop.

    rows  in/out  that run of its multipliers is written. Those past `stop` are zero.

    Cost: a product for each.
    """
    height, pivots, low = tile_rows(exact), rows.inverse_pivots, rows.low
    with loop(start, stop, height) as i, loop(first, last) as p:
        out = multipliers_of(rows, exact, run, (i - start) // height)
        out, entries = out + (p - first) * height * (1 + exact), rows.upper + (p * rows.step + i)
        for c in range(0, height, W):
            parts = [entries.load(c) * pivots[p]]
            if exact:
                entry = Pair(entries.load(c), entries.load(low + c))
                parts = [*entry.times(Pair(pivots[p], pivots[rows.pivot_low + p]))]
            for number, part in enumerate(parts):
                value = select(lane_numbers() + i + c < stop, -part, 0.0)
                out.store_first(number * height + c, value, min(W, height - c))


@vectorized(variants=2)
def pack_strip(
    exact: int, rows: BlockedRows, lower: bool, first: int, last: int, column: int, out: Floats
) -> None:
    """Copy a strip of rows first..last of `inverse` if `lower`, or else of `upper`.

    rows  in
    out   out  ROW_STEP words a row: the hi parts and then any lo parts, with zeros past its end

    Cost: a load and a store for each vector.
    """
    width, step, low, q = strip_columns(exact), rows.step, rows.low, rows.q
    source = rows.upper + select(lower, (rows.inverse.address - rows.upper.address) // 8, 0)
    with loop(first, last) as p:
        end = select(lower, p + 1, q)
        for c in range(0, ROW_STEP, W):
            own = column + c % width
            value = source.load(p * step + (low if c >= width else 0) + minimum(own, q))
            out.store((p - first) * ROW_STEP + c, select(lane_numbers() + own < end, value, 0.0))


def _plain_tile(multipliers: Floats, strip: Floats, depth: Any) -> list[list[Any]]:
    sides = (multipliers, PLAIN_SOLVE_ROWS), (strip, ROW_STEP)
    return outer_tile(*sides, (PLAIN_SOLVE_ROWS, ROW_STEP // W), depth)


def _exact_tile(multipliers: Floats, strip: Floats, depth: Any) -> list[list[Any]]:
    """A first sweep bounds each sum, which makes the second less than half as dear."""
    height, half = EXACT_SOLVE_ROWS, ROW_STEP // 2
    columns = range(0, half, W)
    bounds = [[Var(splat(0.0)) for _ in columns] for _ in range(height)]
    with loop(0, depth) as p:
        sizes = [abs(strip.load(p * ROW_STEP + c)) for c in columns]
        for r, own in enumerate(bounds):
            multiplier = abs(splat(multipliers[2 * p * height + r]))
            for size, bound in zip(sizes, own, strict=True):
                bound.value = multiply_add(size, multiplier, bound.value)
    sums = [[BiasedSum(4.0 * bound.value) for bound in own] for own in bounds]
    with loop(0, depth) as p:
        values = [[strip.load(p * ROW_STEP + part + c) for part in (0, half)] for c in columns]
        for r, totals in enumerate(sums):
            hi, lo = (splat(multipliers[(2 * p + part) * height + r]) for part in (0, 1))
            for value, total in zip(values, totals, strict=True):
                total.add(hi, value[0], lo, value[1])
    return [
        [total.less(4.0 * bound.value) for total, bound in zip(*own, strict=True)]
        for own in zip(sums, bounds, strict=True)
    ]


@vectorized(variants=2)
def add_tile(
    exact: int,
    rows: BlockedRows,
    multipliers: Floats,
    strip: Floats,
    depth: int,
    out: Floats,
    height: int,
    width: int,
    ahead: Floats,
) -> None:
    """out += multipliers' strip, within this height and in the vectors that start in this width.

    rows                in      only its shape
    multipliers, strip  in      `depth` rows each
    out                 in/out  somewhere in `rows`
    ahead               in      the strip in some other rows, which is fetched meanwhile

    Cost: for each product, one operation if plain and seven if exact.
    """
    step, low = rows.step, rows.low
    with loop(0, SOLVE_DEPTH * tile_rows(exact) // block_rows(exact)) as r:
        for part in (0, low)[: 1 + exact]:
            for word in range(0, strip_columns(exact), 8):
                prefetch((ahead + (r * step + part + word)).address, level=2)
    for r, totals in enumerate((_exact_tile if exact else _plain_tile)(multipliers, strip, depth)):
        own = out + r * step
        for c, total in zip(range(0, ROW_STEP, W), totals, strict=False):
            with when((r < height) & (c < width)):
                if exact:
                    hi, lo = Pair(own.load(c), own.load(low + c)).plus(two_sum(*total))
                    own.store(low + c, lo)
                own.store(c, hi if exact else own.load(c) + total)


@inline
def strip_memory() -> Floats:
    return local_words(SOLVE_DEPTH * ROW_STEP)


@shared
@kernel
def _find_run(run: int, rows: BlockedRows, start: int, stop: int) -> None:
    """`find_multipliers` for one run of the rows before `start`.

    rows  in/out

    Cost: that kernel's.
    """
    first, exact = run * SOLVE_DEPTH, min(rows.low, 1)
    find_multipliers(exact, rows, first, min(first + SOLVE_DEPTH, start), start, stop, run)


@shared
@kernel
def _subtract_in_strip(number: int, rows: BlockedRows, start: int, stop: int) -> None:
    """`subtract_earlier` within one strip: those of `upper` and then of `inverse`, longest first.

    rows  in/out

    Cost: that of `add_tile`, on `start` rows at most.
    """
    exact, step, strip = min(rows.low, 1), rows.step, strip_memory()
    height, width = tile_rows(exact), strip_columns(exact)
    upper_strips = (rows.q - start + width - 1) // width
    lower = number >= upper_strips
    column = (number - upper_strips) * width if lower else start + number * width
    matrix, end = (rows.inverse + column, start) if lower else (rows.upper + column, rows.q)
    tiles = (stop - start + height - 1) // height
    for run in range(column // SOLVE_DEPTH if lower else 0, (start - 1) // SOLVE_DEPTH + 1):
        skipped = max(column - run * SOLVE_DEPTH, 0) if lower else 0
        first, last = run * SOLVE_DEPTH + skipped, min((run + 1) * SOLVE_DEPTH, start)
        pack_strip(exact, rows, lower, first, last, column, strip)
        for tile in range(tiles):
            i = start + tile * height
            if lower or i < column + width:
                own = multipliers_of(rows, exact, run, tile) + skipped * height * (1 + exact)
                ahead = matrix + (last + tile * SOLVE_DEPTH // tiles) * step
                out = matrix + i * step
                add_tile(exact, rows, own, strip, last - first, out, stop - i, end - column, ahead)


@kernel
def subtract_earlier(rows: BlockedRows, start: int, stop: int, crew: Crew) -> None:
    """Take all the rows before `start`, which are settled, out of one block start..stop.

    rows, crew  in/out

    Cost: about 2 k operations of `add_tile`'s for each pair of an earlier row and a later one.
    """
    width = strip_columns(min(rows.low, 1))
    strips = (rows.q - start + width - 1) // width + (start // width if rows.inverse.size else 0)
    _find_run(crew, (start + SOLVE_DEPTH - 1) // SOLVE_DEPTH, rows, start, stop)
    _subtract_in_strip(crew, strips, rows, start, stop)
