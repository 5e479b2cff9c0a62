"""A wide State is solved in float64 only where that gives what double-double gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import conditioned, seeds

import tallfit
from tallfit._engine.linalg import wide_solve
from tallfit._estimators.ols import least_squares


def both_ways(X, y, intercept=True):
    """Whether float64 was used, the Estimate, and that of double-double."""
    state, used, solve = tallfit.Accumulator().update(X, y)._state, [], wide_solve.solve_plainly
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wide_solve, "solve_plainly", lambda *a: used.append(solve(*a)) or used[0])
        estimate = least_squares(state, intercept)
        patch.setattr(wide_solve, "solve_plainly", lambda *_: False)
        return used[0], estimate, least_squares(state, intercept)


@given(
    seeds,
    st.integers(72, 330),
    st.sampled_from([1, 10, 40, 100, 300]),
    st.integers(0, 2),
    st.booleans(),
)
def test_it_keeps_the_promise(seed, p, cond, shape, intercept):
    rng = np.random.default_rng(seed)
    X = conditioned(rng, 3 * p, p, cond if shape == 0 else 1)
    if shape:
        X[:, -1] = X[:, -1] / cond + X[:, 1 : (2 if shape == 1 else p - 1)].sum(axis=1)
    X = (X + rng.choice([0, 1e6 if intercept else 0.3]) * rng.normal(size=p)) * 10 ** rng.uniform(
        -90, 90, p
    )
    y = X @ (1 / X.std(axis=0))[:, None] + rng.choice([1, 1e-6]) * rng.normal(size=(3 * p, 3))
    _, ours, truth = both_ways(X, y, intercept)
    assert_allclose(ours.unit_stderr, truth.unit_stderr, 1e-12)
    assert_allclose(ours.sigma, truth.sigma, 1e-12)
    assert_allclose(ours.explained_norm, truth.explained_norm, 1e-12)
    assert np.all(np.abs(ours.coef - truth.coef) <= 1e-13 * (abs(truth.coef) + truth.unit_stderr))
    effects = truth.basis.effects
    assert_allclose(ours.basis.effects, effects, atol=1e-12 * np.abs(effects).max())


@pytest.mark.parametrize(
    ("case", "is_plain"), [("easy", True), ("weak", False), ("exact", False), ("rounded", False)]
)
def test_which_way_is_taken(rng, case, is_plain):
    X, y = rng.normal(size=(600, 200)), rng.normal(size=600)
    if case == "weak":
        X[:, 150] = X[:, 150] / 30 + X[:, :150].sum(axis=1)
    elif case == "exact":
        y = X.sum(axis=1)
    elif case == "rounded":
        X[:, 7] += 1e15
    used, ours, truth = both_ways(X, y)
    assert used == is_plain
    assert_array_equal(np.isnan(ours.coef), np.isnan(truth.coef))


@pytest.mark.parametrize("gap", [0.017, 0.04, 0.07])
def test_a_close_pair_of_columns_keeps_its_errors_wherever_it_stands(gap):
    for seed in range(60, 100):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(300, 130)), rng.normal(size=300)
        X[:, 50] = X[:, 44] + gap * X[:, 50]
        _, ours, truth = both_ways(X, y)
        assert_allclose(ours.unit_stderr, truth.unit_stderr, 5e-13)


@pytest.mark.parametrize("constant", ["none", "a column", "dummies", "nearly"])
def test_without_an_intercept_it_knows_whether_the_columns_span_a_constant(rng, constant):
    X, y = rng.normal(size=(500, 150)) + 0.1, rng.normal(size=(500, 2)) + 3
    if constant == "dummies":
        X[:, 100:104] = np.eye(4)[np.arange(500) % 4]
    elif constant != "none":
        X[:, 70] = 0.3 + (constant == "nearly") * 1e-11 * X[:, 70]
    used, ours, truth = both_ways(X, y, False)
    assert used
    assert ours.centred == truth.centred == (constant in ("a column", "dummies"))
    assert_allclose(ours.explained_norm, truth.explained_norm, 1e-12)
    for form in ("residual_form", "whitener", "constant"):
        assert_allclose(getattr(ours.basis, form), getattr(truth.basis, form), atol=1e-12)
    if ours.centred:
        assert_array_equal(ours.basis.makes_constant(), truth.basis.makes_constant())
