"""The promise of accuracy, on graphs and columns that are hard for an iterative solve."""

import warnings

import exact
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from panels import poorly_connected, with_values, within_exactly
from problems import conditioned, output_of, posix_only, python

import tallfit
from tallfit._engine.effects import level_solver

SHAPES = ["ring", "path", "bridge", "few movers", "wide groups"]
needs_extended = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="the reference needs extended precision"
)


def assert_promise(panel, method="auto"):
    left, fit = within_exactly(panel), panel.fit(singletons="keep", method=method)
    X, y = left[:, :-1], left[:, -1]
    truth = exact.solve(X, y, panel.weights, intercept=False)
    coef = np.array(truth.coef, float)
    assert np.linalg.norm((fit.coef - coef) * truth.norms) < 1e-12 * np.linalg.norm(
        coef * truth.norms
    )
    assert_allclose(fit.stderr / fit.sigma, truth.stderr / truth.sigma, rtol=1e-12)
    assert_allclose(np.sqrt(fit.rss), truth.residual_norm, rtol=1e-12)
    residuals = y - X @ coef
    assert np.abs(fit.residuals() - residuals).max() < 1e-7 * residuals.std()


@needs_extended
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("extra", ["plain", "weighted", "years"])
def test_poorly_connected_graphs(rng, shape, extra):
    effects = poorly_connected(rng, shape)
    n = len(effects[0])
    effects += (np.arange(n) % 5,) * (extra == "years")
    weights = 10 ** rng.uniform(-1.5, 1.5, n) if extra == "weighted" else None
    assert_promise(with_values(rng, effects, 2, weights))


@needs_extended
@pytest.mark.parametrize("shape", ["ring", "few movers"])
def test_columns_that_nearly_cancel_and_that_the_effects_nearly_explain(rng, shape, exact_method):
    panel = with_values(rng, poorly_connected(rng, shape, 2500), 3)
    n, (worker, firm) = len(panel.y), panel.effects
    explained = rng.normal(size=(n, 4))[worker] + rng.normal(size=(n, 4))[firm]
    own = conditioned(rng, n, 3, 100)
    y = own @ [1, 2, 3] + 0.01 * rng.normal(size=n)
    assert_promise(
        panel._replace(X=own + 1e3 * explained[:, :3], y=y + 100 * explained[:, 3]), exact_method
    )


def test_a_column_that_keeps_a_millionth_of_its_spread(rng):
    """Whole numbers, so that adding the effects is exact."""
    worker, firm = effects = poorly_connected(rng, "few movers")
    X, y = rng.integers(-99, 99, (len(worker), 2)), rng.integers(-99, 99, len(worker))
    effect = rng.integers(10**8, size=len(y))[worker] + rng.integers(10**8, size=len(y))[firm]
    y += X.sum(axis=1)
    truth = tallfit.fit(X, y, absorb=effects)
    fit = tallfit.fit(X + effect[:, None] * [1, -1], y + effect + 10**13, absorb=effects)
    assert_allclose([fit.coef, fit.stderr], [truth.coef, truth.stderr], rtol=1e-12)
    assert_allclose(fit.residuals(), truth.residuals(), atol=1e-7 * truth.sigma)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_column_that_the_effects_explain_is_aliased_at_any_scale(rng, shape, unit):
    panel = with_values(rng, poorly_connected(rng, shape))
    (worker, firm), n = panel.effects, len(panel.y)
    explained = (rng.normal(size=n)[worker] + rng.normal(size=n)[firm]) * unit
    X = np.column_stack([explained, panel.X, explained / unit - panel.X[:, 0], np.full(n, 0.1)])
    with pytest.warns(tallfit.RankWarning):
        fit = panel._replace(X=X).fit()
    assert_array_equal(fit.aliased, [True, False, False, True, True])
    assert_allclose(fit.tvalues[1:3], panel.fit().tvalues, rtol=1e-11)


def test_float32_rounding_is_not_taken_for_a_column(rng):
    panel = with_values(rng, poorly_connected(rng, "ring"))
    explained = sum(rng.normal(size=len(panel.y))[each] for each in panel.effects)
    with pytest.warns(tallfit.RankWarning, match="x3"):
        panel._replace(X=np.column_stack([panel.X, explained]).astype(np.float32)).fit()


