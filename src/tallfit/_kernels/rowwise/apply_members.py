"""Applying to each row the coefficients of its own member."""

from ..._jit import Floats, Ints, Var, kernel, loop, select, vectorized, when
from ..layout.pairs import Pair, two_product
from ..layout.solution_layout import COEF, REMAINDER, row_start, solution_size
from ..read.pack import INFINITE_GRADE
from ..read.reader import Job
from ..read.walk import load_tile


@vectorized()
def _apply_panel(job: Job, solutions: Floats, members: Ints, residuals: bool, out: Floats) -> None:
    """A compensated dot product, as the terms of an unshifted row may cancel."""
    k, stride, panel, grades = job.k, job.stride, job.panel, job.grades
    with loop(0, job.rows) as i:
        solution = solutions + select(members[i] < 0, 0, members[i]) * solution_size(k, 1)
        rest = solution + row_start(k, 1, 0)
        hi = Var(select(residuals, -panel[k * stride + i], 0.0))
        lo = Var(select(members[i] < 0, float("nan"), rest[REMAINDER]))  # NaN in a blank member too
        with loop(0, k) as j:
            coef = rest[COEF + j]
            term = two_product(select(coef == coef, coef, 0.0), panel[j * stride + i])
            hi.value, lo.value = Pair(hi.value, lo.value).plus(term)
        value = hi.value + lo.value
        out[i] = select(
            grades[i] < INFINITE_GRADE, select(residuals, 0.0 - value, value), float("nan")
        )


@vectorized()
def _blank_outside_span(job: Job, probes: Floats, members: Ints, out: Floats) -> int:
    k, stride, panel, count = job.k, job.stride, job.panel, Var(0)
    with loop(0, job.rows) as i, when(out[i] == out[i]):
        probe = probes + (members[i] * solution_size(k, 1) + row_start(k, 1, COEF))
        product, allowed = Var(0.0), Var(1.0)
        with loop(0, k) as j:
            value = panel[j * stride + i]
            product.value += probe[j] * value
            allowed.value += abs(probe[j] * value) * job.precision[j]
        with when(abs(product.value) > allowed.value):
            out[i] = float("nan")
            count.value += 1
    return count.value


@kernel
def apply_members(
    job: Job, solutions: Floats, probes: Floats, members: Ints, residuals: bool, out: Floats
) -> int:
    """out[i] = row i's fitted value or residual under solution members[i]; NaN if that is -1.

    probes  in  if not empty, the members' probes: a row outside its member's span is NaN too

    Returns how many rows were outside. Cost: about 12 k flops for each row.
    """
    job.limit, outside = out.size, 0
    for row in range(0, out.size, job.panel_rows):
        load_tile(job, row, min(job.panel_rows, out.size - row), 0)
        _apply_panel(job, solutions, members + row, residuals, out + row)
        if probes.size:
            outside += _blank_outside_span(job, probes, members + row, out + row)
    return outside
