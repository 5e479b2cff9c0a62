"""A factor of many levels gives what its dummies give."""

import warnings

import dask
import dask.dataframe as dd
import exact
import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from results_alike import assert_close, assert_results_alike

import tallfit
from tallfit._engine.data.block import Block
from tallfit._input.formula import formula_design


@pytest.fixture
def frame(rng):
    n = 2500
    frame = pd.DataFrame(
        {
            "f": rng.choice([f"level {i}" for i in range(30)], n),
            "g": pd.Categorical(rng.integers(4, size=n)),
            "h": rng.integers(12, size=n),
            "w": rng.random(n) * (rng.random(n) > 0.05),
        }
        | {name: rng.normal(size=n) for name in "xzy"}
    )
    frame.loc[::211, "f"], frame.loc[5::307, "x"], frame.loc[7::401, "g"] = None, np.nan, None
    return frame


def with_dummies(monkeypatch, *arguments, **options):
    """The fit of a formula, and that of its columns as one dense matrix."""
    fit = tallfit.lm(*arguments, **options)
    design, table = fit._model.design, arguments[1]
    with monkeypatch.context() as patch:
        patch.setattr(formula_design, "is_worth_coding", lambda *_: False)
        blocks = design.attach(table, None, None, None, None).reduce(
            lambda each: [each], list.__add__, fit._model.options.execution
        )
    assert not any(each.is_sparse for each in blocks)
    values = np.vstack([each.values(np.arange(each.rows)) for each in blocks])[
        :, blocks[0].weighted :
    ]
    weights = table[options["weights"]].to_numpy() if options.get("weights") else None
    X, y = np.split(values, [design.schema.p], axis=1)
    return fit, tallfit.fit(
        X, y.squeeze(), weights=weights, intercept=design.intercept, missing="drop"
    )


