"""Fast, accurate ordinary least squares on tall data."""

from ._errors import (
    DataChangedError,
    FormulaError,
    IllConditionedError,
    InputError,
    InputTypeError,
    MissingExtraError,
    MissingValueError,
    NoRowsError,
    RankWarning,
    StateFileError,
    TallfitError,
)
from ._fitting.accumulator import Accumulator
from ._fitting.factorisations import leverage, orthogonalize, qr
from ._fitting.single import fit, fit_chunks
from ._results.fit import Fit, anova
