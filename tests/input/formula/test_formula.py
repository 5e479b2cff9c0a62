"""`lm` on whole tables and on batches."""

import pickle
import time
import tracemalloc

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import output_of, python

import tallfit
from tallfit._input.sources.parquet import dataset_batches


def make_columns(n=400):
    rng = np.random.default_rng(1)
    columns = {
        "x": rng.normal(size=n),
        "z": rng.uniform(1, 5, n),
        "k": rng.integers(1, 5, n),
        "flag": rng.random(n) < 0.5,
    }
    for name, levels in [("f", ["c", "a", "b"]), ("g", ["yes", "no"]), ("h", ["u", "w", "v"])]:
        columns[name] = rng.choice(levels, n).tolist()
    return columns | {
        "y": columns["x"] + rng.normal(size=n),
        "w": rng.uniform(0.5, 2, n),
        "odd name": rng.normal(size=n),
    }


COLUMNS = make_columns()
FRAME = pd.DataFrame(COLUMNS).astype(dict.fromkeys("fgh", object))

BATCH_PROOF = [
    "y ~ 1",
    "y ~ x + z + flag",
    "y ~ 0 + x",
    "y ~ f * x + g",
    "y ~ 0 + f + g",
    "y ~ f:g + x:z:h",
    "y ~ (x + f + g)**2 - x:g",
    "y ~ f / x",
    "np.log(z) ~ I(x**2) + {x * k} + np.where(x > 0, x, 0) + exp(x)",
    "y ~ C(k) + C(f, contr.treatment(base='b')) + C(g, levels=['yes', 'no'])",
    "y ~ C(f, contr.sum) * x + C(h, contr.helmert)",
    "y ~ center(x) * scale(z) + standardize(w) + poly(k, 3) + scale(np.log(z) + center(x)**2)",
    "y ~ poly(z, 2, raw=True):g",
    "y ~ `odd name` + I(`odd name` ** 2) + I(f == 'a') + C(k > 2)",
    "y + z ~ x + f",
    "y ~ I(g + h) + I(flag & (x > 0))",
]
WHOLE_ONLY = [
    "y ~ bs(z, df=5) + cr(x, df=3) - 1",
    "y ~ I((x - x.mean()) / x.std()) + I(z / np.max(z))",
    "y ~ x.clip(0, 1) + f.str.upper()",
]


def assert_matches_formulaic(fit, formula):
    y, X = formulaic.model_matrix(formula, FRAME, context={})
    assert fit.names == list(X.columns)
    kept = np.asarray(X, float)[:, ~fit.aliased]
    assert np.linalg.matrix_rank(np.asarray(X, float)) == fit.rank
    assert_allclose(
        fit.coef[~fit.aliased], np.linalg.lstsq(kept, np.squeeze(y), rcond=None)[0], atol=1e-9
    )


@pytest.mark.filterwarnings("ignore::tallfit.RankWarning")
@pytest.mark.parametrize("formula", BATCH_PROOF + WHOLE_ONLY)
def test_agrees_with_formulaic(table, formula):
    fit = tallfit.lm(formula, table(COLUMNS))
    assert_matches_formulaic(fit, formula)
    new = table({name: values[7:9] for name, values in reversed(COLUMNS.items()) if name != "y"})
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(new), fit.fitted()[7:9], atol=1e-12)


@given(
    st.lists(
        st.lists(st.sampled_from("fghxz"), min_size=1, max_size=3, unique=True),
        min_size=1,
        max_size=4,
    ),
    st.booleans(),
)
def test_any_set_of_terms_is_coded_as_formulaic_codes_it(terms, intercept):
    formula = f"y ~ {int(intercept)} + " + " + ".join(":".join(term) for term in terms)
    assert_matches_formulaic(tallfit.lm(formula, FRAME), formula)


