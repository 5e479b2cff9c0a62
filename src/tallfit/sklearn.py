"""scikit-learn estimators. They need the "sklearn" extra."""

import contextlib
import math
import numbers
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ._engine.data.column_groups import read_all
from ._engine.data.schema import Schema
from ._errors import InputError, TallfitError
from ._estimators.minimum_norm import minimum_norm
from ._extras import import_extra
from ._fitting.accumulator import Accumulator, unwarned_fit
from ._fitting.ridge_folds import ridge_cv
from ._input.columns.kinds import Kind, column_kind, is_dask, is_table
from ._input.columns.list_columns import list_width
from ._input.columns.numeric_columns import in_memory
from ._input.columns.row_order import require_dask_order
from ._input.columns.sparse_matrix import is_sparse_matrix
from ._input.columns.tables import Table, as_columns
from ._input.options import check_alphas
from ._input.sources.dask_partitions import computed_together
from ._results.fit import Fit, parts_of

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.model_selection import check_cv  # noqa: E402
from sklearn.utils.validation import assert_all_finite, check_array, check_is_fitted, validate_data  # noqa: E402

__all__ = ["LinearRegression", "Ridge", "RidgeCV"]

# The kernels find NaN and infinity as they read, and take any real dtype.
_AS_GIVEN: dict[str, Any] = {"ensure_all_finite": False, "dtype": "numeric"}
_ANY_X = _AS_GIVEN | {"accept_sparse": "csr"}


def _plain(values: Any) -> Any:
    """scikit-learn's checks would ignore a mask, and know neither tensors nor columns of lists."""
    if list_width(values) is not None or _has_lists(values):
        columns = as_columns(values, "X")
        return np.column_stack(read_all(columns.column_groups, 0, columns.rows))
    if not isinstance(values := in_memory(values, "X"), np.ma.MaskedArray):
        return values
    return np.ma.filled(values if values.dtype.kind == "f" else values.astype(float), np.nan)


def _has_lists(X: Any) -> bool:
    with contextlib.suppress(TallfitError):  # duplicate names, which are scikit-learn's to judge
        if is_table(X) and not isinstance(X, Mapping):
            table = Table(X, "X")
            return any(map(table.width, table.names))
    return False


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


def _fold_labels(splitter: Any, X: Any, y: Any) -> np.ndarray:
    """Of a splitter that holds each row out once, and trains on all the others."""
    refusal = InputError(
        "cv must hold each row out once and train on all the others, as KFold does. For other "
        "splits, use GridSearchCV with tallfit.sklearn.Ridge."
    )
    labels = np.full(len(y), -1)
    for fold, (train, test) in enumerate(splitter.split(X, y)):
        is_repeated = (labels[test] >= 0).any()
        labels[test] = fold
        if is_repeated or not np.array_equal(np.sort(train), np.flatnonzero(labels != fold)):
            raise refusal
    if labels.min() < 0:
        raise refusal
    return labels


class _LinearModel(MultiOutputMixin, RegressorMixin, BaseEstimator):
    fit_intercept: bool
    coef_: np.ndarray

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _forget(self) -> None:
        """A refit that fails must not leave the earlier one half there."""
        for name in [each for each in vars(self) if each.endswith("_") or each == "_accumulator"]:
            delattr(self, name)

    def _arguments(self, X: Any, y: Any, weights: Any, first: bool) -> tuple[Any, Any, Any]:
        """Checked as scikit-learn would, and ready for tallfit."""
        X, y, weights = map(_plain, computed_together(X, y, weights))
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
        names = list(getattr(self, "feature_names_in_", []))
        if not names or "Intercept" in names:
            names = Schema(X.shape[1], 0).names if columns else []
        is_named = names and not is_sparse_matrix(X)
        return dict(zip(names, columns or X.T, strict=True)) if is_named else X, y, weights

    def _keep_ridge(self, coef: np.ndarray) -> None:
        """scikit-learn's ridge has flat coefficients for a y of one column."""
        self._keep(coef)
        self.coef_ = self.coef_[0] if coef.shape[1:] == (1,) else self.coef_

    def _keep(self, coef: np.ndarray) -> None:
        """`coef` is shaped as a Fit's."""
        has_intercept = len(coef) > self.n_features_in_  # as it was for the first rows
        self.coef_ = coef[has_intercept:].T.copy()
        self.intercept_ = coef[0].copy() if has_intercept else 0.0

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if is_dask(X):
            require_dask_order([X], "A result for each row")
        X = validate_data(self, _plain(X), reset=False, **_ANY_X)
        with np.errstate(invalid="ignore"):
            predictions = X @ self.coef_.T + self.intercept_
        if not np.isfinite(predictions).all():  # cheaper than looking through X first
            assert_all_finite(X, input_name="X")
        return predictions


