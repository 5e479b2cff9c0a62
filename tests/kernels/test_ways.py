"""Each slice is summed in the cheapest way that is accurate enough. No result can show that."""

import numpy as np
import pytest
from problems import conditioned, ordinary

import tallfit
from tallfit._results.fit import parts_of

ROWS = 300_000


def ways(X, y, **options):
    counts = parts_of(tallfit.fit(X, y, **options))[0].state.rows_by_way
    counts.pop("paired", None)
    assert sum(counts.values()) - counts.get("rejected", 0) == len(y)
    return counts


@pytest.mark.parametrize("method", ["auto", "cholesky"])
@pytest.mark.parametrize("p", [1, 13, 130])
@pytest.mark.parametrize(
    "kind", ["ordinary", "offset", "weights", "gaps", "float32", "targets", "tiny"]
)
def test_well_conditioned_rows_are_all_plain(rng, method, p, kind):
    n, options = ROWS // 10, {}
    X, y = ordinary(rng, n, p, noise=p * p)
    if kind in ("offset", "float32", "tiny"):
        X = {"offset": X + 1.7e9, "float32": X.astype("f4"), "tiny": X * 1e-200}[kind]
    elif kind == "weights":
        options = {"weights": rng.uniform(0.5, 2, n)}
    elif kind == "gaps":
        y[::97], options = np.nan, {"missing": "drop"}
    elif kind == "targets":
        y = rng.normal(size=(n, 130))
    assert ways(X, y, method=method, **options) == {"plain": n}


def test_a_close_fit_sums_its_residuals_plainly(rng):
    counts = ways(*ordinary(rng, ROWS, 8, noise=1e-4))
    assert counts["residual"] == ROWS
    assert counts["rejected"] < ROWS / 20


def test_collinear_rows_are_exact_and_are_seldom_tried_plain(rng):
    counts = ways(conditioned(rng, ROWS, 8, 1e8), rng.normal(size=ROWS))
    assert counts["exact"] == ROWS
    assert counts["rejected"] < ROWS / 20


def test_plain_sums_resume_after_collinear_rows(rng):
    X, y = ordinary(rng, 1_000_000, 3)
    X[:5000, 2] = X[:5000, 1]
    assert 5000 <= ways(X, y)["exact"] < 50_000


def test_few_rows_are_exact(rng):
    assert ways(*ordinary(rng, 500)) == {"exact": 500}


@pytest.mark.parametrize(("method", "way"), [("compensated", "exact"), ("qr", "householder")])
def test_the_other_methods_have_one_way(rng, method, way):
    assert ways(*ordinary(rng, ROWS), method=method) == {way: ROWS}
