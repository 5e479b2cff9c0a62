"""lm on Arrow streams, iterables of tables, and functions that return them."""

import collections
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from results_alike import assert_results_alike

import tallfit
from tallfit import DataChangedError, FormulaError, InputError, InputWarning, NoRowsError


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for module in ("lazy_tables", "table_iterators"):
        monkeypatch.setattr(f"tallfit._input.sources.{module}.batch_rows", lambda values: 64)


@pytest.fixture
def frame(rng):
    x, z, y = rng.normal(size=(3, 600))
    g = rng.choice(list("bcd"), 600)
    g[500::9] = "a"  # the reference level comes late
    x[::50] = np.nan
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g, "firm": np.arange(600) % 13, "c": 2})


def arrow(frame):
    return pa.table({name: pa.array(frame[name].tolist(), from_pandas=True) for name in frame})


def reader(frame):
    return arrow(frame).to_reader(max_chunksize=7)


def csv_chunks(frame):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)), chunksize=70)


def generator(frame):
    return (frame[start : start + 90] for start in range(0, 700, 90))


def relation(frame):
    return pytest.importorskip("duckdb").connect().from_arrow(arrow(frame))


class Exporter:
    """It has only the protocol."""

    def __init__(self, stream):
        self._stream = stream

    def __arrow_c_stream__(self, requested_schema=None):
        return self._stream.__arrow_c_stream__()


REREADABLE = {
    "relation": relation,
    "scanner": lambda frame: ds.dataset(arrow(frame)).scanner(batch_size=50),
    "exporter": lambda frame: Exporter(arrow(frame)),
    "function of a reader": lambda frame: lambda: reader(frame),
    "function of chunks": lambda frame: lambda: csv_chunks(frame),
    "function of a table": lambda frame: lambda: frame,
    "deque": lambda frame: collections.deque(generator(frame)),
}
ONE_SHOT = [reader, csv_chunks, generator, lambda frame: iter(arrow(frame).to_batches(40))]


@pytest.mark.parametrize("kind", REREADABLE)
@pytest.mark.parametrize("formula", ["y ~ x * g", "y ~ poly(z, 2) + x", "y ~ x + g | firm"])
def test_streams_that_can_be_read_again(frame, kind, formula):
    data, truth = REREADABLE[kind](frame), tallfit.lm(formula, frame, counts="c")
    fit = tallfit.lm(formula, data, counts="c")
    assert fit.names == truth.names
    assert_allclose([fit.coef, fit.stderr], [truth.coef, truth.stderr], 1e-9)
    assert_allclose(fit.residuals(), truth.residuals(), atol=1e-9)
    assert_allclose(fit.predict(data), truth.fitted(), atol=1e-9)
    own, other = (each.robust("cluster", groups="firm") for each in (fit, truth))
    assert_allclose(own.stderr, other.stderr, 1e-9)


@pytest.mark.parametrize("make", ONE_SHOT)
def test_streams_that_can_be_read_once(frame, make, method):
    formula = "y ~ x * np.exp(z) + C(g, levels=['d', 'a', 'b', 'c'])"
    fit, truth = (tallfit.lm(formula, each, method=method) for each in (make(frame), frame))
    assert fit.names == truth.names
    with pytest.raises(NoRowsError, match=r"fit.on\(data\)"):
        fit.residuals()
    assert_results_alike(fit.on(lambda: make(frame)), truth)
    assert_allclose(fit.predict_interval(make(frame)).upper, truth.predict_interval(frame).upper)
    fits = tallfit.lm_groups("y ~ x", make(frame), "g")
    assert_allclose(fits.stderr, tallfit.lm_groups("y ~ x", frame, "g").stderr)
    with pytest.raises(NoRowsError, match="function"):
        fits.residuals()


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ scale(x)", "y ~ x | firm"])
def test_a_second_pass_is_refused_and_no_row_is_lost(frame, formula):
    stream = reader(frame)
    with pytest.raises(FormulaError, match=r"only once.*function that opens it afresh"):
        tallfit.lm(formula, stream)
    assert tallfit.lm("y ~ z", stream).nobs == 600
    for stream in (generator(frame), csv_chunks(frame), map(pd.DataFrame, generator(frame))):
        with pytest.raises(FormulaError, match="only once"):
            tallfit.lm(formula, stream)
        for again in (stream, lambda stream=stream: stream):
            with pytest.raises(InputError, match="taken the first rows"):
                tallfit.lm("y ~ z", again)


def test_a_stream_that_only_seems_to_start_again(frame):
    stream = generator(frame)
    for data in (lambda: stream, Exporter(reader(frame))):
        with pytest.raises(DataChangedError, match="600 rows, and has 0"):
            tallfit.lm("y ~ scale(x)", data)
    frame.loc[:100, ["x", "g"]] = None
    chunks = csv_chunks(frame)
    assert tallfit.lm("y ~ x", lambda: chunks).nobs == frame.x.count()
    chunks = csv_chunks(frame)
    with pytest.raises(DataChangedError):
        tallfit.lm("y ~ g", lambda: (each for each in chunks))


def test_lost_values_are_counted_in_the_one_pass(frame):
    with pytest.warns(InputWarning, match=f"NaN in {(frame.z < 0).sum()} of the rows"):
        tallfit.lm("y ~ np.log(z)", reader(frame))


def test_float32_keeps_its_precision_through_terms(frame):
    frame = frame.astype({"x": "f4", "z": "f4"}).assign(s=lambda own: own.x + own.z)
    with pytest.warns(tallfit.RankWarning, match="I"):
        tallfit.lm("y ~ x + z + I(3 * s)", pa.Table.from_pandas(frame).to_reader())


