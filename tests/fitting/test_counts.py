"""A row that is counted c times equals c copies of it."""

import json
import pickle
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import SMALL_WEIGHTS, SMALL_X, SMALL_Y, seeds
from results_alike import assert_close

import tallfit
from tallfit import Accumulator, FormulaError, InputError, MissingValueError

FIGURES = ("coef", "stderr", "tvalues", "pvalues", "cov", "sigma", "rss", "r2", "r2_within")
FIGURES += ("adj_r2", "fvalue", "f_pvalue", "loglik", "aic", "bic")
WHOLE_NUMBERS = ("nobs", "n_dropped", "n_singletons", "df_resid", "df_absorbed", "rank")


def sample(rng, n=90, gaps=True):
    data = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 9, n),
            "g": rng.choice(list("abc"), n),
            "firm": rng.integers(0, n // 3, n),
            "year": rng.integers(0, 5, n),
            "w": rng.uniform(0.5, 2, n) * (np.arange(n) % 11 > 0),
            "c": rng.choice([0, 1, 1, 1, 2, 3, 7], n),
        }
    )
    data["y"] = data.x + np.sqrt(data.z) + rng.normal(size=n)
    if gaps:
        data.loc[rng.choice(n, 4), "x"] = data.loc[rng.choice(n, 4), "y"] = np.nan
    return data


def repeated(data):
    return data.loc[data.index.repeat(data.c)].reset_index(drop=True)


def assert_same_figures(fit, truth, tolerance=1e-9):
    assert fit.names == truth.names
    for name in WHOLE_NUMBERS:
        assert getattr(fit, name) == getattr(truth, name), name
    for name in FIGURES:
        assert_allclose(getattr(fit, name), getattr(truth, name), tolerance, 1e-12, err_msg=name)


def assert_same_by_row(fit, truth, counts, kinds=("HC0", "HC1", "HC2", "HC3"), tolerance=1e-8):
    for kind in kinds:
        assert_close(fit.robust(kind).stderr, truth.robust(kind).stderr, tolerance)
    for read in (type(fit).fitted, type(fit).residuals):
        assert_close(read(fit).repeat(counts, axis=0), read(truth), tolerance)
    if "HC3" in kinds:
        own, other = fit.influence(), truth.influence()
        for name in ("leverage", "standardized", "studentized", "cooks", "dffits", "dfbetas"):
            values = getattr(own, name).repeat(counts, axis=0)
            assert_close(values, getattr(other, name), tolerance)
        assert_allclose(own.press, other.press, tolerance)


def test_known_values(method):
    fit = tallfit.fit(SMALL_X, SMALL_Y, counts=SMALL_WEIGHTS, method=method)
    assert_allclose(fit.coef, [0.09939394, 0.94333333], atol=5e-9)
    assert_allclose(fit.stderr, [0.14556274, 0.03363667], atol=5e-9)
    assert_allclose(fit.robust("HC3").stderr, [0.14324437, 0.03454799], atol=5e-9)
    assert fit.nobs == 11
    assert "11 observations in 5 rows" in fit.summary()
    assert "weighted" not in fit.summary()


@given(
    seeds,
    st.sampled_from(
        [
            "y ~ x + z",
            "y ~ 0 + x * g",
            "y + z ~ x + g",
            "y ~ scale(x) + poly(z, 3) + offset(z)",
            "y ~ bs(z, df=6) + center(x)",
            "y ~ cr(z, df=4, constraints='center') + cc(x, df=3, constraints='center')",
            "y ~ I(x - x.mean()) + I(z > z.median())",
        ]
    ),
    st.sampled_from([None, "w"]),
    st.sampled_from(["auto", "compensated", "qr", "cholesky"]),
    st.sampled_from([int, float, np.uint8]),
)
def test_counts_equal_repeated_rows(seed, formula, weights, method, dtype):
    data = sample(np.random.default_rng(seed))
    long, counts = repeated(data), data.c.to_numpy()
    fit = tallfit.lm(formula, data, weights=weights, counts=data.c.astype(dtype), method=method)
    truth = tallfit.lm(formula, long, weights=weights, method=method)
    assert_same_figures(fit, truth)
    assert_same_by_row(fit, truth, counts)
    for groups in ("firm", ("firm", "year")):
        own, other = (each.robust("cluster", groups=groups) for each in (fit, truth))
        assert_close(own.cov, other.cov, 1e-8)
    assert_close(fit.anova().fvalue, truth.anova().fvalue, 1e-8)
    assert_close(fit.project(data.year).repeat(counts), truth.project(long.year), 1e-8)
    own, other = (each.predict_interval(long, weights=2.0) for each in (fit, truth))
    assert_close(own.upper, other.upper, 1e-8)


