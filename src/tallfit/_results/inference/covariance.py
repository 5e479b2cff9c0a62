"""The covariance of the effects Q'y, from which that of any estimate follows."""

from typing import Any, NamedTuple

import numpy as np

from ..._engine.passes.later_pass import multiply
from ..._estimators.estimate import Estimate
from ..statistics import df_tests, quietly


class Covariance(NamedTuple):
    """sigma² times `meat`, in the fit's Basis.

    meat       targets x k x k; None is the identity, as for constant variance
    df         the degrees of freedom of t and F tests
    noise      targets x k: what rounding could add to the spread of a direction, along each axis
    undefined  unit vectors, one for each row of leverage one that was left out
    """

    label: str
    df: float
    meat: np.ndarray | None = None
    noise: Any = None
    undefined: np.ndarray | None = None

    @classmethod
    def own(cls, estimate: Estimate) -> "Covariance | None":
        """That which an Estimate has by its nature; None if it is the classical one."""
        if (meat := estimate.meat) is None:
            return None
        df, noise = float(df_tests(estimate)), np.zeros((1, len(meat)))
        return cls("discounted", df, meat[None], noise, estimate.undefined_axes)

    def of_target(self, target: int) -> "Covariance":
        if self.meat is None:
            return self
        return self._replace(
            meat=self.meat[target : target + 1], noise=self.noise[target : target + 1]
        )

    def _rounding(self, directions: np.ndarray) -> np.ndarray:
        """targets x directions: the variances that cannot be told from zero."""
        return (self.noise @ np.abs(directions).T) ** 2

    def _is_defined(self, directions: np.ndarray) -> np.ndarray:
        if self.undefined is None:
            return np.ones(len(directions), bool)
        return np.linalg.norm(directions @ self.undefined.T, axis=1) <= 1e-7 * np.linalg.norm(
            directions, axis=1
        )

    @quietly
    def spread(self, directions: np.ndarray) -> np.ndarray:
        """directions x targets: the standard error of each d' effects, over sigma."""
        if self.meat is None:
            return np.linalg.norm(directions, axis=1)[:, None]
        if directions.size and max(directions.shape) <= min(
            len(self.meat) // 8, 64
        ):  # one product serves all the targets
            outer = directions[:, :, None] * directions[:, None, :]
            flat = [
                each.reshape(len(each), directions.shape[1] ** 2) for each in (self.meat, outer)
            ]
            variances = multiply(flat[0], flat[1].T).T
        else:
            variances = np.sum(directions @ self.meat * directions, axis=-1)
        variances[np.abs(variances) <= self._rounding(directions)] = 0.0
        return np.where(self._is_defined(directions), np.sqrt(variances), np.nan).T

    def joint(self, directions: np.ndarray) -> np.ndarray:
        """targets x directions x directions: their covariance, over sigma²."""
        if self.meat is None:
            return (directions @ directions.T)[None]
        joint = directions @ self.meat @ directions.T
        is_real = np.abs(np.diagonal(joint, axis1=1, axis2=2)) > self._rounding(directions)
        kept = np.where(self._is_defined(directions), is_real, np.nan)
        joint *= kept[:, None] * kept[:, :, None]
        return (joint + joint.swapaxes(1, 2)) / 2

    @quietly
    def wald(self, basis: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        """F for each target, from estimates (in sigmas) along the orthonormal rows of `basis`."""
        if self.meat is None or not len(basis):
            return np.sum(estimates**2, axis=0) / len(basis)
        joint = self.joint(basis)
        known = np.isfinite(joint).all(axis=(1, 2))
        values, vectors = np.linalg.eigh(np.where(known[:, None, None], joint, 0.0))
        along = np.einsum("tij,it->tj", vectors, estimates)
        # With fewer clusters than restrictions, for one, the covariance is singular.
        regular = values[:, 0] > np.maximum(
            1e-13 * values[:, -1], self._rounding(basis).min(axis=1)
        )
        return np.where(regular, np.sum(along**2 / values, axis=1) / len(basis), np.nan)
