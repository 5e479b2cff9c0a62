"""The kernels through the public calls, at sizes on both sides of every tile and panel edge.

test_vector_widths.py runs this file again for each vector width, and with bounds checks.
"""

import ctypes
import mmap
import os
import sys

import exact
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import conditioned, ordinary, with_ones

import tallfit
from tallfit._engine.data.block import Block
from tallfit._engine.passes.row_checks import check_rows
from tallfit._jit import Arrays, Floats, W, kernel

SHAPES = [
    (1, 1),
    (7, 2),
    (8, 3),
    (9, 4),
    (33, 5),
    (255, 6),
    (257, 7),
    (513, 8),
    (1030, 13),
    (2100, 31),
    (1300, 127),
]


def test_the_vector_width_is_the_one_asked_for():
    assert int(os.environ.get("EXPECTED_WIDTH", W)) == W in (2, 4, 8)


@kernel
def _last_word(buffer: Floats, size: int) -> float:
    return buffer[size - 1]


@kernel
def _count(arrays: Arrays) -> int:
    return arrays.size


def test_only_arrays_of_real_numbers_reach_a_kernel():
    assert _count((np.ones(3, "i2"), np.ones((3, 2)).view(np.memmap))) == 2
    for wrong in (
        [np.ones(3)],
        ((1, 2),),
        (np.ones(3, object),),
        (np.ones(3, "f2"),),
        (np.ones(()),),
    ):
        with pytest.raises(TypeError):
            _count(wrong)


def test_buffers_are_checked():
    assert _last_word(np.arange(6.0).reshape(2, 3), 6) == 5
    for wrong in (np.arange(6), np.arange(6.0)[::2], None, (1.0, 2.0), [1.0]):
        with pytest.raises(TypeError):
            _last_word(wrong, 1)
    if os.environ.get("NUMBA_BOUNDSCHECK") == "1":
        with pytest.raises(IndexError):
            _last_word(np.arange(6.0), 7)


@pytest.mark.parametrize(("n", "p"), SHAPES)
@pytest.mark.parametrize(
    ("order", "m", "weighted"), [("C", 1, False), ("F", 1, True), ("C", 7, True), ("F", 123, False)]
)
def test_gram(rng, method, n, p, order, m, weighted):
    X, Y = (np.asarray(rng.normal(size=(n, columns)) + 1, order=order) for columns in (p, m))
    w = rng.uniform(0, 2, n) if weighted else np.ones(n)
    sums = tallfit.Accumulator(method=method).update(X, Y, w if weighted else None)
    A, tolerance = with_ones(X), 1e-14 * n
    assert_allclose(sums.xtx, A.T * w @ A, atol=tolerance, rtol=1e-14)
    assert_allclose(sums.xty, A.T * w @ Y, atol=tolerance, rtol=1e-14)
    assert_allclose(sums.yty, w @ Y**2, rtol=1e-13)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("cond", "offset", "noise"), [(1e9, 0, 1), (1, 1e9, 1), (1, 5, 1e-7), (8, 0, 1)]
)
def test_accuracy(rng, exact_method, weighted, cond, offset, noise):
    X = conditioned(rng, 2500, 6, cond) + offset
    y = X.sum(axis=1) + noise * rng.normal(size=2500)
    w = rng.uniform(0, 2, 2500) if weighted else None
    exact.assert_fit_keeps_promise(
        tallfit.fit(X, y, weights=w, method=exact_method), exact.solve(X, y, w)
    )


@pytest.mark.parametrize(("n", "p"), SHAPES[2:])
@pytest.mark.parametrize("intercept", [True, False])
def test_solve_and_leverage(rng, n, p, intercept):
    X, Y = rng.normal(size=(n, p)), rng.normal(size=(n, 6))
    fit, A = tallfit.fit(X, Y, intercept=intercept), with_ones(X) if intercept else X
    coef = np.linalg.lstsq(A, Y, rcond=None)[0]
    assert_allclose(fit.coef, coef, atol=1e-12)
    assert_allclose(fit.residuals(), Y - A @ coef, atol=1e-12)
    assert_allclose(fit.predict(X), A @ coef, atol=1e-12)
    assert_allclose(fit.leverage(), np.sum(np.linalg.qr(A)[0] ** 2, axis=1), atol=1e-13)
    assert_allclose(fit.project(Y), A @ coef, atol=1e-12)


