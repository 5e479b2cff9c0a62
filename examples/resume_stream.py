"""Stream a file through an Accumulator, so that a killed run resumes where it stopped.

    python examples/resume_stream.py FOLDER [ROWS]

Interrupt it at any moment and run it again. The offset is saved in the same atomic write as
the sums, so no row can be counted twice or left out.
"""

import sys
from pathlib import Path

import numpy as np

import tallfit

COLUMNS, CHUNK_ROWS = 6, 100_000


def write_sample(path, rows):
    """Rows of float64: five predictors, then y."""
    rng, unfinished = np.random.default_rng(0), path.with_suffix(".part")
    with open(unfinished, "wb") as file:
        for start in range(0, rows, CHUNK_ROWS):
            chunk = rng.normal(size=(min(CHUNK_ROWS, rows - start), COLUMNS))
            chunk[:, -1] += chunk[:, :-1] @ np.arange(1, COLUMNS)
            chunk.tofile(file)
    unfinished.rename(path)


def fit_file(path, checkpoint):
    accumulator, offset = tallfit.Accumulator(), 0
    if checkpoint.exists():
        accumulator = tallfit.Accumulator.load(checkpoint)
        offset = accumulator.meta["offset"]
        print(f"Resuming after {accumulator.nobs} rows.")
    with open(path, "rb") as file:
        file.seek(offset)
        while content := file.read(CHUNK_ROWS * COLUMNS * 8):
            chunk = np.frombuffer(content).reshape(-1, COLUMNS)
            accumulator.update(chunk[:, :-1], chunk[:, -1])
            accumulator.save(checkpoint, {"offset": file.tell()})
            print(f"{accumulator.nobs} rows saved.", flush=True)
    return accumulator.fit()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    if not (folder / "rows.f64").exists():
        write_sample(folder / "rows.f64", int(sys.argv[2]) if len(sys.argv) > 2 else 10_000_000)
    print(fit_file(folder / "rows.f64", folder / "checkpoint.npz").summary())
