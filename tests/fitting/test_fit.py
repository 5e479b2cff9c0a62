"""`fit` on arrays, and what a Fit reports."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from problems import SMALL_WEIGHTS, SMALL_X, SMALL_Y, conditioned, ordinary, with_ones

import tallfit
from tallfit._engine.linalg import factorisation

FIGURES = [
    "coef",
    "stderr",
    "tvalues",
    "pvalues",
    "cov",
    "rss",
    "sigma",
    "r2",
    "adj_r2",
    "fvalue",
    "f_pvalue",
    "loglik",
    "aic",
    "bic",
]
DUMMIES = np.repeat(np.eye(3), 2, axis=0)


def assert_same_figures(a, b):
    for name in FIGURES:
        assert_allclose(getattr(a, name), getattr(b, name), rtol=1e-9, atol=1e-300, err_msg=name)
    assert (a.nobs, a.df_resid, a.rank) == (b.nobs, b.df_resid, b.rank)


@pytest.mark.parametrize("n", [30, 4000])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_agrees_with_statsmodels(rng, method, n, intercept, weighted):
    X, y = ordinary(rng, n, 4, noise=30)
    weights = rng.uniform(0.2, 3, n) if weighted else None
    fit = tallfit.fit(X, y, intercept=intercept, weights=weights, method=method)
    design = with_ones(X) if intercept else X
    other = sm.WLS(y, design, weights=weights if weighted else 1.0).fit()
    expected = [
        other.params,
        other.bse,
        other.tvalues,
        other.pvalues,
        other.cov_params(),
        other.ssr,
        other.scale**0.5,
        other.rsquared,
        other.rsquared_adj,
        other.fvalue,
        other.f_pvalue,
        other.llf,
        other.aic + 2,
        other.bic + np.log(n),
    ]
    for name, value in zip(FIGURES, expected, strict=True):
        assert_allclose(getattr(fit, name), value, rtol=1e-9, err_msg=name)
    assert_allclose(fit.conf_int(0.9), other.conf_int(0.1), rtol=1e-10)
    assert (fit.nobs, fit.df_resid, fit.method) == (n, other.df_resid, method)
    assert fit.names == ["Intercept"] * intercept + ["x1", "x2", "x3", "x4"]
    design = design * np.sqrt(other.model.weights)[:, None]
    assert fit.cond == pytest.approx(np.linalg.cond(design / np.linalg.norm(design, axis=0)))


def test_timestamps(method):
    k = np.arange(10)
    fit = tallfit.fit(1.7e9 + 3 * k, 2 + k / 2, method=method)
    assert (fit.coef[1], fit.rank) == (pytest.approx(1 / 6, rel=1e-14), 2)
    k = np.arange(100)
    fit = tallfit.fit(1_700_000_000_000_000_000 + 10**9 * k, 3 * k, method=method)
    assert (fit.coef[1], fit.rank) == (pytest.approx(3e-9, rel=1e-14), 2)


def test_small_data_without_intercept_is_uncentred(method):
    fit = tallfit.fit(SMALL_X, SMALL_Y, intercept=False, method=method)
    assert_allclose([fit.coef[0], fit.r2], [1.0010989, 0.9953084], atol=5e-8)
    assert "uncentred" in fit.summary()


def test_columns_that_span_a_constant_are_centred(method):
    fit = tallfit.fit(DUMMIES, SMALL_Y, intercept=False, method=method)
    assert fit.r2 == pytest.approx(0.9747112, abs=5e-8)
    assert "uncentred" not in fit.summary()
    assert fit.fvalue == pytest.approx(tallfit.fit(DUMMIES[:, 1:], SMALL_Y).fvalue)


def test_small_data_with_weights(method):
    fit = tallfit.fit(SMALL_X, SMALL_Y, weights=SMALL_WEIGHTS, method=method)
    assert_allclose(
        [*fit.coef, *fit.stderr], [0.09939394, 0.94333333, 0.25212206, 0.05826042], atol=5e-9
    )
    assert_allclose([fit.r2, fit.aic, fit.nobs], [0.9886865, 3.0348665, 5], atol=5e-8)
    assert_allclose(fit.robust("HC0").stderr, [0.10885990, 0.02793460], atol=5e-9)


@pytest.mark.parametrize("n", [40, 5000])
def test_a_zero_weight_deletes_the_row(rng, method, n):
    X, y = ordinary(rng, n, noise=20)
    weights = rng.uniform(1, 2, n) * (rng.random(n) < 0.7)
    weights[:20] = 0
    X[weights == 0] = 1e300
    kept = weights > 0
    assert_same_figures(
        tallfit.fit(X, y, weights=weights, method=method),
        tallfit.fit(X[kept], y[kept], weights=weights[kept]),
    )


def test_subnormal_weights_count_in_the_likelihood(rng):
    X, y = ordinary(rng, 50)
    weights = np.geomspace(1, 1e-320, 50)
    fit = tallfit.fit(X, y, weights=weights)
    expected = (np.log(weights).sum() - 50 * (np.log(2 * np.pi * fit.rss / 50) + 1)) / 2
    assert fit.loglik == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("n", [60, 5000])
@pytest.mark.parametrize("m", [1, 3, 250])
def test_dropping_leaves_the_row_out_for_all_targets(rng, method, n, m):
    X, Y, weights = rng.normal(size=(n, 3)), rng.normal(size=(n, m)), rng.uniform(1, 2, n)
    X[:17, 1] = Y[30, 0] = Y[n - 2, -1] = weights[40] = np.nan
    kept = np.isfinite(X.sum(axis=1) + Y.sum(axis=1) + weights)
    fit = tallfit.fit(X, Y, weights=weights, missing="drop", method=method)
    complete = tallfit.fit(X[kept], Y[kept], weights=weights[kept])
    assert_allclose(fit.tvalues, complete.tvalues, atol=1e-10)
    assert_allclose(fit.residuals()[kept], complete.residuals(), atol=1e-10)
    assert np.isnan(fit.residuals()[~kept]).all()
    assert fit.n_dropped == 20
    assert "20 observations deleted" in fit.summary()


def test_dummy_trap(stable_method):
    with pytest.warns(tallfit.RankWarning, match="x3") as caught:
        fit = tallfit.fit(DUMMIES, SMALL_Y, method=stable_method)
    assert [each.filename for each in caught] == [__file__]
    assert_allclose(fit.coef, [5.5, -3.95, -1.9, np.nan])
    assert (fit.rank, fit.aliased.tolist()) == (3, [False, False, False, True])
    assert_allclose(fit.predict(DUMMIES), np.repeat([1.55, 3.6, 5.5], 2))
    assert "1 not defined because of singularities" in fit.summary()


@pytest.mark.parametrize("n", [20, 70_000])
@pytest.mark.parametrize("extra", ["constant", "zero", "copy", "sum", "offset"])
def test_an_aliased_column_leaves_the_rest_unchanged(rng, stable_method, n, extra):
    X, y = ordinary(rng, n, 3)
    column = {
        "constant": np.full(n, 0.1),
        "zero": np.zeros(n),
        "copy": X[:, 0] * 1e-9,
        "sum": X[:, 0] / 3 + X[:, 1],
        "offset": X[:, 1] + 1e6,
    }[extra]
    with pytest.warns(tallfit.RankWarning, match="'x3'"):
        fit = tallfit.fit(np.insert(X, 2, column, axis=1), y, method=stable_method)
    without = tallfit.fit(X, y)
    assert_allclose(fit.coef, np.insert(without.coef, 3, np.nan), rtol=1e-11)
    assert_allclose(fit.stderr, np.insert(without.stderr, 3, np.nan), rtol=1e-11)
    assert_allclose(
        [fit.aic, fit.fvalue, fit.cond], [without.aic, without.fvalue, without.cond], rtol=1e-10
    )


def test_cholesky_refuses_dependent_and_nearly_dependent_columns(rng):
    for X in (DUMMIES, conditioned(rng, 3000, 4, 1e7)):
        with pytest.raises(tallfit.IllConditionedError, match='method="auto"'):
            tallfit.fit(X, rng.normal(size=len(X)), method="cholesky")


def test_rank_is_judged_at_the_precision_of_the_input(rng, stable_method):
    X = rng.normal(size=(500, 2)).astype(np.float32)
    X, y = np.column_stack([X, X[:, 0] + X[:, 1]]), rng.normal(size=500)
    with pytest.warns(tallfit.RankWarning):
        assert tallfit.fit(X, y, method=stable_method).rank == 3
    assert tallfit.fit(X.astype(float), y, method=stable_method).rank == 4


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_narrow_dtypes_give_the_float64_result(rng, method, dtype):
    X, y = ((each * 1000).astype(dtype) for each in ordinary(rng, 1_000_000, 2))
    narrow = tallfit.fit(X, y, method=method)
    wide = tallfit.fit(X.astype(float), y.astype(float), method=method)
    assert_array_equal([narrow.coef, narrow.stderr], [wide.coef, wide.stderr])


def test_more_columns_than_rows(rng, stable_method):
    X, y = rng.normal(size=(15, 30)), rng.normal(size=15)
    with pytest.warns(tallfit.RankWarning):
        fit = tallfit.fit(X, y, method=stable_method)
    assert fit.aliased.tolist() == [False] * 15 + [True] * 16
    assert_allclose(fit.predict(X), y, atol=1e-10)


def test_no_residual_freedom(method):
    fit = tallfit.fit([2, 5], [1, 10], method=method)
    assert_allclose(fit.coef, [-5, 3])
    assert np.isnan(
        [*fit.stderr, fit.sigma, *fit.pvalues, fit.f_pvalue, *fit.conf_int().ravel()]
    ).all()
    assert np.isnan(fit.robust("HC0").stderr).all()
    assert "NaN" in fit.summary()


@pytest.mark.parametrize("n", [6, 100_000])
def test_constant_y(rng, method, n):
    fit = tallfit.fit(rng.normal(size=n), np.full(n, 0.1), method=method)
    assert (*fit.coef, fit.rss) == (0.1, 0, 0)
    assert np.isnan([fit.r2, fit.adj_r2, fit.fvalue]).all()
    assert "Essentially perfect" in fit.summary()


def test_intercept_alone(rng, method):
    y = rng.normal(size=3000)
    fit = tallfit.fit(None, y, method=method)
    assert_allclose([*fit.coef, *fit.stderr, fit.r2], [y.mean(), y.std(ddof=1) / 3000**0.5, 0])
    assert_allclose(fit.residuals(), y - y.mean())
    assert_allclose(fit.predict(np.empty((2, 0))), [y.mean()] * 2)
    assert "F-statistic" not in fit.summary()


@pytest.mark.parametrize(("n", "m"), [(50, 1), (50, 2), (3000, 7), (1500, 245)])
@pytest.mark.parametrize("intercept", [True, False])
def test_many_targets_equal_separate_fits(rng, method, n, m, intercept):
    X, Y = rng.normal(size=(n, 6)), rng.normal(size=(n, m)) + 1
    fit = tallfit.fit(X, Y, intercept=intercept, method=method)
    assert fit.coef.shape == fit.pvalues.shape == (6 + intercept, m)
    assert fit.r2.shape == fit.aic.shape == (m,)
    for j in {0, m // 2, m - 1}:
        alone = tallfit.fit(X, Y[:, j], intercept=intercept)
        assert_same_figures(fit.target(j), alone)
        for name in FIGURES:
            assert_allclose(getattr(fit, name)[..., j], getattr(alone, name), rtol=1e-9)
        assert_allclose(fit.conf_int()[..., j], alone.conf_int())
        assert_allclose(fit.predict(X)[:, j], alone.fitted(), atol=1e-12)
        assert_allclose(fit.target(j).residuals(), alone.residuals(), atol=1e-12)
    long = fit.to_dict()
    assert list(long) == ["target", "term", "coef", "stderr", "tvalue", "pvalue"]
    assert (long["target"][-1], long["term"][-1], long["coef"][-1]) == (
        f"y{m}",
        "x6",
        fit.coef[-1, -1],
    )


def test_predict(rng):
    X, y = ordinary(rng)
    fit = tallfit.fit(X, y)
    assert_allclose(fit.predict(X), with_ones(X) @ fit.coef)
    assert_allclose(fit.predict(X[4]), [fit.fitted()[4]])
    assert_allclose(fit.predict([[0, 0, 0], [0, np.nan, 0]]), [fit.coef[0], np.nan])
    assert fit.predict(np.empty((0, 3))).shape == (0,)
    assert tallfit.fit(X[:, 0], y).predict([1, 2, 3]).shape == (3,)
    with pytest.raises(tallfit.InputError, match="2 columns, and must have 3"):
        fit.predict(X[:, :2])
    with pytest.raises(tallfit.InputError, match="infinite value in row 0, column 'x2'"):
        fit.predict([0, np.inf, 0])


def test_summary(rng):
    fit = tallfit.fit(SMALL_X, SMALL_Y)
    lines = [line.split() for line in fit.summary().splitlines()]
    other = sm.OLS(SMALL_Y, with_ones(SMALL_X)).fit()
    slope = next(line for line in lines if line[:1] == ["x1"])
    assert_allclose(
        np.array(slope[1:5], float),
        [other.params[1], other.bse[1], other.tvalues[1], other.pvalues[1]],
        rtol=5e-3,
    )
    assert slope[5] == "***"
    assert "on 4 degrees of freedom" in repr(fit.summary())
    assert "perfect" not in fit.summary()
    assert fit._repr_html_().count("<tr>") == 3
    assert "5 more targets" in tallfit.fit(SMALL_X, rng.normal(size=(6, 25))).summary()


def test_a_fit_is_immutable(rng):
    fit = tallfit.fit(*ordinary(rng))
    with pytest.raises(AttributeError, match="immutable"):
        fit.coef = None
    for array in (fit.coef, fit.stderr, fit.aliased, fit.cov):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    fit.names.clear()
    fit.to_dict()["coef"][:] = 0
    assert len(fit.names) == 4
    assert fit.coef.all()
    assert copy.deepcopy(fit).residuals().shape == (200,)


def test_a_pickle_holds_no_rows(rng):
    X, y = ordinary(rng, 1_000_000, 5)
    fit = tallfit.fit(X, y).robust("HC1")
    pickled = pickle.dumps(fit)
    assert len(pickled) < 4000
    restored = pickle.loads(pickled)
    assert_array_equal([restored.coef, restored.stderr], [fit.coef, fit.stderr])
    with pytest.raises(tallfit.NoRowsError, match=r"fit\.on"):
        restored.residuals()


def peak_megabytes(work):
    work()  # compile first
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        lambda X: X.astype("f4"),
        lambda X: X.astype(">f8"),
        np.ma.masked_invalid,
    ],
)
def test_x_is_not_copied(rng, method, form):
    X, y = form(rng.random((500_000, 20))), rng.random(500_000)
    assert peak_megabytes(lambda: tallfit.fit(X, y, method=method, threads=2).stderr) < 16


def test_a_per_row_result_adds_only_its_output(rng):
    fit = tallfit.fit(rng.random((2_000_000, 8)), rng.random(2_000_000), threads=2)
    for work in (fit.residuals, fit.leverage, lambda: fit.influence().cooks, fit.robust):
        assert peak_megabytes(work) < 16 + 16


def test_many_targets_need_nothing_square(rng):
    X, Y = rng.random((100, 3)), rng.random((100, 20_000))
    assert peak_megabytes(lambda: tallfit.fit(X, Y, threads=2).stderr) < 32


@pytest.mark.parametrize("share", [0.02, 0.12, 0.3])
@pytest.mark.parametrize("weighted", [False, True])
def test_gaps_of_any_density_among_many_targets(rng, method, share, weighted):
    X, Y = rng.normal(size=(5000, 2)), rng.normal(size=(5000, 250))
    X[rng.random(5000) < share, 0] = Y[256:320, 0] = Y[600, 200] = np.nan
    kept, w = np.isfinite(X.sum(axis=1) + Y.sum(axis=1)), rng.random(5000) if weighted else None
    fit = tallfit.fit(X, Y, weights=w, missing="drop", method=method)
    root = np.sqrt(w[kept, None]) if weighted else 1
    assert_allclose(
        fit.coef,
        np.linalg.lstsq(with_ones(X)[kept] * root, Y[kept] * root, rcond=None)[0],
        atol=1e-13,
    )
    assert_array_equal(np.isfinite(fit.residuals()[:, 130]), kept)
    Y[4000, 177] = np.inf
    with pytest.raises(tallfit.InputError, match="infinite value in row 4000"):
        tallfit.fit(X, Y, missing="drop", method=method)


def test_a_column_whose_weights_have_all_but_underflowed_harms_no_other(rng, stable_method):
    X, y = ordinary(rng, 5000, 1)
    w = 0.865 ** np.arange(5000)[::-1]
    with pytest.warns(tallfit.RankWarning, match="x2"):
        fit = tallfit.fit(
            np.column_stack([X, np.arange(5000) < 10]), y, weights=w, method=stable_method
        )
    assert_allclose(fit.stderr[:2], tallfit.fit(X, y, weights=w).stderr)


def test_a_fit_is_factorised_once(rng, monkeypatch):
    X, Y, solves = rng.normal(size=(50, 3)), rng.normal(size=(50, 25)), []
    solve = factorisation.solve
    monkeypatch.setattr(factorisation, "solve", lambda *arguments: solves.append(solve(*arguments)))
    fit = tallfit.fit(X, Y).on(X, Y)
    for each in (fit, fit.robust("HC3")):
        each.predict(X), each.summary(), each.predict_interval(X), each.anova(), each.vif()
        each.influence().cooks, each.cond, each.wald(["x1", "x2"])
    assert len(solves) == 1
