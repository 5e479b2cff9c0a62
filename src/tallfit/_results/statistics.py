"""Each statistic, once, as a function of a Solution. They broadcast over its leading axes."""

import math
from typing import Any

import numpy as np

from .._engine.solution import Solution

#: Undefined values are NaN, without a warning.
quietly = np.errstate(all="ignore")


def df_resid(solution: Solution) -> np.ndarray:
    return solution.nobs - solution.rank


def df_model(solution: Solution) -> np.ndarray:
    return solution.rank - solution.centred


def stderr(solution: Solution) -> np.ndarray:
    return solution.unit_stderr * solution.sigma[..., None]


@quietly
def ratio(top: Any, bottom: Any) -> np.ndarray:
    return np.divide(top, bottom)


@quietly
def rss(solution: Solution) -> np.ndarray:
    return solution.residual_norm**2


@quietly
def r2(solution: Solution) -> np.ndarray:
    return (
        solution.explained_norm / np.hypot(solution.explained_norm, solution.residual_norm)
    ) ** 2


@quietly
def adj_r2(solution: Solution) -> np.ndarray:
    total_norm = np.hypot(solution.explained_norm, solution.residual_norm)
    return 1 - (solution.sigma / total_norm) ** 2 * (solution.nobs - solution.centred)


@quietly
def fvalue(solution: Solution) -> np.ndarray:
    return (solution.explained_norm / solution.sigma) ** 2 / df_model(solution)


@quietly
def loglik(solution: Solution, log_weight: float) -> np.ndarray:
    n = solution.nobs
    log_variance = 2 * np.log(solution.residual_norm) - np.log(n)
    return (log_weight - n * (math.log(2 * math.pi) + 1 + log_variance)) / 2


def penalised(solution: Solution, log_likelihood: Any, penalty: Any) -> np.ndarray:
    """AIC or BIC. As in R, sigma counts as a parameter."""
    return penalty * (solution.rank + 1) - 2 * log_likelihood


def aliased(solution: Solution) -> np.ndarray:
    return np.isnan(solution.unit_stderr)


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
