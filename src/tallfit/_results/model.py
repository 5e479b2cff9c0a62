"""A Model: an Estimate and its State, with what its columns mean and where its rows are."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._engine.data.state import State
from .._engine.data.tally import Tally
from .._engine.effects.absorption import Absorption
from .._engine.linalg.basis import Basis, SpanTest
from .._engine.passes.row_map import NOTHING, LevelTerms, RowMap, shape_of
from .._engine.passes.source import PreparedSource, Source
from .._errors import InputError, NoRowsError
from .._estimators.absorbed import Within
from .._estimators.estimate import Estimate, Estimator
from .._input.design import Design, coefficient_names
from .._input.options import Options
from .._input.sources.user_source import UserSource
from .._lazy import lazy
from .._wording import listing
from . import statistics
from .naming import Naming


class Origin(NamedTuple):
    """The wider fit that a Model was selected from, whose rows a later pass must read whole.

    `columns` of its X and its `targets` are the Model's.
    """

    state: State
    design: Design
    columns: list[int]
    targets: list[int]


class Model:
    """What Fit and the diagnostics read. It never changes.

    estimator  made the Estimate, and makes those of subsets and of an unpickled Model
    source     gives the fitted rows again; None if they are gone
    tally      of the source's rows, where they are not the State's own in its own order
    """

    def __init__(
        self,
        estimator: Estimator,
        state: State,
        design: Design,
        options: Options,
        source: UserSource | None,
        origin: Origin | None = None,
        tally: Tally | None = None,
        estimate: Estimate | None = None,
    ) -> None:
        self.estimator, self.state, self.design, self.options = estimator, state, design, options
        self.source, self.origin, self._tally = source, origin, tally
        self.estimate = estimate or estimator(state, options.intercept, options.execution.threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.estimator, self.state, self.design, self.options, None, self.origin)

    @lazy
    def names(self) -> list[str]:
        return coefficient_names(self.state.schema.names, self.options.intercept, bool(self.within))

    @property
    def within(self) -> Within | None:
        """The estimator, if the fit has absorbed effects."""
        return self.estimator if isinstance(self.estimator, Within) else None

    @property
    def raw_state(self) -> State:
        """Of the columns as they were given, with no effects taken out."""
        return self.within.raw_state(self.state.schema) if self.within else self.state

    def level_terms(self, fitted: bool, leverage: bool) -> LevelTerms | None:
        """What absorbed effects add to a form that begins with the predictor, and to leverage."""
        if not (self.within and (fitted or leverage)):
            return None
        if leverage:
            self.require_leverage()
        offsets = self._target_effects if fitted else []
        return LevelTerms(offsets, self.within.absorption.inverse_weights() if leverage else None)

    def require_leverage(self) -> None:
        if len(names := self.design.effect_names) > 1:
            raise InputError(
                "This needs each row's leverage, and with several absorbed effects "
                f"({listing(names)}) that takes a solve for each row. Absorb only the largest, and "
                'give the others dummies with C(); or, for errors, use "HC1" or "cluster".'
            )

    @lazy
    def _target_effects(self) -> list[np.ndarray]:
        assert self.within
        schema = self.state.schema._replace(p=0, given_names=None)
        return [*map(self.within.absorption_of(schema).column, range(schema.m))]

    @lazy
    def _column_effects(self) -> Absorption:
        assert self.within
        return self.within.absorption_of(self.state.schema.without_targets())

    def new_rows(self, X: Any, absorb: Any) -> Source:
        """As the fit has its own: less any absorbed effects."""
        source = self.design.new_rows(X, absorb)
        if not self.within:
            return source
        return PreparedSource(source, partial(self._column_effects.within, is_fitted=False))

    @property
    def basis(self) -> Basis:
        return self.estimate.basis

    @lazy
    def aliased(self) -> np.ndarray:
        return statistics.aliased(self.estimate)

    @lazy
    def sigma(self) -> np.ndarray:
        """One for each target, flat or not."""
        return np.atleast_1d(self.estimate.sigma)

    def by_target(self, values: np.ndarray) -> Any:
        """Drop the last axis, that of the targets, if y was flat."""
        if not self.state.schema.flat_target:
            return values
        return float(values[0]) if values.ndim == 1 else values[..., 0]

    @lazy
    def naming(self) -> Naming:
        return Naming(self.names, self.design)

    def positions_of_columns(self) -> range:
        """Where X's columns stand in `names`."""
        return range(self.options.intercept, len(self.names))

    def subset(self, positions: Iterable[int], targets: list[int], flat: bool) -> "Model":
        """The model of some of the coefficients, with the intercept if any, and of some targets."""
        of_columns, whole = self.positions_of_columns(), self.whole
        columns = [of_columns.index(each) for each in positions if each in of_columns]
        design = self.design.subset(columns, targets, flat)
        origin = whole._replace(
            columns=[whole.columns[j] for j in columns], targets=[whole.targets[j] for j in targets]
        )
        state = self.state.take(columns, targets, design.schema)
        return Model(self.estimator, state, design, self.options, self.source, origin, self._tally)

    def with_rows(self, source: UserSource, tally: Tally, origin: Origin | None) -> "Model":
        same = self.estimator, self.state, self.design, self.options
        return Model(*same, source, origin, tally, self.estimate)

    @property
    def whole(self) -> Origin:
        schema = self.state.schema
        return self.origin or Origin(
            self.state, self.design, [*range(schema.p)], [*range(schema.m)]
        )

    @property
    def tally(self) -> Tally:
        return self._tally or self.state.tally

    @property
    def may_have_weightless_rows(self) -> bool:
        return self._tally is not None or self.state.nobs + self.state.dropped < self.tally.rows

    def require_source(self) -> UserSource:
        if self.source is None:
            again = "fit.on(X, y, absorb=...)" if self.within else "fit.on(X, y) or fit.on(chunks)"
            again = "fit.on(data)" if self.design.formula else again
            raise NoRowsError(
                "This needs the rows, and a Fit from an Accumulator, a one-shot stream or a "
                f"pickle has none. Call {again} to get a Fit that has them back."
            )
        return self.source

    def row_map(
        self,
        form: np.ndarray = NOTHING,
        residuals: bool = False,
        leverage: bool = False,
        weights: bool = False,
        fitted: bool = False,
    ) -> RowMap:
        """A later pass over the fitted rows. `form` is one of this model's Basis.

        fitted  the form begins with the predictor, and should give whole fitted values
        """
        whole = self.whole

        def widened(form: np.ndarray) -> np.ndarray:
            if self.origin is None or not form.size:
                return np.ascontiguousarray(form)
            return whole.state.widen_form(form, whole.columns)

        form, whitener = widened(form), widened(self.basis.whitener if leverage else NOTHING)
        return RowMap(
            whole.state,
            self.tally,
            form,
            shape_of(form, whitener),
            widened(self.basis.residual_form if residuals else NOTHING),
            whole.targets[0] if residuals else 0,
            whitener,
            weights,
            by_level=self.level_terms(fitted, leverage),
            predictions=self.state.schema.m * fitted,
        )

    @lazy
    def span_test(self) -> SpanTest | None:
        return self.basis.span_test(self.raw_state) if self.aliased.any() else None

    @lazy
    def prediction_map(self) -> RowMap:
        by_level, m = self.level_terms(True, False), self.state.schema.m
        return RowMap(self.state, None, self.basis.predictor, by_level=by_level, predictions=m)
