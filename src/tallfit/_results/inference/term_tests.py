"""Analysis of variance: a test for each term."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._errors import InputError
from .. import statistics
from ..display.tabulate import by_target_columns, text_table
from ..model import Model
from .covariance import Covariance
from .hypotheses import wald_f

#: Orthonormal rows: what a term adds to those before it, and what the terms after it then add.
_Axes = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, repr=False, eq=False)
class Anova:
    """Sums of squares, one row for each term, with the residuals last."""

    names: list[str]
    df: np.ndarray
    sum_sq: np.ndarray
    fvalue: np.ndarray
    pvalue: np.ndarray
    targets: list[str]

    def to_dict(self) -> dict[str, np.ndarray]:
        """As the 1-D columns term, df, sum_sq, fvalue and pvalue; with target for 2-D y."""
        shared = {"term": np.array(self.names), "df": self.df}
        own = {"sum_sq": self.sum_sq, "fvalue": self.fvalue, "pvalue": self.pvalue}
        return by_target_columns(self.targets, shared, own)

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


def _kept(model: Model, positions: list[int]) -> list[int]:
    return [each for each in positions if model.basis.kept[each]]


def _in_sequence(model: Model) -> Iterator[tuple[str, _Axes]]:
    for term, positions in model.naming.terms.items():
        if kept := _kept(model, positions):
            yield term, (model.basis.axes(kept), np.zeros((0, model.basis.size)))


def _by_directions(model: Model, own: list[int], later: list[int]) -> _Axes:
    """A coefficient's direction is orthogonal to all the other columns."""
    axes = np.linalg.qr(model.basis.directions[later + own].T)[0].T
    return axes[len(later) :], axes[: len(later)]


def _by_refitting(model: Model, own: list[int], later: list[int]) -> _Axes:
    """Without the later terms, or behind the others, different columns may be aliased."""
    basis, first, moved = model.basis, int(model.options.intercept), {*own, *later}
    order = [each for each in model.positions_of_columns() if each not in moved] + own
    kept = np.array(order)[~model.subset(order, [0], True).aliased[first:]]
    axes = basis.axes(basis.kept)[first:]
    whole = np.linalg.qr(axes @ basis.triangle[:, kept - first], "complete")[0].T @ axes
    return whole[np.count_nonzero(~np.isin(kept, own)) : len(kept)], whole[len(kept) :]


def _after_the_others(model: Model) -> Iterator[tuple[str, _Axes]]:
    containing, basis = model.design.containing_terms(), model.basis
    aliased, size = np.flatnonzero(model.aliased), len(model.names)
    is_related = basis.breaks_relations(np.eye(size)) if len(aliased) else np.zeros((size, 0))
    for term, own in model.naming.terms.items():
        later = sorted(
            each for name in containing.get(term, ()) for each in model.naming.terms[name]
        )
        if is_related[own + later][:, ~np.isin(aliased, later)].any():
            yield term, _by_refitting(model, own, later)
        else:
            yield term, _by_directions(model, _kept(model, own), _kept(model, later))


def _f_of_term(model: Model, covariance: Covariance, own: np.ndarray, later: np.ndarray) -> Any:
    """With robust errors, as in R's car: what it adds to the Wald statistic of the later terms."""

    def statistic(axes: np.ndarray) -> np.ndarray:
        return wald_f(model, covariance, axes, axes @ model.basis.effects) * len(axes)

    if covariance.meat is None or not len(later):
        return statistic(own) / len(own)
    gain = np.maximum(statistic(np.vstack([own, later])) - statistic(later), 0.0)
    return np.where(statistics.is_exact_fit(model.estimate), statistic(own), gain) / len(own)


@statistics.quietly
def analyse_variance(model: Model, covariance: Covariance, kind: Any) -> Anova:
    if isinstance(kind, bool) or kind not in (1, 2):
        raise InputError(
            f"type must be 1 or 2, not {kind!r}. To test a term after all the others, as type 3 "
            "does, give its factors contr.sum and call wald(term)."
        )
    names, df, sum_sq, fvalue = [], [], [], []
    for term, (own, later) in (_in_sequence if kind == 1 else _after_the_others)(model):
        names.append(term)
        df.append(len(own))
        sum_sq.append(np.sum((own @ model.basis.effects) ** 2, axis=0))
        fvalue.append(
            _f_of_term(model, covariance, own, later) if len(own) else model.sigma * np.nan
        )
    freedom = np.array([*df, int(statistics.df_resid(model.estimate))])
    sums = np.array([*sum_sq, np.atleast_1d(statistics.rss(model.estimate))])
    fvalues = np.array([*fvalue, model.sigma * np.nan])
    pvalues = statistics.f_pvalue(fvalues, freedom[:, None], covariance.df)
    sums, fvalues, pvalues = map(model.by_target, [sums, fvalues, pvalues])
    return Anova([*names, "Residuals"], freedom, sums, fvalues, pvalues, model.state.schema.targets)
