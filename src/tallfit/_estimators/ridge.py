"""Ridge regression, from a State's sums alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._engine.data.state import State
from .._engine.passes.threads import run_each
from .._kernels import tuning
from .minimum_norm import minimum_norm
from .ols import least_squares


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
    is_shared = not tuning.is_worth_sharing_solve(state.k, state.schema.m)

    def solve(alpha: float) -> tuple[np.ndarray, float]:
        sums = given.penalised(alpha) if alpha else state
        estimate = least_squares(sums, intercept, 1 if is_shared else threads)
        shrunk = np.nansum((estimate.unit_stderr[int(intercept) :] * np.sqrt(alpha)) ** 2)
        return minimum_norm(estimate, intercept), max(float(estimate.rank - shrunk), intercept)

    is_long = (
        len(alphas) * tuning.member_nanoseconds(state.k, state.schema.m) > tuning.INLINE_NANOSECONDS
    )
    coef, df = zip(*run_each(solve, alphas, threads if is_shared and is_long else 1), strict=True)
    return RidgePath(np.array(coef), np.array(df, float))


class Misfit:
    """The residual norms that any slopes would leave in a State's rows.

    They are put together from orthogonal parts: expanding the square would lose half the digits.
    """

    def __init__(self, state: State, threads: int | None) -> None:
        estimate = least_squares(state.unrounded(), True, threads)
        self._state, self._least = state, np.atleast_1d(estimate.residual_norm)
        self._triangle, self._effects = estimate.basis.triangle[1:], estimate.basis.effects[1:]

    def norms(self, slopes: np.ndarray, through: State | None) -> np.ndarray:
        """alphas x targets, of fits that pass `through` a State's mean, or else the origin.

        slopes  alphas x p x targets
        """
        state, p = self._state, self._state.schema.p
        means = state.means_from(through) if through else state.means()
        at_mean = (means[p:] - means[:p] @ slopes) * state.root_total_weight
        parts = self._effects[:, None] - np.tensordot(self._triangle, slopes, (1, 1))
        unit = np.abs(parts).max(axis=0, initial=np.finfo(float).tiny)
        return np.hypot(np.hypot(self._least, at_mean), np.linalg.norm(parts / unit, axis=0) * unit)
