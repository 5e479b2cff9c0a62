"""Fast, accurate ordinary least squares on tall data."""

import importlib
from typing import Any

from ._errors import (
    ConvergenceError,
    DataChangedError,
    FormulaError,
    IllConditionedError,
    InputError,
    InputTypeError,
    InputWarning,
    MissingExtraError,
    MissingValueError,
    NoRowsError,
    RankWarning,
    StateFileError,
    TallfitError,
)
from ._fitting.accumulator import Accumulator
from ._fitting.decompositions import leverage, orthogonalize, qr
from ._fitting.formula_fit import lm
from ._fitting.many_fits import fit_each, fit_groups, fit_rolling, fit_scan
from ._fitting.many_formulas import lm_groups, lm_rolling
from ._fitting.ridge_folds import ridge_cv
from ._fitting.single import fit, fit_chunks
from ._results.diagnostics.effect_values import Effect
from ._results.diagnostics.influence import Influence
from ._results.fit import Fit, anova
from ._results.inference.hypotheses import Contrast, FTest
from ._results.inference.prediction import Interval
from ._results.inference.term_tests import Anova
from ._results.many.fits import Fits
from ._results.ridge_fit import RidgeFit

__version__ = "0.1.0"

__all__ = [
    "Accumulator",
    "Anova",
    "Contrast",
    "ConvergenceError",
    "DataChangedError",
    "Effect",
    "FTest",
    "Fit",
    "Fits",
    "FormulaError",
    "IllConditionedError",
    "Influence",
    "InputError",
    "InputTypeError",
    "InputWarning",
    "Interval",
    "MissingExtraError",
    "MissingValueError",
    "NoRowsError",
    "RankWarning",
    "RidgeFit",
    "StateFileError",
    "TallfitError",
    "anova",
    "fit",
    "fit_chunks",
    "fit_each",
    "fit_groups",
    "fit_rolling",
    "fit_scan",
    "leverage",
    "lm",
    "lm_groups",
    "lm_rolling",
    "orthogonalize",
    "qr",
    "ridge_cv",
]


def __getattr__(name: str) -> Any:
    if name in ("plot", "sklearn"):  # extras, imported on request
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
