"""Choosing what to subtract from each column of a slice."""

from ..._jit import (
    Floats,
    Var,
    W,
    any_lane,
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
from ..tuning import SAMPLE_ROWS

INFINITY = float("inf")


@vectorized()
def pick_shifts(panel: Panel, shift: Floats, exact: bool) -> None:
    """Shift each unshifted column in hand by its value nearest the weighted mean.

    A data value, so that a constant column becomes exactly zero.

    panel  in   packed with no shift, and with a used row
    shift  out  by source column
    exact  in   shift only where the values lie so close that subtracting should not round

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
        with loop(0, rows, W) as i:
            value = column.load(i)
            closer = (weights.load(i) > 0) & (abs(value - centre) < distance.value)
            distance.value = select(closer, abs(value - centre), distance.value)
            nearest.value = select(closer, value, nearest.value)
        is_best = distance.value == fold(distance.value, minimum)
        chosen = fold(select(is_best, nearest.value, -INFINITY), maximum)
        spread = maximum(high.value - chosen, chosen - low.value)
        rounds = exact & any_lane(spread > abs(chosen) * 0.125)
        shift[j + panel.offset] = select(rounds, 0.0, chosen)


@kernel
def choose_shifts(walk: Walk, start: int, stop: int, exact: bool, shift: Floats) -> int:
    """Take the shifts from the first few of rows start..stop that include a usable one.

    walk   in/out
    shift  out     unless there is no such row

    Returns as `load_tile` does. Cost: packing SAMPLE_ROWS rows, as a rule.
    """
    panel, notes, limit = walk.panel, walk.notes, walk.prefetcher.limit
    walk.reader.shift, walk.prefetcher.limit, status = walk.reader.no_shift, 0, OK
    for row in range(start, stop, SAMPLE_ROWS):
        for tile in range(tile_count(panel)):
            if status == OK:
                status = load_tile(walk, row, min(SAMPLE_ROWS, stop - row), tile)
            if status == OK and notes.used:
                pick_shifts(panel, shift, exact)
        if status != OK or notes.used:
            break
    walk.prefetcher.limit = limit
    return status
