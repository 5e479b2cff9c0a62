"""A row gets a prediction only if the fitted rows determine it."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import SMALL_X, SMALL_Y, ordinary, seeds, with_ones

import tallfit


def deficient(call, *arguments, **options):
    with pytest.warns(tallfit.RankWarning):
        return call(*arguments, **options)


def outside(call, *arguments, count, **options):
    with pytest.warns(tallfit.RankWarning, match=f"NaN for {count} of the rows") as caught:
        result = call(*arguments, **options)
    assert len(caught) == 1
    return result


def test_an_empty_cell(rng, stable_method):
    data = pd.DataFrame({"f": list("aab") * 9, "g": list("uvu") * 9, "y": rng.normal(size=27)})
    fit = deficient(tallfit.lm, "y ~ f * g", data, method=stable_method)
    new = pd.DataFrame({"f": ["a", "b", "a", "b", None], "g": list("uvvvu")})
    means = data.groupby(["f", "g"]).y.mean()
    expected = [means["a", "u"], np.nan, means["a", "v"], np.nan, np.nan]
    for rows in (new, [new[:2], new[2:]], pl.from_pandas(new).lazy()):
        assert_allclose(outside(fit.predict, rows, count=2), expected)
    for each in (fit.robust("HC1"), pickle.loads(pickle.dumps(fit))):
        interval = outside(each.predict_interval, new, "confidence", count=2)
        for values in interval.to_dict().values():
            assert_array_equal(np.isnan(values), np.isnan(expected))
    assert_allclose(fit.predict(data), fit.fitted())


@pytest.mark.parametrize("constant", [0, 5, 1.7e9, 1e-200])
def test_a_column_that_was_constant(stable_method, constant):
    X = np.column_stack([SMALL_X, np.full(6, constant)])
    fit = deficient(tallfit.fit, X, SMALL_Y, method=stable_method)
    moved = constant * (1 + 1e-9) or 1e-30
    line = np.polyval(np.polyfit(SMALL_X, SMALL_Y, 1), 1e6)
    assert_allclose(outside(fit.predict, [[1e6, constant], [2, moved]], count=1), [line, np.nan])
    assert_allclose(fit.select(["x1"]).predict([[1e6]]), line)  # the remedy


@given(
    seeds,
    st.sampled_from(["f4", "f8"]),
    st.sampled_from([0, 100]),
    st.sampled_from([4, 30, 3000]),
    st.booleans(),
    st.sampled_from([None, 1, 1e-30]),
    st.sampled_from(["auto", "compensated", "qr"]),
)
def test_rows_that_keep_the_relations_predict_and_no_others(
    seed, dtype, offset, n, intercept, weight, method
):
    rng = np.random.default_rng(seed)
    mix, units = rng.normal(size=(3, 6)), 10.0 ** rng.uniform(-5, 5, 6)
    mix[:, :3] = np.eye(3)

    def rows(count, reach=1):
        return (offset + reach * rng.normal(size=(count, 3))) @ mix * units

    X, weights = rows(n + 2).astype(dtype), weight and weight * 10 ** rng.uniform(-2, 2, n + 2)
    Y = rng.normal(size=(n + 2, 2))
    fit = deficient(tallfit.fit, X, Y, intercept=intercept, weights=weights, method=method)
    far = rows(200, 5 if dtype == "f4" else 1000)
    for like in (X, rows(200).astype(dtype), far.astype(dtype), rows(200).astype("f4")):
        assert np.isfinite(fit.predict(like)).all()
    broken = rows(3)
    broken[range(3), range(3, 6)] += units[3:] * (3 if dtype == "f4" else 1e-6)
    assert np.isnan(outside(fit.predict, broken, count=3)).all()


def test_more_columns_than_rows(rng):
    X, y = ordinary(rng, 20, 50)
    fit = deficient(tallfit.fit, X, y)
    new = np.vstack([X[:2].mean(axis=0), 2 * X[0]])
    assert_allclose(outside(fit.predict, new, count=1), [y[:2].mean(), np.nan])


def test_a_weightless_row_outside_the_span_has_no_fitted_value():
    X = np.column_stack([SMALL_X, [0, 0, 0, 0, 1, 0]])
    weights, line = [1, 1, 1, 1, 0, 0], np.polyval(np.polyfit(SMALL_X[:4], SMALL_Y[:4], 1), SMALL_X)
    line[4] = np.nan
    for fit in (
        deficient(tallfit.fit, X, SMALL_Y, weights=weights),
        deficient(deficient(tallfit.fit, X[:, [1, 1, 0]], SMALL_Y, weights=weights).select, [3, 2]),
        deficient(tallfit.fit_groups, X, SMALL_Y, np.zeros(6), weights=weights),
        deficient(tallfit.fit_each, X, SMALL_Y, weights=weights),
    ):
        assert_allclose(outside(fit.fitted, count=1), line)
        assert_allclose(outside(fit.residuals, count=1), SMALL_Y - line)


@pytest.mark.parametrize("lag", [1, 3])
@pytest.mark.parametrize("window", [12, None])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_window_does_not_predict_what_it_has_not_seen(rng, lag, window, intercept):
    n, groups = 400, np.arange(400) % 2
    x, events = rng.normal(size=n), (rng.random((n, 2)) < 0.03) * 1.0
    events[:40] = 0
    X, y = np.column_stack([x, events, x / 3 + events[:, 0]]), rng.normal(size=n)
    fits = deficient(tallfit.fit_rolling, X, y, window, groups=groups, intercept=intercept)
    A, expected, count = with_ones(X) if intercept else X, np.full(n, np.nan), 0
    for row in range(2 * lag, n):
        rows = np.arange(row % 2, row - 2 * lag + 1, 2)[-(window or n) :]
        if not fits.rank[rows[-1]]:
            continue
        if np.linalg.matrix_rank(A[[*rows, row]], 1e-9) > np.linalg.matrix_rank(A[rows], 1e-9):
            count += 1
        else:
            expected[row] = A[row] @ np.linalg.lstsq(A[rows], y[rows], rcond=1e-10)[0]
    assert_allclose(outside(fits.fitted, lag, count=count), expected)
    assert np.isfinite(fits.fitted()[fits.rank > 0]).all()


WEIGHTED = pd.DataFrame({"x": SMALL_X, "y": SMALL_Y, "w": np.array([1, 2, 1, 4, 1, 3]) / 100})


def test_a_prediction_interval_takes_the_weight_column_from_the_new_table(table, method):
    fit, new = tallfit.lm("y ~ x", WEIGHTED, weights="w", method=method), {"x": [4.0] * 3}
    by_values = tallfit.fit(WEIGHTED[["x"]], WEIGHTED.y, weights=WEIGHTED.w, method=method)
    weights = [0.04, np.nan, 0.0]
    for interval in (
        fit.predict_interval(table(new | {"w": weights})),
        fit.predict_interval([table(new | {"w": weights})]),
        fit.select(["x"]).predict_interval(table(new | {"v": weights}), weights="v"),
        by_values.predict_interval(table(new | {"v": weights}), weights="v"),
    ):
        assert_allclose(interval.lower, [3.3424471, np.nan, -np.inf], atol=1e-7)
        assert_allclose(interval.upper, [4.4791162, np.nan, np.inf], atol=1e-7)
    assert_allclose(fit.predict_interval(table(new), weights=0.04).lower, 3.3424471, atol=1e-7)


@pytest.mark.parametrize("weights", [WEIGHTED.w.to_numpy(), [2, 0.5] * 3, [0.5, 1.5] * 3])
def test_a_weighted_fit_gives_no_prediction_interval_without_weights(weights):
    for fit in (
        tallfit.fit({"x": SMALL_X}, SMALL_Y, weights=weights),
        tallfit.lm("y ~ x", WEIGHTED.assign(w=weights), weights="w"),
        tallfit.Accumulator().update({"x": SMALL_X}, SMALL_Y, weights).fit(),
    ):
        with pytest.raises(tallfit.InputError, match="weighted"):
            fit.predict_interval({"x": [4]})
        assert np.isfinite(fit.predict_interval({"x": [4]}, "confidence").upper)
        assert "weighted" in fit.summary()
    assert "weighted" not in tallfit.fit(SMALL_X, SMALL_Y).summary()
