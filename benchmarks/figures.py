"""The two pictures in the docs: time against size, and digits against condition number."""

from functools import partial

import numpy as np

import tallfit

from . import data, peers
from .measure import best_time, correct_digits, true_coefficients
from .peers import prepared
from .race import fitting

SOLVERS = {
    "tallfit": fitting,
    'tallfit, method="qr"': partial(fitting, method="qr"),
    "NumPy normal equations": peers.normal_equations,
    "LAPACK QR": peers.lapack,
    "np.linalg.lstsq": lambda X, y: lambda: np.linalg.lstsq(X, y)[0],
    "oneDAL": peers.onedal,
}


def _curves(problems, measure, best):
    curves = {}
    for name, solver in SOLVERS.items():
        if prepared(partial(solver, *problems[0][:2])):
            curves[name] = [
                best(measure(call, *rest) for call in prepared(partial(solver, X, y)))
                for X, y, *rest in problems
            ]
    return curves


def digits_of(call, truth):
    try:
        return correct_digits(call(), truth)
    except (np.linalg.LinAlgError, tallfit.IllConditionedError):
        return 0.0


def _save(path, x, curves, **labels):
    from matplotlib.figure import Figure

    figure = Figure((7, 4.2), dpi=110, layout="constrained")
    ax = figure.subplots()
    for name, values in curves.items():
        ours = name.startswith("tallfit")
        ax.plot(
            x, values, "o-" if ours else ".--", label=name, linewidth=2 if ours else 1, markersize=4
        )
    ax.set(xscale="log", **labels)
    ax.grid(alpha=0.3)
    ax.legend(fontsize=8)
    figure.savefig(path)


def draw(folder, scale, seconds):
    folder.mkdir(exist_ok=True)
    sizes = np.geomspace(30, max(1e7 * scale, 100), 12).astype(int)
    X, y = data.regression(sizes[-1], 10)
    times = _curves([(X[:n], y[:n]) for n in sizes], partial(best_time, seconds=seconds / 2), min)
    _save(
        folder / "time.png",
        sizes,
        times,
        yscale="log",
        xlabel="rows (10 columns)",
        ylabel="seconds",
        title="Time; tallfit's includes standard errors",
    )

    conditions = 10.0 ** np.arange(13)
    problems = [data.regression(data.rows(5000, scale), 8, cond) for cond in conditions]
    digits = _curves([(X, y, true_coefficients(X, y)) for X, y in problems], digits_of, max)
    _save(
        folder / "digits.png",
        conditions,
        digits,
        xlabel="condition number (5,000 x 8, noisy y)",
        ylabel="correct digits of the worst coefficient",
        title="Accuracy",
    )
