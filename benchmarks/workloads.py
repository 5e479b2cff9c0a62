"""Every workload, once. asv, pytest-benchmark and the comparison all draw on WORKLOADS.

A workload is a generator of one Race: it builds its inputs, yields, and then cleans up.
"""

import logging
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tallfit
from tallfit._input.batches import dataset_batches

from . import data, peers


class Peer(NamedTuple):
    name: str
    #: Returns the call to time.
    prepare: Callable
    #: The least acceptable ratio of its time to ours.
    target: float | None = None
    #: How closely its result must match ours; None if it computes something else, or is wrong.
    tolerance: float | None = 1e-7


class Race(NamedTuple):
    ours: Callable
    peers: tuple | list = ()
    #: Bytes to read and flops to do, for the machine's limit.
    work: tuple[float, float] | None = None
    #: How many calls one run makes.
    calls: int = 1


WORKLOADS = {}


def workload(name, **variants):
    """Register a workload, once for each value of at most one parameter."""

    def register(function):
        for parameter, values in variants.items() or [(None, [None])]:
            for value in values:
                bound = partial(function, **{parameter: value}) if parameter else function
                WORKLOADS[name.format(value)] = contextmanager(bound)
        return function

    return register


def read(result):
    """Our side always reads the standard errors too."""
    return (result.stderr, result.coef)[1]


def fitting(X, y, **options):
    return lambda: read(tallfit.fit(X, y, intercept=False, **options))


def work(X, flops_per_product):
    n, p = X.shape
    return 8 * n * (p + 1), flops_per_product * n * p * p / 2


def by_width(p, tall, past_50, wide):
    return wide if p == 400 else past_50 if p > 50 else tall


WIDTHS = [2, 5, 13, 20, 37, 50, 83, 100, 400]
SOME_WIDTHS = [2, 13, 50, 100, 400]


@workload("fit, p={}", p=[1, *WIDTHS])
def ordinary(scale, p):
    X, y = data.tall(p, scale)
    numpy = Peer(
        "NumPy", partial(peers.normal_equations, X, y), by_width(p, 3, 3, 1.2) if p > 1 else None
    )
    onedal = Peer("oneDAL", partial(peers.onedal, X, y), by_width(p, 2, 2, 1.5) if p > 1 else None)
    yield Race(fitting(X, y), [numpy, onedal], work(X, 2))


@workload("fit, κ=1e8, p={}", p=WIDTHS)
def collinear(scale, p):
    X, y = data.tall(p, scale, cond=1e8)
    lapack = Peer("LAPACK", partial(peers.dgels, X, y), by_width(p, 12, 10, 3), 1e-4)
    numpy = Peer(
        "NumPy (wrong)", partial(peers.normal_equations, X, y), by_width(p, 1.2, 1.2, None), None
    )
    yield Race(fitting(X, y), [lapack, numpy], work(X, 4))


@workload("method=qr, p={}", p=WIDTHS)
def householder(scale, p):
    X, y = data.tall(p, scale)
    yield Race(
        fitting(X, y, method="qr"),
        [Peer("LAPACK", partial(peers.dgels, X, y), by_width(p, 12, 10, 2))],
        work(X, 4),
    )


@workload("method=cholesky, p={}", p=SOME_WIDTHS)
def cholesky(scale, p):
    X, y = data.tall(p, scale)
    yield Race(
        fitting(X, y, method="cholesky"),
        [Peer("NumPy", partial(peers.normal_equations, X, y), by_width(p, 3, 3, 1.2))],
        work(X, 2),
    )


def repeated(call, count):
    def run():
        for _ in range(count - 1):
            call()
        return call()

    return run


@workload("fit, {0[0]:,} x {0[1]}", shape=[(100, 5, 1), (1000, 10, 3)])
def small(scale, shape):
    X, y = data.regression(*shape[:2])
    lstsq = Peer(
        "np.linalg.lstsq", lambda: repeated(lambda: np.linalg.lstsq(X, y)[0], 200), shape[2]
    )
    yield Race(repeated(fitting(X, y), 200), [lstsq], calls=200)


@workload("fit, 2,000 x 10, 20,000 targets")
def many_targets(scale):
    X = data.regression(2000, 10)[0]
    Y = np.random.default_rng(1).standard_normal((2000, data.rows(20_000, scale)))

    def ours():
        fit = tallfit.fit(X, Y, intercept=False)
        return (read(fit), fit.rss)[1]

    yield Race(ours, [Peer("NumPy", partial(peers.many_targets, X, Y), 2)])


@workload("qr with Q, p={}", p=SOME_WIDTHS)
def explicit_q(scale, p):
    X = data.tall(p, scale)[0]
    numpy = Peer(
        "np.linalg.qr", lambda: lambda: np.abs(np.linalg.qr(X)[0][-1]), by_width(p, 5, 5, 1.2)
    )
    yield Race(lambda: np.abs(tallfit.qr(X)[0][-1]), [numpy])


