"""Each statistic, once, as a function of an Estimate. They broadcast over its leading axes."""

import math
from typing import Any

import numpy as np

from .._estimators.estimate import Estimate

#: Undefined values are NaN, without a warning.
quietly = np.errstate(all="ignore")


def df_resid(estimate: Estimate) -> np.ndarray:
    counts = estimate.counts
    rows = counts.copies if counts.effective is None else counts.effective
    return rows - counts.absorbed - estimate.rank


def df_tests(estimate: Estimate) -> np.ndarray:
    """Discounts may leave a fraction of a degree of freedom, which supports no test."""
    df = df_resid(estimate)
    return df if estimate.counts.effective is None else np.where(df >= 1, df, np.nan)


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
    if is_exact_fit(estimate).any():
        effect = np.where(np.isnan(stderr), np.nan, gaps / unit)
        statistic = beyond_rounding(estimate, statistic, effect)
    if estimate.counts.effective is None:
        return statistic
    return np.where(np.isnan(df_tests(estimate)), np.nan, statistic)


@quietly
def rss(estimate: Estimate, unit: Any = None) -> np.ndarray:
    return (estimate.residual_norm if unit is None else estimate.residual_norm * unit) ** 2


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
    freedom = counts.copies - constant
    if counts.effective is not None:
        freedom = counts.discounts * (1 - constant / counts.effective)
    return 1 - (estimate.sigma / total_norm) ** 2 * freedom


@quietly
def fvalue(estimate: Estimate) -> np.ndarray:
    statistic = (estimate.explained_norm / estimate.sigma) ** 2 / df_model(estimate)
    return beyond_rounding(estimate, statistic, estimate.explained_norm)


@quietly
def loglik(estimate: Estimate, log_weight: float) -> np.ndarray:
    """NaN under discounts, which are no model of the errors."""
    n = estimate.counts.copies if estimate.counts.effective is None else np.nan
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


@quietly
def t_log10_pvalue(tvalue: np.ndarray, df: Any) -> np.ndarray:
    """Where p underflows, from the series of the incomplete beta function in df / t²."""
    from scipy.special import betaln

    result = np.log10(t_pvalue(tvalue, df))
    if (tiny := (result < -280) & np.isfinite(tvalue)).any():
        size, half = np.abs(tvalue[tiny]), np.broadcast_to(df, tiny.shape)[tiny] / 2
        log_ratio = 2 * np.log(size) - np.log(2 * half)  # t² / df itself may overflow
        term = series = np.ones(len(size))
        for n in range(8):  # each term is under a hundredth of the last
            term = term * -(n + 0.5) / (half + 1 + n) * np.exp(-log_ratio)
            series = series + term
        powers = np.logaddexp(0, -log_ratio) / 2 - half * np.logaddexp(0, log_ratio)
        result[tiny] = (powers + np.log(series / half) - betaln(half, 0.5)) / math.log(10)
    return result


def t_quantile(level: float, df: Any) -> np.ndarray:
    """The half-width, in standard errors, of an interval at this level."""
    from scipy.special import stdtrit

    return -stdtrit(df, (1 - level) / 2)


def f_pvalue(statistic: Any, df_tested: Any, df: Any) -> np.ndarray:
    from scipy.special import fdtrc

    return fdtrc(df_tested, df, statistic)