def test_methods_weights_and_anova(method):
    fit = tallfit.lm("y ~ f + x + f:x", COLUMNS, weights="w", method=method)
    steps = [
        smf.wls(f"y ~ {terms}", FRAME, weights=FRAME.w).fit()
        for terms in ("1", "f", "f + x", "f * x")
    ]
    drops, table = -np.diff([each.ssr for each in steps]), fit.anova()
    assert (table.names, table.df.tolist()) == (["f", "x", "f:x", "Residuals"], [2, 1, 2, 394])
    assert_allclose(table.sum_sq, [*drops, steps[-1].ssr])
    assert_allclose([table.fvalue[2], table.pvalue[2]], steps[3].compare_f_test(steps[2])[:2])
    assert_array_equal(
        fit.coef, tallfit.lm("y ~ f + x + f:x", COLUMNS, weights=COLUMNS["w"], method=method).coef
    )
    assert "Formula: y ~ f + x + f:x" in fit.summary()


def test_a_dot_stands_for_the_other_columns(table):
    assert tallfit.lm("y ~ . - z", table({name: COLUMNS[name] for name in "xyzg"})).names == [
        "Intercept",
        "x",
        "g[T.yes]",
    ]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + f",
        "y ~ scale(x):f",
        "y ~ poly(x, 2) + C(f, contr.sum)",
        "y ~ I(x > 0) + I(f == 'a')",
        "y ~ C(x > 0) + f",
        "y ~ bs(x, df=4) + f.isin(['a'])",
    ],
)
def test_missing_values_drop_their_rows_alone(table, formula):
    columns = COLUMNS | {"x": [None, np.nan, *COLUMNS["x"][2:]], "f": [*COLUMNS["f"][:-1], None]}
    fit = tallfit.lm(formula, table(columns))
    assert (fit.nobs, fit.n_dropped) == (397, 3)
    assert "3 observations deleted" in fit.summary()
    assert np.flatnonzero(np.isnan(fit.predict(table(columns)))).tolist() == [0, 1, 399]
    if "bs" not in formula and "scale" not in formula:
        assert_allclose(fit.fitted()[2:-1], tallfit.lm(formula, FRAME[2:-1]).fitted())
    with pytest.raises(tallfit.MissingValueError, match="row 0"):
        tallfit.lm(formula, table(columns), missing="raise")


@pytest.mark.parametrize("level", ["a", "c"])
@pytest.mark.parametrize("cause", ["y", "w"])
def test_a_level_with_no_usable_row_gets_no_column(table, level, cause):
    gone = (FRAME.f == level).to_numpy()
    columns = COLUMNS | {cause: np.where(gone, np.nan if cause == "y" else 0, COLUMNS[cause])}
    expected = tallfit.lm("y ~ f * x", FRAME[~gone], weights="w")
    for data in (table(columns), [table(columns)]):
        fit = tallfit.lm("y ~ f * x", data, weights="w")
        assert fit.names == expected.names
        assert_allclose(fit.residuals()[~gone], expected.residuals())
        assert np.isnan(fit.fitted()[gone]).all()
        assert fit.n_dropped == (gone.sum() if cause == "y" else 0)
        with pytest.raises(tallfit.FormulaError, match=f"level '{level}'"):
            fit.predict(FRAME)


def test_a_factor_with_one_level_still_drops_its_nulls():
    fit = tallfit.lm("y ~ x + f", FRAME.assign(f=[None] + ["a"] * 399))
    assert (fit.names, fit.n_dropped) == (["Intercept", "x"], 1)


