"""Robust errors, intervals and tests."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from problems import ordinary, seeds, with_ones

import tallfit


def robust_options(rng, n):
    """Each kind of covariance, as we ask for it and as statsmodels does."""
    a, b = rng.integers(0, 25, n), rng.integers(0, 12, n)
    return [
        *(((kind, {}), (kind, {})) for kind in ("HC0", "HC1", "HC2", "HC3")),
        (("cluster", {"groups": a}), ("cluster", {"groups": a})),
        (("cluster", {"groups": (a, b)}), ("cluster", {"groups": np.column_stack([a, b])})),
        *(
            (("HAC", {"lags": lags}), ("HAC", {"maxlags": lags, "use_correction": False}))
            for lags in (0, 6)
        ),
    ]


@pytest.mark.parametrize("n", [400, 150_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_robust_agrees_with_statsmodels(rng, method, n, weighted):
    X = rng.normal(size=(n, 3)) + 2
    y = X[:, 0] * rng.normal(size=n) + X[:, 1] / n**0.5
    w = rng.uniform(0.5, 2, n) if weighted else np.ones(n)
    fit = tallfit.fit(X, y, weights=w if weighted else None, method=method)
    other = sm.OLS(y * w**0.5, with_ones(X) * w[:, None] ** 0.5).fit()
    for (kind, options), (their_kind, their_options) in robust_options(rng, n):
        ours = fit.robust(kind, **options)
        theirs = other.get_robustcov_results(their_kind, use_t=True, **their_options)
        assert_allclose(ours.cov, theirs.cov_params(), rtol=1e-7, err_msg=kind)
        assert_allclose([ours.stderr, ours.pvalues], [theirs.bse, theirs.pvalues], rtol=1e-8)
        assert_allclose(ours.conf_int(), theirs.conf_int(), rtol=1e-7)
        test = theirs.f_test(np.eye(4)[1:])
        assert_allclose([ours.fvalue, ours.f_pvalue], [test.fvalue, test.pvalue], rtol=1e-7)
        assert ours.summary() != fit.summary()


@given(seeds, st.sampled_from([1, 3, 17, 500]))
def test_robust_on_chunks_with_unused_rows_and_an_aliased_column(seed, size):
    rng = np.random.default_rng(seed)
    X, y = ordinary(rng, 120)
    w = rng.uniform(0.5, 2, 120) * (rng.random(120) < 0.8)
    y[rng.random(120) < 0.1] = np.nan
    used, wider = np.isfinite(y) & (w > 0), np.insert(X, 1, X[:, 0], axis=1)
    with pytest.warns(tallfit.RankWarning):
        fit = tallfit.fit_chunks(
            [(wider[i : i + size], y[i : i + size], w[i : i + size]) for i in range(0, 120, size)],
            missing="drop",
        )
    clean = tallfit.fit(X[used], y[used], weights=w[used])
    for (kind, options), _ in robust_options(rng, 120):
        cut = {
            name: tuple(np.atleast_2d(value)[:, used]) if name == "groups" else value
            for name, value in options.items()
        }
        ours, expected = fit.robust(kind, **options), clean.robust(kind, **cut)
        assert_allclose(
            np.delete([ours.stderr, ours.pvalues], 2, axis=1),
            [expected.stderr, expected.pvalues],
            rtol=1e-8,
        )
        assert np.isnan(ours.stderr[2])
        assert_allclose(ours.fvalue, expected.fvalue, rtol=1e-6)


def test_robust_with_several_targets(rng):
    X, Y = rng.normal(size=(300, 2)), rng.normal(size=(300, 3))
    for (kind, options), _ in robust_options(rng, 300):
        together, alone = (tallfit.fit(X, each).robust(kind, **options) for each in (Y, Y[:, 1]))
        assert_allclose(together.cov[..., 1], alone.cov)
        assert_allclose(
            [
                together.fvalue[1],
                together.target(1).fvalue,
                together.wald(["x1", "x2"]).statistic[1],
            ],
            alone.fvalue,
        )
        assert_allclose(together.predict_interval(X).upper[:, 1], alone.predict_interval(X).upper)


def test_robust_f_when_the_columns_span_a_constant(rng):
    dummies = np.eye(3)[rng.integers(0, 3, 200)]
    y = rng.normal(size=200)
    full, reduced = tallfit.fit(dummies, y, intercept=False), tallfit.fit(dummies[:, 1:], y)
    assert full.robust("HC1").fvalue == pytest.approx(reduced.robust("HC1").fvalue)


def test_labels_of_any_type_give_the_same_clusters(rng):
    fit, codes = tallfit.fit(*ordinary(rng)), rng.integers(0, 9, 200)
    expected = fit.robust("cluster", groups=codes).stderr
    mixed = [0, "0", 1.5, (1, 2), b"a", "firm", 2**70, -1, frozenset()]
    for labels in (
        codes + 2**62,
        codes / 7,
        codes.astype("U"),
        codes.astype("S"),
        codes.astype(getattr(np.dtypes, "StringDType", str)),
        codes.astype("M8[D]"),
        [mixed[i] for i in codes],
        tuple(codes),
    ):
        assert_allclose(fit.robust("cluster", groups=labels).stderr, expected)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("HC4", {}, "must be one of"),
        ("cluster", {}, "groups goes with"),
        ("HC1", {"lags": 2}, "lags goes with"),
        ("HAC", {"lags": -1}, "at least 0"),
        ("HAC", {"lags": 10**12}, "below the 200 rows"),
        ("cluster", {"groups": np.arange(199)}, "199 labels"),
        ("cluster", {"groups": np.zeros(200)}, "at least two"),
        ("cluster", {"groups": [1.0] * 199 + [np.nan]}, "null label in row 199"),
        ("cluster", {"groups": ["a"] * 199 + [None]}, "null label in row 199"),
        ("cluster", {"groups": (np.arange(200),) * 3}, "tuple of two"),
        ("cluster", {"groups": "firm"}, "only a fit from `lm`"),
    ],
)
def test_robust_refusals(rng, kind, options, message):
    with pytest.raises(tallfit.InputError, match=message):
        tallfit.fit(*ordinary(rng)).robust(kind, **options)


@pytest.mark.parametrize("kind", [None, "HC1"])
def test_intervals_and_tests_agree_with_statsmodels(rng, method, kind):
    X, y = ordinary(rng, 80, noise=9)
    w, new, new_w = rng.uniform(0.5, 2, 80), rng.normal(size=(5, 3)), rng.uniform(0.5, 2, 5)
    fit = tallfit.fit(X, y, weights=w, method=method)
    other = sm.WLS(y, with_ones(X), w).fit(cov_type=kind or "nonrobust", use_t=True)
    fit = fit.robust(kind) if kind else fit
    theirs = other.get_prediction(with_ones(new), weights=new_w)
    for name, observed, stderr in [
        ("confidence", False, theirs.se_mean),
        ("prediction", True, theirs.se_obs),
    ]:
        ours = fit.predict_interval(new, name, 0.9, new_w)
        assert_allclose(
            [ours.mean, ours.stderr, ours.lower, ours.upper],
            [theirs.predicted, stderr, *theirs.conf_int(observed, 0.1).T],
        )

    test = other.t_test(([2, 1, -1, 0], 0.5))
    for a in ([2, 1, -1, 0], {"Intercept": 2, "x1": 1, 2: -1}):
        ours = fit.contrast(a, 0.5)
        assert_allclose(
            [ours.estimate, ours.stderr, ours.tvalue, ours.pvalue],
            [np.squeeze(each) for each in (test.effect, test.sd, test.tvalue, test.pvalue)],
        )
    A = rng.normal(size=(2, 4))
    for ours, test in [
        (fit.wald(A, [1, 2]), other.f_test((A, [1, 2]))),
        (fit.wald(["x1", "x3"]), other.f_test("x1, x3")),
    ]:
        assert_allclose([ours.statistic, ours.pvalue], [test.fvalue, test.pvalue])
        assert ours.df == (2, 76)


def test_a_contrast_beside_a_large_offset(rng):
    x, y = np.arange(100.0), rng.normal(size=100)
    shifted, plain = tallfit.fit(x + 1.7e9, y), tallfit.fit(x, y)
    assert shifted.contrast([1, 1.7e9 + 50]).stderr == pytest.approx(
        plain.contrast([1, 50]).stderr, rel=1e-12
    )
    assert shifted.wald(["Intercept", "x1"]).statistic == pytest.approx(
        plain.wald(["Intercept", "x1"]).statistic, rel=1e-6
    )


def test_hypotheses_that_cannot_be_tested(rng):
    X, y = ordinary(rng)
    with pytest.warns(tallfit.RankWarning):
        fit = tallfit.fit(X[:, [0, 1, 1]], y)
    assert fit.contrast({"x2": 1, "x3": 1}).estimate == fit.coef[2]
    for attempt, message in [
        (lambda: fit.contrast({"x3": 1}), "'x3', which is aliased"),
        (lambda: fit.contrast([1, 2]), "one number for each"),
        (lambda: fit.contrast({"X1": 1}), "Did you mean 'x1'"),
        (lambda: fit.contrast([0, 0, 0, 0]), "all zeros"),
        (lambda: fit.wald(["x1", "x1"]), "redundant"),
        (lambda: fit.wald([]), "at least one"),
        (lambda: fit.wald(["x1"], [1, 2]), "b must be"),
        (lambda: fit.predict_interval(X[:, [0, 1, 1]], weights=0), "positive"),
        (lambda: fit.predict_interval(X, "tolerance"), "kind"),
    ]:
        with pytest.raises(tallfit.InputError, match=message):
            attempt()


@pytest.mark.parametrize("intercept", [True, False])
def test_sequential_anova_is_the_drop_in_rss(rng, method, intercept):
    X, y = ordinary(rng, noise=20)
    w = rng.uniform(0.5, 2, 200)
    table = tallfit.fit(X, y, weights=w, intercept=intercept, method=method).anova()
    design = with_ones(X) if intercept else X
    rss = [
        sm.WLS(y, design[:, :j], w).fit().ssr if j else w @ y**2
        for j in range(intercept, intercept + 4)
    ]
    assert (table.names, table.df.tolist()) == (
        ["x1", "x2", "x3", "Residuals"],
        [1, 1, 1, 197 - intercept],
    )
    assert_allclose(table.sum_sq, [*-np.diff(rss), rss[-1]])
    assert_allclose(table.fvalue, [*(-np.diff(rss) / rss[-1] * (197 - intercept)), np.nan])
    assert "Residuals" in repr(table)


def test_nested_anova(rng, method):
    X, y = ordinary(rng, noise=20)
    small, large = tallfit.fit(X[:, 2], y, method=method), tallfit.fit(X, y, method=method)
    statistic, pvalue, _ = (
        sm.OLS(y, with_ones(X)).fit().compare_f_test(sm.OLS(y, with_ones(X[:, 2])).fit())
    )
    for smaller in (small, large.select(["x3"])):
        test = tallfit.anova(smaller, large)
        assert_allclose([test.statistic, test.pvalue, *test.df], [statistic, pvalue, 2, 196])
    for smaller, larger, message in [
        (large, small, "more coefficients"),
        (tallfit.fit(X[1:, 0], y[1:]), large, "different rows"),
        (tallfit.fit(X[1:, 0], y[1:]), tallfit.fit(X[:-1], y[:-1]), "different rows"),
        (tallfit.fit(X[:, 0], y, weights=np.full(200, 2)), large, "different rows"),
        (tallfit.fit(y + X[:, 0], y), large, "not nested"),
        (small, large.robust(), "wald"),
    ]:
        with pytest.raises(tallfit.InputError, match=message):
            tallfit.anova(smaller, larger)


@pytest.mark.parametrize("lags", [700, 6000])
@pytest.mark.parametrize("size", [97, 5000])
def test_hac_with_many_lags(rng, lags, size):
    X, y = ordinary(rng, 20_000, 1)
    fit = tallfit.fit_chunks([(X[i : i + size], y[i : i + size]) for i in range(0, 20_000, size)])
    theirs = sm.OLS(y, with_ones(X)).fit(cov_type="HAC", cov_kwds={"maxlags": lags})
    assert_allclose(fit.robust("HAC", lags=lags).cov, theirs.cov_params(), rtol=1e-8)


def test_robust_with_very_many_targets(rng):
    X, Y, w = rng.normal(size=(300, 2)), rng.normal(size=(300, 2000)), rng.random(300)
    X[3, 0], w[9] = np.nan, 0
    fits = [tallfit.fit(X, each, weights=w, missing="drop") for each in (Y, Y[:, -2:])]
    for (kind, options), _ in robust_options(rng, 300):
        many, few = (fit.robust(kind, **options).cov for fit in fits)
        assert_allclose(many[..., -2:], few)
