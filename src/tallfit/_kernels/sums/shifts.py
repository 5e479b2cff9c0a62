"""Choosing what to subtract from each column of a slice, and what would balance them."""

from typing import Any

from ..._jit import (
    Floats,
    Var,
    W,
    any_lane,
    as_bits,
    as_float,
    either,
    fold,
    kernel,
    loop,
    maximum,
    minimum,
    select,
    splat,
    vectorized,
)
from ..layout.panel import Panel, tile_count
from ..read.walk import Walk, load_tile
from ..status import OK

INFINITY = float("inf")


def _is_ordinary(variance: Any) -> Any:
    return (variance > 2.0**-600) & (variance < 2.0**600)


def balance_for(variance: Any) -> Any:
    """The power of two that brings values of this variance nearest to 1."""
    inverse_root = as_float((1534 - (as_bits(variance) >> 53)) << 52)
    return select(_is_ordinary(variance), inverse_root, 1.0)


def _sign_for(column: Any) -> Any:
    """As if at random. Like columns' paired products round alike, and those errors must not add."""
    mixed = (column + 1) * 0x2545F4914F6CDD1D
    return select((mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D < 0, -1.0, splat(1.0).lane(0))


def _nearer_centre(chosen: Any, centre: Any, variance: Any) -> Any:
    """A step of a few bits, so that whole numbers are still shifted and summed exactly."""
    step = as_float(as_bits(centre - chosen) & -(1 << 48))
    return select(_is_ordinary(variance) & (step * step > variance / 4096), chosen + step, chosen)


@vectorized()
def pick_shifts(panel: Panel, exact: bool, shift: Floats, balance: Floats) -> None:
    """Shift each unshifted column in hand to near its weighted mean.

    The search starts from a data value, so that a constant column becomes exactly zero.

    panel    in   packed with no shift, and with a used row
    exact    in   shift only by a data value, and only if subtracting it should not round
    shift    out  by source column
    balance  out  likewise, unless `exact`: `balance_for`, with a sign

    Cost: a dozen operations for each vector of values.
    """
    rows, weights = panel.rows, panel.weights
    total = Var(splat(0.0))
    with loop(0, rows, W) as i:
        total.value += weights.load(i)
    share = 1.0 / fold(total.value)
    with loop(maximum(panel.begin, 1), panel.end) as j:
        column, mean = panel.column(j), Var(splat(0.0))
        low, high = Var(splat(INFINITY)), Var(splat(-INFINITY))
        with loop(0, rows, W) as i:
            weight, value = weights.load(i), column.load(i)
            mean.value += select(weight > 0, weight * share * value, 0.0)
            low.value = select(weight > 0, minimum(value, low.value), low.value)
            high.value = select(weight > 0, maximum(value, high.value), high.value)
        centre, distance, nearest = fold(mean.value), Var(splat(INFINITY)), Var(splat(0.0))
        squares = Var(splat(0.0))
        with loop(0, rows, W) as i:
            weight, value = weights.load(i), column.load(i)
            closer = (weight > 0) & (abs(value - centre) < distance.value)
            distance.value = select(closer, abs(value - centre), distance.value)
            nearest.value = select(closer, value, nearest.value)
            squares.value += select(weight > 0, weight * (value - centre) * (value - centre), 0.0)
        is_best = distance.value == fold(distance.value, minimum)
        chosen = fold(select(is_best, nearest.value, -INFINITY), maximum)
        spread = maximum(high.value - chosen, chosen - low.value)
        for is_exact in either(exact):
            if is_exact:
                rounds = any_lane(spread > abs(chosen) * 0.125)
                shift[j + panel.offset] = select(rounds, 0.0, chosen)
                continue
            variance = select(any_lane(spread > 0), fold(squares.value) * share, 0.0)
            shift[j + panel.offset] = _nearer_centre(chosen, centre, variance)
            balance[j + panel.offset] = balance_for(variance) * _sign_for(j + panel.offset)


@kernel
def choose_shifts(
    walk: Walk, start: int, stop: int, sample: int, exact: bool, shift: Floats, balance: Floats
) -> int:
    """`pick_shifts` from the first `sample` of rows start..stop that include a usable one.

    walk            in/out
    shift, balance  out     unless there is no such row

    Returns as `load_tile` does. Cost: packing the sample, as a rule.
    """
    panel, notes, limit = walk.panel, walk.notes, walk.prefetcher.limit
    walk.reader.shift, walk.prefetcher.limit, status = walk.reader.no_shift, 0, OK
    sample = min(sample, panel.capacity)
    for row in range(start, stop, sample):
        for tile in range(tile_count(panel)):
            if status == OK:
                status = load_tile(walk, row, min(sample, stop - row), tile)
            if status == OK and notes.used:
                pick_shifts(panel, exact, shift, balance)
        if status != OK or notes.used:
            break
    walk.prefetcher.limit = limit
    return status
