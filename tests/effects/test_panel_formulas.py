"""Absorbed effects and i() in formulas, on every kind of data."""

import datetime
import itertools

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tallfit

FORMULA = "y ~ x + f | firm + industry^year"


@pytest.fixture
def frame(rng):
    n = 900
    firm = (rng.random(n) ** 3 * 200).astype(int)
    columns = {"firm": firm, "industry": firm % 4, "year": rng.integers(2015, 2021, n)}
    columns |= {"x": rng.normal(size=n) + firm / 50, "f": rng.choice(["a", "b", "c"], n)}
    frame = pd.DataFrame(columns | {"w": rng.uniform(0.5, 2, n), "treated": firm % 3 == 0})
    frame["y"] = frame.x + np.sin(frame.firm) + rng.normal(size=n)
    frame.loc[::97, "x"] = np.nan
    return frame


def assert_alike(fit, other):
    assert (fit.nobs, fit.n_dropped, fit.n_singletons) == (
        other.nobs,
        other.n_dropped,
        other.n_singletons,
    )
    assert_allclose([fit.coef, fit.stderr], [other.coef, other.stderr], rtol=1e-10)
    assert_allclose(fit.fitted(), other.fitted(), atol=1e-7)


def test_a_formula_equals_its_dummies(frame, table):
    data = table({name: frame[name].to_numpy() for name in frame})
    fit = tallfit.lm(FORMULA, data, weights="w", singletons="keep")
    with pytest.warns(tallfit.RankWarning):
        truth = tallfit.lm("y ~ x + f + C(firm) + C(industry):C(year)", frame, weights="w")
    assert fit.names == ["x", "f[T.b]", "f[T.c]"]
    assert_allclose([fit.coef, fit.stderr], [truth.coef[1:4], truth.stderr[1:4]])
    assert_allclose(fit.predict(data), truth.fitted(), atol=1e-7)
    assert fit.effects()["industry^year"].keys[:2].tolist() == [(0, 2015), (0, 2016)]
    assert "Formula: y ~ x | firm + industry^year\n" in fit.select("x").summary()
    assert_allclose(
        tallfit.lm("y ~ 0 + x + f | firm + year:industry", data, weights="w").coef, fit.coef
    )


LABELS = {
    "text": lambda firm: "firm " + firm.astype(str),
    "objects": lambda firm: firm.astype(str).astype(object),
    "categories": lambda firm: pd.Categorical(firm, range(300, -1, -1)),
    "floats": lambda firm: firm / 8,
    "negative": lambda firm: firm - 100,
    "huge": lambda firm: firm.astype("uint64") + 2**63,
    "small": lambda firm: firm.astype("uint8"),
    "nullable": lambda firm: firm.astype("Int32"),
    "dates": lambda firm: pd.to_datetime(firm, unit="D"),
    "zoned": lambda firm: pd.to_datetime(firm, unit="h", utc=True),
    "mixed": lambda firm: firm.astype(object).where(firm % 2 == 0, firm.astype(str)),
}


@pytest.mark.parametrize("kind", LABELS)
def test_any_type_of_label(frame, kind):
    expected, data = tallfit.lm(FORMULA, frame), frame.assign(firm=LABELS[kind](frame.firm))
    for each in (data, [data[:300], data[300:301], data[301:]]):
        fit = tallfit.lm(FORMULA, each)
        assert_alike(fit, expected)
        assert_allclose(fit.predict(data[5:50]), expected.fitted()[5:50], atol=1e-7)
    if kind == "categories":
        assert (np.diff(fit.effects()["firm"].keys) < 0).all()


def test_labels_match_across_libraries(frame):
    data = frame.assign(year=pd.to_datetime(frame.year.astype(str)), firm=frame.firm.astype(str))
    fit = tallfit.lm(FORMULA, data)
    other = pl.from_pandas(data).with_columns(pl.col("year").dt.date(), pl.col("industry") * 1.0)
    assert_allclose(fit.predict(other), fit.fitted())
    assert fit.effects()["industry^year"].keys[0] == (0, datetime.date(2015, 1, 1))


BATCHED = {
    "list": lambda frame: [frame[i : i + 60] for i in range(0, len(frame), 60)],
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "dataset": lambda frame: ds.dataset(pa.table(frame).to_batches(70)),
    "dask": lambda frame: dd.from_pandas(frame, 11),
}


