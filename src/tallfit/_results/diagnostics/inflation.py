"""Variance inflation factors."""

from typing import Any

import numpy as np

from ..._input.options import check_choice
from ..model import Model


def variance_inflation(model: Model, by: Any) -> np.ndarray:
    basis, first = model.basis, int(model.options.intercept)
    # A column's R² is centred if the other columns span a constant.
    centred = bool(model.estimate.centred) & ~basis.makes_constant()
    by_column = basis.variance_inflation(centred)
    if check_choice(by, "by", ("column", "term")) == "column":
        return by_column

    def of_term(positions: list[int]) -> float:
        kept = [each - first for each in positions if basis.kept[each]]
        if len(kept) > 1:
            return basis.joint_inflation(kept, bool(centred[kept].all()))
        return by_column[kept[0]] if kept else np.nan

    return np.array([*map(of_term, model.naming.terms.values())], float)
