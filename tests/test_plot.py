import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from matplotlib.text import Text
from numpy.testing import assert_allclose
from problems import ordinary

import tallfit
from tallfit import plot

PLOTS = [
    plot.regression,
    plot.residuals,
    plot.qq,
    plot.influence,
    lambda fit, **options: plot.added_variable(fit, 1, **options),
]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def panel(rng):
    columns = dict(zip("xyz", rng.normal(size=(3, 90)), strict=True))
    return pd.DataFrame(columns | {"g": [*"abc"] * 30, "year": 2016 + np.arange(90) % 5})


def points(ax):
    return np.asarray(ax.collections[0].get_offsets()).T


def test_each_plot_draws_the_right_numbers(rng):
    X, y = ordinary(rng, 50, 1)
    weights, y[0] = np.arange(50) != 1, np.nan
    fit, x, used_y = tallfit.fit(X, y, weights=weights, missing="drop"), X[2:, 0], y[2:]
    line, standardized = np.polyfit(x, used_y, 1), fit.influence().standardized[2:]
    ax = plot.regression(fit)
    assert_allclose(points(ax), [x, used_y])
    grid, mean = ax.lines[0].get_data()
    assert_allclose(
        [mean, ax.lines[2].get_ydata()], [np.polyval(line, grid), fit.predict_interval(grid).upper]
    )
    assert_allclose(
        points(plot.residuals(fit)), [np.polyval(line, x), used_y - np.polyval(line, x)]
    )
    assert_allclose(
        points(plot.qq(fit)),
        [scipy.stats.norm.ppf((np.arange(48) + 0.5) / 48), np.sort(standardized)],
        atol=1e-12,
    )
    ax = plot.influence(fit)
    assert_allclose(points(ax), [fit.leverage()[2:], standardized])
    assert str(np.nanargmax(fit.influence().cooks)) in [text.get_text() for text in ax.texts]
    assert_allclose(points(plot.added_variable(fit, "x1")), [x - x.mean(), used_y - used_y.mean()])


@pytest.mark.parametrize("draw", PLOTS)
@pytest.mark.parametrize("p", [1, 3])
def test_many_rows_become_a_density_that_keeps_an_outlier(rng, draw, p):
    X, y = ordinary(rng, 200_000, p)
    y[5] = 300
    ax = plt.subplots()[1]
    assert draw(tallfit.fit(X, y), ax=ax) is ax
    assert points(ax).shape[1] <= 5000
    assert points(ax)[1].max() > 200
    ax.figure.canvas.draw()


@pytest.mark.parametrize("draw", PLOTS)
def test_names_are_not_typeset(rng, draw):
    X, y = ordinary(rng, 30, 1)
    ax = draw(tallfit.fit({r"$\nope$": X[:, 0]}, {"$x^$": y}))
    ax.figure.canvas.draw()  # as mathematics, either name is a syntax error
    assert not ax.xaxis.label.get_parse_math()


@pytest.mark.parametrize("terms", ["np.log(x)", "poly(x, 3)", "bs(x, df=5) + offset(x)"])
def test_the_terms_of_one_variable_are_a_curve(rng, table, terms):
    data = {"x": rng.uniform(1, 9, 40), "y": rng.normal(size=40)}
    fit = tallfit.lm(f"y ~ {terms}", table(data))
    ax = plot.regression(fit)
    assert ax.get_xlabel() == "x"
    assert_allclose(points(ax), [data["x"], data["y"]], atol=1e-12)
    grid, mean = ax.lines[0].get_data()
    assert_allclose(mean, fit.predict(grid))


@pytest.mark.parametrize("terms", ["g", "I(g == 'a')", "x + offset(z)", "1"])
def test_other_terms_are_drawn_against_the_fitted_value(panel, terms):
    ax = plot.regression(tallfit.lm(f"y ~ {terms}", panel))
    assert ax.get_xlabel() == "Fitted value"
    assert_allclose(points(ax)[1], panel.y, atol=1e-12)


