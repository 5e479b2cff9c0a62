"""Tests, selection and tables by term. The figures are those of R's car 3.1.5 on `data`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import ordinary

import tallfit
from tallfit import InputError, RankWarning


@pytest.fixture(scope="module")
def data():
    i = np.arange(120)
    x, z = np.sin(i * 1.7), np.cos(i * 0.61) + np.sin(i * 1.7) / 2
    a, b = np.array(list("pqr"))[i * i % 7 % 3], np.where(i % 5 < 2, "v", "u")
    y = x + (a == "q") * z + np.sin(i * i * 0.37) * (1 + x**2)
    return pd.DataFrame({"y": y, "x": x, "z": z, "s": x + z, "a": a, "b": b, "w": 1 + i % 4})


def figures(text):
    return np.array(text.split(), float)


@pytest.mark.parametrize(
    ("formula", "weights", "df", "sums"),
    [
        (
            "y ~ a * b * x + z",
            None,
            "2 1 1 1 2 2 1 2 107",
            "6.2231577286 1.2612251575 49.029250008 17.164726298 0.43472070989 2.8624002168 "
            "0.0034148855609 3.7554200497 126.4070596",
        ),
        (
            "y ~ poly(z, 3) + a * x + b",
            "w",
            "3 2 1 1 2 110",
            "33.6662587854 18.4070159455 155.574131955 1.9551715289 4.9400274938 316.0050773179",
        ),
        (
            "y ~ 0 + a + b + x",
            "w",
            "3 1 1 115",
            "21.40780446529 0.86717148873 259.34113268851 354.35533908467",
        ),
    ],
)
def test_type_2_sums_of_squares(data, method, formula, weights, df, sums):
    table = tallfit.lm(formula, data, weights=weights, method=method).anova(type=2)
    assert_array_equal(table.df, figures(df))
    assert_allclose(table.sum_sq, figures(sums), 1e-9)
    squares = figures(sums) / figures(df)
    assert_allclose(table.fvalue[:-1], squares[:-1] / squares[-1], 1e-9)


def test_type_2_with_robust_errors(data):
    table = tallfit.lm("y + s ~ a * b * x + z", data).robust("HC3").anova(type=2)
    expected = "1.823675637794 1.699707912589 27.883499486858 13.355037577954 0.21602470533"
    assert_allclose(table.fvalue[:5, 0], figures(expected), 1e-9)


def test_type_2_with_an_empty_cell_and_dependent_columns(data, stable_method):
    with pytest.warns(RankWarning):
        fit = tallfit.lm(
            "y ~ a * b + x + z + s", data[(data.a != "r") | (data.b != "v")], method=stable_method
        )
    table = fit.anova(type=2)
    assert table.df.tolist() == [2, 1, 0, 0, 0, 1, 99]
    assert_allclose(
        table.sum_sq, figures("4.52353057 0.30476957 0 0 0 0.02202147 114.09060656"), 1e-6
    )
    assert np.isnan(table.pvalue[2:5]).all()
    assert fit.wald("a:b").df == (1, 99)
    assert_allclose(fit.robust().anova(type=2).fvalue[5], fit.robust().wald("a:b").statistic)


def test_type_2_without_interactions_is_each_terms_wald_test(data):
    for fit in (
        tallfit.lm("y ~ a + x + z | b", data),
        tallfit.fit(data[["x", "z"]], data.y).robust(),
    ):
        assert_allclose(fit.anova(2).fvalue[:-1], [fit.wald(each).statistic for each in fit.terms])
    with pytest.raises(InputError, match="wald"):
        fit.anova(type=3)


def test_generalised_vif(data, method):
    fit = tallfit.lm("y ~ poly(z, 3) + a * x + b", data, weights="w", method=method)
    expected = "1.4691069925 1.0175050075 7.6488969864 1.0146859317 7.3333963333"
    assert_allclose(fit.vif(by="term"), figures(expected), 1e-9)
    assert_array_equal(fit.vif(by="term")[2:4], fit.vif()[5:7])
    spanned, plain = (tallfit.lm(f"y ~ {one} + b + a + x", data).vif("term") for one in "01")
    assert_allclose(spanned[1:], plain[1:])


def test_terms_are_found_however_they_are_spelt(data):
    formula = 'y ~ C(a,contr.treatment(base="q"))*`odd name` + I(z**2)'
    fit = tallfit.lm(formula, data.rename(columns={"x": "odd name"}))
    factor = "C(a, contr.treatment(base='q'))"
    assert list(fit.terms) == [factor, "odd name", "I(z ** 2)", f"{factor}:odd name"]
    assert [name for own in fit.terms.values() for name in own] == fit.names[1:]
    truth = fit.wald(fit.names[-2:])
    for text in (f"{factor}:odd name", '`odd name` : C(a,contr.treatment(base="q"))'):
        assert fit.wald(text) == fit.wald([text]) == truth
    chosen = fit.select(['C(a,contr.treatment(base="q"))', "I(z**2)"])
    assert_allclose(chosen.rss, tallfit.lm("y ~ a + I(z**2)", data).rss)
    assert fit.contrast("I(z**2)") == fit.contrast({"I(z ** 2)": 1})
    assert fit.contrast("2*I(z**2) = 0") == fit.contrast({"I(z ** 2)": 2})
    spelt = 'C(a,contr.treatment(base="q"))[T.p] - `odd name` = 1'
    assert fit.contrast(spelt) == fit.contrast({1: 1, "odd name": -1}, 1)
    for call in (fit.contrast, fit.partial_out):
        with pytest.raises(InputError, match="has 2 columns"):
            call(factor)
    for text in ("odd nam", "a +", "I(z**3)", "", "x ~ y"):
        with pytest.raises(InputError, match="no column or term"):
            fit.select(text)


def test_constraints(data):
    fit = tallfit.lm("y ~ x + z + a", data)
    assert_allclose(fit.wald("x - 2*z = -0.5, a[T.q] = a[T.r]").statistic, 2.7072225704)
    for text, A, b in [
        ("x = z = 0", [{"x": 1, "z": -1}, "z"], 0),
        ("x=-1e-3, Intercept", ["x", "Intercept"], [-1e-3, 0]),
        ("(x + `z`) / 2 == 1 - a[T.r]", [{"x": 0.5, "z": 0.5, "a[T.r]": 1}], 1),
        ("x, a = 0", ["x", "a"], 0),
        (" + ".join(["x"] * 1100), "x", 0),
        (["a", "x - -z * 3"], ["a[T.q]", "a[T.r]", {"x": 1, "z": 3}], 0),
    ]:
        assert_allclose(fit.wald(text).statistic, fit.wald(A, b).statistic)
    assert fit.contrast("x - z = 1") == fit.contrast({"x": 1, "z": -1}, 1)
    assert_allclose(fit.contrast("x + 1").conf_int(), fit.conf_int()[1] + 1)
    for text, message in [
        ("x * z", "linear"),
        ("x / 0", "linear"),
        ("x =", "linear"),
        ("x - zz", "no column or term 'zz'"),
        ("x - a[T.p]", r"no column or term 'a\[T.p\]'"),
        ("x - a", "has 2 columns"),
        ("x - x", "all zeros"),
        ("x = 1e999", "finite"),
        ("x, z", "Call wald"),
        ("__import__('os') - 1", "no column"),
    ]:
        with pytest.raises(InputError, match=message):
            fit.contrast(text)


@given(
    st.lists(
        st.text(min_size=1).filter(lambda each: "`" not in each),
        min_size=2,
        max_size=2,
        unique=True,
    )
)
def test_any_name_may_be_in_a_constraint(names):
    X, y = ordinary(np.random.default_rng(0), p=2)
    fit = tallfit.fit(dict(zip(names, X.T, strict=True)), y, intercept=False)
    assert fit.contrast(f"`{names[0]}` - 2 * `{names[1]}`") == fit.contrast([1, -2])


def test_intervals_and_exported_tables(data):
    fit = tallfit.lm("y + w ~ a + x", data).robust("cluster", groups=np.arange(120) % 9)
    one = fit.target("w")
    assert_allclose(fit.contrast("x").conf_int(0.9), fit.conf_int(0.9)[-1])
    assert_allclose(one.contrast("x").conf_int(), one.conf_int()[-1])
    for read in (lambda f: f.anova(), lambda f: f.predict_interval(data), lambda f: f.influence()):
        both, alone = (pd.DataFrame(read(each).to_dict()) for each in (fit, one))
        own = both[both.target == "w"].reset_index()[alone.columns]
        pd.testing.assert_frame_equal(own, alone)
        assert len(both) == 2 * len(alone)
    assert list(one.anova().to_dict()) == ["term", "df", "sum_sq", "fvalue", "pvalue"]
    assert_array_equal(
        one.predict_interval(data).to_dict()["upper"], one.predict_interval(data).upper
    )
    assert_array_equal(alone["dfbetas[x]"], one.influence().dfbetas[:, -1])


def test_side_by_side_tables(data):
    maketables = pytest.importorskip("maketables")
    with pytest.warns(RankWarning):
        first = tallfit.lm("y ~ x + z + s + a", data.replace({"q": "<script>"}))
    second = tallfit.lm("y ~ x | b", data).robust("cluster", groups="a")
    table = maketables.ETable(
        [first, second],
        coef_fmt="b:.4f (se:.4f) ci95u:.4f",
        model_stats=["N", "r2_within", "se_type"],
    )
    cells = table.df.droplevel(0).to_dict("split")
    rows = dict(zip(cells["index"], cells["data"], strict=True))
    assert (
        rows["x"][1]
        == f"{second.coef[0]:.4f} ({second.stderr[0]:.4f}) {second.conf_int()[0, 1]:.4f}"
    )
    assert "s" not in rows
    assert (rows["b"], rows["Observations"]) == (["-", "x"], ["120", "120"])
    assert rows["S.E. type"] == ["classical", "clustered, 3 groups"]
    third = tallfit.lm("y ~ x | I(w + w)", data).robust("cluster", groups="a")
    cells = maketables.ETable([third], model_stats=["n_clusters"]).df
    assert cells.to_numpy()[1:, 0].tolist() == ["x", "3"]
    assert "<script>" not in table.make(type="gt").as_raw_html()
    with pytest.raises(InputError, match="target"):
        maketables.ETable([tallfit.lm("y + z ~ x", data)])
