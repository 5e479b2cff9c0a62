"""Whether a plain float64 Gram matrix is accurate enough."""

from typing import Any

from ..._jit import (
    Crew,
    Var,
    W,
    any_lane,
    inline,
    kernel,
    lane_numbers,
    loop,
    minimum,
    shared,
    splat,
    vectorized,
)
from ..layout.state_layout import RawState, row_length
from ..solve.blocked_rows import BlockedRows, multiplier_words
from ..solve.plain_elimination import eliminate_block
from ..status import OK, WEAK_COLUMNS, WEAK_TARGET
from ..tuning import PLAIN_SOLVE_BLOCK, STATE_ROWS


def _trial_sizes(k: Any, q: Any) -> dict[str, Any]:
    ld = row_length(q)
    return {"upper": k * ld, "inverse_pivots": ld, "inverse": 0, "multipliers": multiplier_words(k)}


def trial_words(k: Any, q: Any) -> Any:
    return BlockedRows.footprint(_trial_sizes(k, q)) + 8


@shared
@vectorized()
def _copy_rows(number: int, part: RawState, trial: BlockedRows) -> None:
    """Copy one band of the Gram matrix, in float64.

    part   in
    trial  in/out

    Cost: a load and a store for each vector.
    """
    ld, gram, upper = part.ld, part.gram, trial.upper
    with (
        loop(number * STATE_ROWS, minimum((number + 1) * STATE_ROWS, part.k)) as i,
        loop(i & -W, part.q, W) as j,
    ):
        upper.store(i * ld + j, gram.load(2 * i * ld + j))


@inline
def _start_trial(trial: BlockedRows, part: RawState) -> None:
    trial.allot(_trial_sizes(part.k, part.q))
    trial.k, trial.q, trial.step, trial.low = part.k, part.q, part.ld, 0


@vectorized()
def _has_weak_target(part: RawState, margin: float, trial: BlockedRows) -> bool:
    """Whether X's columns leave less than `margin` of some target that is not all zeros.

    part, trial  in

    Cost: 3 k m flops.
    """
    diagonal, upper, pivots, weak = (
        part.diagonal,
        trial.upper,
        trial.inverse_pivots,
        Var(splat(False)),
    )
    with loop(part.k, part.q, W) as j:
        left = Var(diagonal.load(j) * (1.0 - margin))
        with loop(0, part.k) as i:
            row = upper.load(i * part.ld + j)
            left.value -= row * pivots[i] * row
        weak.value |= (lane_numbers() + j < part.q) & ~((left.value > 0) | (diagonal.load(j) == 0))
    return any_lane(weak.value)


@kernel
def judge(part: RawState, margin: float, trial: BlockedRows, crew: Crew) -> int:
    """Try the Cholesky factorisation of G - margin * diag(G), less its all-zero columns.

    Success bounds the condition number of the slice at unit norm by about 1 / sqrt(margin).

    part   in      only the float64 part of its sums
    trial  out     `trial_words` long: the factor, which is whole unless X's columns are weak
    crew   in/out

    Returns OK, WEAK_COLUMNS or WEAK_TARGET. Cost: k^3 / 3 + k^2 m flops.
    """
    _start_trial(trial, part)
    _copy_rows(crew, (part.k + STATE_ROWS - 1) // STATE_ROWS, part, trial)
    for start in range(0, part.k, PLAIN_SOLVE_BLOCK):
        stop = min(start + PLAIN_SOLVE_BLOCK, part.k)
        if not eliminate_block(trial, start, stop, part.diagonal, margin, 0.0, crew):
            return WEAK_COLUMNS
    return WEAK_TARGET if _has_weak_target(part, margin, trial) else OK
