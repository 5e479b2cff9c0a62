"""Solving a State, and reading the answer."""

from functools import cache

import numpy as np

from .._kernels import cholesky
from .._kernels import solution as layout
from .._kernels.state import SINGLE, row_length
from .._kernels.tuning import SOLVE_STEP_PRODUCTS
from .state import State


class Solution:
    """A view of what the solver wrote. Leading axes are members, or else targets if not flat.

    Norms stand in for sums of squares, which could overflow.
    """

    __slots__ = ("_first", "_k", "_m", "values")

    def __init__(self, values: np.ndarray, k: int, m: int | None, intercept: bool) -> None:
        """m is None for one target with no axis of its own."""
        self.values, self._k, self._m, self._first = values, k, m, 0 if intercept else 1

    def _by_target(self, row: int) -> np.ndarray:
        start = layout.row_start(self._k, self._m or 1, row)
        return self.values[..., start] if self._m is None else self.values[start:][: self._m]

    @property
    def rank(self) -> np.ndarray:
        return self.values[..., layout.RANK]

    @property
    def nobs(self) -> np.ndarray:
        return self.values[..., layout.NOBS]

    @property
    def centred(self) -> np.ndarray:
        """1 where a constant lies in the span of the columns, else 0."""
        return self.values[..., layout.CENTRED]

    @property
    def unit_stderr(self) -> np.ndarray:
        """The root of the diagonal of (X'WX)^-1; NaN for aliased columns."""
        return self.values[..., layout.UNIT_STDERR + self._first : layout.UNIT_STDERR + self._k]

    @property
    def coef(self) -> np.ndarray:
        k, m = self._k, self._m
        start = layout.row_start(k, m or 1, layout.COEF)
        if m is None:
            return self.values[..., start + self._first : start + k]
        return self.values[start:][: k * m].reshape(k, m)[self._first :].T

    @property
    def sigma(self) -> np.ndarray:
        return self._by_target(layout.SIGMA)

    @property
    def residual_norm(self) -> np.ndarray:
        return self._by_target(layout.RESIDUAL_NORM)

    @property
    def explained_norm(self) -> np.ndarray:
        return self._by_target(layout.EXPLAINED_NORM)


@cache
def _plan(k: int, q: int) -> tuple[int, int, list[tuple[int, int]]]:
    """The workspace, the output, and ranges of rows short enough for Ctrl-C to get between."""
    step = max(4, SOLVE_STEP_PRODUCTS // (k * q) & -4)
    ranges = [(start, min(start + step, k)) for start in range(0, k, step)]
    return cholesky.workspace_rows(k) * row_length(q), layout.solution_size(k, q - k) + 8, ranges


def factorise(state: State, intercept: bool) -> tuple[np.ndarray, np.ndarray]:
    """The solver's workspace, which holds the factor, and its output."""
    work_size, out_size, ranges = _plan(state.k, state.q)
    work, out = np.empty(work_size), np.empty(out_size)
    for start, stop in ranges:
        cholesky.solve(SINGLE, state.data, work, intercept, start, stop, out)
    return work, out


def solve(state: State, intercept: bool) -> Solution:
    schema = state.schema
    values = factorise(state, intercept)[1]
    return Solution(values, state.k, None if schema.flat_target else schema.m, intercept)


def as_table(work: np.ndarray, state: State) -> np.ndarray:
    return work.reshape(-1, row_length(state.q))[:, : state.q]
