"""Applying to each row the coefficients of its own member."""

from .job import Job
from .pack import NAN_GRADE
from .pairs import Pair, two_product
from .panels import load_tile
from .simd import Floats, Ints, Var, kernel, loop, select, vectorized
from .solution import COEF, REMAINDER, row_start, solution_size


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
        out[i] = select(grades[i] < NAN_GRADE, select(residuals, 0.0 - value, value), float("nan"))


@kernel
def apply_members(
    job: Job, start: int, stop: int, solutions: Floats, members: Ints, residuals: bool, out: Floats
) -> None:
    """out[i] = row i's fitted value or residual under solution members[i]; NaN if that is -1."""
    job.limit = stop
    for row in range(start, stop, job.panel_rows):
        load_tile(job, row, min(job.panel_rows, stop - row), 0)
        _apply_panel(job, solutions, members + row, residuals, out + row)
