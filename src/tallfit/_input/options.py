"""Checks of the keyword arguments that entry points share."""

import numbers
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._caller import warn_input
from .._engine.passes.source import Execution
from .._errors import InputError, InputTypeError
from .._kernels.methods import AUTO, METHODS
from .._wording import listing


class Options(NamedTuple):
    intercept: bool
    method: int
    drops: bool
    execution: Execution


#: By intercept. Checking the defaults would cost a small fit a tenth of its time.
_DEFAULTS = [Options(intercept, AUTO, False, Execution()) for intercept in (False, True)]
_AUTO, _RAISE = sys.intern("auto"), sys.intern("raise")


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listing(choices)}, not {value!r}.")
    return value


def check_count(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, numbers.Integral):
        raise InputTypeError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if int(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def check_level(level: Any) -> float:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, and is {level!r}.")
    if float(level) <= 0.1:
        warn_input(
            f"level is the interval's coverage, not alpha, so {level!r} asks for a very narrow "
            f"one. For alpha = {level!r}, pass level={1 - float(level):g}."
        )
    return float(level)


def check_alphas(value: Any, name: str) -> np.ndarray:
    """One penalty, or a 1-D array of them."""
    alphas = np.asarray(list(value) if isinstance(value, Iterator) else value)
    if alphas.dtype.kind not in "iuf" or alphas.ndim > 1 or not alphas.size:
        raise InputTypeError(f"{name} must be a number or a sequence of numbers, not {value!r}.")
    if len(bad := alphas[~((alphas >= 0) & np.isfinite(alphas))]):
        raise InputError(f"{name} must be finite and not negative, and has {bad[0]:g}.")
    return alphas.astype(float)


def _check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_options(
    intercept: Any,
    method: Any = "auto",
    missing: Any = "raise",
    threads: Any = None,
    progress: Any = None,
) -> Options:
    # A default is the very same object. An equal one is checked the long way.
    if (
        method is _AUTO
        and missing is _RAISE
        and threads is progress is None
        and type(intercept) is bool
    ):
        return _DEFAULTS[intercept]
    execution = Execution(
        None if threads is None else check_count(threads, "threads", 1),
        None if progress is None else _check_flag(progress, "progress"),
    )
    return Options(
        _check_flag(intercept, "intercept"),
        METHODS.index(check_choice(method, "method", METHODS)),
        check_choice(missing, "missing", ("raise", "drop")) == "drop",
        execution,
    )


def drops_singletons(singletons: Any) -> bool:
    return check_choice(singletons, "singletons", ("drop", "keep")) == "drop"
