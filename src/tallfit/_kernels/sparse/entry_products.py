"""Sums of products that have a sparse column in them, all in double-double."""

from typing import Any

from ..._jit import (
    Codes,
    Floats,
    Ints,
    W,
    kernel,
    loop,
    minimum,
    prefetch,
    untranspose,
    vectorized,
    when,
)
from ..layout.pairs import Pair, two_product
from ..layout.panel import Panel
from ..layout.words import copy_words
from ..read.admission import blank_unused
from ..read.prefetch import Prefetcher, reading_ahead
from ..read.walk import Walk, load_tile
from ..status import OK, STOPPED
from ..tuning import LEVELS_IN_CACHE

#: A kernel's variant is the sum of those of these that hold.
VALUED, WEIGHTED = 1, 2


def _factor(variant: int, weight: Any, values: Floats, entry: Any) -> Any:
    """The entry's value times its row's weight: a Pair, a float, or None for 1."""
    if variant == VALUED + WEIGHTED:
        return two_product(weight, values[entry])
    return values[entry] if variant == VALUED else weight if variant else None


def _plus_product(total: Pair, factor: Any, value: Any) -> Pair:
    if factor is None:
        return total.plus_float(value).normalised()
    term = factor.times_float(value) if isinstance(factor, Pair) else two_product(factor, value)
    return total.plus(term).normalised()


@vectorized(variants=4)
def _add_cross_strip(
    variant: int,
    panel: Panel,
    prefetcher: Prefetcher,
    first: int,
    starts: Codes,
    columns: Codes,
    values: Floats,
    cross: Floats,
) -> None:
    """Add the products of each entry with W of the panel's columns, from `first` on.

    panel, starts, columns, values  in
    prefetcher                      in/out
    cross                           in/out  for each sparse column, a hi and a lo vector

    Cost: a transposition, and about ten vector operations for each entry.
    """
    weights = panel.weights
    dense = [panel.column(minimum(first + c, panel.k - 1)) for c in range(W)]
    with reading_ahead(prefetcher) as fetch, loop(0, panel.rows, W) as i:
        fetch(W)
        for lane, row in enumerate(untranspose([column.load(i) for column in dense])):
            weight = weights[i + lane]
            with when(weight > 0), loop(starts[i + lane], starts[i + lane + 1]) as entry:
                own = cross + columns[entry] * (2 * W)
                factor = _factor(variant, weight, values, entry)
                total = _plus_product(Pair(own.load(0), own.load(W)), factor, row)
                own.store(0, total.hi)
                own.store(W, total.lo)


@kernel
def add_cross(
    walk: Walk,
    variant: int,
    starts: Codes,
    columns: Codes,
    values: Floats,
    width: int,
    cross: Floats,
    weights: Floats,
) -> int:
    """Add the products of the `width` sparse columns with the ones and X, in strips of W.

    walk                     in/out  with no targets, and of rows that have been checked
    starts, columns, values  in
    cross                    in/out  strips x width x (hi, lo) x W
    weights                  out     one for each row; zero if it is not used

    Returns OK or STOPPED. Cost: packing the rows, and `_add_cross_strip` on them.
    """
    panel, prefetcher, rows = walk.panel, walk.prefetcher, weights.size
    prefetcher.limit, prefetcher.only_reads = rows, 0
    for row in range(0, rows, panel.capacity):
        if walk.cancelled[0]:
            return STOPPED
        load_tile(walk, row, min(panel.capacity, rows - row), 0)
        if walk.notes.suspect_count:
            blank_unused(panel, walk.notes)
        copy_words(weights + row, panel.weights, panel.rows)
        for j in range(0, panel.k, W):
            strip = cross + 2 * j * width
            _add_cross_strip(variant, panel, prefetcher, j, starts + row, columns, values, strip)
    return OK


@vectorized(variants=4)
def add_pairs(
    variant: int,
    starts: Codes,
    columns: Codes,
    values: Floats,
    weights: Floats,
    origins: Ints,
    pairs: Floats,
    squares: Floats,
) -> None:
    """Add the products of each row's entries with one another.

    starts, columns, values, weights  in
    origins                           in      columns a < b have their pair at origins[a] + b
    pairs                             in/out  (hi, lo)
    squares                           in/out  (hi, lo) by column; only if there are values

    Cost: about twelve flops for each pair of entries in a row; one if they are only counted.
    """

    def add(table: Floats, place: Any, factor: Any, value: Any) -> None:
        if not variant:  # a count is exact
            table[2 * place] += 1.0
            return
        total = Pair(table[2 * place], table[2 * place + 1])
        total = (
            total.plus_float(factor).normalised()
            if value is None
            else _plus_product(total, factor, value)
        )
        table[2 * place], table[2 * place + 1] = total

    with loop(0, weights.size) as i, when(weights[i] > 0):
        last = starts[i + 1]
        with when((pairs.size > LEVELS_IN_CACHE) & (i + 1 < weights.size)):
            following = starts[i + 2]
            with loop(last, following) as entry:
                row = pairs + 2 * origins[columns[entry]]
                with loop(entry + 1, following) as other:
                    prefetch((row + 2 * columns[other]).address)
        with loop(starts[i], last) as entry:
            factor, origin = _factor(variant, weights[i], values, entry), origins[columns[entry]]
            if variant & VALUED:
                add(squares, columns[entry], factor, values[entry])
            with loop(entry + 1, last) as other:
                add(
                    pairs,
                    origin + columns[other],
                    factor,
                    values[other] if variant & VALUED else None,
                )


@vectorized()
def add_tables(total: Floats, more: Floats, lanes: int) -> None:
    """total += more, for tables in which `lanes` hi parts are followed by their lo parts.

    total  in/out
    more   in

    Cost: eleven flops for each pair.
    """
    with loop(0, total.size, 2 * lanes) as start, loop(start, start + lanes) as i:
        own, other = (Pair(each[i], each[i + lanes]) for each in (total, more))
        total[i], total[i + lanes] = own.plus(other).normalised()
