"""The results of many fits, stacked."""

import numbers
from typing import Any

import numpy as np

from ..._engine.data.schema import Schema
from ..._errors import InputError
from ..._estimators.many.groups import Groups
from ..._estimators.many.scan import Scan
from ..._estimators.many.solutions import Solutions
from ..._input.design import Design
from ..._input.options import check_count, check_level
from ..._lazy import Immutable, lazy
from .. import statistics
from ..display.tabulate import long_table
from ..fit import Fit
from ..inference.covariance import Covariance
from ..naming import Naming, position_in
from . import applying
from .member_errors import Errors, robust_errors
from .members import Members


class Fits(Immutable):
    """One row for each group, target, window or candidate. Values that are not defined are NaN.

    With m targets in groups or windows, every result gains a last axis of length m.
    """

    _members: Members
    _errors: Errors | None

    def __init__(self, members: Members, errors: Errors | None = None) -> None:
        self.__dict__.update(_members=members, _errors=errors)

    def __reduce__(self) -> tuple[Any, ...]:
        errors = self._errors and self._errors._replace(ways=None)
        return Fits, (self._members._replace(rows=None), errors)

    def __copy__(self) -> "Fits":
        return self

    def __deepcopy__(self, memo: Any) -> "Fits":
        return self

    def __len__(self) -> int:
        return len(self._estimate.values)

    def __repr__(self) -> str:
        targets = "" if self._estimate.is_flat else f", {len(self.targets)} targets"
        size = f"{len(self)} fits of {len(self.names)} coefficients{targets}"
        return f"<Fits: {size}; see .to_dict()>"

    @property
    def _estimate(self) -> Solutions:
        return self._members.solutions

    def _turned(self, values: np.ndarray) -> np.ndarray:
        """Between the Estimate's axes, where the coefficients are last, and the results'."""
        return values if self._estimate.is_flat else values.swapaxes(1, 2)

    @lazy
    def _df(self) -> np.ndarray:
        """Of the tests, ready to broadcast against the coefficients."""
        return (self._errors.df if self._errors else statistics.df_tests(self._estimate))[:, None]

    @property
    def names(self) -> list[str]:
        """The coefficients' names, the intercept first."""
        return list(self._members.names)

    @property
    def targets(self) -> list[str]:
        """The targets' names."""
        return self._members.design.schema.targets

    @lazy
    def keys(self) -> np.ndarray:
        """The groups' labels, the targets' or candidates' names, or the windows' last rows."""
        return self._members.keys.values if self._members.keys else np.arange(len(self))

    @lazy
    def coef(self) -> np.ndarray:
        """members x coefficients."""
        return self._turned(self._estimate.coef)

    @lazy
    @statistics.quietly
    def stderr(self) -> np.ndarray:
        """members x coefficients."""
        estimate = self._estimate
        if estimate.is_flat:
            classical = statistics.stderr(estimate)
        else:  # in the results' order, so that the long axis is the inner one
            classical = self._turned(estimate.unit_stderr) * estimate.sigma[:, None]
        if estimate.discounting:  # which marks so an error that has underflowed
            classical[np.isinf(classical)] = np.nan
        return classical * self._turned(self._errors.spread) if self._errors else classical

    @lazy
    def tvalues(self) -> np.ndarray:
        """members x coefficients."""
        values = self.coef, self.stderr, self._turned(self._estimate.unit_stderr)
        return statistics.tvalues(
            self._estimate, *(each.swapaxes(0, 1) for each in values)
        ).swapaxes(0, 1)

    @lazy
    def pvalues(self) -> np.ndarray:
        """members x coefficients, two-sided."""
        return statistics.t_pvalue(self.tvalues, self._df)

    @lazy
    def log10_pvalues(self) -> np.ndarray:
        """Their logarithms, which are finite where they underflow."""
        return statistics.t_log10_pvalue(self.tvalues, self._df)

    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """members x coefficients x 2: the lower and upper confidence limits."""
        distinct, which = np.unique(self._df, return_inverse=True)
        reach = statistics.t_quantile(check_level(level), distinct)[which.reshape(self._df.shape)]
        return statistics.limits(self.coef, reach * self.stderr, axis=2)

    @lazy
    def aliased(self) -> np.ndarray:
        """members x coefficients booleans: where there is no coefficient."""
        return self._turned(statistics.aliased(self._estimate))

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
        """The weighted, and discounted, sums of squared residuals."""
        return statistics.rss(self._estimate, self._estimate.norm_unit)

    @lazy
    def nobs(self) -> np.ndarray:
        """The rows used, with their copies."""
        return self._estimate.counts.copies.astype(np.int64)

    @lazy
    def rank(self) -> np.ndarray:
        """The coefficients that are not aliased; in a scan, with those of the covariates."""
        return self._estimate.rank.astype(np.int64)

    @lazy
    def df_resid(self) -> np.ndarray:
        """nobs - rank; under a half-life, a fraction."""
        df = statistics.df_resid(self._estimate)
        return df if self._estimate.discounting else df.astype(np.int64)

    def _labels(self, repeats: int) -> dict[str, np.ndarray]:
        if self._estimate.is_flat:
            return {"key": np.repeat(self.keys, repeats)}
        targets = np.repeat(self.targets, repeats)
        return {"key": np.repeat(self.keys, len(targets)), "target": np.tile(targets, len(self))}

    def to_dict(self, level: float | None = None) -> dict[str, np.ndarray]:
        """The coefficient tables as 1-D columns, with confidence limits if given their level."""
        values = [self.coef, self.stderr, self.tvalues, self.pvalues]
        values += [] if level is None else [*np.moveaxis(self.conf_int(level), 2, 0)]
        return self._labels(len(self.names)) | long_table(self.names, *map(self._turned, values))

    def statistics(self) -> dict[str, np.ndarray]:
        """A row for each fit, as the 1-D columns key, nobs, df_resid, r2 and sigma."""
        columns = ("nobs", "df_resid", "r2", "sigma")
        return self._labels(1) | {name: getattr(self, name).flatten() for name in columns}

    def member(self, key: Any, target: int | str | None = None) -> Fit:
        """The whole Fit of the member with this key. With several targets, name one of them too."""
        members, is_flat = self._members, self._estimate.is_flat
        if is_flat and target is not None and len(self.targets) > 1:
            raise InputError("Here the key is the target. Leave target out.")
        if not is_flat and target is None:
            raise InputError("These fits have several targets. Call member(key, target).")
        if members.keys:
            is_label = members.noun == Groups.noun  # or else a column's name, which is kept as text
            number = members.keys.position(key if is_label else str(key))
        elif (
            isinstance(key, numbers.Integral)
            and not isinstance(key, bool)
            and -len(self) <= int(key) < len(self)
        ):
            number = int(key) % len(self)
        else:
            raise InputError(f"The keys are the numbers from 0 to {len(self) - 1}, not {key!r}.")
        model = members.model(
            number, 0 if target is None else position_in(self.targets, target, "target")
        )
        fit = Fit(model, Covariance.own(model.estimate))
        return self._errors.given_to(fit, members, number) if self._errors else fit

    def robust(
        self, kind: str = "HC3", *, groups: Any = None, lags: int | None = None, times: Any = None
    ) -> "Fits":
        """These groups' fits with other errors, as `Fit.robust` would give each. Reads the rows."""
        return Fits(self._members, robust_errors(self._members, kind, groups, lags, times))

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """Predictions for new rows, each from its group's fit; NaN if that group was not seen.

        groups  their labels; after `lm_groups`, by default the columns that it was given
        """
        return applying.predict(self._members, X, groups)

    def fitted(self, lag: int = 0) -> np.ndarray:
        """Each input row's fitted value; for windows, from the one that ends `lag` rows earlier."""
        return applying.fitted_rows(self._members, False, check_count(lag, "lag", 0))

    def residuals(self, lag: int = 0) -> np.ndarray:
        """y minus `fitted(lag)`, unweighted."""
        return applying.fitted_rows(self._members, True, check_count(lag, "lag", 0))


def naming_of(fits: Fits) -> Naming:
    """For the modules that build on a finished Fits."""
    members = fits._members
    is_scan = members.noun == Scan.noun  # whose one coefficient is none of the Design's
    return Naming(members.names, Design(Schema(0, 1)) if is_scan else members.design)
