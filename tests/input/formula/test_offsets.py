"""offset(z): a term whose coefficient is 1."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from problems import SMALL_X, SMALL_Y, SMALL_Z

import tallfit
from tallfit import FormulaError, InputError, MissingValueError

SMALL = {"x": SMALL_X, "y": SMALL_Y, "z": SMALL_Z}


@pytest.fixture
def data(rng):
    columns = dict(zip(["x", "y", "y2", "z"], rng.normal(size=(4, 300)), strict=True))
    return pd.DataFrame(columns | {"u": rng.uniform(1, 2, 300), "g": rng.integers(0, 9, 300)})


def test_known_values(method, table):
    fit = tallfit.lm("y ~ x + offset(z)", table(SMALL), method=method)
    assert fit.names == ["Intercept", "x"]
    assert_allclose(fit.coef, [0.30666667, -0.16857143], atol=5e-9)
    assert_allclose(fit.predict({"x": [2.0], "z": [10.0]}), 10 + fit.coef @ [1, 2])


@pytest.mark.parametrize("right", ["x", "0 + x", "1", "x + C(g)", "x | g"])
def test_it_equals_the_fit_of_the_difference(data, right):
    data.loc[5, "z"] = np.nan
    total = (data.z + np.log(data.u)).to_numpy()
    terms, *effects = right.split("|")
    formula = "|".join([f"y + y2 ~ {terms} + offset(z) + offset(np.log(u))", *effects])
    fit = tallfit.lm(formula, data)
    truth = tallfit.lm(f"y + y2 ~ {right}", data.assign(y=data.y - total, y2=data.y2 - total))
    assert fit.n_dropped == 1
    for name in ("coef", "stderr", "r2", "loglik"):
        assert_allclose(getattr(fit, name), getattr(truth, name), 1e-9, 1e-14)
    assert_allclose(fit.residuals(), truth.residuals(), atol=1e-9)
    assert_allclose(fit.robust().stderr, truth.robust().stderr, 1e-9)
    expected = truth.predict(data) + total[:, None]
    assert_allclose(fit.fitted(), expected, atol=1e-9)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(data), expected, atol=1e-9)
    assert_allclose(fit.target("y2").fitted(), expected[:, 1], atol=1e-9)
    own, other = fit.predict_interval(data), truth.predict_interval(data)
    assert_allclose(own.lower, other.lower + total[:, None], atol=1e-9)


def test_it_stays_through_select_and_aliased_columns(data):
    with pytest.warns(tallfit.RankWarning):
        fit = tallfit.lm("y ~ x + u + I(2 * u) + offset(z)", data)
    assert_allclose(fit.predict(data) + fit.residuals(), data.y, atol=1e-12)
    chosen, truth = fit.select("x"), tallfit.lm("y ~ x + offset(z)", data)
    assert_allclose(chosen.predict(data[["x", "z"]]), truth.fitted(), atol=1e-12)
    assert "y ~ x + offset(z)" in chosen.summary()


def test_many_fits(data):
    fits = tallfit.lm_groups("y ~ x + offset(z)", data, "g")
    assert_allclose(fits.fitted() + fits.residuals(), data.y, atol=1e-12)
    assert_allclose(fits.predict(data), fits.fitted(), atol=1e-12)
    assert_allclose(fits.member(3).fitted(), fits.fitted()[data.g == 3], atol=1e-12)
    for options in ({}, {"halflife": 9}):
        windows = tallfit.lm_rolling("y ~ x + offset(z)", data, 30, **options)
        plain = tallfit.fit_rolling(data.x, data.y - data.z, 30, **options)
        assert_allclose(windows.fitted(lag=1), plain.fitted(lag=1) + data.z, atol=1e-12)
        assert_allclose(windows.member(99).fitted()[-1], windows.fitted()[99])


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x - offset(z)",
        "y ~ x * offset(z)",
        "y ~ x + 2:offset(z)",
        "y ~ I(2 * offset(z))",
        "offset(y) ~ x",
        "y ~ x | offset(z)",
        "y ~ offset(x, z)",
    ],
)
def test_a_misplaced_offset_is_refused(formula):
    with pytest.raises(FormulaError, match="a term of its own"):
        tallfit.lm(formula, SMALL)


def test_bad_values_name_the_offset():
    z = np.where(SMALL_X == 3, np.inf, SMALL_Z)
    with pytest.raises(InputError, match="offset has an infinite value in row 2"):
        tallfit.lm("y ~ x + offset(z)", SMALL | {"z": z, "y": z})
    with pytest.raises(MissingValueError, match=r"offset has a missing value.*row 2"):
        tallfit.lm(
            "y ~ x + offset(z)", SMALL | {"z": np.nan_to_num(z, posinf=np.nan)}, missing="raise"
        )
    with pytest.raises(FormulaError, match="one column of numbers"):
        tallfit.lm("y ~ x + offset(z)", SMALL | {"z": list("abcabc")})
    with pytest.raises(InputError, match="no column 'z'"):
        tallfit.lm("y ~ x + offset(z)", SMALL).predict({"x": [1.0]})


def test_large_integers_are_subtracted_exactly():
    z = 10**18 + np.array([0, 5, 3, 9])
    fit = tallfit.lm(
        "y ~ x + offset(z)", {"x": [0, 1, 2, 3], "z": z, "y": z + np.array([1, 3, 5, 8])}
    )
    assert_allclose(fit.coef, [0.8, 2.3])
