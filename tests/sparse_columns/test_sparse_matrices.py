"""A sparse X gives what the same X gives when it is dense."""

import tracemalloc
import warnings

import exact
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import hard_problems, seeds
from results_alike import assert_results_alike

import tallfit
from tallfit.sklearn import LinearRegression


def scattered(rng, n=600, p=25, share=0.15):
    X = rng.normal(size=(n, p)) * (rng.random((n, p)) < share)
    return X, X.sum(axis=1) + rng.normal(size=n)


@given(hard_problems(rows=(12, 100, 3000)), seeds)
def test_the_promise_of_accuracy(problem, seed):
    X, y, weights, intercept = problem
    rng = np.random.default_rng(seed)
    X = X * (rng.random((len(y), 1)) < rng.choice([0.5, 1]))
    truth = exact.solve(X, y, weights, intercept)
    with warnings.catch_warnings(action="ignore", category=tallfit.RankWarning):
        fit, dense = (
            tallfit.fit(e, y, weights=weights, intercept=intercept) for e in (sp.csr_array(X), X)
        )
    assert_array_equal(fit.aliased, dense.aliased)
    if truth and not fit.aliased.any():
        exact.assert_fit_keeps_promise(fit, truth)
        tolerance = 1e-12 * fit.cond
        assert_allclose(fit.leverage(), dense.leverage(), atol=tolerance)


@given(
    seeds,
    st.booleans(),
    st.booleans(),
    st.sampled_from([1, 3, 130]),
    st.sampled_from([1, 1, 1e-140]),
)
def test_every_result(seed, weighted, intercept, m, unit):
    rng = np.random.default_rng(seed)
    X, y = scattered(rng, 300, 12, 0.3)
    X[:, 3] = rng.normal(size=300) + rng.choice([0, 30, 1e8]) * intercept
    X[:, 5] = (X[:, 4] + X[:, 5] * rng.choice([1, 1e-3])) * unit
    X[7, 2], y = np.nan, y if m == 1 else y[:, None] + rng.normal(size=(300, m))
    weights = rng.random(300) * (rng.random(300) > 0.1) if weighted else None
    options = {"weights": weights, "intercept": intercept, "missing": "drop"}
    assert_results_alike(tallfit.fit(sp.csr_array(X), y, **options), tallfit.fit(X, y, **options))


@pytest.mark.parametrize(
    "form", [sp.csr_matrix, sp.csc_array, sp.coo_array, sp.lil_matrix, sp.dok_array]
)
@pytest.mark.parametrize("dtype", [float, np.float32, np.int8, bool])
def test_every_format_and_dtype(rng, form, dtype, method):
    X, y = scattered(rng)
    X = (X * 10).astype(dtype)
    fit, dense = tallfit.fit(form(X), y, method=method), tallfit.fit(X, y)
    assert_allclose([fit.coef, fit.stderr], [dense.coef, dense.stderr], rtol=1e-9)
    assert_allclose(dense.predict(form(X)), fit.predict(X))


def test_entries_in_any_order_and_repeated(rng):
    columns, values = rng.integers(9, size=(500, 4)), rng.normal(size=(500, 4))
    X = sp.csr_array((values.ravel(), columns.ravel(), np.arange(0, 2001, 4)), (500, 9))
    y, before = rng.normal(size=500), X.indices.copy()
    assert_results_alike(tallfit.fit(X, y), tallfit.fit(X.toarray(), y))
    assert_array_equal(X.indices, before)


def test_many_rows_on_any_number_of_threads(rng):
    X = sp.random(200_000, 60, 0.05, "csr", random_state=0)
    X = sp.vstack([sp.csr_matrix((150_000, 60)), X], "csr")
    y = X @ np.arange(60.0) + rng.normal(size=350_000)
    fit, alone, dense = tallfit.fit(X, y), tallfit.fit(X, y, threads=1), tallfit.fit(X.toarray(), y)
    assert_array_equal(fit.stderr, alone.stderr)
    assert_array_equal(fit.robust("HC3").stderr, alone.robust("HC3").stderr)
    assert_allclose(fit.robust("HC3").stderr, dense.robust("HC3").stderr, rtol=1e-10)
    assert_allclose(fit.predict(X), dense.fitted(), atol=1e-10)


def test_it_is_never_made_dense():
    X = sp.random(400_000, 300, 0.004, "csr", random_state=0)
    y = np.sin(np.arange(400_000))

    def work():
        fit = tallfit.fit(X, y)
        return (
            fit.robust("HC3"),
            fit.leverage(),
            fit.robust("cluster", groups=np.arange(400_000) % 9),
        )

    work()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


