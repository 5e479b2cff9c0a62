"""Accumulator, fit_chunks, select and Fit.on."""

import functools
import itertools
import operator
import pickle
import tracemalloc

import exact
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import conditioned, hard_problems, ordinary, seeds, with_ones

import tallfit
from tallfit import Accumulator, _progress
from tallfit._engine.passes import first_pass


def chunks_of(size, *arrays):
    return [tuple(each[i : i + size] for each in arrays) for i in range(0, len(arrays[0]), size)]


@given(
    hard_problems(), seeds, st.sampled_from(["auto", "compensated"]), st.sampled_from([1, 3, 40])
)
def test_any_cut_and_any_merge_order_keep_the_promise(problem, seed, method, count):
    truth = exact.solve(*problem)
    assume(truth and truth.cond < 1e12)
    (X, y, weights, intercept), rng = problem, np.random.default_rng(seed)
    cuts = np.sort([0, 0, 1, 2, *rng.integers(0, len(y), count), len(y)])
    chunks = [
        (X[a:b], y[a:b], None if weights is None else weights[a:b])
        for a, b in itertools.pairwise(cuts)
    ]
    running, parts = Accumulator(intercept=intercept, method=method), []
    for chunk in chunks:
        running.update(*chunk)
        parts.append(Accumulator(intercept=intercept, method=method).update(*chunk))
    while len(parts) > 1:
        parts.append(parts.pop(rng.integers(len(parts))) + parts.pop(rng.integers(len(parts))))
    for fit in (
        running.fit(),
        parts[0].fit(),
        tallfit.fit_chunks(iter(chunks), intercept=intercept, method=method),
    ):
        exact.assert_fit_keeps_promise(fit, truth)


@pytest.mark.parametrize(("cond", "offset"), [(1, 1e9), (1e8, 0)])
def test_one_row_at_a_time_keeps_the_promise(rng, exact_method, cond, offset):
    X = conditioned(rng, 20_000, 3, cond) + offset
    X[0] *= 1e3
    y = X.sum(axis=1) + rng.normal(size=len(X))
    accumulator = Accumulator(method=exact_method)
    for row, value in zip(X, y, strict=True):
        accumulator.update(row, value)
    exact.assert_fit_keeps_promise(accumulator.fit(), exact.solve(X, y))


def test_rounding_does_not_gather_over_many_chunks(rng):
    X = conditioned(rng, 1024, 3, 15)
    y = X.sum(axis=1) + rng.normal(size=1024)
    fit = tallfit.fit_chunks((X, y) for _ in range(20_000))
    assert exact.coefficient_error(fit.coef, exact.solve(X, y)) < 1e-13


@pytest.mark.parametrize("size", [1, 7, 1500])
def test_every_method_streams(rng, method, size):
    X, y = ordinary(rng, 3000)
    weights, y[5] = rng.uniform(0, 2, 3000), np.nan
    whole = tallfit.fit(X, y, weights=weights, missing="drop")
    fit = tallfit.fit_chunks(chunks_of(size, X, y, weights), method=method, missing="drop")
    assert_allclose(
        [*fit.coef, *fit.stderr, fit.aic], [*whole.coef, *whole.stderr, whole.aic], rtol=1e-12
    )
    assert (fit.nobs, fit.n_dropped, fit.method) == (2999, 1, method)


def test_chunks_of_very_different_magnitude(rng, exact_method):
    X, y = ordinary(rng, 300, 2)
    X[:100, 0], X[100:200, 0], X[200:, 0] = 0, X[100:200, 0] * 1e-170, X[200:, 0] * 1e-140
    X[200:, 1] *= 1e170
    parts = [Accumulator(method=exact_method).update(*chunk) for chunk in chunks_of(100, X, y)]
    for order in (parts, parts[::-1]):
        exact.assert_fit_keeps_promise(sum(order).fit(), exact.solve(X, y))


