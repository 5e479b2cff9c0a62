"""Panels for tests, and their fits with a dummy for each level."""

import warnings
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st
from problems import seeds
from scipy.sparse.linalg import splu

import tallfit


class Panel(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    effects: tuple

    def fit(self, **options):
        return tallfit.fit(self.X, self.y, weights=self.weights, absorb=self.effects, **options)

    def rows(self, chosen):
        weights = None if self.weights is None else self.weights[chosen]
        return Panel(
            self.X[chosen], self.y[chosen], weights, tuple(e[chosen] for e in self.effects)
        )

    def is_core(self):
        """The used rows that are left once the singletons are gone."""
        kept = np.ones(len(self.y), bool) if self.weights is None else self.weights > 0
        while True:
            counts = [np.bincount(e, kept)[e] for e in self.effects]
            alone = kept & (np.min(counts, axis=0) == 1)
            if not alone.any():
                return kept
            kept &= ~alone

    def with_dummies(self):
        """The dummies come first, so X's coefficients are the last."""
        D = np.hstack([e[:, None] == np.unique(e) for e in self.effects])
        with warnings.catch_warnings(action="ignore"):
            return tallfit.fit(np.hstack([D, self.X]), self.y, weights=self.weights)


def with_values(rng, effects, p=2, weights=None):
    n = len(effects[0])

    def column():
        return rng.normal(size=n) + sum(rng.normal(size=e.max() + 1)[e] for e in effects)

    X = np.column_stack([column() for _ in range(p)])
    return Panel(X, X @ np.arange(1.0, p + 1) + column(), weights, tuple(effects))


@st.composite
def panels(draw, counts=(1, 2, 2, 3, 4)):
    """Unbalanced, disconnected, nested and weighted, with singletons."""
    rng, n = np.random.default_rng(draw(seeds)), draw(st.integers(150, 400))
    effects = [(rng.random(n) ** 2 * draw(st.integers(2, 50))).astype(int)]
    for _ in range(draw(st.sampled_from(counts)) - 1):
        own, first = (rng.random(n) ** 2 * draw(st.integers(1, 20))).astype(int), effects[0]
        shapes = [
            own,
            own // 4 * 3 + first % 3,
            first // 3,
            np.where(own % 9 == 8, own, first // 2),
        ]
        effects.append(shapes[draw(st.integers(0, 3))])
    weights = [None, rng.uniform(0.1, 3, n), 10 ** rng.uniform(-2, 2, n) * (rng.random(n) > 0.1)]
    return with_values(
        rng, effects, draw(st.sampled_from([1, 2, 4, 9])), weights[draw(st.integers(0, 2))]
    )


def poorly_connected(rng, shape, workers=6000, years=5):
    """Workers and firms."""
    worker, year = np.divmod(np.arange(workers * years), years)
    if shape == "ring":
        firm = np.arange(len(worker)) % 1501
    elif shape == "path":
        firm = worker // 3 + (worker % 3 == 0) * (year == 0)
    elif shape == "bridge":  # two well-mixed halves, and one row between them
        firm = rng.integers(150, size=len(worker)) + 150 * (worker >= workers // 2)
        firm[0] = 299
    elif shape == "few movers":
        moves = (rng.random(len(worker)) < 0.02) | (year == 0)
        firm = rng.integers(400, size=len(worker))[
            np.maximum.accumulate(np.arange(len(worker)) * moves)
        ]
    else:  # each worker has too many firms for their clique to be formed
        worker = np.arange(len(worker)) // 20
        firm = (worker + np.arange(len(worker)) % 20) % 1400
    return worker, firm


def within_exactly(panel):
    """[X y] less their effects, by a sparse direct solve that is refined in extended precision."""
    n = len(panel.y)
    D = sp.hstack([sp.csr_array((np.ones(n), (np.arange(n), e))) for e in panel.effects], "csr")
    w = np.ones(n) if panel.weights is None else panel.weights
    gram = (D.T @ sp.diags_array(w) @ D).tocsc()
    solver = splu(
        (gram + sp.diags_array(1e-12 * gram.diagonal() + (gram.diagonal() == 0))).tocsc(),
        "MMD_AT_PLUS_A",
    )
    D, left = D.astype(np.longdouble), np.column_stack([panel.X, panel.y]).astype(np.longdouble)
    for _ in range(8):
        left -= D @ solver.solve((D.T @ (left * w[:, None])).astype(float)).astype(np.longdouble)
    return left.astype(float)