def _variation(kind, X, y):
    rng = np.random.default_rng(2)
    if kind == "table columns":
        import polars as pl

        return fitting(pl.DataFrame(data.columns(X)), y)
    if kind == "R²=0.9999":
        return fitting(*data.regression(*X.shape, r2=0.9999))
    if kind == "weights":
        return fitting(X, y, weights=rng.uniform(0.5, 2, len(y)))
    if kind == "1% dropped":
        return fitting(X, np.where(rng.random(len(y)) < 0.01, np.nan, y), missing="drop")
    return fitting(np.asfortranarray(X) if kind == "Fortran order" else X.astype(np.float32), y)


VARIATIONS = ["Fortran order", "float32", "table columns", "weights", "R²=0.9999", "1% dropped"]


@workload("fit, {0[0]}, p={0[1]}", case=[(kind, p) for kind in VARIATIONS for p in (2, 13, 100)])
def variation(scale, case):
    X, y = data.tall(case[1], scale)
    yield Race(
        _variation(case[0], X, y), [Peer("ours, plain", lambda: fitting(X, y), 1 / 1.3, None)]
    )


@workload("fit on all threads, p=50")
def threads(scale):
    X, y = data.tall(50, scale)
    yield Race(fitting(X, y), [Peer("ours, one thread", lambda: fitting(X, y, threads=1), 1.8)])


