"""A column's name is never mistaken for syntax, for another column or for a term."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import SMALL_X, SMALL_Y, SMALL_Z

import tallfit

ON_Z_AND_X = [0.24175598, 0.02633965, 0.91636439]
LOG_Y_ON_X = [0.03390340, 0.31370022]


@pytest.mark.parametrize(
    ("formula", "columns", "coef"),
    [
        ("y ~ .", {"0": SMALL_Z, "1": SMALL_X}, ON_Z_AND_X),
        ("y ~ `0` + `1`", {"0": SMALL_Z, "1": SMALL_X}, ON_Z_AND_X),
        ("y ~ `log(x)` + log(x)", {"log(x)": SMALL_Z, "x": np.exp(SMALL_X)}, ON_Z_AND_X),
        ("y ~ `a:b` + a:b", {"a:b": SMALL_Z, "a": SMALL_X, "b": np.ones(6)}, ON_Z_AND_X),
        ("y ~ Intercept + `.`", {"Intercept": SMALL_Z, ".": SMALL_X}, ON_Z_AND_X),
        ("y ~ I(`a b`) + I(`a_b`)", {"a b": SMALL_Z, "a_b": SMALL_X}, ON_Z_AND_X),
        ("y ~ np.log(`Nº`)", {"Nº": SMALL_X, "No": SMALL_Z}, [0.69967295, 2.59937822]),
        ("y ~ np.log(Nº)", {"Nº": SMALL_X, "No": SMALL_Z}, [0.69967295, 2.59937822]),
        (
            "y ~ x + I(`treated` == 'treated')",
            {"x": SMALL_X, "treated": ["treated", "control"] * 3},
            [-0.15, 0.9875, 0.4875],
        ),
        ("y ~ x + I(f == '(`a')", {"x": SMALL_X, "f": ["(`a", "b"] * 3}, [-0.15, 0.9875, 0.4875]),
    ],
)
def test_each_name_means_its_own_column(table, formula, columns, coef):
    data = table({"y": SMALL_Y} | columns)
    fit = tallfit.lm(formula, data)
    assert_allclose(fit.coef, coef, atol=1e-8)
    assert len(set(fit.names)) == len(coef) == len(fit.anova().names)
    assert_allclose(fit.predict(data), fit.fitted())


def test_columns_named_by_integers():
    fit = tallfit.lm("y ~ .", pd.DataFrame({"y": SMALL_Y, 0: SMALL_Z, 1: SMALL_X}))
    assert fit.names == ["Intercept", "0", "1"]
    assert_allclose(fit.coef, ON_Z_AND_X, atol=1e-8)


def test_the_dot_leaves_out_whatever_the_response_uses():
    data = {"sale.price": SMALL_Y, "x": SMALL_X, "z": SMALL_Z}
    fit = tallfit.lm("np.log(`sale.price`) ~ .", data)
    assert_allclose(fit.coef, [0.03180240, 0.34881704, -0.03151510], atol=1e-8)
    data = {"y": SMALL_Y, "x": SMALL_X, "z": SMALL_Z}
    for response in ("scale(y)", "y.abs()", "Q('y')", "I(y - y.mean())", "center(np.log(y))"):
        assert tallfit.lm(f"{response} ~ .", data).names == ["Intercept", "x", "z"]
    assert tallfit.lm("I(y / z.max()) ~ .", data).names == ["Intercept", "x"]


@pytest.mark.parametrize("name", ["yield", "class", "lambda", "m²", "µg", "log", "np"])
@pytest.mark.parametrize("quote", ["`", ""])
def test_names_that_python_would_refuse_or_rewrite(name, quote):
    fit = tallfit.lm(f"np.log({quote}{name}{quote}) ~ x", {name: SMALL_Y, "x": SMALL_X})
    assert_allclose(fit.coef, LOG_Y_ON_X, atol=1e-8)


def test_unused_columns_do_not_displace_the_formulas_own_words():
    data = {"y": SMALL_Y, "degree": SMALL_X, "f": list("ababab")}
    formula = "np.log(y) ~ poly(`degree`, degree=2, raw=True) + C(f, contr.sum)"
    others = dict.fromkeys(["np", "True", "raw", "contr", "poly", "C"], SMALL_Z)
    fit = tallfit.lm(formula, data | others)
    A = np.column_stack([SMALL_X**0, SMALL_X, SMALL_X**2, [1, -1] * 3])
    assert_allclose(fit.coef, np.linalg.lstsq(A, np.log(SMALL_Y), rcond=None)[0])


TRICKY = [
    "0",
    "1",
    "2",
    ".",
    "",
    " ",
    "Intercept",
    "np",
    "in",
    "a:b",
    "log(x)",
    "x[1]",
    "f[T.b]",
    "*",
]
TRICKY += [
    "^x$",
    "_token0",
    "_tokenn0_",
    "_column0",
    "v1",
    "None",
    "'",
    '"',
    "\\",
    "`",
    "~",
    "ﬁ",
    "fi",
]
TEMPLATES = [
    "{0} ~ .",
    "np.exp({0}) ~ .",
    "{0} ~ {1} * {3} + np.abs({2}) + I({3} == 'b'):{2}",
    "scale({0}) ~ poly({1}, degree=2) + C({3}, contr.sum) + I({2}.clip(0, 1)) + {1}:{2}",
]


@given(
    st.lists(st.sampled_from(TRICKY) | st.text(max_size=6), min_size=4, max_size=4, unique=True),
    st.sampled_from(TEMPLATES),
    st.sampled_from([dict, pd.DataFrame, pl.LazyFrame]),
)
def test_renaming_the_columns_changes_no_number(names, template, container):
    rng = np.random.default_rng(0)
    columns = [*rng.normal(size=(3, 40)), list("abc" * 14)[:40]]
    template = (
        template.replace(" + I({2}.clip(0, 1))", "") if container is pl.LazyFrame else template
    )

    def fitted(names):
        spelt = [f"Q({name!r})" if "`" in name else f"`{name}`" for name in names]
        data = container(dict(zip(names, columns, strict=True)))
        fit = tallfit.lm(template.format(*spelt), data)
        return np.concatenate([fit.coef, fit.stderr, fit.predict(data), fit.anova().sum_sq])

    assert_array_equal(fitted(names), fitted(["y", "x", "z", "f"]))


DATA = {"y": SMALL_Y, "x": SMALL_X, "z": SMALL_Z, "a": [0, 1, 1, 0, 0, 1], "b": [0, 0, 1, 1, 0, 0]}
DATA |= {"f": list("uvuvvu"), "Solar.R": SMALL_Z, "sale price": SMALL_Z, "test": SMALL_X > 2}
DATA |= {"yes": SMALL_X, "no": SMALL_Z, "y1": SMALL_Y, "y2": SMALL_Z}


@pytest.mark.parametrize(
    ("term", "remedy", "column"),
    [
        ("I(x > 2 & x < 6)", "I((x > 2) & (x < 6))", [0, 0, 1, 1, 1, 0]),
        ("I(a == 1 | b == 1)", "I((a == 1) | (b == 1))", [0, 1, 1, 1, 0, 1]),
        ("I((a == 1) & `sale price` > 3)", "I((a == 1) & (`sale price` > 3))", [0, 0, 1, 0, 0, 1]),
        (
            "np.where(test & f == 'u', x, 0)",
            "np.where(test & (f == 'u'), x, 0)",
            [0, 0, 3, 0, 0, 6],
        ),
        ("I(~a == 1)", "I(~(a == 1))", [1, 0, 0, 1, 1, 0]),
        ("x**2", "I(x**2)", SMALL_X**2),
        ("x^3", "I(x**3)", SMALL_X**3),
        ("x * x", "I(x**2)", SMALL_X**2),
        ("x:x", "I(x**2)", SMALL_X**2),
        ("np.log(x)**2", "I(np.log(x)**2)", np.log(SMALL_X) ** 2),
        ("x**0.5", "I(x**0.5)", SMALL_X**0.5),
        ("2 * x", "I(2 * x)", 2 * SMALL_X),
        ("factor(f)", "C(f)", [0, 1, 0, 1, 1, 0]),
        ("as.factor(f)", "C(f)", [0, 1, 0, 1, 1, 0]),
        ("ifelse(test, yes, no)", "np.where(test, yes, no)", [3, 1, 3, 4, 5, 6]),
        ("pmax(a, b)", "np.maximum(a, b)", [0, 1, 1, 1, 0, 1]),
        ("as.numeric(x)", "x.astype(float)", SMALL_X),
        ("I(Solar.R)", "`Solar.R`", SMALL_Z),
        ("I(sale price)", "`sale price`", SMALL_Z),
        ("sale price", "`sale price`", SMALL_Z),
    ],
)
def test_a_trap_is_refused_with_a_remedy_that_works(term, remedy, column):
    with pytest.raises(tallfit.FormulaError, match=re.escape(remedy)):
        tallfit.lm(f"y ~ {term}", DATA)
    assert_allclose(tallfit.lm(f"y ~ {remedy}", DATA).coef, np.polyfit(column, SMALL_Y, 1)[::-1])


@pytest.mark.parametrize(
    ("term", "remedy", "columns"),
    [
        ("relevel(f, ref='v')", 'C(f, contr.treatment(base="level"))', 2),
        ("ns(x, df=4)", 'cr(x, df=4, constraints="center")', 5),
    ],
)
def test_rs_spellings_get_ours(term, remedy, columns):
    with pytest.raises(tallfit.FormulaError, match=re.escape(remedy)):
        tallfit.lm(f"y ~ {term}", DATA)
    assert tallfit.lm("y ~ " + remedy.replace("level", "v"), DATA).rank == columns


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("x + lag(x)", "beforehand"),
        ("hashed(f, levels=3)", "beforehand"),
        ("poly(x, 2, raw=TRUE)", "write True"),
        ("I(~a)", "x == 0"),
        ("'x'", "backticks"),
    ],
)
def test_only_what_is_documented_is_offered(term, message):
    with pytest.raises(tallfit.FormulaError, match=message):
        tallfit.lm(f"y ~ {term}", DATA)


def test_bit_tests_in_parentheses_are_allowed():
    fit = tallfit.lm("y ~ I((k & 1) == 1)", {"y": SMALL_Y, "k": np.arange(6)})
    assert_allclose(fit.coef, np.polyfit(np.arange(6) % 2, SMALL_Y, 1)[::-1])
