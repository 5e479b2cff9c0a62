"""The results of many fits, stacked."""

from typing import Any, NamedTuple

import numpy as np

from .._engine.data.tally import Tally
from .._engine.passes.later_pass import check_rows
from .._errors import NoRowsError
from .._estimators.many.partition import NO_PROBES, Application, Partition, SolveOptions
from .._estimators.ols import LeastSquares
from .._input.options import check_count, check_level
from .._input.sources.user_source import UserSource
from .._lazy import Immutable, lazy
from . import statistics
from .diagnostics.span import warn_outside_span
from .display.tabulate import long_table


class MemberRows(NamedTuple):
    """The rows that were fitted, and how they belong to the members."""

    source: UserSource
    tally: Tally
    partition: Partition
    options: SolveOptions
    has_deficient: bool

    def apply(self, solutions: np.ndarray, residuals: bool, lag: Any) -> np.ndarray:
        lag, threads = check_count(lag, "lag", 0), self.options.threads
        partition = self.partition.lagged(lag) if lag else self.partition
        block, probes = self.source.whole_block(), NO_PROBES
        check_rows(block, True, threads, expected=self.tally)
        # A row that its member used is in that member's span. For the rest, the relations are
        # found again: keeping them would double what every member holds.
        if self.has_deficient and (lag or block.weighted):
            probes = partition.solve(block, self.options._replace(probes=True)).solutions
        values, outside = partition.apply(block, Application(solutions, probes, residuals), threads)
        warn_outside_span(outside, "use fewer columns: .aliased shows those that a fit lacks")
        return values


class Fits(Immutable):
    """One row for each group, target or window. Values that are not defined are NaN."""

    _estimate: LeastSquares
    _names: list[str]
    _keys: np.ndarray | None
    _rows: MemberRows | None

    def __init__(
        self,
        estimate: LeastSquares,
        names: list[str],
        keys: np.ndarray | None,
        rows: MemberRows | None,
    ) -> None:
        self.__dict__.update(_estimate=estimate, _names=names, _keys=keys, _rows=rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fits, (self._estimate, self._names, self._keys, None)

    def __len__(self) -> int:
        return len(self._estimate.solutions)

    def __repr__(self) -> str:
        return f"<Fits: {len(self)} fits of {len(self._names)} coefficients; see .to_dict()>"

    @property
    def names(self) -> list[str]:
        """The coefficients' names, the intercept first."""
        return list(self._names)

    @lazy
    def keys(self) -> np.ndarray:
        """The groups' labels, the targets' names, or the row that each window ends at."""
        return np.arange(len(self)) if self._keys is None else self._keys

    @lazy
    def coef(self) -> np.ndarray:
        """members x coefficients."""
        return self._estimate.coef

    @lazy
    def stderr(self) -> np.ndarray:
        """members x coefficients."""
        return statistics.stderr(self._estimate)

    @lazy
    def tvalues(self) -> np.ndarray:
        """members x coefficients."""
        estimate = self._estimate
        return statistics.tvalues(estimate, self.coef.T, self.stderr.T, estimate.unit_stderr.T).T

    @lazy
    def pvalues(self) -> np.ndarray:
        """members x coefficients, two-sided."""
        return statistics.t_pvalue(self.tvalues, self.df_resid[:, None])

    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """members x coefficients x 2: the lower and upper confidence limits."""
        distinct, which = np.unique(self.df_resid, return_inverse=True)
        half = statistics.t_quantile(check_level(level), distinct)[which, None] * self.stderr
        return statistics.limits(self.coef, half, axis=2)

    @lazy
    def aliased(self) -> np.ndarray:
        """members x coefficients booleans: where there is no coefficient."""
        return statistics.aliased(self._estimate)

    @lazy
    def r2(self) -> np.ndarray:
        """R², centred where a constant lies in the span of the columns."""
        return statistics.r2(self._estimate)

    @lazy
    def adj_r2(self) -> np.ndarray:
        """R² adjusted for the degrees of freedom."""
        return statistics.adj_r2(self._estimate)

    @lazy
    def sigma(self) -> np.ndarray:
        """The residual standard errors."""
        return self._estimate.sigma

    @lazy
    def rss(self) -> np.ndarray:
        """The weighted sums of squared residuals."""
        return statistics.rss(self._estimate)

    @lazy
    def nobs(self) -> np.ndarray:
        """The rows used."""
        return self._estimate.counts.copies.astype(np.int64)

    @lazy
    def rank(self) -> np.ndarray:
        """The coefficients that are not aliased."""
        return self._estimate.rank.astype(np.int64)

    @lazy
    def df_resid(self) -> np.ndarray:
        """nobs - rank."""
        return statistics.df_resid(self._estimate).astype(np.int64)

    def to_dict(self) -> dict[str, np.ndarray]:
        """The coefficient tables in long form, as 1-D columns."""
        return {"key": np.repeat(self.keys, len(self._names))} | long_table(
            self._names, self.coef, self.stderr, self.tvalues, self.pvalues
        )

    def _apply(self, residuals: bool, lag: int) -> np.ndarray:
        if self._rows is None:
            raise NoRowsError("This needs the rows, and a pickled Fits has none. Fit them again.")
        return self._rows.apply(self._estimate.solutions, residuals, lag)

    def fitted(self, lag: int = 0) -> np.ndarray:
        """Each input row's fitted value; for windows, from the one that ends `lag` rows earlier."""
        return self._apply(False, lag)

    def residuals(self, lag: int = 0) -> np.ndarray:
        """y minus `fitted(lag)`, unweighted."""
        return self._apply(True, lag)
