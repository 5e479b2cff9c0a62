"""Terms that learn, terms of unknown kind, and terms that are very many."""

import itertools

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from problems import SMALL_X, SMALL_Y

import tallfit

SMALL = pd.DataFrame({"x": SMALL_X, "y": SMALL_Y})


def winsorize(values):
    return values.clip(*values.quantile([0.01, 0.99]))


def cap(values):
    return values.clip(upper=values.quantile(0.999))


def trim(values):
    return values.clip(upper=values.mean() + 3 * values.std())


def top_coded(values):
    return np.where(values > values.quantile(0.995), "top", "rest")


@pytest.mark.parametrize("function", ["winsorize", "cap", "trim", "top_coded"])
def test_a_function_that_touches_only_the_extremes_is_not_predicted(rng, function):
    data = pd.DataFrame({"x": rng.normal(size=5000), "y": rng.normal(size=5000)})
    fit = tallfit.lm(f"y ~ {function}(x)", data)
    for new in (data[:1], data[:50], data):
        with pytest.raises(tallfit.FormulaError, match="depends on the other rows"):
            fit.predict(new)


def test_a_b_spline_is_continued_with_a_warning():
    fit = tallfit.lm("y ~ bs(x, df=4)", SMALL)
    assert_allclose(fit.predict(SMALL), fit.fitted())
    with pytest.warns(tallfit.InputWarning, match=r"In 1 of .*bs\(x, df=4\) is outside the 1 to 6"):
        assert_allclose(fit.predict({"x": [6, 7]})[1], 5.6268116, atol=1e-7)


@pytest.mark.parametrize(
    "spline", ["cr(x, df=4)", "cc(x, 4)", "bs(x, df=5, include_intercept=True)"]
)
@pytest.mark.parametrize("rest", ["{}", "f + {}", "f * {}", "0 + f + {}", "0 + {}", "{0} + f:{0}"])
def test_a_spline_that_spans_a_constant_leaves_no_aliased_column(rng, spline, rest):
    data = pd.DataFrame({"x": rng.random(90), "y": rng.random(90), "f": list("abc") * 30})
    formula = "y ~ " + rest.format(spline)
    fit, X = (
        tallfit.lm(formula, data),
        formulaic.model_matrix(formula, data.astype({"f": object})).rhs,
    )
    assert fit.rank == len(fit.names) == np.linalg.matrix_rank(X.to_numpy(float))
    assert_allclose(fit.predict(data), X @ np.linalg.lstsq(X, data.y, rcond=None)[0])


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("term", ["np.log(x)", "poly(np.sqrt(x), 2)", "z:np.log(x)"])
def test_a_term_that_makes_nan_is_warned_of(rng, batched, term):
    x = np.concatenate([[-1, np.nan, -2, np.nan, -3], rng.random(20) + 1])
    data = pl.DataFrame({"x": x, "y": rng.random(25), "z": rng.random(25)})
    with pytest.warns(tallfit.InputWarning, match=r"np\.(log|sqrt)\(x\).* is NaN in 3 of the rows"):
        assert tallfit.lm(f"y ~ {term}", [data[:3], data[3:]] if batched else data).n_dropped == 5
    assert tallfit.lm(f"y ~ {term}", data[[1, *range(5, 25)]]).n_dropped == 1


def test_a_factor_that_loses_values_is_warned_of():
    with pytest.warns(tallfit.InputWarning, match="is NaN in 1 of the rows"):
        tallfit.lm("y ~ pd.cut(x, [1, 3, 6])", SMALL)


@pytest.mark.parametrize("term", ["scale(u)", "poly(u, 2)", "bs(u, df=3)", "f:u", "u:z"])
def test_infinity_in_a_term_is_refused_only_in_a_row_that_is_used(rng, term):
    data = pd.DataFrame({"u": rng.random(30), "y": rng.random(30), "f": list("ab") * 15})
    data = data.assign(z=[0, *rng.random(29)], u=[np.inf, *data.u[1:]])
    with pytest.raises(tallfit.InputError, match="infinite value in row 0"):
        tallfit.lm(f"y ~ {term}", data)
    fit = tallfit.lm(f"y ~ {term}", data.assign(y=[np.nan, *data.y[1:]]))
    assert_allclose(fit.coef, tallfit.lm(f"y ~ {term}", data[1:]).coef)


def test_one_column_may_be_predicted_bare(table):
    fit, column = tallfit.lm("y ~ x + np.log(x)", SMALL), table({"x": SMALL_X})["x"]
    for new in (column, SMALL_X, SMALL_X.tolist()):
        assert_allclose(fit.predict(new), fit.fitted())
        assert_allclose(fit.predict_interval(new).upper, fit.predict_interval(SMALL).upper)
    for row in (2.0, SMALL.iloc[1]):
        assert_allclose(fit.predict(row), fit.fitted()[1:2])
    with pytest.raises(tallfit.InputError, match="no column 'x'"):
        fit.predict(SMALL.y)


