"""Whether one fit is nested in another, as their F test assumes."""

import numpy as np

from ..._engine.data.comparison import has_columns_of, targets_agree
from ..._engine.passes.later_pass import collect_rows
from ..._engine.passes.row_map import RowValues
from ..._errors import InputError, NoRowsError
from .. import statistics
from ..diagnostics.geometry import coordinates, is_used
from ..model import Model

#: Random combinations of the smaller fit's columns that are tried. One would nearly always do.
_TRIALS = 2
#: A few times what absorbed effects may leave in the residuals, over their spread.
_RESIDUAL_ERROR = 4e-7


def check_nested(smaller: Model, larger: Model) -> None:
    if not targets_agree(smaller.raw_state, larger.raw_state):
        raise InputError(
            "The fits are on different rows, targets, offsets or weights "
            f"({smaller.state.copies} and {larger.state.copies} rows). "
            "Fit both to the same ones; larger.select(columns) does that for you. To test an "
            'offset, fit it as a column and call wald("z = 1").'
        )
    if statistics.df_resid(larger.estimate) >= statistics.df_resid(smaller.estimate):
        raise InputError(
            "The second fit must have more coefficients than the first: "
            "call anova(smaller, larger)."
        )
    has_constant = larger.estimate.centred or larger.within or not smaller.options.intercept
    kept = np.flatnonzero(~smaller.aliased[smaller.positions_of_columns()]).tolist()
    has_effects = not smaller.within or smaller.within is larger.within
    if has_constant and has_effects and has_columns_of(larger.raw_state, smaller.raw_state, kept):
        return
    if has_constant and (smaller.source is None or larger.source is None):
        raise NoRowsError(
            "The fits may not be nested: only the rows can show whether the larger spans the "
            "smaller one's columns and effects. Give both their rows with fit.on(...)."
        )
    contains = _improves_on if smaller.within or larger.within else _spans
    if not has_constant or not contains(larger, smaller):
        raise InputError(
            "The fits are not nested, or their rows are in different orders: the larger one does "
            "not span the smaller one's columns, so F means nothing. Give it all those columns, "
            "or compare the two by .aic."
        )


def _of_all_copies(rows: RowValues) -> np.ndarray:
    return np.vstack([rows.residuals, rows.block.times_counts(rows.weights)])


def _improves_on(larger: Model, smaller: Model) -> bool:
    """The residuals of a fit are orthogonal to the change from any fit that it contains."""
    rows = []
    for model in (larger, smaller):
        row_map = model.row_map(residuals=True, weights=True)
        source, width = model.require_source(), row_map.width
        values = collect_rows(source, row_map, model.options.execution, _of_all_copies, width)
        used = values[:, values[-1] > 0]
        rows.append(
            used[:-1] * np.sqrt(used[-1]) / np.atleast_1d(smaller.estimate.residual_norm)[:, None]
        )
    residuals, change = rows[0], rows[1] - rows[0]
    spread = np.sqrt(np.mean(residuals**2, axis=1))
    rounding = larger.estimate.rounding_norm / smaller.estimate.residual_norm
    allowed = (_RESIDUAL_ERROR * spread + rounding) * (np.linalg.norm(change, axis=1) + spread)
    return bool(np.all(np.abs(np.sum(residuals * change, axis=1)) <= allowed))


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