@pytest.mark.parametrize("unit", [1e-170, 1e-6, 1e170])
def test_units_change_no_t_value(rng, unit):
    panel = with_values(rng, poorly_connected(rng, "few movers"))
    expected = panel.fit().tvalues
    assert_allclose(
        panel._replace(X=panel.X * unit, y=panel.y * unit).fit().tvalues, expected, 1e-11
    )
    assert_allclose(panel._replace(X=panel.X * [unit, 1]).fit().tvalues, expected, 1e-11)
    heavy = panel._replace(weights=np.full(len(panel.y), unit))
    assert_allclose(heavy.fit().tvalues, expected, 1e-11)


@pytest.mark.parametrize("shape", ["ring", "bridge"])
def test_an_exact_fit_is_seen_as_one(rng, shape):
    panel = with_values(rng, poorly_connected(rng, shape))
    explained = sum(rng.normal(size=len(panel.y))[each] for each in panel.effects)
    fit = panel._replace(y=0.3 * panel.X[:, 0] + explained + 1e3).fit()
    assert_array_equal(fit.pvalues, [0, np.nan])
    only_effects = panel._replace(y=explained).fit()
    assert np.isnan([*only_effects.pvalues, only_effects.r2_within]).all()


def test_age_period_and_cohort_have_a_null_vector_that_no_pair_shows(rng):
    age, period = rng.integers(120, size=9000), rng.integers(130, size=9000)
    panel = with_values(rng, (age, period, period - age + 120))
    assert_allclose(panel.fit(singletons="keep").coef, panel.with_dummies().coef[-2:], rtol=1e-11)


def test_a_solve_that_fails_raises(rng, monkeypatch):
    monkeypatch.setattr(level_solver, "_MOST_ITERATIONS", 2)
    with pytest.raises(tallfit.ConvergenceError, match=r"'x1'.* did not converge"):
        with_values(rng, poorly_connected(rng, "path")).fit()


@pytest.mark.parametrize("p", [1, 10])
@pytest.mark.parametrize("shape", ["ring", "bridge"])
def test_the_thread_count_changes_no_bit(rng, shape, p):
    panel = with_values(rng, poorly_connected(rng, shape, 120_000), p)
    with warnings.catch_warnings(action="error"):
        first, *others = (panel.fit(threads=threads) for threads in (1, 2, 5))
    for other in others:
        assert_array_equal(other.stderr, first.stderr)
        assert_array_equal(other.effects()["effect2"].values, first.effects()["effect2"].values)


def test_a_solve_shows_its_progress(rng, capsys):
    with_values(rng, poorly_connected(rng, "ring")).fit(progress=True)
    assert " iterations" in capsys.readouterr().err


@posix_only
@pytest.mark.parametrize("p", [1, 12])
def test_ctrl_c_stops_a_solve(p):
    code = f"""
        import os, signal, threading
        import numpy as np
        from panels import poorly_connected, with_values
        from tallfit._engine.effects import level_solver
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        level_solver._FEW_LEVELS, level_solver._MOST_ITERATIONS = 10**9, 10**9
        with_values(rng, poorly_connected(rng, "path", 300), {p}).fit()
        panel = with_values(rng, poorly_connected(rng, "path", 200_000), {p})
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            panel.fit()
        except KeyboardInterrupt:
            print("stopped")
    """
    assert output_of(python(code)) == "stopped"


@pytest.mark.parametrize("weight", [1e-3, 1e-5, 1e-7, 1e-8])
@pytest.mark.parametrize("firms", [20, 150])
def test_a_light_row_that_joins_two_halves_is_fitted_exactly(rng, weight, firms):
    for _ in range(5):
        worker = np.arange(10_000) // 5
        firm = rng.integers(firms, size=10_000) + firms * (worker >= 1000)
        firm[0], weights = 2 * firms - 1, np.append(weight, np.ones(9999))
        assert abs(with_values(rng, (worker, firm), 1, weights).fit().residuals()[0]) < 1e-7


@pytest.mark.parametrize("decades", [3, 6, 8])
def test_a_tree_with_widely_spread_weights(rng, decades):
    """On a tree, two effects span what one for each cell does."""
    for _ in range(4):
        worker, firm = poorly_connected(rng, "path", 2000)
        panel = with_values(rng, (worker, firm), 1, 10 ** (decades * rng.random(10_000)))
        by_cell = (
            panel._replace(effects=(worker * 10_000 + firm,)).fit(singletons="keep").residuals()
        )
        assert_allclose(panel.fit(singletons="keep").residuals(), by_cell, 0, 1e-7 * by_cell.std())