class _StreamingModel(_LinearModel):
    _accumulator: Accumulator
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows alone."""
        self._forget()
        return self.partial_fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those fitted so far."""
        first = not hasattr(self, "_accumulator")
        arguments = self._arguments(X, y, sample_weight, first)
        self._check_parameters(arguments[1])
        threads = None if self.n_jobs is None or self.n_jobs < 0 else self.n_jobs
        accumulator = (
            Accumulator(intercept=self.fit_intercept, threads=threads)
            if first
            else self._accumulator
        )
        # No RankWarning: one-hot columns are usual in a pipeline.
        self._solve(unwarned_fit(accumulator.update(*arguments)))
        self._accumulator = accumulator
        return self

    def _check_parameters(self, y: np.ndarray) -> None:
        """Before any row is added, so that a call that fails may be made again."""

    @abstractmethod
    def _solve(self, fit: Fit) -> None: ...


class LinearRegression(_StreamingModel):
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

    def __init__(
        self, fit_intercept: bool = True, copy_X: bool = True, n_jobs: int | None = None
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    def _solve(self, fit: Fit) -> None:
        model = parts_of(fit)[0]
        self._keep(minimum_norm(model.estimate, model.options.intercept).reshape(fit.coef.shape))
        self.result_, self.rank_ = fit, fit.rank - (len(fit.names) - self.n_features_in_)


class Ridge(_StreamingModel):
    """Ridge regression, in place of scikit-learn's own, with `partial_fit`.

    Parameters
    ----------
    alpha : float, or one for each target
    fit_intercept : bool

    Attributes
    ----------
    coef_ : p values, or m x p for several targets.
    intercept_ : a float, or m values.
    """

    def __init__(self, alpha: Any = 1.0, fit_intercept: bool = True) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    def _check_parameters(self, y: np.ndarray) -> None:
        count, m = check_alphas(self.alpha, "alpha").size, math.prod(y.shape[1:])
        if count not in (1, m):
            raise InputError(
                f"alpha has {count} values for {m} targets. Give one, or one for each."
            )

    def _solve(self, fit: Fit) -> None:
        alphas, m = np.ravel(self.alpha), len(fit.targets)
        if len(alphas) > 1:
            self._keep(np.column_stack([fit.target(j).ridge(alphas[j]).coef for j in range(m)]))
        else:
            self._keep_ridge(fit.ridge(alphas[0]).coef)


class RidgeCV(_LinearModel):
    """Ridge regression at the alpha whose held-out squared error is least, in one pass.

    Parameters
    ----------
    alphas : sequence of floats
    fit_intercept : bool
    cv : int, splitter or list of splits
        A number cuts the rows as KFold does. Splits must hold each row out once.

    Attributes
    ----------
    alpha_ : the best of the alphas.
    cv_mse_ : the held-out mean squared error of each.
    best_score_ : minus the least of those.
    coef_, intercept_ : as for Ridge, on all the rows.
    """

    def __init__(
        self, alphas: Any = (0.1, 1.0, 10.0), fit_intercept: bool = True, cv: Any = 5
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.cv = cv

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose alpha, and fit all the rows."""
        self._forget()
        X, y, weights = self._arguments(X, y, sample_weight, True)
        folds: Any = np.arange(len(y)) if self.cv is None else self.cv  # None leaves one out
        if isinstance(folds, numbers.Integral) and len(y) < int(folds):
            raise InputError(f"cv={folds} needs that many rows, and n_samples={len(y)}. Lower it.")
        if self.cv is not None and not isinstance(folds, numbers.Integral):
            folds = _fold_labels(check_cv(folds), np.empty((len(y), 0)), y)
        options = {"folds": folds, "intercept": self.fit_intercept, "weights": weights}
        best: Any = ridge_cv(X, y, self.alphas, **options)
        self._keep_ridge(best.coef)
        self.alpha_, self.cv_mse_, self.best_score_ = best.alpha, best.cv_mse, -best.cv_mse.min()
        return self
