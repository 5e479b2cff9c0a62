"""Keeping a slice plain when R² is high: sum y - X pilot in place of y, then change back."""

from typing import Any

from ..._jit import (
    Crew,
    Floats,
    Var,
    W,
    kernel,
    loop,
    maximum,
    minimum,
    multiply_add,
    splat,
    vectorized,
)
from ..layout.pairs import BiasedSum, Pair, two_product, two_sum
from ..layout.panel import Panel
from ..layout.state_layout import RawState
from ..read.prefetch import Prefetcher, reading_ahead
from ..solve.blocked_rows import BlockedRows
from ..tuning import ROW_STEP
from .judge import judge
from .shifts import balance_for


@vectorized()
def _substitute(part: RawState, trial: BlockedRows, pilot: Floats) -> None:
    """The back substitution of `find_pilot`.

    part   in
    trial  in   its factor, from `judge` with no margin
    pilot  out

    Cost: k^2 flops.
    """
    k, ld, shift, upper = part.k, trial.step, part.shift, trial.upper
    left = Var(part.diagonal[k])
    with loop(0, k) as step:
        i = k - 1 - step
        total = Var(upper[i * ld + k])
        left.value -= total.value * trial.inverse_pivots[i] * total.value
        with loop(i + 1, k) as j:
            total.value -= upper[i * ld + j] * pilot[j]
        pilot[i] = total.value * trial.inverse_pivots[i]
    pilot[k] = balance_for(left.value / part.gram[0])
    pilot[0] += shift[k]
    with loop(1, k) as j:
        pilot[0] -= pilot[j] * shift[j]


@kernel
def find_pilot(part: RawState, trial: BlockedRows, pilot: Floats, crew: Crew) -> None:
    """Solve for rough coefficients of the one target, on the unshifted columns.

    part   in
    trial  scratch  as for `judge`
    pilot  out      k values, and then the balance of their residuals
    crew   in/out

    Cost: that of `judge`.
    """
    judge(part, 0.0, trial, crew)
    _substitute(part, trial, pilot)


@vectorized()
def take_residuals(
    panel: Panel, prefetcher: Prefetcher, pilot: Floats, shift: Floats, balance: Floats
) -> None:
    """Replace y by y - X pilot, rounded once, shift X, and balance both.

    panel                  in/out  packed with no shift
    prefetcher             in/out
    pilot, shift, balance  in

    Cost: seven operations for each vector of values.
    """
    k, stride, values = panel.k, panel.stride, panel.values
    with reading_ahead(prefetcher) as fetch, loop(0, panel.rows, ROW_STEP) as i:
        rows = [i + r for r in range(0, ROW_STEP, W)]
        targets = [values.load(k * stride + row) for row in rows]
        bounds = [Var(abs(y) + abs(pilot[0])) for y in targets]
        with loop(1, k) as j:
            for row, bound in zip(rows, bounds, strict=True):
                size = abs(values.load(j * stride + row))
                bound.value = multiply_add(size, abs(pilot[j]), bound.value)
        sums = [BiasedSum(4.0 * bound.value) for bound in bounds]
        with loop(1, k) as j:
            fetch(2)
            for row, total in zip(rows, sums, strict=True):
                value = values.load(j * stride + row)
                total.add(value, -pilot[j])
                values.store(
                    j * stride + row, multiply_add(value, balance[j], -shift[j] * balance[j])
                )
        for row, y, total, bound in zip(rows, targets, sums, bounds, strict=True):
            total.add(y, 1.0)
            total.add(splat(pilot[0]), -1.0)
            values.store(k * stride + row, total.less(4.0 * bound.value).rounded() * balance[k])


@vectorized()
def restore_target(part: RawState, pilot: Floats) -> None:
    """Turn the sums over r = y - X pilot back into sums over y, in double-double.

    part   in/out
    pilot  in

    Cost: about 12 k^2 flops.
    """
    k, ld, gram, shift = part.k, part.ld, part.gram, part.shift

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
