"""Applying to each row the coefficients of its own member."""

from typing import Any

from ..._jit import (
    Floats,
    Ints,
    Var,
    W,
    any_lane,
    either,
    kernel,
    lane_numbers,
    loop,
    maximum,
    multiply_add,
    select,
    splat,
    sqrt,
    transpose,
    vectorized,
    when,
)
from ..layout.pairs import BiasedSum
from ..layout.panel import Panel, tile_count
from ..layout.solution_layout import COEF, REMAINDER, SIGMA
from ..layout.state_layout import RawState
from ..read.checksum import book_rows
from ..read.reader import Reader
from ..read.walk import Walk, load_unchecked, only_read

NAN = float("nan")
#: Terms that are no larger than this many times a row's noise are summed plainly.
_PLAIN_SIZE = 64.0
#: What is found: fitted values, residuals, or the values of forms that take no targets.
FITTED, RESIDUALS, FORMS = range(3)


def _outputs(panel: Panel, what: int, width: Any) -> tuple[Any, Any]:
    """Those that the tile in hand serves."""
    if what == FORMS:
        return 0, select(panel.begin == 0, width, 0)
    return panel.offset, panel.end + panel.offset - panel.k


@vectorized(variants=3)
def _apply_tile(
    what: int,
    panel: Panel,
    weighted: int,
    values: Floats,
    width: int,
    centres: Floats,
    members: Ints,
    out: Floats,
) -> None:
    """A dot product, which is compensated where the terms of an unshifted row may cancel.

    A value that is not finite, in X, the weights or an output's own target, makes it NaN.

    panel, members  in
    values          in   for each member, the rows by target of a solution with `width` targets,
                         in which only the intercept may be NaN for being aliased
    centres         in   if not empty, k values for each member, to be taken from its rows first
    out             out  `width` values for each row

    Cost: 3 k operations for each row and vector of outputs, and 4 k more if compensated.
    """
    k, stride, columns = panel.k, panel.stride, panel.values
    start, stop = _outputs(panel, what, width)
    with loop(0, panel.rows) as i:
        member, weight = maximum(members[i], 0), select(weighted != 0, columns[i], 1.0)
        root_weight = select(weight > 0, sqrt(weight), NAN)
        spoiler = select(members[i] < 0, NAN, weight - weight)
        own, results = values + member * (COEF + k) * width, out + i * width
        with loop(start, stop, W) as t:
            constant = own.load(COEF * width + t)
            constant = select(constant == constant, constant, 0.0)

            def term(j: Any) -> tuple[Any, Any]:
                x = Var(columns[j * stride + i])
                if what == FORMS:
                    with when(centres.size > 0):
                        x.value -= centres[member * k + j]
                return own.load((COEF + j) * width + t), splat(x.value)

            hi, lo, bound = Var(constant), Var(splat(0.0)), Var(abs(constant))
            with loop(1, k) as j:
                coef, x = term(j)
                hi.value = multiply_add(coef, x, hi.value)
                bound.value = multiply_add(abs(coef), abs(x), bound.value)
            noise = own.load(SIGMA * width + t) * _PLAIN_SIZE
            is_plain = (bound.value * root_weight <= noise) | (lane_numbers() + t >= stop)
            with when(any_lane(~is_plain) | (what == FORMS)):
                total = BiasedSum(4.0 * bound.value)
                total.add(constant, 1.0)
                with loop(1, k) as j:
                    total.add(*term(j))
                hi.value, lo.value = total.less(4.0 * bound.value)
            lo.value += own.load(REMAINDER * width + t) + spoiler  # NaN in a blank member too
            result = hi.value + lo.value
            if what != FORMS:
                targets = columns + ((k + t - start) * stride + i)
                (y,) = transpose([targets.load(lane * stride, 1) for lane in range(W)])
                result = (y - hi.value) - lo.value if what == RESIDUALS else result
                result += y - y
            for is_whole in either(t + W <= stop):
                if is_whole:
                    results.store(t, result)
                    continue
                with loop(t, stop) as last:
                    results[last] = result.lane(last - t)


@vectorized()
def _blank_outside_span(
    reader: Reader, panel: Panel, probes: Floats, probed: Ints, members: Ints, out: Floats
) -> int:
    """Make NaN of each result whose row fails its probe. Returns how many rows have such a one.

    reader, panel, members  in
    probes, probed          in      for each output, where those of its members begin in `probes`
    out                     in/out

    Cost: 5 k flops for each row and run of outputs that share their probes.
    """
    k, stride, width, count = panel.k, panel.stride, probed.size, Var(0)
    with loop(0, panel.rows) as i, when(members[i] >= 0):
        tested, fails, is_blanked = Var(-1), Var(False), Var(False)
        with loop(0, width) as t:
            with when(probed[t] != tested.value):
                probe, tested.value = probes + (probed[t] + members[i] * k), probed[t]
                product, allowed = Var(probe[0]), Var(1.0 + abs(probe[0]) * reader.precision[0])
                with loop(1, k) as j:
                    term = probe[j] * panel.values[j * stride + i]
                    product.value += term
                    allowed.value += abs(term) * reader.precision[j]
                fails.value = abs(product.value) > allowed.value
            with when(fails.value & (out[i * width + t] == out[i * width + t])):
                out[i * width + t], is_blanked.value = NAN, True
        count.value += select(is_blanked.value, 1, 0)
    return count.value


@kernel
def apply_members(
    walk: Walk,
    what: int,
    values: Floats,
    centres: Floats,
    probes: Floats,
    probed: Ints,
    members: Ints,
    out: Floats,
    tally: RawState,
) -> int:
    """Find row i's results under member members[i]; NaN if that is -1.

    walk                      in/out
    values, centres, members  in      as for `_apply_tile`; a vector may be read past the values
    probes, probed            in      if there are probes, a row outside its member's span is NaN
    out                       out
    tally                     in/out  only its count of rows and its checksum mean anything

    Returns how many rows were outside; if cancelled, it returns early. Cost: `_apply_tile`'s.
    """
    panel, rows, width, outside = walk.panel, members.size, probed.size, 0
    only_read(walk, rows)
    for row in range(0, rows, panel.capacity):
        if walk.cancelled[0]:
            break
        own, results = members + row, out + row * width
        for tile in range(tile_count(panel)):
            load_unchecked(walk, row, min(panel.capacity, rows - row), tile)
            _apply_tile(what, panel, walk.reader.weighted, values, width, centres, own, results)
        if probes.size:
            outside += _blank_outside_span(walk.reader, panel, probes, probed, own, results)
        book_rows(walk.notes, panel.rows, tally)
    return outside
