"""The same work by others. Each function prepares, untimed, and returns the call to time."""

from functools import partial

import numpy as np

from .data import with_ones
from .race import Destructive

OPTIONAL = {
    "onedal",
    "statsmodels",
    "pyfixest",
    "polars_ds",
    "polars_ols",
    "fixest",
    "within",
    "tabmat",
}


def prepared(prepare):
    """The peer's ways of doing the work; none if it is not installed. A broken one raises."""
    try:
        calls = prepare()
        return calls if isinstance(calls, list) else [calls]
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL:
            raise
        return []


def normal_equations(X, y):
    return lambda: np.linalg.solve(X.T @ X, X.T @ y)


def cholesky_and_inverse(X, y):
    """All in SciPy's BLAS, whose threads would otherwise compete with those of NumPy's."""
    from scipy.linalg import blas, lapack

    def run():
        factor = lapack.dpotrf(blas.dsyrk(1.0, X.T), overwrite_a=1)[0]
        products = blas.dgemv(1.0, X.T, y)
        coef = lapack.dpotrs(factor, products)[0]
        inverse = lapack.dtrtri(factor, overwrite_c=1)[0]
        variance = (blas.ddot(y, y) - blas.ddot(coef, products)) / (len(y) - len(coef))
        return (np.sqrt(variance * np.einsum("ij,ij->i", inverse, inverse)), coef)[1]

    return run


def lapack(X, y):
    """`dgels` and `dgeqrt`, each overwriting a Fortran-order copy of [X y] that is not timed."""
    from scipy.linalg import blas, lapack

    (n, p), A = X.shape, np.empty((len(X), X.shape[1] + 1), order="F")
    work = int(lapack.dgels_lwork(n, p, 1)[0])

    def refill():
        for start in range(0, n, 1024):
            A[start : start + 1024, :p] = X[start : start + 1024]
        A[:, p] = y

    def dgels():
        return lapack.dgels(A[:, :p], A[:, p], lwork=work, overwrite_a=1, overwrite_b=1)[1][:p]

    def dgeqrt(block):
        R = lapack.dgeqrt(block, A, overwrite_a=1)[0]
        return blas.dtrsv(R[:p, :p], R[:p, p])

    blocks = {min(size, p + 1, n) for size in ([32, 128] if p <= 1000 else [128])}
    calls = [dgels] * (p <= 1000) + [partial(dgeqrt, block) for block in blocks]
    return [Destructive(call, refill) for call in calls]


def onedal(X, y):
    from onedal.linear_model import LinearRegression  # beneath scikit-learn's input checks

    return lambda: np.ravel(LinearRegression(fit_intercept=False).fit(X, y).coef_)


def many_targets(X, Y):
    def run():
        products = X.T @ Y
        coef = np.linalg.solve(X.T @ X, products)
        return np.einsum("ij,ij->j", Y, Y) - np.einsum("ij,ij->j", coef, products)

    return run


def running_gram(chunks):
    def run():
        p = chunks[0][0].shape[1]
        gram, products = np.zeros((p, p)), np.zeros(p)
        for X, y in chunks:
            gram += X.T @ X
            products += X.T @ y
        return np.linalg.solve(gram, products)

    return run


def running_outer(pairs):
    def run():
        p = len(pairs[0][0])
        gram, products = np.zeros((p, p)), np.zeros(p)
        for x, y in pairs:
            gram += np.outer(x, x)
            products += x * y
        return np.linalg.solve(gram, products)

    return run


def _leverage(X, gram):
    whitened = X @ np.linalg.inv(np.linalg.cholesky(gram)).T
    return np.einsum("ij,ij->i", whitened, whitened)


def leverage(X):
    return lambda: _leverage(X, X.T @ X)


def hc3(X, y):
    def run():
        gram = X.T @ X
        inverse = np.linalg.inv(gram)
        scores = X * ((y - X @ (inverse @ (X.T @ y))) / (1 - _leverage(X, gram)))[:, None]
        return np.sqrt(np.diag(inverse @ (scores.T @ scores) @ inverse))

    return run


def hc3_of_many(X, Y):
    def run():
        solver = np.linalg.solve(X.T @ X, X.T)
        residuals = X @ (solver @ Y)
        residuals -= Y
        residuals *= residuals
        return np.sqrt((solver / (1 - np.einsum("ij,ji->i", X, solver))) ** 2 @ residuals)

    return run


def statsmodels(X, y, result, methods=("qr", "pinv"), **options):
    """Its QR method keeps too little for some results."""
    from statsmodels.regression.linear_model import OLS

    def run(method):
        return result(OLS(y, design, hasconst=True).fit(method, **options))

    design = np.asfortranarray(with_ones(X))
    return [partial(run, method) for method in methods]


def pyfixest(formula, columns, result, **options):
    import pandas as pd
    import pyfixest

    frame = pd.DataFrame(columns)
    settings = {"copy_data": False, "store_data": False, "lean": True} | options
    return lambda: np.asarray(result(pyfixest.feols(formula, frame, **settings)))


def scikit_learn(X, y):
    from sklearn.linear_model import LinearRegression

    return LinearRegression().fit(X, y)


def intercept_first(lists):
    width = lists.list.len().max()
    return np.roll(lists.list.to_array(width).to_numpy(), 1, axis=-1)


def polars_ds(frame, names):
    import polars_ds as pds

    return lambda: intercept_first(
        frame.select(pds.lin_reg(*names, target="y", add_bias=True)).to_series()
    )[0]


def counting(batches):
    return lambda: sum(map(len, batches()))
