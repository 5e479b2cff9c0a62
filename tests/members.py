"""Comparing the members of many fits with single fits of their rows."""

import exact
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tallfit

quietly = pytest.mark.filterwarnings("ignore::tallfit.RankWarning")


def roughened(problem, seed):
    """With gaps, and a stretch where a column is constant."""
    rng = np.random.default_rng(seed)
    X, y, n = problem.X.copy(), problem.y.copy(), len(problem.y)
    y[rng.random(n) < 0.1] = X[rng.random(n) < 0.03, 0] = np.nan
    start = rng.integers(n)
    X[start : start + n // 4, -1] = problem.X[start, -1]
    return rng, X, y, {"intercept": problem.intercept, "missing": "drop"}


class _OfTarget:
    def __init__(self, fits, target):
        self.fits, self.target = fits, target

    def __getattr__(self, name):
        return getattr(self.fits, name)[..., self.target]


def assert_member_equals_fit(fits, member, X, y, weights, rows, options, target=None):
    fits = fits if target is None else _OfTarget(fits, target)
    weights = np.ones(len(y)) if weights is None else weights
    rows = rows[np.isfinite(X[rows]).all(axis=1) & np.isfinite(y[rows]) & (weights[rows] > 0)]
    assert fits.nobs[member] == len(rows)
    if not len(rows):
        assert np.isnan([*fits.coef[member], fits.rss[member], fits.r2[member]]).all()
        return
    fit = tallfit.fit(X[rows], y[rows], weights=weights[rows], **options)
    if not fit.rank:
        assert fits.aliased[member].all()
        return
    if fit.cond > 1e11:  # so near the threshold of rank, either verdict on a column is right
        assert abs(fits.rank[member] - fit.rank) <= 1
        return
    assert_array_equal(fits.aliased[member], fit.aliased)
    assert (fits.rank[member], fits.df_resid[member]) == (fit.rank, fit.df_resid)
    kept = ~fit.aliased
    truth = exact.solve(
        X[rows][:, kept[options["intercept"] :]], y[rows], weights[rows], options["intercept"]
    )
    exact.assert_promise(
        fits.coef[member, kept], fits.stderr[member, kept], fits.sigma[member], truth
    )
    assert_allclose(fits.r2[member], fit.r2, atol=1e-6)


RESULTS = [
    "coef",
    "stderr",
    "tvalues",
    "pvalues",
    "r2",
    "adj_r2",
    "sigma",
    "rss",
    "nobs",
    "df_resid",
]


def assert_results_alike(fits, place, fit, rtol=1e-9, names=RESULTS):
    """`place` is the member's number, and any target's."""
    member, *target = np.atleast_1d(place)
    for name in names:
        ours = getattr(fits, name)[(member, ..., *target)]
        assert_allclose(ours, getattr(fit, name), rtol, 1e-13, err_msg=name)
    assert_allclose(fits.conf_int(0.9)[(member, ..., *target)], fit.conf_int(0.9), rtol, 1e-12)


def assert_fits_alike(a, b, rtol=1e-10):
    assert a.names == b.names
    for name in RESULTS:
        assert_allclose(getattr(a, name), getattr(b, name), rtol, 1e-13, err_msg=name)
