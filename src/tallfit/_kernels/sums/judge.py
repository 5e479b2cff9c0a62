"""Whether a plain float64 Gram matrix is accurate enough."""

from typing import Any

from ..._jit import (
    Var,
    W,
    any_lane,
    lane_numbers,
    loop,
    minimum,
    multiply_add,
    select,
    vectorized,
    when,
)
from ..read.reader import OK, WEAK_COLUMNS, WEAK_TARGET, Job, factor_row_length
from ..tuning import JUDGE_ROWS, ROW_STEP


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

    def load_rows(rows: list[Any], source: Any, step: Any, start: Any, stop: Any) -> None:
        """Rows of `upper` = those of `source`, less their share of settled rows start..stop."""
        with loop(start, stop) as earlier:
            for number, i in enumerate(rows):
                factors[number * ld + earlier] = -upper[earlier * ld + i] * inverse_pivots[earlier]
        with loop(rows[0] & -W, q, ROW_STEP) as j:
            places = range(0, ROW_STEP, W)
            sums = [[Var(source.load(i * step + j + c)) for c in places] for i in rows]
            with loop(start, stop) as earlier:
                settled = [upper.load(earlier * ld + j + c) for c in places]
                for number, own in enumerate(sums):
                    for row, total in zip(settled, own, strict=True):
                        total.value = multiply_add(row, factors[number * ld + earlier], total.value)
            for i, own in zip(rows, sums, strict=True):
                for c, total in zip(places, own, strict=True):
                    upper.store(
                        i * ld + j + c, select(lane_numbers() + j + c < q, total.value, 0.0)
                    )

    with loop(0, k, JUDGE_ROWS) as first, when(verdict.value == OK):
        load_rows(
            [minimum(first + each, k - 1) for each in range(JUDGE_ROWS)],
            gram,
            2 * part.ld,
            0,
            first,
        )
        with loop(first, minimum(first + JUDGE_ROWS, k)) as i:
            load_rows([i], upper, ld, first, i)
            pivot = upper[i * ld + i] - margin * diagonal[i]
            inverse_pivots[i] = select(pivot > 0, 1.0 / pivot, 0.0)
            verdict.value = select((pivot > 0) | (diagonal[i] == 0), verdict.value, WEAK_COLUMNS)
    with loop(k, q, W) as j, when(verdict.value == OK):
        left = Var(diagonal.load(j) * (1.0 - margin))
        with loop(0, k) as i:
            row = upper.load(i * ld + j)
            left.value -= row * inverse_pivots[i] * row
        weak = (lane_numbers() + j < q) & ~((left.value > 0) | (diagonal.load(j) == 0))
        verdict.value = select(any_lane(weak), WEAK_TARGET, OK)
    return verdict.value
