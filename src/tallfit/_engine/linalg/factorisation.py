"""A State's Cholesky factorisation. Only this module reads the solver's workspace."""

from functools import cache

import numpy as np

from ..._kernels.layout.solution_layout import solution_size
from ..._kernels.layout.state_layout import SINGLE, row_length
from ..._kernels.solve import factor_layout
from ..._kernels.solve.elimination import unshift
from ..._kernels.solve.factor_layout import workspace_rows
from ..._kernels.solve.relations import bound_relations
from ..._kernels.solve.substitution import solve
from ..._kernels.solve.whitening import whiten_sums, whitening_rows
from ..._kernels.tuning import is_small_solve
from ..data.aligned import empty_words
from ..data.state import State, symmetric
from .wide_solve import solve_wide


@cache
def _sizes(k: int, q: int) -> tuple[int, int]:
    """Of the workspace and of the solution."""
    return workspace_rows(k) * row_length(q), solution_size(k, q - k) + 8


class _Workspace:
    """Named views, in the State's scaled units. Index 0 is the ones column, used or not."""

    __slots__ = ("_work", "state")
    _work: np.ndarray
    state: State

    def _row(self, number: int) -> np.ndarray:
        return self._rows(number, 1)[0]

    def _rows(self, first: int, step: int = factor_layout.ROW_STRIDE) -> np.ndarray:
        k, q = self.state.k, self.state.q
        return self._work.reshape(-1, row_length(q))[first::step, :q][:k]

    @property
    def upper(self) -> np.ndarray:
        """k x q: D L' and then D L' times the coefficients, each row valid from its diagonal on."""
        return self._rows(factor_layout.UPPER)

    @property
    def upper_remainder(self) -> np.ndarray:
        """What rounding took from `upper`. A float64 factor has it only for the first row."""
        return self._rows(factor_layout.UPPER + factor_layout.ROW_STRIDE * self.state.k)

    @property
    def norms(self) -> np.ndarray:
        """Of all q columns, unshifted."""
        return self._row(factor_layout.NORM)


class Factorisation(_Workspace):
    """G = L D L', with the `solution` that follows from it. It is made once.

    It is in double-double, unless G is wide, float64 proves enough, and it is not wanted `exactly`.
    """

    __slots__ = ("intercept", "solution")

    def __init__(
        self, state: State, intercept: bool, threads: int | None = 1, exactly: bool = False
    ) -> None:
        work_size, solution_size = _sizes(state.k, state.q)
        self.state, self.intercept = state, intercept
        self._work = work = empty_words(work_size)
        self.solution = solution = np.empty(solution_size)
        if is_small_solve(state.k, state.q):
            solve(state.data, work, intercept, solution)
        else:
            solve_wide(state, intercept, work, solution, threads, exactly)

    @property
    def inverse_pivots(self) -> np.ndarray:
        """The diagonal of D^-1; zero for the columns that are not kept."""
        return self._row(factor_layout.INVERSE_PIVOT)[: self.state.k]

    @property
    def inverse_lower(self) -> np.ndarray:
        """L^-1, for the columns as given. Row j is minus column j's fit on the earlier ones.

        Without an intercept, its first column holds each residual's weighted sum instead.
        """
        return np.tril(self._rows(factor_layout.INVERSE)[:, : self.state.k])

    @property
    def fit_of_ones(self) -> np.ndarray:
        """Without an intercept: the coefficients that come nearest to a constant, 0 apart."""
        return -self._row(factor_layout.INVERSE)[: self.state.k]

    @property
    def slopes(self) -> np.ndarray:
        """p x m, zero if aliased."""
        return self._rows(factor_layout.INVERSE)[1:, self.state.k :]

    def residuals(self) -> tuple[np.ndarray, np.ndarray]:
        """For each of X's columns on the earlier ones, and each target on all, in the user's units:

        the sizes of its coefficients, and the norm of what they leave, which is NaN if aliased.
        """
        state, k = self.state, self.state.k
        scale, pivots = state.scale[1:], self.inverse_pivots[1:]
        coefficients = np.vstack([np.tril(self.inverse_lower[1:, 1:], -1), self.slopes.T])
        own = np.divide(1.0, pivots, out=np.full(k - 1, np.nan), where=pivots > 0)
        left = self._row(factor_layout.RESIDUAL)[k:] + self._row(factor_layout.RESIDUAL + 1)[k:]
        norms = np.sqrt(np.append(own, left.clip(0.0))) / scale / state.root_weight_scale
        return np.abs(coefficients) * scale[: k - 1] / scale[:, None], norms

    def whitened(self, other: State) -> np.ndarray:
        """Another State's X'X in this one's orthonormal basis. It must be made `exactly`."""
        k = self.state.k
        out = np.empty((whitening_rows(k), k))
        whiten_sums(SINGLE, self.state.data, self._work, self.intercept, other.data, out)
        return symmetric(out[:k].T)

    def allowances(self) -> np.ndarray:
        """How far a row like the fitted ones may break each aliased column's relation."""
        bound_relations(SINGLE, self.state.data, self._work, self.intercept)
        return self._row(factor_layout.ALLOWANCE)[: self.state.k]


class Unshifted(_Workspace):
    """A State's sums of products about the origin, which is where a factorisation may start."""

    def __init__(self, state: State) -> None:
        self.state, self._work = state, np.empty(_sizes(state.k, state.q)[0])
        unshift(state.data, self._work)

    def scaled_gram(self) -> np.ndarray:
        """The first k rows, rounded once."""
        return symmetric(np.triu(self.upper) + np.triu(self.upper_remainder))

    def products(self) -> tuple[np.ndarray, np.ndarray]:
        """The first k rows of the Gram matrix, and its whole diagonal, in the user's units."""
        scale, weight_scale = self.state.column_scale, self.state.weight_scale
        gram = self.scaled_gram() / weight_scale / scale / scale[: self.state.k, None]
        return gram, self._row(factor_layout.TOTAL) / weight_scale / scale / scale
