"""pandas, Polars and Arrow tables as X, y, weights and labels."""

import datetime
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import SMALL_X, SMALL_Y, ordinary, output_of, python

import tallfit


@pytest.mark.parametrize("n", [50, 100_000])
def test_a_table_gives_the_bits_of_an_array(rng, table, method, n):
    X, y = ordinary(rng, n)
    data = {"a": X[:, 0], "b": X[:, 1].astype("f4"), "c": (X[:, 2] * 9).astype("i2")}
    rest = table({"price": y, "w": rng.random(n)})
    fit = tallfit.fit(table(data), rest["price"], weights=rest["w"], method=method)
    expected = tallfit.fit(
        np.column_stack([*data.values()]), y, weights=np.asarray(rest["w"]), method=method
    )
    assert fit.names == ["Intercept", "a", "b", "c"]
    assert_array_equal([fit.coef, fit.stderr], [expected.coef, expected.stderr])
    assert_array_equal(fit.residuals(), expected.residuals())


def test_every_entry_point_takes_tables(rng, table):
    X, y = ordinary(rng, 60, 2)
    codes = rng.integers(0, 3, 60)
    columns = table({"a": X[:, 0], "b": X[:, 1]})
    rest = table({"y": y, "g": np.array(["b", "c", "a"])[codes].tolist()})
    assert_allclose(tallfit.leverage(columns), tallfit.leverage(X))
    assert_allclose(tallfit.qr(columns)[0], tallfit.qr(X)[0])
    assert_allclose(tallfit.orthogonalize(columns)[1], tallfit.orthogonalize(X)[1])
    assert_allclose(
        tallfit.fit_rolling(columns, rest["y"], 9, groups=rest["g"]).coef,
        tallfit.fit_rolling(X, y, 9, groups=codes).coef,
    )
    groups = tallfit.fit_groups(columns, rest["y"], rest["g"])
    assert (groups.keys.tolist(), groups.names) == (["a", "b", "c"], ["Intercept", "a", "b"])
    assert_allclose(groups.coef, tallfit.fit_groups(X, y, codes).coef[[2, 0, 1]])
    assert (
        tallfit.fit_each(rest["y"], columns).keys.tolist()
        == tallfit.fit(rest["y"], columns).targets
        == ["a", "b"]
    )
    fit = tallfit.fit_chunks([(columns, rest["y"]), (table({"b": X[:, 1], "a": X[:, 0]}), y)])
    assert_allclose(fit.coef, tallfit.fit(X, y).coef)
    fit = tallfit.fit(columns, rest["y"])
    assert_allclose(
        fit.robust("cluster", groups=rest["g"]).cov, fit.robust("cluster", groups=codes).cov
    )
    assert_allclose(fit.project(rest["y"]), fit.fitted())


VALUES = [1, 0, None, 1, 1, 0]
NULLABLE = [
    *(
        pd.Series(VALUES, dtype=dtype)
        for dtype in (
            "Int64",
            "UInt8",
            "Float32",
            "boolean",
            "int64[pyarrow]",
            "double[pyarrow]",
            object,
        )
    ),
    pd.Series([1, 0, pd.NA, True, 1.0, Decimal(0)], dtype=object),
    pd.array(VALUES, "Int32"),
    *(
        pl.Series(VALUES).cast(dtype)
        for dtype in (pl.Int8, pl.Int128, pl.Float32, pl.Boolean, pl.Decimal(5, 2))
    ),
    *(
        pa.array(VALUES).cast(dtype)
        for dtype in (pa.int16(), pa.float64(), pa.bool_(), pa.decimal128(30, 2))
    ),
    pa.chunked_array([VALUES[:1], [], VALUES[1:]], pa.int64()),
]


@pytest.mark.parametrize("column", NULLABLE)
def test_nulls_are_missing(column):
    with pytest.raises(tallfit.MissingValueError, match="row 2"):
        tallfit.fit({"x": column}, SMALL_Y)
    expected = np.polyfit([1, 0, 1, 1, 0], np.delete(SMALL_Y, 2), 1)[::-1]
    assert_allclose(tallfit.fit(column, SMALL_Y, missing="drop").coef, expected)
    assert_allclose(tallfit.lm("y ~ x", {"x": column, "y": SMALL_Y}).coef, expected)


