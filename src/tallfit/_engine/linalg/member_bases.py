"""The forms of many members at once, as `Basis` gives those of one fit."""

import numpy as np

from ..._kernels.layout.solution_layout import COEF
from ..._kernels.many.member_solves import BASIS_INVERSE


@np.errstate(all="ignore")
def member_forms(
    bases: np.ndarray, intercept: bool, has_coordinates: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """Forms that give a row's coordinate along each coefficient's direction, and then all of them.

    Returns them as the values and centres of `apply_members`, and their number.
    """
    (shift, scale, sums, pivots), k = bases[:, :BASIS_INVERSE].swapaxes(0, 1), bases.shape[-1]
    inverse = (bases[:, BASIS_INVERSE:] * np.sqrt(pivots)[:, :, None]).swapaxes(1, 2)
    weight, slopes = sums[:, :1], inverse[:, 1:]
    at_mean = np.sqrt(pivots) * np.eye(1, k) if intercept else inverse[:, 0] / weight
    constant = at_mean - np.einsum("gj,gja->ga", sums[:, 1:] / weight, slopes)
    whitener = np.concatenate([constant[:, None], slopes * scale[:, 1:, None]], axis=1)
    whitener *= np.sqrt(scale[:, :1, None])
    directions = inverse[:, 1 - intercept :]
    forms = whitener @ (directions / np.linalg.norm(directions, axis=2, keepdims=True)).swapaxes(
        1, 2
    )
    forms = np.concatenate([forms, whitener], axis=2) if has_coordinates else forms
    memory = np.zeros(len(bases) * (COEF + k) * forms.shape[2] + 8)
    memory[:-8].reshape(len(bases), COEF + k, -1)[:, COEF:] = np.where(np.isnan(forms), 0.0, forms)
    return memory, np.ascontiguousarray(shift / scale), forms.shape[2]
