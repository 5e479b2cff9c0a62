"""The hat matrix, leave-one-out diagnostics and factorisations."""

import warnings
from fractions import Fraction

import exact
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import SMALL_X, SMALL_Y, conditioned, ordinary, seeds, with_ones
from statsmodels.stats.outliers_influence import variance_inflation_factor

import tallfit


class Case:
    """A small fit that may have weights, a dropped row and an aliased column."""

    def __init__(self, seed, intercept, weighted, gap, dependent, method):
        self.rng = rng = np.random.default_rng(seed)
        self.X, self.y = ordinary(rng, rng.integers(12, 30), rng.integers(1, 5))
        self.X += rng.normal(size=self.X.shape[1]) * 3
        if dependent and method != "cholesky":
            self.X = np.insert(self.X, 1, 2 * self.X[:, 0], axis=1)
        self.w = (
            rng.uniform(0.2, 3, len(self.y)) * (np.arange(len(self.y)) != 2)
            if weighted
            else np.ones(len(self.y))
        )
        if gap:
            self.y[4] = np.nan
        self.options = {"intercept": intercept, "missing": "drop", "method": method}
        self.fit = self.refit(self.w if weighted else None)
        self.used = np.flatnonzero(np.isfinite(self.y) & (self.w > 0))
        self.design = with_ones(self.X) if intercept else self.X

    def refit(self, weights):
        with warnings.catch_warnings(action="ignore", category=tallfit.RankWarning):
            return tallfit.fit(self.X, self.y, weights=weights, **self.options)


cases = st.builds(
    Case, seeds, *[st.booleans()] * 4, st.sampled_from(["auto", "compensated", "qr", "cholesky"])
)


@given(cases)
def test_the_hat_matrix_is_an_orthogonal_projection(case):
    used, root = case.used, np.sqrt(case.w[case.used])
    H = case.fit.project(np.eye(len(case.y)))[np.ix_(used, used)] * root[:, None] / root
    assert_allclose(H, H.T, atol=1e-11)
    assert_allclose(H @ H, H, atol=1e-11)
    assert np.linalg.norm(H, 2) <= 1 + 1e-11
    assert_allclose(np.diag(H), case.fit.leverage()[used], atol=1e-11)
    assert np.nansum(case.fit.leverage()) == pytest.approx(case.fit.rank)
    assert_allclose(case.fit.project(case.y), case.fit.fitted(), atol=1e-10)


@given(cases)
def test_residuals_are_orthogonal_to_every_column(case):
    fit, used = case.fit, case.used
    assert_allclose((case.w * fit.residuals())[used] @ case.design[used], 0, atol=1e-9)
    assert_allclose(fit.fitted() + fit.residuals(), case.y, atol=1e-11)
    assert np.nansum(case.w * fit.residuals() ** 2) == pytest.approx(fit.rss)


@given(cases)
def test_a_coefficient_is_a_regression_on_a_residual(case):
    fit, used = case.fit, case.used
    for j, aliased in enumerate(fit.aliased):
        z, w = fit.partial_out(j)[used], case.w[used]
        if aliased:
            assert not z.any()
            continue
        others = case.design[used][:, ~fit.aliased & (np.arange(len(fit.names)) != j)]
        assert (w * z) @ case.y[used] / (w @ z**2) == pytest.approx(fit.coef[j])
        assert_allclose((w * z) @ others, 0, atol=1e-9)
        assert fit.sigma / np.sqrt(w @ z**2) == pytest.approx(fit.stderr[j])


@given(cases)
def test_leave_one_out_results_equal_real_refits(case):
    fit, influence, press = case.fit, case.fit.influence(), 0
    for i in case.used:
        without = case.refit(case.w * (np.arange(len(case.y)) != i))
        change, h, root = fit.fitted() - without.fitted(), influence.leverage[i], np.sqrt(case.w[i])
        press += case.w[i] * without.residuals()[i] ** 2
        expected = {
            "loo_residuals": without.residuals()[i],
            "standardized": root * fit.residuals()[i] / fit.sigma / np.sqrt(1 - h),
            "studentized": root * fit.residuals()[i] / without.sigma / np.sqrt(1 - h),
            "cooks": np.nansum(case.w * change**2) / fit.rank / fit.sigma**2,
            "dffits": root * change[i] / without.sigma / np.sqrt(h),
            "dfbetas": (fit.coef - without.coef) / (fit.stderr / fit.sigma * without.sigma),
        }
        for name, value in expected.items():
            assert_allclose(getattr(influence, name)[i], value, atol=1e-8, err_msg=name)
    assert influence.press == pytest.approx(press)


