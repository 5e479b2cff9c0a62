"""From a float64 factor to its solution: refined against the State, and checked by probes."""

from typing import Any

from ..._jit import (
    Floats,
    Var,
    W,
    fold,
    kernel,
    lane_numbers,
    loop,
    select,
    splat,
    sqrt,
    to_float,
    vectorized,
)
from ..layout.pairs import Pair, two_sum
from ..layout.state_layout import SINGLE, RawState, Sums
from ..layout.words import copy_words
from .factor_layout import VARIANCE, FactorRows

#: The relative error that the float64 inverse may show, in the norm of G.
_MOST_ERROR = 2.0**-41
#: A column's variance is off by a few roundings times its inflation, which no probe need show.
_MOST_INFLATION = 2.0**8


def _factor_rows(state: RawState, work: Floats) -> FactorRows:
    return FactorRows(Sums(state, SINGLE), work, splat(True).lane(0))


def _before(j: Any, stop: Any, values: Any) -> Any:
    return select(lane_numbers() + j < stop, values, 0.0)


@vectorized()
def _finish_rows(state: RawState, work: Floats) -> bool:
    """Sum the variances. Returns whether every column is well clear of the rank rule.

    state  in
    work   in/out

    Cost: 3 k^2 flops.
    """
    rows, is_clear = _factor_rows(state, work), Var(True)
    rows.rank.set_entry(0, to_float(rows.k))
    with loop(0, rows.k) as i:
        inverse_pivot, noise = rows.inverse_pivot.hi.memory[i], Var(splat(0.0))
        with loop(0, i + 1, W) as j:
            weights = _before(j, i + 1, rows.inverse(i).hi.get(j))
            rows.variance.put(j, rows.variance.get(j) + weights * inverse_pivot * weights)
            size = abs(weights) * rows.norm.get(j) * rows.source.precision.get(j)
            noise.value += _before(j, i + 1, size)
        is_clear.value &= fold(noise.value) * sqrt(inverse_pivot) < 0.5
    return is_clear.value


@vectorized()
def _apply_inverse(state: RawState, work: Floats, x: Floats) -> float:
    """x = G^-1 x. Returns the dot product of x before and after.

    state, work  in
    x            in/out  k values, and a vector of zeros

    Cost: 2 k^2 flops.
    """
    rows, energy = _factor_rows(state, work), Var(0.0)
    k, pivots = rows.k, rows.inverse_pivot.hi.memory
    with loop(0, k) as p:
        share = x[p] * pivots[p]
        energy.value += share * x[p]
        with loop(p + 1, k, W) as j:
            x.store(j, x.load(j) - _before(j, k, rows.upper(p).hi.get(j)) * share)
    with loop(0, k) as step:
        p, total = k - 1 - step, Var(splat(0.0))
        with loop(p + 1, k, W) as j:
            total.value += _before(j, k, rows.upper(p).hi.get(j)) * x.load(j)
        x[p] = (x[p] - fold(total.value)) * pivots[p]
    return energy.value


@vectorized()
def _subtract_product(state: RawState, x: Floats, hi: Floats, lo: Floats) -> None:
    """(hi, lo) -= G x, in double-double. Afterwards hi is the result, rounded.

    state, x  in      x ends with a vector of zeros
    hi, lo    in/out

    Cost: about 12 k^2 flops.
    """
    source = Sums(state, SINGLE)
    with loop(0, source.k) as i:
        own, (across_hi, across_lo) = -x[i], (Var(splat(0.0)), Var(splat(0.0)))
        with loop(i + 1, source.k, W) as j:
            entries = source.gram(i).get(j).where(lane_numbers() + j < source.k)
            down = Pair(hi.load(j), lo.load(j)).plus(entries.times_float(own))
            hi.store(j, down.hi)
            lo.store(j, down.lo)
            across = Pair(across_hi.value, across_lo.value).plus(entries.times_float(-x.load(j)))
            across_hi.value, across_lo.value = across
        diagonal = Pair(state.diagonal[i], state.diagonal[state.ld + i])
        total = Pair(hi[i], lo[i]).plus(diagonal.times_float(own))
        for lane in range(W):
            total = total.plus(Pair(across_hi.value.lane(lane), across_lo.value.lane(lane)))
        hi[i] = total.rounded()


@vectorized()
def _book_target(state: RawState, work: Floats, j: int, x: Floats, r: Floats, step: Floats) -> bool:
    """Make x + step the coefficients of column j. Returns whether it is not fitted all but exactly.

    state, x, step  in
    r               in      X'y - G x
    work            in/out

    Cost: 30 k flops.
    """
    rows, ld = _factor_rows(state, work), state.ld
    hi, lo = Var(state.diagonal[j]), Var(state.diagonal[ld + j])
    with loop(0, rows.k) as i:
        product = Pair(state.gram[2 * i * ld + j], state.gram[(2 * i + 1) * ld + j])
        left = Pair(hi.value, lo.value).plus(product.times_float(-x[i]))
        hi.value, lo.value = left.plus_float(-(x[i] + step[i]) * r[i]).normalised()
        rows.inverse(i).set_entry(j, two_sum(x[i], step[i]))
    rows.residual.set_entry(j, Pair(hi.value, lo.value))
    return hi.value > 2.0**-60 * state.diagonal[j]


@kernel
def _refine(
    state: RawState, work: Floats, x: Floats, hi: Floats, lo: Floats, step: Floats
) -> float:
    """Solve for one right-hand side. Returns the squared relative error of x, in the norm of G.

    state, work  in
    hi, lo       in/out  the right-hand side; hi becomes the residual of x
    x, step      out     zeroed; the solution, and its correction

    Cost: about 16 k^2 flops.
    """
    copy_words(x, hi, state.k)
    energy = _apply_inverse(state, work, x)
    _subtract_product(state, x, hi, lo)
    copy_words(step, hi, state.k)
    return _apply_inverse(state, work, step) / energy


@kernel
def refine_targets(state: RawState, work: Floats, scratch: Floats) -> bool:
    """Solve for every target. Returns False if the float64 factor cannot keep the promise.

    Two more right-hand sides probe it. One is at random, so the weakest directions rule its
    solution. The other is the column that the rest inflate the most.

    state    in
    work     in/out   from `settle_rows`; afterwards as `report_solution` needs it
    scratch  scratch  four of the State's rows

    Cost: `_refine` for each target and probe.
    """
    k, q, ld, random = state.k, state.q, state.ld, 1
    x, hi, lo, step = scratch, scratch + ld, scratch + 2 * ld, scratch + 3 * ld
    if not _finish_rows(state, work):
        return False
    variance, weakest = work + VARIANCE * ld, 1
    for i in range(2, k):
        if variance[i] * state.diagonal[i] > variance[weakest] * state.diagonal[weakest]:
            weakest = i
    if variance[weakest] * state.diagonal[weakest] > _MOST_INFLATION:
        return False
    for j in range(q + 1, k - 1, -1):
        for i in range(4 * ld):
            scratch[i] = 0.0
        for i in range(k):
            random = random * 6364136223846793005 + 1442695040888963407
            if j < q:
                hi[i], lo[i] = state.gram[2 * i * ld + j], state.gram[(2 * i + 1) * ld + j]
            else:
                share = (random >> 11) * 2.0**-52 if j == q else 1.0 * (i == weakest)
                hi[i] = share * state.diagonal[i] ** 0.5
        error = _refine(state, work, x, hi, lo, step)
        if not (error <= _MOST_ERROR**2 if j >= q else _book_target(state, work, j, x, hi, step)):
            return False
    return True
