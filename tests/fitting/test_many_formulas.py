"""lm_groups and lm_rolling; and member, robust and predict."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from members import assert_fits_alike, assert_results_alike, quietly
from numpy.testing import assert_allclose, assert_array_equal
from problems import ordinary

import tallfit

FORMULA = "y ~ x + np.log(z) + f"


@pytest.fixture
def frame(rng):
    n = 1200
    data = pd.DataFrame(
        {
            "x": rng.normal(size=n) + 1e6,
            "z": rng.uniform(1, 3, n),
            "f": rng.choice(["a", "b", "c"], n),
            "g": rng.choice(["north", "east", "south"], n),
            "year": rng.choice([2021, 2019], n),
            "firm": rng.integers(0, 15, n),
            "day": np.arange(n) // 30,
            "w": rng.choice([0, 0.5, 2], n),
        }
    )
    data["y"], data["v"] = data.z * rng.normal(size=n), rng.normal(size=n)
    data.loc[::50, "y"] = data.loc[700::70, "v"] = np.nan
    return data


def parquet(frame, folder):
    import pyarrow.dataset as ds

    for number, start in enumerate(range(0, len(frame), 250)):
        frame[start : start + 250].to_parquet(folder / f"{number}.parquet", index=False)
    return ds.dataset(folder)


def dask_frame(frame, _):
    import dask.dataframe as dd

    return dd.from_pandas(frame, npartitions=5)


HOLDERS = {
    "pandas": lambda frame, _: frame,
    "Arrow": lambda frame, _: pa.table(frame),
    "tables": lambda frame, _: [frame[:7], frame[7:600], frame[600:]],
    "LazyFrame": lambda frame, _: pl.from_pandas(frame).lazy(),
    "Parquet": parquet,
    "Dask": dask_frame,
}


@pytest.fixture(params=HOLDERS)
def data(request, frame, tmp_path):
    return HOLDERS[request.param](frame, tmp_path)


def test_each_group_equals_lm(frame, data):
    fits = tallfit.lm_groups("y + v ~ x + np.log(z) + f", data, ["g", "year"], weights="w")
    assert fits.keys.tolist() == [
        (g, year) for g in ("east", "north", "south") for year in (2019, 2021)
    ]
    residuals, predictions = fits.residuals(), fits.predict(data)
    for number, (key, rows) in enumerate(frame.groupby(["g", "year"])):
        for j, target in enumerate("yv"):
            fit = tallfit.lm(target + FORMULA[1:], rows, weights="w")
            assert_results_alike(fits, (number, j), fit)
            assert_allclose(residuals[rows.index, j], fit.residuals(), atol=1e-12)
            assert_allclose(predictions[rows.index, j], fit.predict(rows), atol=1e-12)
            member = fits.member(key, target)
            assert (member.names, member.targets) == (fit.names, [target])
            assert_allclose(member.predict(rows), fit.predict(rows), atol=1e-12)
            assert_allclose(member.on(rows).leverage(), fit.leverage(), atol=1e-12)


KINDS = [
    *[(kind, {}) for kind in ("HC0", "HC1", "HC2", "HC3")],
    ("cluster", {"groups": "firm"}),
    ("cluster", {"groups": ("firm", "day")}),
    ("HAC", {"lags": 3}),
    ("HAC", {"lags": 2, "times": "day"}),
    ("HAC", {"lags": 2, "times": "day", "groups": "firm"}),
]


@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_robust_errors_are_those_of_each_fit(frame, data, kind, options):
    fits = tallfit.lm_groups("y + v ~ x + np.log(z) + f", data, "g", weights="w").robust(
        kind, **options
    )
    for number, (_, rows) in enumerate(frame.groupby("g")):
        for j, target in enumerate("yv"):
            fit = tallfit.lm(target + FORMULA[1:], rows, weights="w").robust(kind, **options)
            assert_results_alike(fits, (number, j), fit, 1e-8)


@quietly
@pytest.mark.parametrize(("kind", "options"), KINDS)
@pytest.mark.parametrize("intercept", [True, False])
def test_robust_errors_of_awkward_groups(frame, kind, options, intercept):
    groups = np.select([frame.index < 1, frame.firm == 3, frame.index % 2 == 0], [0, 1, 2], 3)
    X = np.column_stack([frame.z, frame.index == 444, (frame.firm == 5) * 1.0])
    labels = {
        name: way if name == "lags" else frame[list(way)] if isinstance(way, tuple) else frame[way]
        for name, way in options.items()
    }
    classical = tallfit.fit_groups(X, frame.v, groups, intercept=intercept, missing="drop")
    fits = classical.robust(kind, **labels)
    assert np.isnan(fits.stderr[0]).all()
    if kind == "cluster":
        assert np.isnan(fits.stderr[1]).all()  # it has one cluster
    for key in (2, 3):
        assert_results_alike(fits, key, fits.member(key), 1e-8)
    assert not np.allclose(fits.stderr[3], classical.stderr[3], equal_nan=True)
    assert_array_equal(pickle.loads(pickle.dumps(fits)).pvalues, fits.pvalues)


def test_a_level_that_a_member_lacks_is_aliased_there(frame, data):
    formula = "y ~ scale(z) + C(firm < 2):C(g == 'east')"
    with pytest.warns(tallfit.RankWarning, match="3 of 3 groups"):
        fits = tallfit.lm_groups(formula, data, "g")
    assert fits.names == tallfit.lm(formula, frame).names
    slope = tallfit.lm("y ~ z + C(firm < 2)", frame[frame.g == "north"]).coef[1]
    assert fits.coef[1, 1] == pytest.approx(slope * frame.z.std())
    new = frame[:3].assign(g=["east", "east", "west"])
    restored = pickle.loads(pickle.dumps(fits))
    assert np.isfinite(restored.predict(new)).tolist() == [True, True, False]
    with pytest.warns(tallfit.RankWarning, match="outside the span"):
        assert np.isnan(restored.predict(new, ["north", "east", "south"])).tolist() == [
            True,
            False,
            False,
        ]


def test_a_level_that_no_used_row_has_is_left_out(frame):
    frame.loc[0, "f"] = "_first"
    assert tallfit.lm_groups(FORMULA, frame, "g").names == tallfit.lm(FORMULA, frame).names


def test_keys_are_alike_in_memory_and_in_batches(frame):
    frame["g"] = pd.Categorical(frame.g, ["south", "never", "north", "east"])
    frame["date"] = pd.Timestamp("2026-01-31") + pd.to_timedelta(frame.firm % 2, "D")
    for groups, key in [
        ("g", "north"),
        ("year", 2021),
        ("date", pd.Timestamp("2026-02-01")),
        (("date", "g"), (np.datetime64("2026-01-31"), "east")),
    ]:
        whole, batched = (
            tallfit.lm_groups(FORMULA, each, groups) for each in (frame, [frame[:500], frame[500:]])
        )
        assert_fits_alike(whole, batched)
        assert_allclose(whole.member(key).coef, batched.member(key).coef)
        assert_allclose(whole.predict(frame), batched.predict(frame))
    assert tallfit.lm_groups(FORMULA, [frame], "g").keys.tolist() == ["south", "north", "east"]


def test_index_levels_serve_as_labels(frame):
    indexed = frame.set_index(["day", "firm"])
    for each in (indexed, [indexed[:500], indexed[500:]]):
        assert_fits_alike(
            tallfit.lm_groups("y ~ x", each, "firm"), tallfit.lm_groups("y ~ x", frame, "firm")
        )
        ours, plain = (
            tallfit.lm("y ~ x", d).robust("cluster", groups="firm") for d in (each, frame)
        )
        assert_allclose(ours.stderr, plain.stderr)
    rolling = tallfit.lm_rolling("y ~ x + z", indexed, 9, times="day", groups="firm", halflife=4)
    options = {"times": frame.day, "groups": frame.firm, "halflife": 4, "missing": "drop"}
    assert_fits_alike(rolling, tallfit.fit_rolling(frame[["x", "z"]], frame.y, 9, **options))


def test_a_window_of_a_formula_is_a_whole_fit(frame):
    fits = tallfit.lm_rolling(FORMULA, frame, 200, groups="year", weights="w")
    rows = frame[:1001][frame.year[:1001] == frame.year[1000]][-200:]
    fit, member = tallfit.lm(FORMULA, rows, weights="w"), fits.member(1000)
    assert_results_alike(fits, 1000, fit)
    assert member.summary() == fit.summary()
    assert_allclose(member.influence().cooks, fit.influence().cooks)
    assert_allclose(*(each.robust("cluster", groups="firm").stderr for each in (member, fit)))


def test_array_groups_with_several_keys_predict(rng):
    X, y = ordinary(rng, 90, 2)
    a, b = np.arange(90) % 2, np.array(["u", "v", "w"] * 30)
    fits = tallfit.fit_groups(X, y, (a, b))
    assert_fits_alike(fits, tallfit.fit_groups(X, y, pd.DataFrame({"a": a, "b": b})))
    assert_allclose(fits.predict(X, (a, b)), fits.fitted())
    assert_allclose(fits.predict(X[5], (1, "w")), fits.member((1, "w")).predict(X[5]))
    assert pd.DataFrame(fits.statistics()).key[5] == (1, "w")


def test_a_stream_holds_a_state_for_each_key(rng):
    table = pd.DataFrame(
        {"x": rng.normal(size=50_000), "y": 0.0, "g": rng.integers(0, 1000, 50_000)}
    )
    peaks = []
    for count in (2, 4, 40):
        tracemalloc.start()
        fits = tallfit.lm_groups("y ~ np.exp(x)", [table] * count, "g")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert fits.nobs.sum() == 40 * 50_000
    assert peaks[2] < 1.5 * peaks[1]


def test_computed_columns_of_a_long_table_are_not_held_whole(rng):
    n = 1_500_000
    table = pd.DataFrame(
        {"x": rng.normal(size=n), "y": rng.normal(size=n), "g": rng.integers(0, 9, n)}
    )
    formula = "y ~ " + " + ".join(f"np.sin({j} * x)" for j in range(1, 21))
    tallfit.lm_groups(formula, table[:9000], "g")
    tracemalloc.start()
    fits = tallfit.lm_groups(formula, table, "g", threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 8 * n / 4
    assert_results_alike(fits, 4, tallfit.lm(formula, table[table.g == 4]))


def test_refusals(frame):
    fits, batches = tallfit.lm_groups(FORMULA, frame, "g"), [frame[:600], frame[600:]]
    unlabelled = frame.assign(g=frame.g.where(frame.index != 777))
    for attempt, message in [
        (lambda: tallfit.lm_groups("y ~ x | firm", frame, "g"), r"C\(firm\)"),
        (lambda: tallfit.lm_rolling("y ~ x | firm", frame, 9), r"C\(firm\)"),
        (lambda: tallfit.lm_rolling("y ~ x", batches, 9), "one table in memory"),
        (lambda: tallfit.lm_groups(FORMULA, batches, frame.g), "must be the name"),
        (lambda: tallfit.lm_groups(FORMULA, frame, "gg"), "no column 'gg'"),
        (lambda: tallfit.lm_groups(FORMULA, unlabelled, "g"), "null label in row 777"),
        (lambda: tallfit.lm_groups(FORMULA, [frame, unlabelled], "g"), "row 777 of batch 1"),
        (
            lambda: tallfit.lm_groups(FORMULA, [frame, frame.astype({"year": str})], "year"),
            "one type",
        ),
        (lambda: tallfit.lm_groups(FORMULA, batches, "g").member("east").residuals(), r"fit\.on"),
        (lambda: tallfit.lm_groups(FORMULA, batches, "g").robust().member("east"), "before robust"),
        (lambda: fits.member("west"), "No member has the key 'west'"),
        (lambda: fits.predict(frame, frame.g[:9].to_numpy()), "9 labels"),
        (lambda: fits.predict(frame[:9], frame.g.to_numpy()), "1200 labels"),
        (lambda: fits.predict(frame, frame.g[::-1]), "indexes"),
        (lambda: tallfit.lm_rolling("y ~ x", frame, 9).member(3), "no fit"),
        (lambda: tallfit.lm_rolling("y ~ x", frame, 9).member(1200), "from 0 to 1199"),
        (lambda: tallfit.lm_rolling("y ~ x", frame, 9).predict(frame), "is for groups"),
    ]:
        with pytest.raises(tallfit.TallfitError, match=message):
            attempt()
    frame.loc[frame.index[frame.g == "east"][3], "y"] = 50.0
    for attempt in (fits.residuals, fits.robust, lambda: fits.member("east")):
        with pytest.raises(tallfit.DataChangedError):
            attempt()


def test_a_y_of_one_column_adds_no_axis(frame):
    for fits in (
        tallfit.fit_groups(frame.z, frame[["x"]], frame.g),
        tallfit.fit_rolling(frame.z, frame[["x"]], 9),
    ):
        assert (fits.coef.ndim, fits.residuals().shape) == (2, (1200,))


def test_keys_keep_their_dtype_in_batches(frame):
    frame["when"] = pd.Timestamp("2026-01-31") + pd.to_timedelta(frame.firm % 2, "D")
    frame["lag"] = pd.to_timedelta(frame.firm % 2, "h")
    for name in ("when", "lag", "g", "year"):
        whole = tallfit.lm_groups("y ~ z", frame, name).keys
        for batches in (
            [frame[:99], frame[99:]],
            pl.from_pandas(frame).lazy(),
            dask_frame(frame, None),
        ):
            keys = tallfit.lm_groups("y ~ z", batches, name).keys
            assert keys.dtype.kind == whole.dtype.kind
            assert_array_equal(keys, whole)


def test_a_dot_leaves_out_the_keys_and_the_times(frame):
    some = frame[["y", "z", "g", "day"]]
    assert tallfit.lm_groups("y ~ .", some, ["g", "day"]).names == ["Intercept", "z"]
    assert tallfit.lm_rolling("y ~ .", some, 5, times="day", groups="g").names == ["Intercept", "z"]


def test_predict_takes_keys_as_they_are_given_out(rng):
    X, y = ordinary(rng, 60, 2)
    fits = tallfit.fit_groups(X, y, (np.arange(60) % 3, np.arange(60) % 2))
    expected = [fits.member(key).predict(row)[0] for key, row in zip(fits.keys, X, strict=False)]
    assert_allclose(fits.predict(X[:6], fits.keys), expected)
    assert_allclose(fits.predict(X[:2], [*fits.keys[:2]]), expected[:2])
    assert_allclose(fits.predict(X, (2, 0)), fits.member((2, 0)).predict(X))
    named = tallfit.fit_groups(X, y, ["a", "b"] * 30)
    assert_allclose(named.predict(X, "b"), named.member("b").predict(X))
