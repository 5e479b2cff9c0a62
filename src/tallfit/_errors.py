"""Everything that tallfit raises or warns."""


class TallfitError(Exception):
    """The base of every error that tallfit raises."""


class InputError(TallfitError, ValueError):
    """An argument has a wrong value or shape."""


class InputTypeError(TallfitError, TypeError, ValueError):
    """An argument, or a column, is of a kind that cannot be used."""


class MissingValueError(InputError):
    """A value is NaN, null or masked where that is not allowed."""


class FormulaError(InputError):
    """A formula cannot be parsed, or cannot be evaluated on this data."""


class IllConditionedError(TallfitError, ValueError):
    """`method="cholesky"` cannot vouch for six digits."""


class ConvergenceError(TallfitError, ValueError):
    """Absorbed effects could not be found to the promised accuracy."""


class DataChangedError(TallfitError, ValueError):
    """The rows read now are not the rows that were fitted."""


class NoRowsError(TallfitError, ValueError):
    """The result needs the rows, and this Fit no longer has them."""


class StateFileError(TallfitError, ValueError):
    """A saved Accumulator is truncated, altered, foreign or from a newer version."""


class MissingExtraError(TallfitError, ImportError, ValueError):
    """An optional dependency is not installed, or is too old."""


class InputWarning(UserWarning):
    """The input is valid, but it is probably not what was meant."""


class RankWarning(UserWarning):
    """Some columns are combinations of earlier ones, and have no coefficient or no prediction."""
