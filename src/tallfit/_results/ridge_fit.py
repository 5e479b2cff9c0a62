"""The result of ridge regression."""

from typing import Any

import numpy as np

from .._engine.data.state import State
from .._engine.passes.later_pass import collect_rows
from .._engine.passes.row_map import RowMap
from .._estimators.misfit import Misfit
from .._estimators.ridge import ridge_path
from .._input.design import Design, coefficient_names
from .._input.options import Options
from .._lazy import Immutable, lazy


class RidgeFit(Immutable):
    """Coefficients that minimise Σwe² + alpha ‖β‖², with the intercept left out of the penalty.

    For a sequence of alphas, each result has a first axis. With m targets, it has a last one.
    """

    _state: State
    _design: Design
    _options: Options
    _alphas: np.ndarray
    _coef: np.ndarray
    _df: np.ndarray
    _cv_mse: np.ndarray | None

    def __init__(
        self,
        state: State,
        design: Design,
        options: Options,
        alphas: np.ndarray,
        cv_mse: np.ndarray | None = None,
    ) -> None:
        listed, threads = alphas.reshape(-1).tolist(), options.execution.threads
        coef, df = ridge_path(state, options.intercept, listed, threads)
        self.__dict__.update(_state=state, _design=design, _options=options, _alphas=alphas)
        self.__dict__.update(_coef=coef, _df=df, _cv_mse=cv_mse)

    def __repr__(self) -> str:
        alphas = f"{len(self._alphas)} alphas" if self._alphas.ndim else f"alpha {self.alpha:g}"
        return f"<RidgeFit: {self._state.copies} rows, {len(self.names)} coefficients, {alphas}>"

    def _shaped(self, values: np.ndarray, by_target: bool = True) -> Any:
        """From alphas x any, to the axes that the user's alpha and y had."""
        values = values[..., 0] if by_target and self._state.schema.flat_target else values
        return values if self._alphas.ndim else values[0] if values.ndim > 1 else float(values[0])

    @property
    def _slopes(self) -> np.ndarray:
        return self._coef[:, int(self._options.intercept) :]

    @property
    def names(self) -> list[str]:
        """The coefficients' names, the intercept first."""
        return coefficient_names(self._state.schema.names, self._options.intercept)

    @lazy
    def alpha(self) -> Any:
        """The penalty; after `ridge_cv`, the best."""
        return self._shaped(self._alphas.reshape(-1), False)

    @lazy
    def coef(self) -> np.ndarray:
        """The estimates. None is NaN: dependent columns share their effect."""
        return self._shaped(self._coef)

    @lazy
    def df(self) -> Any:
        """The effective number of coefficients, the intercept among them: the trace of H."""
        return self._shaped(self._df, False)

    @lazy
    @np.errstate(all="ignore")
    def rss(self) -> Any:
        """The weighted sum of squared residuals, without the penalty."""
        misfit = Misfit(self._state, self._options.execution.threads)
        through = self._state if self._options.intercept else None
        return self._shaped(misfit.norms(self._slopes, through) ** 2)

    @lazy
    def cv_mse(self) -> np.ndarray | None:
        """After `ridge_cv`, the held-out rows' weighted mean squared error for each alpha."""
        return self._cv_mse

    @lazy
    def _row_map(self) -> RowMap:
        state, (count, p, m) = self._state, self._slopes.shape
        at_mean = np.tile(state.means()[p:], count) if self._options.intercept else None
        form = state.slope_form(self._slopes.swapaxes(0, 1).reshape(p, count * m), at_mean)
        return RowMap(state, None, np.ascontiguousarray(form), predictions=count * m)

    def predict(self, X: Any) -> np.ndarray:
        """Predictions for new rows, whether or not they lie in the span of the fitted ones."""
        values = collect_rows(self._design.new_rows(X), self._row_map, self._options.execution)
        count, _, m = self._coef.shape
        return self._shaped(values.reshape(count, m, values.shape[1]).swapaxes(1, 2))
