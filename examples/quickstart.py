"""Fit four million rows, and time it beside NumPy."""

import timeit

import numpy as np

import tallfit

rng = np.random.default_rng(0)
X = rng.normal(size=(4_000_000, 10))
y = 1 + X @ np.linspace(0, 0.9, 10) + rng.normal(size=len(X))

print("The first fit after installing compiles its kernels, which takes a few seconds.\n")
print(tallfit.fit(X, y).summary())

with_ones = np.column_stack([np.ones(len(X)), X])
contenders = {
    "tallfit.fit, with standard errors": lambda: tallfit.fit(X, y).stderr,
    "NumPy's normal equations": lambda: np.linalg.solve(with_ones.T @ with_ones, with_ones.T @ y),
    "np.linalg.lstsq": lambda: np.linalg.lstsq(with_ones, y, rcond=None),
}
print()
for name, call in contenders.items():
    print(f"{name:36}{1000 * min(timeit.repeat(call, number=1, repeat=3)):7.1f} ms")
