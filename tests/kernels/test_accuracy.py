"""The accuracy promise, against exact rational arithmetic."""

import exact
import numpy as np
import pytest
import scipy.linalg
from hypothesis import assume, given, settings
from numpy.testing import assert_allclose
from problems import conditioned, hard_problems, ordinary, with_ones

import tallfit


@given(hard_problems())
@settings(max_examples=max(150, settings().max_examples))
def test_promise(problem):
    truth = exact.solve(*problem)
    assume(truth and truth.cond < 1e12)
    for method in ("auto", "compensated"):
        fit = tallfit.fit(
            problem.X,
            problem.y,
            weights=problem.weights,
            intercept=problem.intercept,
            method=method,
        )
        exact.assert_fit_keeps_promise(fit, truth)
        assert fit.cond == pytest.approx(truth.cond, rel=max(1e-9, 1e-27 * truth.cond**2))


@given(hard_problems())
def test_householder_is_backward_stable(problem):
    truth = exact.solve(*problem)
    assume(truth and truth.cond < 1e10)
    fit = tallfit.fit(
        problem.X, problem.y, weights=problem.weights, intercept=problem.intercept, method="qr"
    )
    # The cond² term of the usual bound is in the error's denominator, as the standard errors.
    assert exact.coefficient_error(fit.coef, truth) < 1e-14 * truth.cond


@given(hard_problems())
def test_cholesky_gives_six_digits_or_raises(problem):
    truth = exact.solve(*problem)
    assume(truth)
    try:
        fit = tallfit.fit(
            problem.X,
            problem.y,
            weights=problem.weights,
            intercept=problem.intercept,
            method="cholesky",
        )
    except tallfit.IllConditionedError:
        assert truth.cond > 1e3
        return
    assert exact.coefficient_error(fit.coef, truth) < 1e-6
    if truth.residual_norm > 1e-11 * truth.y_norm * truth.cond:
        assert_allclose(fit.stderr, truth.stderr, rtol=1e-6)


@pytest.mark.parametrize("cond", [1e6, 1e8, 1e10, 1e12])
def test_no_fewer_digits_than_lapack(rng, exact_method, cond):
    X = conditioned(rng, 5000, 6, cond)
    y = X @ rng.normal(size=6) + rng.normal(size=5000)
    truth = exact.solve(X, y)
    lapack = scipy.linalg.lapack.dgels(with_ones(X), y)[1][:7]
    ours = tallfit.fit(X, y, method=exact_method).coef
    assert exact.coefficient_error(ours, truth) <= exact.coefficient_error(lapack, truth)


@pytest.mark.parametrize("noise", [1, 1e-2, 1e-5, 1e-10])
@pytest.mark.parametrize("weighted", [False, True])
def test_many_slices_and_threads(rng, exact_method, noise, weighted):
    X, y = ordinary(rng, 150_000, 2, noise)
    X[:, 0] += np.linspace(0, 3, len(y)) + 1e6
    y += np.linspace(0, 3, len(y))
    weights = rng.uniform(0, 2, len(y)) if weighted else None
    fit = tallfit.fit(X, y, weights=weights, method=exact_method)
    exact.assert_fit_keeps_promise(fit, exact.solve(X, y, weights))


def test_data_that_turns_collinear_and_back(rng):
    X, y = ordinary(rng, 90_000, 3, 1e-3)
    X[20_000:50_000, 2] = X[20_000:50_000, 1] * 1e4
    y[70_000:] += X[70_000:, 0]
    exact.assert_fit_keeps_promise(tallfit.fit(X, y), exact.solve(X, y))


def test_a_late_value_far_from_the_shift_is_not_rounded(rng, exact_method):
    x = 1000 + rng.normal(size=900)
    x[700:] = 1e-3 * rng.normal(size=200)
    X = np.column_stack([x, x * (1 + 1e-9 * rng.normal(size=900))])
    y = rng.normal(size=900)
    exact.assert_fit_keeps_promise(tallfit.fit(X, y, method=exact_method), exact.solve(X, y))


def test_weightless_outliers_do_not_set_the_origin(rng, method):
    X, y = ordinary(rng, 3000, 2)
    weights = np.ones(3000)
    X[:40], weights[:40] = 1e12 + X[:40], 1e-30
    fit = tallfit.fit(X, y, weights=weights, method=method)
    assert exact.coefficient_error(fit.coef, exact.solve(X, y, weights)) < 1e-12


def test_each_of_many_targets_keeps_the_promise(rng, exact_method):
    X = rng.normal(size=(2500, 3)) + 50
    Y = X @ rng.normal(size=(3, 130)) + rng.normal(size=(2500, 130)) * np.geomspace(1, 1e-8, 130)
    fit = tallfit.fit(X, Y, method=exact_method)
    for j in (0, 64, 119, 120, 129):
        exact.assert_fit_keeps_promise(fit.target(j), exact.solve(X, Y[:, j]))


@pytest.mark.parametrize("n", [50, 5000])
@pytest.mark.parametrize("factors", [(1e-8, 1e8), (1e160, 1e-160), (1e-300, 1e300), (1e-170, 1)])
def test_units_do_not_matter(rng, method, n, factors):
    X, y = ordinary(rng, n, 2)
    plain, scaled = (tallfit.fit(each, y, method=method) for each in (X, X * factors))
    assert_allclose(scaled.tvalues, plain.tvalues, rtol=1e-12)
    assert_allclose(scaled.coef * (1, *factors), plain.coef, rtol=1e-12)
    assert scaled.r2 == pytest.approx(plain.r2, rel=1e-13)
    assert_allclose(scaled.leverage(), plain.leverage(), rtol=1e-11)
    assert_allclose(scaled.robust("HC3").tvalues, plain.robust("HC3").tvalues, rtol=1e-11)
    assert_allclose(scaled.vif(), plain.vif(), rtol=1e-12)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_units_of_y_and_of_the_weights_do_not_matter(rng, method, factor):
    X, y = ordinary(rng, 2000, 2)
    w = rng.uniform(1, 2, 2000)
    plain = tallfit.fit(X, y, weights=w, method=method)
    for scaled in (
        tallfit.fit(X, y * factor, weights=w, method=method),
        tallfit.fit(X, y, weights=w * factor, method=method),
    ):
        assert_allclose(scaled.tvalues, plain.tvalues, rtol=1e-12)
        assert_allclose([scaled.r2, scaled.fvalue], [plain.r2, plain.fvalue], rtol=1e-12)
        assert_allclose(scaled.influence().cooks, plain.influence().cooks, rtol=1e-8)
        assert_allclose(scaled.robust("HC1").tvalues, plain.robust("HC1").tvalues, rtol=1e-11)
        assert scaled.wald(["x1"]).statistic == pytest.approx(plain.tvalues[1] ** 2)
    assert scaled.loglik == pytest.approx(plain.loglik, rel=1e-12)


def test_a_tiny_column_that_sums_to_zero_is_not_taken_for_zero(method):
    x = np.tile([0.0, 1, -1, 0], 1000)
    y = 2 * x + np.tile([1.0, 0, 0, -1], 1000)
    assert tallfit.fit(x * 1e-170, y, method=method).coef[1] == pytest.approx(2e170, rel=1e-13)


def test_magnitudes_that_change_along_the_rows(rng, exact_method):
    X, y = ordinary(rng, 6000, 2)
    X[:3000, 0] *= 1e-200
    X[3000:, 1] *= 1e200
    exact.assert_fit_keeps_promise(tallfit.fit(X, y, method=exact_method), exact.solve(X, y))