def test_large_integers_with_nulls(table):
    k = np.arange(100)
    x = [*(1_700_000_000_000_000_001 + 10**9 * k).tolist(), None]
    column = pd.array(x, "Int64") if table is pd.DataFrame else x
    assert tallfit.fit(table({"x": column}), [*3 * k, 0], missing="drop").coef[1] == pytest.approx(
        3e-9, rel=1e-12
    )


def test_a_column_of_nothing_but_nulls(table):
    with pytest.raises(tallfit.MissingValueError, match="column 'x'"):
        tallfit.fit(table({"x": [None] * 6}), SMALL_Y)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_chunked_columns_are_not_copied_whole(rng, library):
    X, y = ordinary(rng, 1_000_000, 8)
    data = pa.Table.from_batches(
        pa.table(dict(zip("abcdefgh", X.T, strict=True))).to_batches(77_777)
    )
    data = pl.from_arrow(data, rechunk=False) if library == "polars" else data
    assert_allclose(tallfit.fit(data, y).coef, tallfit.fit(X, y).coef, rtol=1e-13)
    tracemalloc.start()
    tallfit.fit(data, y, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([datetime.date(2020, 1, i) for i in range(1, 7)], "'when'.*dates.*timedelta64"),
        ([datetime.datetime(2020, 1, i) for i in range(1, 7)], "'when'.*dates"),
        ([datetime.timedelta(i) for i in range(6)], "'when'.*durations"),
        (["1,5", " 3", "1", "2", "4", "5"], "'when'.*text or categories, such as '1,5'"),
        ([[1]] * 6, "'when'"),
    ],
)
def test_columns_that_are_not_numbers(table, values, message):
    with pytest.raises(tallfit.InputTypeError, match=message):
        tallfit.fit(table({"x": SMALL_X, "when": values}), SMALL_Y)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(SMALL_X).astype("category"),
        pd.Series(SMALL_X).astype("Sparse"),
        pd.Series(SMALL_X * 1j),
        pd.Series(pd.period_range("2020", periods=6, freq="M")),
    ],
)
def test_other_pandas_dtypes_are_refused(column):
    with pytest.raises(tallfit.InputTypeError, match="'x'"):
        tallfit.fit(column.to_frame("x"), SMALL_Y)


def test_pandas_rows_are_never_paired_against_their_index():
    frame = pd.DataFrame({"x": SMALL_X, "y": SMALL_Y, "g": [0, 1] * 3})
    other, fit = frame[::-1], tallfit.fit(frame[["x"]], frame.y)
    for attempt in (
        lambda: tallfit.fit(frame[["x"]], other.y),
        lambda: tallfit.fit(SMALL_X, frame.y, weights=other.x),
        lambda: tallfit.fit({"a": frame.x, "b": other.g}, SMALL_Y),
        lambda: tallfit.lm("y ~ x", frame, weights=other.x),
        lambda: tallfit.fit_groups(frame.x, frame.y, other.g),
        lambda: fit.robust("cluster", groups=other.g),
        lambda: tallfit.lm("y ~ x", frame).robust("cluster", groups=other.g),
        lambda: fit.project(other.y),
    ):
        with pytest.raises(tallfit.InputError, match="different pandas indexes"):
            attempt()


def test_duplicate_names(rng):
    X = rng.normal(size=(6, 3))
    for data in (pd.DataFrame(X, columns=["a", "b", "a"]), pa.table(list(X.T), ["a", "b", "a"])):
        with pytest.raises(tallfit.InputError, match="duplicate column names: 'a'"):
            tallfit.fit(data, SMALL_Y)
    with pytest.raises(tallfit.InputError, match="'Intercept'"):
        tallfit.fit({"Intercept": SMALL_X}, SMALL_Y)


