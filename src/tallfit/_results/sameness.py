"""Whether two States could have come from the same rows."""

import numpy as np

from .._engine.state import State
from .._errors import DataChangedError, InputError

#: Far above the rounding of any method's sums.
_TOLERANCE = 1e-11


def _sums_agree(a: State, b: State) -> bool:
    """Compare the weights, the means and the products about them."""
    if a.nobs != b.nobs or a.q != b.q:
        return False
    with np.errstate(all="ignore"):
        units, weight_units = a.column_scale / b.column_scale, a.weight_scale / b.weight_scale
        (products, squares), (others, other_squares) = a.centred_products(), b.centred_products()
        others, other_squares = others * units * units[: a.k, None], other_squares * units * units
        spread = np.sqrt(
            squares + a.weight * a.mean**2 + b.weight * weight_units * (b.mean * units) ** 2
        )
        # A column that is all but constant has no spread to measure rounding against.
        spread += 1e-8 * np.abs(a.shift) * np.sqrt(a.weight)
        gap = (a.shift - b.shift * units) + (a.mean - b.mean * units)
        return bool(
            abs(b.weight * weight_units / a.weight - 1) <= _TOLERANCE
            and np.all(np.abs(gap) * np.sqrt(a.weight) <= _TOLERANCE * spread)
            and np.all(np.abs(squares - other_squares * weight_units) <= _TOLERANCE * spread**2)
            and np.all(
                np.abs(products - others * weight_units)
                <= _TOLERANCE * np.outer(spread[: a.k], spread)
            )
        )


def check_fitted_rows(fitted: State, given: State | None) -> State:
    if given is None or given.nobs != fitted.nobs:
        raise DataChangedError(
            f"The fit used {fitted.nobs} rows, and this data has {given.nobs if given else 0} "
            "usable ones. "
            "Pass the rows that were fitted, with their weights."
        )
    if not _sums_agree(fitted, given):
        raise DataChangedError(
            "This data does not have the sums of the rows that were fitted. Pass those rows, "
            "with their weights and with the columns in the same order."
        )
    return given


def check_same_targets(a: State, b: State) -> None:
    alone = [
        each.take([0], range(each.schema.m), each.schema._replace(p=0, given_names=None))
        for each in (a, b)
    ]
    if not _sums_agree(*alone):
        raise InputError(
            f"The fits are on different rows, targets or weights ({a.nobs} and {b.nobs} rows). "
            "Fit both to the same ones; larger.select(columns) does that for you."
        )
