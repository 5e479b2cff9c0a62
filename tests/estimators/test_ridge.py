"""Ridge regression and its cross-validation, against exact arithmetic and plain refits."""

import pickle
from fractions import Fraction

import dask.array as da
import exact
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import conditioned, hard_problems, ordinary, with_ones
from sklearn.model_selection import KFold

import tallfit
from tallfit import InputError

pytestmark = pytest.mark.filterwarnings("ignore::tallfit.RankWarning")


def exact_ridge(X, y, alpha, weights=None, intercept=True):
    """The coefficients, the trace of the hat matrix and the residual sum of squares."""
    G = np.array(exact.gram(np.column_stack([with_ones(X) if intercept else X, y]), weights))
    k = len(G) - 1
    rows = np.hstack([G[:k], G[:k, :k]])
    rows[range(intercept, k), range(intercept, k)] += Fraction(alpha)
    solved = np.array(exact.eliminated(rows))
    signed = np.append(solved[:, k], -1)
    return solved[:, k], float(np.trace(solved[:, k + 1 :])), signed @ G @ signed


@given(hard_problems(rows=(12, 300, 3000)), st.sampled_from([1e-14, 1e-8, 1e-3, 1, 1e6]))
def test_against_exact_arithmetic(problem, share):
    X, y, weights, intercept = problem
    norms = np.array([exact.root(row[i]) for i, row in enumerate(exact.gram(X, weights))])
    alpha = min(float(norms.max()), 1e150) ** 2 * share or 1.0
    coef, df, rss = exact_ridge(X, y, alpha, weights, intercept)
    ridge = tallfit.fit(X, y, weights=weights, intercept=intercept).ridge(alpha)
    assert_allclose(ridge.df, df, 1e-9, 1e-12)
    # In the norm of the penalised problem, as for least squares.
    units = np.hypot(norms, np.sqrt(alpha))
    errors = np.array([float(Fraction(a) - b) for a, b in zip(ridge.coef, coef, strict=True)])
    size = np.hypot.reduce(units * coef[intercept:].astype(float)) + exact.root(rss)
    assert np.hypot.reduce(units * errors[intercept:]) <= 1e-12 * size
    if 1e-140 < (norm := exact.root(rss)) < 1e140:
        assert abs(np.sqrt(ridge.rss) - norm) <= 1e-12 * (norm + size)


@pytest.mark.parametrize("alpha", [1e-18, 1e-12, 1e-6, 1.0])
@pytest.mark.parametrize("dtype", [float, np.float32])
def test_nearly_collinear_columns_keep_their_digits(rng, exact_method, alpha, dtype):
    X = (conditioned(rng, 400, 6, 1e9) + 3).astype(dtype)
    y = X @ np.arange(6) + 1e-3 * rng.normal(size=400)
    coef, df, rss = exact_ridge(X.astype(float), y, alpha)
    ridge = tallfit.fit(X, y, method=exact_method).ridge(alpha)
    assert_allclose(ridge.coef, coef.astype(float), 1e-10)
    assert_allclose([ridge.df, ridge.rss], [df, float(rss)], 1e-7)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rows", [4, 60])
def test_no_penalty_gives_the_least_norm(rng, stable_method, intercept, rows):
    X, y = ordinary(rng, rows, 5)
    X = np.column_stack([X, X[:, 0] + X[:, 1], np.zeros(rows)])
    fit = tallfit.fit(X, y, intercept=intercept, method=stable_method)
    ridge, means = fit.ridge([0, 1e-300]), X.mean(axis=0) * intercept
    slopes = np.linalg.pinv(X - means, 1e-10) @ (y - y.mean() * intercept)
    new = rng.normal(size=(9, 7))
    for coef, predicted in zip(ridge.coef, ridge.predict(new), strict=True):
        assert_allclose(coef[intercept:], slopes, atol=1e-10)
        assert_allclose(predicted, (new - means) @ slopes + y.mean() * intercept, atol=1e-10)
    assert_allclose(ridge.df, fit.rank)
    assert_allclose(ridge.rss, fit.rss, atol=1e-20)


