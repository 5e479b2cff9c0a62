"""Each statistic, once, as a function of an Estimate. They broadcast over its leading axes."""

import math
from typing import Any

import numpy as np

from .._estimators.estimate import Estimate

#: Undefined values are NaN, without a warning.
quietly = np.errstate(all="ignore")


def df_resid(estimate: Estimate) -> np.ndarray:
    counts = estimate.counts
    return counts.copies - counts.absorbed - estimate.rank


def df_model(estimate: Estimate) -> np.ndarray:
    return estimate.rank - estimate.centred


def stderr(estimate: Estimate) -> np.ndarray:
    unit = estimate.unit_stderr
    if unit.ndim == 2:  # for members, broadcasting along so short an axis takes twice as long
        return np.einsum("ij,i->ij", unit, estimate.sigma)
    return unit * estimate.sigma[..., None]


@quietly
def ratio(top: Any, bottom: Any) -> np.ndarray:
    return np.divide(top, bottom)


def is_exact_fit(estimate: Estimate) -> np.ndarray:
    """Whether the residuals are no more than rounding."""
    return estimate.residual_norm <= estimate.rounding_norm


@quietly
def beyond_rounding(estimate: Estimate, statistic: Any, effect: Any) -> np.ndarray:
    """A test's statistic, unless the fit is exact: then infinite if its effect is real, else NaN.

    effect  what is tested, signed as the statistic is, in the units of the residual norm
    """
    decided = is_exact_fit(estimate) & (df_resid(estimate) > 0)
    if not decided.any():
        return statistic
    verdict = np.where(np.abs(effect) > estimate.rounding_norm, np.copysign(np.inf, effect), np.nan)
    return np.where(decided, verdict, statistic)


@quietly
def tvalues(estimate: Estimate, gaps: np.ndarray, stderr: np.ndarray, unit: Any) -> np.ndarray:
    """gaps / stderr, or NaN if that variance is only rounding. The Estimate's axes come last.

    unit  the classical standard error if sigma were 1
    """
    statistic = np.divide(gaps, stderr, out=np.full(stderr.shape, np.nan), where=stderr > 0)
    if not is_exact_fit(estimate).any():
        return statistic
    return beyond_rounding(estimate, statistic, np.where(np.isnan(stderr), np.nan, gaps / unit))


@quietly
def rss(estimate: Estimate) -> np.ndarray:
    return estimate.residual_norm**2


def _explained_norm(estimate: Estimate) -> np.ndarray:
    """By the whole model."""
    if not estimate.counts.absorbed:
        return estimate.explained_norm
    return np.hypot(estimate.explained_norm, estimate.absorbed_norm)


@quietly
def _share(explained_norm: np.ndarray, residual_norm: np.ndarray) -> np.ndarray:
    return (explained_norm / np.hypot(explained_norm, residual_norm)) ** 2


def r2(estimate: Estimate) -> np.ndarray:
    return _share(_explained_norm(estimate), estimate.residual_norm)


def r2_within(estimate: Estimate) -> np.ndarray:
    """NaN if the effects leave only rounding."""
    left = np.hypot(estimate.explained_norm, estimate.residual_norm)
    share = _share(estimate.explained_norm, estimate.residual_norm)
    return np.where(left > estimate.rounding_norm, share, np.nan)


@quietly
def adj_r2(estimate: Estimate) -> np.ndarray:
    counts, total_norm = (
        estimate.counts,
        np.hypot(_explained_norm(estimate), estimate.residual_norm),
    )
    constant = 1 if counts.absorbed else estimate.centred
    return 1 - (estimate.sigma / total_norm) ** 2 * (counts.copies - constant)


@quietly
def fvalue(estimate: Estimate) -> np.ndarray:
    statistic = (estimate.explained_norm / estimate.sigma) ** 2 / df_model(estimate)
    return beyond_rounding(estimate, statistic, estimate.explained_norm)


@quietly
def loglik(estimate: Estimate, log_weight: float) -> np.ndarray:
    n = estimate.counts.copies
    log_variance = 2 * np.log(estimate.residual_norm) - np.log(n)
    return (log_weight - n * (math.log(2 * math.pi) + 1 + log_variance)) / 2


def penalised(estimate: Estimate, log_likelihood: Any, penalty: Any) -> np.ndarray:
    """AIC or BIC. As in R, sigma counts as a parameter."""
    return penalty * (estimate.rank + estimate.counts.absorbed + 1) - 2 * log_likelihood


def aliased(estimate: Estimate) -> np.ndarray:
    return np.isnan(estimate.unit_stderr)


def limits(centre: np.ndarray, half_width: np.ndarray, axis: int) -> np.ndarray:
    return np.stack([centre - half_width, centre + half_width], axis=axis)


def t_pvalue(tvalue: Any, df: Any) -> np.ndarray:
    from scipy.special import stdtr  # late: importing SciPy costs more than most fits

    return 2 * stdtr(df, -np.abs(tvalue))


def t_quantile(level: float, df: Any) -> np.ndarray:
    """The half-width, in standard errors, of an interval at this level."""
    from scipy.special import stdtrit

    return -stdtrit(df, (1 - level) / 2)


def f_pvalue(statistic: Any, df_tested: Any, df: Any) -> np.ndarray:
    from scipy.special import fdtrc

    return fdtrc(df_tested, df, statistic)
