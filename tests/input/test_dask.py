"""Dask arrays and frames, on a cluster of worker processes."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import exact
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import conditioned, ordinary

import tallfit
from benchmarks.cluster import loopback_client

# distributed leaves the sockets of a killed worker to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(scope="module", autouse=True)
def client():
    with loopback_client() as client:
        yield client


@pytest.fixture
def frame(rng):
    X, y = ordinary(rng, 3000)
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=y, w=rng.uniform(0, 2, 3000))
    return frame.assign(
        g=[f"firm {i}" for i in rng.integers(0, 40, 3000)], f=np.repeat(list("zyx"), 1000)
    )


def test_arrays_keep_the_promise(rng, exact_method):
    X = conditioned(rng, 6000, 4, 1e8)
    y, w = X.sum(axis=1) + rng.normal(size=6000), rng.random(6000)
    rows = (0, 1, 2999, *[100] * 30, 0)
    fit = tallfit.fit(
        da.from_array(X, (rows, 3)), da.from_array(y, 777), weights=w, method=exact_method
    )
    exact.assert_fit_keeps_promise(fit, exact.solve(X, y, w))


def test_later_passes_equal_those_in_memory(rng, method):
    X, y = ordinary(rng, 3000)
    y[1234], groups = np.nan, rng.integers(0, 30, 3000)
    lazy, local = (
        tallfit.fit(each, y, missing="drop", method=method)
        for each in (da.from_array(X, (700, 3)), X)
    )
    results = [
        lambda fit: fit.residuals(),
        lambda fit: fit.influence().dfbetas,
        lambda fit: fit.influence().press,
        lambda fit: fit.project(groups),
        lambda fit: fit.partial_out("x2"),
        lambda fit: fit.robust("HC3").cov,
        lambda fit: fit.robust("HAC", lags=900).cov,
        lambda fit: (
            fit.robust("cluster", groups=(da.from_array(groups, 500), np.arange(3000) % 7)).cov
        ),
    ]
    for result in results:
        assert_allclose(result(lazy), result(local), atol=1e-11)
    assert_allclose(local.predict(da.from_array(X, 999)), local.predict(X))
    assert_allclose(tallfit.leverage(da.from_array(X, 999)), tallfit.leverage(X))


def test_unknown_chunk_sizes(rng):
    X, y = ordinary(rng, 3000)
    lazy_X, lazy_y = da.from_array(X, (500, 3)), da.from_array(y, 500)
    fit = tallfit.fit(lazy_X[lazy_y > 0], lazy_y[lazy_y > 0])
    assert_allclose(
        fit.robust("cluster", groups=np.arange(fit.nobs) % 9).cov,
        tallfit.fit(X[y > 0], y[y > 0]).robust("cluster", groups=np.arange(fit.nobs) % 9).cov,
    )
    with pytest.raises(tallfit.InputError, match="not partitioned as"):
        tallfit.fit(lazy_X[lazy_y > 0], da.from_array(y, 100))


def test_a_shared_source_is_loaded_once(rng, tmp_path):
    data = rng.normal(size=(400, 4))

    def load(number):
        with open(tmp_path / "log", "a") as log:
            log.write("x")
        return data[100 * number :][:100]

    whole = da.concatenate(
        [da.from_delayed(dask.delayed(load)(i), (100, 4), float) for i in range(4)]
    )
    assert_allclose(
        tallfit.fit(whole[:, 1:], whole[:, 0]).coef, tallfit.fit(data[:, 1:], data[:, 0]).coef
    )
    assert (tmp_path / "log").read_text() == "xxxx"


def test_errors_name_the_partition(rng):
    X, y = ordinary(rng, 3000)
    X[2100, 2] = np.nan
    with pytest.raises(
        tallfit.MissingValueError, match=r"row 100 of partition 2 \(row 2100 in all\), column 'x3'"
    ):
        tallfit.fit(da.from_array(X, (1000, 3)), y)
    with pytest.raises(tallfit.InputError, match="2999 rows"):
        tallfit.fit(da.from_array(X, (1000, 3)), y[1:])
    with pytest.raises(tallfit.InputError, match="limit"):
        tallfit.fit(da.ones((10**6, 9000)), da.ones(10**6))


def test_frames_selected_from_one_parquet_source(frame, tmp_path):
    dd.from_pandas(frame, 12).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    lazy, frame = lazy[lazy.f != "y"], frame[frame.f != "y"]
    fit, local = (
        tallfit.fit(each[["a", "b", "c"]], each.y, weights=each.w) for each in (lazy, frame)
    )
    assert (fit.names, fit.targets) == (local.names, ["y"])
    assert_allclose(fit.residuals(), local.residuals(), atol=1e-12)
    assert_allclose(
        fit.robust("cluster", groups=lazy.g).cov, local.robust("cluster", groups=frame.g).cov
    )
    assert_allclose(fit.predict(lazy), local.fitted())
    assert_allclose(
        tallfit.fit(lazy[["a"]], frame.y.to_numpy()).coef, tallfit.fit(frame.a, frame.y).coef
    )


def test_a_formula_on_a_frame(frame):
    formula, lazy = "y ~ poly(a, 2) + f * scale(b) + np.abs(c)", dd.from_pandas(frame, 7)
    fit, local = (tallfit.lm(formula, each, weights="w") for each in (lazy, frame))
    assert fit.names == local.names
    assert_allclose(fit.coef, local.coef, rtol=1e-11)
    assert_allclose(fit.influence().cooks, local.influence().cooks, atol=1e-12)
    for groups in ("g", ("g", np.arange(3000) % 5)):
        assert_allclose(
            fit.robust("cluster", groups=groups).cov,
            local.robust("cluster", groups=groups).cov,
            atol=1e-12,
        )
    assert_allclose(local.predict(lazy), local.fitted())


def test_a_fit_survives_a_killed_worker(client, rng, tmp_path):
    X, y = ordinary(rng, 4000)
    marker = str(tmp_path / "killed")

    def die_once(block, block_id=None):
        if block_id[0] == 11 and not os.path.exists(marker):
            open(marker, "w").close()
            os._exit(1)
        return block

    lazy, before = da.from_array(X, (200, 3)), set(client.run(os.getpid).values())
    fit = tallfit.fit(lazy.map_blocks(die_once, meta=X[:0]), y)
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != before
    undisturbed = tallfit.fit(lazy, y)
    assert_array_equal([fit.coef, fit.stderr], [undisturbed.coef, undisturbed.stderr])


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_the_threaded_scheduler_shows_progress(rng, capsys):
    X, y = ordinary(rng)
    with dask.config.set(scheduler="threads"):
        fit = tallfit.fit(da.from_array(X, (50, 3)), y, progress=True)
    assert fit.nobs == 200
    assert "100%" in capsys.readouterr().err
