"""Comparing two fits of one model in all that reads their rows."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


def assert_close(actual, expected, tolerance):
    assert_allclose(actual, expected, tolerance, tolerance * np.nanmax(np.abs(expected)))


def assert_results_alike(fit, other, tolerance=1e-8):
    assert (fit.nobs, fit.n_dropped) == (other.nobs, other.n_dropped)
    assert_array_equal(fit.aliased, other.aliased)
    assert_allclose(fit.stderr, other.stderr, 1e-11)
    assert_close(fit.tvalues, other.tvalues, 1e-10)
    for read in (type(fit).fitted, type(fit).residuals, type(fit).leverage):
        assert_close(read(fit), read(other), tolerance)
    rows = np.arange(len(fit.leverage()))
    for options in (
        {"kind": "HC0"},
        {"kind": "HC3"},
        {"kind": "cluster", "groups": rows % 41},
        {"kind": "HAC", "lags": 2},
    ):
        assert_allclose(fit.robust(**options).stderr, other.robust(**options).stderr, tolerance)
    for name in ("cooks", "dfbetas"):
        assert_close(getattr(fit.influence(), name), getattr(other.influence(), name), tolerance)
