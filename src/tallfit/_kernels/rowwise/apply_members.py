"""Applying to each row the coefficients of its own member."""

from ..._jit import Floats, Ints, Var, kernel, loop, select, vectorized, when
from ..layout.pairs import Pair, two_product
from ..layout.panel import Panel
from ..layout.solution_layout import COEF, REMAINDER, row_start, solution_size
from ..read.notes import INFINITE_GRADE, Notes
from ..read.reader import Reader
from ..read.walk import Walk, load_tile


@vectorized()
def _apply_panel(
    panel: Panel, notes: Notes, solutions: Floats, members: Ints, residuals: bool, out: Floats
) -> None:
    """A compensated dot product, as the terms of an unshifted row may cancel.

    panel, notes, solutions, members  in
    out                               out  one value for each of the panel's rows

    Cost: 10 k flops for each row.
    """
    k, stride, values, grades = panel.k, panel.stride, panel.values, notes.grades
    with loop(0, panel.rows) as i:
        solution = solutions + select(members[i] < 0, 0, members[i]) * solution_size(k, 1)
        rest = solution + row_start(k, 1, 0)
        hi = Var(select(residuals, -values[k * stride + i], 0.0))
        lo = Var(select(members[i] < 0, float("nan"), rest[REMAINDER]))  # NaN in a blank member too
        with loop(0, k) as j:
            coef = rest[COEF + j]
            term = two_product(select(coef == coef, coef, 0.0), values[j * stride + i])
            hi.value, lo.value = Pair(hi.value, lo.value).plus(term)
        value = hi.value + lo.value
        out[i] = select(
            grades[i] < INFINITE_GRADE, select(residuals, 0.0 - value, value), float("nan")
        )


@vectorized()
def _blank_outside_span(
    reader: Reader, panel: Panel, probes: Floats, members: Ints, out: Floats
) -> int:
    """Make NaN of each row that fails its member's probe. Returns how many do.

    reader, panel, probes, members  in
    out                             in/out

    Cost: 5 k flops for each row.
    """
    k, stride, values, count = panel.k, panel.stride, panel.values, Var(0)
    with loop(0, panel.rows) as i, when(out[i] == out[i]):
        probe = probes + (members[i] * solution_size(k, 1) + row_start(k, 1, COEF))
        product, allowed = Var(0.0), Var(1.0)
        with loop(0, k) as j:
            value = values[j * stride + i]
            product.value += probe[j] * value
            allowed.value += abs(probe[j] * value) * reader.precision[j]
        with when(abs(product.value) > allowed.value):
            out[i] = float("nan")
            count.value += 1
    return count.value


@kernel
def apply_members(
    walk: Walk, solutions: Floats, probes: Floats, members: Ints, residuals: bool, out: Floats
) -> int:
    """Find row i's fitted value or residual under solution members[i]; NaN if that is -1.

    walk                in/out  of one target, and of rows that have been checked
    solutions, members  in
    probes              in      if not empty, a row outside its member's span is NaN too
    out                 out     its size is the number of rows

    Returns how many rows were outside. Cost: about 10 k flops for each row.
    """
    panel, walk.prefetcher.limit, outside = walk.panel, out.size, 0
    for row in range(0, out.size, panel.capacity):
        load_tile(walk, row, min(panel.capacity, out.size - row), 0)
        _apply_panel(panel, walk.notes, solutions, members + row, residuals, out + row)
        if probes.size:
            outside += _blank_outside_span(walk.reader, panel, probes, members + row, out + row)
    return outside
