"""Windows by time, and half-lives."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from members import (
    assert_fits_alike,
    assert_member_equals_fit,
    assert_results_alike,
    quietly,
    roughened,
)
from numpy.testing import assert_allclose, assert_array_equal
from problems import hard_problems, ordinary, seeds, with_ones

import tallfit


def some_times(rng, n):
    """With ties, bursts and long gaps."""
    steps = rng.choice([0, 1, 3, 400], n, p=[0.3, 0.5, 0.19, 0.01])
    steps[n // 3 : n // 2] = 0
    return np.cumsum(steps)


@quietly
@given(
    hard_problems(rows=(30, 400, 4000)),
    seeds,
    st.sampled_from([0.5, 7, 100, 2500]),
    st.sampled_from([1, 3]),
    st.booleans(),
)
def test_each_window_by_time_equals_fit(problem, seed, window, count, as_floats):
    rng, X, y, options = roughened(problem, seed)
    groups, times = (
        rng.integers(0, count, len(y)),
        some_times(rng, len(y)) * (0.1 if as_floats else 1),
    )
    fits = tallfit.fit_rolling(
        X, y, window, times=times, min_rows=1, groups=groups, weights=problem.weights, **options
    )
    for row in [0, len(y) - 1, *rng.integers(0, len(y), 6)]:
        is_in = (groups == groups[row]) & (times > times[row] - window)
        assert_member_equals_fit(
            fits, row, X, y, problem.weights, np.flatnonzero(is_in[: row + 1]), options
        )


@pytest.mark.parametrize("window", [1, 50, 20_000])
def test_every_window_by_time_across_threads(rng, window):
    y, times = rng.integers(0, 100, 150_000), some_times(rng, 150_000)
    fits, alone = (
        tallfit.fit_rolling(None, y, window, times=times, min_rows=1, threads=t) for t in (2, 1)
    )
    sums, ends = np.concatenate([[0], np.cumsum(y)]), np.arange(1, len(y) + 1)
    starts = np.searchsorted(times, times - window, "right")
    assert_array_equal(fits.nobs, ends - starts)
    assert_allclose(fits.coef[:, 0], (sums[ends] - sums[starts]) / (ends - starts), 1e-13, 1e-25)
    assert_array_equal(fits.coef, alone.coef)


DAYS = np.cumsum([0, 1, 1, 3, 1, 0, 2, 9, 1, 1, 1, 2])
DATES = np.datetime64("2026-03-20") + DAYS
COLUMNS = {
    "days": lambda: DATES,
    "nanoseconds": lambda: DATES.astype("M8[ns]"),
    "durations": lambda: DATES - DATES[0],
    "dates": lambda: DATES.tolist(),
    "pandas": lambda: pd.Series(DATES),
    "an index": lambda: pd.DatetimeIndex(DATES),
    "zoned": lambda: pd.Series(DATES).dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin"),
    "zoned objects": lambda: [each.to_pydatetime() for each in COLUMNS["zoned"]()],
    "zoned Polars": lambda: pl.Series(DATES.astype("M8[us]")).dt.convert_time_zone("Europe/Berlin"),
    "Polars": lambda: pl.Series(DATES),
    "Arrow": lambda: pa.array(DATES),
}


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize(
    "length",
    [datetime.timedelta(4), np.timedelta64(96, "h"), pd.Timedelta(days=4), np.timedelta64(90, "h")],
)
def test_dates_of_every_kind(rng, column, length):
    y, days = rng.normal(size=12), pd.Timedelta(length) / pd.Timedelta(days=1)
    fits = tallfit.fit_rolling(
        None, y, length, times=COLUMNS[column](), halflife=length, min_rows=1
    )
    assert_fits_alike(
        fits, tallfit.fit_rolling(None, y, days, times=DAYS, halflife=days, min_rows=1)
    )
    series = pd.Series(y, pd.DatetimeIndex(DATES)).rolling(pd.Timedelta(length))
    assert_array_equal(fits.nobs, series.count())


def test_whole_times_are_compared_exactly():
    for times in (
        2**62 + np.arange(4),
        np.array([-(2**63), 0, 1, 2**63 - 1]),
        np.arange(4, dtype="u8") + np.uint64(2**63 - 2),
    ):
        expected = [sum(int(t) - int(s) < 2 for s in times[: i + 1]) for i, t in enumerate(times)]
        assert tallfit.fit_rolling(None, np.ones(4), 2, times=times).nobs.tolist() == expected


@pytest.mark.parametrize(
    ("window", "options", "message"),
    [
        (3, {"times": [1, 2, 4, 3]}, "row 3's is before row 2's"),
        (
            3,
            {"times": [5, 1, 4, 2], "groups": [0, 1, 0, 1]},
            "within a group, and row 2's is before row 0's",
        ),
        (3, {"times": [1, 2, np.nan, 3]}, "null in row 2"),
        (3, {"times": [1, None, 2, 3]}, "null in row 1"),
        (3, {"times": pl.Series([1, 2, 3, None])}, "null in row 3"),
        (3, {"times": np.ma.masked_equal([1, 2, 3, 4], 2)}, "null in row 1"),
        (datetime.timedelta(1), {"times": np.array([1, 2, "NaT", 4], "M8[D]")}, "null in row 2"),
        (3, {"times": [1, 2, 3, np.inf]}, "infinite in row 3"),
        (3, {"times": ["2020-01-01"] * 4}, "'2020-01-01', a str"),
        (3, {"times": pd.period_range("2020", periods=4, freq="M")}, "to_timestamp"),
        (3, {"times": pd.Categorical([1, 2, 3, 4])}, "categorical"),
        (3, {"times": [1, 2, 3]}, "4 rows"),
        (3, {"times": "date"}, "Pass the labels themselves"),
        (3, {"times": DATES[:4]}, "must be a duration"),
        ("30D", {"times": DATES[:4]}, "must be a duration"),
        (np.timedelta64(1, "M"), {"times": DATES[:4]}, "no fixed length"),
        (datetime.timedelta(1), {"times": [1, 2, 3, 4]}, "which are numbers"),
        (0, {"times": [1, 2, 3, 4]}, "above zero"),
        (None, {"halflife": -1}, "above zero"),
        (None, {"halflife": np.inf}, "pass None"),
        (None, {"halflife": datetime.timedelta(1)}, "counts rows"),
    ],
)
def test_bad_times(window, options, message):
    with pytest.raises(tallfit.TallfitError, match=message):
        tallfit.fit_rolling(None, [1.0, 2, 3, 5], window, **options)


def by_definition(X, y, discounts, weights, intercept):
    """The formulas of the manual, in the orthonormal basis of the discounted rows."""
    A, root = with_ones(X) if intercept else X, np.sqrt(discounts * weights)
    Q, R = np.linalg.qr(A * root[:, None])
    coef, meat, inverse = (
        np.linalg.solve(R, Q.T @ (y * root)),
        Q.T * discounts @ Q,
        np.linalg.inv(R),
    )
    rss = np.sum(((y - A @ coef) * root) ** 2)
    variance = rss / (discounts.sum() - np.trace(meat))
    df = discounts.sum() ** 2 / np.sum(discounts**2) - len(coef)
    return coef, np.sqrt(variance * np.diag(inverse @ meat @ inverse.T)), np.sqrt(variance), rss, df


@given(
    seeds,
    st.sampled_from([None, 40, 900]),
    st.sampled_from([6, 50, 1e4]),
    st.sampled_from([None, "whole", "float"]),
    st.sampled_from([1, 1e-150, 1e300]),
    st.booleans(),
)
def test_a_half_life_follows_its_definition(seed, window, halflife, kind, unit, intercept):
    rng, n = np.random.default_rng(seed), 5000
    X, y = ordinary(rng, n, 2)
    weights, groups = rng.choice([0, 0.5, 2, 3], n), rng.integers(0, 2, n)
    y[rng.random(n) < 0.1] = np.nan
    times = kind and np.cumsum(rng.integers(0, 2, n)) * (1 if kind == "whole" else 0.9)
    options = {
        "groups": groups,
        "weights": weights * unit,
        "intercept": intercept,
        "missing": "drop",
    }
    fits = tallfit.fit_rolling(X, y, window, times=times, halflife=halflife, **options)
    for row in rng.integers(2500, n, 4):
        rows = np.flatnonzero(groups[: row + 1] == groups[row])
        ages = times[row] - times[rows] if kind else np.arange(len(rows))[::-1]
        is_in = times[rows] > times[row] - (window or np.inf) if kind else ages < (window or n)
        is_in &= (weights[rows] > 0) & ~np.isnan(y[rows])
        rows, discounts = rows[is_in], 2.0 ** (-ages[is_in] / halflife)
        coef, stderr, sigma, rss, df = by_definition(
            X[rows], y[rows], discounts, weights[rows], intercept
        )
        assert_allclose([fits.coef[row], fits.stderr[row]], [coef, stderr], 1e-10, 1e-12)
        ours = fits.sigma[row] / unit**0.5, fits.rss[row] / unit, fits.df_resid[row], fits.nobs[row]
        assert_allclose(ours, [sigma, rss, df, len(rows)], 1e-10)
        if unit == 1:
            assert_results_alike(fits, row, fits.member(row))


def test_a_half_life_keeps_its_digits_beside_offsets_and_collinear_columns(rng):
    base = np.round(rng.normal(size=(400, 2)) * 2**10) / 2**10
    y = base.sum(axis=1) + rng.normal(size=400)
    X = np.column_stack([base[:, 0] + 2**20, base[:, 0] + base[:, 1] * 2.0**-20])
    easy, hard = (tallfit.fit_rolling(each, y, None, halflife=30) for each in (base, X))
    assert_allclose(hard.stderr[9:, 2], easy.stderr[9:, 2] * 2**20, 1e-12)
    assert_allclose(
        [hard.sigma[9:], hard.tvalues[9:, 2]], [easy.sigma[9:], easy.tvalues[9:, 2]], 1e-11
    )
    assert hard.member(399).stderr[2] == pytest.approx(hard.stderr[399, 2], rel=1e-12)


def test_intervals_under_a_half_life_cover_95_percent(rng):
    series, length = 6000, 60
    X, y = ordinary(rng, series * length, 2)
    fits = tallfit.fit_rolling(X, y, None, halflife=10, groups=np.arange(len(y)) // length)
    limits = fits.conf_int()[length - 1 :: length]
    covered = ((limits[..., 0] < [1, 1, 2]) & (limits[..., 1] > [1, 1, 2])).mean(axis=0)
    assert np.all(np.abs(covered - 0.95) < 0.012)
    assert np.mean(fits.sigma[length - 1 :: length] ** 2) == pytest.approx(1, abs=0.015)


def test_nothing_underflows_on_a_long_series_or_across_a_long_gap(rng):
    X, y = ordinary(rng, 400_000, 1)
    X[0], y[1], y[300_000:390_000] = 1e100, 1e100, np.nan
    fits, alone = (
        tallfit.fit_rolling(X, y, None, halflife=5, missing="drop", threads=t) for t in (2, 1)
    )
    assert_array_equal(fits.stderr, alone.stderr)
    for row in (20_000, 299_999, 399_999):
        short = tallfit.fit_rolling(
            X[row - 999 : row + 1], y[row - 999 : row + 1], None, halflife=5
        )
        assert_allclose(
            [fits.coef[row], fits.stderr[row]], [short.coef[-1], short.stderr[-1]], 1e-11
        )
    assert_allclose(fits.stderr[389_999], fits.stderr[299_999], 1e-13)
    assert (fits.nobs[-1], fits.rss[389_999]) == (310_000, 0)


def test_under_one_degree_of_freedom_there_are_no_tests(rng):
    fits = tallfit.fit_rolling(*ordinary(rng, 30, 1), None, halflife=0.7)
    assert 0 < fits.df_resid[-1] < 1
    member = fits.member(29)
    for each, at in ((fits, -1), (member, ...)):
        assert np.isfinite([each.coef[at], each.stderr[at]]).all()
        assert np.isnan([each.tvalues[at], each.pvalues[at], *each.conf_int()[at]]).all()


def test_a_discounted_member_is_a_whole_fit(rng):
    X, y = ordinary(rng, 300, 2)
    member = tallfit.fit_rolling(X, y, None, halflife=20).member(250)
    assert_results_alike(
        tallfit.fit_rolling(X[:, 1], y, None, halflife=20), 250, member.select(["x2"])
    )
    assert f"on {member.df_resid:.2f} degrees" in member.summary()
    assert member.wald(["x1"]).statistic == pytest.approx(member.tvalues[1] ** 2)
    assert_allclose(pickle.loads(pickle.dumps(member)).cov, member.cov)
    assert np.isnan(member.aic)
    with pytest.raises(tallfit.InputError, match="discounts"):
        member.influence()


@quietly
@pytest.mark.parametrize("dummy", [lambda a: 5.3 * (a >= 20), lambda a: a < 20])
def test_a_column_that_has_long_been_constant(rng, dummy):
    x, y = ordinary(rng, 2100, 1)
    X = np.c_[x, dummy(np.arange(2100))]
    fits = tallfit.fit_rolling(X, y, None, halflife=3)
    for row in (100, 160, 180, 200, 1000):
        # The old rows alone give the dummy's coefficient, and with it their own noise.
        assert_allclose(fits.member(row).stderr, fits.stderr[row], 1e-9)
        assert not fits.stderr[row, 2] * X[:, 1].max() < 0.2 * fits.sigma[row]
    assert np.isnan([fits.stderr[1900, 2], fits.member(1900).stderr[2]]).all()
    assert_allclose(fits.member(1900).stderr[:2], fits.stderr[1900, :2], 1e-9)


def test_the_longest_duration(rng):
    fits = tallfit.fit_rolling(None, rng.normal(size=12), datetime.timedelta.max, times=DATES)
    assert fits.nobs[-1] == 12
