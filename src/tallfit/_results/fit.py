"""The result of a fit."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._errors import InputError
from .._input.options import check_alphas, check_level
from .._kernels.methods import METHODS
from .._lazy import Immutable, lazy
from . import statistics
from .attachment import attached
from .checks import check_model
from .diagnostics import geometry, influence
from .diagnostics.effect_values import Effect, effect_values
from .diagnostics.inflation import variance_inflation
from .display import summary
from .display.publishing import Publishable
from .display.tabulate import long_table
from .inference import hypotheses, nesting, prediction
from .inference.covariance import Covariance
from .inference.sandwich import robust_covariance
from .inference.term_tests import Anova, analyse_variance
from .model import Model
from .naming import position_in
from .ridge_fit import RidgeFit


class Fit(Immutable, Publishable):
    """A least squares fit, with the inference of R's `lm`. It never changes and holds no rows.

    With m targets, results gain a last axis of length m.
    """

    _model: Model
    _robust: Covariance | None

    def __init__(self, model: Model, robust: Covariance | None = None) -> None:
        attributes = self.__dict__
        attributes["_model"], attributes["_robust"] = model, robust

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self._model, self._robust)

    def __copy__(self) -> "Fit":
        return self

    def __deepcopy__(self, memo: Any) -> "Fit":
        return self

    def __repr__(self) -> str:
        targets = "" if self._flat else f", {len(self.targets)} targets"
        size = f"{self.nobs} rows, {len(self._model.names)} coefficients{targets}"
        return f"<Fit: {size}; see .summary()>"

    @property
    def _flat(self) -> bool:
        return self._model.state.schema.flat_target

    @lazy
    def _covariance(self) -> Covariance:
        return self._robust or Covariance("classical", self.df_resid)

    def _figure(self, values: np.ndarray) -> Any:
        return float(values) if self._flat else values

    # The coefficients

    @property
    def names(self) -> list[str]:
        """The coefficients' names, the intercept first."""
        return list(self._model.names)

    @property
    def targets(self) -> list[str]:
        """The targets' names."""
        return self._model.state.schema.targets

    @property
    def terms(self) -> dict[str, list[str]]:
        """Each term's columns, by name. The intercept is not among them."""
        names = self._model.names
        return {term: [names[j] for j in own] for term, own in self._model.naming.terms.items()}

    @lazy
    def coef(self) -> np.ndarray:
        """The estimates; NaN for aliased columns."""
        return self._model.estimate.coef.T

    @lazy
    def stderr(self) -> np.ndarray:
        """Their standard errors."""
        model = self._model
        classical = statistics.stderr(model.estimate).T
        if self._robust is None:
            return classical
        return classical * model.by_target(self._robust.spread(model.basis.directions))

    @lazy
    def tvalues(self) -> np.ndarray:
        """coef / stderr; NaN where both, or a robust error alone, are only rounding."""
        estimate = self._model.estimate
        unit = estimate.unit_stderr if self._flat else estimate.unit_stderr[:, None]
        return statistics.tvalues(estimate, self.coef, self.stderr, unit)

    @lazy
    def pvalues(self) -> np.ndarray:
        """Two-sided, from the t distribution."""
        return statistics.t_pvalue(self.tvalues, self._covariance.df)

    @lazy
    def log10_pvalues(self) -> np.ndarray:
        """Their logarithms, which are finite where they underflow."""
        return statistics.t_log10_pvalue(self.tvalues, self._covariance.df)

    @lazy
    @statistics.quietly
    def cov(self) -> np.ndarray:
        """coefficients x coefficients: the covariance of the estimates."""
        model = self._model
        sizes = np.atleast_2d(statistics.stderr(model.estimate))
        cov = self._covariance.joint(model.basis.directions) * (
            sizes[:, :, None] * sizes[:, None, :]
        )
        return model.by_target(np.moveaxis(cov, 0, -1))

    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """coefficients x 2: the lower and upper confidence limits."""
        reach = statistics.t_quantile(check_level(level), self._covariance.df)
        return statistics.limits(self.coef, reach * self.stderr, axis=1)

    # The whole fit

    @property
    def nobs(self) -> int:
        """The rows used, with their copies: not dropped, and of positive weight."""
        return int(self._model.estimate.counts.copies)

    @property
    def n_dropped(self) -> int:
        """The rows left out for a missing value."""
        return self._model.state.dropped_copies

    @property
    def n_singletons(self) -> int:
        """The rows left out for being alone in a level of an absorbed effect."""
        within = self._model.within
        return within.absorption.singletons if within else 0

    @property
    def df_absorbed(self) -> int:
        """The rank of the absorbed effects' dummies; with more than two effects, an upper bound."""
        return int(self._model.estimate.counts.absorbed)

    @property
    def df_resid(self) -> Any:
        """nobs - rank - df_absorbed; under a half-life, a fraction."""
        estimate = self._model.estimate
        return (int if estimate.meat is None else float)(statistics.df_resid(estimate))

    @lazy
    def rss(self) -> Any:
        """The weighted sum of squared residuals."""
        return self._figure(statistics.rss(self._model.estimate))

    @lazy
    def sigma(self) -> Any:
        """The residual standard error."""
        return self._figure(self._model.estimate.sigma)

    @lazy
    def r2(self) -> Any:
        """R², centred if a constant lies in the span of the columns."""
        return self._figure(statistics.r2(self._model.estimate))

    @lazy
    def r2_within(self) -> Any:
        """R² of what the absorbed effects leave; with none, it is `r2`."""
        model = self._model
        return self._figure(statistics.r2_within(model.estimate)) if model.within else self.r2

    @lazy
    def adj_r2(self) -> Any:
        """R² adjusted for the degrees of freedom."""
        return self._figure(statistics.adj_r2(self._model.estimate))

    @lazy
    def fvalue(self) -> Any:
        """F for the fit against a constant, or against zero; after `robust`, the Wald F."""
        model = self._model
        if self._robust is None:
            return self._figure(statistics.fvalue(model.estimate))
        return model.by_target(hypotheses.overall_f(model, self._robust))

    @lazy
    def f_pvalue(self) -> Any:
        """The p-value of `fvalue`."""
        tested = statistics.df_model(self._model.estimate)
        return self._figure(statistics.f_pvalue(self.fvalue, tested, self._covariance.df))

    @lazy
    def loglik(self) -> Any:
        """The Gaussian log-likelihood."""
        return self._figure(statistics.loglik(self._model.estimate, self._model.state.log_weight))

    @lazy
    def aic(self) -> Any:
        """Akaike's criterion. As in R, sigma counts as a parameter."""
        return self._figure(statistics.penalised(self._model.estimate, self.loglik, 2))

    @lazy
    def bic(self) -> Any:
        """Schwarz's criterion. As in R, sigma counts as a parameter."""
        return self._figure(
            statistics.penalised(self._model.estimate, self.loglik, np.log(self.nobs))
        )

    # How it was solved

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return int(self._model.estimate.rank)

    @property
    def aliased(self) -> np.ndarray:
        """For each coefficient, whether its column is a combination of earlier ones."""
        return self._model.aliased

    @lazy
    def cond(self) -> float:
        """The 2-norm condition number of the kept columns, each at unit norm."""
        return self._model.basis.condition_number()

    @property
    def method(self) -> str:
        """The method asked for; after a merge, the weaker one."""
        return METHODS[self._model.state.method]

    # Reading

    def summary(self) -> summary.Summary:
        """The coefficient table and whole-fit figures, as text. Reads no rows."""
        return summary.summarise_fit(self, self._model, self._covariance)

    def effects(self) -> dict[str, Effect]:
        """Each absorbed effect's `.keys` and `.values`, by its name. Reads no rows.

        Within each connected component, the first level of each later effect is zero.
        """
        return effect_values(self._model)

    def _repr_html_(self) -> str:
        return self.summary().html

    def to_dict(self, level: float | None = None) -> dict[str, np.ndarray]:
        """The coefficient table as 1-D columns, with confidence limits if given their level."""
        names, targets = self._model.names, self.targets
        columns = {} if self._flat else {"target": np.repeat(targets, len(names))}
        values = [self.coef, self.stderr, self.tvalues, self.pvalues]
        values += [] if level is None else [*self.conf_int(level).swapaxes(0, 1)]
        return columns | long_table(names, *(each.T for each in values))

    # Other fits from the same sums

    def target(self, j: int | str) -> "Fit":
        """The Fit of one target, given by index or by name."""
        number = position_in(self.targets, j, "target")
        if self._flat:
            return self
        model = self._model.subset(self._model.positions_of_columns(), [number], True)
        return Fit(model, self._robust and self._robust.of_target(number))

    def select(self, columns: Iterable[int | str] | int | str) -> "Fit":
        """Refit these columns or terms and the intercept, on the same rows, without reading them.

        The result has classical standard errors.
        """
        model = self._model
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            columns = [columns]
        chosen = [position for each in columns for position in model.naming.positions(each)]
        if len(set(chosen)) < len(chosen):
            raise InputError("select was given a column twice. List each one once.")
        selected = model.subset(chosen, list(range(model.state.schema.m)), self._flat)
        check_model(selected)
        return Fit(selected, Covariance.own(selected.estimate))

    def ridge(self, alpha: Any) -> RidgeFit:
        """Ridge regression on the same rows, without reading them. The columns are not rescaled.

        alpha  a number, or a sequence of them; 0 gives the least squares fit of least norm
        """
        model = self._model
        if model.within:
            raise InputError(
                "ridge cannot follow absorbed effects. Give them dummies, as in C(firm), which are "
                "then penalised too."
            )
        return RidgeFit(model.state, model.design, model.options, check_alphas(alpha, "alpha"))

    def on(
        self,
        data: Any,
        y: Any = None,
        weights: Any = None,
        *,
        counts: Any = None,
        absorb: Any = None,
    ) -> "Fit":
        """This fit with its rows back: `on(X, y, weights)`, `on(chunks)`, or `on(data)` after `lm`.

        The rows may come in any order or chunking. Their count and sums are checked.
        """
        return Fit(attached(self._model, data, y, weights, counts, absorb), self._robust)

    def robust(
        self, kind: str = "HC3", *, groups: Any = None, lags: int | None = None, times: Any = None
    ) -> "Fit":
        """This fit with another covariance: "HC0" to "HC3", "cluster" or "HAC". Reads the rows.

        groups  a label for each input row, or a column's name; a tuple of two for two-way clusters
        lags    of the Newey-West estimate: in used rows, or in the distinct `times`
        times   a label for each row, or a name. It makes "HAC" that of Driscoll and Kraay; or,
                with `groups` too, Newey-West within each group.
        """
        return Fit(self._model, robust_covariance(self._model, kind, groups, lags, times))

    # New rows

    def predict(self, X: Any, *, absorb: Any = None) -> np.ndarray:
        """Predictions for new rows; NaN for those outside the span of the fitted ones.

        A table's columns are matched by name. After `fit(..., absorb=...)`, give the new rows'
        labels likewise. A level that the fit has not seen gives NaN.
        """
        return prediction.predict(self._model, X, absorb)

    def predict_interval(
        self,
        X: Any,
        kind: str = "prediction",
        level: float = 0.95,
        weights: Any = None,
        *,
        absorb: Any = None,
    ) -> prediction.Interval:
        """Intervals for y in new rows, or ("confidence") for its mean.

        weights  of the new rows, or their column's name. A weighted fit needs them, and by
                 default looks for the column that `lm` was given.
        """
        return prediction.predict_interval(
            self._model, self._covariance, X, kind, level, weights, absorb
        )

    # The fitted rows, read again. There is one entry for each input row; dropped rows are NaN.

    def fitted(self) -> np.ndarray:
        """The fitted values."""
        return geometry.fitted(self._model)

    def residuals(self) -> np.ndarray:
        """y minus the fitted values, unweighted."""
        return geometry.residuals(self._model)

    def leverage(self) -> np.ndarray:
        """The diagonal of the hat matrix."""
        return influence.leverage(self._model)

    def influence(self) -> influence.Influence:
        """Leave-one-out diagnostics, each computed when it is first asked for."""
        return influence.Influence(self._model)

    def project(self, v: Any) -> np.ndarray:
        """Hv: the fitted values that v would have as the target. H is never formed."""
        return geometry.project(self._model, v)

    def partial_out(self, column: int | str) -> np.ndarray:
        """That column's residual on all the other kept columns; zeros if it is aliased."""
        return geometry.partial_out(self._model, self._model.naming.position(column))

    # Tests

    def contrast(self, a: Any, value: Any = 0) -> hypotheses.Contrast:
        """Estimate a'β and test it against `value`.

        a  a list, a dict by column, or text such as "educ - exper"
        """
        return hypotheses.contrast(self._model, self._covariance, a, value)

    def wald(self, A: Any, b: Any = 0) -> hypotheses.FTest:
        """The F test of Aβ = b.

        A  a matrix; or columns, terms, dicts or constraints such as "a = 0, b = c", alone or listed
        """
        return hypotheses.wald(self._model, self._covariance, A, b)

    def anova(self, type: int = 1) -> Anova:
        """Sums of squares by term. After `robust`, each F is a robust Wald test.

        type  1 tests each term after the earlier ones, and 2 after all that do not contain it
        """
        return analyse_variance(self._model, self._covariance, type)

    def vif(self, by: str = "column") -> np.ndarray:
        """The variance inflation factor of each column but the intercept; NaN if aliased.

        by  "term" gives the generalised factor of each of `terms`
        """
        return variance_inflation(self._model, by)


def parts_of(fit: Fit) -> tuple[Model, Covariance]:
    """For the modules that build on a finished Fit."""
    return fit._model, fit._covariance


def anova(smaller: Fit, larger: Fit) -> hypotheses.FTest:
    """The F test of a fit against a larger one that contains it, on the same rows."""
    for each in (smaller, larger):
        if not isinstance(each, Fit) or each._robust is not None:
            raise InputError(
                "anova compares two Fits with classical errors. For a robust test, "
                "call larger.robust(...).wald(names) with the names of the extra columns."
            )
    nesting.check_nested(smaller._model, larger._model)
    return hypotheses.compare_nested(smaller._model, larger._model)