@given(cases)
def test_no_other_linear_unbiased_estimate_has_less_variance(case):
    fit, used, rng = case.fit, case.used, case.rng
    design, w = case.design[used], case.w[used]
    other = rng.normal(size=len(used))  # other'y is unbiased for a'β with this a
    best = fit.contrast(other @ design)
    assert best.stderr**2 <= fit.sigma**2 * np.sum(other**2 / w)
    shortest = np.linalg.lstsq(
        (design / np.sqrt(w)[:, None] * w[:, None]).T, other @ design, rcond=None
    )[0]
    assert best.stderr == pytest.approx(fit.sigma * np.linalg.norm(shortest))
    assert best.estimate == pytest.approx(shortest @ (np.sqrt(w) * case.y[used]))


def test_agrees_with_statsmodels(rng, method):
    X, y = ordinary(rng, 150, 4)
    X[:, 1] += X[:, 0] + 5
    fit, other = tallfit.fit(X, y, method=method), sm.OLS(y, with_ones(X)).fit()
    ours, theirs = fit.influence(), other.get_influence()
    assert_allclose(tallfit.leverage(X), theirs.hat_matrix_diag)
    assert_allclose(ours.studentized, theirs.resid_studentized_external)
    assert_allclose(ours.cooks, theirs.cooks_distance[0])
    assert_allclose(ours.dffits, theirs.dffits[0])
    assert_allclose(ours.dfbetas, theirs.dfbetas, atol=1e-12)
    expected = [variance_inflation_factor(with_ones(X), j) for j in range(1, 5)]
    assert_allclose(fit.vif(), expected)
    assert_allclose(tallfit.fit(with_ones(X), y, intercept=False).vif()[1:], expected)


def test_several_targets_add_a_last_axis(rng):
    X, Y = rng.normal(size=(40, 2)), rng.normal(size=(40, 3))
    together, alone = tallfit.fit(X, Y).influence(), tallfit.fit(X, Y[:, 2]).influence()
    for name in (
        "standardized",
        "studentized",
        "cooks",
        "dffits",
        "dfbetas",
        "loo_residuals",
        "press",
    ):
        assert_allclose(getattr(together, name)[..., 2], getattr(alone, name))


def test_a_row_of_leverage_one(method):
    fit = tallfit.fit(np.column_stack([SMALL_X, SMALL_X == 6]), SMALL_Y, method=method)
    assert fit.leverage()[5] == 1
    assert np.isnan(fit.influence().cooks).tolist() == [False] * 5 + [True]
    assert_allclose(fit.robust("HC3").stderr, [0.30858135, 0.10964693, np.nan], atol=5e-9)
    assert np.isnan(fit.robust("HC2").stderr).tolist() == [False, False, True]
    assert np.isnan([fit.robust("HC3").fvalue, *fit.robust("HC3").cov[2]]).all()


