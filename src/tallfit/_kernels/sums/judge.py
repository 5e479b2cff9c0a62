"""Whether a plain float64 Gram matrix is accurate enough."""

from typing import Any

from ..._jit import (
    Floats,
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
from ..layout.state_layout import RawState, row_length
from ..status import OK, WEAK_COLUMNS, WEAK_TARGET
from ..tuning import JUDGE_ROWS, ROW_STEP


def trial_row_length(q: Any) -> Any:
    """A whole tile may overrun."""
    return row_length(q) + ROW_STEP


def trial_words(k: Any, q: Any) -> Any:
    """k rows of D L', then the diagonal of D^-1, then scratch."""
    return (k + 1 + JUDGE_ROWS) * trial_row_length(q)


@vectorized()
def judge(part: RawState, margin: float, upper: Floats) -> int:
    """Try the Cholesky factorisation of G - margin * diag(G), less its all-zero columns.

    Success bounds the condition number of the slice at unit norm by about 1 / sqrt(margin).

    part   in   only the float64 part of its sums
    upper  out  `trial_words` long: the factor, which is whole unless X's columns are weak

    Returns OK, WEAK_COLUMNS or WEAK_TARGET. Cost: k^3 / 3 + k^2 m flops.
    """
    k, q = part.k, part.q
    ld, gram, diagonal = trial_row_length(q), part.gram, part.diagonal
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
