"""`fit` and `qr` on arrays."""

from functools import partial

import numpy as np

import tallfit
from tallfit._jit import W

from .. import data, peers
from ..race import Peer, Race, fitting, read, repeated, workload


def work(X, flops_per_product):
    n, p = X.shape
    return 8 * n * (p + 1), flops_per_product * n * p * p / 2


def by_width(p, floors):
    """The floor for the first width that is no less than p."""
    return next(floor for width, floor in floors.items() if p <= width)


WIDTHS = [2, 5, 13, 20, 37, 50, 83, 100, 400]
SOME_WIDTHS = [2, 13, 50, 100, 400]
IS_AVX2 = W == 4
OVER_NUMPY = (
    {1: None, 50: 3, 100: 2, 400: 1.2} if IS_AVX2 else {1: None, 100: 3.2, 200: 2.3, 400: 1.8}
)
OVER_LIMIT = {1: None, 50: 1.5 if IS_AVX2 else 1.3, 400: None}
OVER_LAPACK = {400: None} if IS_AVX2 else {13: 12, 20: 19, 50: 10, 100: 6.5, 400: 2.7}


@workload("fit, p={}", p=sorted([1, 200, *WIDTHS]))
def ordinary(scale, p):
    X, y = data.tall(p, scale)
    numpy = Peer("NumPy", partial(peers.normal_equations, X, y), by_width(p, OVER_NUMPY))
    onedal = Peer("oneDAL", partial(peers.onedal, X, y), by_width(p, {1: None, 200: 2, 400: 1.5}))
    yield Race(fitting(X, y), [numpy, onedal], work(X, 2), most_over_limit=by_width(p, OVER_LIMIT))


@workload("fit, κ=1e8, p={}", p=WIDTHS)
def collinear(scale, p):
    X, y = data.tall(p, scale, cond=1e8)
    lapack = Peer("LAPACK", partial(peers.lapack, X, y), by_width(p, OVER_LAPACK), 1e-4)
    floor = by_width(p, {100: 1.2, 400: None})
    numpy = Peer("NumPy (wrong)", partial(peers.normal_equations, X, y), floor, None)
    yield Race(fitting(X, y), [lapack, numpy], work(X, 4))


@workload("method=qr, p={}", p=SOME_WIDTHS)
def householder(scale, p):
    X, y = data.tall(p, scale)
    lapack = Peer("LAPACK", partial(peers.lapack, X, y), by_width(p, {50: 10, 100: 5, 400: 2}))
    yield Race(fitting(X, y, method="qr"), [lapack], work(X, 4))


@workload("method=cholesky, p={}", p=SOME_WIDTHS)
def cholesky(scale, p):
    X, y = data.tall(p, scale)
    floor = by_width(p, {100: 3, 400: 1.2})
    numpy = Peer("NumPy", partial(peers.normal_equations, X, y), floor)
    yield Race(fitting(X, y, method="cholesky"), [numpy], work(X, 2))


def shaped(scale, shape, cond=1.0):
    p = max(1, int(shape[1] * scale**0.4))
    return data.regression(data.rows(shape[0], scale, 4 * p), p, cond)


WIDE = [(3000, 1000), (20_000, 2000), (10_000, 4000), (20_000, 8000)]
SHORT = [(1000, 10), (340, 30), (160, 63), (250, 100), (500, 200), (1000, 400)]


@workload("wide, {0[0]:,} x {0[1]:,}", shape=[*SHORT, (50_000, 1000), *WIDE])
def wide(scale, shape):
    X, y = shaped(scale, shape)
    floor = 1 if shape in SHORT else 1.3 if shape in WIDE else 1.5
    yield Race(fitting(X, y), [Peer("SciPy", partial(peers.cholesky_and_inverse, X, y), floor)])


@workload("wide, κ=1e8, {0[0]:,} x {0[1]:,}", shape=WIDE)
def wide_and_collinear(scale, shape):
    X, y = shaped(scale, shape, 1e8)
    floor = 0.8 if shape[1] == 2000 else 0.5
    yield Race(fitting(X, y), [Peer("LAPACK", partial(peers.lapack, X, y), floor, 1e-4)])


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

    yield Race(ours, [Peer("NumPy", partial(peers.many_targets, X, Y), 2.5)])


@workload("qr with Q, p={}", p=SOME_WIDTHS)
def explicit_q(scale, p):
    X = data.tall(p, scale)[0]
    numpy = Peer(
        "np.linalg.qr",
        lambda: lambda: np.abs(np.linalg.qr(X)[0][-1]),
        by_width(p, {100: 5, 400: 1.2}),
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


@workload(
    "fit, {0[0]:,} x {0[1]:,}, untuned",
    shape=[
        (10, 3),
        (300, 30),
        (3000, 60),
        (20_000, 7),
        (5000, 300),
        (7000, 1500),
        (100_000_000, 1),
    ],
)
def other_shapes(scale, shape):
    X, y = shaped(scale, shape)
    yield Race(fitting(X, y), [Peer("NumPy", partial(peers.normal_equations, X, y))])


@workload("fit, 200 dummies, {}", order=["shuffled", "sorted"])
def dummies(scale, order):
    n = data.rows(150_000, scale, 1000)
    levels = np.sort(data.labels(n, 200)) if order == "sorted" else data.labels(n, 200)
    X, y = data.with_ones(np.eye(200)[levels, 1:]), data.regression(n, 1)[1]
    yield Race(
        lambda: read(tallfit.fit(X[:, 1:], y)),
        [Peer("NumPy", partial(peers.normal_equations, X, y))],
    )
