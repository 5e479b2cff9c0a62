"""Seeded inputs. `scale` is 1 at full size, and small when only checking that the code runs."""

import numpy as np

TALL_VALUES = 40_000_000  # 320 MB


def rows(full, scale, least=300):
    return max(int(full * scale), min(least, full))


def regression(n, p, cond=1.0, r2=0.9, seed=0):
    """X in C order with this condition number, and y with this R² and no intercept."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    if cond > 1:
        rotation = np.linalg.qr(rng.standard_normal((p, p)))[0]
        X = X @ (np.geomspace(1, 1 / cond, p)[:, None] * rotation)
    signal = X @ rng.uniform(0.5, 1.5, p)
    return X, signal + signal.std() * np.sqrt(1 / r2 - 1) * rng.standard_normal(n)


def tall(p, scale, **options):
    n = 100_000 if p == 400 else TALL_VALUES // (p + 1)
    return regression(rows(n, scale, 4 * p + 300), p, **options)


def columns(X, **others):
    return {f"x{j + 1}": np.ascontiguousarray(X[:, j]) for j in range(X.shape[1])} | others


def formula(p):
    return "y ~ " + " + ".join(f"x{j + 1}" for j in range(p))


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def labels(n, count, seed=1):
    """Shuffled, with equally many rows for each."""
    return np.random.default_rng(seed).permutation(n) % count


def million(scale, p=20):
    return regression(rows(1_000_000, scale, 1000), p)


def polars_table(X, y, **others):
    import polars as pl

    return pl.DataFrame(columns(X, y=y, **others)), list(columns(X[:0]))
