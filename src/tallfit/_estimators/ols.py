"""Ordinary least squares."""

from abc import abstractmethod
from typing import Any

import numpy as np

from .._engine.data.state import State
from .._engine.linalg.basis import Basis
from .._engine.linalg.factorisation import Factorisation
from .._kernels.layout import solution_layout as layout
from .estimate import Counts, Estimate


class SolutionView(Estimate):
    """A view of what the kernels wrote."""

    __slots__ = ()

    @abstractmethod
    def _by_target(self, row: int) -> np.ndarray:
        """One of a solution's rows, on the Estimate's leading axes."""

    @property
    def sigma(self) -> np.ndarray:
        return self._by_target(layout.SIGMA)

    def _count_copies(self, copies: Any) -> None:
        """The kernels took each row for one observation."""
        freedom = copies - self.rank
        self._by_target(layout.SIGMA)[...] = self.residual_norm / np.sqrt(
            np.where(freedom > 0, freedom, np.nan)
        )

    @property
    def residual_norm(self) -> np.ndarray:
        return self._by_target(layout.RESIDUAL_NORM)

    @property
    def explained_norm(self) -> np.ndarray:
        return self._by_target(layout.EXPLAINED_NORM)

    @property
    def rounding_norm(self) -> np.ndarray:
        return self._by_target(layout.ROUNDING)


class LeastSquares(SolutionView):
    """Of one fit."""

    __slots__ = ("_basis", "_factorisation", "_first", "_k", "_m", "_repeats", "solutions")

    def __init__(self, factorisation: Factorisation) -> None:
        state, self._factorisation = factorisation.state, factorisation
        self.solutions, self._first = factorisation.solution, 0 if factorisation.intercept else 1
        #: m is None for one target with no axis of its own.
        self._k, self._m = state.k, None if state.schema.flat_target else state.schema.m
        self._basis: Basis | None = None
        self._repeats = state.repeats
        if self._repeats:
            self._count_copies(state.copies)

    def _by_target(self, row: int) -> np.ndarray:
        start = layout.row_start(self._k, self._m or 1, row)
        return self.solutions[..., start] if self._m is None else self.solutions[start:][: self._m]

    @property
    def counts(self) -> Counts:
        rows = self.solutions[..., layout.NOBS]
        return Counts(rows, rows + self._repeats if self._repeats else rows)

    @property
    def rank(self) -> np.ndarray:
        return self.solutions[..., layout.RANK]

    @property
    def centred(self) -> np.ndarray:
        return self.solutions[..., layout.CENTRED]

    @property
    def coef(self) -> np.ndarray:
        k, m = self._k, self._m
        start = layout.row_start(k, m or 1, layout.COEF)
        if m is None:
            return self.solutions[..., start + self._first : start + k]
        return self.solutions[start:][: k * m].reshape(k, m)[self._first :].T

    @property
    def unit_stderr(self) -> np.ndarray:
        return self.solutions[..., layout.UNIT_STDERR + self._first : layout.UNIT_STDERR + self._k]

    @property
    def basis(self) -> Basis:
        if self._basis is None:
            self._basis = Basis(self._factorisation)
        return self._basis


def least_squares(state: State, intercept: bool, threads: int | None = 1) -> LeastSquares:
    return LeastSquares(Factorisation(state, intercept, threads))
