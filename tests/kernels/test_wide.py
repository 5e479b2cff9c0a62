"""Wide data: outer and paired products, crews, and the blocked solves."""

import os

import exact
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernels.rig import block_of, gram_of
from numpy.testing import assert_allclose, assert_array_equal
from problems import conditioned, seeds, with_ones

import tallfit
from tallfit._engine.passes.first_pass import state_on_threads
from tallfit._kernels.methods import AUTO, COMPENSATED
from tallfit._kernels.tuning import CREW_COLUMNS, OUTER_COLUMNS, PAIRS_PRODUCTS
from tallfit._results.fit import parts_of

WIDTH = OUTER_COLUMNS + 3
pairs = pytest.mark.skipif(not PAIRS_PRODUCTS, reason="this target pairs no products")


def ways(fit):
    return parts_of(fit)[0].state.rows_by_way


@pytest.fixture
def many_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 8)


@pytest.mark.parametrize(
    ("n", "p", "m"),
    [(1001, WIDTH + extra, 1) for extra in [*range(12), 14, 21, 28]]
    + [(1300, WIDTH, 7), (700, WIDTH, 130), (1100, OUTER_COLUMNS // 2 + 1, 250)]
    + [(1403, CREW_COLUMNS + 9, 1), (1200, CREW_COLUMNS + 20, 125)],
)
@pytest.mark.parametrize("method", [AUTO, COMPENSATED])
def test_whole_numbers_are_summed_exactly(rng, n, p, m, method, many_cores):
    X = rng.integers(-99, 99, (n, p)) * 2 ** rng.integers(0, 8, p)
    X[:, 5], X[:, 50], Y = 0, 3, rng.integers(-999, 999, (n, m)).astype(float)
    Y[rng.integers(n, size=3), rng.integers(m, size=3)] = np.nan
    state, used = state_on_threads(block_of(X, Y), method, True, 3), ~np.isnan(Y).any(axis=1)
    assert ("plain" in state.rows_by_way) == (method == AUTO)
    A = with_ones(np.hstack([X, Y]))[used]
    assert_array_equal(gram_of(state), A[:, : p + 1].T @ A)
    assert_allclose(state.norms(), np.linalg.norm(A[:, 1:], axis=0), 1e-14)


def hard_columns(rng, kind, n, p):
    X = conditioned(rng, n, p, {"collinear": 1e8, "marginal": 8}.get(kind, 1))
    if kind == "units":
        X = (X + 1e6 * rng.normal(size=p)) * 10 ** rng.uniform(-60, 60, p)
    elif kind == "growing":
        X *= np.geomspace(1, 10 ** rng.uniform(-3, 3, p), n)
    elif kind == "calm start":
        X[: n // 4, ::5] *= 1e-4
    elif kind == "repeats":
        X = np.repeat(X[: n // 2], 2, axis=0)
    elif kind == "two values":
        X = np.where(X > 0.5, 0.7, 0.1)
    return X


KINDS = [
    "plain",
    "marginal",
    "collinear",
    "units",
    "growing",
    "calm start",
    "repeats",
    "two values",
]


@pytest.mark.parametrize(("kind", "intercept"), [*zip(KINDS, [False, True] * 4, strict=True)])
def test_the_promise(rng, kind, intercept):
    X = hard_columns(rng, kind, 4 * WIDTH, WIDTH)
    y = X @ (1 / X.std(axis=0)) + 5 * rng.normal(size=len(X))
    weights = rng.uniform(0.5, 2, len(y)) if kind in ("units", "collinear") else None
    truth = exact.solve(X, y, weights, intercept)
    for method in ("auto", "compensated"):
        fit = tallfit.fit(X, y, weights=weights, intercept=intercept, method=method)
        exact.assert_fit_keeps_promise(fit, truth)


@given(seeds, st.sampled_from(KINDS), st.sampled_from([10, 0.01]), st.sampled_from([1, 1e3, 1e120]))
@settings(max_examples=max(25, settings().max_examples // 10))
def test_columns_whose_scale_changes_from_slice_to_slice(seed, kind, noise, jump):
    rng = np.random.default_rng(seed)
    X = hard_columns(rng, kind, 6000, WIDTH)
    X[rng.integers(6000) :, rng.integers(WIDTH, size=3)] *= jump
    y = X @ (1 / np.abs(X - X[0]).max(axis=0)) + noise * rng.normal(size=len(X))
    ours, truth = (tallfit.fit(X, y, method=method) for method in ("auto", "compensated"))
    assert_allclose(ours.stderr, truth.stderr, 1e-12)
    sizes = np.abs(truth.coef) + np.sqrt(len(y)) * truth.stderr
    assert not np.any(np.abs(ours.coef - truth.coef) > 1e-12 * sizes)


@pairs
@pytest.mark.parametrize("kind", ["plain", "units", "two values"])
@pytest.mark.parametrize("noise", [10, 1e-3])
def test_columns_in_any_units_are_paired(rng, kind, noise):
    X = hard_columns(rng, kind, 30_000, WIDTH)
    counts = ways(tallfit.fit(X, X @ (1 / X.std(axis=0)) + noise * rng.normal(size=len(X))))
    assert counts["paired"] == counts["plain" if noise > 1 else "residual"] == len(X)


@pairs
def test_columns_that_lose_their_balance_are_not_paired_and_stay_plain(rng):
    X = hard_columns(rng, "calm start", 1000, WIDTH)
    assert ways(tallfit.fit(X, rng.normal(size=1000))) == {"plain": 1000}


@pytest.mark.parametrize("kind", ["plain", "two values"])
def test_few_rows_for_each_of_many_columns_are_plain(rng, kind):
    X = hard_columns(rng, kind, 2500, 1000)
    assert ways(tallfit.fit(X, rng.normal(size=2500)))["plain"] == 2500


@pytest.mark.parametrize("kind", ["plain", "collinear"])
@pytest.mark.parametrize(("n", "p"), [(900, 300), (1500, CREW_COLUMNS + 70)])
def test_the_size_of_the_crew_changes_no_bit(rng, kind, n, p, many_cores):
    X, Y = hard_columns(rng, kind, n, p), rng.normal(size=(n, 2))
    X[7, 9], weights = np.nan, rng.uniform(0, 2, n)
    alone, *others = (
        tallfit.fit(X, Y, weights=weights, missing="drop", threads=threads) for threads in (1, 2, 7)
    )
    for fit in others:
        assert_array_equal([fit.coef, fit.stderr], [alone.coef, alone.stderr])
        assert parts_of(fit)[0].tally == parts_of(alone)[0].tally


def test_a_crew_names_the_first_bad_row(rng):
    X = rng.normal(size=(1500, CREW_COLUMNS + 1))
    X[[1300, 1400], [400, 3]] = np.inf
    with pytest.raises(tallfit.InputError, match=r"[Rr]ow 1300"):
        tallfit.fit(X, X[:, 0])


@pytest.mark.parametrize("intercept", [True, False])
def test_aliased_columns_in_any_block(rng, intercept, stable_method):
    X, y, gone = rng.normal(size=(700, 210)), rng.normal(size=700), [31, 32, 100, 209]
    X[:, gone] = X[:, :30] @ rng.normal(size=(30, 4))
    with pytest.warns(tallfit.RankWarning):
        fit = tallfit.fit(X, y, intercept=intercept, method=stable_method)
    assert (np.flatnonzero(fit.aliased) - intercept).tolist() == gone
    kept = np.delete(X, gone, axis=1)
    coef = np.linalg.lstsq(with_ones(kept) if intercept else kept, y, rcond=None)[0]
    assert_allclose(fit.coef[~fit.aliased], coef, atol=1e-12)


@pytest.mark.parametrize("level", [2.4, 0.7, 1.3])
def test_the_errors_of_like_columns_do_not_add_up(level):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.choice([-level, level], size=(2048, 1023)), 2, axis=0)
    for noise in (0.12, 0.17, 0.25):
        y = X.sum(axis=1) + noise * level * 32 * rng.normal(size=len(X))
        fit = tallfit.fit(X, y)
        residuals = y - X.astype(np.longdouble) @ fit.coef[1:] - fit.coef[0]
        assert fit.rss == pytest.approx(float(residuals @ residuals), rel=4e-13, abs=0)
