"""From a float64 factor to its solution: refined against the State, and checked by probes."""

import math
from typing import Any

from ..._jit import (
    Crew,
    Floats,
    Var,
    W,
    fold,
    inline,
    kernel,
    lane_numbers,
    loop,
    maximum,
    minimum,
    multiply_add,
    select,
    shared,
    splat,
    sqrt,
    to_float,
    vectorized,
    when,
)
from ..layout.pairs import Pair, two_sum
from ..layout.state_layout import SINGLE, Cells, PairCells, RawState, Sums
from .factor_layout import RESIDUAL, VARIANCE, choose_pair
from .substitution import Substitution

#: The relative error that the float64 inverse may show, in the norm of G.
_MOST_ERROR = 2.0**-41
#: A column's variance is off by a few roundings times its inflation, which no probe need show.
_MOST_INFLATION = 2.0**8
#: The inflations' sum bounds that of every direction. Below this, no probe could fail.
_HARMLESS_INFLATION = 2.0**9


class _PlainRows(Substitution):
    def __init__(self, state: RawState, work: Floats, intercept: Any = True) -> None:
        super().__init__(Sums(state, SINGLE), work, splat(intercept).lane(0))

    def coefficients(self, i: Any) -> PairCells:
        """Their lo parts lie close together, so as to touch few pages."""
        return PairCells(self.inverse(i).hi, self.upper(1).lo.skip(i * (self.q - self.k)))

    def gram_entry(self, i: Any, j: Any) -> Pair:
        row, column = minimum(i, j), maximum(i, j)
        both = (self.product(row, column, shifted) for shifted in (True, False))
        return Pair(*(part.lane(0) for part in choose_pair(self.intercept, *both))).normalised()


def _between(j: Any, after: Any, stop: Any) -> Any:
    return (lane_numbers() + j > after) & (lane_numbers() + j < stop)


def _before(j: Any, stop: Any, values: Any) -> Any:
    return select(lane_numbers() + j < stop, values, 0.0)


@vectorized()
def _finish_rows(state: RawState, work: Floats, intercept: bool) -> bool:
    """Sum the variances. Returns whether every column is well clear of the rank rule.

    state  in
    work   in/out

    Cost: 3 k^2 flops.
    """
    rows, is_clear = _PlainRows(state, work, intercept), Var(True)
    rows.rank.set_entry(0, to_float(rows.k - rows.first))
    with loop(rows.first, rows.k) as i:
        inverse_pivot, noise = rows.inverse_pivot.hi.memory[i], Var(splat(0.0))
        with loop(0, i + 1, W) as j:
            weights = _before(j, i + 1, rows.inverse(i).hi.get(j))
            rows.variance.put(j, rows.variance.get(j) + weights * inverse_pivot * weights)
            size = abs(weights) * rows.norm.get(j) * rows.source.precision.get(j)
            noise.value += select(lane_numbers() + j >= rows.first, _before(j, i + 1, size), 0.0)
        is_clear.value &= (inverse_pivot > 0) & (fold(noise.value) * sqrt(inverse_pivot) < 0.5)
    return is_clear.value


@vectorized()
def _apply_inverse(state: RawState, work: Floats, b: Floats, centred: Floats, x: Floats) -> float:
    """x = G^-1 b, by the rows of L^-1 that also give the variances. Returns b'x.

    Their first column carries the shift, so the ones are taken out of b beforehand.

    state, work, b  in
    centred         scratch
    x               in/out  it comes as zeros

    Cost: 2 k^2 flops.
    """
    rows = _PlainRows(state, work)
    k, pivots, sums = rows.k, rows.inverse_pivot.hi.memory, rows.upper(0).hi
    energy, moved = Var(b[0] * pivots[0] * b[0]), Var(splat(0.0))
    with rows.span(0, k) as j:
        centred.store(j, select(_between(j, 0, k), b.load(j) - b[0] * pivots[0] * sums.get(j), 0.0))
    with loop(1, k) as i:
        row, totals = rows.inverse(i).hi, [Var(splat(0.0)) for _ in range(2)]
        with loop(0, i + 1, 2 * W) as j:
            for c, total in zip((j, j + W), totals, strict=True):
                weights = _before(c, i + 1, row.get(c))
                total.value = multiply_add(
                    weights, centred.load(minimum(c, k - 1 & -W)), total.value
                )
        product = fold(totals[0].value + totals[1].value)
        energy.value += product * pivots[i] * product
        with rows.span(0, i + 1) as j:
            x.store(j, multiply_add(row.get(j), product * pivots[i], x.load(j)))
    with rows.span(0, k) as j:
        x.store(j, select(_between(j, 0, k), x.load(j), 0.0))
        moved.value += _before(j, k, sums.get(j)) * x.load(j)
    x[0] = (b[0] - fold(moved.value)) * pivots[0]
    return energy.value


