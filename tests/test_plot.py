import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.stats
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


def test_a_transformed_predictor_is_the_axis(rng):
    data = {"x": rng.uniform(1, 9, 40), "y": rng.normal(size=40)}
    ax = plot.regression(tallfit.lm("y ~ np.log(x)", data))
    assert ax.get_xlabel() == "np.log(x)"
    assert_allclose(points(ax)[0], np.log(data["x"]))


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