@pytest.mark.parametrize("p", [0, 3, 330])
def test_shapes_and_predictions(rng, method, p):
    X, Y, alphas = rng.normal(size=(900, p)) + 5, rng.normal(size=(900, 2)), [3.0, 0, 80]
    fit = tallfit.fit(X, Y, method=method)
    path = pickle.loads(pickle.dumps(fit.ridge(alphas)))
    assert (path.coef.shape, path.rss.shape, path.df.shape) == ((3, p + 1, 2), (3, 2), (3,))
    assert path.alpha.tolist() == alphas
    assert path.cv_mse is None
    assert_allclose(path.predict(X), with_ones(X) @ path.coef, atol=1e-11)
    assert_allclose(path.rss, ((Y - path.predict(X)) ** 2).sum(axis=1))
    centred = X - X.mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred + 80 * np.eye(p), centred.T @ Y)
    assert_allclose(path.coef[2, 1:], slopes, atol=1e-12)
    one = fit.target(1).ridge(80)
    assert (type(one.alpha), type(one.rss), type(one.df)) == (float,) * 3
    assert_allclose(one.predict(X), path.predict(X)[2, :, 1], atol=1e-12)
    assert one.names == fit.names


def test_a_large_offset_costs_predictions_nothing(rng):
    x, y = ordinary(rng)
    x = x + 1e12 - 1e12
    far, near = (tallfit.fit(x + offset, y).ridge(5).predict(x + offset) for offset in (1e12, 0))
    assert_allclose(far, near, atol=1e-12)


def test_formulas_counts_and_streams(rng):
    data = pd.DataFrame({"x": rng.normal(size=200), "z": rng.normal(size=200), "c": 2})
    data = data.assign(y=data.x + rng.normal(size=200), g=np.arange(200) % 20)
    ridge = tallfit.lm("y ~ x + C(g) + offset(z)", [data[:50], data[50:]], counts="c").ridge(4)
    X = np.column_stack([data.x, data.g.to_numpy()[:, None] == np.arange(1, 20)])
    truth = tallfit.Accumulator().update(X, data.y - data.z).fit().ridge(2)
    assert_allclose(ridge.coef, truth.coef)
    assert_allclose(ridge.predict(data), truth.predict(X) + data.z)
    with pytest.raises(InputError, match="absorbed"):
        tallfit.lm("y ~ x | g", data).ridge(1)


@pytest.mark.parametrize("alpha", [-1, np.nan, np.inf, [], [[1]], "1", None, True])
def test_bad_alphas(rng, alpha):
    with pytest.raises(tallfit.TallfitError, match="alpha must"):
        tallfit.fit(*ordinary(rng)).ridge(alpha)


def refitted_mse(X, Y, alphas, labels, weights, intercept=True):
    total, Y = np.zeros(len(alphas)), Y.reshape(len(X), -1)
    for fold in np.unique(labels):
        out = labels == fold
        path = tallfit.fit(X[~out], Y[~out], weights=weights[~out], intercept=intercept).ridge(
            alphas
        )
        total += ((Y[out] - path.predict(X[out])) ** 2).mean(axis=2) @ weights[out]
    return total / weights.sum()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize(("cond", "offset", "noise"), [(1, 0, 9), (1e9, 0, 1e-6), (10, 1e6, 1e-3)])
@pytest.mark.parametrize("n", [23, 60_003])
def test_cross_validation_equals_refitting(rng, intercept, count, cond, offset, noise, n):
    X, w = conditioned(rng, n, 6, cond) + offset, rng.uniform(0, 2, n)
    Y = (X - offset * intercept) @ rng.normal(size=(6, 2)) + noise * rng.normal(size=(n, 2))
    alphas, runs = np.append(np.geomspace(1e-14, 1e3, count), 0), np.empty(n, int)
    for fold, (_, test) in enumerate(KFold(5).split(X)):
        runs[test] = fold
    shuffled = rng.permutation(runs)
    for folds, labels in [(5, runs), (np.array(list("abcde"))[shuffled], shuffled)]:
        best = tallfit.ridge_cv(X, Y, alphas, folds=folds, weights=w, intercept=intercept)
        tolerance = 1e-5 if offset and not intercept else 1e-8
        assert_allclose(best.cv_mse, refitted_mse(X, Y, alphas, labels, w, intercept), tolerance)
        assert best.alpha == alphas[best.cv_mse.argmin()]
        whole = tallfit.fit(X, Y, weights=w, intercept=intercept).ridge(best.alpha)
        assert_allclose(best.rss, whole.rss, tolerance)


