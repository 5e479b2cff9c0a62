"""Formulas and the estimator."""

from functools import partial

import numpy as np

import tallfit

from .. import data, peers
from ..data import polars_table
from ..race import Peer, Race, read, workload


@workload("scikit-learn estimator, 1M x 20")
def estimator(scale):
    X, y = data.million(scale)
    theirs = Peer("scikit-learn", lambda: lambda: peers.scikit_learn(X, y).coef_, 2)
    yield Race(lambda: tallfit.sklearn.LinearRegression().fit(X, y).coef_, [theirs])


@workload("lm, 1M x 20 Polars columns")
def numeric_formula(scale):
    frame, names = polars_table(*data.million(scale))
    yield Race(
        lambda: read(tallfit.lm(data.formula(20), frame)),
        [Peer("polars-ds", partial(peers.polars_ds, frame, names), 2)],
    )


@workload("lm with a 30-level factor too")
def factor_formula(scale):
    X, y = data.million(scale)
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