def test_bare_rows(rng):
    X, Y = rng.normal(size=(9, 3)), rng.normal(size=(9, 2))
    frame = pd.DataFrame(X, columns=list("abc"))
    forms = [Accumulator() for _ in range(5)]
    for i, (row, targets) in enumerate(zip(X, Y, strict=True)):
        forms[0].update(list(row), float(targets[0]), 2.0)
        forms[1].update(row, targets[:1])
        forms[2].update(frame.iloc[i][:: -1 if i else 1], targets[0])
        forms[3].update(dict(zip("abc", row, strict=True)), targets[0])
        forms[4].update(*((row, targets) if i else (X[:1], Y[:1])))
    for accumulator in forms[:4]:
        assert_allclose(accumulator.fit().coef, tallfit.fit(X, Y[:, 0]).coef)
    assert_allclose(forms[4].fit().coef, tallfit.fit(X, Y).coef)
    assert Accumulator().update(1.0, 2.0).update(2, 5).fit().coef.tolist() == [-1, 3]


def test_sums_of_small_integers_are_exact(rng, exact_method):
    X, y = rng.integers(0, 9, (60, 2)) + np.arange(60)[:, None], rng.integers(-5, 5, 60)
    accumulator = sum(
        Accumulator(method=exact_method).update(*chunk) for chunk in chunks_of(7, X, y)
    )
    assert_array_equal(accumulator.xtx, with_ones(X).T @ with_ones(X))
    assert_array_equal(accumulator.xty, with_ones(X).T @ y)
    assert accumulator.yty == y @ y
    assert_array_equal(Accumulator(intercept=False).update(X, y).xtx, X.T @ X)


def test_a_fit_is_a_snapshot_and_a_merge_is_new(rng):
    X, y = ordinary(rng)
    a, b = Accumulator().update(X[:100], y[:100]), Accumulator().update(X[100:], y[100:])
    early, merged, alone = a.fit(), a.merge(b), sum([a])
    a.update(X[:5], y[:5])
    assert (early.nobs, a.nobs, b.nobs, merged.nobs, alone.nobs, (b + b).nobs) == (
        100,
        105,
        100,
        200,
        100,
        200,
    )
    assert_array_equal(early.predict(X), tallfit.fit(X[:100], y[:100]).predict(X))
    assert (Accumulator() + b).fit().nobs == 100


def test_a_merge_takes_the_weaker_method_and_its_checks(rng):
    X, y = ordinary(rng)
    order = ["cholesky", "qr", "auto", "compensated"]
    parts = [Accumulator(method=method).update(X, y) for method in order]
    for i, method in enumerate(order):
        assert functools.reduce(operator.add, parts[i:][::-1]).fit().method == method
    twice = np.column_stack([X, X])
    with pytest.raises(tallfit.IllConditionedError):
        (Accumulator().update(twice, y) + Accumulator(method="cholesky").update(twice, y)).fit()


def test_merging_matches_columns_by_name(rng):
    X, y = ordinary(rng)
    frame = pd.DataFrame(X, columns=list("abc"))
    merged = Accumulator().update(frame[:90], y[:90]) + Accumulator().update(
        frame[90:][["c", "a", "b"]], y[90:]
    )
    assert_allclose(merged.fit().coef, tallfit.fit(X, y).coef)
    for other in (
        Accumulator().update(X, y),
        Accumulator(intercept=False),
        Accumulator().update(frame, X),
        3,
    ):
        with pytest.raises(tallfit.TallfitError):
            merged.merge(other)


@pytest.mark.parametrize("n", [10, 3000, 300_000])
def test_a_refused_chunk_is_named_and_changes_nothing(rng, method, n):
    X, y = ordinary(rng, n)
    accumulator = Accumulator(method=method).update(X, y).update(X, y)
    before, bad = pickle.dumps(accumulator), X.copy()
    bad[-1, 1] = np.nan
    with pytest.raises(tallfit.MissingValueError, match=f"chunk 2: .*row {n - 1}, column 'x2'"):
        accumulator.update(bad, y)
    for chunk in [(X[:, :2], y), (X, X), (X, y[1:]), (X, y, -np.ones(n)), (pd.DataFrame(X), y)]:
        with pytest.raises(tallfit.InputError, match="chunk 2"):
            accumulator.update(*chunk)
    accumulator.update(np.empty((0, 3)), []).update([], []).update(pd.DataFrame(), pd.Series())
    assert pickle.dumps(accumulator) == before
    with pytest.raises(
        tallfit.MissingValueError,
        match=rf"row {n - 1} of chunk 1 \(row {2 * n - 1} in all\), column 'x2'",
    ):
        tallfit.fit_chunks([(X, y), (bad, y)], method=method)