def test_awkward_names_stay_text(rng):
    X, y = ordinary(rng, 50, 5)
    frame = pd.DataFrame(X, columns=[7, "größe m²", "<b>bold</b>", "$a$", "\x1b[2J"])
    fit = tallfit.fit(frame, pd.Series(y, name="<script>"))
    assert fit.names[1:5] == ["7", "größe m²", "<b>bold</b>", "$a$"]
    assert_allclose(fit.predict(frame), fit.fitted())
    html = fit._repr_html_()
    assert "&lt;b&gt;bold" in html
    assert not any(text in html for text in ("<b>", "<script>", "$a$"))
    assert "\x1b" not in fit.summary()


def test_predict_matches_columns_by_name(rng, table):
    X, y = ordinary(rng, 30, 2)
    fit = tallfit.fit(table({"a": X[:, 0], "b": X[:, 1]}), y)
    assert_array_equal(
        fit.predict(table({"b": X[:, 1], "note": ["x"] * 30, "a": X[:, 0]})), fit.predict(X)
    )
    assert_array_equal(fit.predict(pd.Series({"b": X[0, 1], "a": X[0, 0]})), fit.predict(X[0]))
    assert_array_equal(fit.predict({"b": X[0, 1], "a": X[0, 0]}), fit.predict(X[0]))
    with pytest.raises(tallfit.InputError, match="no column 'b'"):
        fit.predict(table({"a": X[:, 0], "c": X[:, 1]}))


def test_a_table_may_gain_a_column_but_not_change_one():
    frame = pd.DataFrame({"x": SMALL_X, "y": SMALL_Y, "f": list("ababab")})
    X = frame[["x"]].copy()
    fits = tallfit.fit(X, SMALL_Y), tallfit.lm("y ~ x + f", frame)
    for fit, data in zip(fits, (X, frame), strict=True):
        data["residual"] = fit.residuals()
        assert_array_equal(fit.residuals(), data["residual"])
    X["x"] += 1
    frame.loc[0, "f"] = "b"
    for fit in fits:
        with pytest.raises(tallfit.DataChangedError):
            fit.residuals()


@pytest.mark.parametrize(
    ("used", "absent"), [("polars", "pandas pyarrow"), ("pandas", "polars pyarrow")]
)
def test_one_library_needs_no_other(used, absent):
    code = f"""
        import sys
        sys.modules.update(dict.fromkeys({absent.split()}))
        import tallfit, {used} as library
        data = library.DataFrame({{"x": [1, 2, None, 4], "y": [2, 4, 6, 8], "g": list("aaaa")}})
        print(tallfit.fit_groups(data[["x"]], data["y"], data["g"], missing="drop").coef[0, 1])
    """
    assert output_of(python(code)) == "2.0"


DAYS = pd.Series(pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo"))


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        ([2**63 + 2, 2**63 + 1, 1], [1, 2**63 + 1, 2**63 + 2]),
        (pd.MultiIndex.from_tuples([(2, "a"), (1, "b"), (1, "a")]), [(1, "a"), (1, "b"), (2, "a")]),
        (
            pl.Series([{"a": 2, "b": 0}, {"a": 1, "b": 1}, {"a": 1, "b": 0}]),
            [(1, 0), (1, 1), (2, 0)],
        ),
        (pl.Series([2**100 + 1, 2**100, 1], dtype=pl.Int128), [1, 2**100, 2**100 + 1]),
        (DAYS[::-1].array, DAYS.tolist()),
        (pl.from_pandas(DAYS[::-1]), DAYS.tolist()),
    ],
)
def test_labels_come_back_as_they_were_given(labels, keys):
    fits = tallfit.fit_groups(None, [3, 2, 1], labels)
    assert (fits.keys.tolist(), fits.coef.ravel().tolist()) == (keys, [1, 2, 3])


def test_a_table_of_restrictions_is_matched_by_name(rng, table):
    fit = tallfit.fit(*ordinary(rng))
    assert fit.wald(table({"x2": [1, 0], "x1": [0, 1]})).statistic == pytest.approx(
        fit.wald(["x1", "x2"]).statistic
    )
