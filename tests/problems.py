"""Data for tests."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import strategies as st

SMALL_X = np.arange(1.0, 7)
SMALL_Y = np.array([1.2, 1.9, 3.4, 3.8, 5.3, 5.7])
SMALL_Z = np.array([3.0, 1, 4, 1, 5, 9])
SMALL_WEIGHTS = np.array([1.0, 2, 0, 4, 1, 3])

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
SMALL_FIT = "import tallfit; print(round(tallfit.fit([1, 2, 3, 4], [2, 4, 6, 9]).coef[1], 9))"

seeds = st.integers(0, 2**32 - 1)


def ordinary(rng, n=200, p=3, noise=1.0):
    X = rng.normal(size=(n, p))
    return X, 1 + X @ np.arange(1.0, p + 1) + noise * rng.normal(size=n)


def conditioned(rng, n, p, cond):
    rotation = np.linalg.qr(rng.normal(size=(p, p)))[0]
    return rng.normal(size=(n, p)) * np.geomspace(1, 1 / cond, p) @ rotation


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    intercept: bool


@st.composite
def hard_problems(
    draw, rows=(12, 100, 1100, 3000, 12000), most_columns=7, magnitudes=(0, 0, 8, 150)
):
    """Problems over condition numbers, offsets, magnitudes, weights, repeats and order."""

    def pick(*choices):
        return draw(st.sampled_from(choices))

    rng = np.random.default_rng(draw(seeds))
    n, p = pick(*rows) + draw(st.integers(0, 9)), draw(st.integers(1, most_columns))
    cond, offset = pick(
        (1, 0),
        (1, 0),
        (1, 3),
        (10, 0),
        (25, 1),
        (1e3, 0),
        (1e6, 10),
        (1e8, 0),
        (1e11, 0),
        (1, 1e4),
        (1, 1.7e9),
        (1e3, 1e6),
    )
    X = conditioned(rng, n, p, cond)
    shape = pick(
        "plain",
        "plain",
        "repeats",
        "two values",
        "sorted",
        "drift",
        "outliers first",
        "heavy tails",
    )
    if shape == "repeats":
        X = X[np.arange(n) % (p + 4)]
    elif shape == "two values":
        X[:, 0] = np.where(np.arange(n) % 3, 0.1, 0.7)
    elif shape == "sorted":
        X = X[np.argsort(X[:, 0])]
    elif shape == "drift":
        X[:, 0] += np.linspace(0, 100, n)
    elif shape == "outliers first":
        X[: min(20, n // 4), 0] += 1e7 if cond == 1 else 10
    elif shape == "heavy tails":
        X *= np.abs(rng.standard_t(2, (n, 1))) + 0.1
    X += offset * rng.normal(size=p)
    y = (
        X @ rng.normal(size=p)
        + pick(0, 2, 1e8)
        + pick(1, 1, 0.05, 1e-2, 1e-5, 1e-9, 0) * rng.normal(size=n)
    )
    magnitude = pick(*magnitudes)
    X = X * 10.0 ** rng.uniform(-magnitude, magnitude, p)
    y = y * 10.0 ** rng.uniform(-magnitude, magnitude)
    weights = {
        "none": None,
        "mild": rng.uniform(0.1, 3, n),
        "wide": 10.0 ** rng.uniform(-3, 3, n),
        "zeros": rng.uniform(0.5, 2, n) * (np.arange(n) % 7 != 0),
        "huge": rng.uniform(0.5, 2, n) * 1e120,
    }[pick("none", "none", "mild", "wide", "zeros", "huge")]
    return Problem(X, y, weights, pick(True, True, False))


def python(code, *arguments, **environment):
    """Start a script in a new interpreter that can import these helpers."""
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | environment
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def output_of(process):
    out, errors = process.communicate(timeout=900)
    assert process.returncode == 0, out + errors
    return out.strip()
