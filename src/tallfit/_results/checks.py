"""What a new fit is refused or warned for."""

import numpy as np

from .._caller import warn_rank
from .._errors import IllConditionedError, InputError
from .._kernels.methods import CHOLESKY
from .._wording import listing
from .conditioning import variance_inflation
from .model import Model, coefficient_names

#: Plain float64 sums lose about this factor of their 16 digits before six are in doubt.
_CHOLESKY_INFLATION = 1e9


def check_model(model: Model) -> None:
    """Refuse a fit that has no rows or too few digits, and warn of aliased columns."""
    state, solution = model.state, model.solution
    if state.schema.given_names or state.k == 1:
        coefficient_names(state.schema.names, model.options.intercept)
    full_rank = float(solution.rank) == state.k - model.first
    if not full_rank:
        require_rows(model)
    if state.method == CHOLESKY and not (
        full_rank
        and np.sum(variance_inflation(model, model.options.intercept)) < _CHOLESKY_INFLATION
    ):
        raise IllConditionedError(
            'The columns are too nearly dependent for method="cholesky" to give six correct '
            'digits. Use method="auto", which stays accurate and names dependent columns.'
        )
    if not full_rank:
        aliased = [name for name, gone in zip(model.names, model.aliased, strict=True) if gone]
        warn_rank(
            f"Aliased, as combinations of earlier columns: {listing(aliased, 50)}. Their "
            "coefficients are NaN, and the rest are those of the fit without them."
        )


def require_rows(model: Model) -> None:
    state = model.state
    if not state.nobs:
        causes = {"a missing value": state.dropped, "zero weight": state.tally.rows - state.dropped}
        told = " and ".join(f"{count} have {cause}" for cause, count in causes.items() if count)
        raise InputError(f"No rows are left to fit: {told}. Check the columns and the weights.")
