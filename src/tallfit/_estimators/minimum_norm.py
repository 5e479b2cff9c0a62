"""The least squares coefficients of least length: ridge regression as its penalty goes to zero."""

import numpy as np

from .estimate import Estimate


def minimum_norm(estimate: Estimate, intercept: bool, coef: np.ndarray | None = None) -> np.ndarray:
    """coefficients x targets. The intercept does not count in the length.

    Giving the aliased columns the coefficients a takes G a from the kept ones, where G holds their
    relations. So the fit is as it was for any a, and the best is a ridge regression on G.

    coef  if given, the result has their fitted values and not the Estimate's own
    """
    coef = np.nan_to_num(np.atleast_2d(estimate.coef).T) if coef is None else coef.copy()
    if estimate.rank == len(coef):
        return coef
    (relations, involved), aliased = estimate.basis.relations(), ~estimate.basis.kept
    coef += relations @ coef[aliased]
    coef[aliased] = 0.0
    # The other rows would only bring in their rounding, and their coefficients may be huge.
    involved[: int(intercept)] = False
    if involved.any():
        left, sizes, right = np.linalg.svd(relations[involved], full_matrices=False)
        shrunk = sizes / np.hypot(1.0, sizes) / np.hypot(1.0, sizes)
        shares = right.T * shrunk @ (left.T @ coef[involved])
        coef -= relations @ shares
        coef[aliased] = shares
    return coef
