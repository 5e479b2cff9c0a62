"""Looking over a panel's columns, for their shifts, norms and magnitudes."""

from typing import Any

from ..._jit import (
    Floats,
    Var,
    W,
    any_lane,
    fold,
    fold_each,
    lane_numbers,
    loop,
    maximum,
    minimum,
    multiply_add,
    select,
    splat,
    sqrt,
    vectorized,
    when,
)
from ..layout.precision import value_precision
from ..read.prefetch import reading_ahead
from ..read.reader import Job

#: Whose peaks are wanted: columns that are zero so far, which tells them from ones whose
#: squares underflow; those and the shifted ones; or all.
BLANK_COLUMNS, SHIFTED_COLUMNS, EVERY_COLUMN = range(3)
INFINITY = float("inf")


@vectorized()
def find_peaks(job: Job, which: int) -> None:
    """Raise `job.peaks` to the magnitudes in hand."""
    rows, end = job.rows, job.end
    peaks, shifts = job.peaks + job.offset, job.part.shift + job.offset

    def is_wanted(peak: Any, shift: Any) -> Any:
        return select(shift == 0, peak == 0, which >= SHIFTED_COLUMNS) | (which == EVERY_COLUMN)

    with loop(job.begin, end, W) as first:
        wanted = (lane_numbers() + first < end) & is_wanted(peaks.load(first), shifts.load(first))
        with (
            when(any_lane(wanted)),
            loop(first, minimum(first + W, end)) as j,
            when(is_wanted(peaks[j], shifts[j])),
        ):
            column, last = job.column(j), (rows - 1) & -W
            largest = [Var(splat(peaks[j])) for _ in range(2)]
            with loop(0, rows, 2 * W) as i:
                for row, each in zip([i, minimum(i + W, last)], largest, strict=True):
                    each.value = maximum(abs(column.load(row)), each.value)
            peaks[j] = fold(maximum(largest[0].value, largest[1].value), maximum)


@vectorized()
def note_rounding(job: Job) -> None:
    """Give each of X's columns its type's precision, once a used value may have been rounded."""
    noted, weights = job.part.precision, job.weights
    with loop(1, job.k) as j, when(noted[j] < job.precision[j]):
        column, worst = job.column(j), Var(splat(noted[j]))
        shift, unit, precision = job.shift[j], 1.0 / job.scale[j], job.precision[j]
        with loop(0, job.rows, W) as i:
            own = value_precision((column.load(i) + shift) * unit, precision)
            worst.value = maximum(select(weights.load(i) > 0, own, 0.0), worst.value)
        noted[j] = fold(worst.value, maximum)


@vectorized(variants=2)
def set_bounds(weighted: int, job: Job) -> None:
    """Set `job.bounds` to twice the norms of the columns in hand.

    By Cauchy-Schwarz no partial sum of products then passes a quarter of two bounds' product.
    """
    rows, stride, weights = job.rows, job.stride, job.weights
    with reading_ahead(job) as fetch, loop(job.begin, job.end, W) as j:
        columns, squares = job.column(j), [Var(splat(0.0)) for _ in range(W)]
        with loop(0, rows, W) as i:
            fetch(1)
            for c, total in enumerate(squares):
                value = columns.load(c * stride + i)
                total.value = multiply_add(
                    value, value * weights.load(i) if weighted else value, total.value
                )
        norms = sqrt(fold_each([each.value for each in squares]))
        job.bounds.store(j, select(lane_numbers() + j < job.end, 2.0 * norms, 0.0))


@vectorized()
def pick_shifts(job: Job, shift: Floats, exact: bool) -> None:
    """Shift each unshifted column in hand by its value nearest the weighted mean.

    A data value, so that a constant column becomes exactly zero.
    exact  only where the values lie so close to it that subtracting should not round
    """
    rows, weights = job.rows, job.weights
    total = Var(splat(0.0))
    with loop(0, rows, W) as i:
        total.value += weights.load(i)
    share = 1.0 / fold(total.value)
    with loop(maximum(job.begin, 1), job.end) as j:
        column, mean = job.column(j), Var(splat(0.0))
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
        shift[j + job.offset] = select(rounds, 0.0, chosen)