ORDER = ["unused", "c", "a", "b"]


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (pd.Series(COLUMNS["f"], dtype="string"), "bc"),
        (pd.Series(COLUMNS["f"], dtype=pd.ArrowDtype(pa.string())), "bc"),
        (pd.Series(pd.Categorical(COLUMNS["f"], ORDER)), "ab"),
        (pl.Series(COLUMNS["f"], dtype=pl.Categorical), "bc"),
        (pl.Series(COLUMNS["f"], dtype=pl.Enum(ORDER)), "ab"),
        (pa.array(COLUMNS["f"]).dictionary_encode(), "bc"),
        (pa.array(COLUMNS["f"], pa.string_view()), "bc"),
        (pa.array(pd.Categorical(COLUMNS["f"], ORDER, ordered=True)), "ab"),
        (np.array(COLUMNS["f"]), "bc"),
    ],
)
def test_levels_are_sorted_unless_the_dtype_orders_them(column, levels):
    fit = tallfit.lm("y ~ f", {"y": COLUMNS["y"], "f": column})
    assert fit.names[1:] == [f"f[T.{level}]" for level in levels]
    assert_allclose(fit.fitted(), FRAME.groupby("f").y.transform("mean"))


def test_dates_as_levels(table):
    days = (np.datetime64("2020-01-01") + COLUMNS["k"]).tolist()
    fit = tallfit.lm("y ~ C(day)", table({"y": COLUMNS["y"], "day": days}))
    assert fit.names[1] == "C(day)[T.2020-01-03]"
    assert_allclose(fit.predict({"day": np.array(days, "M8[ns]")}), fit.fitted())


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_integer_products_do_not_overflow(rng, table, dtype):
    a, b = rng.integers(0, np.iinfo(dtype).max // 2, (2, 400), dtype)
    fits = [
        tallfit.lm(
            "y ~ a:b + I(a**2)",
            table({"a": a.astype(kind), "b": b.astype(kind), "y": COLUMNS["y"]}),
        )
        for kind in (dtype, float)
    ]
    assert_array_equal(fits[0].coef, fits[1].coef)


NAN = np.nan
MEANINGS = {
    "I((a > 0) + (b > 0))": [0, 1, 1, 2, 2, 0],
    "I((a > 0) * (a < 5) + (b > 0))": [0, 1, 1, 2, 2, 0],
    "I((p + q) * (p | q))": [0, 1, 1, 2, 2, 0],
    "I(p & ~q)": [0, 0, 1, 0, 0, 0],
    "I(0 < a + b < 2)": [0, 1, 1, 0, 0, 0],
    "np.exp(p)": np.exp([0, 0, 1, 1, 1, 0]),
    "np.where(a > 0, u, v)": [1, 2, 1, 2, 3, 6],
    "np.where(u > 1, a, 7)": [NAN, NAN, 7, 1, 1, 0],
    "I((u > 1) * v.fillna(9))": [NAN, NAN, 0, 4, 5, 6],
    "I((u > 1) | (b > 0))": [NAN, 1, 0, 1, 1, 1],
    "I((u > 1).astype(int))": [NAN, NAN, 0, 1, 1, 1],
    "np.isnan(u)": [1, 1, 0, 0, 0, 0],
    "np.isin(u, [2, 3])": [NAN, NAN, 0, 1, 1, 0],
    "I(big % 2)": [0, 1, 0, 1, 0, 1],
    "I(big == 100000000000000003)": [0, 0, 0, 1, 0, 0],
    "I(big - big.min())": [0, 1, 2, 3, 4, 5],
    "I(small * small)": [900, 3600, 14400, 900, 3600, 14400],
    "I(t.dt.hour)": [22, 23, 0, 1, 2, NAN],
    "I(t.dt.is_month_end)": [1, 1, 0, 0, 0, NAN],
    "I(t > '2020-02-01')": [0, 0, 0, 1, 1, NAN],
    "I(grade > 'low')": [0, 1, 1, 0, 1, 1],
}


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("term", MEANINGS)
def test_a_term_means_what_it_would_in_r(convert, term):
    data = pd.DataFrame(
        {
            "a": [0, 0, 1, 1, 1, 0],
            "b": [0, 1, 0, 1, 1, 0],
            "u": [NAN, NAN, 1, 2, 3, 4],
            "v": [1, 2, NAN, 4, 5, 6],
        }
    )
    grades = ["low", "mid", "high"]
    data = convert(
        data.assign(
            p=data.a > 0,
            q=data.b > 0,
            big=10**17 + np.arange(6),
            small=np.array([30, 60, 120] * 2, "i1"),
            t=pd.Series(
                pd.date_range("2020-01-31 22:00", periods=5, freq="h", tz="America/New_York")
            ),
            grade=pd.Categorical(grades * 2, grades, ordered=True),
        )
    )
    if isinstance(data, pl.DataFrame):
        data = data.cast({"grade": pl.Enum(grades)})
    fit = tallfit.lm(f"{term} ~ 1", data)
    assert_allclose(fit.fitted() + fit.residuals(), MEANINGS[term], atol=1e-11)


def test_terms_that_use_other_rows_are_not_predicted():
    def impute(values):
        return values.fillna(values.mean())

    gap = FRAME.assign(x=FRAME.x.where(FRAME.index != 333))
    for formula, fitted, new in [
        ("impute(x)", gap, FRAME),
        ("impute(x)", FRAME, gap),
        ("pd.cut(k, 2, labels=False)", FRAME, FRAME),
        ("x.interpolate()", gap, FRAME),
    ]:
        fit = tallfit.lm(f"y ~ {formula}", fitted)
        with pytest.raises(tallfit.FormulaError, match="depends on the other rows"):
            fit.predict(new)


def test_what_a_formula_borrows_is_its_own():
    chosen, knots, Treatment = ["a"], np.array([2.0, 3.0]), object  # noqa: F841
    fit = tallfit.lm(
        "y ~ f.isin(chosen) + bs(z, knots=knots) + C(h, Treatment(reference='v'))", FRAME
    )
    before = fit.predict(FRAME)
    chosen.append("b")
    knots += 1
    assert_array_equal(fit.predict(FRAME), before)
    assert fit.names[-1].endswith("[T.w]")


def test_batches_may_each_declare_some_of_the_levels():
    ordered = FRAME.assign(f=pd.Categorical(FRAME.f, ["c", "a", "b"]))
    narrow = ordered[ordered.f != "a"].assign(f=lambda part: part.f.cat.remove_unused_categories())
    assert tallfit.lm("y ~ f", [narrow, ordered]).names[1:] == ["f[T.a]", "f[T.b]"]
    with pytest.raises(tallfit.FormulaError, match="order the levels"):
        tallfit.lm("y ~ f", [FRAME.astype({"f": "category"}), ordered])


def test_a_saved_pandas_index_is_no_predictor():
    assert tallfit.lm("y ~ .", pa.table(FRAME[FRAME.x > 0][["y", "x"]])).names == ["Intercept", "x"]


def test_the_callers_functions_and_constants():
    def hinge(values, at):
        return np.maximum(values - at, 0)

    def demean(values):
        return values - values.mean()

    knot = x = scale = 2.5  # noqa: F841 (the formula reads knot, and must ignore the others)
    fit = tallfit.lm("y ~ hinge(z, knot) + scale(x)", FRAME)
    assert_allclose(
        fit.predict(FRAME[:3]),
        tallfit.fit(np.column_stack([hinge(FRAME.z, 2.5), FRAME.x]), FRAME.y).fitted()[:3],
    )
    with pytest.raises(tallfit.FormulaError, match="depends on the other rows"):
        tallfit.lm("y ~ demean(z)", FRAME).predict(FRAME[:3])


def test_select_needs_only_its_own_variables():
    fit = tallfit.lm("y ~ x + f + z", FRAME).select(["z", "f[T.c]"])
    expected = tallfit.fit(np.column_stack([FRAME.z, FRAME.f == "c"]), FRAME.y)
    assert_allclose(fit.predict(FRAME[["f", "z"]]), expected.fitted())
    assert_allclose(fit.predict({"f": FRAME.f[0], "z": FRAME.z[0]}), expected.fitted()[:1])
    assert fit.anova().names == ["z", "f", "Residuals"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(x^2)", r"\*\*"),
        ("y ~ flagg", "Did you mean 'flag'"),
        ("y ~ np.log(Flag)", "Did you mean 'flag'"),
        ("y ~ x | f | g", r"one \|"),
        ("x + z", "needs one response"),
        ("y ~ (x", "cannot be parsed"),
        ("f ~ x", "response f holds text"),
        ("y ~ nope(x)", "calls nope"),
        ("y ~ np.log(f)", r"np.log\(f\) cannot be evaluated"),
        ("y ~ np.log(k - 1)", r"infinite value .*np.log\(k - 1\)"),
        ("y ~ poly(k, 4)", "distinct values"),
        ("y ~ scale(0 * x)", "constant"),
        ("y ~ C(f, levels=['a', 'b'])", "'c' in the data"),
        ("y ~ C(f, contr.treatment(base='q'))", "contrasts"),
        ("y ~ C(x):C(z)", "160,000 columns|159,999 columns"),
        ("y ~ 0", "nothing to fit"),
        ("y - z ~ x", r"inside I\(\)"),
        ("y / w ~ x", r"inside I\(\)"),
        ("1 ~ x", r"inside I\(\)"),
        ("y ~ np.maximum(x, z, w)", "takes 2 columns"),
        ("y ~ C(f, levels=5)", "must be a list"),
        ("y ~ C(f, 'sum')", "contrasts"),
    ],
)
def test_refusals(table, formula, message):
    with pytest.raises(tallfit.InputError, match=message):
        tallfit.lm(formula, table(COLUMNS))