@pytest.mark.parametrize(("n", "p"), [*SHAPES, (3, 9), (40_000, 6), (700, 300)])
def test_householder(rng, n, p):
    X = rng.normal(size=(n, p))
    (Q, R), (their_Q, their_R) = tallfit.qr(X), np.linalg.qr(X)
    signs = np.sign(np.diag(their_R))
    assert_allclose(R, their_R * signs[:, None], atol=1e-11)
    assert_allclose(Q, their_Q * signs, atol=1e-12)


@pytest.mark.parametrize("p", [1, 6, 26])
def test_stacked_merge_and_solve(rng, p):
    X, y = ordinary(rng, 700, p)
    windows, groups = tallfit.fit_rolling(X, y, 150), tallfit.fit_groups(X, y, np.arange(700) % 11)
    for row in (149, 150, 333, 699):
        assert_allclose(
            windows.coef[row],
            np.linalg.lstsq(with_ones(X)[row - 149 : row + 1], y[row - 149 : row + 1], rcond=None)[
                0
            ],
        )
    for g in range(11):
        assert_allclose(
            groups.coef[g], np.linalg.lstsq(with_ones(X)[g::11], y[g::11], rcond=None)[0]
        )


@pytest.mark.parametrize("order", ["C", "F"])
def test_more_targets_with_gaps_than_one_tile(rng, order):
    X, Y = rng.normal(size=(301, 2)), np.asarray(rng.normal(size=(301, 277)), order=order)
    Y[rng.random(Y.shape) < 0.05] = np.nan
    fits = tallfit.fit_each(X, Y)
    for coef, y in zip(fits.coef, Y.T, strict=True):
        assert_allclose(
            coef, np.linalg.lstsq(with_ones(X)[y == y], y[y == y], rcond=None)[0], atol=1e-13
        )


def test_the_checksum_ignores_layout_and_chunking(rng):
    X, y = ordinary(rng, 1003, 7)
    chunks = [(X, y)]
    fit = tallfit.fit_chunks(chunks)
    expected = fit.residuals()
    chunks[:] = [(np.asfortranarray(X[:5]), y[:5]), (X[5:].astype(">f8"), y[5:])]
    assert_array_equal(fit.residuals(), expected)


@pytest.mark.parametrize("value", [1.0, 2.0, -3.0, 0.1])
def test_the_checksum_tells_which_column_a_value_is_in(value):
    rows = map(Block.of_matrix, value * np.eye(600)[:, None] + 0.0)
    assert len({check_rows(row, False, 1).tally for row in rows}) == 600


def at_the_edge(values, side, order):
    """A copy whose first or last byte touches a page that may not be read."""
    size = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
    for page in (0, mmap.PAGESIZE + size):
        assert (
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + page), mmap.PAGESIZE, 0)
            == 0
        )
    offset = mmap.PAGESIZE + (size - values.nbytes if side == "end" else 0)
    copy = np.ndarray(values.shape, values.dtype, memory, offset, order=order)
    copy[...] = values
    return copy


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
def test_nothing_is_read_outside_the_input(rng, side, order, dtype):
    for n, p in [(23, 1), (25, 2), (31, 3), (40, 5), (257, 7), (1029, 9)]:
        values = [rng.integers(1, 200, shape).astype(dtype) for shape in [(n, p), n, n]]
        X, y, w = (at_the_edge(each, side, order) for each in values)
        expected = tallfit.fit(*values[:2], weights=values[2])
        for method in ("auto", "qr"):
            assert_allclose(
                tallfit.fit(X[::-1], y[::-1], weights=w[::-1], method=method).coef,
                expected.coef,
                rtol=1e-8,
            )
        fit = tallfit.fit(X, y, weights=w)
        assert_array_equal(fit.influence().cooks, expected.influence().cooks)
        assert_array_equal(tallfit.qr(X)[0], tallfit.qr(values[0])[0])
        assert_allclose(
            tallfit.fit_rolling(X, y, None, weights=w).coef[-1], expected.coef, rtol=1e-8
        )
        assert np.isfinite(tallfit.fit_groups(X, y, np.arange(n) % 2).residuals()).all()
