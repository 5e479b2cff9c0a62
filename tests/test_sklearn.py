import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from problems import ordinary
from sklearn import linear_model
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

from tallfit.sklearn import LinearRegression, Ridge, RidgeCV


@parametrize_with_checks([LinearRegression(), Ridge(), RidgeCV()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(80,), (80, 1), (80, 3)])
def test_agrees_with_scikit_learn(rng, fit_intercept, shape):
    X, y, w = rng.normal(size=(80, 4)), rng.normal(size=shape), rng.random(80)
    theirs = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(X, y, w)
    streamed = LinearRegression(fit_intercept)
    for i in range(0, 80, 2):
        streamed.partial_fit(X[i : i + 2], y[i : i + 2], w[i : i + 2])
    for ours in (LinearRegression(fit_intercept).fit(X[:9], y[:9]).fit(X, y, w), streamed):
        for name in ("coef_", "intercept_", "rank_"):
            assert_allclose(getattr(ours, name), getattr(theirs, name))
        assert_allclose(ours.predict(X), theirs.predict(X))
        assert (ours.coef_.shape, ours.predict(X).shape) == (theirs.coef_.shape, shape)


def test_equal_columns_share_their_effect_and_names_are_kept(rng):
    X, y = ordinary(rng)
    frame = pd.DataFrame(X[:, [0, 1, 1]], columns=["a", "b", "Intercept"])
    estimator = LinearRegression().fit(frame, y)
    assert estimator.rank_ == 2
    assert_allclose(estimator.coef_[1:], LinearRegression().fit(X[:, :2], y).coef_[1] / 2)
    assert estimator.feature_names_in_.tolist() == ["a", "b", "Intercept"]


def test_predict_uses_the_coefficients_as_they_stand(rng):
    X, y = ordinary(rng)
    estimator = LinearRegression().fit(X, y)
    estimator.coef_[:], estimator.intercept_ = [1, 0, 0], 5
    assert_allclose(estimator.predict(X), X[:, 0] + 5)


def test_in_a_pipeline_under_a_parallel_search(rng):
    x = rng.normal(size=(300, 1))
    y = x[:, 0] ** 2 + 0.1 * rng.normal(size=300)
    search = GridSearchCV(
        make_pipeline(PolynomialFeatures(), LinearRegression()),
        {"polynomialfeatures__degree": [1, 2]},
        n_jobs=2,
    ).fit(x, y)
    assert search.best_params_ == {"polynomialfeatures__degree": 2}
    assert np.isclose(search.best_estimator_[-1].coef_[-1], 1, atol=0.05)


