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
from ..._kernels.tuning import SOLVE_STEP_PRODUCTS, is_worth_plain_solve
from ..data.state import State, symmetric
from .plain_solve import solve_plainly


@cache
def _plan(k: int, q: int) -> tuple[int, int, list[tuple[int, int]], bool]:
    """The workspace, the output, ranges of rows short enough for Ctrl-C to get between, and
    whether to try float64 first."""
    step = max(4, SOLVE_STEP_PRODUCTS // (k * q) & -4)
    ranges = [(start, min(start + step, k)) for start in range(0, k, step)]
    return (
        workspace_rows(k) * row_length(q),
        solution_size(k, q - k) + 8,
        ranges,
        is_worth_plain_solve(k, q - k),
    )


class _Workspace:
    """Named views, in the State's scaled units. Index 0 is the ones column, used or not."""

    __slots__ = ("_work", "state")
    _work: np.ndarray
    state: State

    def _row(self, number: int) -> np.ndarray:
        return self._rows(number, 1)[0]

    def _rows(self, first: int, step: int = factor_layout.ROWS_PER_COLUMN) -> np.ndarray:
        return self._work.reshape(-1, row_length(self.state.q))[first::step, : self.state.q]

    @property
    def upper(self) -> np.ndarray:
        """k x q: D L' and then D L' times the coefficients, each row valid from its diagonal on."""
        return self._rows(factor_layout.UPPER)

    @property
    def upper_remainder(self) -> np.ndarray:
        """What rounding to float64 took from `upper`."""
        return self._rows(factor_layout.UPPER + 1)

    @property
    def norms(self) -> np.ndarray:
        """Of all q columns, unshifted."""
        return self._row(factor_layout.NORM)


class Factorisation(_Workspace):
    """G = L D L', with the `solution` that follows from it. It is made once.

    It is in double-double, unless G is wide and float64 proves enough.
    """

    __slots__ = ("intercept", "solution")

    def __init__(self, state: State, intercept: bool) -> None:
        work_size, solution_size, ranges, is_wide = _plan(state.k, state.q)
        self.state, self.intercept = state, intercept
        self._work = work = np.empty(work_size)
        self.solution = solution = np.empty(solution_size)
        if is_wide and intercept and solve_plainly(state, work, solution):
            return
        for start, stop in ranges:
            solve(SINGLE, state.data, work, intercept, start, stop, solution)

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

    def allowances(self) -> np.ndarray:
        """How far a row like the fitted ones may break each aliased column's relation."""
        bound_relations(SINGLE, self.state.data, self._work, self.intercept)
        return self._row(factor_layout.ALLOWANCE)[: self.state.k]


class Unshifted(_Workspace):
    """A State's sums of products about the origin, which is where a factorisation may start."""

    def __init__(self, state: State) -> None:
        self.state, self._work = state, np.empty(_plan(state.k, state.q)[0])
        unshift(state.data, self._work)

    def scaled_gram(self) -> np.ndarray:
        """The first k rows, rounded once."""
        return symmetric(np.triu(self.upper) + np.triu(self.upper_remainder))

    def products(self) -> tuple[np.ndarray, np.ndarray]:
        """The first k rows of the Gram matrix, and its whole diagonal, in the user's units."""
        scale, weight_scale = self.state.column_scale, self.state.weight_scale
        gram = self.scaled_gram() / weight_scale / scale / scale[: self.state.k, None]
        return gram, self._row(factor_layout.TOTAL) / weight_scale / scale / scale
