"""A column's precision belongs to its values, whatever they pass through."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tallfit
from tallfit.sklearn import LinearRegression

pytestmark = pytest.mark.filterwarnings("ignore::tallfit.RankWarning")


def shares(rng, concentration=1, dtype="f4", n=600):
    columns = rng.dirichlet([concentration] * 3, n).astype(dtype).T
    return dict(zip("abc", columns, strict=True)) | {
        "z": rng.normal(size=n),
        "y": rng.normal(size=n),
    }


@pytest.mark.parametrize("concentration", [1, 10_000])
@pytest.mark.parametrize(
    "terms",
    [
        "center({})",
        "scale({})",
        "poly({}, 1)",
        "I(100 * {})",
        "I({} - 1 / 3)",
        "2:{}",
        "z + z:{}",
        "z + center({}):z",
        "C(z > 0) * {}",
        "np.log(np.exp({}))",
    ],
)
def test_float32_shares_are_aliased_under_any_term(rng, table, stable_method, concentration, terms):
    data = table(shares(rng, concentration))
    formula, without_c = (f"y ~ {' + '.join(map(terms.format, each))}" for each in ("abc", "ab"))
    expected = tallfit.lm(without_c, data)
    for each in (data, [data[:250], data[250:]]):
        fit = tallfit.lm(formula, each, method=stable_method)
        assert fit.rank == expected.rank == len(expected.names)
        assert_allclose(fit.coef[~fit.aliased], expected.coef, rtol=1e-8)
        assert_allclose(fit.predict(data), expected.fitted(), rtol=1e-6)


@pytest.mark.parametrize("term", ["I({0} - {0}.mean())", "{}.fillna(0)", "double({})"])
def test_so_they_are_under_terms_that_need_the_whole_table(rng, term):
    def double(values):
        return 2 * values.astype(float)

    fit = tallfit.lm(f"y ~ {' + '.join(map(term.format, 'abc'))}", shares(rng, 10_000))
    assert fit.aliased.tolist() == [False, False, False, True]


def test_centring_does_not_hide_float64s_rounding(rng):
    seconds = 1.7e9 + 100 * rng.random(200)
    data = {"seconds": seconds, "hours": seconds / 3600, "y": rng.normal(size=200)}
    assert tallfit.lm("y ~ center(seconds) + scale(hours)", data).aliased.tolist() == [0, 0, 1]


def test_a_threshold_at_a_float32_value_is_not_rounding(rng):
    k = np.where(rng.random(300) < 0.8, 0.5, rng.random(300)).astype("f4")
    fit = tallfit.lm("y ~ k + I(k * (k <= 0.5)) + np.floor(2 * k)", {"k": k, "y": rng.random(300)})
    assert fit.rank == 4


HOLDERS = {
    "array": lambda column: column,
    "masked": lambda column: np.ma.masked_greater(column, 0.9),
    "big-endian": lambda column: column.astype(column.dtype.newbyteorder(">")),
    "pandas": pd.Series,
    "arrow": pa.array,
    "chunked": lambda column: pa.chunked_array([column[:7], column[7:]]),
    "arrow with nulls": lambda column: pa.array(column, mask=column > 0.9),
    "arrow in pandas": lambda column: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(column))),
    "nullable": lambda column: pd.Series(column, dtype="Float32").mask(column > 0.9),
    "polars with nulls": lambda column: pl.Series(column).scatter(3, None),
}


@pytest.mark.parametrize(
    ("holder", "dtype"),
    [*((each, "f4") for each in HOLDERS), *((each, "f2") for each in [*HOLDERS][:8])],
)
def test_shares_are_aliased_in_any_container_and_entry_point(rng, holder, dtype):
    data = shares(rng, dtype=dtype)
    X, y = {name: HOLDERS[holder](data[name]) for name in "abc"} | {"z": data["z"]}, data["y"]
    expected, drop = [False, False, False, True, False], {"missing": "drop"}
    assert tallfit.fit(X, y, **drop).aliased.tolist() == expected
    assert tallfit.lm("y ~ center(a) + b + I(3 * c) + z", X | {"y": y}).aliased.tolist() == expected
    assert tallfit.fit_groups(X, y, np.arange(600) % 2, **drop).aliased.tolist() == [expected] * 2
    assert tallfit.fit_each(X, y).aliased.tolist() == [expected]
    assert tallfit.fit_rolling(X, y, 50, **drop).aliased[-1].tolist() == expected


def test_a_mixed_frame_keeps_its_precision_through_the_estimator(rng, table):
    data = shares(rng)
    y = data.pop("y")
    estimator = LinearRegression().fit(table(data), y)
    assert estimator.rank_ == 3
    assert np.abs(estimator.coef_).max() < 1


def test_wide_float16_keeps_its_real_columns(rng):
    X = rng.normal(size=(1500, 30)) @ rng.normal(size=(30, 600)) + rng.normal(size=(1500, 600)) / 9
    assert tallfit.fit(X.astype("f2"), rng.normal(size=1500)).rank == 601


@pytest.mark.parametrize("n", [60, 5000])
def test_float32_whole_numbers_are_exact(rng, stable_method, n):
    year, y = rng.integers(1990, 2021, n), rng.normal(size=n)
    powers = (year[:, None] % 5 + 250) ** np.arange(1, 4)

    def fits(dtype):
        data = {"year": year.astype(dtype), "y": y, "same": year.astype(dtype)}
        X, options = powers.astype(dtype), {"method": stable_method}
        return [
            tallfit.lm("y ~ year + I(year**2) + I(year**3)", data, **options).coef,
            tallfit.lm("y ~ year + year:same + year:same:I(year)", data, **options).coef,
            tallfit.fit(X, y, **options).coef,
            tallfit.fit_groups(X, y, np.arange(n) % 2).coef,
            tallfit.fit_rolling(X, y, 50).coef[-5:],
        ]

    for narrow, wide in zip(fits("f4"), fits("f8"), strict=True):
        assert np.isfinite(narrow).all()
        assert_array_equal(narrow, wide)


@pytest.mark.parametrize(("dtype", "limit"), [("f4", 2**24), ("f2", 2**11)])
def test_whole_numbers_are_exact_only_up_to_the_types_limit(rng, dtype, limit):
    y, steps = rng.normal(size=100), np.arange(100) % 2
    assert tallfit.fit((limit - steps).astype(dtype), y).rank == 2
    assert tallfit.fit((limit + 2 * steps).astype(dtype), y).rank == 1


@pytest.mark.parametrize("unusable", ["missing", "weightless"])
def test_rows_that_are_not_used_lend_no_rounding(rng, stable_method, unusable):
    X, y = 1e4 + rng.random((200, 2)) / 1e4, rng.normal(size=200)
    narrow = rng.random((5, 2), "f4")
    extra = (narrow, np.full(5, np.nan)) if unusable == "missing" else (narrow, y[:5], np.zeros(5))
    fit = tallfit.fit_chunks([extra, (X, y), extra], missing="drop", method=stable_method)
    assert_allclose(fit.coef, tallfit.fit(X, y).coef, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize(
    "test",
    [
        "k <= 0.1",
        "k == 0.7",
        "np.greater(k, 0.3)",
        "2 * k >= 1.4",
        "np.where(k > 0.1, 1, 0)",
        "np.floor(k * 10)",
        "k // 0.1",
    ],
)
def test_a_test_of_a_narrow_column_picks_numpys_rows(dtype, test):
    k = (np.arange(30) % 10 / 10).astype(dtype)
    fit = tallfit.lm(f"I({test}) ~ 1", {"k": k})
    assert_allclose(fit.fitted() + fit.residuals(), eval(test), atol=1e-12)


def test_smooth_terms_of_float32_are_computed_in_float64(rng):
    x, y = (50 + 50 * rng.random(99)).astype("f4"), rng.normal(size=99)
    fits = [tallfit.lm("y ~ np.exp(x) + I(x**2 / 3)", {"x": x.astype(t), "y": y}) for t in "fd"]
    assert_array_equal(fits[0].coef, fits[1].coef)
