"""Everything that tallfit raises or warns."""

import importlib
import os
import sys
import warnings
from collections.abc import Iterable
from types import FrameType, ModuleType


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


class DataChangedError(TallfitError, ValueError):
    """The rows read now are not the rows that were fitted."""


class NoRowsError(TallfitError, ValueError):
    """The result needs the rows, and this Fit no longer has them."""


class StateFileError(TallfitError, ValueError):
    """A saved Accumulator is truncated, altered, foreign or from a newer version."""


class MissingExtraError(TallfitError, ImportError, ValueError):
    """An optional dependency is not installed."""


class RankWarning(UserWarning):
    """Some columns are combinations of earlier ones, and have no coefficient."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which could not be imported ({error}). "
            f'Install tallfit with its "{extra}" extra: pip install ".[{extra}]" in a clone.'
        ) from error


def calling_frame() -> tuple[FrameType, int]:
    """The nearest frame outside tallfit, and its `stacklevel` as seen by our caller."""
    frame, level = sys._getframe(1), 1
    package = os.path.dirname(__file__) + os.sep
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    return frame, level


def warn_rank(message: str) -> None:
    warnings.warn(message, RankWarning, stacklevel=calling_frame()[1])


def listing(names: Iterable[object], most: int = 10) -> str:
    """Names quoted for a message, cut short if there are many."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
