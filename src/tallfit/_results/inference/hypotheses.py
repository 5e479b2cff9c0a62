"""Contrasts, Wald tests and the F test of nested fits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._errors import InputError
from ..._input.options import check_level
from ..._wording import listing
from .. import statistics
from ..model import Model
from .covariance import Covariance
from .restrictions import null_values, one_restriction, restrictions


@dataclass(frozen=True)
class Contrast:
    """The best linear unbiased estimate of a'β, and its t test against a given value."""

    estimate: Any
    stderr: Any
    tvalue: Any
    pvalue: Any
    df: float

    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """The lower and upper confidence limits."""
        reach = statistics.t_quantile(check_level(level), self.df)
        return statistics.limits(self.estimate, reach * self.stderr, axis=0)


@dataclass(frozen=True)
class FTest:
    """An F statistic with its (numerator, denominator) degrees of freedom."""

    statistic: Any
    pvalue: Any
    df: tuple[int, int]


def _estimate(model: Model, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """rows @ coef for each target; and each as a unit vector among the effects, with a length."""
    names_aliased = (rows[:, model.aliased] != 0).any(axis=1)
    unknowable = model.basis.breaks_relations(rows[names_aliased]).any(axis=0)
    if unknowable.any():
        names = np.array(model.names, object)[model.aliased][unknowable]
        raise InputError(
            f"That cannot be estimated: it depends on {listing(names)}, which is aliased. "
            "Leave it out."
        )
    directions, lengths = model.basis.resolve(rows)
    if not directions.any(axis=1).all():
        raise InputError(
            "A contrast is all zeros, so there is nothing to test. Give some column a weight."
        )
    return rows @ np.nan_to_num(np.atleast_2d(model.estimate.coef)).T, directions, lengths


def contrast(model: Model, covariance: Covariance, a: Any, value: Any) -> Contrast:
    row, constant = one_restriction(model, a)
    estimates, direction, length = _estimate(model, row)
    if isinstance(a, str) and "=" not in a:  # a constant is then part of what is estimated
        estimates, constant = estimates - constant, 0 * constant
    stderr = (covariance.spread(direction) * length * model.sigma)[0]
    gaps = (estimates - constant - null_values(value, "value", estimates.shape))[0]
    tvalue = statistics.tvalues(model.estimate, gaps, stderr, length[0])
    pvalue, own = statistics.t_pvalue(tvalue, covariance.df), model.by_target
    return Contrast(own(estimates[0]), own(stderr), own(tvalue), own(pvalue), covariance.df)


def _f_test(model: Model, statistic: np.ndarray, tested: int, df: float) -> FTest:
    pvalue = statistics.f_pvalue(statistic, tested, df)
    return FTest(model.by_target(statistic), model.by_target(pvalue), (tested, int(df)))


def wald(model: Model, covariance: Covariance, A: Any, b: Any) -> FTest:
    rows, constants = restrictions(model, A)
    estimates, directions, lengths = _estimate(model, rows)
    left, sizes, basis = np.linalg.svd(directions, full_matrices=False)
    if len(sizes) < len(directions) or sizes[-1] < 1e-13:
        raise InputError(
            "Some restrictions are combinations of the others. Leave the redundant ones out."
        )
    gaps = (estimates - constants[:, None] - null_values(b, "b", estimates.shape)) / lengths
    statistic = wald_f(model, covariance, basis, left.T @ gaps / sizes[:, None])
    return _f_test(model, statistic, len(basis), covariance.df)


def wald_f(
    model: Model, covariance: Covariance, axes: np.ndarray, effects: np.ndarray
) -> np.ndarray:
    """For each target, the F that its effects along these orthonormal rows are zero."""
    statistic = covariance.wald(axes, statistics.ratio(effects, model.sigma))
    size = np.hypot.reduce(effects, axis=0, initial=0.0)
    return statistics.beyond_rounding(model.estimate, statistic, size)


def overall_f(model: Model, covariance: Covariance) -> np.ndarray:
    """The Wald F that the fit is no better than a constant, or than zero if it spans none."""
    basis = model.basis
    axes = basis.axes(basis.kept)
    if model.estimate.centred:
        axes = np.linalg.svd((axes @ basis.constant)[None])[2][1:] @ axes
    return wald_f(model, covariance, axes, axes @ basis.effects)


@statistics.quietly
def compare_nested(smaller: Model, larger: Model) -> FTest:
    estimate = larger.estimate
    tested = int(statistics.df_resid(smaller.estimate) - statistics.df_resid(estimate))
    small, large = (np.atleast_1d(each.estimate.residual_norm) for each in (smaller, larger))
    gain = np.sqrt(np.maximum(small - large, 0.0)) * np.sqrt(small + large)
    statistic = statistics.beyond_rounding(estimate, (gain / larger.sigma) ** 2 / tested, gain)
    return _f_test(larger, statistic, tested, float(statistics.df_resid(estimate)))