def test_a_far_outlier_is_not_taken_for_leverage_one(rng):
    X, y = ordinary(rng, 30, 1)
    X[0] = 1e5
    influence = tallfit.fit(X, y).influence()
    assert influence.loo_residuals[0] == pytest.approx(
        y[0] - tallfit.fit(X[1:], y[1:]).predict(X[:1])[0], rel=1e-5
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_per_row_results_survive_a_large_offset(rng, exact_method, intercept):
    small = np.column_stack(
        [np.arange(300) % 2, 1 - np.arange(300) % 2, rng.integers(0, 4096, 300) / 64]
    )[:, intercept:]
    y = small[:, -1] + rng.integers(-99, 99, 300) / 64
    X = small + np.eye(small.shape[1])[-1] * 1.7e9
    fit = tallfit.fit(X, y + 1e9, intercept=intercept, method=exact_method)
    plain = tallfit.fit(small, y, intercept=intercept)
    coef = exact.solve(X, y + 1e9, intercept=intercept).coef
    rows = (with_ones(X) if intercept else X).tolist()
    residuals = [
        float(Fraction(value + 1e9) - sum(b * Fraction(x) for b, x in zip(coef, row, strict=True)))
        for row, value in zip(rows, y, strict=True)
    ]
    tolerance = 1e-12 if intercept else 1e-6
    assert_allclose(fit.residuals(), residuals, atol=tolerance)
    assert_allclose(fit.leverage(), plain.leverage(), rtol=tolerance)
    for kind, options in [
        ("HC3", {}),
        ("HAC", {"lags": 5}),
        ("cluster", {"groups": np.arange(300) // 10}),
    ]:
        assert fit.robust(kind, **options).stderr[-1] == pytest.approx(
            plain.robust(kind, **options).stderr[-1], rel=tolerance
        )


def test_leverage_keeps_its_digits_on_collinear_columns(rng):
    X = conditioned(rng, 3000, 5, 1e7)
    assert_allclose(
        tallfit.leverage(X), np.sum(np.linalg.qr(with_ones(X))[0] ** 2, axis=1), rtol=1e-7
    )


CHANGES = {
    "one bit": lambda X, y, w: X.__setitem__((77, 2), np.nextafter(X[77, 2], 9)),
    "y": lambda X, y, w: y.__setitem__(0, 0),
    "weights": lambda X, y, w: w.__imul__(2),
    "rows swapped": lambda *arrays: [each.__setitem__([1, 9], each[[9, 1]]) for each in arrays],
    "columns swapped": lambda X, y, w: X.__setitem__((slice(None), [0, 1]), X[:, [1, 0]]),
    "signs": lambda X, y, w: X.__imul__(-1),
    "NaN": lambda X, y, w: X.__setitem__((3, 0), np.nan),
    "infinity": lambda X, y, w: X.__setitem__((3, 0), np.inf),
}


@pytest.mark.parametrize("n", [100, 200_000])
@pytest.mark.parametrize("change", CHANGES)
def test_data_changed_in_place_is_noticed(rng, change, n):
    X, y = ordinary(rng, n, 4)
    w = rng.uniform(1, 2, n)
    fit = tallfit.fit(X, y, weights=w)
    CHANGES[change](X, y, w)
    for result in (fit.residuals, fit.leverage, fit.robust, lambda: fit.influence().press):
        with pytest.raises(tallfit.DataChangedError):
            result()


@pytest.mark.parametrize(
    "change", [list.reverse, list.pop, list.clear, lambda chunks: chunks.append(chunks[0])]
)
def test_chunks_that_come_back_otherwise_are_noticed(rng, change):
    chunks = [ordinary(rng), ordinary(rng)]
    fit = tallfit.fit_chunks(chunks)
    change(chunks)
    with pytest.raises(tallfit.DataChangedError):
        fit.fitted()


def test_project_refuses_a_bad_vector(rng):
    fit = tallfit.fit(*ordinary(rng))
    for v, message in [(np.ones(5), "5 rows"), (np.full(200, np.nan), "row 0")]:
        with pytest.raises(tallfit.InputError, match=message):
            fit.project(v)


@pytest.mark.parametrize("n", [6, 60, 100_000])
@pytest.mark.parametrize(
    "kind", ["collinear", "dependent", "zero", "huge", "tiny", "integer", "zero rows first"]
)
def test_q_is_orthogonal_whatever_the_matrix(rng, n, kind):
    X = conditioned(rng, n, 6, 1e15 if kind == "collinear" else 1)
    X = {
        "dependent": X[:, [0, 1, 0, 2, 2, 1]],
        "zero": X * [1, 0, 1, 1, 0, 0],
        "huge": X * [1e300, 1, 1e-300, 1, 1, 1],
        "tiny": X * 1e-200,
        "integer": (X * 9).astype(">i4"),
        "zero rows first": X * (np.arange(n) > 0.6 * n)[:, None],
    }.get(kind, X)
    Q, R = tallfit.qr(X)
    size = np.abs(X).max(axis=0) + 1e-310
    assert_allclose(Q.T @ Q, np.eye(6), atol=1e-13)
    assert_allclose(Q @ (R / size), X / size, atol=1e-12)
    assert_array_equal(R, np.triu(R))
    assert (np.diag(R) >= 0).all()
    assert_array_equal(tallfit.qr(X, mode="r"), R)
    assert_array_equal(tallfit.qr(X, threads=1)[0], Q)


def test_qr_refusals():
    for X, options in [([[1, np.nan]], {}), (np.empty((0, 2)), {}), ([[1]], {"mode": "complete"})]:
        with pytest.raises(tallfit.InputError):
            tallfit.qr(X, **options)


@pytest.mark.parametrize("n", [4, 50, 60_000])
def test_orthogonalize_is_successive_regression(rng, n):
    X = rng.normal(size=(n, 7)) + 1
    X[:, 1], X[:, 3] = 0, X[:, 0] - 2 * X[:, 2]
    Z, Gamma = tallfit.orthogonalize(X)
    assert_allclose(Z @ Gamma, X, atol=1e-11)
    assert_array_equal(np.tril(Gamma), np.eye(7))
    assert not Z[:, [1, 3]].any()
    for j in range(7):
        assert_allclose(
            Z[:, j],
            X[:, j] - X[:, :j] @ np.linalg.lstsq(X[:, :j], X[:, j], rcond=None)[0],
            atol=1e-10,
        )


def test_qr_of_a_wide_matrix_is_no_larger_than_it(rng):
    X = rng.normal(size=(10, 8000))
    Q, R = tallfit.qr(X)
    assert_allclose(Q @ R, X, atol=1e-13)
    assert (R.shape, R.base) == ((10, 8000), None)