def test_an_object_column_of_booleans_is_boolean():
    fit = tallfit.lm("y ~ I(~b)", SMALL.assign(b=[True, False, None, True, False, False]))
    assert_allclose(fit.coef, np.polyfit([0, 1, 0, 1, 1], np.delete(SMALL_Y, 2), 1)[::-1])


def test_a_high_power_of_a_sum_has_each_subset_once(rng):
    data = dict(zip("abcdefghy", rng.normal(size=(9, 600)), strict=True))
    subsets = [each for n in range(1, 9) for each in itertools.combinations("abcdefgh", n)]
    for power in (8, 10**9):
        fit = tallfit.lm(f"y ~ ({' + '.join('abcdefgh')})**{power}", data)
        assert fit.names[1:] == [*map(":".join, subsets)]


def test_eleven_factors_in_one_term_have_a_column_for_each_cell(rng):
    cells = np.arange(4096) % 2048
    data = {f"f{bit}": np.where(cells >> bit & 1, "b", "a") for bit in range(11)}
    y = rng.normal(size=4096)
    fit = tallfit.lm("y ~ " + ":".join(data), data | {"y": y})
    assert fit.rank == len(fit.names) == 2048
    assert_allclose(fit.fitted()[:2048], (y[:2048] + y[2048:]) / 2, atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (" * ".join(f"x{j}" for j in range(40)), "over 8,192 terms"),
        (".**3", "over 8,192 terms"),
        (":".join(f"C(x{j})" for j in range(40)), "over 13 factors"),
        (":".join(f"C(x{j})" for j in range(11)), "limit is 8,192"),
    ],
)
def test_too_many_terms_are_refused(formula, message):
    data = {f"x{j}": [0, 1, 2] for j in range(100)} | {"y": [1, 2, 3]}
    with pytest.raises(tallfit.InputError, match=message):
        tallfit.lm(f"y ~ {formula}", data)


def test_a_sum_of_very_many_columns(rng):
    data = dict(zip((f"x{j}" for j in range(1500)), rng.normal(size=(1500, 1600)), strict=True))
    assert tallfit.lm(f"x0 ~ {' + '.join(list(data)[1:])}", data).rank == 1500


@st.composite
def expressions(draw, names="abcde"):
    if len(names) == 1:
        return names
    cut = draw(st.integers(1, len(names) - 1))
    operator = draw(st.sampled_from(["+", "+", "*", ":", "/", "%in%"]))
    joined = f"({draw(expressions(names[:cut]))} {operator} {draw(expressions(names[cut:]))})"
    return joined + draw(st.sampled_from(["", "", "**2", "^3"] if operator == "+" else [""]))


@given(expressions(), st.sampled_from(["", " - a", " - b:a + 0", " + c:a - 1", " + a + 1"]))
def test_the_operators_expand_as_formulaics_do(expression, rest):
    data = dict(zip("abcdey", np.random.default_rng(0).normal(size=(6, 50)), strict=True))
    expected = [str(term) for term in formulaic.Formula(f"y ~ {expression}{rest}").rhs]
    names = tallfit.lm(f"y ~ {expression}{rest}", data).names
    assert [name.replace("Intercept", "1") for name in names] == expected


@pytest.mark.parametrize("spline", ["cr(a, df=4", "bs(a, df=5, include_intercept=True"])
def test_a_spline_that_is_zero_outside_its_bounds_keeps_every_column(spline):
    a = np.linspace(-2, 2, 41)
    data = pd.DataFrame({"a": a, "y": (abs(a) <= 1) * (2 + a) + 0.1 * np.sin(9 * a)})
    term = f'{spline}, lower_bound=-1, upper_bound=1, extrapolation="zero")'
    X = np.c_[np.ones(41), formulaic.model_matrix(f"0 + {term}", data)]
    assert_allclose(tallfit.lm(f"y ~ {term}", data).rss, np.linalg.lstsq(X, data.y, rcond=None)[1])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x/100", "does not divide"),
        ("y ~ (x + 1)/2", "does not divide"),
        ("y ~ x + 2:x", "x twice"),
        ("y ~ . - X", "'X', which is not a column"),
        ("y ~ x + y", "both sides"),
    ],
)
def test_a_formula_that_would_fit_another_model_is_refused(formula, message):
    with pytest.raises(tallfit.FormulaError, match=message):
        tallfit.lm(formula, SMALL)


def test_the_callers_own_scale_is_not_replaced_in_silence():
    def scale(values):
        return values / 100

    with pytest.raises(tallfit.FormulaError, match="Rename yours"):
        tallfit.lm("y ~ scale(x)", SMALL)


def test_a_librarys_scale_does_not_displace_the_formulas():
    from sklearn.preprocessing import scale  # noqa: F401

    slope = tallfit.lm("y ~ x", SMALL).coef[1] * SMALL.x.std()
    assert_allclose(tallfit.lm("y ~ scale(x)", SMALL).coef[1], slope)


def test_the_remedy_for_a_bare_alternative_tests_it_too():
    with pytest.raises(tallfit.FormulaError, match=r"Write I\(\(x==1\) \| \(x== 2\)\)"):
        tallfit.lm("y ~ I(x==1|2)", SMALL)
