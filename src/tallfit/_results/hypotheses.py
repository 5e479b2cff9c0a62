"""Contrasts, Wald tests and analysis of variance."""

import numbers
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._engine.block import read_all
from .._errors import InputError
from .._input.tables import as_columns, is_table
from .._wording import listing
from . import statistics
from .conditioning import is_perfect
from .covariance import Covariance
from .layout import text_table
from .model import Model


@dataclass(frozen=True)
class Contrast:
    """The best linear unbiased estimate of a'β, and its t test against a given value."""

    estimate: Any
    stderr: Any
    tvalue: Any
    pvalue: Any


@dataclass(frozen=True)
class FTest:
    """An F statistic with its (numerator, denominator) degrees of freedom."""

    statistic: Any
    pvalue: Any
    df: tuple[int, int]


@dataclass(frozen=True, repr=False, eq=False)
class Anova:
    """Sequential sums of squares, one row for each term, with the residuals last."""

    names: list[str]
    df: np.ndarray
    sum_sq: np.ndarray
    fvalue: np.ndarray
    pvalue: np.ndarray

    def __repr__(self) -> str:
        columns = [
            np.reshape(each, (len(self.names), -1)).T
            for each in (self.sum_sq, self.fvalue, self.pvalue)
        ]
        return "\n\n".join(
            text_table(
                [["", "Df", "Sum Sq", "F value", "Pr(>F)"]]
                + [
                    [
                        name,
                        str(df),
                        *("" if np.isnan(value) else f"{value:.5g}" for value in values),
                    ]
                    for name, df, *values in zip(self.names, self.df, *target, strict=True)
                ]
            )
            for target in zip(*columns, strict=True)
        )


def _numbers(value: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} must hold finite numbers.")
    return array


def _restriction(model: Model, a: Any) -> np.ndarray:
    k = len(model.names)
    if isinstance(a, str):
        a = {a: 1}
    if isinstance(a, Mapping) or hasattr(a, "keys"):
        row = np.zeros(k)
        for column in a.keys():  # noqa: SIM118 (a pandas Series iterates over its values)
            if np.ndim(a[column]):
                raise InputError(
                    f"A contrast takes one number for {column!r}. For several, call wald."
                )
            row[model.position(column)] += _numbers(a[column], "A contrast")
        return row
    row = _numbers(a, "A contrast")
    if row.shape != (k,):
        raise InputError(
            f"A contrast needs one number for each of {listing(model.names)}, and has the shape "
            f"{row.shape}. Or give a dict, such as {{{model.names[-1]!r}: 1}}."
        )
    return row


