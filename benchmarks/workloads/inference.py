"""Leverage, robust errors and other passes after a fit."""

from functools import partial

import numpy as np

import tallfit

from .. import data, peers
from ..race import Peer, Race, repeated, workload


@workload("residuals, 1M x 20")
def residuals(scale):
    X, y = data.million(scale)
    fit = tallfit.fit(X, y)
    b, c = fit.coef[1:].copy(), fit.coef[0]
    yield Race(fit.residuals, [Peer("y - X @ b - c", lambda: lambda: y - X @ b - c)])


@workload("leverage, 1M x 20")
def leverage(scale):
    X = data.million(scale)[0]
    yield Race(
        lambda: tallfit.leverage(X, intercept=False), [Peer("NumPy", partial(peers.leverage, X), 3)]
    )


@workload("fit and Cook's distances, 1M x 20")
def cooks(scale):
    X, y = data.million(scale)
    theirs = partial(
        peers.statsmodels, X, y, lambda fit: fit.get_influence().cooks_distance[0], ["pinv"]
    )
    yield Race(lambda: tallfit.fit(X, y).influence().cooks, [Peer("statsmodels", theirs, 30)])


@workload("fit and HC3, 1M x 20")
def hc3(scale):
    X, y = data.million(scale)
    yield Race(
        lambda: tallfit.fit(X, y, intercept=False).robust("HC3").stderr,
        [Peer("NumPy", partial(peers.hc3, X, y), 3)],
    )


@workload("fit and HC3, 400 x 12, {:,} targets", count=[2000, 20_000])
def hc3_of_many(scale, count):
    X = data.regression(400, 12)[0]
    Y = np.random.default_rng(1).standard_normal((400, data.rows(count, scale, 20)))
    yield Race(
        lambda: tallfit.fit(X, Y, intercept=False).robust("HC3").stderr,
        [Peer("NumPy", partial(peers.hc3_of_many, X, Y), 1)],
    )


@workload("fit and cluster errors, 1M x 20")
def clusters(scale):
    X, y = data.million(scale)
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
    X, y = data.million(scale)
    theirs = partial(
        peers.statsmodels, X, y, lambda fit: fit.bse, cov_type="HAC", cov_kwds={"maxlags": 4}
    )
    yield Race(
        lambda: tallfit.fit(X, y).robust("HAC", lags=4).stderr, [Peer("statsmodels", theirs, 2)]
    )


@workload("orthogonalize, 1M x 20")
def orthogonalize(scale):
    X = data.million(scale)[0]

    def by_qr():
        Q, R = np.linalg.qr(X)
        return (Q * np.diag(R))[-1]

    yield Race(lambda: tallfit.orthogonalize(X)[0][-1], [Peer("np.linalg.qr", lambda: by_qr, 2)])


@workload("predict, 1M x 20")
def predict(scale):
    X, y = data.million(scale)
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
