"""How well a fit is determined."""

from typing import Any

import numpy as np

from .._engine.products import scaled_products
from .model import Model


def variance_inflation(model: Model, centred: Any) -> np.ndarray:
    """1 / (1 - R²) of each column but the intercept, regressed on the others."""
    state = model.state
    spread = np.sqrt(state.centred_products()[1][1 : state.k])
    if not np.all(centred):
        spread = np.where(centred, spread, model.column_norms[1 : state.k])
    unit = model.solution.unit_stderr[1 - model.first :] / state.scale[1 : state.k]
    return (unit / state.root_weight_scale * spread) ** 2


def condition_number(model: Model) -> float:
    kept = np.flatnonzero(model.factor.kept)
    if not kept.size:
        return float("nan")
    norms, square = model.column_norms[kept], np.ix_(kept, kept)
    # The largest singular values of X and of its pseudoinverse: each is well conditioned.
    gram = scaled_products(model.state)[0][square] / norms / norms[:, None]
    inverse = model.factor.coefficient_map[square] * norms[:, None]
    return float(
        np.sqrt(np.linalg.eigvalsh(gram)[-1] * np.linalg.eigvalsh(inverse @ inverse.T)[-1])
    )


def is_perfect(model: Model) -> np.ndarray:
    """For each target, whether the residuals are no more than rounding."""
    state, norms = model.state, model.column_norms
    scale = state.column_scale
    coef = (
        np.nan_to_num(np.atleast_2d(model.solution.coef))
        * scale[state.k :, None]
        / scale[model.first : state.k]
    )
    size = norms[state.k :] + np.abs(coef) @ norms[model.first : state.k]
    return model.solution.residual_norm * scale[state.k :] * state.root_weight_scale <= 1e-14 * size


def vif(model: Model) -> np.ndarray:
    """A column's R² is centred if the other columns span a constant."""
    norms = model.column_norms[: model.state.k]
    in_constant = np.abs(model.factor.constant * norms)[1:] > 1e-9 * norms[0]
    return variance_inflation(model, bool(model.solution.centred) & ~in_constant)
