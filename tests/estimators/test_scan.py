"""fit_scan."""

import tracemalloc

import exact
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from members import quietly, roughened
from numpy.testing import assert_allclose, assert_array_equal
from problems import hard_problems, ordinary, seeds

import tallfit


def assert_candidate_equals_fit(scan, j, X, y, weights, intercept):
    rows = ~np.isnan(X).any(axis=1) & ~np.isnan(y) & (True if weights is None else weights > 0)
    assert scan.nobs[j] == rows.sum()
    fit = tallfit.fit(X, y, weights=weights, intercept=intercept, missing="drop")
    if not fit.cond < 1e11:
        return
    assert (scan.aliased[j, 0], scan.rank[j], scan.df_resid[j]) == (
        fit.aliased[-1],
        fit.rank,
        fit.df_resid,
    )
    assert_allclose(scan.r2[j], fit.r2, atol=1e-6)
    if not fit.aliased[-1]:
        kept = ~fit.aliased
        truth = exact.solve(
            X[rows][:, kept[intercept:]],
            y[rows],
            None if weights is None else weights[rows],
            intercept,
        )
        ours = [
            np.append(whole[kept][:-1], own[j])
            for whole, own in [(fit.coef, scan.coef), (fit.stderr, scan.stderr)]
        ]
        exact.assert_promise(*ours, scan.sigma[j], truth)


@quietly
@given(
    hard_problems(rows=(20, 130, 1500), magnitudes=(0, 0, 8, 80)),
    seeds,
    st.sampled_from([0, 0.02, 0.4]),
    st.booleans(),
)
def test_each_candidate_equals_fit(problem, seed, share, is_rough):
    rng, X, y, _ = roughened(problem, seed)
    X, y = (X, y) if is_rough else problem[:2]
    G = rng.binomial(2, 0.3, (len(y), 41)).astype(float)
    G[:, 1], G[:, 2], G[:, 3] = 1, problem.X[:, 0], problem.y
    G[:, 4] = G[:, 4] * 1e-200
    G[:, 5] += 1e9
    G[:, 6] = problem.X[:, -1] * (1 + 1e-6 * G[:, 6])
    G[:, 7] = np.arange(len(y)) == 11
    G[rng.random(G.shape) < share] = np.nan
    scan = tallfit.fit_scan(
        G, y, covariates=X, weights=problem.weights, intercept=problem.intercept
    )
    assert scan.coef.shape == (41, 1)
    for j in (*range(8), 40):
        assert_candidate_equals_fit(
            scan, j, np.column_stack([X, G[:, j]]), y, problem.weights, problem.intercept
        )


def memmap(G, folder):
    G.astype(np.int8).T.tofile(folder / "genotypes")
    return np.memmap(folder / "genotypes", np.int8, "r", shape=G.shape[::-1]).T


def masked(dtype, order="C"):
    return lambda G, _: np.ma.masked_array(
        np.nan_to_num(G, nan=99).astype(dtype, order), np.isnan(G).copy(order)
    )


