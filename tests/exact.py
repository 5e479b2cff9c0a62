"""Least squares in exact rational arithmetic, and the accuracy promise measured against it."""

import math
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import NamedTuple

import numpy as np


def _integers(column):
    """Integers, and the Fraction that they are multiples of."""
    mantissas, exponents = np.frexp(np.asarray(column, float))
    exponents = np.where(mantissas == 0, exponents.max(), exponents)
    lowest = int(exponents.min())
    whole = np.ldexp(mantissas, 53).astype(np.int64).astype(object) << (exponents - lowest).astype(
        object
    )
    return whole, Fraction(2) ** (lowest - 53)


def gram(columns, weights=None):
    """columns' W columns, as nested lists of Fractions."""
    scaled = [_integers(column) for column in np.transpose(columns)]
    w, unit = (1, 1) if weights is None else _integers(weights)
    result = [[None] * len(scaled) for _ in scaled]
    for i, (a, a_unit) in enumerate(scaled):
        weighted = a * w
        for j, (b, b_unit) in enumerate(scaled[i:], i):
            result[i][j] = result[j][i] = weighted.dot(b) * a_unit * b_unit * unit
    return result


def root(value):
    """The square root of a Fraction that may lie outside float64's range."""
    half = (value.numerator.bit_length() - value.denominator.bit_length()) // 2
    return math.ldexp(math.sqrt(value / Fraction(4) ** half), half)


class Exact(NamedTuple):
    coef: list
    stderr: np.ndarray
    sigma: float
    norms: np.ndarray
    y_norm: float
    residual_norm: float
    cond: float
    n: int


def eliminated(rows):
    rows = np.array(rows, object)
    for i in range(len(rows)):
        if rows[i, i] == 0:
            return None
        rows[i] /= rows[i, i]
        others = np.arange(len(rows)) != i
        rows[others, i:] -= np.outer(rows[others, i], rows[i, i:])
    return rows.tolist()


def _eliminated_in_decimal(rows):
    """With 70 digits: fractions would grow too long."""
    with localcontext(prec=70):
        rows = [[Decimal(each.numerator) / each.denominator for each in row] for row in rows]
        return [[*map(Fraction, row)] for row in eliminated(rows)]


def solve(X, y, weights=None, intercept=True):
    """None if the columns are exactly dependent."""
    X = np.asarray(X, float).reshape(len(y), -1)
    columns = np.column_stack([np.ones(len(y))] * intercept + [X, y])
    k, n = columns.shape[1] - 1, len(y) if weights is None else np.count_nonzero(weights)
    G = gram(columns, weights)
    rows = [[*G[i], *(Fraction(i == j) for j in range(k))] for i in range(k)]
    rows = (eliminated if k < 60 else _eliminated_in_decimal)(rows)
    if rows is None:
        return None
    coef = [row[k] for row in rows]
    rss = G[k][k] - sum(b * g for b, g in zip(coef, G[k], strict=False))
    variance = rss / max(n - k, 1)
    norms = np.array([root(G[i][i]) for i in range(k)])
    units = np.array([Fraction(each) for each in norms])
    outer = np.outer(units, units)
    largest = [
        np.linalg.eigvalsh(matrix.astype(float))[-1]
        for matrix in (np.array(G)[:k, :k] / outer, np.array(rows)[:, k + 1 :] * outer)
    ]
    stderr = np.array([root(variance * rows[i][k + 1 + i]) for i in range(k)])
    return Exact(
        coef,
        stderr,
        root(variance),
        norms,
        root(G[k][k]),
        root(rss),
        math.sqrt(np.prod(largest)),
        n,
    )


def coefficient_error(coef, truth):
    """|D (coef - truth)| over the size that the promise measures it against."""
    errors = [
        float((Fraction(a) - b) * Fraction(d))
        for a, b, d in zip(coef, truth.coef, truth.norms, strict=True)
    ]
    size = math.hypot(*(truth.norms * np.array(truth.coef, float)))
    return math.hypot(*errors) / (
        size + math.sqrt(truth.n) * math.hypot(*(truth.norms * truth.stderr)) or 1
    )


def assert_promise(coef, stderr, sigma, truth):
    assert coefficient_error(coef, truth) <= max(1e-12, 1e-28 * truth.cond**2)
    size = truth.y_norm + np.abs(truth.norms * np.array(truth.coef, float)).sum()
    if truth.n <= len(coef):
        assert np.isnan(sigma)
    elif truth.residual_norm > 1e-14 * size:
        allowed = max(1e-12, 1e-28 * max(truth.cond, size / truth.residual_norm) ** 2)
        assert abs(sigma / truth.sigma - 1) <= allowed
        assert np.abs(stderr / truth.stderr - 1).max() <= allowed
    else:
        assert sigma * math.sqrt(truth.n - len(coef)) <= 1e-13 * size


def assert_fit_keeps_promise(fit, truth):
    assert_promise(fit.coef, fit.stderr, fit.sigma, truth)
