"""fit_groups, fit_each and fit_rolling."""

import datetime
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from members import assert_member_equals_fit, quietly, roughened
from numpy.testing import assert_allclose, assert_array_equal
from problems import hard_problems, ordinary, seeds

import tallfit


@quietly
@given(hard_problems(rows=(40, 300, 4000)), seeds, st.sampled_from([1, 3, 20]), st.booleans())
def test_each_group_equals_fit(problem, seed, count, shuffled):
    rng, X, y, options = roughened(problem, seed)
    groups = (rng.random(len(y)) ** 3 * count).astype(int) * 7
    groups = groups if shuffled else np.sort(groups)
    y[groups == 14] = np.nan
    fits = tallfit.fit_groups(X, y, groups, weights=problem.weights, **options)
    assert_array_equal(fits.keys, np.unique(groups))
    for member, key in enumerate(fits.keys):
        assert_member_equals_fit(
            fits, member, X, y, problem.weights, np.flatnonzero(groups == key), options
        )


@quietly
@given(hard_problems(rows=(12, 200, 1500)), seeds)
def test_each_target_equals_fit(problem, seed):
    rng, X, y, options = roughened(problem, seed)
    Y = y[:, None] * rng.uniform(1, 2, 11)
    Y[rng.random(Y.shape) < np.linspace(0, 1, 11)] = np.nan
    fits = tallfit.fit_each(X, Y, weights=problem.weights, **options)
    for member in range(11):
        assert_member_equals_fit(
            fits, member, X, Y[:, member], problem.weights, np.arange(len(y)), options
        )


@quietly
@given(
    hard_problems(rows=(30, 400, 5000)),
    seeds,
    st.sampled_from([1, 2, 9, 64, 65, 200, 1500, None]),
    st.sampled_from([None, 2, 30]),
)
def test_each_window_equals_fit(problem, seed, window, count):
    rng, X, y, options = roughened(problem, seed)
    groups = rng.integers(0, count or 1, len(y))
    fits = tallfit.fit_rolling(
        X,
        y,
        window,
        min_rows=1,
        groups=groups if count else None,
        weights=problem.weights,
        **options,
    )
    for row in [0, len(y) - 1, *rng.integers(0, len(y), 8)]:
        rows = np.flatnonzero(groups[: row + 1] == groups[row])[-(window or len(y)) :]
        assert_member_equals_fit(fits, row, X, y, problem.weights, rows, options)


@pytest.mark.parametrize("window", [3, 64, 250, 25_000, None])
@pytest.mark.parametrize("grouped", [False, True])
def test_every_window_across_threads(rng, window, grouped):
    n = 120_000
    y, groups = rng.integers(0, 100, n), rng.integers(0, 3, n) * grouped
    fits = tallfit.fit_rolling(None, y, window, min_rows=1, groups=groups)
    for key in np.unique(groups):
        sums = np.concatenate([[0], np.cumsum(y[groups == key])])
        ends = np.arange(1, len(sums))
        starts = np.maximum(ends - (window or n), 0)
        assert_allclose(
            fits.coef[groups == key, 0],
            (sums[ends] - sums[starts]) / (ends - starts),
            rtol=1e-13,
            atol=1e-25,
        )
    assert_array_equal(
        fits.coef, tallfit.fit_rolling(None, y, window, min_rows=1, groups=groups, threads=1).coef
    )


@pytest.mark.parametrize("outlier", [1e15, 1e200])
@pytest.mark.parametrize("window", [10, 300])
def test_an_outlier_leaves_no_trace(rng, outlier, window):
    X, y = ordinary(rng, 1500, 2)
    clean = tallfit.fit_rolling(X, y, window)
    X[700, 0] = y[700] = outlier
    fits = tallfit.fit_rolling(X, y, window)
    outside = np.r_[:700, 700 + window : 1500]
    assert_allclose(fits.coef[outside], clean.coef[outside], rtol=1e-11)
    assert_allclose(fits.stderr[outside], clean.stderr[outside], rtol=1e-13)


