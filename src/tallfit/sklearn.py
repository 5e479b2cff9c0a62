"""A scikit-learn estimator. Needs the "sklearn" extra."""

import contextlib
import numbers
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ._engine.data.schema import Schema
from ._errors import TallfitError
from ._extras import import_extra
from ._fitting.accumulator import Accumulator, fit_of_least_norm
from ._input.columns.kinds import Kind, column_kind, is_dask, is_table
from ._input.columns.row_order import require_dask_order
from ._input.columns.sparse_matrix import is_sparse_matrix
from ._input.columns.tables import Table
from ._input.sources.dask_partitions import computed_together

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.utils.validation import assert_all_finite, check_array, check_is_fitted, validate_data  # noqa: E402

__all__ = ["LinearRegression"]

# The kernels find NaN and infinity as they read, and take any real dtype.
_AS_GIVEN: dict[str, Any] = {"ensure_all_finite": False, "dtype": "numeric"}
_ANY_X = _AS_GIVEN | {"accept_sparse": "csr"}


def _unmasked(values: Any) -> Any:
    """scikit-learn's checks would ignore the mask."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    return np.ma.filled(values if values.dtype.kind == "f" else values.astype(float), np.nan)


def _frame_columns(X: Any) -> list[Any]:
    """A frame's columns, each with its own precision, which one matrix would lose; else none."""
    if not is_table(X) or isinstance(X, Mapping) or not (len(X) and X.shape[1]):
        return []
    try:
        table = Table(X, "X")
    except TallfitError:  # duplicate names, which are scikit-learn's to judge
        return []
    return [_numbers(table, name) for name in table.names]


def _numbers(table: Table, name: str) -> Any:
    column = table.column(name)
    if column_kind(column) in (Kind.NUMBERS, Kind.BOOLEANS):
        with contextlib.suppress(TallfitError):
            table.numbers(name)
            return column
    return check_array(np.asarray(column, object), ensure_2d=False, **_AS_GIVEN)


class LinearRegression(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ordinary least squares, in place of scikit-learn's own, with `partial_fit`.

    Parameters
    ----------
    fit_intercept : bool
    copy_X : bool
        Accepted for compatibility. X is never copied or written to.
    n_jobs : int or None
        At most this many threads. None or a negative number uses every core.

    Attributes
    ----------
    coef_ : p values, or m x p for 2-D y. If columns are dependent, those of least norm.
    intercept_ : a float, or m values.
    rank_ : the rank of X, less the intercept, as in scikit-learn.
    result_ : the `tallfit.Fit`, with standard errors and `summary()`.
    """

    _accumulator: Accumulator

    def __init__(
        self, fit_intercept: bool = True, copy_X: bool = True, n_jobs: int | None = None
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows alone."""
        # A refit that fails must not leave the earlier one half there.
        for name in ("coef_", "intercept_", "rank_", "result_", "_accumulator"):
            self.__dict__.pop(name, None)
        return self._add(X, y, sample_weight, first=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those fitted so far."""
        return self._add(X, y, sample_weight, first=not hasattr(self, "_accumulator"))

    def _add(self, X: Any, y: Any, weights: Any, first: bool) -> Self:
        X, y, weights = map(_unmasked, computed_together(X, y, weights))
        if columns := _frame_columns(X):
            y = validate_data(self, X, y, reset=first, skip_check_array=True)[1]
            y = check_array(y, input_name="y", ensure_2d=False, **_AS_GIVEN)
        else:
            as_given = _ANY_X, _AS_GIVEN | {"ensure_2d": False}
            X, y = validate_data(self, X, y, reset=first, validate_separately=as_given)
        if isinstance(weights, numbers.Real):
            weights = np.full(X.shape[0], weights)
        elif weights is not None:
            weights = np.asarray(weights)
        threads = None if self.n_jobs is None or self.n_jobs < 0 else self.n_jobs
        accumulator = (
            Accumulator(intercept=self.fit_intercept, threads=threads)
            if first
            else self._accumulator
        )
        names = list(getattr(self, "feature_names_in_", []))
        if not names or "Intercept" in names:
            names = Schema(X.shape[1], 0).names if columns else []
        is_named = names and not is_sparse_matrix(X)
        named = dict(zip(names, columns or X.T, strict=True)) if is_named else X
        accumulator.update(named, y, weights)
        # No RankWarning: one-hot columns are usual in a pipeline.
        (self.result_, coef), self._accumulator = fit_of_least_norm(accumulator), accumulator

        coef = coef.reshape(self.result_.coef.shape).T
        has_intercept = len(self.result_.names) > X.shape[1]  # as it was for the first rows
        self.coef_ = coef[..., has_intercept:]
        self.intercept_ = coef.T[0] if has_intercept else 0.0
        self.rank_ = self.result_.rank - has_intercept
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if is_dask(X):
            require_dask_order([X], "A result for each row")
        X = validate_data(self, _unmasked(X), reset=False, **_ANY_X)
        with np.errstate(invalid="ignore"):
            predictions = X @ self.coef_.T + self.intercept_
        if not np.isfinite(predictions).all():  # cheaper than looking through X first
            assert_all_finite(X, input_name="X")
        return predictions