@workload("fit, ten times the rows, p=20")
def linear_time(scale):
    X, y = data.tall(20, 10 * scale)
    tenths = [
        fitting(*part) for part in zip(np.array_split(X, 10), np.array_split(y, 10), strict=True)
    ]
    yield Race(
        fitting(X, y),
        [Peer("ours, in ten fits", lambda: lambda: [each() for each in tenths], 10 / 11, None)],
    )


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
        readers = {
            "only reading the same batches": (
                partial(dataset_batches, dataset, dataset.schema.names),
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
    from distributed import Client, LocalCluster, wait

    n, rng = data.rows(4_000_000, scale, 1000), da.random.default_rng(0)
    loopback = {
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, silence_logs=logging.ERROR, **loopback
        ) as cluster,
        Client(cluster) as client,
    ):
        X = rng.standard_normal((n, 20), chunks=(n // 16, 20))
        X, y = client.persist([X, X.sum(axis=1) + rng.standard_normal(n, chunks=n // 16)])
        wait([X, y])
        yield Race(
            fitting(X, y),
            [Peer("dask lstsq", lambda: lambda: da.linalg.lstsq(X, y)[0].compute(), 5)],
        )


def million(scale, p=20):
    return data.regression(data.rows(1_000_000, scale, 1000), p)


@workload("leverage, 1M x 20")
def leverage(scale):
    X = million(scale)[0]
    yield Race(
        lambda: tallfit.leverage(X, intercept=False), [Peer("NumPy", partial(peers.leverage, X), 3)]
    )


@workload("fit and Cook's distances, 1M x 20")
def cooks(scale):
    X, y = million(scale)
    theirs = partial(peers.statsmodels, X, y, lambda fit: fit.get_influence().cooks_distance[0])
    yield Race(lambda: tallfit.fit(X, y).influence().cooks, [Peer("statsmodels", theirs, 30)])


@workload("fit and HC3, 1M x 20")
def hc3(scale):
    X, y = million(scale)
    yield Race(
        lambda: tallfit.fit(X, y, intercept=False).robust("HC3").stderr,
        [Peer("NumPy", partial(peers.hc3, X, y), 3)],
    )


@workload("fit and cluster errors, 1M x 20")
def clusters(scale):
    X, y = million(scale)
    g = data.labels(len(y), len(y) // 100)
    rivals = {
        "statsmodels": partial(
            peers.statsmodels, X, y, lambda fit: fit.bse, cov_type="cluster", cov_kwds={"groups": g}
        ),
        "pyfixest": partial(
            peers.pyfixest,
            data.formula(20),
            data.columns(X, y=y, g=g),
            lambda fit: fit.se(),
            vcov={"CRV1": "g"},
        ),
    }
    yield Race(
        lambda: tallfit.fit(X, y).robust("cluster", groups=g).stderr,
        [Peer(*each, 25) for each in rivals.items()],
    )


@workload("fit and HAC errors, 1M x 20")
def hac(scale):
    X, y = million(scale)
    theirs = partial(
        peers.statsmodels, X, y, lambda fit: fit.bse, cov_type="HAC", cov_kwds={"maxlags": 4}
    )
    yield Race(
        lambda: tallfit.fit(X, y).robust("HAC", lags=4).stderr, [Peer("statsmodels", theirs, 2)]
    )


@workload("orthogonalize, 1M x 20")
def orthogonalize(scale):
    X = million(scale)[0]

    def by_qr():
        Q, R = np.linalg.qr(X)
        return (Q * np.diag(R))[-1]

    yield Race(lambda: tallfit.orthogonalize(X)[0][-1], [Peer("np.linalg.qr", lambda: by_qr, 2)])


@workload("predict, 1M x 20")
def predict(scale):
    X, y = million(scale)
    fit = tallfit.fit(X, y)
    b, c = fit.coef[1:].copy(), fit.coef[0]
    yield Race(lambda: fit.predict(X), [Peer("X @ b + c", lambda: lambda: X @ b + c, 1)])


@workload("predict, one row")
def predict_one(scale):
    X, y = data.regression(1000, 20)
    fit, row = tallfit.fit(X, y), X[:1]
    theirs = Peer(
        "scikit-learn", lambda: repeated(partial(peers.scikit_learn(X, y).predict, row), 200), 10
    )
    yield Race(repeated(partial(fit.predict, row), 200), [theirs], calls=200)


@workload("scikit-learn estimator, 1M x 20")
def estimator(scale):
    X, y = million(scale)
    theirs = Peer("scikit-learn", lambda: lambda: peers.scikit_learn(X, y).coef_, 2)
    yield Race(lambda: tallfit.sklearn.LinearRegression().fit(X, y).coef_, [theirs])


def polars_table(X, y, **others):
    import polars as pl

    return pl.DataFrame(data.columns(X, y=y, **others)), list(data.columns(X[:0]))


@workload("lm, 1M x 20 Polars columns")
def numeric_formula(scale):
    frame, names = polars_table(*million(scale))
    yield Race(
        lambda: read(tallfit.lm(data.formula(20), frame)),
        [Peer("polars-ds", partial(peers.polars_ds, frame, names), 2)],
    )


@workload("lm with a 30-level factor too")
def factor_formula(scale):
    X, y = million(scale)
    f = np.char.add("level ", np.arange(30).astype(str))[data.labels(len(y), 30)]
    frame, formula = polars_table(X, y, f=f)[0], data.formula(20)
    # Absorbing the factor is pyfixest's fastest way.
    theirs = partial(
        peers.pyfixest,
        formula + " | f",
        data.columns(X, y=y, f=f),
        lambda fit: fit.coef(),
        vcov="iid",
    )
    yield Race(
        lambda: read(tallfit.lm(formula + " + f", frame))[1:21], [Peer("pyfixest", theirs, 10)]
    )


@workload("fit_groups, 1M x 5, {:,} groups", count=[10_000, 100_000])
def groups(scale, count):
    X, y = million(scale, 5)
    g = data.labels(len(y), len(y) * count // 1_000_000)
    frame, names = polars_table(X, y, g=g)
    theirs = Peer(
        "polars-ds", partial(peers.polars_ds_groups, frame, names), 4 if count == 10_000 else 2
    )
    yield Race(lambda: read(tallfit.fit_groups(X, y, g)), [theirs])


@workload("fit_groups on all threads, {}", kind=["1M groups of 3", "one huge group"])
def uneven_groups(scale, kind):
    X, y = data.regression(
        data.rows(3_000_000, scale) // 3 * 3, 1 if kind == "1M groups of 3" else 10
    )
    g = (
        np.arange(len(y)) // 3
        if kind == "1M groups of 3"
        else np.minimum(np.arange(len(y)) // 15, len(y) // 3000)
    )

    def on(threads):
        return lambda: read(tallfit.fit_groups(X, y, g, threads=threads))

    yield Race(on(None), [Peer("ours, one thread", partial(on, 1))])


@workload("fit_each, 5,000 x 5, 3,000 targets")
def each(scale):
    X, rng = data.regression(5000, 5)[0], np.random.default_rng(1)
    Y = rng.standard_normal((5000, data.rows(3000, scale, 10)))
    Y[rng.random(Y.shape) < 0.01] = np.nan
    yield Race(
        lambda: tallfit.fit_each(X, Y).stderr,
        [
            Peer("loop of normal equations", partial(peers.loop_over_targets, X, Y), 10),
            Peer("loop of np.linalg.lstsq", partial(peers.lstsq_for_each_target, X, Y), None, None),
        ],
    )


@workload("fit_rolling, 1M x 5, window {:,}", window=[250, 25_000])
def rolling(scale, window):
    X, y = million(scale, 5)
    frame, names, window = *polars_table(X, y), min(window, len(y) // 2)

    def ours(window):
        return lambda: read(tallfit.fit_rolling(X, y, window))[-1]

    rivals = {"polars-ds": peers.polars_ds_rolling, "polars-ols": peers.polars_ols_rolling}
    rivals = [Peer(name, partial(peer, frame, names, window), 4) for name, peer in rivals.items()]
    yield Race(
        ours(window),
        rivals + [Peer("ours, window 250", partial(ours, 250), 1, None)] * (window > 250),
    )


_SMALL_DATA = "import numpy as np; A = np.random.rand(5000, 6); X, y = A[:, 1:], A[:, 0]\n"
COLD_START = _SMALL_DATA + "import tallfit; tallfit.fit(X, y).stderr"
_THEIR_START = (
    _SMALL_DATA + "from statsmodels.regression.linear_model import OLS; OLS(y, X).fit().bse"
)


def new_process(code, **options):
    return lambda: subprocess.run([sys.executable, "-c", code], check=True, **options).returncode


@workload("new process: import and fit")
def start_up(scale):
    def theirs():
        import statsmodels  # noqa: F401 (to be skipped where it is absent)

        return new_process(_THEIR_START)

    yield Race(new_process(COLD_START), [Peer("statsmodels", theirs, 1, None)])