HOLDERS = {
    "int8": (False, lambda G, _: G.astype(np.int8)),
    "uint16 by column": (False, lambda G, _: np.asfortranarray(G, np.uint16)),
    "memmap": (False, memmap),
    "backwards": (False, lambda G, _: G[::-1, ::-1].copy()[::-1, ::-1]),
    "float32": (True, lambda G, _: G.astype(np.float32)),
    "float16": (True, lambda G, _: G.astype(np.float16)),
    "float64 by column": (True, lambda G, _: np.asfortranarray(G)),
    "masked": (True, masked(np.int8)),
    "masked by column": (True, masked(np.int8, "F")),
    "masked big-endian": (True, masked(">i2")),
    "pandas": (True, lambda G, _: pd.DataFrame(G).astype("Int8")),
    "Polars": (True, lambda G, _: pl.DataFrame(G, nan_to_null=True).cast(pl.Int8)),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_candidates_as_people_hold_them(rng, holder, tmp_path, monkeypatch):
    from tallfit._estimators.many import scan as module

    X, y = ordinary(rng, 333, 3, noise=3)
    X = np.column_stack([X, X[:, 0] + X[:, 1]])  # a covariate that is aliased slows nothing
    G, (has_gaps, hold) = rng.binomial(2, 0.3, (333, 549)).astype(float), HOLDERS[holder]
    G[rng.random(G.shape) < 0.01 * has_gaps] = np.nan
    monkeypatch.delattr(module, "_keep_last")
    scan, alone = (tallfit.fit_scan(hold(G, tmp_path), y, covariates=X, threads=t) for t in (2, 1))
    assert_array_equal(scan.stderr, alone.stderr)
    for j in (0, 31, 512, 548):
        fit, member = (
            tallfit.fit(np.c_[X[:, :3], G[:, j]], y, missing="drop"),
            scan.member(scan.keys[j]),
        )
        for name in ("coef", "stderr", "pvalues", "log10_pvalues"):
            assert_allclose(
                [getattr(scan, name)[j, 0], getattr(member, name)[-1]],
                getattr(fit, name)[-1],
                1e-10,
            )
        assert_allclose(
            [scan.r2[j], scan.adj_r2[j], scan.rss[j]], [fit.r2, fit.adj_r2, fit.rss], 1e-11
        )


def test_no_value_is_a_sentinel_and_an_empty_candidate_harms_no_other(rng):
    y, G = rng.normal(size=100), rng.choice([-128, -9, -1, 0, 127], (100, 3)).astype(np.int8)
    assert tallfit.fit_scan(G, y).nobs.tolist() == [100] * 3
    with pytest.warns(tallfit.RankWarning, match="1 of 3 candidates"):
        scan = tallfit.fit_scan(np.ma.masked_array(G, np.tile([0, 1, 0], (100, 1))), y)
    assert (scan.nobs.tolist(), np.isnan(scan.sigma).tolist()) == (
        [100, 0, 100],
        [False, True, False],
    )
    assert scan.coef[2, 0] == pytest.approx(np.polyfit(G[:, 2], y, 1)[0])


def test_a_scan_copies_no_candidates(rng):
    G, y = rng.integers(0, 3, (2000, 50_000), np.int8), rng.normal(size=2000)
    tallfit.fit_scan(G[:, :99], y)
    tracemalloc.start()
    scan = tallfit.fit_scan(G, y, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < G.nbytes / 8
    assert scan.tvalues.std() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("t", "df"), [(40, 10**5), (38.5, 10**7), (300, 1000), (1e80, 5), (1e200, 2), (3, 10)]
)
def test_log10_pvalues_against_an_integral(t, df):
    from scipy import integrate, special

    from tallfit._results.statistics import t_log10_pvalue

    def log_density(log_x):
        return -(df + 1) / 2 * np.logaddexp(0, 2 * log_x - np.log(df)) + log_x

    width = 60 / min(df, t * min(t, 1e9))
    tail = integrate.quad(
        lambda u: np.exp(log_density(np.log(t) + u) - log_density(np.log(t))), 0, width
    )[0]
    expected = np.log(2 * tail / np.sqrt(df)) + log_density(np.log(t)) - special.betaln(df / 2, 0.5)
    assert_allclose(t_log10_pvalue(np.array([t, -t], float), df), expected / np.log(10), 1e-9)


def test_a_strong_candidate_has_a_finite_log_p(rng):
    G = rng.integers(0, 3, (5000, 2))
    scan = tallfit.fit_scan(G, G[:, 0] + rng.normal(size=5000))
    assert scan.pvalues[0, 0] == 0
    assert -700 < scan.log10_pvalues[0, 0] == pytest.approx(scan.member(0).log10_pvalues[1])


def test_refusals(rng):
    G, y = rng.normal(size=(70, 40)), rng.normal(size=70)
    gap = np.where(np.arange(2800).reshape(70, 40) == 5 * 40 + 33, np.nan, G)
    for attempt, message in [
        (lambda: tallfit.fit_scan(G.T, y), r"pass its \.T"),
        (lambda: tallfit.fit_scan(G, G[:, :2]), "a scan takes one"),
        (lambda: tallfit.fit_scan(G[:, :0], y), "no columns"),
        (lambda: tallfit.fit_scan(gap, y, missing="raise"), "row 5, column 'candidate 33'"),
        (lambda: tallfit.fit_scan(np.nan_to_num(gap, nan=np.inf), y), "^candidates has an inf"),
        (lambda: tallfit.fit_scan(G, y, covariates=G[:5, 0]), "^covariates has 5 rows"),
        (lambda: tallfit.fit_scan(pd.DataFrame(G)[::-1], pd.Series(y)), "indexes"),
        (lambda: tallfit.fit_scan(G, y).residuals(), r"member\(key\)"),
        (lambda: tallfit.fit_scan(G, y).robust(), r"member\(key\)"),
    ]:
        with pytest.raises(tallfit.InputError, match=message):
            attempt()
