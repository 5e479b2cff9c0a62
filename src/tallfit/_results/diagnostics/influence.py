"""Leverage, and what leaving out each row would change. No row is refitted."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._engine.passes.later_pass import collect_rows, reduce_rows
from ..._engine.passes.row_map import NOTHING, RowValues
from ..._errors import InputError
from ..._lazy import Immutable, lazy
from .. import statistics
from ..display.tabulate import by_target_columns
from ..model import Model
from .span import collect_fitted_rows


def snap_to_one(leverage: np.ndarray, tolerance: float) -> np.ndarray:
    """In place: a leverage within rounding of one is one."""
    leverage[leverage > 1 - min(tolerance, 1e-6)] = 1.0
    return leverage


def leverage(model: Model) -> np.ndarray:
    values = collect_rows(
        model.require_source(), model.row_map(leverage=True), model.options.execution
    )
    return snap_to_one(values[0], model.basis.tolerance)


def cooks_distance(squared: Any, leverage: Any, complement: Any, rank: float) -> Any:
    """From a row's squared standardized residual, its leverage, and one less that."""
    return squared * leverage / (complement * rank)


class Measures(NamedTuple):
    """The formulas for some rows. They hold no Model, so that they can travel to a cluster."""

    sigma: np.ndarray  # targets x 1; NaN if the residuals are only rounding
    rank: float
    df: float
    tolerance: float

    @classmethod
    def of(cls, model: Model) -> "Measures":
        estimate = model.estimate
        sigma = np.where(statistics.is_exact_fit(estimate), np.nan, model.sigma)[:, None]
        df = float(statistics.df_resid(estimate))
        return cls(
            sigma, float(estimate.rank + estimate.counts.absorbed), df, model.basis.tolerance
        )

    def complement(self, rows: RowValues) -> np.ndarray:
        """1 - leverage; NaN where that is zero, as the fit without such a row is not defined."""
        complement = 1 - snap_to_one(rows.leverage, self.tolerance)
        complement[complement == 0] = np.nan
        return complement

    def standardized(self, rows: RowValues) -> np.ndarray:
        return rows.residuals / self.sigma * np.sqrt(rows.weights / self.complement(rows))

    def _sigma_ratio(self, standardized: np.ndarray) -> np.ndarray:
        """sigma, over sigma without the row."""
        if self.df <= 1:
            return standardized * np.nan
        return np.sqrt((self.df - 1) / np.maximum(self.df - standardized**2, 0.0))

    def studentized(self, rows: RowValues) -> np.ndarray:
        standardized = self.standardized(rows)
        return standardized * self._sigma_ratio(standardized)

    def cooks(self, rows: RowValues) -> np.ndarray:
        squares = (rows.residuals / self.sigma) ** 2 * rows.weights
        complement = self.complement(rows)
        return cooks_distance(squares / complement, rows.leverage, complement, self.rank)

    def dffits(self, rows: RowValues) -> np.ndarray:
        return self.studentized(rows) * np.sqrt(rows.leverage / self.complement(rows))

    def dfbetas(self, rows: RowValues) -> np.ndarray:
        return rows.values[:, None] * (
            self.studentized(rows) * np.sqrt(rows.weights / self.complement(rows))
        )

    def loo_residuals(self, rows: RowValues) -> np.ndarray:
        return rows.residuals / self.complement(rows)

    def press(self, _: Any, pieces: Any) -> Any:
        return sum(
            np.sum(
                rows.block.times_counts(rows.weights) * self.loo_residuals(rows) ** 2,
                axis=1,
                where=rows.weights > 0,
            )
            for rows in pieces
        )


class Influence(Immutable):
    """Per-row diagnostics as in R's `influence.measures`. Each reads the rows when first used.

    Rows of leverage one have NaN for all but `leverage`, and in an exact fit so has all that is
    measured in sigmas. With m targets, a last axis is added.
    """

    _model: Model

    def __init__(self, model: Model) -> None:
        model.require_source()
        model.require_leverage()
        if model.estimate.meat is not None:
            raise InputError(
                "Leave-one-out measures take weights for precisions, and a half-life's discounts "
                "are not. Use residuals() and leverage()."
            )
        self.__dict__["_model"] = model

    def _collect(
        self, measure: Callable[[Measures, RowValues], np.ndarray], linear: np.ndarray = NOTHING
    ) -> np.ndarray:
        model = self._model
        m = model.state.schema.m
        shape = (linear.shape[1], m) if linear.size else (m,)
        finish, width = partial(measure, Measures.of(model)), int(np.prod(shape))
        wanted = dict.fromkeys(["residuals", "leverage", "weights"], True)
        values = collect_fitted_rows(model, width, linear, finish, **wanted)
        return model.by_target(np.moveaxis(values.reshape(*shape, -1), -1, 0))

    @lazy
    def leverage(self) -> np.ndarray:
        """The diagonal of the hat matrix."""
        return leverage(self._model)

    @lazy
    def standardized(self) -> np.ndarray:
        """Each weighted residual over its standard error: R's `rstandard`."""
        return self._collect(Measures.standardized)

    @lazy
    def studentized(self) -> np.ndarray:
        """The same with sigma estimated without the row: R's `rstudent`."""
        return self._collect(Measures.studentized)

    @lazy
    def cooks(self) -> np.ndarray:
        """Cook's distance."""
        return self._collect(Measures.cooks)

    @lazy
    def dffits(self) -> np.ndarray:
        """The change in the row's own fitted value, in standard errors."""
        return self._collect(Measures.dffits)

    @lazy
    def dfbetas(self) -> np.ndarray:
        """rows x k: the change in each coefficient, in standard errors. NaN if aliased."""
        model = self._model
        return self._collect(Measures.dfbetas, model.basis.whitener @ model.basis.directions.T)

    @lazy
    def loo_residuals(self) -> np.ndarray:
        """y minus its prediction from all the other rows. Unweighted."""
        return self._collect(Measures.loo_residuals)

    @lazy
    def press(self) -> Any:
        """The weighted sum of the squared `loo_residuals`."""
        model = self._model
        row_map = model.row_map(residuals=True, leverage=True, weights=True)
        source, task = model.require_source(), Measures.of(model).press
        total = reduce_rows(source, row_map, task, np.add, model.options.execution, in_order=False)
        return model.by_target(total)

    def to_dict(self) -> dict[str, np.ndarray]:
        """The per-row measures as 1-D columns, with "dfbetas[name]" for each coefficient."""
        model, names = (
            self._model,
            ("standardized", "studentized", "cooks", "dffits", "loo_residuals"),
        )
        shared = {} if model.state.schema.flat_target else {"row": np.arange(len(self.leverage))}
        own = {name: getattr(self, name) for name in names}
        own |= {f"dfbetas[{name}]": self.dfbetas[:, j] for j, name in enumerate(model.names)}
        return by_target_columns(
            model.state.schema.targets, shared | {"leverage": self.leverage}, own
        )
