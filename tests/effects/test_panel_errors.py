"""Clustered and HAC errors in panels, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from panels import with_values
from problems import seeds

import tallfit


def sandwich(panel, fit, kernel):
    """`kernel` weighs each pair of rows."""
    w = panel.weights
    X = np.column_stack(
        [panel._replace(X=None, y=x).fit(singletons="keep").residuals() for x in panel.X.T]
    )
    bread, scores = np.linalg.inv(X.T * w @ X), X * (w * fit.residuals())[:, None]
    return bread @ scores.T @ kernel @ scores @ bread


@pytest.fixture
def panel(rng):
    effects = rng.integers(24, size=300), rng.integers(9, size=300)
    return with_values(rng, effects, 2, rng.uniform(0.5, 2, 300))


@pytest.mark.parametrize(
    ("way", "counted"), [("firm", 9), ("sector", 9), ("year", 24), ("other", 32)]
)
def test_effects_that_are_nested_in_a_cluster_do_not_count(panel, way, counted):
    (firm, year), fit = panel.effects, panel.fit()
    groups = {"firm": firm, "sector": firm // 3, "year": year, "other": np.arange(300) % 7}[way]
    count = len(set(groups))
    factor = count / (count - 1) * 299 / (300 - 2 - counted)
    expected = sandwich(panel, fit, groups[:, None] == groups) * factor
    assert_allclose(fit.robust("cluster", groups=groups).cov, expected, rtol=1e-6)
    assert_allclose(fit.robust("cluster", groups=groups.astype(str)).cov, expected, rtol=1e-6)


@given(seeds, st.integers(0, 6), st.booleans())
def test_hac_by_time(seed, lags, by_unit):
    rng = np.random.default_rng(seed)
    unit, rank = rng.integers(12, size=200), rng.permutation(200) % 9
    panel = with_values(rng, (unit, rank), 2, rng.uniform(0.5, 2, 200))
    fit = panel.fit()
    kernel = np.maximum(1 - abs(rank[:, None] - rank) / (lags + 1), 0)
    kernel *= (unit[:, None] == unit) | (not by_unit)
    expected = sandwich(panel, fit, kernel) * 9 / 8 * 199 / fit.df_resid
    robust = fit.robust("HAC", lags=lags, times=rank**2 - 5, groups=unit if by_unit else None)
    assert_allclose(robust.cov, expected, rtol=1e-6, atol=1e-9 * expected.max())
    assert "on 8 degrees" in robust.summary()


def test_times_of_any_ordered_kind(panel):
    frame = pd.DataFrame({"x": panel.X[:, 0], "y": panel.y, "t": panel.effects[1]})
    expected = tallfit.lm("y ~ x", frame).robust("HAC", lags=2, times="t").cov
    words = np.array(["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
    days = pd.to_datetime(frame.t * 20, unit="D")
    for times in (
        days,
        days.dt.strftime("%Y-%m-%dT%H:%M+00:00"),
        pd.Categorical(frame.t, range(8, -1, -1)),
        pd.Categorical(words[frame.t], words, True),
    ):
        data = frame.assign(t=times)
        for fit in (tallfit.lm("y ~ x", data), tallfit.lm("y ~ x", [data[:99], data[99:]])):
            assert_allclose(fit.robust("HAC", lags=2, times="t").cov, expected)
            assert_allclose(fit.robust("HAC", lags=2, times=data.t).cov, expected)
    fit = tallfit.lm("y ~ x", frame.assign(t=words[frame.t]))
    for times in (
        "t",
        pd.Series(words[frame.t], dtype="category"),
        (frame.t + 5).astype(str),
        days.dt.strftime("%d%m%Y"),
    ):
        with pytest.raises(tallfit.InputTypeError, match="order in time is unknown"):
            fit.robust("HAC", lags=2, times=times)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "HAC", "lags": 1}, "each row's time"),
        ({"kind": "HC1", "times": np.arange(300)}, "times goes with"),
        ({"kind": "HAC", "times": np.arange(300)}, "lags goes with"),
        ({"kind": "HAC", "lags": 3, "times": np.arange(300) % 3}, "more distinct times"),
        (
            {"kind": "HAC", "lags": 1, "times": [None, *range(299)]},
            "times has a null label in row 0",
        ),
    ],
)
def test_refusals(panel, options, message):
    with pytest.raises(tallfit.InputError, match=message):
        panel.fit().robust(**options)
