"""Many fits by others, as in `peers`."""

from itertools import pairwise

import numpy as np

from .data import with_ones
from .peers import intercept_first


def polars_ds_groups(frame, names):
    import polars_ds as pds

    fit = pds.lin_reg(*names, target="y", add_bias=True).alias("coef")
    return lambda: intercept_first(frame.group_by("g").agg(fit).sort("g")["coef"])


def polars_ds_rolling(frame, names, window):
    import polars_ds as pds

    fits = pds.rolling_lin_reg(*names, target="y", window_size=window, add_bias=True).alias("fit")
    return lambda: intercept_first(frame.select(fits).tail(1)["fit"].struct.field("coeffs"))[0]


def polars_ols_rolling(frame, names, window):
    import polars as pl
    import polars_ols  # noqa: F401 (adds the least_squares namespace)

    fits = pl.col("y").least_squares.rolling_ols(
        *map(pl.col, names), window_size=window, add_intercept=True, mode="coefficients"
    )
    return lambda: np.roll([*frame.select(fits).item(-1, 0).values()], 1)


def loop_over_targets(X, Y):
    design, by_column = with_ones(X), np.ascontiguousarray(Y.T)

    def run():
        errors = []
        for y in by_column:
            present = ~np.isnan(y)
            A, b = design.compress(present, axis=0), y[present]
            inverse, products = np.linalg.inv(A.T @ A), A.T @ b
            errors.append(
                np.sqrt(
                    inverse.diagonal()
                    * (b @ b - products @ inverse @ products)
                    / (len(b) - len(inverse))
                )
            )
        return np.array(errors)

    return run


def lstsq_for_each_target(X, Y):
    design = with_ones(X)
    return lambda: [np.linalg.lstsq(design[~np.isnan(y)], y[~np.isnan(y)])[0] for y in Y.T]


def polars_ols_recursive(frame, names, halflife):
    """Coefficients only. Its prior is long forgotten by the last row."""
    import polars as pl
    import polars_ols  # noqa: F401

    fits = pl.col("y").least_squares.rls(
        *map(pl.col, names), half_life=halflife, add_intercept=True, mode="coefficients"
    )
    return lambda: np.roll([*frame.select(fits).item(-1, 0).values()], 1)


def pandas_betas(x, Y, window):
    import pandas as pd

    market, returns = pd.Series(x), pd.DataFrame(Y)

    def run():
        return (
            returns.rolling(window).cov(market).div(market.rolling(window).var(), axis=0).iloc[-1]
        )

    return run


def residuals_by_group(X, Y, bounds):
    """The groups' rows are consecutive."""

    def run():
        out = np.empty_like(Y)
        for rows in (slice(*ends) for ends in pairwise(bounds)):
            A = design[rows]
            np.matmul(A, np.linalg.solve(A.T @ A, A.T @ Y[rows]), out=out[rows])
            np.subtract(Y[rows], out[rows], out=out[rows])
        return out[-1]

    design = with_ones(X)
    return run


def scan_in_blocks(G, y, covariates):
    def run():
        Q = np.linalg.qr(with_ones(covariates))[0]
        residuals, errors = y - Q @ (Q.T @ y), []
        shared = np.column_stack([Q, residuals]).T
        for start in range(0, G.shape[1], 256):
            block = G[:, start : start + 256].astype(float)
            products = shared @ block
            left = np.einsum("ij,ij->j", block, block) - np.sum(products[:-1] ** 2, axis=0)
            rss = residuals @ residuals - products[-1] ** 2 / left
            errors.append(np.sqrt(rss / (len(y) - len(shared)) / left))
        return np.concatenate(errors)

    return run