def assert_apart(texts):
    texts[0].figure.canvas.draw()
    boxes = [Text.get_window_extent(each) for each in texts if each.get_text()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("draw", [plot.residuals, plot.influence, PLOTS[-1]])
@pytest.mark.parametrize("terms", ["x + z", "x + z | g"])
def test_outliers_carry_their_index_and_do_not_overprint(panel, draw, terms):
    panel.loc[5:7, ["x", "z", "y", "g"]] = [3, 3, 50, "a"]
    panel.index = [f"house $no^{i}$" for i in range(len(panel))]
    ax = draw(tallfit.lm(f"y ~ {terms}", panel))
    assert [each.get_text() for each in ax.texts] == panel.index[5:8].tolist()
    assert_apart(ax.texts)


def test_counts_are_drawn_as_their_copies(panel):
    counts = np.arange(len(panel)) % 4
    fit, long = tallfit.lm("y ~ x", panel, counts=counts), panel.loc[panel.index.repeat(counts)]
    assert_allclose(points(plot.qq(fit)), points(plot.qq(tallfit.lm("y ~ x", long))), atol=1e-12)


def test_coefficients_side_by_side(panel):
    small, large = tallfit.lm("y ~ x", panel), tallfit.lm("y ~ g + x", panel).robust()
    ax = plot.coefficients({"small": small, "$large^": large}, level=0.9)
    assert [each.get_text() for each in ax.get_yticklabels()] == ["x", "g[T.b]", "g[T.c]"]
    assert [each.get_text() for each in ax.get_legend().texts] == ["small", "$large^"]
    assert_allclose(ax.lines[0].get_xdata(), [small.coef[1], np.nan, np.nan])
    assert_allclose(
        np.array(ax.collections[1].get_segments())[..., 0], large.conf_int(0.9)[[3, 1, 2]]
    )
    ax.figure.canvas.draw()
    chosen = plot.coefficients([small, large], columns=["Intercept", "g"])
    assert_allclose(chosen.lines[1].get_xdata(), large.coef[:3])
    with pytest.raises(tallfit.InputError, match="no column or term"):
        plot.coefficients([small, large], columns="z")


def test_many_coefficients_do_not_overprint(rng):
    data = {"y": rng.normal(size=3000), "f": np.arange(3000) % 300}
    assert_apart(plot.coefficients(tallfit.lm("y ~ C(f)", data)).get_yticklabels())
    data["f"] = np.char.add("a long level ", data["f"].astype(str))
    assert_apart(plot.coefficients(tallfit.lm("y ~ i(f)", data)).get_xticklabels())


def test_an_event_study_is_drawn_along_its_levels(panel):
    fit = tallfit.lm("y ~ z + i(year, x, ref=2018) | g", panel)
    ax = plot.coefficients(fit, columns="i(year,x,ref=2018)")
    assert ax.get_xlabel() == "year"
    assert_allclose(ax.lines[0].get_data(), [range(2016, 2021), np.insert(fit.coef[1:], 2, np.nan)])
    assert_allclose(ax.lines[-1].get_data(), [[2018], [0]])


def test_many_fits_are_drawn_along_their_keys(panel):
    fits = tallfit.lm_groups("y ~ x + z", panel, "year")
    ax = plot.coefficients(fits, columns="z")
    assert_allclose(ax.lines[0].get_data(), [fits.keys, fits.coef[:, 2]])


def test_several_targets_are_refused(rng):
    with pytest.raises(tallfit.InputError, match="target"):
        plot.qq(tallfit.fit(None, rng.normal(size=(9, 2))))


@pytest.mark.parametrize("p", [1, 2])
def test_no_prediction_limits_if_the_logs_of_the_weights_sum_to_zero(rng, p):
    ax = plot.regression(tallfit.fit(*ordinary(rng, 20, p), weights=[0.5, 2] * 10))
    assert len(ax.lines) == 1


@pytest.mark.parametrize("draw", PLOTS)
def test_a_plot_reads_the_rows_once(rng, draw):
    reads, chunk = [], (*ordinary(rng, 50, 1), np.arange(50) % 9)
    fit = tallfit.fit_chunks(lambda: reads.append(1) or [chunk])
    draw(fit)
    assert len(reads) == 2


def test_levels_that_would_spoil_the_axis(panel):
    panel["since"] = np.where(panel.g == "a", -1000, panel.year - 2018)
    ax = plot.coefficients(tallfit.lm("y ~ i(since, ref=[-1, -1000])", panel))
    assert -3 < ax.get_xlim()[0] < -2
    panel["size"] = pd.Categorical(panel.g, ["c", "a", "b"], ordered=True)
    fits = [tallfit.lm("y ~ i(size)", each) for each in (panel[panel.g != "a"], panel)]
    assert [each.get_text() for each in plot.coefficients(fits).get_xticklabels()] == [
        "c",
        "a",
        "b",
    ]
    assert plot.coefficients([fits[0], tallfit.lm("y ~ i(year)", panel)]).get_xlabel() == "Estimate"
    assert (
        len(plot.coefficients(tallfit.lm_groups("y ~ g", panel, "year"), columns="g").collections)
        == 2
    )


def test_a_curve_that_the_data_does_not_determine_is_not_drawn(panel):
    with pytest.warns(tallfit.RankWarning):
        fit = tallfit.lm("y ~ bs(year, df=6)", panel)
    ax = plot.regression(fit, level=0.995)
    assert ax.get_xlabel() == "Fitted value"
    assert ax.get_legend().texts[-1].get_text() == "99.5% prediction"
