"""A scikit-learn estimator. Needs the "sklearn" extra."""

import numbers
from typing import Any, Self

import numpy as np

from ._extras import import_extra
from ._fitting.accumulator import Accumulator, fit_without_warning

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data  # noqa: E402

__all__ = ["LinearRegression"]

# The kernels find NaN and infinity as they read, and take any real dtype.
_AS_GIVEN: dict[str, Any] = {"ensure_all_finite": False, "dtype": "numeric"}


def _unmasked(values: Any) -> Any:
    """scikit-learn's checks would ignore the mask."""
    return (
        np.ma.filled(values.astype(float), np.nan)
        if isinstance(values, np.ma.MaskedArray)
        else values
    )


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
    coef_ : p values, or m x p for 2-D y. An aliased column gets 0.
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
        for name in ("coef_", "intercept_", "rank_", "result_", "_accumulator"):
            self.__dict__.pop(
                name, None
            )  # a refit that fails must not leave the earlier one half there
        return self._add(X, y, sample_weight, first=True)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those fitted so far."""
        return self._add(X, y, sample_weight, first=not hasattr(self, "_accumulator"))

    def _add(self, X: Any, y: Any, weights: Any, first: bool) -> Self:
        X, y, weights = map(_unmasked, (X, y, weights))
        X, y = validate_data(
            self,
            X,
            y,
            reset=first,
            validate_separately=(_AS_GIVEN, _AS_GIVEN | {"ensure_2d": False}),
        )
        if weights is not None:
            weights = (
                np.full(len(X), weights)
                if isinstance(weights, numbers.Real)
                else np.asarray(weights)
            )
        threads = None if self.n_jobs is None or self.n_jobs < 0 else self.n_jobs
        accumulator = (
            Accumulator(intercept=self.fit_intercept, threads=threads)
            if first
            else self._accumulator
        )
        names = list(getattr(self, "feature_names_in_", []))
        accumulator.update(
            dict(zip(names, X.T, strict=True)) if names and "Intercept" not in names else X,
            y,
            weights,
        )
        # No RankWarning: one-hot columns are usual in a pipeline.
        self.result_, self._accumulator = fit_without_warning(accumulator), accumulator

        coef = np.where(self.result_.aliased, 0.0, self.result_.coef.T)
        has_intercept = coef.shape[-1] > X.shape[1]  # as it was for the first rows
        self.coef_ = coef[..., has_intercept:]
        self.intercept_ = coef.T[0] if has_intercept else 0.0
        self.rank_ = self.result_.rank - has_intercept
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, _unmasked(X), reset=False, **_AS_GIVEN)
        with np.errstate(invalid="ignore"):
            predictions = X @ self.coef_.T + self.intercept_
        if not np.isfinite(predictions).all():  # cheaper than looking through X first
            assert_all_finite(X, input_name="X")
        return predictions