@vectorized(variants=2)
def _subtract_product(
    shifted: int, state: RawState, work: Floats, x: Floats, hi: Floats, lo: Floats
) -> None:
    """(hi, lo) -= G x, in double-double. Afterwards hi is the result, rounded.

    state, work, x  in      x ends with a vector of zeros
    hi, lo          in/out

    Cost: about 12 k^2 flops, and twice that about the origin.
    """
    source = _PlainRows(state, work, bool(shifted))
    with loop(0, source.k) as i:
        own, (across_hi, across_lo) = -x[i], (Var(splat(0.0)), Var(splat(0.0)))
        with source.aligned_span(i + 1, source.k) as j:
            entries = source.product(i, j, bool(shifted)).where(_between(j, i, source.k))
            down = Pair(hi.load(j), lo.load(j)).plus(entries.times_float(own))
            hi.store(j, down.hi)
            lo.store(j, down.lo)
            across = Pair(across_hi.value, across_lo.value).plus(entries.times_float(-x.load(j)))
            across_hi.value, across_lo.value = across
        total = Pair(hi[i], lo[i]).plus(source.gram_entry(i, i).times_float(own))
        total = total.plus(Pair(across_hi.value, across_lo.value).folded())
        hi[i] = total.rounded()


#: Each right-hand side has this many rows of scratch, each as long as the State's.
SIDE_ROWS = 4
_X, _RESIDUAL, _LO, _STEP = range(SIDE_ROWS)
#: Right-hand sides after the targets. One probe is at random, so the weakest directions rule its
#: solution. The other is the column that the rest inflate the most.
_ONES, _RANDOM_PROBE, _WEAKEST_PROBE = range(3)
OTHER_SIDES = 3


@vectorized()
def _sum_fit(state: RawState, work: Floats, intercept: bool, j: int, side: Floats) -> None:
    """Find what column j's refined fit leaves: its sum of squares in hi and lo, and its sum.

    state, work  in
    side         in/out  solved; the three results go to the start of its _LO row

    Cost: 30 k flops.
    """
    rows, ld = _PlainRows(state, work, intercept), state.ld
    x, r, step, out = (side + each * ld for each in (_X, _RESIDUAL, _STEP, _LO))
    own = Pair(*(part.memory[j] for part in rows.residual))
    hi, lo = map(Var, choose_pair(j == 0, rows.gram_entry(0, 0), own))
    total = Var(r[0])
    with loop(0, rows.k) as i:
        product = rows.gram_entry(i, j)
        left = Pair(hi.value, lo.value).plus(product.times_float(-x[i]))
        hi.value, lo.value = left.plus_float(-(x[i] + step[i]) * r[i]).normalised()
        total.value -= step[i] * rows.full_sums.hi.memory[i]
    out[0], out[1], out[2] = hi.value, lo.value, total.value


@inline
def _copy_column(
    state: RawState, work: Floats, intercept: bool, j: int, hi: Floats, lo: Floats
) -> None:
    rows = _PlainRows(state, work, intercept)
    with loop(0, rows.k) as i:
        hi[i], lo[i] = rows.gram_entry(i, j)