def test_text_that_begins_with_a_chunk_of_nulls(frame):
    frame.loc[:100, "g"] = None
    for fit in (
        tallfit.lm("y ~ g", lambda: csv_chunks(frame)),
        tallfit.lm("y ~ C(g, levels=['a', 'b', 'c', 'd'])", csv_chunks(frame)),
    ):
        assert_allclose(fit.coef, tallfit.lm("y ~ g", frame).coef)


def test_the_levels_cost_no_pass_if_the_first_batch_has_them_all(frame):
    for rows, expected in [(frame[:500], 1), (frame, 3)]:
        opened = []
        fit = tallfit.lm("y ~ g", lambda rows=rows, opened=opened: opened.append(1) or reader(rows))
        assert len(opened) == expected
        assert_allclose(fit.coef, tallfit.lm("y ~ g", rows).coef)


@pytest.mark.parametrize(
    "formula", ["y ~ x + g", "y ~ i(g, ref=['a', 'b']) + x", "y ~ C(g, contr.treatment(base='d'))"]
)
@pytest.mark.parametrize("partitioned", [False, True])
def test_small_parquet_files_whose_levels_come_one_by_one(frame, tmp_path, formula, partitioned):
    frame = frame.sort_values("g", ignore_index=True)
    for number, start in enumerate(range(0, 600, 25)):
        part, name = arrow(frame[start : start + 25]), f"{number:02}-{{i}}.parquet"
        pq.write_to_dataset(part, tmp_path, ["g"] if partitioned else None, basename_template=name)
    truth = tallfit.lm(formula, frame)
    for data in (ds.dataset(tmp_path, partitioning="hive"), pl.scan_parquet(tmp_path)):
        fit = tallfit.lm(formula, data)
        assert fit.names == truth.names
        assert_results_alike(fit, truth)


@pytest.mark.parametrize(
    "data",
    [
        5,
        "data.csv",
        np.ones((3, 3)),
        iter([1]),
        lambda: None,
        pl.Series([1.0]),
        pa.chunked_array([[1]]),
    ],
)
def test_what_is_no_table_is_named(data):
    with pytest.raises(tallfit.InputTypeError, match="data must be a table"):
        tallfit.lm("y ~ x", data)


def test_streams_with_no_rows(frame):
    for data in (iter([]), iter([frame[:0]]), pa.Table.from_pandas(frame[:0]).to_reader()):
        with pytest.raises(InputError, match="no rows"):
            tallfit.lm("y ~ x", data)
    with pytest.raises(tallfit.InputTypeError, match="lm"):
        tallfit.fit(relation(frame), frame.y)
    assert tallfit.lm("y ~ x", frame).predict(iter([frame[:0]])).shape == (0,)


def test_dtypes_that_drift_from_chunk_to_chunk(frame):
    frame = frame.assign(x=frame.z.astype("f4"), s=3 * frame.z.astype("f4"))
    chunks = [frame[:50].assign(x=frame.z, s=3 * frame.z), frame[50:]]
    with pytest.warns(tallfit.RankWarning):
        assert tallfit.lm("y ~ I(2 * x) + I(2 * s)", lambda: chunks).aliased[2]
    with pytest.raises(FormulaError, match=r"batch 1, column 'x'.*one dtype"):
        tallfit.lm("y ~ I(2 * x) + I(2 * s)", iter(chunks))
    frame["id"] = [*frame.firm.astype(str)[:-1], "A7"]
    for formula in ("y ~ I(id == '3')", "y ~ C(id)"):
        for data in (lambda: csv_chunks(frame), list(csv_chunks(frame))):
            with pytest.raises(FormulaError, match="one dtype"):
                tallfit.lm(formula, data)


def test_a_listed_level_with_no_rows_is_warned_of(frame):
    with pytest.warns(tallfit.RankWarning), pytest.warns(InputWarning, match="reference"):
        tallfit.lm("y ~ C(g, levels=['a', 'b', 'c', 'd'])", reader(frame[:500]))


@pytest.mark.parametrize("formula", ["y ~ xx", "y ~ bs(x, df=4)", "y ~ I(1 / (firm - 3))"])
def test_an_error_leaves_the_connection_free(formula):
    rows = (
        pytest.importorskip("duckdb")
        .connect()
        .sql("SELECT random() y, random() x, range % 9 firm FROM range(3000000)")
    )
    with pytest.raises(InputError) as kept:
        tallfit.lm(formula, rows)
    assert kept.traceback
    assert tallfit.lm("y ~ x", rows).nobs == 3_000_000


def test_weights_of_new_rows_that_can_be_read_once(frame):
    fit, stream = tallfit.lm("y ~ z", frame, weights="c"), reader(frame)
    with pytest.raises(InputError, match="weights as values"):
        fit.predict_interval(stream)
    assert_allclose(
        fit.predict_interval(stream, weights=2).upper, fit.predict_interval(frame).upper
    )


def test_files_whose_constants_differ_only_in_their_unit(tmp_path):
    for unit in ("us", "ms"):
        columns = {"y": [1.0, 2, 4], "k": pa.array([1000] * 3, pa.timestamp(unit))}
        pq.write_table(pa.table(columns), tmp_path / f"{unit}.parquet")
    data = ds.dataset([tmp_path / "us.parquet", tmp_path / "ms.parquet"])
    assert tallfit.lm("y ~ C(k)", data).rank == 2


def test_a_query_is_closed_before_the_fit_starts_again():
    connection = pytest.importorskip("duckdb").connect()
    query = "SELECT random() y, IF(range < 2500000, range % 2, 2) g FROM range(3000000)"
    fit = tallfit.lm("y ~ C(g)", lambda: pa.RecordBatchReader.from_stream(connection.sql(query)))
    assert (fit.nobs, fit.rank) == (3_000_000, 3)