def _estimate(model: Model, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """rows @ coef for each target; and each as a unit vector among the effects, with a length."""
    state, factor = model.state, model.factor
    scaled = np.zeros((len(rows), state.k))
    scaled[:, model.first :] = rows * state.column_scale[model.first : state.k]
    null = factor.relations[model.first :][model.aliased]
    sizes = np.abs(
        scaled / np.where(model.column_norms[: state.k] > 0, model.column_norms[: state.k], 1.0)
    ).max(axis=1)
    allowed = 1e-9 * (
        np.abs(scaled) @ np.abs(null.T)
        + np.outer(sizes, model.column_norms[model.first : state.k][model.aliased])
    )
    unknowable = (np.abs(scaled @ null.T) > allowed) & (rows[:, model.aliased] != 0).any(axis=1)[
        :, None
    ]
    if unknowable.any():
        names = np.array(model.names, object)[model.aliased][unknowable.any(axis=0)]
        raise InputError(
            f"That cannot be estimated: it depends on {listing(names)}, which is aliased. "
            "Leave it out."
        )
    scaled[:, 1:] -= scaled[:, :1] * state.shift[1 : state.k]
    peaks = np.abs(scaled).max(axis=1, keepdims=True)
    directions = scaled / np.where(peaks > 0, peaks, 1.0) @ factor.whitener
    norms = np.linalg.norm(directions, axis=1, keepdims=True)
    if not norms.all():
        raise InputError(
            "A contrast is all zeros, so there is nothing to test. Give some column a weight."
        )
    estimates = rows @ np.nan_to_num(np.atleast_2d(model.solution.coef)).T
    return estimates, directions / norms, norms * peaks * state.root_weight_scale


def _null_values(value: Any, name: str, shape: tuple[int, int]) -> np.ndarray:
    values = _numbers(value, name)
    by_row = values.ndim == 1 and len(values) == shape[0]
    try:
        return np.broadcast_to(values[:, None] if by_row else values, shape)
    except ValueError as error:
        raise InputError(
            f"{name} must be one number, or one for each of the {shape[0]} restrictions."
        ) from error


def contrast(model: Model, covariance: Covariance, a: Any, value: Any) -> Contrast:
    estimates, direction, length = _estimate(model, _restriction(model, a)[None])
    stderr = (covariance.spread(direction) * length * model.sigma)[0]
    tvalue = statistics.ratio(
        (estimates - _null_values(value, "value", estimates.shape))[0], stderr
    )
    return Contrast(
        *map(
            model.by_target,
            [estimates[0], stderr, tvalue, statistics.t_pvalue(tvalue, covariance.df)],
        )
    )


def _f_test(model: Model, statistic: np.ndarray, tested: int, df: float) -> FTest:
    pvalue = statistics.f_pvalue(statistic, tested, df)
    return FTest(model.by_target(statistic), model.by_target(pvalue), (tested, int(df)))


def _is_one_restriction(A: Any) -> bool:
    if isinstance(A, str) or hasattr(A, "keys") or not isinstance(A, Collection):
        return True
    return len(A) > 0 and all(isinstance(a, numbers.Real) for a in A)


def _named_rows(A: Any) -> list[dict[str, float]]:
    columns = as_columns(A, "A")
    rows = np.column_stack(read_all(columns.arrays, 0, columns.rows))
    return [dict(zip(columns.names or (), row, strict=True)) for row in rows]


def wald(model: Model, covariance: Covariance, A: Any, b: Any) -> FTest:
    A = _named_rows(A) if is_table(A) and not isinstance(A, Mapping) else A
    restrictions = [_restriction(model, a) for a in ([A] if _is_one_restriction(A) else A)]
    if not restrictions:
        raise InputError("wald needs at least one restriction: a list of names, or a matrix.")
    estimates, directions, lengths = _estimate(model, np.array(restrictions))
    left, sizes, basis = np.linalg.svd(directions, full_matrices=False)
    if len(sizes) < len(directions) or sizes[-1] < 1e-13:
        raise InputError(
            "Some restrictions are combinations of the others. Leave the redundant ones out."
        )
    gaps = statistics.ratio(
        (estimates - _null_values(b, "b", estimates.shape)) / lengths, model.sigma
    )
    return _f_test(
        model, covariance.wald(basis, left.T @ gaps / sizes[:, None]), len(basis), covariance.df
    )


def _effects_test(model: Model, covariance: Covariance, basis: np.ndarray) -> np.ndarray:
    return covariance.wald(
        basis, statistics.ratio(basis @ model.factor.effects, model.scaled_sigma)
    )


def overall_f(model: Model, covariance: Covariance) -> np.ndarray:
    """The Wald F that the fit is no better than a constant, or than zero if it spans none."""
    factor = model.factor
    basis = np.eye(model.state.k)[factor.kept]
    if model.solution.centred:
        basis = np.linalg.svd(factor.mean_z[factor.kept][None])[2][1:] @ basis
    return _effects_test(model, covariance, basis)


def sequential_anova(model: Model, covariance: Covariance) -> Anova:
    state, factor = model.state, model.factor
    terms: dict[str, list[int]] = {}
    for j, term in enumerate(model.design.terms(), 1):
        if factor.kept[j]:
            terms.setdefault(term, []).append(j)
    identity, solution = np.eye(state.k), model.solution
    effects = factor.effects / state.target_scale / state.root_weight_scale
    df = np.array([*map(len, terms.values()), int(statistics.df_resid(solution))])
    sum_sq = np.array(
        [
            *(np.sum(effects[each] ** 2, axis=0) for each in terms.values()),
            np.atleast_1d(statistics.rss(solution)),
        ]
    )
    fvalue = np.array(
        [
            *(_effects_test(model, covariance, identity[each]) for each in terms.values()),
            model.sigma * np.nan,
        ]
    )
    pvalue = statistics.f_pvalue(fvalue, df[:, None], covariance.df)
    return Anova([*terms, "Residuals"], df, *map(model.by_target, [sum_sq, fvalue, pvalue]))


def compare_nested(smaller: Model, larger: Model) -> FTest:
    tested = int(larger.solution.rank - smaller.solution.rank)
    if tested <= 0:
        raise InputError(
            "The second fit must have more coefficients than the first: call anova(smaller, "
            "larger)."
        )
    small, large = (np.atleast_1d(each.solution.residual_norm) for each in (smaller, larger))
    if np.any((small < large * (1 - 1e-9)) & ~is_perfect(larger)):
        raise InputError(
            "The fits are not nested: the larger one fits worse. "
            "Give it all the smaller one's columns."
        )
    gain = statistics.ratio(np.maximum(small - large, 0.0), larger.sigma) * statistics.ratio(
        small + large, larger.sigma
    )
    return _f_test(larger, gain / tested, tested, float(statistics.df_resid(larger.solution)))
