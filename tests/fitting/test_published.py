"""Results that others have published: NIST's certified values, and R 4.2's.

nist/         the linear regressions of NIST's Statistical Reference Datasets
saratoga.csv  houses collected by Candice Corvetti, from the R package mosaicData
prostate.csv  Stamey et al. (1989), from the R package ElemStatLearn
petersen.csv  the simulated panel of Petersen (2009), from the R package sandwich
"""

import json

import exact
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tallfit

# The digits that survive rounding NIST's decimal data to float64, where that is below 14.
NIST_DIGITS = {"Filip": 7.5, "Wampler2": 13, "Pontius": 13.3, "Norris": 13.8}
NIST = [*NIST_DIGITS, "Longley", "NoInt1", "NoInt2", "Wampler1", "Wampler3", "Wampler4", "Wampler5"]


def nist(reference_data, name):
    certified = json.loads((reference_data / "nist" / "certified.json").read_text())[name]
    data = np.loadtxt(reference_data / "nist" / f"{name}.csv", delimiter=",", skiprows=1)
    powers = range(1, (certified["degree"] or 0) + 1)
    # Python's powers, as NumPy's are not correctly rounded in every release.
    X = np.array([[x**n for n in powers] for x in data[:, 1].tolist()]) if powers else data[:, 1:]
    return X, data[:, 0], certified


@pytest.mark.parametrize("name", NIST)
def test_nist(reference_data, name, exact_method):
    X, y, certified = nist(reference_data, name)
    fit = tallfit.fit(X, y, intercept=certified["intercept"], method=exact_method)
    tolerance = 10.0 ** -NIST_DIGITS.get(name, 14)
    assert not fit.aliased.any()
    assert_allclose(fit.coef, np.array(certified["coef"], float), rtol=tolerance)
    assert fit.r2 == pytest.approx(float(certified["r2"]), rel=tolerance)
    if float(certified["sigma"]):
        assert fit.sigma == pytest.approx(float(certified["sigma"]), rel=2 * tolerance)
        assert_allclose(fit.stderr, np.array(certified["stderr"], float), rtol=2 * tolerance)
    else:
        assert "Essentially perfect" in fit.summary()
    exact.assert_fit_keeps_promise(fit, exact.solve(X, y, intercept=certified["intercept"]))


@pytest.mark.parametrize("name", NIST)
def test_nist_by_householder(reference_data, name):
    X, y, certified = nist(reference_data, name)
    fit = tallfit.fit(X, y, intercept=certified["intercept"], method="qr")
    assert_allclose(fit.coef, np.array(certified["coef"], float), rtol=1e-5)


def test_saratoga(saratoga, method):
    fit = tallfit.fit(saratoga.livingArea.to_numpy(), saratoga.price.to_numpy(), method=method)
    assert_allclose(fit.coef, [13439.394, 113.12254], rtol=1e-7)
    assert_allclose(fit.stderr, [4992.353, 2.682341], rtol=2e-7)
    assert_allclose(
        [fit.sigma, fit.r2, fit.adj_r2, fit.fvalue],
        [69104.56, 0.5074998, 0.5072145, 1778.567],
        rtol=3e-7,
    )
    influence = fit.influence()
    assert (influence.leverage.argmax(), influence.cooks.argmax()) == (313, 1201)
    assert_allclose(
        [influence.leverage.max(), influence.cooks.max()], [0.01875185, 0.08277573], rtol=3e-7
    )
    interval = fit.predict_interval([2000])
    assert_allclose([interval.lower[0], interval.upper[0]], [104101.65, 375267.31], atol=0.005)


def test_saratoga_formula(saratoga, table, method):
    fit = tallfit.lm(
        "price ~ livingArea * centralAir + heating", table(saratoga.to_dict("list")), method=method
    )
    coef = dict(zip(fit.names, fit.coef, strict=True))
    assert fit.r2 == pytest.approx(0.5459165, abs=5e-8)
    assert coef["heating[T.hot air]"] == pytest.approx(14747.990, abs=5e-4)
    assert coef["livingArea:centralAir[T.Yes]"] == pytest.approx(45.555618, abs=5e-7)


def test_prostate(reference_data, table, method):
    data = pd.read_csv(reference_data / "prostate.csv")
    formula = "lpsa ~ " + " + ".join(f"scale({name})" for name in data.columns[:8])
    fit = tallfit.lm(formula, table(data.to_dict("list")), weights="train", method=method)
    assert fit.nobs == 67
    assert_allclose(fit.coef[:2], [2.464933, 0.679528], atol=5e-7)


def test_petersen(reference_data, method):
    data = pd.read_csv(reference_data / "petersen.csv")
    fit = tallfit.fit(data.x, data.y, method=method)
    fits = [
        fit,
        fit.robust("HC1"),
        fit.robust("HC3"),
        *(
            fit.robust("cluster", groups=groups)
            for groups in (data.firm, data.year, (data.firm, data.year))
        ),
        fit.robust("HAC", lags=4),
    ]
    expected = [0.02858329, 0.02839516, 0.02841210, 0.05059573, 0.03338891, 0.05355802, 0.03778300]
    assert_allclose([each.stderr[1] for each in fits], expected, atol=5e-9)


def test_petersen_with_absorbed_effects(reference_data, method):
    """As in fixest 0.14, with each term of two-way clusters given its own count."""
    data = pd.read_csv(reference_data / "petersen.csv")
    one, two = (
        tallfit.lm(f"y ~ x | {each}", data, method=method) for each in ("firm", "firm + year")
    )
    cases = [
        (one, 0.02970149),
        (one.robust("cluster", groups="firm"), 0.03014499),
        (one.robust("cluster", groups="year"), 0.02812470),
        (two, 0.02976620),
        (two.robust("HC1"), 0.02959773),
        (two.robust("cluster", groups="firm"), 0.03022044),
        (two.robust("cluster", groups=["firm", "year"]), 0.02947619),
        (two.robust("HAC", lags=2, times="year"), 0.01797914),
        (two.robust("HAC", lags=2, times="year", groups="firm"), 0.03163109),
    ]
    assert_allclose([fit.stderr[0] for fit, _ in cases], [each for _, each in cases], atol=5e-9)
    figures = [*one.coef, *two.coef, two.r2, two.r2_within, two.df_resid]
    assert_allclose(figures, [0.96987487, 0.97004926, 0.65062082, 0.19128822, 4490], 0, 5e-9)
