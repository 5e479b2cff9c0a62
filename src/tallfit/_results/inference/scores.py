"""The pass that robust covariances share.

Scores are squared only in the orthonormal basis, where no offset or collinearity can hurt them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._engine.data.block import Block
from ..._engine.passes.later_pass import reduce_rows
from ..._engine.passes.row_map import RowMap, RowValues
from ..._engine.passes.source import PreparedSource, Source
from ..._errors import InputError
from .. import statistics
from ..diagnostics.influence import Measures
from ..model import Model


def multipliers(measures: Measures, rows: RowValues) -> np.ndarray:
    """targets x rows: what each row's coordinates are multiplied by, for its copies' score."""
    return rows.residuals * (rows.block.times_counts(rows.weights) / measures.sigma)


def used_scores(measures: Measures, rows: RowValues) -> np.ndarray:
    """targets x k x rows, for the rows that are used."""
    scores, used = multipliers(measures, rows)[:, None] * rows.values, rows.weights > 0
    return scores if used.all() else scores.compress(used, axis=-1)


def without_counts(source: Source) -> Source:
    """The same rows, which are refused if they have counts, as a HAC covariance must."""
    return PreparedSource(source, _refuse_counts)


def _refuse_counts(block: Block) -> Block:
    if block.counts is not None:
        raise InputError(
            "HAC errors depend on where each observation falls in time, which counts do not tell. "
            'Fit the rows as they were observed; or use "cluster".'
        )
    return block


def score_pass(
    model: Model,
    source: Source,
    row_map: RowMap,
    task: Callable[..., Any],
    merge: Callable[[Any, Any], Any],
    in_order: bool,
) -> Any:
    measures = Measures.of(model)
    # With no residual variance the errors are 0 or NaN, whatever the meat.
    measures = measures._replace(sigma=np.where(measures.sigma > 0, measures.sigma, np.inf))
    # Enough rows to repay adding their k x k sums, which are as large, to each target's total.
    k, m = model.basis.size, len(measures.sigma)
    row_map = row_map._replace(least_rows=max(min(k * k, k * m), 8))
    return reduce_rows(
        source, row_map, partial(task, measures), merge, model.options.execution, in_order
    )


def score_map(model: Model, form: np.ndarray, leverage: bool = False) -> RowMap:
    return model.row_map(form, residuals=True, leverage=leverage, weights=True)


@statistics.quietly
def meat_noise(model: Model, terms: list[np.ndarray]) -> np.ndarray:
    """As `Covariance.noise`, for a meat that is made of these terms.

    Squaring loses half the digits of each axis. The rounding of the residuals may also add up
    across the rows, though it is not taken to explain a thousandth of a classical error.
    """
    variances = sum(np.diagonal(term, axis1=1, axis2=2) for term in terms)
    basis, estimate = model.basis, model.estimate
    relative = basis.residual_rounding() / estimate.residual_norm + basis.tolerance
    floor = np.fmin(relative * np.sqrt(estimate.counts.copies), 1e-3 / np.sqrt(basis.size))
    return 2.0**-23 * np.sqrt(variances) + floor[:, None]
