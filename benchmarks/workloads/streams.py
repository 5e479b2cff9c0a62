"""Chunks, Parquet and Dask."""

import tempfile
from functools import partial
from pathlib import Path

import tallfit
from tallfit._input.sources.batches import batch_rows
from tallfit._input.sources.parquet import dataset_batches

from .. import data, peers
from ..cluster import loopback_client
from ..race import Peer, Race, fitting, read, workload


def accumulating(chunks):
    def run():
        accumulator = tallfit.Accumulator(intercept=False)
        for X, y in chunks:
            accumulator.update(X, y)
        return read(accumulator.fit())

    return run


@workload("{}, 10,000 x 20 chunks", entry=["Accumulator", "fit_chunks"])
def streaming(scale, entry):
    X, y = data.regression(data.rows(2_000_000, scale), 20)
    chunks = [(X[i : i + 10_000], y[i : i + 10_000]) for i in range(0, len(y), 10_000)]
    ours = (
        accumulating(chunks)
        if entry == "Accumulator"
        else lambda: read(tallfit.fit_chunks(chunks, intercept=False))
    )
    yield Race(ours, [Peer("NumPy", partial(peers.running_gram, chunks), 2)])


@workload("update with one row, p=10")
def one_row(scale):
    pairs = list(zip(*data.regression(data.rows(5000, scale), 10), strict=True))
    yield Race(
        accumulating(pairs),
        [Peer("NumPy", partial(peers.running_outer, pairs), 1)],
        calls=len(pairs),
    )


@workload("lm on Parquet, 20M x 10")
def parquet(scale):
    import pyarrow as pa
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    with tempfile.TemporaryDirectory() as folder:
        for part in range(10):
            X, y = data.regression(data.rows(2_000_000, scale), 10, seed=part)
            pq.write_table(pa.table(data.columns(X, y=y)), Path(folder, f"{part}.parquet"))
        dataset = ds.dataset(folder)
        names = dataset.schema.names
        readers = {
            "only reading the same batches": (
                partial(dataset_batches, dataset, names, batch_rows(len(names))),
                1 / 1.25,
            ),
            "only reading, pyarrow's defaults": (dataset.to_batches, None),
        }
        reading = [
            Peer(name, partial(peers.counting, reader), target, None)
            for name, (reader, target) in readers.items()
        ]
        yield Race(lambda: read(tallfit.lm(data.formula(10), dataset)), reading)


@workload("Dask array, 2 workers, 4M x 20")
def dask_cluster(scale):
    import dask.array as da
    from distributed import wait

    n, rng = data.rows(4_000_000, scale, 1000), da.random.default_rng(0)
    with loopback_client() as client:
        X = rng.standard_normal((n, 20), chunks=(n // 16, 20))
        X, y = client.persist([X, X.sum(axis=1) + rng.standard_normal(n, chunks=n // 16)])
        wait([X, y])
        yield Race(
            fitting(X, y),
            [Peer("dask lstsq", lambda: lambda: da.linalg.lstsq(X, y)[0].compute(), 5)],
        )
