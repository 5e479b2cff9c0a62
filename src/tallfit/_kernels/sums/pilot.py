"""Keeping a slice plain when R² is high: sum y - X pilot in place of y, then change back."""

from typing import Any

from ..._jit import Var, W, loop, maximum, minimum, multiply_add, splat, vectorized
from ..layout.pairs import BiasedSum, Pair, two_product, two_sum
from ..read.prefetch import reading_ahead
from ..read.reader import Job, factor_row_length
from ..tuning import ROW_STEP


@vectorized()
def set_pilot(job: Job) -> None:
    """Solve for rough coefficients of the one target, after `judge` with no margin."""
    k, ld, upper, pilot = job.k, factor_row_length(job.q), job.scratch, job.pilot
    shift = job.part.shift
    with loop(0, k) as step:
        i = k - 1 - step
        total = Var(upper[i * ld + k])
        with loop(i + 1, k) as j:
            total.value -= upper[i * ld + j] * pilot[j]
        pilot[i] = total.value * upper[k * ld + i]
    pilot[0] += shift[k]
    with loop(1, k) as j:
        pilot[0] -= pilot[j] * shift[j]


@vectorized()
def take_residuals(job: Job) -> None:
    """In a panel packed with no shift, replace y by y - X pilot, rounded once, and shift X."""
    k, stride, panel, pilot, shift = job.k, job.stride, job.panel, job.pilot, job.part.shift
    with reading_ahead(job) as fetch, loop(0, job.rows, ROW_STEP) as i:
        rows = [i + r for r in range(0, ROW_STEP, W)]
        targets = [panel.load(k * stride + row) for row in rows]
        bounds = [Var(abs(y) + abs(pilot[0])) for y in targets]
        with loop(1, k) as j:
            for row, bound in zip(rows, bounds, strict=True):
                size = abs(panel.load(j * stride + row))
                bound.value = multiply_add(size, abs(pilot[j]), bound.value)
        sums = [BiasedSum(4.0 * bound.value) for bound in bounds]
        with loop(1, k) as j:
            fetch(2)
            for row, total in zip(rows, sums, strict=True):
                value = panel.load(j * stride + row)
                total.add(value, -pilot[j])
                panel.store(j * stride + row, value - shift[j])
        for row, y, total, bound in zip(rows, targets, sums, bounds, strict=True):
            total.add(y, 1.0)
            total.add(splat(pilot[0]), -1.0)
            panel.store(k * stride + row, total.less(4.0 * bound.value).rounded())


@vectorized()
def restore_target(job: Job) -> None:
    """Turn the sums over r = y - X pilot back into sums over y, in double-double."""
    k, ld, gram, pilot, shift = job.k, job.part.ld, job.part.gram, job.pilot, job.part.shift

    def entry(i: Any, j: Any) -> Pair:
        place = 2 * minimum(i, j) * ld + maximum(i, j)
        return Pair(gram[place], gram[place + ld]).normalised()

    def add_up(start: Pair, term: Any) -> Pair:
        hi, lo = map(Var, start)
        with loop(1, k) as j:
            hi.value, lo.value = Pair(hi.value, lo.value).plus(term(j))
        return two_sum(hi.value, lo.value)

    # Shifted, y = r + constant + X pilot.
    constant = add_up(two_sum(pilot[0], -shift[k]), lambda j: two_product(pilot[j], shift[j]))

    def add_fitted(i: Any) -> None:
        start = entry(i, k).plus(entry(i, 0).times(constant))
        place = 2 * i * ld + k
        gram[place], gram[place + ld] = add_up(start, lambda j: entry(i, j).times_float(pilot[j]))

    add_fitted(k)  # r'y
    with loop(0, k) as i:
        add_fitted(i)  # X'y
    add_fitted(k)  # y'y
