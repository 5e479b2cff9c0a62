"""Ridge regression, and counts."""

from functools import partial

import numpy as np

import tallfit

from .. import data
from ..race import Peer, Race, read, workload

ALPHAS = np.geomspace(1e-2, 1e6, 50)


def scikit_learn(name, X, y, **options):
    from sklearn import linear_model

    return lambda: getattr(linear_model, name)(**options).fit(X, y).coef_


@workload("ridge, 200,000 x 100, {}", entry=["fit.ridge", "estimator"])
def one_alpha(scale, entry):
    X, y = data.regression(data.rows(200_000, scale), 100)
    ours = {
        "fit.ridge": lambda: tallfit.fit(X, y).ridge(10).coef[1:],
        "estimator": lambda: tallfit.sklearn.Ridge(10).fit(X, y).coef_,
    }
    yield Race(
        ours[entry], [Peer("scikit-learn", partial(scikit_learn, "Ridge", X, y, alpha=10), 6)]
    )


@workload("ridge_cv, 200,000 x 100, 50 alphas, {} folds", folds=["5", "5 shuffled"])
def many_alphas(scale, folds):
    X, y = data.regression(data.rows(200_000, scale), 100)
    folds = 5 if folds == "5" else data.labels(len(y), 5)
    # Other folds may choose a neighbouring alpha.
    theirs = partial(scikit_learn, "RidgeCV", X, y, alphas=ALPHAS)
    yield Race(
        lambda: tallfit.ridge_cv(X, y, ALPHAS, folds=folds).coef[1:],
        [Peer("scikit-learn, leave-one-out", theirs, 50, 0.05)],
    )


@workload("counts, 2M x 10")
def counts(scale):
    X, y = data.regression(data.rows(2_000_000, scale), 10)
    c = 1 + data.labels(len(y), 9)
    yield Race(
        lambda: read(tallfit.fit(X, y, counts=c)),
        [Peer("the same as weights", lambda: lambda: read(tallfit.fit(X, y, weights=c)))],
    )
