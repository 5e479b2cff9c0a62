"""Least squares whose weights are discounts, and so are not precisions."""

from dataclasses import dataclass

import numpy as np

from .._engine.data.state import State
from .._engine.linalg.factorisation import Factorisation
from .._kernels.many.rolling import LEAST_FREEDOM, LEAST_SQUARES
from .estimate import Counts
from .ols import LeastSquares


@dataclass(frozen=True, eq=False)
class Discounted:
    """The estimator, for any of the fitted columns.

    squared  X's State under the squares of the discounts
    counts   of the rows, with their discounts
    """

    squared: State
    counts: Counts

    def __call__(self, state: State, intercept: bool, threads: int | None) -> "DiscountedEstimate":
        schema = state.schema.without_targets()
        squared = self.squared.take(
            [*map(self.squared.schema.names.index, schema.names)], [], schema
        )
        return DiscountedEstimate(
            Factorisation(state, intercept, threads, exactly=True), squared, self.counts
        )


class DiscountedEstimate(LeastSquares):
    __slots__ = ("_counts", "_meat", "_undefined")

    def __init__(self, factorisation: Factorisation, squared: State, counts: Counts) -> None:
        super().__init__(factorisation)
        self._meat, self._counts = factorisation.whitened(squared), counts
        self._undefined = np.eye(squared.k)[
            squared.is_below(LEAST_SQUARES) & (factorisation.inverse_pivots > 0)
        ]

    @property
    def counts(self) -> Counts:
        return self._counts

    @property
    def meat(self) -> np.ndarray:
        return self._meat

    @property
    def undefined_axes(self) -> np.ndarray:
        return self._undefined

    @property
    def sigma(self) -> np.ndarray:
        total = self._counts.discounts
        freedom = total - np.trace(self._meat)
        return self.residual_norm / np.sqrt(freedom if freedom > LEAST_FREEDOM * total else np.nan)