@pytest.mark.parametrize("kind", BATCHED)
@pytest.mark.parametrize(
    "formula", [FORMULA, "y ~ x | firm", "y ~ I(x + 1e7 * firm) | year + firm"]
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_batches_give_the_fit_of_the_whole(frame, kind, formula, weights):
    frame["year"] = frame.year.where(np.arange(900) % 301 != 5)
    with dask.config.set(scheduler="synchronous"):
        fit, whole = (
            tallfit.lm(formula, each, weights=weights) for each in (BATCHED[kind](frame), frame)
        )
        assert whole.n_singletons
        assert_alike(fit, whole)
        for options in (
            {"groups": "firm"},
            {"groups": ["industry", "f"]},
            {"groups": frame.firm // 2},
        ):
            ours, theirs = (each.robust("cluster", **options).cov for each in (fit, whole))
            assert_allclose(ours, theirs, rtol=1e-6)
        assert_allclose(
            fit.effects()["firm"].values, whole.effects()["firm"].values, rtol=1e-6, atol=1e-6
        )


def test_dask_arguments_keep_their_labels(frame):
    expected = tallfit.lm("y ~ x | firm + year", frame)
    lazy = dd.from_pandas(frame, 5).shuffle("w")
    for absorb in (lazy[["firm", "year"]], (lazy.firm, lazy.year)):
        fit = tallfit.fit(lazy[["x"]], lazy.y, absorb=absorb, missing="drop")
        ours = fit.robust("cluster", groups=lazy.industry)
        assert_allclose(ours.stderr, expected.robust("cluster", groups="industry").stderr)
    assert_allclose(fit.predict(frame), expected.fitted())


def test_a_stream_keeps_its_cells_and_not_its_rows(frame):
    from tallfit._engine.effects.census import take_census
    from tallfit._engine.passes.source import Execution

    design = tallfit.lm("y ~ x | firm + year", frame)._model.design
    source = design.attach([frame] * 200, None, None, None, None)
    census = take_census(source, (), True, Execution())[1]
    assert census.size() < 2 * len(frame)


def test_the_dot_leaves_out_the_effects(frame):
    assert tallfit.lm("y ~ . | firm", frame[["y", "x", "firm", "w"]]).names == ["x", "w"]


def test_an_event_study(frame):
    fit = tallfit.lm("y ~ i(year, treated, ref=[2017, 2015]) | firm + year", frame)
    years = [2016, 2018, 2019, 2020]
    X = (frame.year.to_numpy()[:, None] == years) * frame.treated.to_numpy()[:, None]
    assert fit.names == [f"i(year, treated, ref=[2017, 2015])[{year}]" for year in years]
    assert_alike(fit, tallfit.fit(X, frame.y, absorb=frame[["firm", "year"]]))
    assert_allclose(fit.predict(frame[:9]), fit.fitted()[:9])
    assert fit.anova().df[0] == 4


def test_indicators_without_effects(frame):
    by_ref = tallfit.lm("y ~ i(f, ref='b')", frame)
    assert_allclose(by_ref.coef, tallfit.lm("y ~ C(f, contr.treatment(base='b'))", frame).coef)
    assert_allclose(tallfit.lm("y ~ i(f)", frame).coef, tallfit.lm("y ~ f", frame).coef)
    slopes = tallfit.lm("y ~ i(f, center(x))", [frame[:400], frame[400:]])
    assert_allclose(slopes.coef, tallfit.lm("y ~ f:center(x)", frame).coef)
    assert_array_equal(np.isnan(slopes.fitted()), frame.x.isna())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x | firm[x]", "varying slopes"),
        ("y ~ x | firm | w ~ f", "one"),
        ("y ~ x | firm * year", "list the effects"),
        ("y ~ x | 0", "list the effects"),
        ("y ~ x | frim", "'firm'"),
        ("y ~ i(year, ref=1999)", "1999, which is not among"),
        ("y ~ i(year, f)", "one column of numbers"),
        ("y ~ i(year, 2017)", "ref="),
        ("y ~ np.log(i(year))", "outermost"),
    ],
)
def test_refusals(frame, formula, message):
    with pytest.raises(tallfit.FormulaError, match=message):
        tallfit.lm(formula, frame)


@pytest.mark.parametrize("formula", ["y ~ x | firm", "y ~ x | firm + year"])
def test_labels_that_change_between_the_passes_are_refused(frame, formula):
    reads = itertools.count()
    lazy = dd.from_pandas(frame.dropna(), 1).map_partitions(
        lambda part: part.assign(firm=(part.firm + next(reads)) % 9), meta=frame
    )
    with pytest.raises(tallfit.DataChangedError, match="persist"):
        tallfit.lm(formula, lazy)


@pytest.mark.parametrize("effects", ["firm", "firm^year"])
def test_a_label_that_is_a_number_here_and_text_there_is_refused(frame, effects):
    text, formula = frame.astype({"firm": str}), f"y ~ x | {effects}"
    for call in (
        lambda: tallfit.lm(formula, [frame, text]),
        lambda: tallfit.lm(formula, frame).predict(text),
        lambda: tallfit.lm("y ~ x", [frame, text]).robust("cluster", groups="firm"),
    ):
        with pytest.raises(tallfit.InputTypeError, match="one type in every table"):
            call()


@pytest.mark.parametrize(("firm", "weight"), [(np.nan, 1), (999, 1), (0, 0)])
def test_a_level_of_only_unused_rows_gets_no_column(frame, firm, weight):
    expected = tallfit.lm(FORMULA, frame, weights="w")
    extra = frame[1:2].assign(f="0", firm=firm, w=weight)
    data = pd.concat([frame, extra], ignore_index=True)
    fit = tallfit.lm(FORMULA, data, weights="w")
    assert (fit.names, fit.n_singletons) == (expected.names, expected.n_singletons + (firm == 999))
    assert_allclose(fit.coef, expected.coef)
    assert np.isnan(fit.fitted()[-1])
    with pytest.raises(tallfit.FormulaError, match="level in ref"):
        tallfit.lm("y ~ i(f, ref='0') | firm", data, weights="w")


def test_a_reference_date_may_be_text(frame):
    dated = frame.assign(year=pd.to_datetime(frame.year.astype(str)))
    fit = tallfit.lm("y ~ i(year, x, ref='2017-01-01')", dated)
    assert_allclose(fit.coef, tallfit.lm("y ~ i(year, x, ref=2017)", frame).coef)
