"""What becomes a factor, and with which levels."""

import datetime
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from problems import SMALL_X, SMALL_Y

import tallfit


def with_response(values):
    return {"v": list(values) * 2, "y": np.random.default_rng(0).normal(size=2 * len(values))}


@pytest.mark.parametrize(
    ("values", "telling"),
    [
        ([f"{i}.1" for i in range(21)], "0.1"),
        ([f"{i},5" for i in range(1500)], "0,5"),
        ([f"${i},000" for i in range(30)], "$0,000"),
        ([*map(str, range(-1, 25))], "-1"),
        ([*map(str, range(25)), "<5"], "<5"),
        (["39.1", "40", "NA"], "NA"),
        (["130", "165", "150", "?"], "?"),
        (["1.5", "2", ""], ""),
        ([f"2020-01-{day:02}" for day in range(1, 22)], "2020-01-01"),
        (["2020-01-01 10:00:00", "2020-01-01T11:00Z", "n/a"], "n/a"),
    ],
)
def test_numbers_and_dates_as_text_are_refused(table, values, telling):
    data = table(with_response(values))
    message = rf"v is text.* holds {re.escape(repr(telling))}\. (Convert|Parse).*C\(v\)"
    for each in (data, [data[: len(data) // 3], data[len(data) // 3 :]]):
        with pytest.raises(tallfit.FormulaError, match=message):
            tallfit.lm("y ~ v", each)
    if len(values) < 100:
        assert tallfit.lm("y ~ C(v)", data).rank == len(values)


def test_numbers_beside_a_marker_in_an_object_column_are_refused():
    with pytest.raises(tallfit.FormulaError, match=r"holds '\?'"):
        tallfit.lm("y ~ v", pd.DataFrame(with_response([1.5, 2.5, "?"])))


@pytest.mark.parametrize(
    "values",
    [[f"{i:05}" for i in range(50)], ["1", "2", "3+"], ["0.5", "1.0"], ["yes", "no", "NA", "1"]],
)
def test_codes_stay_factors(table, values):
    assert tallfit.lm("y ~ v", table(with_response(values))).rank == len(values)


def test_a_categorical_dtype_stays_a_factor():
    data = with_response(["1.5", "2.5", "NA"])
    for column in (
        pd.Categorical(data["v"]),
        pl.Series(data["v"], dtype=pl.Categorical),
        pa.array(data["v"]).dictionary_encode(),
    ):
        assert tallfit.lm("y ~ v", data | {"v": column}).rank == 3


@pytest.mark.parametrize("twins", [("Gas", "gas"), ("oil", "oil "), ("e\u0301", "\xe9")])
@pytest.mark.parametrize("term", ["v", "C(v)"])
def test_levels_that_are_nearly_the_same_are_warned_of(table, twins, term):
    with pytest.warns(tallfit.InputWarning, match=re.escape(f"{twins[0]!r}, {twins[1]!r}.")):
        assert tallfit.lm(f"y ~ {term}", table(with_response([*twins, "other"]))).rank == 3


def test_a_text_response_is_named_with_its_row(table):
    data = table({"y": ["1.2", None, "3", "oops", "5", "?"], "x": SMALL_X})
    with pytest.raises(tallfit.FormulaError, match=r"response y .*'oops' in row 3"):
        tallfit.lm("y ~ x", data)
    with pytest.raises(tallfit.InputTypeError, match="'oops' in row 3"):
        tallfit.fit(SMALL_X, data["y"])
    with pytest.raises(tallfit.FormulaError, match=r"batch 1: .*'oops' in row 1"):
        tallfit.lm("y ~ x", [{"y": [None], "x": [1]}, data[2:]])


def test_text_among_numbers_is_named_with_its_row():
    y = np.array([*np.ones(400_000), "1.5", "oops"], object)
    with pytest.raises(tallfit.InputTypeError, match="'oops' in row 400001"):
        tallfit.fit(None, y)


@pytest.mark.parametrize("formula", ["y ~ x + gone", "gone ~ x", "y ~ C(gone)", "y ~ center(gone)"])
@pytest.mark.parametrize("gone", [None, np.nan])
def test_a_column_with_no_values_is_named(table, formula, gone):
    data = table({"y": SMALL_Y, "x": SMALL_X, "gone": [gone] * 6})
    with pytest.raises(tallfit.InputError, match=r"no values in 'gone'\.|gone\)? has no values"):
        tallfit.lm(formula, data)
    with pytest.raises(tallfit.InputError, match=r"no values in 'gone'\."):
        tallfit.fit(data, SMALL_Y, missing="drop")


def dictionary(indices, values, ordered=False):
    indices = pa.array(indices, pa.int8())
    return pa.DictionaryArray.from_arrays(indices, pa.array(values), ordered=ordered)


MANY = [f"level {i:03}" for i in range(200)]
CHUNKS = {
    "a repeated value": ([dictionary([0, 1, 2, 1, 0, 2], ["b", "a", "b"])], ["a", "b"]),
    "repeats in order": ([dictionary([0, 1, 2, 1], ["b", "a", "b"], True)], ["b", "a"]),
    "orders that differ": (
        [
            dictionary([0, 1, 0], ["low", "high"], True),
            dictionary([1, 0, 1], ["mid", "high"], True),
            dictionary([1, 0, 1], ["low", "mid"], True),
        ],
        ["low", "mid", "high"],
    ),
    "nulls": (
        [dictionary([0, None, 1, 0], ["b", "a"]), dictionary([0, 1, 2, 1], [None, "c", "a"])],
        ["a", "b", "c"],
    ),
    "too many for int8": ([dictionary([*range(100)] * 2, MANY[i::2]) for i in (1, 0)], MANY),
    "views with nulls": (
        [pa.array(each, pa.string_view()) for each in (["b", None, "a"], ["a", "c", None])],
        ["a", "b", "c"],
    ),
}


@pytest.mark.parametrize("case", CHUNKS)
def test_arrow_levels_are_the_same_in_a_table_and_in_batches(rng, case):
    chunks, levels = CHUNKS[case]
    values = [value for chunk in chunks for value in chunk.to_pylist()]
    plain = pd.DataFrame({"f": pd.Categorical(values, levels), "y": rng.normal(size=len(values))})
    whole, expected = (
        pa.table({"f": pa.chunked_array(chunks), "y": plain.y}),
        tallfit.lm("y ~ f", plain),
    )
    for data in (whole, whole.to_batches(), whole.to_pandas(types_mapper=pd.ArrowDtype)):
        fit = tallfit.lm("y ~ f", data)
        assert fit.names == expected.names
        assert_allclose(fit.coef, expected.coef)
        assert_allclose(fit.predict(data), expected.fitted())
    y = np.where(plain.f.isna(), np.nan, plain.y)
    assert tallfit.fit_groups(None, y, whole["f"], missing="drop").keys.tolist() == levels


def test_orders_that_conflict_are_refused_until_one_is_given():
    chunks = [dictionary([0, 1, 0], order, True) for order in (["a", "b"], ["b", "a"])]
    whole = pa.table({"f": pa.chunked_array(chunks), "y": SMALL_Y})
    for data in (whole, whole.to_batches()):
        with pytest.raises(tallfit.FormulaError, match=r"order the levels of f.*levels=\["):
            tallfit.lm("y ~ f", data)
        assert tallfit.lm("y ~ C(f, levels=['b', 'a'])", data).names[1].endswith("[T.a]")


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("kind", ["naive", "zoned", "duration"])
def test_times_a_nanosecond_apart_are_levels_of_their_own(convert, kind):
    steps = pd.to_timedelta([2, 0, 1, 0, 1, 2], unit="ns")
    start = pd.Timestamp("2020-01-01", tz="Asia/Tokyo" if kind == "zoned" else None)
    data = convert(
        pd.DataFrame({"t": steps if kind == "duration" else start + steps, "y": SMALL_Y})
    )
    expected = tallfit.lm("y ~ C(t)", {"t": [2, 0, 1, 0, 1, 2], "y": SMALL_Y})
    for each in (data, [data[:1], data[1:2], data[2:]]):
        fit = tallfit.lm("y ~ C(t)", each)
        assert_allclose(fit.coef, expected.coef)
        clustered = tallfit.lm("y ~ 1", each).robust("cluster", groups="t")
        assert "3 groups" in clustered.summary()


def test_midnight_sorts_among_the_other_times():
    times = [datetime.datetime(2020, 1, 1, 12), datetime.datetime(2020, 1, 2)] * 3
    assert tallfit.lm("y ~ C(t)", {"t": times, "y": SMALL_Y}).names[1] == "C(t)[T.2020-01-02]"


@pytest.mark.parametrize("kind", ["decimal32", "decimal64", "decimal128", "decimal256"])
def test_any_decimal(kind):
    values = [Decimal("0.1"), Decimal("2.7"), None, Decimal("0.1"), Decimal("2.7"), Decimal("5.3")]
    column = pa.array(values, getattr(pa, kind)(7, 3))
    floats = {"x": [np.nan if each is None else float(each) for each in values], "y": SMALL_Y}
    arrow = pa.table({"x": column, "y": SMALL_Y})
    for formula in ("y ~ x", "y ~ I(x <= 0.1)", "y ~ C(x)"):
        for data in (arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype)):
            assert_allclose(tallfit.lm(formula, data).coef, tallfit.lm(formula, floats).coef)


@pytest.mark.parametrize("gap", [56, 64, 128])
def test_a_label_that_is_changed_is_noticed(rng, gap):
    data = {"g": np.arange(1000) % 200, "y": rng.normal(size=1000)}
    fit = tallfit.lm("y ~ C(g)", data)
    for row in (1, 30, 71):
        data["g"][row] += gap
        with pytest.raises(tallfit.DataChangedError):
            fit.residuals()
        data["g"][row] -= gap


@pytest.mark.parametrize("term", ["c.str.strip()", "I(c)", "raw"])
def test_numbers_as_text_are_refused_under_any_expression(rng, term):
    text = pd.Series([f"{value:.3f}" for value in rng.random(90)])
    data = pd.DataFrame({"y": rng.random(90), "c": text, "raw": text.str.encode("ascii")})
    with pytest.raises(tallfit.FormulaError, match="mostly reads as numbers"):
        tallfit.lm(f"y ~ {term}", data)


@pytest.mark.parametrize("step", [1, 1000])
@pytest.mark.parametrize("is_arrow", [False, True])
def test_times_of_day_as_levels(step, is_arrow):
    times = pl.Series([step * (i % 3) for i in range(9)]).cast(pl.Time)
    data = pl.DataFrame({"t": times, "y": np.arange(9.0)})
    assert_allclose(tallfit.lm("y ~ C(t)", data.to_arrow() if is_arrow else data).coef, [3, 1, 2])