FORMULAS = [
    "y ~ x + f",
    "y + z ~ f + x + g + C(h)",
    "y ~ 0 + f:x + z",
    "y ~ f * g",
    "y ~ g + x * f + 2:z:C(h)",
    "y ~ poly(x, 2):f + C(h):bs(z, df=3)",
    "y ~ C(f, contr.sum) * x + C(h, contr.helmert)",
    "y ~ z:C(h, contr.poly):g + f",
    "y ~ i(h, x, ref=[3, 5]) + i(f, ref='level 9')",
    "y ~ I(x + 1e9) + f",
    "y ~ I(x + 2000) * f",
    "y ~ I(x * 1e-150):f + I(z * 1e160)",
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("weights", [None, "w"])
def test_every_result(frame, monkeypatch, formula, weights):
    fit, dense = with_dummies(monkeypatch, formula, frame, weights=weights)
    assert fit._model.source.reduce(Block.is_sparse.fget, min, fit._model.options.execution)
    assert_results_alike(fit, dense, 1e-7)
    assert_close(fit.predict(frame), dense.fitted(), 1e-9)
    mean = fit.predict_interval(frame, "confidence")
    used = frame.w > 0 if weights else frame.w >= 0
    leverage = (mean.stderr.T / np.atleast_1d(fit.sigma)[:, None])[0] ** 2 * (
        frame.w if weights else 1
    )
    assert_close(leverage[used], dense.leverage()[used], 1e-8)


def test_columns_are_formulaics(frame):
    frame, formula = frame.dropna(), "x * f + g:z"
    X = formulaic.model_matrix(formula, frame)
    with pytest.warns(tallfit.RankWarning):
        tallfit.lm(f"y ~ {formula} + I(2 * x)", frame)
    fit = tallfit.lm(f"y ~ {formula}", frame)
    truth = exact.solve(X[fit.names[1:]].to_numpy(float), frame.y.to_numpy())
    exact.assert_fit_keeps_promise(fit, truth)


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_same_columns_are_aliased(rng, frame, monkeypatch, weights):
    frame = frame.assign(by_level=rng.normal(size=12)[frame.h] * 1e5, coarse=frame.h // 3)
    frame["narrow"] = (frame.z + frame.by_level / 1e5).astype(np.float32)
    formula = "y ~ by_level + z + C(h) + C(coarse) + narrow + f:I(3 * z) + f:z"
    with warnings.catch_warnings(action="ignore", category=tallfit.RankWarning):
        fit, dense = with_dummies(monkeypatch, formula, frame, weights=weights)
    assert fit.aliased.sum() == 1 + 3 + 1 + 1 + 29
    is_narrow = np.array(fit.names) == "narrow"  # the matrix has it as float64
    assert_array_equal(fit.aliased, dense.aliased | is_narrow)
    assert_allclose(fit.predict(frame), fit.fitted())


def test_an_empty_cell_predicts_nothing(frame):
    frame = frame.dropna()
    is_gone = (frame.f == "level 3") & (frame.g == 2)
    with pytest.warns(tallfit.RankWarning):
        fit = tallfit.lm("y ~ f * g", frame[~is_gone])
    with pytest.warns(tallfit.RankWarning, match="outside the span"):
        assert_array_equal(np.isnan(fit.predict(frame)), is_gone)


@pytest.mark.parametrize("levels", [40, 600])
def test_a_level_with_one_row_has_leverage_one(rng, monkeypatch, levels):
    f = np.append(rng.integers(1, levels, 6000), [0, levels, levels + 1])
    frame = pd.DataFrame(
        {"f": (f + 3) % (levels + 2), "x": rng.normal(size=6003), "y": rng.normal(size=6003)}
    )
    fit, dense = with_dummies(monkeypatch, "y ~ x + C(f)", frame)
    assert (fit.leverage()[-3:] == 1).all()
    assert_allclose(fit.robust("HC3").stderr, dense.robust("HC3").stderr)
    assert np.isfinite(fit.robust("HC3").stderr[1])


def test_batches_that_lack_some_levels(frame):
    frame = frame.sort_values("f", ignore_index=True)
    whole = tallfit.lm("y ~ x * f + g", frame, weights="w")
    with dask.config.set(scheduler="synchronous"):
        for data in ([frame[:900], frame[900:1000], frame[1000:]], dd.from_pandas(frame, 4)):
            assert_results_alike(tallfit.lm("y ~ x * f + g", data, weights="w"), whole)


def test_bad_values_are_named(frame):
    with pytest.raises(tallfit.MissingValueError, match=r"row 0, column 'f\["):
        tallfit.lm("y ~ f", frame, missing="raise")
    frame.loc[1234, "z"] = np.inf
    with pytest.raises(tallfit.InputError, match="infinite value in row 1234"):
        tallfit.lm("y ~ f:z", frame)


@pytest.mark.parametrize("unit", [1e-150, 1e155])
def test_contrasts_of_extreme_size(rng, frame, unit):
    ordinary = rng.normal(size=(12, 9))
    extreme = ordinary * unit  # noqa: F841
    fit = tallfit.lm("y ~ C(h, extreme)", frame)
    assert_allclose(fit.tvalues, tallfit.lm("y ~ C(h, ordinary)", frame).tvalues)


def test_a_few_contrasts_of_many_levels_are_dense_columns(rng, frame):
    few = rng.normal(size=(500, 9))  # noqa: F841
    model = tallfit.lm("y ~ C(h, few)", frame.assign(h=np.arange(2500) % 500))._model
    assert not model.source.reduce(Block.is_sparse.fget, max, model.options.execution)


@pytest.mark.parametrize("kind", [pd.Series, pd.Categorical])
def test_timestamps_may_be_given_as_the_base_and_as_the_levels(kind):
    days = list(pd.date_range("2020-01-01", periods=4))
    data = pd.DataFrame({"y": np.arange(40.0) % 4, "f": kind(days * 10)})
    assert_allclose(tallfit.lm("y ~ C(f, contr.treatment(base=days[1]))", data).coef, [1, -1, 1, 2])
    assert_allclose(tallfit.lm("y ~ C(f, levels=days[::-1])", data).coef, [3, -1, -2, -3])
