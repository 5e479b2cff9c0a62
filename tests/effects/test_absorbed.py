"""An absorbed fit is the fit with a dummy for each level."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from panels import Panel, panels, with_values

import tallfit


@pytest.fixture
def panel(rng):
    effects = rng.integers(30, size=400), rng.integers(6, size=400)
    return with_values(rng, effects, 3, rng.uniform(0.5, 2, 400))


@given(panels())
def test_it_equals_the_fit_with_dummies(panel):
    core, p = panel.is_core(), panel.X.shape[1]
    used = np.ones(len(core), bool) if panel.weights is None else panel.weights > 0
    for singletons, rows in (("drop", core), ("keep", used)):
        fit, truth = panel.fit(singletons=singletons), panel.rows(rows).with_dummies()
        assert (fit.nobs, fit.n_singletons, fit.n_dropped) == (truth.nobs, (used & ~rows).sum(), 0)
        assert_allclose(fit.coef, truth.coef[-p:], rtol=1e-11)
        assert_allclose([fit.rss, fit.r2, fit.loglik], [truth.rss, truth.r2, truth.loglik], 1e-11)
        assert_allclose(fit.residuals()[rows], truth.residuals(), atol=1e-7)
        assert_allclose(fit.fitted()[rows], truth.fitted(), atol=1e-7)
        assert np.isnan(fit.residuals()[used & ~rows]).all()
        assert fit.df_absorbed >= truth.rank - p
        if len(panel.effects) <= 2:
            assert fit.df_resid == truth.df_resid
            assert_allclose(fit.stderr, truth.stderr[-p:], rtol=1e-11)
            assert_allclose([fit.adj_r2, fit.aic, fit.bic], [truth.adj_r2, truth.aic, truth.bic])
            assert_allclose(fit.fvalue, truth.wald(truth.names[-p:]).statistic)
            assert_allclose(fit.robust("HC1").stderr, truth.robust("HC1").stderr[-p:], rtol=1e-6)


@given(panels())
def test_the_effects_give_the_fitted_values_back(panel):
    fit, core = panel.fit(), panel.is_core()
    total = panel.X[core] @ fit.coef
    for number, (labels, effect) in enumerate(
        zip(panel.effects, fit.effects().values(), strict=True)
    ):
        assert_array_equal(effect.keys, np.unique(labels[core]))
        assert not number or effect.values[0] == 0
        total += effect.values[np.searchsorted(effect.keys, labels[core])]
    assert_allclose(total, fit.fitted()[core], atol=1e-9)
    assert_allclose(fit.predict(panel.X, absorb=panel.effects)[core], total, atol=1e-9)


@given(panels(counts=(1,)))
def test_with_one_effect_leverage_is_that_of_the_dummies(panel):
    panel, p = panel.rows(panel.is_core()), panel.X.shape[1]
    fit, truth = panel.fit(), panel.with_dummies()
    assert_allclose(fit.leverage(), truth.leverage())
    for kind in ("HC2", "HC3"):
        assert_allclose(fit.robust(kind).stderr, truth.robust(kind).stderr[-p:], rtol=1e-6)
    ours, theirs = fit.influence(), truth.influence()
    for name in ("studentized", "cooks", "dffits", "press"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6)
    assert_allclose(ours.dfbetas, theirs.dfbetas[:, -p:], atol=1e-8)
    (labels,), new = panel.effects, panel.X + 1
    interval = fit.predict_interval(new, weights=2.0, absorb=labels)
    rows = np.hstack([labels[:, None] == np.unique(labels), new])
    assert_allclose(interval.upper, truth.predict_interval(rows, weights=2.0).upper)


def test_every_method_and_many_targets(rng, panel, method):
    Y = panel.y[:, None] + rng.normal(size=(400, 19))
    many = panel._replace(y=Y)
    fit, truth = many.fit(method=method), many.with_dummies()
    assert_allclose(fit.coef, truth.coef[-3:])
    assert_allclose(fit.stderr, truth.stderr[-3:])
    assert_allclose(fit.r2, truth.r2)
    one, alone = fit.target(11), panel._replace(y=Y[:, 11]).fit()
    assert_allclose(one.fitted(), truth.fitted()[:, 11])
    assert_allclose(one.r2_within, alone.r2_within)
    assert_allclose(fit.effects()["effect2"].values[:, 11], alone.effects()["effect2"].values)


def test_select_pickle_and_on(panel):
    fit, narrow = panel.fit(), panel._replace(X=panel.X[:, [2, 0]])
    chosen, truth = fit.select(["x3", "x1"]), narrow.fit()
    for each in (chosen, pickle.loads(pickle.dumps(chosen))):
        assert_allclose([*each.coef, each.r2, each.sigma], [*truth.coef, truth.r2, truth.sigma])
        assert_allclose(each.predict(narrow.X, absorb=panel.effects), truth.fitted())
        for rows in (panel, narrow):
            back = each.on(rows.X, rows.y, rows.weights, absorb=rows.effects)
            assert_allclose(back.fitted(), truth.fitted())
    with pytest.raises(tallfit.DataChangedError):
        fit.on(panel.X, panel.y, panel.weights, absorb=(panel.effects[0][::-1], panel.effects[1]))
    with pytest.raises(tallfit.InputError, match="Pass absorb="):
        fit.on(panel.X, panel.y, panel.weights)
    on_others = panel._replace(X=panel.X[:, 1:], y=panel.X[:, 0]).fit()
    assert_allclose(fit.vif()[0], 1 / (1 - on_others.r2_within))
    assert_allclose(fit.anova().sum_sq, panel.with_dummies().anova().sum_sq[-4:])


def test_a_changed_label_is_noticed(panel):
    fit = panel.fit()
    panel.effects[0][5] = (panel.effects[0][5] + 1) % 30
    with pytest.raises(tallfit.DataChangedError):
        fit.residuals()


def test_anova_tests_columns_and_effects(panel):
    plain = tallfit.fit(panel.X[:, :2], panel.y, weights=panel.weights)
    fewer = panel._replace(X=panel.X[:, :2], effects=panel.effects[:1])
    larger = panel.with_dummies()
    for smaller, truth in ((plain, plain), (fewer.fit(), fewer.with_dummies())):
        ours, theirs = tallfit.anova(smaller, panel.fit()), tallfit.anova(truth, larger)
        assert ours.df == theirs.df
        assert_allclose(ours.statistic, theirs.statistic)
    other = fewer._replace(effects=(panel.effects[0][::-1],))
    with pytest.raises(tallfit.InputError, match="not nested"):
        tallfit.anova(other.fit(), panel.fit())
    coarse = panel._replace(effects=(panel.effects[0] // 4,))
    expected = tallfit.anova(coarse.with_dummies(), larger).statistic
    assert_allclose(tallfit.anova(coarse.fit(), panel.fit()).statistic, expected)


def test_predictions_that_the_data_does_not_determine(rng):
    worker = np.arange(200) % 20
    firm = worker // 10 * 3 + rng.integers(3, size=200)
    fit = with_values(rng, (worker, firm), 1).fit()
    new = fit.predict(np.zeros((5, 1)), absorb=([0, 0, 15, 99, None], [1, 4, 4, 1, 1]))
    assert_array_equal(np.isnan(new), [False, True, False, True, True])
    assert (fit.effects()["effect2"].values[[0, 3]] == 0).all()


def test_a_column_that_the_effects_explain_must_stay_so_in_new_rows(rng, panel):
    X = np.column_stack([panel.X, rng.normal(size=30)[panel.effects[0]]])
    with pytest.warns(tallfit.RankWarning, match="absorbed effects.*x4"):
        fit = panel._replace(X=X).fit()
    assert_allclose(fit.predict(X, absorb=panel.effects), panel.fit().fitted())
    with pytest.warns(tallfit.RankWarning, match="outside the span"):
        assert np.isnan(fit.predict(X + 0.01, absorb=panel.effects)).all()


def test_the_rank_of_many_components_and_of_nested_effects(rng):
    block = np.arange(12_000) // 12
    worker, firm = block * 3 + np.arange(12_000) % 3, block * 2 + np.arange(12_000) % 2
    assert with_values(rng, (worker, firm)).fit().df_absorbed == 3000 + 2000 - 1000
    assert with_values(rng, (block // 7, firm, block, worker)).fit().df_absorbed == 4000


def test_edge_cases(rng, panel):
    X, y, n = panel.X, panel.y, len(panel.y)
    with pytest.raises(tallfit.InputError, match="each of the 400 is a singleton"):
        tallfit.fit(X, y, absorb=np.arange(n))
    with pytest.warns(tallfit.RankWarning):
        saturated = tallfit.fit(X, y, absorb=np.arange(n), singletons="keep")
    assert saturated.df_resid == 0
    assert np.isnan([*saturated.coef, saturated.sigma]).all()
    one_level = tallfit.fit(X, y, absorb=["a"] * n)
    assert_allclose(one_level.stderr, tallfit.fit(X, y).stderr[1:])
    bare, labels = tallfit.fit(None, y, absorb=panel.effects[0]), panel.effects[0]
    means = pd.Series(y).groupby(labels).mean().to_numpy()
    assert_allclose(bare.effects()["effect1"].values, means)
    assert_allclose(bare.residuals(), y - means[labels])
    assert_allclose(bare.predict(None, absorb=[3, 1]), means[[3, 1]])
    assert (bare.names, bare.robust("cluster", groups=labels % 5).stderr.shape) == ([], (0,))
    assert "effect1 (30 levels)" in bare.summary()


def test_missing_values_and_null_labels(panel):
    X, labels = panel.X.copy(), panel.effects[1].astype(float)
    X[3, 0], X[7, 1], labels[[7, 9]] = np.nan, np.inf, np.nan
    gappy = Panel(X, panel.y, panel.weights, (panel.effects[0], labels))
    fit, kept = gappy.fit(missing="drop"), ~np.isin(np.arange(400), [3, 7, 9])
    assert (fit.n_dropped, fit.n_singletons) == (3, 0)
    assert_allclose(fit.stderr, panel.rows(kept).fit().stderr)
    assert_array_equal(np.isnan(fit.fitted()), ~kept)
    with pytest.raises(tallfit.MissingValueError, match="effect2 has a null label in row 7"):
        gappy._replace(X=panel.X).fit()
    with pytest.raises(tallfit.InputError, match="400 have a missing value"):
        panel._replace(effects=([None] * 400,)).fit(missing="drop")


@pytest.mark.parametrize(
    ("absorb", "message"),
    [
        ("firm", "labels themselves"),
        (np.arange(7), "7 labels"),
        (np.zeros((400, 20)), "one column"),
        ([[1]] * 400, "hashable"),
        ((), "empty"),
        (pd.Series(np.arange(400) % 3)[::-1], "different pandas indexes"),
    ],
)
def test_bad_labels(panel, absorb, message):
    with pytest.raises(tallfit.TallfitError, match=message):
        tallfit.fit(pd.DataFrame(panel.X), panel.y, absorb=absorb)


def test_what_needs_the_dummies_leverage_says_why(panel):
    fit = panel.fit()
    for call in (
        fit.leverage,
        fit.influence,
        lambda: fit.robust("HC3"),
        lambda: fit.predict_interval(panel.X, "confidence", absorb=panel.effects),
    ):
        with pytest.raises(tallfit.InputError, match="several absorbed effects"):
            call()
    with pytest.raises(tallfit.InputError, match="Fit it as the target"):
        fit.project(panel.y)


def test_plots_show_the_whole_model(panel):
    fit = panel._replace(X=panel.X[:, :1]).fit()
    assert tallfit.plot.qq(fit).collections[0].get_offsets()[:, 1].max() > 1
    for draw in (tallfit.plot.residuals, tallfit.plot.regression):
        assert_allclose(draw(fit).collections[0].get_offsets()[:, 0], fit.fitted())


def test_a_matrix_of_labels_has_an_effect_in_each_column(panel):
    fit = tallfit.fit(
        panel.X, panel.y, weights=panel.weights, absorb=np.column_stack(panel.effects)
    )
    assert_array_equal(fit.stderr, panel.fit().stderr)
