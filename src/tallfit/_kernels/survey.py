"""Looking over a panel's columns, for their shifts, norms and magnitudes."""

from .job import Job
from .prefetch import reading_ahead
from .simd import (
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

#: What `survey` measures. ZEROS only tells all-zero columns from ones whose squares underflow.
ZEROS, NORMS, WEIGHTED_NORMS = range(3)
INFINITY = float("inf")


@vectorized(variants=3)
def survey(purpose: int, job: Job) -> None:
    """Raise `job.peaks` to the magnitudes in hand, and set `job.bounds` to twice the norms.

    By Cauchy-Schwarz no partial sum of products then passes a quarter of two bounds' product.
    """
    rows, stride, weights, end = job.rows, job.stride, job.weights, job.end
    peaks, shift = job.peaks + job.offset, job.part.shift + job.offset
    with reading_ahead(job) as fetch, loop(job.begin, end, W) as j:
        wanted = lane_numbers() + j < end
        unknown = wanted & (peaks.load(j) == 0) & (shift.load(j) == 0)
        with when(any_lane(unknown) | (purpose != ZEROS)):
            largest, squares = ([Var(splat(0.0)) for _ in range(W)] for _ in range(2))
            columns = job.column(j)
            with loop(0, rows, W) as i:
                fetch(1)
                for c in range(W):
                    value = columns.load(c * stride + i)
                    largest[c].value = maximum(abs(value), largest[c].value)
                    other = value * weights.load(i) if purpose == WEIGHTED_NORMS else value
                    squares[c].value = multiply_add(value, other, squares[c].value)
            peak = select(wanted, fold_each([each.value for each in largest], maximum), 0.0)
            peaks.store(j, maximum(peak, peaks.load(j)))
            if purpose != ZEROS:
                norms = sqrt(fold_each([each.value for each in squares]))
                job.bounds.store(j, select(wanted, 2.0 * norms, 0.0))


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
