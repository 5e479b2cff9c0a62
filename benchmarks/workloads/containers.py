"""Data where its users hold it, against loading it first and then fitting it."""

import tempfile
from pathlib import Path

import numpy as np

import tallfit

from .. import data
from ..race import Peer, Race, read, workload

FORMULA = data.formula(5) + " + f"


def loading_first(name, fit, held, load, target=None):
    theirs = Peer(name, lambda: lambda: read(fit(load())), target)
    return Race(lambda: read(fit(held())), [theirs])


def write_files(folder, files, rows, is_mixed=True):
    import pyarrow as pa
    import pyarrow.parquet as pq

    levels = np.char.add("level ", np.arange(20).astype(str))
    for part in range(files):
        X, y = data.regression(rows, 5, seed=part)
        f = levels[data.labels(rows, 20, part) if is_mixed else np.full(rows, part * 20 // files)]
        pq.write_table(pa.table(data.columns(X, y=y, f=f)), Path(folder, f"{part:03}.parquet"))


@workload("lm on 600 Parquet files of 5,000 rows, {}", levels=["levels mixed", "a level to a file"])
def small_files(scale, levels):
    import pyarrow.dataset as ds

    with tempfile.TemporaryDirectory() as folder:
        is_mixed = levels == "levels mixed"
        write_files(folder, data.rows(600, scale, 20), data.rows(5000, scale), is_mixed)
        yield loading_first(
            "to_table() first",
            lambda table: tallfit.lm(FORMULA, table),
            lambda: ds.dataset(folder),
            lambda: ds.dataset(folder).to_table(),
            0.8,
        )


@workload("lm on a DuckDB relation, 5M rows")
def relation(scale):
    import duckdb
    import pyarrow as pa

    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        write_files(folder, 10, data.rows(500_000, scale))
        rows = connection.read_parquet(f"{folder}/*.parquet")
        yield loading_first(
            "an Arrow table first",
            lambda table: tallfit.lm(FORMULA, table),
            lambda: rows,
            lambda: pa.table(rows),
        )


@workload("fit on {}, 2M x 20", kind=["HDF5", "Zarr"])
def stored(scale, kind):
    import h5py
    import zarr

    X, y = data.regression(data.rows(2_000_000, scale), 20)
    chunks = (min(len(y), 20_000), 20)
    with tempfile.TemporaryDirectory() as folder, h5py.File(Path(folder, "h5"), "w") as file:
        if kind == "HDF5":
            array = file.create_dataset("X", data=X, chunks=chunks)
        else:
            array = zarr.array(X, chunks=chunks, store=str(Path(folder, "zarr")))
        yield loading_first(
            "X[:] first", lambda X: tallfit.fit(X, y), lambda: array, lambda: array[:]
        )


@workload("fit on Polars lists, 200,000 x 256 float32")
def embeddings(scale):
    import polars as pl

    X, y = data.regression(data.rows(200_000, scale, 1000), 256)
    column = pl.Series(X := X.astype(np.float32))
    yield loading_first("the same in NumPy", lambda X: tallfit.fit(X, y), lambda: column, lambda: X)
