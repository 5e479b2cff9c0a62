"""The peak memory of a process that fits a streamed source, at two sizes. Linux only."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from . import data
from .workloads.containers import FORMULA, write_files

_ROWS, _COPIES = 500_000, (30, 120)
_SCRIPT = """
import sys, itertools, tallfit
folder, copies, formula = sys.argv[1], int(sys.argv[2]), sys.argv[3]
files = [folder + "/000.parquet"] * copies
{}
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
_SOURCES = {
    "Parquet Dataset": "import pyarrow.dataset as ds; tallfit.lm(formula, ds.dataset(files))",
    "Polars LazyFrame": "import polars as pl; tallfit.lm(formula, pl.scan_parquet(files))",
    "DuckDB relation": "import duckdb; tallfit.lm(formula, duckdb.read_parquet(files))",
    "Scanner": "import pyarrow.dataset as ds; tallfit.lm(formula, ds.dataset(files).scanner())",
    "RecordBatchReader": """
import pyarrow as pa, pyarrow.parquet as pq
batches = (each for file in files for each in pq.ParquetFile(file).iter_batches())
tallfit.lm("y ~ x1 + x2", pa.RecordBatchReader.from_batches(pq.read_schema(files[0]), batches))
""",
    "function of pandas frames": """
import pandas as pd
tallfit.lm(formula, lambda: map(pd.read_parquet, files))
""",
    "HDF5": """
import h5py
file = h5py.File(f"{folder}/{copies}.h5")
tallfit.fit(file["X"], file["y"])
""",
    "Zarr": """
import zarr
tallfit.fit(*(zarr.open(f"{folder}/{copies}.{name}", mode="r") for name in "Xy"))
""",
}


def _write_arrays(folder, rows, copies):
    import h5py
    import zarr

    with h5py.File(Path(folder, f"{copies}.h5"), "w") as file:
        for name, values in zip("Xy", data.regression(rows, 5), strict=True):
            shapes = {"shape": (rows * copies, *values.shape[1:]), "dtype": float}
            shapes["chunks"] = (rows // 5, *values.shape[1:])
            stored = zarr.open(f"{folder}/{copies}.{name}", mode="w", **shapes)
            for array in (file.create_dataset(name, **shapes), stored):
                for start in range(0, rows * copies, rows):
                    array[start : start + rows] = values


def peak_table(scale):
    rows = data.rows(_ROWS, scale)
    sizes = [f"{rows * copies / 1e6:g}M rows" for copies in _COPIES]
    lines = [f"| peak memory of the process | {' | '.join(sizes)} |", "| --- " * 3 + "|"]
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder, 1, rows)
        for copies in _COPIES:
            _write_arrays(folder, rows, copies)
        for name, code in _SOURCES.items():
            command = [sys.executable, "-c", _SCRIPT.format(code), folder]
            # The first run may compile.
            peaks = [
                subprocess.check_output([*command, str(each), FORMULA])
                for each in _COPIES[:1] + _COPIES
            ]
            megabytes = np.array([each.split()[-1] for each in peaks[1:]], int) * 1024 / 1e6
            lines.append(f"| {name} | {' | '.join(f'{each:.0f} MB' for each in megabytes)} |")
    return "\n".join(lines)
