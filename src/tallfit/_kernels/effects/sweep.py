"""The steps of conjugate gradients among the levels, each on one strip of columns.

With D the dummies of the other effects and P the averaging within groups, the matrix is
D'W(I - P)D. It is applied cell by cell, and never formed.
"""

import operator
from functools import reduce
from typing import Any

from ..._jit import Codes, Floats, Ints, Var, loop, splat, vectorized, when
from .strips import STRIP_VARIANTS, STRIP_WIDTHS

#: Up to this many other effects, a cell's codes are read without a loop.
_UNROLLED = 2


def sweep_variant(strip: int, others: int, weighted: bool) -> int:
    return (strip * (_UNROLLED + 1) + (others if others <= _UNROLLED else 0)) * 2 + weighted


@vectorized(variants=STRIP_VARIANTS * (_UNROLLED + 1) * 2)
def sweep(
    variant: int,
    starts: Ints,
    others: Codes,
    count: int,
    weights: Floats,
    shares: Floats,
    v: Floats,
    sums: Floats,
    means: Floats,
    out: Floats,
) -> None:
    """out = D'W(I - P)D v over some groups; plus D'WP z, if the groups' sums of z are given.

    starts, others, weights  in   grouped cells, with `count` codes each
    shares                   in   the inverse of each group's weight
    v, sums                  in
    means                    out  with `sums`: the groups' means of z - D v
    out                      out

    Cost: for each cell and other effect, two gathers and a scattered addition.
    """
    (strip, unrolled), weighted = divmod(variant // 2, _UNROLLED + 1), variant % 2
    width = STRIP_WIDTHS[strip]
    zero = splat(0.0, width)

    def places(c: Any) -> Any:
        if unrolled:
            yield from [others[c * unrolled + f] * width for f in range(unrolled)]
        else:
            with loop(c * count, (c + 1) * count) as entry:
                yield others[entry] * width

    def value(c: Any) -> Any:
        if unrolled:
            return reduce(operator.add, [v.load(place, width) for place in places(c)])
        total = Var(zero)
        for place in places(c):
            total.value += v.load(place, width)
        return total.value

    with loop(0, out.size, width) as i:
        out.store(i, zero)
    with loop(0, starts.size - 1) as group:
        first, last, total = starts[group], starts[group + 1], Var(zero)
        with when((last - first > 1) | (sums.size > 0)):  # a lone cell is its own mean
            with loop(first, last) as c:
                total.value += value(c) * weights[c] if weighted else value(c)
            mean = Var(total.value * shares[group])
            with when(sums.size > 0):
                left = (sums.load(group * width, width) - total.value) * shares[group]
                means.store(group * width, left)
                mean.value = -left
            with loop(first, last) as c:
                gap = (value(c) - mean.value) * weights[c] if weighted else value(c) - mean.value
                for place in places(c):
                    out.store(place, out.load(place, width) + gap)


@vectorized(variants=STRIP_VARIANTS)
def column_dots(variant: int, a: Floats, b: Floats, units: Floats, out: Floats) -> None:
    """The dot product of each column of a with that of b, both times the column's unit.

    a, b, units  in
    out          out

    Cost: four flops for each value.
    """
    width = STRIP_WIDTHS[variant]
    total, unit = Var(splat(0.0, width)), units.load(0, width)
    with loop(0, a.size, width) as i:
        total.value += (a.load(i, width) * unit) * (b.load(i, width) * unit)
    out.store(0, total.value)


@vectorized(variants=STRIP_VARIANTS)
def add_scaled(variant: int, a: Floats, factors: Floats, b: Floats, out: Floats) -> None:
    """out = a + b, with each column of b times its factor.

    a, factors, b  in
    out            out  may be a or b

    Cost: two flops for each value.
    """
    width = STRIP_WIDTHS[variant]
    factor = factors.load(0, width)
    with loop(0, a.size, width) as i:
        out.store(i, a.load(i, width) + factor * b.load(i, width))


@vectorized(variants=STRIP_VARIANTS)
def scale_levels(variant: int, a: Floats, factors: Floats, out: Floats) -> None:
    """out = a, with each row times its factor.

    a, factors  in
    out         out

    Cost: a product for each value.
    """
    width = STRIP_WIDTHS[variant]
    with loop(0, factors.size) as level:
        out.store(level * width, a.load(level * width, width) * factors[level])


@vectorized(variants=STRIP_VARIANTS)
def shift_levels(variant: int, move: Floats, strip: Floats) -> None:
    """Add one row to each of a strip's. NumPy is slow along so short an axis.

    move   in
    strip  in/out

    Cost: an addition for each value.
    """
    width = STRIP_WIDTHS[variant]
    step = move.load(0, width)
    with loop(0, strip.size, width) as i:
        strip.store(i, strip.load(i, width) + step)