@pytest.mark.parametrize(("n", "p"), [(300, 30), (200_000, 30), (3000, 300)])
def test_every_way_of_holding_the_rows(rng, n, p):
    sparse = scipy.sparse.random(n, p, 0.1, "csr", random_state=2)
    X, y, alphas = sparse.toarray(), sparse @ np.ones(p) + rng.normal(size=n), 2.0 ** np.arange(9)
    labels = rng.integers(0, 4, n)
    for folds in (4, labels):
        truth = tallfit.ridge_cv(X, y, alphas, folds=folds)
        assert_array_equal(
            tallfit.ridge_cv(X, y, alphas, folds=folds, threads=1).cv_mse, truth.cv_mse
        )
        for held in (
            sparse,
            pd.DataFrame(X),
            da.from_array(X, (n // 3, p)),
            np.ma.masked_array(X, False),
        ):
            best = tallfit.ridge_cv(held, y, alphas, folds=folds)
            assert_allclose(best.cv_mse, truth.cv_mse, 1e-10)
            assert_allclose(best.coef, truth.coef, 1e-9)
    assert_allclose(truth.cv_mse, refitted_mse(X, y, alphas, labels, np.ones(n)), 1e-10)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_extreme_magnitudes_choose_the_same_alpha(rng, size):
    X, y = ordinary(rng, 60, 8, noise=20)
    alphas = np.geomspace(0.1, 1000, 12)
    best, truth = tallfit.ridge_cv(X, y * size, alphas), tallfit.ridge_cv(X, y, alphas)
    assert best.alpha == truth.alpha
    assert_allclose(best.coef / size, truth.coef)
    coef = exact_ridge(X * size, y, 3.0)[0].astype(float)
    assert_allclose(tallfit.fit(X * size, y).ridge(3).coef, coef, 1e-10)


@pytest.mark.parametrize("make", [np.array, scipy.sparse.csr_array])
def test_bad_folds_and_rows(rng, make):
    X, y = ordinary(rng, 40)
    labels = np.arange(40.0) % 4
    for folds, message in [
        (1, "at least 2"),
        (41, "fewer folds"),
        (10_001, "limit"),
        (labels[1:], "39"),
        (np.zeros(40), "two folds"),
        ("fold", "label for each row"),
        (np.where(np.arange(40) == 7, np.nan, labels), "null label in row 7"),
    ]:
        with pytest.raises(tallfit.TallfitError, match=message):
            tallfit.ridge_cv(make(X), y, [1], folds=folds)
    X[[7, 12], 0] = labels[7] = np.nan
    with pytest.raises(tallfit.MissingValueError, match="row 7,"):
        tallfit.ridge_cv(make(X), y, [1], folds=np.arange(40) % 4)
    kept = ~np.isnan(X[:, 0])
    best = tallfit.ridge_cv(make(X), y, [1, 2], folds=labels, missing="drop")
    assert_allclose(
        best.cv_mse, tallfit.ridge_cv(X[kept], y[kept], [1, 2], folds=labels[kept]).cv_mse
    )


@pytest.mark.parametrize("alpha", [1e-28, 1e-26, 1e-24, 1e-22, 1e-20, 1e-16, 1e-12])
def test_a_slight_penalty_on_dependent_columns(rng, alpha):
    X, y = rng.normal(size=(10, 30)) * np.logspace(-3, 3, 30), rng.normal(size=10)
    ridge = tallfit.fit(X, y, intercept=False).ridge(alpha)
    coef = exact_ridge(X, y, alpha, intercept=False)[0].astype(float)
    assert_allclose(ridge.coef, coef, atol=1e-8 * np.abs(coef).max())
    assert ridge.df <= 10


def test_huge_dependent_columns_beside_a_small_one(rng):
    a, b = rng.integers(-(10**12), 10**12, (2, 50)).astype(float)
    X = np.column_stack([a, b, a + b, rng.normal(size=50)])
    y = a / 1e12 + rng.normal(size=50)
    assert_allclose(tallfit.fit(X, y).ridge(1).coef, exact_ridge(X, y, 1)[0].astype(float), 1e-11)
