"""The geometry of a fit: an orthonormal basis of its columns."""

import numpy as np

from .._kernels import cholesky
from .solution import as_table, factorise
from .state import State


class Factor:
    """R^-1 and Q'y of a State, in its scaled units. Index 0 is the ones column, used or not.

    Write x for a row [1 X] as the State shifts it. Then z = x' whitener are the row's
    coordinates in an orthonormal basis, and x' shifted_coef is its fitted value less y's shift.
    Working on shifted rows is what keeps per-row results accurate beside a large offset.
    Aliased columns have zeros throughout.
    """

    def __init__(self, state: State, intercept: bool) -> None:
        k, weight, mean = state.k, state.weight, state.mean
        table = as_table(factorise(state, intercept)[0], state)
        upper, upper_lo, inverse = (table[cholesky.FACTOR + row :: 4] for row in range(3))
        root = np.sqrt(table[cholesky.INVERSE_PIVOT, :k])
        lower = np.tril(inverse[:, :k])
        self.kept = root > 0
        self.effects = np.where(self.kept[:, None], upper[:, k:], 0.0) * root[:, None]

        #: Each column's coefficients on the earlier ones, negated, then 1: null vectors if aliased.
        self.relations = lower.copy()
        #: The coefficients that make a constant, where the columns span one.
        self.constant = np.eye(1, k)[0] if intercept else -inverse[0, :k]
        if intercept:
            mean_z, mean_residual = np.eye(1, k)[0] * root, 0.0
        else:
            mean_z = lower[:, 0] * root / weight
            mean_residual = (upper[0, k:] + upper_lo[0, k:]) / weight
            self.relations[:, 0] = self.constant[0] = 0.0
        self.mean_z = mean_z

        #: R^-1 for the columns as given: coefficient j is coefficient_map[j] @ effects.
        self.coefficient_map = np.ascontiguousarray(self.relations.T * root)
        self.whitener = self.coefficient_map.copy()
        self.whitener[0] = mean_z - mean[1:k] @ self.whitener[1:]
        self.shifted_coef = inverse[:, k:].copy()
        self.shifted_coef[0] = mean[k:] - mean_residual - mean[1:k] @ self.shifted_coef[1:]

        spread = np.sqrt(state.centred_products()[1][:k] + weight * mean[:k] ** 2)
        #: How far rounding can move a leverage.
        self.tolerance = 2.0**-48 * float(np.linalg.norm(spread[:, None] * self.whitener))
