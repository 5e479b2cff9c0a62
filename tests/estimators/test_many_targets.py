"""Groups, windows and fit_each with many targets."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from members import assert_member_equals_fit, assert_results_alike, quietly, roughened
from numpy.testing import assert_allclose, assert_array_equal
from problems import hard_problems, ordinary, seeds

import tallfit


def with_gaps(rng, y, m):
    """Targets of which some share their gaps, some have their own, and one has no rows."""
    Y = y[:, None] * rng.uniform(1, 2, m) + y.std() * 1e-3 * rng.normal(size=(len(y), m))
    Y[np.ix_(rng.random(len(y)) < 0.2, rng.random(m) < 0.4)] = np.nan
    Y[:, 1::5][rng.random(Y[:, 1::5].shape) < 0.05] = np.nan
    Y[:, 2:3] = np.nan
    return Y


@quietly
@given(
    hard_problems(rows=(40, 300, 3000), magnitudes=(0, 8)),
    seeds,
    st.sampled_from([2, 7, 9, 40, 130]),
    st.booleans(),
)
def test_each_target_of_each_group_and_window_equals_fit(problem, seed, m, has_gaps):
    rng, X, y, options = roughened(problem, seed)
    Y = with_gaps(rng, problem.y, m) if has_gaps else y[:, None] * rng.uniform(1, 2, m)
    groups, window, weights = rng.integers(0, 3, len(y)), int(rng.choice([9, 70])), problem.weights
    by_group = tallfit.fit_groups(X, Y, groups, weights=weights, **options)
    rolling = tallfit.fit_rolling(
        X, Y, window, min_rows=1, groups=groups, weights=weights, **options
    )
    assert by_group.coef.shape == by_group.aliased.shape == (3, len(by_group.names), m)
    for target, row in zip(
        [m - 1, *rng.integers(m, size=2)], rng.integers(len(y), size=3), strict=True
    ):
        rows = np.flatnonzero(groups == groups[row])
        assert_member_equals_fit(
            by_group, groups[row], X, Y[:, target], weights, rows, options, target
        )
        rows = rows[rows <= row][-window:]
        assert_member_equals_fit(rolling, row, X, Y[:, target], weights, rows, options, target)


@quietly
@pytest.mark.parametrize("m", [2, 3, 21, 250])
@pytest.mark.parametrize("holder", [np.ascontiguousarray, np.asfortranarray, pd.DataFrame])
def test_many_targets_are_each_as_if_alone(rng, m, holder):
    X, y = ordinary(rng, 203, 2)
    Y, groups, weights = with_gaps(rng, y, m), rng.integers(0, 4, 203), rng.integers(0, 4, 203)
    X[groups == 3, 0] = np.where(weights[groups == 3] > 0, 1.5, 2.5)
    options = {"weights": weights, "missing": "drop"}
    for call, lag in [
        (lambda Y: tallfit.fit_groups(X, Y, groups, **options), 0),
        (lambda Y: tallfit.fit_rolling(X, Y, 20, groups=groups, **options), 1),
        (lambda Y: tallfit.fit_rolling(X, Y, None, halflife=9, **options), 2),
    ]:
        fits = call(holder(Y))
        for target in {0, m // 2, m - 1, min(2, m - 1)}:
            alone = call(Y[:, target])
            for name in [
                "coef",
                "stderr",
                "pvalues",
                "r2",
                "adj_r2",
                "rss",
                "nobs",
                "rank",
                "df_resid",
                "aliased",
            ]:
                assert_allclose(
                    getattr(fits, name)[..., target],
                    getattr(alone, name),
                    1e-9,
                    1e-12,
                    err_msg=name,
                )
            assert_allclose(fits.conf_int()[..., target], alone.conf_int(), 1e-9)
            assert_allclose(fits.residuals(lag)[:, target], alone.residuals(lag), atol=1e-10)
            assert_allclose(fits.fitted(lag)[:, target], alone.fitted(lag), atol=1e-10)


def test_the_tables_have_a_row_for_each_target(rng):
    X, Y = rng.normal(size=(60, 1)), pd.DataFrame(rng.normal(size=(60, 2)), columns=["u", "v"])
    Y.loc[0, "v"] = np.nan
    fits = tallfit.fit_groups(X, Y, ["a", "b", "c"] * 20, missing="drop")
    table = pd.DataFrame(fits.to_dict(level=0.9)).set_index(["key", "target", "term"])
    member = fits.member("b", "v")
    assert list(table) == ["coef", "stderr", "tvalue", "pvalue", "lower", "upper"]
    assert_allclose(table.loc["b", "v"], pd.DataFrame(member.to_dict(0.9)).iloc[:, 1:])
    assert_allclose(table.loc["b", "v"][["lower", "upper"]], member.conf_int(0.9))
    whole = pl.DataFrame(fits.statistics())
    assert whole.columns == ["key", "target", "nobs", "df_resid", "r2", "sigma"]
    assert whole["nobs"].to_list() == [20, 19, 20, 20, 20, 20]
    assert whole.row(3) == pytest.approx(("b", "v", 20, 18, member.r2, member.sigma))
    with pytest.raises(tallfit.InputError, match=r"member\(key, target\)"):
        fits.member("b")


@pytest.mark.parametrize("column", ["X", "y"])
def test_an_infinity_is_refused_if_any_target_uses_its_row(rng, column):
    X, Y = rng.normal(size=(40, 1)), rng.normal(size=(40, 3))
    Y[7, 0], (X if column == "X" else Y[:, 2:])[7] = np.nan, np.inf
    for call in (
        lambda: tallfit.fit_groups(X, Y, [0] * 40, missing="drop"),
        lambda: tallfit.fit_rolling(X, Y, 9, missing="drop"),
        lambda: tallfit.fit_each(X, Y),
    ):
        with pytest.raises(tallfit.InputError, match=r"infinite value in row 7, column '(x1|y3)'"):
            call()


@quietly
@given(hard_problems(rows=(70, 700, 2100)), seeds, st.sampled_from([0.01, 0.03, 0.07]))
def test_targets_that_share_only_sums_keep_the_promise(problem, seed, share):
    rng, X, _, options = roughened(problem, seed)
    X, n = X if seed % 2 else problem.X, len(X)
    size = np.abs(problem.y - problem.y[0]).max()
    Y = problem.y[:, None] + size * np.geomspace(1, 1e-4, 37) * rng.normal(size=(n, 37))
    Y[rng.random(Y.shape) < share] = Y[:20, 5] = np.nan
    Y[X[:, 0] > np.median(problem.X[:, 0]), 6] = np.nan
    fits = tallfit.fit_each(X, Y, weights=problem.weights, **options)
    for member in (0, 5, 6, 12, 18, 36):
        assert_member_equals_fit(
            fits, member, X, Y[:, member], problem.weights, np.arange(n), options
        )


def test_gaps_that_hide_all_of_a_dummy_leave_it_aliased(rng):
    X, Y = np.column_stack([rng.normal(size=500), np.arange(500) < 3]), rng.normal(size=(500, 20))
    Y[np.arange(20), np.arange(20)] = Y[:3, 4] = np.nan
    with pytest.warns(tallfit.RankWarning, match="1 of 20 targets"):
        fits = tallfit.fit_each(X, Y)
    assert np.argwhere(fits.aliased).tolist() == [[4, 2]]
    assert_results_alike(fits, 4, fits.member(4))
    assert_allclose(fits.residuals()[:, 9], fits.member(9).residuals(), atol=1e-13)


@pytest.mark.parametrize("holder", [np.ascontiguousarray, np.asfortranarray, pl.DataFrame])
def test_ordinary_targets_with_gaps_are_not_summed_one_by_one(rng, holder, monkeypatch):
    from tallfit._estimators.many import targets

    X, Y = rng.normal(size=(1000, 5)) + 1e6, rng.normal(size=(1000, 600)) + 50
    Y[rng.random(Y.shape) < 0.02] = np.nan
    monkeypatch.delattr(targets, "_fit_singly")
    fits, alone = (tallfit.fit_each(X, holder(Y), threads=threads) for threads in (2, 1))
    assert_array_equal(fits.stderr, alone.stderr)
    assert_results_alike(fits, 599, tallfit.fit(X, Y[:, 599], missing="drop"), 1e-11)