@given(seeds, st.sampled_from(["firm", "firm + year"]), st.sampled_from([None, "w"]))
def test_absorbed_effects_and_their_singletons(seed, effects, weights):
    data = sample(np.random.default_rng(seed))
    formula = f"y ~ x + g | {effects}"
    fit = tallfit.lm(formula, data, weights=weights, counts="c")
    truth = tallfit.lm(formula, repeated(data), weights=weights)
    assert_same_figures(fit, truth, 1e-6)
    kinds = ("HC1", "HC3") if effects == "firm" else ("HC1",)
    assert_same_by_row(fit, truth, data.c, kinds, 1e-6)
    own, other = (each.robust("cluster", groups="firm") for each in (fit, truth))
    assert_close(own.stderr, other.stderr, 1e-6)


def test_a_row_of_two_copies_is_no_singleton():
    firm, counts = [0, 0, 0, 0, 1, 2], [1, 1, 1, 1, 2, 1]
    fit = tallfit.fit(SMALL_X, SMALL_Y, counts=counts, absorb=firm)
    assert (fit.nobs, fit.n_singletons, fit.df_absorbed) == (6, 1, 2)


@pytest.mark.parametrize("n", [3000, 400_000])
def test_coded_factors_and_sparse_matrices(rng, n):
    data = sample(rng, n).assign(firm=rng.integers(0, 70, n))
    long, formula = repeated(data), "y ~ x + C(firm) + offset(z)"
    fit, truth = (
        tallfit.lm(formula, data, weights="w", counts="c"),
        tallfit.lm(formula, long, weights="w"),
    )
    assert_same_figures(fit, truth, 1e-8)
    assert_close(fit.fitted().repeat(data.c), truth.fitted(), 1e-9)
    assert_close(fit.predict(data), data.z + fit.predict(data.assign(z=0.0)), 1e-12)
    for options in ({"kind": "HC3"}, {"kind": "cluster", "groups": "year"}):
        assert_close(fit.robust(**options).stderr, truth.robust(**options).stderr, 1e-7)
    X = scipy.sparse.random(n, 40, 0.05, "csr", random_state=1)
    fit = tallfit.fit(X, data.z, counts=data.c)
    truth = tallfit.fit(X[np.arange(n).repeat(data.c)], long.z)
    assert_same_figures(fit, truth, 1e-8)
    assert_close(fit.robust().stderr, truth.robust().stderr, 1e-8)


def test_every_way_of_holding_the_rows(rng, tmp_path):
    data = sample(rng, 500)
    long = repeated(data)
    X, y, w, c = (
        data[["x", "z"]].to_numpy(),
        data.y.to_numpy(),
        data.w.to_numpy(),
        data.c.to_numpy(),
    )
    truth = tallfit.fit(long[["x", "z"]].to_numpy(), long.y, weights=long.w, missing="drop")
    chunks = [(X[at], y[at], w[at], c[at]) for at in np.array_split(np.arange(500), 7)]
    accumulator = Accumulator(missing="drop")
    for row in zip(*chunks[0], strict=True):
        accumulator.update(*row)
    accumulator.save(tmp_path / "state")
    later = Accumulator(missing="drop")
    for chunk in chunks[1:]:
        later.update(*chunk[:3], counts=chunk[3])
    merged = Accumulator.load(tmp_path / "state") + pickle.loads(pickle.dumps(later))
    assert merged.nobs == truth.nobs
    for fit in (
        tallfit.fit_chunks(chunks, missing="drop"),
        merged.fit().on(X, y, w, counts=c),
        merged.fit().on(chunks),
        tallfit.fit(
            da.from_array(X, 90), y, weights=w, counts=da.from_array(c, 70), missing="drop"
        ),
    ):
        assert_same_figures(fit, truth)
        assert_same_by_row(fit, truth, c)
    with pytest.raises(tallfit.DataChangedError, match="counts"):
        merged.fit().on(X, y, w * c)

    formula = "y ~ scale(x) + g"
    truth = tallfit.lm(formula, long)
    for held in (dd.from_pandas(data, 3), [data[:100], data[100:]]):
        fit = tallfit.lm(formula, held, counts="c")
        assert_same_figures(fit, truth)
        assert_same_by_row(pickle.loads(pickle.dumps(fit)).on(data), truth, c)


