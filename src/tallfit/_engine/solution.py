"""Solving a State, and reading the answer."""

from functools import cache

import numpy as np

from .._kernels import cholesky
from .._kernels.state import SINGLE, row_length
from .state import State, symmetric


class Solution:
    """A view of what the solver wrote. Leading axes are members, or else targets if not flat.

    Norms stand in for sums of squares, which could overflow.
    """

    __slots__ = ("_first", "_k", "_m", "values")

    def __init__(self, values: np.ndarray, k: int, m: int | None, intercept: bool) -> None:
        """m is None for one target with no axis of its own."""
        self.values, self._k, self._m, self._first = values, k, m, 0 if intercept else 1

    def _by_target(self, row: int) -> np.ndarray:
        start = cholesky.UNIT_STDERR + self._k
        if self._m is None:
            return self.values[..., start + row]
        return self.values[start + row * self._m :][: self._m]

    @property
    def rank(self) -> np.ndarray:
        return self.values[..., cholesky.RANK]

    @property
    def nobs(self) -> np.ndarray:
        return self.values[..., cholesky.NOBS]

    @property
    def centred(self) -> np.ndarray:
        """1 where a constant lies in the span of the columns, else 0."""
        return self.values[..., cholesky.CENTRED]

    @property
    def unit_stderr(self) -> np.ndarray:
        """The root of the diagonal of (X'WX)^-1; NaN for aliased columns."""
        return self.values[..., cholesky.UNIT_STDERR + self._first : cholesky.UNIT_STDERR + self._k]

    @property
    def coef(self) -> np.ndarray:
        start, k, m = cholesky.UNIT_STDERR + self._k, self._k, self._m
        if m is None:
            return self.values[..., start + cholesky.COEF + self._first : start + cholesky.COEF + k]
        return self.values[start + cholesky.COEF * m :][: k * m].reshape(k, m)[self._first :].T

    @property
    def sigma(self) -> np.ndarray:
        return self._by_target(cholesky.SIGMA)

    @property
    def residual_norm(self) -> np.ndarray:
        return self._by_target(cholesky.RESIDUAL_NORM)

    @property
    def explained_norm(self) -> np.ndarray:
        return self._by_target(cholesky.EXPLAINED_NORM)


@cache
def _plan(k: int, q: int) -> tuple[int, int, list[tuple[int, int]]]:
    """The workspace, the output, and ranges of rows short enough for Ctrl-C to get between."""
    step = max(1, (1 << 28) // (k * q))
    ranges = [(start, min(start + step, k)) for start in range(0, k, step)]
    return cholesky.workspace_rows(k) * row_length(q), cholesky.solution_size(k, q - k) + 8, ranges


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


def scaled_products(state: State) -> tuple[np.ndarray, np.ndarray]:
    """The first k rows of the unshifted Gram matrix, and its whole diagonal, rounded once."""
    work = np.empty(_plan(state.k, state.q)[0])
    cholesky.solve(SINGLE, state.data, work, False, 0, 0, work)
    table = as_table(work, state)
    upper = np.triu(table[cholesky.FACTOR :: 4]) + np.triu(table[cholesky.FACTOR + 1 :: 4])
    return symmetric(upper), table[cholesky.TOTAL].copy()


def products(state: State) -> tuple[np.ndarray, np.ndarray]:
    """As `scaled_products`, in the data's own units."""
    (gram, diagonal), scale, weight_scale = (
        scaled_products(state),
        state.column_scale,
        state.scale[0],
    )
    return gram / weight_scale / scale / scale[
        : state.k, None
    ], diagonal / weight_scale / scale / scale