@shared
@kernel
def _refine(
    number: int, state: RawState, work: Floats, intercept: bool, weakest: int, sides: Floats
) -> None:
    """Solve for one right-hand side, and for a correction against G in double-double.

    state, work  in
    sides        out  its own rows. A probe's _LO row starts with its squared error, in G's norm.

    Cost: about 16 k^2 flops.
    """
    k, ld, other, random = state.k, state.ld, number - (state.q - state.k), 1
    if intercept and other == _ONES:
        return
    side, diagonal = sides + number * SIDE_ROWS * ld, work + RESIDUAL * ld
    x, hi, lo, step = side + _X * ld, side + _RESIDUAL * ld, side + _LO * ld, side + _STEP * ld
    j, is_probe = 0 if other == _ONES else k + number, other in (_RANDOM_PROBE, _WEAKEST_PROBE)
    for i in range(SIDE_ROWS * ld):
        side[i] = 0.0
    for i in range(k if is_probe else 0):
        random = random * 6364136223846793005 + 1442695040888963407
        share = (random >> 11) * 2.0**-52 if other == _RANDOM_PROBE else 1.0 * (i == weakest)
        hi[i] = share * math.sqrt(diagonal[i])
    if not is_probe:
        _copy_column(state, work, intercept, j, hi, lo)
    energy = _apply_inverse(state, work, hi, step, x)
    _subtract_product(int(intercept), state, work, x, hi, lo)
    for i in range(ld):
        step[i] = 0.0
    error = _apply_inverse(state, work, hi, lo, step) / energy
    if is_probe:
        lo[0] = error
    else:
        _sum_fit(state, work, intercept, j, side)


@vectorized()
def _book_targets(state: RawState, work: Floats, intercept: bool, sides: Floats) -> bool:
    """Leave the workspace as `substitute` would. False if a target is fitted all but exactly.

    state, sides  in
    work          in/out

    Cost: 6 k m flops.
    """
    rows, ld, is_inexact = _PlainRows(state, work), state.ld, Var(True)

    def results(number: Any) -> list[Floats]:
        return [sides + (number * SIDE_ROWS + each) * ld for each in (_X, _STEP, _LO)]

    with when(~intercept):
        with rows.span(0, rows.k) as j:
            rows.inverse(0).lo.put(j, splat(0.0))
        x, step, left = results(rows.q - rows.k + _ONES)
        with loop(1, rows.k) as i:
            rows.inverse(0).set_entry(i, two_sum(-x[i], -step[i]))
        rows.inverse(0).set_entry(0, Pair(left[0], left[1]))
    with loop(rows.k, rows.q) as j:
        x, step, left = results(j - rows.k)
        with loop(0, rows.k) as i:
            rows.coefficients(i).set_entry(j, two_sum(x[i], step[i]))
        is_inexact.value &= left[0] > 2.0**-60 * rows.residual.hi.memory[j]
        rows.residual.set_entry(j, Pair(left[0], left[1]))
        with when(~intercept):
            rows.upper(0).set_entry(j, Pair(left[2], 0.0))
    return is_inexact.value


@kernel
def refine_targets(
    state: RawState, work: Floats, intercept: bool, sides: Floats, crew: Crew
) -> bool:
    """Solve for every target. Returns False if the float64 factor cannot keep the promise.

    state  in
    work   in/out   from `factor_plainly`; afterwards as `report_solution` needs it
    sides  scratch  for m + OTHER_SIDES right-hand sides
    crew   in/out

    Cost: `_refine` for each of those.
    """
    m, ld, weakest = state.q - state.k, state.ld, 1
    if not _finish_rows(state, work, intercept):
        return False
    variance, diagonal = work + VARIANCE * ld, work + RESIDUAL * ld
    total = variance[1] * diagonal[1]
    for i in range(2, state.k):
        total += variance[i] * diagonal[i]
        if variance[i] * diagonal[i] > variance[weakest] * diagonal[weakest]:
            weakest = i
    if variance[weakest] * diagonal[weakest] > _MOST_INFLATION:
        return False
    others = _RANDOM_PROBE if total < _HARMLESS_INFLATION else OTHER_SIDES
    _refine(crew, m + others, state, work, intercept, weakest, sides)
    for probe in range(_RANDOM_PROBE, others):
        if not sides[((m + probe) * SIDE_ROWS + _LO) * ld] <= _MOST_ERROR**2:
            return False
    return _book_targets(state, work, intercept, sides)


@vectorized()
def report_solution(state: RawState, work: Floats, intercept: bool, out: Floats) -> None:
    """The last step of `substitute`.

    state  in
    work   in/out  from `refine_targets`
    out    out     as for `substitute`

    Cost: about 30 k m flops.
    """
    rows = _PlainRows(state, work, intercept)
    rows.report(Cells(out, SINGLE), rows.spans_constant())
