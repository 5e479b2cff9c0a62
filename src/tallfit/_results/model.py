"""A Model: a solved State, with what its columns mean and where its rows are."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from .._engine.factor import Factor
from .._engine.products import scaled_products
from .._engine.rows import NOTHING, RowMap, shape_of
from .._engine.solution import Solution, solve
from .._engine.source import Source
from .._engine.state import State, Tally
from .._errors import InputError, NoRowsError
from .._input.design import Design
from .._input.options import Options
from .._lazy import lazy
from .._wording import suggestion
from . import statistics

INTERCEPT = "Intercept"


class Origin(NamedTuple):
    """The wider fit that a Model was selected from, whose rows a later pass must read whole."""

    state: State
    design: Design
    columns: list[int]
    targets: list[int]


def coefficient_names(names: list[str], intercept: bool) -> list[str]:
    if intercept and INTERCEPT in names:
        raise InputError(
            f"X has a column named {INTERCEPT!r}, which duplicates the intercept's name. "
            "Drop or rename it, or pass intercept=False."
        )
    if not intercept and not names:
        raise InputError("There is nothing to fit: no columns, and no intercept. Add either.")
    return [INTERCEPT, *names] if intercept else names


class Model:
    def __init__(
        self,
        state: State,
        design: Design,
        options: Options,
        source: Source | None,
        origin: Origin | None = None,
        tally: Tally | None = None,
    ) -> None:
        self.state, self.design, self.options = state, design, options
        self.source, self.origin, self._tally = source, origin, tally
        self.solution: Solution = solve(state, options.intercept)
        #: Coefficient i belongs to column i + first of the State.
        self.first = 0 if options.intercept else 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.state, self.design, self.options, None, self.origin)

    @lazy
    def names(self) -> list[str]:
        return coefficient_names(self.state.schema.names, self.options.intercept)

    @lazy
    def factor(self) -> Factor:
        return Factor(self.state, self.options.intercept)

    @lazy
    def aliased(self) -> np.ndarray:
        return statistics.aliased(self.solution)

    @lazy
    def column_norms(self) -> np.ndarray:
        """Of the scaled but unshifted columns, the ones and the targets included."""
        return np.sqrt(scaled_products(self.state)[1])

    @lazy
    def directions(self) -> np.ndarray:
        """For each coefficient, the unit vector whose product with the effects it is a multiple of.

        NaN if aliased.
        """
        rows = self.factor.coefficient_map[self.first :]
        rows = np.where(self.aliased[:, None], np.nan, rows)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    @lazy
    def sigma(self) -> np.ndarray:
        """One for each target, flat or not."""
        return np.atleast_1d(self.solution.sigma)

    @lazy
    def scaled_sigma(self) -> np.ndarray:
        state = self.state
        return self.sigma * state.target_scale * state.root_weight_scale

    def by_target(self, values: np.ndarray) -> Any:
        """Drop the last axis, that of the targets, if y was flat."""
        if not self.state.schema.flat_target:
            return values
        return float(values[0]) if values.ndim == 1 else values[..., 0]

    def position(self, column: Any) -> int:
        """Where a column, given by name or by index, stands in `names`."""
        return position_in(self.names, column, "column")

    def subset(self, columns: list[int], targets: list[int], flat: bool) -> "Model":
        """The model of some of the State's columns (the ones first) and targets."""
        design = self.design.subset([j - 1 for j in columns[1:]], targets, flat)
        whole = self.whole
        origin = whole._replace(
            columns=[whole.columns[j] for j in columns], targets=[whole.targets[j] for j in targets]
        )
        state = self.state.take(columns, targets, design.schema)
        return Model(state, design, self.options, self.source, origin, self._tally)

    @property
    def whole(self) -> Origin:
        state = self.state
        return self.origin or Origin(
            state, self.design, list(range(state.k)), list(range(state.schema.m))
        )

    @property
    def tally(self) -> Tally:
        return self._tally or self.state.tally

    def require_source(self) -> Source:
        if self.source is None:
            again = "fit.on(data)" if self.design.formula else "fit.on(X, y) or fit.on(chunks)"
            raise NoRowsError(
                "This needs the rows, and a Fit from an Accumulator, a one-shot iterator or a "
                f"pickle has none. Call {again} to get a Fit that has them back."
            )
        return self.source

    def row_map(
        self,
        linear: np.ndarray = NOTHING,
        residuals: bool = False,
        leverage: bool = False,
        weights: bool = False,
    ) -> RowMap:
        """A later pass over the fitted rows. `linear` acts on this model's shifted [1 X]."""
        whole = self.whole

        def widened(matrix: np.ndarray) -> np.ndarray:
            if self.origin is None or not matrix.size:
                return np.ascontiguousarray(matrix)
            wide = np.zeros((whole.state.k, matrix.shape[1]))
            wide[whole.columns] = matrix
            return wide

        linear, whitener = widened(linear), widened(self.factor.whitener if leverage else NOTHING)
        negated_coef = widened(-self.factor.shifted_coef if residuals else NOTHING)
        return RowMap(
            whole.state,
            self.tally,
            linear,
            shape_of(linear, whitener),
            negated_coef,
            whole.targets[0] if residuals else 0,
            whitener,
            weights,
        )

    @lazy
    def predictor(self) -> np.ndarray:
        """The matrix that takes a shifted row [1 X] to its fitted values."""
        state, coef = self.state, self.factor.shifted_coef.copy()
        coef[0] += state.shift[state.k :]
        return coef / state.target_scale

    @lazy
    def prediction_map(self) -> RowMap:
        return RowMap(self.state, None, self.predictor)


def position_in(names: list[str], key: Any, noun: str) -> int:
    if isinstance(key, str):
        if key not in names:
            raise InputError(f"The fit has no {noun} {key!r}. {suggestion(key, names)}")
        return names.index(key)
    if (
        isinstance(key, bool)
        or not isinstance(key, numbers.Integral)
        or not -len(names) <= int(key) < len(names)
    ):
        raise InputError(f"A {noun} is a name or an index from 0 to {len(names) - 1}, not {key!r}.")
    return int(key) % len(names)