def test_when_a_window_is_nan(rng):
    X, y = ordinary(rng, 12, 1)
    y[[7, 8, 9]] = np.nan

    def defined(window, **options):
        return np.flatnonzero(
            np.isfinite(tallfit.fit_rolling(X, y, window, missing="drop", **options).coef[:, 1])
        ).tolist()

    assert defined(5) == [4, 5, 6, 7, 8]
    assert defined(5, min_rows=2) == [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
    assert defined(None) == list(range(2, 12))
    assert defined(4, groups=np.arange(12) % 2) == [6, 7, 8, 10]
    assert defined(10**30) == []


def test_awkward_groups_leave_the_others_unharmed(rng):
    X, y = ordinary(rng, 41, 1)
    groups = np.array(["good"] * 20 + ["null"] * 10 + ["one"] + ["flat"] * 10)
    y[20:30], X[31:] = np.nan, 3.0
    with pytest.warns(tallfit.RankWarning, match="3 of 4 groups") as caught:
        fits = tallfit.fit_groups(X, y, groups, missing="drop")
    assert len(caught) == 1
    assert fits.keys.tolist() == ["flat", "good", "null", "one"]
    good = tallfit.fit(X[:20], y[:20])
    assert_allclose(fits.coef, [[y[31:].mean(), np.nan], good.coef, [np.nan] * 2, [y[30], np.nan]])
    assert (fits.nobs.tolist(), fits.rank.tolist()) == ([10, 20, 0, 1], [1, 2, 0, 1])
    assert_allclose([fits.pvalues[1], *fits.conf_int()[1]], [good.pvalues, *good.conf_int()])
    assert np.isnan(fits.stderr[2:]).all()
    assert_allclose(
        fits.residuals(),
        [*good.residuals(), *[np.nan] * 10, 0, *(y[31:] - y[31:].mean())],
        atol=1e-14,
    )
    long = fits.to_dict()
    assert list(long) == ["key", "term", "coef", "stderr", "tvalue", "pvalue"]
    assert (long["key"][3], long["term"][3], long["coef"][3]) == ("good", "x1", fits.coef[1, 1])


def test_singular_windows_warn_once():
    with pytest.warns(tallfit.RankWarning, match="2 of 8 windows") as caught:
        tallfit.fit_rolling([1, 2, 3, 3, 3, 3, 4, 5], np.arange(8), 3)
    assert len(caught) == 1


def test_one_huge_group_among_tiny_ones(rng):
    X, y = ordinary(rng, 400_000, 1)
    groups = rng.permutation(np.where(np.arange(400_000) < 30_000, np.arange(400_000) // 3, 5000))
    fits, alone = tallfit.fit_groups(X, y, groups), tallfit.fit_groups(X, y, groups, threads=1)
    assert_array_equal(fits.stderr, alone.stderr)
    for key in (0, 4999, 5000, 5001, 9999):
        assert_allclose(fits.coef[key], np.polyfit(X[groups == key, 0], y[groups == key], 1)[::-1])


def test_fitted_values_and_lags(rng):
    X, y = ordinary(rng, 60, 2)
    X[:, 0] += 1.7e9
    groups = np.arange(60) % 2
    fits = tallfit.fit_rolling(X, y, 10, groups=groups)
    for lag in (0, 1, 3):
        rows = np.arange(51 - 2 * lag - 18, 52 - 2 * lag, 2)
        expected = tallfit.fit(X[rows], y[rows]).predict(X[51])[0]
        assert fits.fitted(lag)[51] == pytest.approx(expected, abs=1e-12)
        assert fits.residuals(lag=lag)[51] == pytest.approx(y[51] - expected, abs=1e-12)
        assert np.isnan(fits.fitted(lag)).sum() == 2 * (9 + lag)
    assert np.isnan(tallfit.fit_rolling(X, y, None).fitted(lag=99)).all()
    Y = np.column_stack([y, np.where(groups, y, np.nan)])
    residuals = tallfit.fit_each(X, Y, intercept=False).residuals()
    assert_allclose(
        residuals[1::2, 1], tallfit.fit(X[1::2], y[1::2], intercept=False).residuals(), atol=1e-12
    )
    assert np.isnan(residuals[::2, 1]).all()
    with pytest.raises(tallfit.NoRowsError):
        pickle.loads(pickle.dumps(fits)).fitted()
    y[3] = 0
    with pytest.raises(tallfit.DataChangedError):
        fits.residuals()


def test_rolling_memory_is_the_output(rng):
    X, y = ordinary(rng, 300_000, 3)
    tallfit.fit_rolling(X[:999], y[:999], 100)
    tracemalloc.start()
    fits = tallfit.fit_rolling(X, y, 100_000, threads=2)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(fits) == 300_000
    assert peak - kept < 16e6


def test_refusals(rng):
    X, y = ordinary(rng, 20, 2)
    gap = np.where(np.arange(20) % 9 == 8, np.nan, y)
    for attempt, message in [
        (lambda: tallfit.fit_rolling(X, y, 0), "window must be at least 1"),
        (lambda: tallfit.fit_rolling(X, y, 2.5), "window must be a whole number"),
        (lambda: tallfit.fit_rolling(X, y, "30D"), "window must be a whole number"),
        (lambda: tallfit.fit_rolling(X, y, 3), "3 coefficients need 4 rows"),
        (lambda: tallfit.fit_rolling(X, y, 5, min_rows=6), "min_rows is 6"),
        (lambda: tallfit.fit_rolling(X, y, 5, min_rows=0), "min_rows must be at least 1"),
        (lambda: tallfit.fit_rolling(X, y, 5).fitted(lag=-1), "lag must be at least 0"),
        (lambda: tallfit.fit_groups(X, gap, -np.arange(20)), "row 8"),
        (lambda: tallfit.fit_groups(X, y, gap), "null label in row 8"),
        (lambda: tallfit.fit_groups(X, y, [0] * 19), "19 labels"),
        (lambda: tallfit.fit_groups(X, y, np.tile(X, 3)), "one column"),
        (lambda: tallfit.fit_groups(X, y, [[1]] * 20), "hashable"),
        (lambda: tallfit.fit_groups(X, y, None), "groups is None"),
        (lambda: tallfit.fit_groups(X, y, [0] * 20).fitted(lag=1), "fit_rolling"),
        (
            lambda: tallfit.fit_each(X, np.column_stack([y, gap]), missing="raise"),
            "row 8, column 'y2'",
        ),
        (lambda: tallfit.fit_each(X, np.column_stack([y, y * np.inf])), "infinite"),
    ]:
        with pytest.raises(tallfit.TallfitError, match=message):
            attempt()


@pytest.mark.parametrize(
    "window", [np.timedelta64(5, "ns"), np.timedelta64(5), datetime.timedelta(5)]
)
def test_a_duration_is_not_a_row_count(rng, window):
    X, y = rng.normal(size=(2, 20))
    with pytest.raises(tallfit.InputTypeError, match="counts rows"):
        tallfit.fit_rolling(X, y, window)
    with pytest.raises(tallfit.InputTypeError, match="whole number"):
        tallfit.fit_rolling(X, y, 9, min_rows=window)


def test_a_name_in_place_of_the_labels_is_refused(rng):
    with pytest.raises(tallfit.InputTypeError, match="labels themselves"):
        tallfit.fit_groups(rng.normal(size=(9, 1)), rng.normal(size=9), "g")