def test_a_refused_or_empty_first_chunk_fixes_nothing():
    accumulator = Accumulator().update(np.empty((0, 5)), [])
    with pytest.raises(tallfit.MissingValueError):
        accumulator.update([[np.nan, 1]], [1])
    with pytest.raises(tallfit.InputError, match="no rows yet"):
        accumulator.fit()
    assert accumulator.update([1, 2, 4], [1, 2, 3]).fit().names == ["Intercept", "x1"]


@pytest.mark.parametrize("chunks", [[], 5, [np.ones((4, 2))], [([1],) * 5]])
def test_bad_chunks(chunks):
    with pytest.raises(tallfit.TallfitError, match=r"chunk|no rows"):
        tallfit.fit_chunks(chunks)


def test_a_reader_that_refills_one_buffer(rng, method):
    X, y = ordinary(rng, 600_000)

    def reader():
        buffers = np.empty((200_000, 3)), np.empty(200_000)
        for buffers[0][:], buffers[1][:] in chunks_of(200_000, X, y):
            yield buffers

    fit, whole = tallfit.fit_chunks(reader, method=method), tallfit.fit(X, y)
    assert_allclose(fit.coef, whole.coef, rtol=1e-13)
    assert_allclose(fit.residuals(), whole.residuals(), atol=1e-12)
    assert_allclose(fit.robust("HAC", lags=3).stderr, whole.robust("HAC", lags=3).stderr)


