"""Whether a plain float64 Gram matrix is accurate enough."""

from .job import OK, WEAK_COLUMNS, WEAK_TARGET, Job, factor_row_length
from .simd import Var, W, any_lane, lane_numbers, loop, multiply_add, select, vectorized, when
from .tuning import ROW_STEP


@vectorized()
def judge(job: Job, margin: float) -> int:
    """Try the Cholesky factorisation of G - margin * diag(G), less its all-zero columns.

    Success bounds the condition number of the slice at unit norm by about 1 / sqrt(margin).
    Returns OK, WEAK_COLUMNS or WEAK_TARGET, and leaves D L' in `job.scratch`.
    """
    part, k, q = job.part, job.k, job.q
    ld, gram, diagonal = factor_row_length(q), part.gram, part.diagonal
    upper = job.scratch
    inverse_pivots, factors = upper + k * ld, upper + (k + 1) * ld
    verdict = Var(OK)
    with loop(0, k) as i, when(verdict.value == OK):
        with loop(0, i) as earlier:
            factors[earlier] = -upper[earlier * ld + i] * inverse_pivots[earlier]
        with loop(i & -W, q, ROW_STEP) as j:
            places = range(0, ROW_STEP, W)
            sums = [Var(gram.load(2 * i * part.ld + j + c)) for c in places]
            with loop(0, i) as earlier:
                for c, total in zip(places, sums, strict=True):
                    row = upper.load(earlier * ld + j + c)
                    total.value = multiply_add(row, factors[earlier], total.value)
            for c, total in zip(places, sums, strict=True):
                upper.store(i * ld + j + c, select(lane_numbers() + j + c < q, total.value, 0.0))
        pivot = upper[i * ld + i] - margin * diagonal[i]
        inverse_pivots[i] = select(pivot > 0, 1.0 / pivot, 0.0)
        verdict.value = select((pivot > 0) | (diagonal[i] == 0), OK, WEAK_COLUMNS)
    with loop(k, q, W) as j, when(verdict.value == OK):
        left = Var(diagonal.load(j) * (1.0 - margin))
        with loop(0, k) as i:
            row = upper.load(i * ld + j)
            left.value -= row * inverse_pivots[i] * row
        weak = (lane_numbers() + j < q) & ~((left.value > 0) | (diagonal.load(j) == 0))
        verdict.value = select(any_lane(weak), WEAK_TARGET, OK)
    return verdict.value
