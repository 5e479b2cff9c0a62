"""Arrays as people hold them, and arguments that must be refused."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from problems import SMALL_X, SMALL_Y, ordinary

import tallfit


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.ndarray(X.shape, float, b"\0" + X.tobytes(), offset=1)


FORMS = {
    "read-only": read_only,
    "unaligned": unaligned,
    "reversed rows": lambda X: X[::-1].copy()[::-1],
    "reversed columns": lambda X: X[:, ::-1].copy()[:, ::-1],
    "sliced": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "window": lambda X: np.pad(X, 40)[40:-40, 40:-40],
    "fortran": np.asfortranarray,
    "lists": np.ndarray.tolist,
    "unmasked": np.ma.array,
    "mixed objects": lambda X: np.array(
        [[Decimal(a), Fraction(b), int(c), *rest] for a, b, c, *rest in X]
    ),
    **{
        code: lambda X, code=code: X.astype(code)
        for code in [*"bBhHiIlLqQefgO", ">f8", ">f4", ">i2"]
    },
}


@pytest.mark.parametrize("n", [13, 1100])
@pytest.mark.parametrize("form", FORMS)
def test_any_real_dtype_and_layout(rng, form, n):
    X, y = rng.integers(0, 100, (n, 7)).astype(float), rng.normal(size=n)
    given = FORMS[form](X)
    fit = tallfit.fit(given, y)
    assert_array_equal(fit.coef, tallfit.fit(X, y).coef)
    assert_allclose(fit.predict(given), fit.fitted())
    assert_array_equal(np.asarray(given, float), X)


def test_booleans_and_extreme_integers(rng):
    y = rng.normal(size=40)
    for X in (
        rng.random((40, 5)) < 0.5,
        rng.integers(0, 2**64 - 1, (40, 5), np.uint64),
        rng.integers(-128, 127, (40, 5), np.int8),
    ):
        assert_array_equal(tallfit.fit(X, y).coef, tallfit.fit(X.astype(float), y).coef)


def test_memmap(rng, tmp_path, method):
    X, y = ordinary(rng, 50_000)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_array_equal(
        tallfit.fit(mapped, y, method=method).coef, tallfit.fit(X, y, method=method).coef
    )


def test_y_as_a_column_is_one_target_in_two_dimensions():
    fit = tallfit.fit(SMALL_X, SMALL_Y[:, None])
    assert_array_equal(fit.coef, tallfit.fit(SMALL_X, SMALL_Y).coef[:, None])
    assert (fit.r2.shape, fit.residuals().shape) == ((1,), (6, 1))


@pytest.mark.parametrize(
    "x",
    [
        np.ma.array([1, 2, 99, 4, 5, 6], mask=[0, 0, 1, 0, 0, 0]),
        np.ma.masked_invalid([1, 2, np.inf, 4, 5, 6]),
        [1, 2, None, 4, 5, 6],
        [np.ma.masked_equal([value], 3) for value in range(1, 7)],
        np.where(SMALL_X == 3, np.array(0x7FF00000000007A2).view(float), SMALL_X),  # R's NA
    ],
)
def test_masked_and_null_values_are_missing(x, method):
    with pytest.raises(
        tallfit.MissingValueError, match=r"X has a missing value .* row 2, column 'x1'.*drop"
    ):
        tallfit.fit(x, SMALL_Y, method=method)
    fit = tallfit.fit(x, SMALL_Y, missing="drop", method=method)
    assert_allclose(fit.coef, np.polyfit(np.delete(SMALL_X, 2), np.delete(SMALL_Y, 2), 1)[::-1])


@pytest.mark.parametrize("dtype", ["f8", "f4", ">f8"])
def test_the_first_bad_row_is_named_whichever_thread_meets_it(rng, method, dtype):
    X, y = rng.random((600_000, 3)).astype(dtype), rng.random(600_000)
    X[299_999, 2] = X[300_001, 0] = y[599_999] = np.nan
    with pytest.raises(tallfit.MissingValueError, match="row 299999, column 'x3'"):
        tallfit.fit(X, y, method=method)


def test_the_first_bad_row_is_named_among_many_targets(rng):
    X, Y = rng.random((100, 2)), rng.random((100, 300))
    X[60, 0] = Y[50, 280] = np.nan
    with pytest.raises(tallfit.MissingValueError, match=r"y has .* row 50, column 'y281'"):
        tallfit.fit(X, Y)


@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize("argument", ["X", "y", "weights"])
def test_infinity_always_raises(method, missing, argument):
    arguments = {"X": SMALL_X.copy(), "y": SMALL_Y.copy(), "weights": np.ones(6)}
    arguments[argument][4] = -np.inf
    with pytest.raises(tallfit.InputError, match=f"{argument} has an infinite value in row 4"):
        tallfit.fit(**arguments, missing=missing, method=method)


REFUSALS = [
    ({"X": np.empty((0, 2)), "y": []}, "no rows"),
    ({"y": SMALL_Y[:5]}, "X has 6 rows and y has 5"),
    ({"X": np.ones((6, 2, 2))}, "X has 3 dimensions.*Reshape"),
    ({"y": np.ones((6, 2, 2))}, "y has 3 dimensions"),
    ({"y": 1.0}, "y has 0 dimensions"),
    ({"y": None}, "y is None"),
    ({"y": np.empty((6, 0))}, "y has no columns"),
    ({"X": SMALL_X * 1j}, "X is complex.*real"),
    ({"y": scipy.sparse.eye_array(6)}, "y is sparse.*toarray"),
    ({"X": np.array(list("123456"))}, "X holds text or categories, such as '1'"),
    ({"X": [[1, 2]] * 5 + [[1, "1,5"]]}, "column 1.*'1,5'"),
    ({"y": np.array([1, 2, " 3", 4, 5, 6], object)}, "y holds text or categories, such as ' 3'"),
    ({"X": np.arange(6).astype("M8[D]")}, "X holds dates.*timedelta64"),
    ({"X": np.arange(6).astype("m8[s]").astype(object)}, "X holds dates"),
    ({"X": [[1, 2]] * 5 + [[1]]}, "unequal length"),
    ({"X": iter(SMALL_X)}, "X must be an array"),
    ({"X": np.zeros(6, "f8,f8")}, "dtype"),
    ({"X": [10**400] * 6}, "too large"),
    ({"X": None, "intercept": False}, "nothing to fit"),
    ({"weights": [1, 1, -2, 1, 1, 1]}, "negative value, -2, in row 2"),
    ({"weights": np.zeros(6)}, "6 have zero weight"),
    ({"weights": np.ones(5)}, "weights has 5 values for 6 rows"),
    ({"weights": np.ones((6, 2))}, "weights has 2 columns"),
    ({"y": SMALL_Y * np.nan, "missing": "drop"}, "6 have a missing value"),
    ({"method": "svd"}, "method must be one of.*'auto'"),
    ({"method": np.array(["auto", "qr"])}, "method must be one of"),
    ({"missing": "omit"}, "missing must be one of"),
    ({"threads": 0}, "threads must be at least 1"),
    ({"threads": 1.5}, "threads must be a whole number"),
    ({"intercept": "no"}, "intercept must be True or False"),
]


@pytest.mark.parametrize(("change", "message"), REFUSALS)
def test_refusals_name_the_argument_and_the_cause(change, message):
    with pytest.raises(tallfit.TallfitError, match=message) as caught:
        tallfit.fit(**{"X": SMALL_X, "y": SMALL_Y} | change)
    assert isinstance(caught.value, ValueError | TypeError)


def test_too_many_columns_are_refused_before_any_row_is_read():
    X = np.broadcast_to(1.0, (10**9, 8193))
    with pytest.raises(tallfit.InputError, match=r"8,193 columns.*8,192"):
        tallfit.fit(X, X[:, 0])


@pytest.mark.parametrize("level", [0, 1, 95, "high", np.nan])
def test_a_bad_level_is_refused(level):
    with pytest.raises(tallfit.InputError, match="level"):
        tallfit.fit(SMALL_X, SMALL_Y).conf_int(level)


@pytest.mark.parametrize(
    "empty",
    [
        np.ma.masked_array(np.empty((6, 0)), np.zeros((6, 0), bool)),
        *(np.empty((6, 0), dtype) for dtype in ("f2", object, ">f8", np.longdouble)),
    ],
)
def test_no_columns_of_an_unreadable_dtype_give_the_mean(empty, method):
    for result in (
        tallfit.fit(empty, SMALL_Y, method=method),
        tallfit.fit_chunks([(empty, SMALL_Y)], method=method),
        tallfit.Accumulator(method=method).update(empty, SMALL_Y).fit(),
        tallfit.fit_groups(empty, SMALL_Y, np.zeros(6)),
        tallfit.fit_each(empty, SMALL_Y),
        tallfit.fit_rolling(empty, SMALL_Y, None),
    ):
        assert result.coef.ravel()[-1] == pytest.approx(SMALL_Y.mean())
    fit = tallfit.fit(empty, SMALL_Y)
    assert_allclose([fit.predict(empty), fit.fitted()], SMALL_Y.mean())
    assert_allclose(tallfit.leverage(empty), 1 / 6)