def test_a_stream_holds_a_few_chunks(rng):
    tallfit.fit(*ordinary(rng, 50_000))
    tracemalloc.start()
    fit = tallfit.fit_chunks(
        (np.arange(150_000.0).reshape(-1, 3) % 11, np.arange(50_000.0) % 7) for _ in range(200)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.nobs == 10_000_000
    assert peak < 8e6


def test_progress(rng, capsys, monkeypatch):
    chunks = chunks_of(50, *ordinary(rng))
    monkeypatch.setattr(_progress, "DELAY_SECONDS", 0)
    for quiet in (False, None):  # the captured stream is no terminal
        tallfit.fit_chunks(chunks, progress=quiet)
        assert capsys.readouterr().err == ""
    tallfit.fit_chunks(chunks, progress=True)
    assert "200 rows" in capsys.readouterr().err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    tallfit.fit_chunks(chunks)
    assert "rows" in capsys.readouterr().err


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("columns", [["x3", "x1"], ["x1", "x2"], ["x4"]])
def test_select_equals_a_refit_on_the_same_rows(rng, method, intercept, columns):
    X, y = ordinary(rng, 2000, 4)
    X[7, 3], weights = np.nan, rng.uniform(0, 2, 2000)
    options = {"intercept": intercept, "weights": weights, "missing": "drop"}
    selected = tallfit.fit(X, y, method=method, **options).select(columns)
    narrow, y[7] = X[:, [int(name[1]) - 1 for name in columns]], np.nan
    refit = tallfit.fit(narrow, y, **options)
    assert selected.names == ["Intercept"] * intercept + columns
    assert_allclose(
        [*selected.coef, *selected.stderr, selected.aic],
        [*refit.coef, *refit.stderr, refit.aic],
        rtol=1e-11,
    )
    assert_allclose(selected.predict(narrow[:5]), refit.predict(narrow[:5]))


def test_select_reads_the_same_rows_later(rng):
    X, y = ordinary(rng, 500, 7)
    X[7, 3] = np.nan
    selected = (
        tallfit.fit(X, y, missing="drop").select([7, 2, 1, 5, 6, 3]).select(["x7", "x2", "x1"])
    )
    refit = tallfit.fit(np.delete(X, 7, axis=0)[:, [6, 1, 0]], np.delete(y, 7))
    assert_allclose(
        np.delete(selected.influence().dfbetas, 7, axis=0), refit.influence().dfbetas, atol=1e-12
    )
    assert_allclose(selected.robust("HC2").stderr, refit.robust("HC2").stderr)
    assert selected.select([]).coef == pytest.approx(np.delete(y, 7).mean())
    for wrong in (["x9"], [9], ["x1", "x1"]):
        with pytest.raises(tallfit.InputError):
            selected.select(wrong)


def test_select_can_revive_an_aliased_column(rng):
    X, y = ordinary(rng, 3000, 2)
    with pytest.warns(tallfit.RankWarning):
        fit = Accumulator().update(np.column_stack([X, X[:, 0] * 2]), y).fit()
    exact.assert_fit_keeps_promise(fit.select(["x2", "x3"]), exact.solve(X[:, ::-1] * [1, 2], y))


def test_on_gives_the_rows_back_in_any_order(rng, method):
    X, y = ordinary(rng, 3000)
    X[:, 0] += 1.7e9
    weights, order = rng.uniform(0, 2, 3000), rng.permutation(3000)
    expected = tallfit.fit(X, y, weights=weights).residuals()
    chunks = chunks_of(700, X, y, weights)
    for fit in (
        tallfit.fit_chunks(iter(chunks), method=method),
        sum(Accumulator(method=method).update(*c) for c in chunks).fit(),
    ):
        with pytest.raises(tallfit.NoRowsError, match=r"fit\.on\("):
            fit.influence()
        assert_allclose(fit.on(chunks).residuals(), expected, atol=1e-11)
        assert_allclose(
            fit.on(X[order], y[order], weights[order]).residuals(), expected[order], atol=1e-11
        )
        for rows in (X, X[:, [1]]):
            assert fit.select(["x2"]).on(
                rows, y, weights=weights
            ).leverage().sum() == pytest.approx(2)


def test_on_refuses_other_rows(rng):
    X, y = ordinary(rng, 3000)
    fit, nudged = Accumulator().update(X, y).fit(), X.copy()
    nudged[5, 1] += 1e-4
    for other in [
        (X[1:], y[1:]),
        (X, y[::-1]),
        (X[:, ::-1], y),
        (nudged, y),
        (X, y + 1),
        (X, y, np.full(3000, 2)),
    ]:
        with pytest.raises(tallfit.DataChangedError):
            fit.on(*other)
    with pytest.raises(tallfit.InputError, match="one-shot"):
        fit.on(iter([(X, y)]))
    with pytest.raises(tallfit.InputError, match="needs y"):
        fit.on(X)


@pytest.mark.filterwarnings("ignore::tallfit.RankWarning")
def test_on_accepts_a_column_that_is_constant_where_the_weight_is(rng):
    x, y = np.where(np.arange(2500) < 1250, 5.25, 4.75), rng.normal(size=2500)
    w = 0.94 ** np.arange(2500)[::-1]
    fit = tallfit.fit_chunks(iter(chunks_of(100, x, y, w)))
    assert_allclose(fit.on(x, y, w).residuals(), y - np.average(y, weights=w))


@pytest.mark.parametrize("rows", [slice(0, 5), 3])
def test_an_interrupt_just_after_the_kernel_adds_nothing(rng, monkeypatch, rows):
    X, y = ordinary(rng)
    accumulator = Accumulator().update(X, y).update(X[0], y[0]).update(X[1], y[1])
    before, add_rows = pickle.dumps(accumulator), first_pass.add_rows

    def interrupted(*arguments):  # where Python delivers a signal that came during the kernel
        add_rows(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(first_pass, "add_rows", interrupted)
    with pytest.raises(KeyboardInterrupt):
        accumulator.update(X[rows], y[rows])
    assert pickle.dumps(accumulator) == before
