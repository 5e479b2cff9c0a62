"""What a new fit is refused or warned for."""

from typing import Any

import numpy as np

from .._caller import warn_rank
from .._engine.data.block import Block
from .._errors import IllConditionedError, InputError
from .._input.design import coefficient_names
from .._kernels.methods import CHOLESKY
from .._wording import listing
from .model import Model

#: Plain float64 sums lose about this factor of their 16 digits before six are in doubt.
_CHOLESKY_INFLATION = 1e9


def check_model(model: Model) -> None:
    """Refuse a fit that has no rows or too few digits, and warn of aliased columns."""
    state, intercept = model.state, model.options.intercept
    if state.schema.given_names or state.k == 1:
        coefficient_names(state.schema.names, intercept, bool(model.within))
    full_rank = float(model.estimate.rank) == state.schema.p + intercept
    if not full_rank:
        require_rows(model)
    if state.method == CHOLESKY and not (
        full_rank and np.sum(model.basis.variance_inflation(intercept)) < _CHOLESKY_INFLATION
    ):
        raise IllConditionedError(
            'The columns are too nearly dependent for method="cholesky" to give six correct '
            'digits. Use method="auto", which stays accurate and names dependent columns.'
        )
    if not full_rank:
        aliased = [name for name, gone in zip(model.names, model.aliased, strict=True) if gone]
        others = "the absorbed effects and earlier columns" if model.within else "earlier columns"
        warn_rank(
            f"Aliased, as combinations of {others}: {listing(aliased, 50)}. Their "
            "coefficients are NaN, and the rest are those of the fit without them."
        )


def require_rows(model: Model) -> None:
    state = model.state
    if not state.nobs:
        causes = {
            "a missing value": state.dropped,
            "zero weight or count": state.tally.rows - state.dropped,
        }
        told = " and ".join(f"{count} have {cause}" for cause, count in causes.items() if count)
        empty = _empty_columns(model) if state.dropped else []
        advice = (
            f"There are no values in {listing(empty)}."
            if empty
            else "Check the columns and the weights."
        )
        raise InputError(f"No rows are left to fit: {told}. {advice}")


def _empty_columns(model: Model) -> list[str]:
    if model.source is None:
        return []
    found: Any = model.source.reduce(_columns_with_values, set.union, model.options.execution)
    schema = model.state.schema
    names = ["weights", *schema.names, *schema.targets]
    return [name for j, name in enumerate(names, -1) if j not in found]


def _columns_with_values(block: Block) -> set[int]:
    """Counting the weights as column -1."""
    found = set() if block.weighted else {-1}
    for piece in block.pieces(8 * block.schema.q):
        has_values = ~np.isnan(piece.values(np.arange(piece.rows))).all(axis=0)
        found.update(np.flatnonzero(has_values) - block.weighted)
    return found