def test_chunks_that_are_sparse_and_dense(rng):
    X, y = scattered(rng)
    chunks = [
        (form(X[i : i + 200]), y[i : i + 200])
        for i, form in [(0, sp.csr_array), (200, np.array), (400, sp.csc_array)]
    ]
    assert_results_alike(tallfit.fit_chunks(chunks), tallfit.fit(X, y))
    accumulator = tallfit.Accumulator()
    for chunk in chunks:
        accumulator.update(*chunk)
    assert_allclose(accumulator.xtx[1:, 1:], X.T @ X, atol=1e-12)
    assert_allclose(
        accumulator.fit().on(sp.csr_array(X), y).residuals(), tallfit.fit(X, y).residuals()
    )


def test_other_entry_points(rng):
    X, y = scattered(rng)
    S, labels = sp.csr_array(X), np.arange(600) % 7
    assert_allclose(tallfit.leverage(S), tallfit.leverage(X))
    assert_allclose(tallfit.orthogonalize(S)[0], tallfit.orthogonalize(X)[0], atol=1e-12)
    assert_allclose(
        tallfit.fit(S, y, absorb=labels).stderr, tallfit.fit(X, y, absorb=labels).stderr
    )
    assert_allclose(LinearRegression().fit(S, y).predict(S), tallfit.fit(X, y).fitted())
    assert_results_alike(tallfit.fit(S, y).select([4, 2]), tallfit.fit(X[:, [3, 1]], y))
    with pytest.raises(tallfit.InputTypeError, match="toarray"):
        tallfit.fit_groups(S, y, labels)


def test_float32_columns_are_aliased_as_dense_ones_are(rng):
    shares, years = rng.dirichlet([1, 1, 1], 500), rng.integers(1990, 2020, 500)
    X = (
        np.column_stack([shares, years, years**2]).astype(np.float32)
        * (np.arange(500) >= 0)[:, None]
    )
    with pytest.warns(tallfit.RankWarning, match="'x3'\\."):
        fit = tallfit.fit(sp.csr_array(X), rng.normal(size=500))
    assert fit.rank == 5


def test_bad_values_are_named_and_changes_are_noticed(rng):
    X, y = scattered(rng)
    S = sp.csr_array(X)
    fit = tallfit.fit(S, y)
    for array, change in ((S.data, 1e-15), (S.indices, 1)):
        array[S.indptr[301] - 1] -= change
        with pytest.raises(tallfit.DataChangedError):
            fit.residuals()
        S.data[:], S.indices[:] = sp.csr_array(X).data, sp.csr_array(X).indices
    for value, message in ((np.nan, "missing value"), (-np.inf, "infinite value")):
        X[411, 6] = value
        with pytest.raises(tallfit.InputError, match=f"{message}.* row 411, column 'x7'"):
            tallfit.fit(sp.csr_array(X), y)
    for index in (25, -1):
        S.indices[5] = index
        with pytest.raises(tallfit.InputError, match="malformed"):
            tallfit.fit(S, y)


@pytest.mark.parametrize("offset", [1e7, 1e10, 1e13])
def test_an_offset_costs_nothing(rng, offset):
    X, y = rng.normal(size=(1500, 5)), rng.normal(size=1500)
    X[:, 0] += offset
    fit, centred = tallfit.fit(sp.csr_array(X), y), tallfit.fit(X - np.eye(5)[0] * offset, y)
    assert_allclose(fit.leverage(), centred.leverage(), 1e-13)
    assert_allclose(fit.robust().stderr[1:], centred.robust().stderr[1:], 1e-13)


def test_one_row_no_columns_and_repeated_booleans(rng):
    X, y = scattered(rng)
    fit = tallfit.fit(X, y)
    assert_allclose(fit.predict(sp.coo_array(X[3])), fit.fitted()[3])
    assert tallfit.Accumulator().update(X, y).update(sp.coo_array(X[3]), 1.0).nobs == 601
    empty = sp.csr_array((600, 0))
    assert_allclose(tallfit.fit(empty, y).predict(empty), y.mean())
    flags = sp.csr_array((np.ones(1800, bool), rng.integers(9, size=1800), np.arange(0, 1801, 3)))
    assert_allclose(tallfit.fit(flags, y).coef, tallfit.fit(flags.toarray(), y).coef)
