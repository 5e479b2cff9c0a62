"""Ridge regression, from a State's sums alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._engine.data.state import State
from .._engine.passes.threads import run_each
from .._kernels import tuning
from .minimum_norm import minimum_norm
from .ols import least_squares

#: Below this share of the largest column, the root of a penalty leaves the sums' rounding to divide
#: an effect among dependent columns. Any penalty would divide it as the least norm does.
_SLIGHT = 2.0**-26


class RidgePath(NamedTuple):
    """For each alpha: coefficients x targets, and the trace of the hat matrix."""

    coef: np.ndarray
    df: np.ndarray


def ridge_path(
    state: State, intercept: bool, alphas: Sequence[float], threads: int | None
) -> RidgePath:
    """Each is least squares on the penalised sums, and so is as accurate.

    A column is aliased there only if alpha is lost in its rounding, and then the limit serves.
    """
    given = state.unrounded()
    # The threads share each solve, or else take an alpha each.
    shares_solve = tuning.is_worth_sharing_solve(state.k, state.schema.m)

    with np.errstate(all="ignore"):
        slight = (_SLIGHT * state.norms()[: state.schema.p].max(initial=0.0)) ** 2
    has_slight = any(0 < alpha < slight for alpha in alphas)
    plain = least_squares(given, intercept, threads) if has_slight else None

    def solve(alpha: float) -> tuple[np.ndarray, float]:
        sums = given.penalised(alpha) if alpha else state
        estimate = least_squares(sums, intercept, threads if shares_solve else 1)
        shrunk = np.nansum((estimate.unit_stderr[int(intercept) :] * np.sqrt(alpha)) ** 2)
        coef, df = minimum_norm(estimate, intercept), max(float(estimate.rank - shrunk), intercept)
        if plain and 0 < alpha < slight:
            return minimum_norm(plain, intercept, coef), min(df, float(plain.rank))
        return coef, df

    is_long = (
        len(alphas) * tuning.member_nanoseconds(state.k, state.schema.m) > tuning.INLINE_NANOSECONDS
    )
    alpha_threads = threads if is_long and not shares_solve else 1
    coef, df = zip(*run_each(solve, alphas, alpha_threads), strict=True)
    return RidgePath(np.array(coef), np.array(df, float))
