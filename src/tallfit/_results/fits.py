"""The results of many fits, stacked."""

from typing import Any, NamedTuple

import numpy as np

from .._engine.labels import Labels, group_rows
from .._engine.members import apply_by_row, apply_by_target
from .._engine.rows import check_rows
from .._engine.solution import Solution
from .._engine.source import Pace
from .._engine.state import Tally
from .._errors import InputError, NoRowsError
from .._input.blocks import ArraySource
from .._input.options import check_count, check_level
from .._lazy import Immutable, lazy
from . import statistics
from .layout import long_table


class MemberRows(NamedTuple):
    """The rows that were fitted, and how they belong to the members."""

    source: ArraySource
    tally: Tally
    pace: Pace
    groups: Labels | None = None
    rolling: bool = False

    def apply(self, solutions: np.ndarray, residuals: bool, lag: Any) -> np.ndarray:
        lag = check_count(lag, "lag", 0)
        if lag and not self.rolling:
            raise InputError("lag is for the windows of fit_rolling. Leave it out here.")
        block, threads = self.source.block().readable(), self.pace.threads
        check_rows(block, True, threads, expected=self.tally)
        if self.rolling:
            return apply_by_row(block, solutions, self._lagged(lag), residuals, threads)
        if self.groups is not None:
            return apply_by_row(block, solutions, self.groups.codes, residuals, threads)
        values = apply_by_target(block, solutions, residuals, threads)
        return values[:, 0] if block.schema.flat_target else values

    def _lagged(self, lag: int) -> np.ndarray:
        """For each row, the one `lag` before it in its group; negative if there is none."""
        rows = self.tally.rows
        lag = min(lag, rows)
        if self.groups is None or not lag:
            return np.arange(-lag, rows - lag)
        order, codes, earlier = group_rows(self.groups)[0], self.groups.codes, np.full(rows, -1)
        later, sooner = order[lag:], order[: rows - lag]
        earlier[later] = np.where(codes[later] == codes[sooner], sooner, -1)
        return earlier


class Fits(Immutable):
    """One row for each group, target or window. Values that are not defined are NaN."""

    _solution: Solution
    _names: list[str]
    _keys: np.ndarray | None
    _rows: MemberRows | None

    def __init__(
        self, solution: Solution, names: list[str], keys: np.ndarray | None, rows: MemberRows | None
    ) -> None:
        self.__dict__.update(_solution=solution, _names=names, _keys=keys, _rows=rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fits, (self._solution, self._names, self._keys, None)

    def __len__(self) -> int:
        return len(self._solution.values)

    def __repr__(self) -> str:
        return f"<Fits: {len(self)} fits of {len(self._names)} coefficients; see .to_dict()>"

    @property
    def names(self) -> list[str]:
        """The coefficients' names, the intercept first."""
        return list(self._names)

    @lazy
    def keys(self) -> np.ndarray:
        """The sorted group labels, the targets' names, or the row that each window ends at."""
        return np.arange(len(self)) if self._keys is None else self._keys

    @lazy
    def coef(self) -> np.ndarray:
        """members x k."""
        return self._solution.coef

    @lazy
    def stderr(self) -> np.ndarray:
        """members x k."""
        return statistics.stderr(self._solution)

    @lazy
    def tvalues(self) -> np.ndarray:
        """members x k."""
        return statistics.ratio(self.coef, self.stderr)

    @lazy
    def pvalues(self) -> np.ndarray:
        """members x k, two-sided."""
        return statistics.t_pvalue(self.tvalues, self.df_resid[:, None])

    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """members x k x 2: the lower and upper confidence limits."""
        distinct, which = np.unique(self.df_resid, return_inverse=True)
        half = statistics.t_quantile(check_level(level), distinct)[which, None] * self.stderr
        return statistics.limits(self.coef, half, axis=2)

    @lazy
    def aliased(self) -> np.ndarray:
        """members x k booleans: where there is no coefficient."""
        return statistics.aliased(self._solution)

    @lazy
    def r2(self) -> np.ndarray:
        """R², centred where a constant lies in the span of the columns."""
        return statistics.r2(self._solution)

    @lazy
    def adj_r2(self) -> np.ndarray:
        """R² adjusted for the degrees of freedom."""
        return statistics.adj_r2(self._solution)

    @lazy
    def sigma(self) -> np.ndarray:
        """The residual standard errors."""
        return self._solution.sigma

    @lazy
    def rss(self) -> np.ndarray:
        """The weighted sums of squared residuals."""
        return statistics.rss(self._solution)

    @lazy
    def nobs(self) -> np.ndarray:
        """The rows used."""
        return self._solution.nobs.astype(np.int64)

    @lazy
    def rank(self) -> np.ndarray:
        """The coefficients that are not aliased."""
        return self._solution.rank.astype(np.int64)

    @lazy
    def df_resid(self) -> np.ndarray:
        """nobs - rank."""
        return statistics.df_resid(self._solution).astype(np.int64)

    def to_dict(self) -> dict[str, np.ndarray]:
        """The coefficient tables in long form, as 1-D columns."""
        return {"key": np.repeat(self.keys, len(self._names))} | long_table(
            self._names, self.coef, self.stderr, self.tvalues, self.pvalues
        )

    def _apply(self, residuals: bool, lag: int) -> np.ndarray:
        if self._rows is None:
            raise NoRowsError("This needs the rows, and a pickled Fits has none. Fit them again.")
        return self._rows.apply(self._solution.values, residuals, lag)

    def fitted(self, lag: int = 0) -> np.ndarray:
        """Each input row's fitted value; for windows, from the one that ends `lag` rows earlier."""
        return self._apply(False, lag)

    def residuals(self, lag: int = 0) -> np.ndarray:
        """y minus `fitted(lag)`, unweighted."""
        return self._apply(True, lag)
