"""Labels travel with their rows, and rows in no fixed order are matched to nothing."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from problems import ordinary

import tallfit
from tallfit.sklearn import LinearRegression


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def frame(rng):
    k = rng.integers(0, 40, 2000)
    x = rng.normal(size=40)[k] + rng.normal(size=2000)
    return pd.DataFrame(
        {"k": k, "x": x, "y": x + rng.normal(size=40)[k], "t": rng.permutation(2000)}
    )


FIRMS = pd.DataFrame({"k": np.arange(40), "g": np.arange(40) // 2})
SHUFFLES = {
    "merged": lambda lazy: lazy.merge(dd.from_pandas(FIRMS, 4), on="k", broadcast=False),
    "broadcast": lambda lazy: lazy.merge(dd.from_pandas(FIRMS, 2), on="k", broadcast=True),
    "sorted": lambda lazy: lazy.assign(g=lazy.k // 2).sort_values("k"),
    "indexed": lambda lazy: lazy.assign(g=lazy.k // 2).set_index("k"),
    "shuffled": lambda lazy: lazy.assign(g=lazy.k // 2).shuffle("t"),
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("stored", [False, True])
def test_dask_labels_travel_with_their_rows(frame, tmp_path, shuffle, stored):
    lazy = dd.from_pandas(frame, 6)
    if stored:
        lazy.to_parquet(tmp_path)
    lazy = SHUFFLES[shuffle](dd.read_parquet(tmp_path) if stored else lazy)
    local = tallfit.lm("y ~ x", frame)
    expected = local.robust("cluster", groups=frame.k // 2).stderr
    by_formula = tallfit.lm("y ~ x", lazy)
    assert_allclose(by_formula.robust("cluster", groups="g").stderr, expected)
    for fit in (by_formula, tallfit.fit(lazy[["x"]], lazy.y)):
        assert_allclose(fit.robust("cluster", groups=lazy.g).stderr, expected)
        assert_allclose(fit.robust("HC3").stderr, local.robust("HC3").stderr)
        for by_position in (
            lambda fit: fit.robust("cluster", groups=lazy.g.compute().to_numpy()),
            lambda fit: fit.robust("cluster", groups=lazy.g.compute()),
            lambda fit: fit.predict(lazy),
            lambda fit: fit.project(frame.x.to_numpy()),
            lambda fit: tallfit.fit(lazy[["x"]], frame.y.to_numpy()),
            lambda fit: tallfit.fit(lazy.x.values, lazy.y.values),
            lambda fit: tallfit.fit(frame.x.to_numpy(), frame.y.to_numpy()).robust(
                "cluster", groups=lazy.g
            ),
            tallfit.Fit.residuals,
        ):
            with pytest.raises(tallfit.InputError, match="persist"):
                by_position(fit)
    kept = lazy.persist()  # the remedy
    fit, rows = tallfit.lm("y ~ x", kept), kept.compute()
    assert_allclose(fit.robust("cluster", groups=rows.g.to_numpy()).stderr, expected)
    assert_allclose(fit.fitted(), local.predict(rows))


def test_hac_needs_a_dask_frame_to_be_in_order_or_sorted(frame):
    lazy, expected = dd.from_pandas(frame, 6), tallfit.lm("y ~ x", frame.sort_values("t"))
    fit = tallfit.lm("y ~ x", lazy.sort_values("t"))
    assert_allclose(fit.robust("HAC", lags=3).cov, expected.robust("HAC", lags=3).cov)
    with pytest.raises(tallfit.InputError, match="fixed order"):
        tallfit.lm("y ~ x", SHUFFLES["merged"](lazy)).robust("HAC", lags=3)


def test_a_pandas_series_in_another_order_is_refused(frame):
    lazy, other = dd.from_pandas(frame, 6), frame.sample(frac=1, random_state=0)
    expected = tallfit.lm("y ~ x", frame).robust("cluster", groups="k").stderr
    for fit in (tallfit.lm("y ~ x", lazy), tallfit.fit(lazy.x, lazy.y)):
        assert_allclose(fit.robust("cluster", groups=frame.k).stderr, expected)
        assert_allclose(fit.project(frame.y), fit.fitted())
        with pytest.raises(tallfit.InputError, match="different pandas indexes"):
            fit.robust("cluster", groups=other.k)
        with pytest.raises(tallfit.InputError, match="different pandas indexes"):
            fit.project(other.y)


def test_dask_frames_are_not_paired_by_index(frame):
    lazy = dd.from_pandas(frame, 6)
    with pytest.raises(tallfit.InputError, match="one value for each row of X"):
        tallfit.fit(lazy[lazy.x > 0][["x"]].reset_index(drop=True), lazy.y)
    backwards = lazy.map_partitions(lambda part: part[::-1])
    with pytest.raises(tallfit.InputError, match="different pandas indexes"):
        tallfit.fit(lazy[["x"]], backwards.y)


def test_dask_frames_that_were_read_apart(frame, tmp_path):
    dd.from_pandas(frame, 8).to_parquet(tmp_path / "wide")
    dd.from_pandas(frame[["y"]], 8).to_parquet(tmp_path / "narrow")
    X, y = dd.read_parquet(tmp_path / "wide")[["x"]], dd.read_parquet(tmp_path / "narrow").y
    assert_allclose(tallfit.fit(X, y).coef, tallfit.fit(frame.x, frame.y).coef)
    with pytest.raises(tallfit.InputError, match="not partitioned as"):
        tallfit.fit(X, y.repartition(npartitions=1))


def test_dask_frames_with_integer_names_and_objects(rng):
    X, y = ordinary(rng, 90, 2)
    text = pd.Series([None] * 30 + list("abc") * 20, dtype=object)
    frame = pd.DataFrame(X).assign(
        y=y, f=text, b=(text == "a").astype(object), u=pd.Series(y**2, dtype=object)
    )
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(frame, 3)
        assert_allclose(tallfit.fit(lazy[[0, 1]], lazy.y).coef, tallfit.fit(X, y).coef)
        assert_allclose(tallfit.fit(lazy[[0]], lazy[1]).coef, tallfit.fit(X[:, 0], X[:, 1]).coef)
        for formula in ("y ~ `0` + `1` + f + u", "y ~ I(f == 'b') + I(~b) + np.log(u)"):
            fit, local = (tallfit.lm(formula, each) for each in (lazy, frame))
            assert fit.names == local.names
            assert_allclose(fit.coef, local.coef)


@pytest.mark.parametrize("chunked", [False, True])
def test_xarray(rng, chunked):
    X, y = ordinary(rng)
    wrap = (lambda values: xr.DataArray(da.from_array(values, 70))) if chunked else xr.DataArray
    fit, expected, groups = tallfit.fit(wrap(X), wrap(y)), tallfit.fit(X, y), np.arange(200) % 7
    assert_allclose(fit.predict(wrap(X)), expected.fitted())
    assert_allclose(fit.project(wrap(y)), expected.fitted())
    assert_allclose(
        fit.robust("cluster", groups=wrap(groups)).cov,
        expected.robust("cluster", groups=groups).cov,
    )
    if not chunked:
        fits = tallfit.fit_groups(wrap(X), wrap(y), wrap(groups))
        assert_allclose(fits.coef, tallfit.fit_groups(X, y, groups).coef)


@pytest.mark.parametrize("step", ["join", "group_by", "unique"])
def test_a_polars_plan_that_loses_the_order(rng, step):
    n = 400_000
    k = rng.integers(0, 40, n)
    plan = pl.LazyFrame(
        {"t": np.arange(n), "k": k, "x": rng.normal(size=n), "y": rng.normal(size=n)}
    )
    plan = {
        "join": plan.join(pl.from_pandas(FIRMS).lazy(), on="k"),
        "group_by": plan.group_by("t").agg(pl.all().first()),
        "unique": plan.unique("t"),
    }[step].with_columns(g=pl.col("k") // 2)
    fit, local = tallfit.lm("y ~ x", plan), tallfit.lm("y ~ x", plan.sort("t").collect())
    for options in ({"kind": "HC3"}, {"kind": "cluster", "groups": "g"}):
        assert_allclose(fit.robust(**options).stderr, local.robust(**options).stderr)
    for by_position in (
        lambda: local.predict(plan),
        fit.residuals,
        lambda: fit.robust("cluster", groups=k),
        lambda: fit.robust("HAC", lags=1),
    ):
        with pytest.raises(tallfit.InputError, match="Sort the LazyFrame"):
            by_position()
    assert_allclose(tallfit.lm("y ~ x", plan.sort("t")).fitted(), local.fitted(), atol=1e-12)


@pytest.mark.parametrize("filtered", [False, True])
def test_a_datasets_own_scan_options_are_kept(rng, tmp_path, filtered):
    path, x = tmp_path / "rows.parquet", rng.normal(size=1000)
    plainly = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(pa.table({"x": x, "y": x**2}), path, write_page_checksum=True, **plainly)
    path.write_bytes(path.read_bytes().replace(x[500].tobytes(), np.float64(99).tobytes()))
    checked = ds.ParquetFragmentScanOptions(page_checksum_verification=True)
    dataset = ds.dataset(path, format=ds.ParquetFileFormat(default_fragment_scan_options=checked))
    with pytest.raises(OSError, match="CRC"):
        tallfit.lm("y ~ x", dataset.filter(ds.field("y") >= 0) if filtered else dataset)


@pytest.mark.parametrize(
    ("library", "version", "data"),
    [
        (pa, "18.1.0", lambda frame: ds.dataset(pa.table(frame))),
        (pl, "1.9.0", lambda frame: pl.from_pandas(frame).lazy()),
        (dask, "2024.12.1", lambda frame: dd.from_pandas(frame, 2)),
    ],
)
def test_a_library_that_is_too_old_is_named(frame, monkeypatch, library, version, data):
    lazy = data(frame)
    monkeypatch.setattr(library, "__version__", version)
    with pytest.raises(
        tallfit.MissingExtraError, match=f"{library.__name__} .* later, and {version}"
    ):
        tallfit.lm("y ~ x", lazy)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_dask_chunks_are_computed_with_their_targets(frame, shuffle):
    lazy = SHUFFLES[shuffle](dd.from_pandas(frame, 6))
    X, y, expected = lazy[["x"]], lazy.y, tallfit.fit(frame[["x"]], frame.y)
    for _ in range(3):
        for fit in (
            tallfit.Accumulator().update(X, y).fit(),
            tallfit.fit_chunks([(X, y)]),
            LinearRegression().fit(X, y).result_,
        ):
            assert fit.names == expected.names
            assert_allclose(fit.coef, expected.coef)
    for by_position in (
        lambda: tallfit.Accumulator().update(X, frame.y.to_numpy()),
        lambda: tallfit.lm("y ~ x", {"x": lazy.x, "y": y}),
        lambda: tallfit.lm("y ~ x", frame, weights=y**2),
        lambda: LinearRegression().fit(X, y).predict(X),
    ):
        with pytest.raises(tallfit.InputError, match="persist"):
            by_position()


def test_a_shuffle_counts_though_its_column_is_not_read(frame):
    lazy = dd.from_pandas(frame, 4)
    lazy = lazy.assign(m=lazy.groupby("k").x.transform("mean", meta=("m", float)))
    fit, rows = tallfit.lm("y ~ x", lazy), lazy.compute()
    for by_position in (
        lambda: fit.predict(lazy),
        lambda: fit.robust("cluster", groups=rows.k.to_numpy()),
        lambda: tallfit.fit(lazy[["x"]], rows.y.to_numpy()),
    ):
        with pytest.raises(tallfit.InputError, match="persist"):
            by_position()


def test_hac_on_a_frame_that_was_sorted_with_ties(frame):
    fit = tallfit.lm("y ~ x", dd.from_pandas(frame, 6).sort_values("k"))
    expected = tallfit.lm("y ~ x", frame).robust("HC0").stderr
    for _ in range(6):
        assert_allclose(fit.robust("HAC", lags=0).stderr, expected)


def test_a_sort_with_ties_does_not_fix_the_order_of_a_join(frame):
    plan = pl.from_pandas(frame).lazy().join(pl.from_pandas(FIRMS).lazy(), on="k")
    fit = tallfit.lm("y ~ x", frame)
    with pytest.raises(tallfit.InputError, match="no two rows share"):
        fit.predict(plan.sort("g"))
    apart = plan.sort("g", "t", descending=True)
    assert_allclose(fit.predict(apart), fit.predict(apart.collect()))


def test_labels_for_a_stream_of_frames_must_be_in_its_order(frame):
    parts = [part for _, part in frame.groupby(frame.t % 3)]
    expected = tallfit.lm("y ~ x", frame).robust("cluster", groups="k").stderr
    labels = pd.concat(parts).k
    for tables in (parts, [part.reset_index(drop=True) for part in parts]):
        for fit in (tallfit.lm("y ~ x", tables), tallfit.fit_chunks([(e.x, e.y) for e in tables])):
            assert_allclose(fit.robust("cluster", groups=labels).stderr, expected)
            if tables is parts:
                with pytest.raises(tallfit.InputError, match="different pandas indexes"):
                    fit.robust("cluster", groups=frame.k)
