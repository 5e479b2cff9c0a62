"""Contrasts, Wald tests and analysis of variance."""

import numbers
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._engine.data.column_groups import read_all
from ..._errors import InputError
from ..._input.columns.kinds import is_table
from ..._input.columns.tables import as_columns
from ..._wording import listing
from .. import statistics
from ..display.tabulate import text_table
from ..model import Model
from .covariance import Covariance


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
    gaps = (estimates - _null_values(value, "value", estimates.shape))[0]
    tvalue = statistics.tvalues(model.estimate, gaps, stderr, length[0])
    results = estimates[0], stderr, tvalue, statistics.t_pvalue(tvalue, covariance.df)
    return Contrast(*map(model.by_target, results))


def _f_test(model: Model, statistic: np.ndarray, tested: int, df: float) -> FTest:
    pvalue = statistics.f_pvalue(statistic, tested, df)
    return FTest(model.by_target(statistic), model.by_target(pvalue), (tested, int(df)))


def _is_one_restriction(A: Any) -> bool:
    if isinstance(A, str) or hasattr(A, "keys") or not isinstance(A, Collection):
        return True
    return len(A) > 0 and all(isinstance(a, numbers.Real) for a in A)


def _refuse_indices(model: Model, A: Any) -> None:
    """A list such as [0, 1, 2] could be some columns, or the numbers of one restriction."""
    if hasattr(A, "keys") or isinstance(A, str) or not isinstance(A, Collection):
        return
    is_index = [isinstance(a, numbers.Integral) and 0 <= int(a) < len(model.names) for a in A]
    if is_index and all(is_index) and len(set(A)) == len(A):
        numbers_given = [*map(int, A)]
        raise InputError(
            f"{numbers_given} could mean columns or one restriction. To test that those columns "
            f"are zero, write {[model.names[a] for a in numbers_given]}; for one restriction with "
            f"a number for each column, put it in a list of its own: [{numbers_given}]."
        )


def _named_rows(A: Any) -> list[dict[str, float]]:
    columns = as_columns(A, "A")
    rows = np.column_stack(read_all(columns.column_groups, 0, columns.rows))
    return [dict(zip(columns.names or (), row, strict=True)) for row in rows]


def wald(model: Model, covariance: Covariance, A: Any, b: Any) -> FTest:
    A = _named_rows(A) if is_table(A) and not isinstance(A, Mapping) else A
    _refuse_indices(model, A)
    restrictions = [_restriction(model, a) for a in ([A] if _is_one_restriction(A) else A)]
    if not restrictions:
        raise InputError("wald needs at least one restriction: a list of names, or a matrix.")
    estimates, directions, lengths = _estimate(model, np.array(restrictions))
    left, sizes, basis = np.linalg.svd(directions, full_matrices=False)
    if len(sizes) < len(directions) or sizes[-1] < 1e-13:
        raise InputError(
            "Some restrictions are combinations of the others. Leave the redundant ones out."
        )
    gaps = (estimates - _null_values(b, "b", estimates.shape)) / lengths
    statistic = _wald_f(model, covariance, basis, left.T @ gaps / sizes[:, None])
    return _f_test(model, statistic, len(basis), covariance.df)


def _wald_f(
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
    return _wald_f(model, covariance, axes, axes @ basis.effects)


@statistics.quietly
def sequential_anova(model: Model, covariance: Covariance) -> Anova:
    basis, estimate = model.basis, model.estimate
    terms: dict[str, list[int]] = {}
    for position, term in zip(model.positions_of_columns(), model.design.terms(), strict=True):
        if basis.kept[position]:
            terms.setdefault(term, []).append(position)
    sum_sq, fvalue = [], []
    for axes in map(basis.axes, terms.values()):
        effects = axes @ basis.effects
        sum_sq.append(np.sum(effects**2, axis=0))
        fvalue.append(_wald_f(model, covariance, axes, effects))
    df = np.array([*map(len, terms.values()), int(statistics.df_resid(estimate))])
    sums = np.array([*sum_sq, np.atleast_1d(statistics.rss(estimate))])
    fvalues = np.array([*fvalue, model.sigma * np.nan])
    pvalues = statistics.f_pvalue(fvalues, df[:, None], covariance.df)
    return Anova([*terms, "Residuals"], df, *map(model.by_target, [sums, fvalues, pvalues]))


@statistics.quietly
def compare_nested(smaller: Model, larger: Model) -> FTest:
    estimate = larger.estimate
    tested = int(statistics.df_resid(smaller.estimate) - statistics.df_resid(estimate))
    small, large = (np.atleast_1d(each.estimate.residual_norm) for each in (smaller, larger))
    gain = np.sqrt(np.maximum(small - large, 0.0)) * np.sqrt(small + large)
    statistic = statistics.beyond_rounding(estimate, (gain / larger.sigma) ** 2 / tested, gain)
    return _f_test(larger, statistic, tested, float(statistics.df_resid(estimate)))
