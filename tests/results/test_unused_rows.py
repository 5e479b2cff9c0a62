"""What a dropped or weightless row holds does not matter."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from problems import SMALL_X, SMALL_Y, ordinary

import tallfit

LABELS = [None, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("cause", ["y", "w"])
def test_a_null_cluster_label_is_ignored_in_a_row_that_is_not_used(table, method, cause):
    columns = {"x": SMALL_X, "y": SMALL_Y.copy(), "w": np.ones(6), "g": LABELS, "h": np.arange(6)}
    columns[cause][0] = np.nan if cause == "y" else 0
    data = table(columns)
    for each in (data, [data[:1], data[1:]]):
        fit = tallfit.lm("y ~ x", each, weights="w", method=method)
        for groups in ("g", LABELS, data["g"], ("g", "h"), ["h", "g"], ["g"], table({"g": LABELS})):
            errors = fit.robust("cluster", groups=groups).stderr
            assert_allclose(errors, [0.39108055, 0.07932213], atol=1e-8)
        with pytest.raises(tallfit.MissingValueError, match=r"null label in row (5|4 of batch 1)"):
            fit.robust("cluster", groups=LABELS[::-1])


def test_two_ways_may_be_a_list_of_names_or_a_table(rng):
    X, y = ordinary(rng, 200, 1)
    data = pd.DataFrame({"x": X[:, 0], "y": y, "a": np.arange(200) % 9, "b": np.arange(200) // 10})
    fit = tallfit.lm("y ~ x", data)
    expected = fit.robust("cluster", groups=(data.a, data.b))
    for groups in (["a", "b"], data[["a", "b"]], [data.a, "b"]):
        assert fit.robust("cluster", groups=groups).summary() == expected.summary()


def test_a_null_group_is_ignored_in_a_row_that_is_not_used(rng, table):
    X, y = ordinary(rng, 60, 1)
    groups, y[[0, 31]] = [None if row in (0, 31) else row % 2 for row in range(60)], np.nan
    used = np.isfinite(y)
    for fitting in (
        tallfit.fit_groups,
        lambda X, y, groups, **more: tallfit.fit_rolling(X, y, 9, groups=groups, **more),
    ):
        fits = fitting(X, y, table({"g": groups}), missing="drop")
        expected = fitting(X[used], y[used], (np.arange(60) % 2)[used])
        assert_allclose(fits.residuals()[used], expected.residuals())
        assert np.isnan(fits.fitted()[~used]).all()
        with pytest.raises(tallfit.MissingValueError, match="null label in row 0"):
            fitting(X, np.nan_to_num(y), groups)


@pytest.mark.parametrize(("n", "m"), [(20, 1), (3000, 1), (300, 250)])
@pytest.mark.parametrize("cause", ["dropped", "weightless"])
def test_infinity_is_ignored_in_a_row_that_is_not_used(rng, method, n, m, cause):
    X, Y, w = rng.normal(size=(n, 2)), rng.normal(size=(n, m)), np.ones(n)
    X[3, 0], X[4, 1], Y[8, 0], used = np.inf, -np.inf, np.inf, np.ones(n, bool)
    used[[3, 4, 8]] = False
    if cause == "dropped":
        Y[[3, 4], -1], X[8, 1] = np.nan, np.nan
    else:
        w[~used] = 0
    missing = "drop" if cause == "dropped" else "raise"
    fit, clean = (
        tallfit.fit(X, Y, weights=w, missing=missing, method=method),
        tallfit.fit(X[used], Y[used]),
    )
    assert (fit.nobs, fit.n_dropped) == (n - 3, 3 * (cause == "dropped"))
    assert_allclose(fit.robust("HC3").stderr, clean.robust("HC3").stderr)
    assert_allclose(fit.residuals()[used], clean.residuals(), atol=1e-12)
    assert np.isnan(fit.residuals()[~used]).all()
    windows = tallfit.fit_rolling(X[:8], Y[:8, -1], None, weights=w[:8], missing=missing)
    assert_allclose(windows.coef[-1], tallfit.fit(X[:8][used[:8]], Y[:8, -1][used[:8]]).coef)


def test_fit_each_refuses_infinity_that_only_another_target_drops(rng):
    X, Y = rng.normal(size=(30, 2)), rng.normal(size=(30, 20))
    Y[5, 0], Y[5, 17] = np.nan, np.inf
    with pytest.raises(tallfit.InputError, match="infinite value in row 5, column 'y18'"):
        tallfit.fit_each(X, Y)
