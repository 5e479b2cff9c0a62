"""How badly any given coefficients fit a State's rows."""

import numpy as np

from .._engine.data.state import State
from .ols import least_squares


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
