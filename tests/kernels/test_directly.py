"""Each main kernel, called alone, against a few lines of NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from kernels.rig import View, block_of, exact_state, gram_of, panel_matrix, view_of
from numpy.testing import assert_allclose, assert_array_equal
from problems import conditioned, with_ones

from tallfit._engine.data.state import State
from tallfit._engine.linalg.factorisation import Factorisation
from tallfit._engine.passes.threads import ALONE
from tallfit._engine.passes.workspace import open_walk
from tallfit._estimators.ols import LeastSquares
from tallfit._jit import W
from tallfit._kernels.layout.solution_layout import solution_size
from tallfit._kernels.layout.state_layout import SINGLE, row_length
from tallfit._kernels.methods import AUTO
from tallfit._kernels.products.explicit_qr import factor_rows
from tallfit._kernels.products.gram import add_strips, find_bounds
from tallfit._kernels.products.householder import reflections_words
from tallfit._kernels.products.tiles import EXACT, PLAIN
from tallfit._kernels.read.admission import blank_unused
from tallfit._kernels.read.notes import INFINITE_GRADE
from tallfit._kernels.read.pack import choose_rows, pack_rows
from tallfit._kernels.read.walk import load_tile
from tallfit._kernels.solve.blocked_rows import BlockedRows
from tallfit._kernels.solve.elimination import FROM_SCRATCH, factor
from tallfit._kernels.solve.factor_layout import workspace_rows
from tallfit._kernels.solve.substitution import substitute
from tallfit._kernels.status import OK, REFUSED, WEAK_COLUMNS, WEAK_TARGET
from tallfit._kernels.sums.judge import judge, trial_words
from tallfit._kernels.sums.merge import merge, merge_words
from tallfit._kernels.sums.pilot import find_pilot

LAYOUTS = {
    "by row": np.ascontiguousarray,
    "by column": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("rows", "p"), [(1, 3), (W + 1, 3), (100, 11)])
@pytest.mark.parametrize("picked", [False, True])
def test_pack_copies_scales_shifts_and_grades(rng, layout, rows, p, picked):
    X, y = LAYOUTS[layout](rng.normal(size=(200, p))), rng.normal(size=(200, 1))
    order = rng.permutation(200) if picked else np.arange(200)
    X[order[5 + rows // 2], 1] = np.nan
    block = block_of(X, y).reordered(order) if picked else block_of(X, y)
    walk = view_of(open_walk(block, True))
    records = walk.reader.memory, walk.panel.memory, walk.notes.memory
    scale, shift = 2.0 ** rng.integers(-3, 3, p + 1), rng.normal(size=p + 1)
    walk.reader.scale[1 : p + 2], walk.reader.shift[1 : p + 2] = scale, shift
    choose_rows(*records, 5, rows)
    pack_rows(0, rows, *records, walk.prefetcher.memory, 1, p + 2, True)
    packed = walk.panel.values.reshape(-1, walk.panel.stride)[1 : p + 2, :rows].T
    assert_array_equal(packed, np.hstack([X, y])[order[5 : 5 + rows]] * scale - shift)
    assert np.flatnonzero(walk.notes.grades[:rows] >= INFINITE_GRADE).tolist() == [rows // 2]


def test_rows_are_admitted_by_their_gaps_and_weights(rng):
    X, y, w = rng.normal(size=(37, 2)), rng.normal(size=(37, 1)), rng.random(37)
    X[3, 0], X[20, 1], w[[20, 36]] = np.nan, np.inf, 0
    used, block = ~np.isin(np.arange(37), [3, 20, 36]), block_of(X, y, w)
    walk = view_of(open_walk(block, True))
    assert load_tile(walk.memory, 0, 37, 0) == OK
    blank_unused(walk.panel.memory, walk.notes.memory)
    assert_array_equal(
        panel_matrix(walk.panel), np.where(used[:, None], with_ones(np.hstack([X, y])), 0)
    )
    assert_array_equal(walk.panel.weights[:37], w * used)
    assert (walk.notes.used, walk.notes.missing) == (34, 1)
    assert walk.notes.log_weight == pytest.approx(np.log(w[used]).sum())
    walk = view_of(open_walk(block, False))
    assert (load_tile(walk.memory, 0, 37, 0), walk.refused_row) == (REFUSED, 3)


@pytest.mark.parametrize("arithmetic", [PLAIN, EXACT])
@pytest.mark.parametrize("p", [1, 4, 17, 50])
def test_gram_tiles(rng, arithmetic, p):
    X, y = rng.integers(-999, 999, (96, p)), rng.integers(-999, 999, (96, 1))
    block = block_of(X, y)
    walk, sums = view_of(open_walk(block, True)), State.empty(block.schema, AUTO)
    load_tile(walk.memory, 0, 96, 0)
    bounds = np.empty(row_length(p + 2))
    records = walk.panel.memory, walk.prefetcher.memory
    find_bounds(0, *records, bounds)
    for band in range(2):
        add_strips(band, 30, *records, arithmetic, bounds, sums.data)
    assert_array_equal(gram_of(sums), with_ones(X).T @ with_ones(np.hstack([X, y])))


@pytest.mark.parametrize("p", [2, 7, 40, 200])
@pytest.mark.parametrize(
    ("cond", "noise", "verdict"), [(1, 1, OK), (1, 1e-3, WEAK_TARGET), (1e3, 1, WEAK_COLUMNS)]
)
def test_judge_accepts_just_what_a_cholesky_factorisation_would(rng, p, cond, noise, verdict):
    X = conditioned(rng, 1000, p, cond)
    y = X @ np.ones((p, 1)) + noise * p**0.5 * rng.normal(size=(1000, 1))
    state, A = exact_state(X, y), with_ones(np.hstack([X, y]))
    upper = np.empty(trial_words(p + 1, p + 2))
    assert not state.shift.any()
    assert judge(state.data, 2.0**-9, upper, ALONE) == verdict
    # The margin at which it turns is the least eigenvalue of the Gram matrix at unit norm.
    least = np.linalg.svd(A / np.linalg.norm(A, axis=0), compute_uv=False)[-1] ** 2
    assert judge(state.data, least * 1.01, upper, ALONE) != OK
    assert judge(state.data, least * 0.99, upper, ALONE) == OK
    judge(state.data, 0.0, upper, ALONE)
    R = np.linalg.cholesky(A.T @ A).T[:-1]
    rows = View(BlockedRows, upper).upper.reshape(p + 1, -1)[:, : p + 2]
    assert_allclose(np.triu(rows), R * np.diag(R)[:, None], atol=1e-6)
    pilot = np.empty(p + 2)
    find_pilot(state.data, np.empty_like(upper), pilot, ALONE)
    assert_allclose(pilot[:-1], np.linalg.lstsq(A[:, :-1], y[:, 0], rcond=None)[0], atol=1e-6)


@pytest.mark.parametrize(("offsets", "unit"), [((0, 0), 1), ((1e6, -3e7), 1), ((0, 5), 1e120)])
@pytest.mark.parametrize(("p", "m"), [(1, 1), (9, 12)])
def test_merge_gives_the_sums_of_all_the_rows(rng, offsets, unit, p, m):
    X, Y, w = rng.normal(size=(90, p)), rng.normal(size=(90, m)), rng.random(90)
    X[:30] += offsets[0]
    X[30:] = (X[30:] + offsets[1]) * unit
    a, b = (exact_state(X[rows], Y[rows], w[rows]) for rows in (slice(30), slice(30, 90)))
    out, spare, scratch = a.copy(), a.copy(), np.empty(merge_words(a.q))
    merge(SINGLE, out.data, a.data, b.data, spare.data, scratch)
    A = with_ones(np.hstack([X, Y]))
    sizes = np.outer(*[np.linalg.norm(A, axis=0)] * 2)[: p + 1]
    assert_allclose(gram_of(out) / sizes, (A.T * w @ A)[: p + 1] / sizes, atol=1e-15)
    assert (out.nobs, out.tally) == (90, exact_state(X, Y, w).tally)
    assert np.all(np.abs(out.mean[1:]) * np.sqrt(out.weight) <= 2 * out.scaled_spreads()[1:])


@pytest.mark.parametrize(("rows", "p"), [(3, 3), (50, 5), (700, 6), (1100, 23)])
def test_householder_folds_panels_into_numpys_triangle(rng, rows, p):
    X = rng.normal(size=(rows, p))
    block = block_of(X, X[:, :0])
    walk = open_walk(block, False, reflections_words(p + 1), forms_q=True)
    triangle, nothing = np.zeros((p + 1, row_length(p + 1))), np.empty(0)
    assert factor_rows(walk, rows, triangle, nothing, 0, nothing) == OK
    R, expected = np.triu(triangle[1:, 1 : p + 1]), np.linalg.qr(X, mode="r")
    assert_allclose(R * np.sign(np.diag(R) * np.diag(expected))[:, None], expected, atol=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("p", "m", "step"), [(3, 1, 99), (21, 10, 4), (50, 2, 16)])
def test_factor_and_substitute(rng, intercept, p, m, step):
    X, Y = rng.normal(size=(120, p)) + 2, rng.normal(size=(120, m))
    X[:, 1] = 3 * X[:, 0]
    state, k = exact_state(X, Y), p + 1
    work, out = np.empty(workspace_rows(k) * row_length(k + m)), np.empty(solution_size(k, m) + 8)
    for start in range(0, k, step):
        factor(
            SINGLE,
            state.data,
            work,
            intercept,
            0 if start else FROM_SCRATCH,
            start,
            min(start + step, k),
        )
    substitute(SINGLE, state.data, work, intercept, out)
    estimate = LeastSquares(SimpleNamespace(state=state, solution=out, intercept=intercept))
    aliased = 1 + intercept
    A = np.delete(with_ones(X) if intercept else X, aliased, axis=1)
    coef, rss, rank, _ = np.linalg.lstsq(A, Y, rcond=None)
    assert estimate.rank == rank
    assert_allclose(estimate.coef.T, np.insert(coef, aliased, np.nan, axis=0), atol=1e-12)
    assert_allclose(estimate.residual_norm**2, rss)
    assert_allclose(np.delete(estimate.unit_stderr, aliased) ** 2, np.diag(np.linalg.inv(A.T @ A)))


def test_the_views_of_a_factorisation(rng):
    X = rng.normal(size=(60, 9))
    factorisation = Factorisation(exact_state(X, X[:, :1] ** 2), True)
    R = np.linalg.qr(with_ones(X), mode="r")
    assert_allclose(factorisation.inverse_pivots, np.diag(R) ** -2.0)
    assert_allclose(
        factorisation.inverse_lower, np.linalg.inv(R / np.diag(R)[:, None]).T, atol=1e-13
    )
