"""Whether two States could have come from the same rows."""

import numpy as np

from .state import State

#: Far above the rounding of any method's sums.
_TOLERANCE = 1e-11


def sums_agree(a: State, b: State) -> bool:
    """Compare the weights, the means and the products about them."""
    if a.copies != b.copies or a.q != b.q:
        return False
    with np.errstate(all="ignore"):
        units, weight_units = a.column_scale / b.column_scale, a.weight_scale / b.weight_scale
        products = (
            a.centred_products() - b.centred_products() * units * units[: a.k, None] * weight_units
        )
        squares = a.scaled_spreads() ** 2 - (b.scaled_spreads() * units) ** 2 * weight_units
        means = (a.shift - b.shift * units) + (a.mean - b.mean * units)
        size = np.hypot(a.shifted_norms(), b.mean * units * np.sqrt(b.weight * weight_units))
        # A column that is all but constant has no spread to measure rounding against.
        size += 1e-8 * np.abs(a.shift) * np.sqrt(a.weight)
        return bool(
            abs(b.weight * weight_units / a.weight - 1) <= _TOLERANCE
            and np.all(np.abs(means) * np.sqrt(a.weight) <= _TOLERANCE * size)
            and np.all(np.abs(squares) <= _TOLERANCE * size**2)
            and np.all(np.abs(products) <= _TOLERANCE * np.outer(size[: a.k], size))
        )


def _only(state: State, columns: list[int]) -> State:
    schema = state.schema._replace(p=len(columns), given_names=None)
    return state.take(columns, range(schema.m), schema)


def targets_agree(a: State, b: State) -> bool:
    return sums_agree(_only(a, []), _only(b, []))


def _signatures(state: State) -> np.ndarray:
    """For each of X's columns: its mean, its spread, and its product with the first target."""
    with_target = state.centred_products()[1:, state.k] / (state.scaled_spreads()[state.k] or 1.0)
    with_target = with_target / state.scale[1 : state.k] / state.root_weight_scale
    p, root_weight = state.schema.p, state.root_total_weight
    return np.column_stack([state.means()[:p] * root_weight, state.spreads()[:p], with_target])


def has_columns_of(larger: State, smaller: State, columns: list[int]) -> bool:
    """Whether, to judge by their sums, these columns of the smaller State are in the larger."""
    if not columns or not larger.schema.p:
        return not columns
    with np.errstate(all="ignore"):
        known = _signatures(larger)
        twins = [
            int(np.abs(known - each).sum(axis=1).argmin()) for each in _signatures(smaller)[columns]
        ]
    return sums_agree(_only(smaller, columns), _only(larger, twins))
