"""No test is drawn from a variance that is only rounding, and none between unlike things."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from problems import SMALL_X, SMALL_Y, SMALL_Z, ordinary

import tallfit

NAN = np.nan


@pytest.mark.parametrize("n", [9, 3000])
@pytest.mark.parametrize("unit", [1, 1e-120])
def test_an_exact_fit_tests_only_what_is_more_than_rounding(rng, method, n, unit):
    X = rng.normal(size=(n, 3))
    fit = tallfit.fit(X, (0.3 * X[:, 0] + 1e-9 * X[:, 2]) * unit, method=method)
    for each in (fit, fit.robust("HC1"), fit.robust("cluster", groups=np.arange(n) % 5)):
        assert_array_equal(each.pvalues, [NAN, 0, NAN, 0])
        assert_array_equal(np.isnan(each.tvalues), [True, False, True, False])
        assert np.isnan(each.contrast({"x1": 1}, 0.3 * unit).pvalue)
        assert np.isnan(each.wald(["Intercept", "x2"]).pvalue)
        assert (
            each.contrast({"x1": 1}).pvalue == each.wald(["x1", "x2"]).pvalue == each.f_pvalue == 0
        )
    assert_array_equal(fit.select(["x1", "x3", "x2"]).anova().pvalue, [0, 0, NAN, NAN])
    assert np.isnan(tallfit.anova(fit.select(["x1", "x3"]), fit).pvalue)
    assert tallfit.anova(fit.select(["x1"]), fit).pvalue == 0
    assert np.isnan(fit.influence().cooks).all()


def test_exact_members_and_targets(rng):
    X = rng.normal(size=(500, 2))
    y = 1 + 0.3 * X[:, 0]
    for fits in (tallfit.fit_rolling(X, y, 20), tallfit.fit_groups(X, y, np.arange(500) % 25)):
        assert_array_equal(fits.pvalues[19:], np.broadcast_to([0, 0, NAN], (len(fits) - 19, 3)))
    Y = np.column_stack([y, rng.normal(size=500)])
    for pvalues in (tallfit.fit(X, Y).pvalues.T, tallfit.fit_each(X, Y).pvalues):
        assert_allclose(pvalues, [[0, 0, NAN], tallfit.fit(X, Y[:, 1]).pvalues])


def test_a_zero_estimate_with_a_real_variance_keeps_p_at_one(method):
    fit = tallfit.fit([-1, -1, 1, 1], [1, 2, 1, 2], method=method)
    assert_allclose([fit.pvalues[1], fit.robust("HC1").pvalues[1], fit.f_pvalue], 1, atol=1e-7)


@pytest.mark.parametrize(
    ("n", "offset", "signal"), [(40, 0, 1), (200_000, 1.7e9, 1), (4000, 0, 1e7)]
)
def test_a_dummy_whose_clustered_variance_is_zero(rng, method, n, offset, signal):
    g = np.arange(n) % 8
    data = {"g": g, "f": np.minimum(g, 2), "y": offset + signal * g.clip(0, 2) + rng.normal(size=n)}
    fit = tallfit.lm("y ~ C(g)", data, method=method).robust("cluster", groups="g")
    assert np.isnan([*fit.tvalues, *fit.pvalues, fit.fvalue, fit.wald(fit.names[1]).pvalue]).all()
    # Only the last level has several clusters.
    fit = tallfit.lm("y ~ C(f)", data, method=method).robust("cluster", groups="g")
    assert np.isnan(fit.pvalues).tolist() == [True, True, False]
    assert_allclose(np.diag(fit.cov), fit.stderr**2)
    assert np.isnan(fit.contrast({"Intercept": 1, "C(f)[T.1]": 1}).pvalue)


def test_a_small_robust_variance_is_kept(rng):
    f = np.arange(200) % 2
    y = rng.normal(size=200) * np.where(f, 1e-8, 1)
    fit = tallfit.lm("y ~ 0 + C(f)", {"f": f, "y": y}).robust("HC0")
    assert_allclose(fit.stderr[1], y[1::2].std() / 10, rtol=1e-6)


def test_an_index_that_is_also_another_columns_name_is_refused():
    fit = tallfit.fit(pd.DataFrame({0: SMALL_Z, 1: SMALL_X}), SMALL_Y)
    for attempt in (
        lambda: fit.contrast({1: 1}),
        lambda: fit.select([1]),
        lambda: fit.partial_out(1),
        lambda: fit.wald([{1: 1}]),
    ):
        with pytest.raises(tallfit.InputError, match=r"Write '1' for .* '0' for the one at that"):
            attempt()
    assert [fit.contrast({name: 1}).estimate for name in "01"] == fit.coef[1:].tolist()
    assert fit.select([2]).names == ["Intercept", "1"]
    several = tallfit.fit(SMALL_X, pd.DataFrame({1: SMALL_Y, 0: SMALL_Z}))
    with pytest.raises(tallfit.InputError, match="could mean two targets"):
        several.target(0)
    assert "Response: 0" in several.summary()


def test_a_list_of_indices_is_not_taken_for_one_restriction(rng):
    fit = tallfit.fit(*ordinary(rng, p=2))
    with pytest.raises(tallfit.InputError, match=r"\['Intercept', 'x1', 'x2'\].*\[\[0, 1, 2\]\]"):
        fit.wald([0, 1, 2])
    assert (fit.wald(["Intercept", "x1", "x2"]).df[0], fit.wald([[0, 1, 2]]).df[0]) == (3, 1)
    assert fit.wald([0, 1, -1]).statistic == pytest.approx(fit.contrast([0, 1, -1]).tvalue ** 2)


@pytest.fixture
def frame(rng):
    frame = pd.DataFrame(dict(zip("abc", rng.normal(size=(3, 300)), strict=True)))
    frame = frame.assign(g=np.arange(300) % 6, y=frame.b + frame.c + rng.normal(size=300))
    return frame.assign(y=frame.y.mask(frame.index == 7), w=rng.random(300) * (frame.index != 9))


@pytest.mark.parametrize(
    ("smaller", "larger"),
    [
        ("a", "b + c"),
        ("1", "0 + b + c"),
        ("I(a + b / 1000)", "a + c"),
        ("C(g % 2)", "b + C(g % 3)"),
    ],
)
def test_fits_that_are_not_nested_are_refused(frame, method, smaller, larger):
    fits = [
        tallfit.lm(f"y ~ {each}", frame, weights="w", method=method) for each in (smaller, larger)
    ]
    with pytest.raises(tallfit.InputError, match="not nested"):
        tallfit.anova(*fits)
    with pytest.raises(tallfit.TallfitError, match=r"not (be )?nested"):
        tallfit.anova(*pickle.loads(pickle.dumps(fits)))


@pytest.mark.parametrize(
    ("smaller", "larger", "needs_rows"),
    [
        ("b + a", "a + c + b", False),
        ("a", "0 + C(g) + a", False),
        ("I(a + b)", "a + b", True),
        ("a", "center(a) + I(a**2)", True),
        ("C(g % 2)", "C(g)", True),
    ],
)
def test_fits_that_are_nested_by_their_span(frame, method, smaller, larger, needs_rows):
    used = frame.dropna()[lambda rows: rows.w > 0]
    center = lambda values: values - values.mean()  # noqa: E731, F841 (for statsmodels)
    small, large = (
        smf.wls(f"y ~ {each}", used, weights=used.w).fit() for each in (smaller, larger)
    )
    fits = [
        tallfit.lm(f"y ~ {each}", rows, weights="w", method=method)
        for each, rows in [(smaller, frame), (larger, frame.dropna())]
    ]
    assert_allclose(tallfit.anova(*fits).statistic, large.compare_f_test(small)[0])
    rowless = pickle.loads(pickle.dumps(fits))
    if needs_rows:
        with pytest.raises(tallfit.NoRowsError, match=r"fit\.on"):
            tallfit.anova(*rowless)
        rowless = [each.on(frame) for each in rowless]
    assert_allclose(tallfit.anova(*rowless).statistic, large.compare_f_test(small)[0])


def test_the_summary_after_select_is_of_the_selected_model(frame):
    fit = tallfit.lm("y ~ a + `b` + C(g % 3) + a:c", frame)
    for columns, formula in [
        (["b", "a:c"], "y ~ b + a:c"),
        (fit.names[3:5], "y ~ C(g % 3)"),
        (["a", fit.names[4]], "y ~ a + C(g % 3)[T.2]"),
        ([], "y ~ 1"),
    ]:
        assert fit.select(columns).summary().startswith(f"Formula: {formula}\n")
    narrowed = fit.select(fit.names[3:5]).select(fit.names[3])
    assert narrowed.summary().startswith("Formula: y ~ C(g % 3)[T.1]\n")


def test_the_summary_notes_columns_that_only_rounding_tells_apart(rng):
    metres, other, y = rng.uniform(100, 200, (3, 300))
    feet = np.array([float(f"{each / 0.3048:.6g}") for each in metres])
    fit = tallfit.fit({"metres": metres, "other": other, "feet": feet}, y)
    assert f"(cond = {fit.cond:.2g}): 'metres', 'feet'." in fit.summary()
    assert "cond" not in tallfit.fit({"time": 1.7e9 + metres, "other": other}, y).summary()


def test_a_level_that_looks_like_alpha_is_warned_of(rng):
    X, y = ordinary(rng)
    fit = tallfit.fit(X, y)
    for call in (
        fit.conf_int,
        tallfit.fit_each(X, y).conf_int,
        lambda level: fit.predict_interval(X, level=level),
    ):
        with pytest.warns(tallfit.InputWarning, match=r"coverage, not alpha.*level=0\.9\b"):
            call(0.1)
        call(0.5)


def test_noise_beside_a_large_offset_is_not_rounding(rng, exact_method):
    i, u = np.arange(300), rng.normal(size=300)
    X, y = np.c_[i, u], 1000 * i + np.round(30 * (u + rng.normal(size=300))).astype(int)
    fit = tallfit.fit(X, y + 1_700_000_000_000_000, method=exact_method)
    assert_allclose(fit.tvalues[1:], tallfit.fit(X, y).tvalues[1:], rtol=1e-9)


@pytest.mark.parametrize("offset", [1e3, 1e9, 1e13])
@pytest.mark.parametrize("n", [30, 50_000])
def test_an_exact_fit_beside_an_offset(rng, exact_method, offset, n):
    X = rng.normal(size=(n, 6)) + np.eye(6)[3] * offset / 100
    fit = tallfit.fit(X, offset + X[:, :4] @ [1.1, 2.3, -3.7, 0.9], method=exact_method)
    assert np.isinf(fit.tvalues[1:4]).all()
    assert np.isnan(fit.tvalues[5:]).all()