def test_the_result_matches_columns_by_name(rng):
    X, y = ordinary(rng, p=2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    estimator = LinearRegression().fit(frame, y)
    assert_allclose(estimator.result_.predict(frame[["b", "a"]]), estimator.predict(frame))


def test_nothing_stale_is_left(rng):
    X, y = ordinary(rng)
    estimator = (
        LinearRegression().partial_fit(X, y).set_params(fit_intercept=False).partial_fit(X, y)
    )
    assert estimator.coef_.shape == (3,)
    with pytest.raises(ValueError, match="missing value"):
        estimator.fit(np.ma.masked_less(X[:, :2], 0), y)
    with pytest.raises(NotFittedError):
        estimator.predict(X[:, :2])


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", ["wide", "one-hot", "repeated", "constant"])
def test_dependent_columns_get_the_coefficients_of_least_norm(rng, fit_intercept, kind):
    X = rng.normal(size=(500, 768) if kind == "wide" else (90, 3)) + 1
    extra = {
        "one-hot": np.eye(4)[np.arange(90) % 4],
        "repeated": 3 * X,
        "constant": X[:, :2] * 0 + 2,
    }
    X = np.hstack([X, extra[kind]]) if kind in extra else X
    Y, w = X @ rng.normal(size=(X.shape[1], 2)) + rng.normal(size=(len(X), 2)), rng.random(len(X))
    x_mean, y_mean = (np.average(each, 0, w) * fit_intercept for each in (X, Y))
    root = np.sqrt(w)[:, None]
    coef = np.linalg.lstsq(root * (X - x_mean), root * (Y - y_mean), rcond=1e-11)[0]
    ours = LinearRegression(fit_intercept).partial_fit(X[:50], Y[:50], w[:50])
    ours.partial_fit(X[50:], Y[50:], w[50:])
    assert_allclose(ours.coef_, coef.T, atol=1e-9)
    assert_allclose(ours.intercept_, y_mean - x_mean @ coef, atol=1e-9)
    assert_allclose(LinearRegression(fit_intercept).fit(X, Y[:, 0], w).coef_, coef[:, 0], atol=1e-9)


def test_a_tiny_column_does_not_disturb_the_least_norm(rng):
    a, b, tiny, y = rng.normal(size=(4, 100))
    coef = LinearRegression().fit(np.column_stack([tiny * 1e-14, a, b, (a + b) / 3]), y).coef_
    usual = LinearRegression().fit(np.column_stack([tiny, a, b, (a + b) / 3]), y).coef_
    assert_allclose(coef, usual * [1e14, 1, 1, 1])


def test_the_least_norm_of_wide_smooth_float32_data_still_fits_it(rng):
    peaks = np.exp(-((np.linspace(0, 1, 400) - rng.random((30, 1))) ** 2) / 0.005)
    X = (rng.random((60, 30)) @ peaks + 1e-4 * rng.normal(size=(60, 400))).astype(np.float32)
    y = rng.normal(size=60)
    model = LinearRegression().fit(X, y)
    rounding = np.abs(X) @ np.abs(model.coef_) * 2.0**-23
    assert np.all(np.abs(model.predict(X.astype(float)) - y) < rounding)
    assert rounding.max() < 0.03


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("shape", "alpha"), [((80,), 3), ((80, 1), 3), ((80, 3), [1, 9, 0.1])])
def test_ridge_agrees_with_scikit_learn(rng, fit_intercept, shape, alpha):
    X, y, w = rng.normal(size=(80, 4)), rng.normal(size=shape), rng.random(80)
    theirs = linear_model.Ridge(np.array(alpha, ndmin=1), fit_intercept=fit_intercept).fit(X, y, w)
    streamed = Ridge(alpha, fit_intercept)
    for i in range(0, 80, 2):
        streamed.partial_fit(X[i : i + 2], y[i : i + 2], w[i : i + 2])
    for ours in (Ridge(alpha, fit_intercept).fit(X, y, w), streamed):
        assert_allclose(ours.coef_, theirs.coef_)
        assert_allclose(ours.intercept_, theirs.intercept_)
        assert np.shape(ours.intercept_) == np.shape(theirs.intercept_)
        assert ours.predict(X).shape == theirs.predict(X).shape
        assert_allclose(ours.predict(X), theirs.predict(X))


def test_a_bad_alpha_adds_no_rows(rng):
    X, y = ordinary(rng)
    estimator = Ridge().partial_fit(X[:100], y[:100])
    for alpha in (-1, [1, 2]):
        with pytest.raises(ValueError, match="alpha"):
            estimator.set_params(alpha=alpha).partial_fit(X[100:], y[100:])
    estimator.set_params(alpha=5).partial_fit(X[100:], y[100:])
    assert_allclose(estimator.coef_, Ridge(5).fit(X, y).coef_)


@pytest.mark.parametrize("cv", [4, KFold(5, shuffle=True, random_state=0), None])
def test_ridge_cv_agrees_with_scikit_learn(rng, cv):
    X, y = ordinary(rng, 60, 8, noise=20)
    alphas = np.geomspace(0.1, 1000, 12)
    theirs = linear_model.RidgeCV(alphas, cv=cv, scoring="neg_mean_squared_error").fit(X, y)
    ours = RidgeCV(alphas, cv=cv).fit(pd.DataFrame(X), y)
    assert alphas[0] < ours.alpha_ == theirs.alpha_ < alphas[-1]
    assert_allclose(ours.best_score_, theirs.best_score_)
    assert_allclose(ours.predict(X), theirs.predict(X))


def test_splits_that_are_no_partition_are_refused(rng):
    with pytest.raises(ValueError, match="GridSearchCV"):
        RidgeCV(cv=TimeSeriesSplit()).fit(*ordinary(rng))
