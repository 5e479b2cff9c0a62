"""Whether one fit is nested in another, as their F test assumes."""

import numpy as np

from ..._engine.data.comparison import has_columns_of, targets_agree
from ..._engine.passes.later_pass import collect_rows
from ..._errors import InputError, NoRowsError
from ..._estimators.absorbed import Within
from .. import statistics
from ..diagnostics.geometry import coordinates, is_used
from ..model import Model

#: Random combinations of the smaller fit's columns that are tried. One would nearly always do.
_TRIALS = 2


def check_nested(smaller: Model, larger: Model) -> None:
    if not targets_agree(smaller.raw_state, larger.raw_state):
        raise InputError(
            "The fits are on different rows, targets or weights "
            f"({smaller.state.nobs} and {larger.state.nobs} rows). "
            "Fit both to the same ones; larger.select(columns) does that for you."
        )
    if statistics.df_resid(larger.estimate) >= statistics.df_resid(smaller.estimate):
        raise InputError(
            "The second fit must have more coefficients than the first: "
            "call anova(smaller, larger)."
        )
    has_constant = larger.estimate.centred or larger.within or not smaller.options.intercept
    kept = np.flatnonzero(~smaller.aliased[smaller.positions_of_columns()]).tolist()
    if smaller.within and not (larger.within and _has_effects_of(larger.within, smaller.within)):
        raise InputError(
            "The fits may not be nested: the larger does not absorb all the smaller one's effects. "
            "Give it those too."
        )
    if has_constant and has_columns_of(larger.raw_state, smaller.raw_state, kept):
        return
    if larger.within:
        raise InputError(
            "The fits may not be nested: the larger lacks some of the smaller one's columns. "
            "With absorbed effects, give it all those columns."
        )
    if has_constant and (smaller.source is None or larger.source is None):
        raise NoRowsError(
            "The fits may not be nested: the larger lacks some of the smaller one's columns, and "
            "only the rows can show whether it spans them. Give both their rows with fit.on(...)."
        )
    if not has_constant or not _spans(larger, smaller):
        raise InputError(
            "The fits are not nested, or their rows are in different orders: the larger one does "
            "not span the smaller one's columns, so F means nothing. Give it all those columns, "
            "or compare the two by .aic."
        )


def _has_effects_of(larger: Within, smaller: Within) -> bool:
    """Two effects are one if their levels' sizes and their sums of the target agree."""
    known = np.array(larger.absorption.signatures)
    return all(
        np.isclose(known, each, rtol=1e-9, atol=0).all(axis=1).any()
        for each in smaller.absorption.signatures
    )


def _spans(larger: Model, smaller: Model) -> bool:
    """A vector that the larger fit spans keeps its length when it is projected on it."""
    basis = smaller.basis
    axes = basis.axes(basis.kept)
    mixes = np.random.default_rng(0).standard_normal((len(axes), _TRIALS))
    row_map = smaller.row_map(basis.whitener @ axes.T @ mixes)
    vectors = collect_rows(smaller.require_source(), row_map, smaller.options.execution).T
    if not smaller.tally.rows == larger.tally.rows == larger.state.nobs:
        own, vectors = vectors[is_used(smaller)], np.zeros((larger.tally.rows, _TRIALS))
        vectors[is_used(larger)] = own
    kept = np.sum(coordinates(larger, vectors) ** 2, axis=0) / np.sum(mixes**2, axis=0)
    return bool(np.all(1 - kept < 1e-11 + basis.tolerance + larger.basis.tolerance))