@pytest.mark.parametrize("formula", ["y ~ x + offset(z)", "y + z ~ x"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("parts", [1, 3])
def test_groups(rng, formula, weights, parts):
    data = sample(rng, 600)
    held = data if parts == 1 else [data[:100], data[100:350], data[350:]]
    fits = tallfit.lm_groups(formula, held, "g", weights=weights, counts="c")
    truth = tallfit.lm_groups(formula, repeated(data), "g", weights=weights)
    for name in ("coef", "stderr", "pvalues", "sigma", "adj_r2", "nobs", "df_resid"):
        assert_allclose(getattr(fits, name), getattr(truth, name), 1e-9, err_msg=name)
    for options in ({"kind": "HC1"}, {"kind": "HC3"}, {"kind": "cluster", "groups": "year"}):
        assert_allclose(fits.robust(**options).stderr, truth.robust(**options).stderr, 1e-8)
    assert_close(fits.fitted().repeat(data.c, axis=0), truth.fitted(), 1e-10)
    target = None if len(fits.targets) == 1 else "y"
    assert_same_figures(fits.member("b", target), truth.member("b", target))
    with pytest.raises(InputError, match="counts"):
        fits.robust("HAC", lags=1)


def test_groups_of_arrays(rng):
    data = sample(rng, 600, gaps=False).query("c > 0")
    fits, long = tallfit.fit_groups(data.x, data.y, data.g, counts=data.c), repeated(data)
    assert_allclose(fits.stderr, tallfit.fit_groups(long.x, long.y, long.g).stderr, 1e-10)


def test_as_many_rows_as_coefficients_leave_no_residual():
    fit = tallfit.fit([0, 1], [1, 3], counts=[5, 5])
    assert (fit.nobs, fit.df_resid, fit.sigma) == (10, 8, 0)


def test_copies_by_the_trillion_take_no_memory():
    data = {"x": SMALL_X, "y": SMALL_Y, "c": np.full(6, 10**12)}
    fit = tallfit.lm("y ~ bs(x, df=4)", data, counts="c")
    assert (fit.nobs, fit.df_resid) == (6 * 10**12, 6 * 10**12 - 5)
    with pytest.raises(FormulaError, match="center or scale"):
        tallfit.lm("y ~ I(x - x.mean())", data, counts="c")


def test_a_dot_leaves_the_counts_out_and_a_level_with_no_copies_goes(rng):
    data = sample(rng)[["y", "x", "g", "c"]]
    data.loc[data.g == "a", "c"] = 0
    assert tallfit.lm("y ~ .", data, counts="c").names == ["Intercept", "x", "g[T.c]"]


def test_nested_fits(rng):
    data = sample(rng, gaps=False)
    for small, large in [("y ~ I(x + z)", "y ~ x + z"), ("y ~ x | g", "y ~ x | g + year")]:
        own = tallfit.anova(*(tallfit.lm(each, data, counts="c") for each in (small, large)))
        truth = tallfit.anova(*(tallfit.lm(each, repeated(data)) for each in (small, large)))
        assert own.df == truth.df
        assert_allclose(own.statistic, truth.statistic, 1e-7)


@pytest.mark.parametrize("bad", [-1, 0.5, np.inf, 1e17, 2**62])
@pytest.mark.parametrize("weights", [None, [1, 1, 1, 0, 1, 1]])
def test_a_bad_count_is_named(bad, weights):
    counts = np.array([1, 2, 3, bad, 1, 1])
    data = {"x": SMALL_X, "y": SMALL_Y, "g": np.zeros(6)}
    options = {"weights": weights, "counts": counts}
    for call in (
        lambda: tallfit.fit(SMALL_X, SMALL_Y, **options),
        lambda: tallfit.fit(scipy.sparse.csr_array(SMALL_X[:, None]), SMALL_Y, **options),
        lambda: tallfit.fit_groups(SMALL_X, SMALL_Y, data["g"], **options),
        lambda: tallfit.lm("y ~ x | g", data, **options),
        lambda: tallfit.lm("y ~ bs(x, df=4)", data, **options),
    ):
        with pytest.raises(InputError, match=r"counts has the value .* in row 3.*whole"):
            call()


def test_a_missing_count_is_one_missing_row():
    counts = [1, 2, None, 4, 1, 3]
    with pytest.raises(MissingValueError, match=r"counts has a missing value.*row 2"):
        tallfit.fit(SMALL_X, SMALL_Y, counts=counts)
    fit = tallfit.fit(SMALL_X, SMALL_Y, counts=counts, missing="drop")
    assert (fit.nobs, fit.n_dropped) == (11, 1)
    with pytest.raises(InputError, match="negative value, -2,"):
        tallfit.fit(SMALL_X, SMALL_Y, counts=[3] * 6, weights=[1, 1, -2, 1, 1, 1])


def test_what_needs_the_order_of_the_copies_is_refused(rng):
    data = sample(rng)
    fit = tallfit.lm("y ~ x", data, counts="c")
    for options in ({}, {"times": "year"}):
        with pytest.raises(InputError, match="counts"):
            fit.robust("HAC", lags=1, **options)
    with pytest.raises(FormulaError, match="counts"):
        tallfit.lm("y ~ z.rank()", data, counts="c")


def test_only_copies_need_version_2_of_the_file(tmp_path):
    def version(accumulator):
        accumulator.save(tmp_path / "state.npz")
        with np.load(tmp_path / "state.npz") as members:
            return json.loads(members["header"].tobytes())["version"]

    assert version(Accumulator().update(SMALL_X, SMALL_Y, SMALL_WEIGHTS)) == 1
    assert version(Accumulator().update(SMALL_X, SMALL_Y, counts=SMALL_WEIGHTS)) == 2
    saved = Accumulator.load(Path(__file__).parents[1] / "fixtures" / "state_v2.npz")
    assert (saved.nobs, saved.fit().n_dropped) == (11, 5)
    assert_allclose(saved.fit().stderr, [0.14556274, 0.03363667], atol=5e-9)
    assert_array_equal(saved.update(np.ones(1), 1.0).nobs, 12)