def test_an_unseen_level_is_refused(table):
    with pytest.raises(tallfit.FormulaError, match=r"'new'.*'a', 'b', 'c'"):
        tallfit.lm("y ~ f", table(COLUMNS)).predict(table({"f": ["a", "new"]}))


def test_many_text_levels_need_an_explicit_factor(rng):
    data = {"y": rng.normal(size=2002), "id": [f"firm {i % 1001}" for i in range(2002)]}
    with pytest.raises(tallfit.FormulaError, match=r"over 1,000 levels.*C\(id\)"):
        tallfit.lm("y ~ id", data)
    assert tallfit.lm("y ~ C(id)", data).rank == 1001


def test_without_formulaic_the_error_names_the_extra():
    code = """
        import sys; sys.modules["formulaic"] = None
        import tallfit
        try: tallfit.lm("y ~ x", {"x": [1, 2], "y": [1, 2]})
        except ImportError as error: print(isinstance(error, tallfit.TallfitError), error)
    """
    assert output_of(python(code)).startswith("True This needs formulaic")


def test_the_design_matrix_is_never_whole(rng):
    n = 400_000
    data = pl.DataFrame({"y": rng.random(n), "x": rng.random(n), "f": rng.integers(0, 30, n)})
    tallfit.lm("y ~ C(f) * x + np.log(x)", data[:5000])
    tracemalloc.start()
    fit = tallfit.lm("y ~ C(f) * x + np.log(x)", data, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.15 * 8 * n * len(fit.names)


SORTED = FRAME.sort_values(
    ["f", "k"], ascending=False, ignore_index=True
)  # the reference level comes last


@pytest.fixture(params=["list", "lazy", "dataset"])
def batched(request, tmp_path):
    parts = [SORTED[i : i + 90] for i in range(0, 400, 90)]
    if request.param == "list":
        return [
            parts[0],
            pl.from_pandas(parts[1]),
            parts[2][:0],
            parts[2].astype({"k": float}),
            pa.table(parts[3]),
            parts[4].iloc[:, ::-1],
        ]
    for number, part in enumerate(parts):
        pq.write_table(pa.table(part), tmp_path / f"{number}.parquet", row_group_size=50)
    return (
        pl.scan_parquet(tmp_path / "*.parquet") if request.param == "lazy" else ds.dataset(tmp_path)
    )


@pytest.mark.parametrize("formula", BATCH_PROOF)
def test_batches_equal_the_whole_table(batched, formula):
    fit, whole = (tallfit.lm(formula, data, weights="w") for data in (batched, SORTED))
    assert fit.names == whole.names
    assert_allclose([fit.coef, fit.stderr], [whole.coef, whole.stderr], atol=1e-11)
    assert_allclose(fit.influence().cooks, whole.influence().cooks, atol=1e-12)
    assert_allclose(whole.predict(batched), whole.fitted(), atol=1e-12)
    for groups in ("h", ("k", "f"), (SORTED.k.to_numpy(), "h")):
        assert_allclose(
            fit.robust("cluster", groups=groups).cov,
            whole.robust("cluster", groups=groups).cov,
            atol=1e-11,
        )


@pytest.mark.parametrize("formula", [*WHOLE_ONLY, "y ~ np.cumsum(x)", "y ~ scale(x.rank())"])
def test_a_transform_that_is_not_batch_proof_is_refused(batched, formula):
    with pytest.raises(tallfit.FormulaError, match="batch by batch"):
        tallfit.lm(formula, batched)


def test_a_pickled_formula_fit_gets_its_rows_back(batched):
    fit = tallfit.lm("y ~ f + scale(x)", FRAME, weights="w")
    restored = pickle.loads(pickle.dumps(fit))
    with pytest.raises(tallfit.NoRowsError, match=r"fit\.on\(data\)"):
        restored.robust("cluster", groups="h")
    assert_allclose(
        restored.on(batched).robust("cluster", groups="h").cov,
        fit.robust("cluster", groups=FRAME.h).cov,
    )
    with pytest.raises(tallfit.DataChangedError):
        restored.on(FRAME[1:])


def test_only_the_columns_used_are_read():
    def explode(_):
        raise AssertionError("an unused column was computed")

    lazy = pl.LazyFrame(COLUMNS).with_columns(unused=pl.col("x").map_batches(explode, pl.Float64))
    assert tallfit.lm("y ~ f + scale(x)", lazy).nobs == 400


def test_batch_errors_name_the_batch():
    with pytest.raises(tallfit.InputError, match=r"batch 1: .*no column 'x'"):
        tallfit.lm("y ~ x", [FRAME, FRAME.drop(columns="x")])
    with pytest.raises(tallfit.InputError, match=r"row 0 of batch 1 \(row 400 in all\)"):
        tallfit.lm("y ~ x", [FRAME, FRAME.assign(x=np.inf)])
    with pytest.raises(tallfit.InputError, match="name of one of its columns"):
        tallfit.lm("y ~ x", [FRAME], weights=FRAME.w)
    for empty in ([], FRAME[:0], [FRAME[:0]], pl.LazyFrame(COLUMNS).head(0)):
        with pytest.raises(tallfit.InputError, match="nothing to fit"):
            tallfit.lm("y ~ x + f", empty)


def test_a_partitioned_and_filtered_dataset(tmp_path):
    pq.write_to_dataset(pa.table(FRAME), tmp_path, partition_cols=["f"])
    dataset = ds.dataset(tmp_path, partitioning="hive")
    for data, frame in [(dataset, FRAME), (dataset.filter(ds.field("x") > 0), FRAME[FRAME.x > 0])]:
        assert_allclose(tallfit.lm("y ~ x + f", data).coef, tallfit.lm("y ~ x + f", frame).coef)


def test_parquet_is_not_read_far_ahead_of_a_slow_consumer(rng, tmp_path):
    table = pa.table({"x": rng.random(200_000), "y": rng.random(200_000)})
    with pq.ParquetWriter(tmp_path / "rows", table.schema, use_dictionary=False) as writer:
        for _ in range(40):
            writer.write_table(table)
    before = pa.total_allocated_bytes()
    batches = dataset_batches(ds.dataset(tmp_path / "rows"), ["x", "y"], 400_000)
    rows = len(next(batches))
    time.sleep(0.5)
    assert pa.total_allocated_bytes() - before < 10 * table.nbytes
    assert rows + sum(map(len, batches)) == 8_000_000
