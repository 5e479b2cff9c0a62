"""The covariance of the effects Q'y, from which that of any estimate follows."""

from typing import NamedTuple

import numpy as np

from .statistics import quietly


class Covariance(NamedTuple):
    """sigma² times `meat`, in the orthonormal basis of the fit's Factor.

    meat       targets x k x k; None is the identity, as for constant variance
    df         the degrees of freedom of t and F tests
    undefined  unit vectors, one for each row of leverage one that was left out
    """

    label: str
    df: float
    meat: np.ndarray | None = None
    undefined: np.ndarray | None = None

    def of_target(self, target: int) -> "Covariance":
        return self if self.meat is None else self._replace(meat=self.meat[target : target + 1])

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
        variances = np.sum(directions @ self.meat * directions, axis=-1).T
        return np.where(self._is_defined(directions)[:, None], np.sqrt(variances), np.nan)

    def joint(self, directions: np.ndarray) -> np.ndarray:
        """targets x directions x directions: their covariance, over sigma²."""
        if self.meat is None:
            return (directions @ directions.T)[None]
        defined = np.where(self._is_defined(directions), 1.0, np.nan)
        joint = directions @ self.meat @ directions.T * defined * defined[:, None]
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
        regular = values[:, 0] > 1e-13 * values[:, -1]
        return np.where(regular, np.sum(along**2 / values, axis=1) / len(basis), np.nan)
