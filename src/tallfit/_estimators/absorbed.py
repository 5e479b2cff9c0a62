"""Least squares on columns from which absorbed effects have been taken."""

from dataclasses import dataclass

import numpy as np

from .._engine.data.schema import Schema
from .._engine.data.state import State
from .._engine.effects.absorption import Absorption
from .._engine.linalg.factorisation import Factorisation
from .._kernels.solve.substitution import STORED_ROUNDING
from .estimate import Counts
from .ols import LeastSquares


@dataclass(frozen=True, eq=False)
class Within:
    """The estimator, for any of the fitted columns and targets. `raw` has their sums as given."""

    absorption: Absorption
    raw: State

    def _places(self, schema: Schema) -> tuple[list[int], list[int]]:
        whole = self.raw.schema
        columns = {name: j for j, name in enumerate(whole.names)}
        targets = {name: j for j, name in enumerate(whole.targets)}
        return [columns[name] for name in schema.names], [
            targets[name] for name in schema.targets[: schema.m]
        ]

    def raw_state(self, schema: Schema) -> State:
        return (
            self.raw if schema == self.raw.schema else self.raw.take(*self._places(schema), schema)
        )

    def absorption_of(self, schema: Schema) -> Absorption:
        """With the effects of only these columns and targets."""
        if schema == self.raw.schema:
            return self.absorption
        columns, targets = self._places(schema)
        return self.absorption.take(columns + [self.raw.schema.p + j for j in targets])

    def __call__(self, state: State, intercept: bool, threads: int | None) -> "WithinEstimate":
        return WithinEstimate(state, self.raw_state(state.schema), self.absorption.rank, threads)


class WithinEstimate(LeastSquares):
    """Its coefficients and its explained norm are of the columns. The rest is the whole model's."""

    __slots__ = ("_absorbed", "_raw")

    def __init__(self, state: State, raw: State, absorbed: int, threads: int | None) -> None:
        super().__init__(Factorisation(state, False, threads))
        # With three effects or more, their rank is only a bound.
        self._raw, self._absorbed = raw, min(absorbed, state.copies - int(self.rank))

    def _of_targets(self, values: np.ndarray) -> np.ndarray:
        return values[self._k - 1 :].reshape(super().residual_norm.shape)

    @property
    def counts(self) -> Counts:
        return super().counts._replace(absorbed=self._absorbed)

    @property
    def centred(self) -> np.ndarray:
        return np.zeros(())

    @property
    def sigma(self) -> np.ndarray:
        freedom = self.counts.copies - self.rank - self._absorbed
        return self.residual_norm / np.sqrt(freedom if freedom else np.nan)

    @property
    def absorbed_norm(self) -> np.ndarray:
        total, within = (
            self._of_targets(self._raw.spreads()),
            np.hypot(self.explained_norm, self.residual_norm),
        )
        return np.sqrt(np.maximum(total - within, 0.0)) * np.sqrt(total + within)

    @property
    def rounding_norm(self) -> np.ndarray:
        norms = self._raw.norms()
        of_terms = (np.abs(np.nan_to_num(self.coef)) * norms[: self._k - 1]).sum(axis=-1)
        return super().rounding_norm + 2 * STORED_ROUNDING * (self._of_targets(norms) + of_terms)
