"""Many fits in one call, from arrays or tables."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._errors import InputError, TallfitError
from .._estimators.many.scan import Scan
from .._estimators.many.targets import Targets
from .._input.columns.candidate_columns import candidate_columns
from .._input.columns.group_keys import GroupKeys
from .._input.options import Options, check_options
from .._input.sources.dispatch import data_sources
from .._results.many.fits import Fits
from .many_steps import Problem, Reach, checked_fits


def _problem(
    X: Any, y: Any, weights: Any, options: Options, flattens: bool = True, counts: Any = None
) -> Problem:
    source = data_sources(X, y, weights, counts).kept
    return Problem(source, source, None, options, flattens)


@contextmanager
def _x_is(name: str) -> Iterator[None]:
    """A scan has no argument X, which the errors of a single fit speak of."""
    try:
        yield
    except TallfitError as error:
        error.args = (re.sub(r"^X\b|(?<= of )X\b", name, str(error)),)
        raise


def _named(names: tuple[str, ...] | None) -> GroupKeys | None:
    return GroupKeys(np.array(names)) if names else None


def fit_groups(
    X: Any,
    y: Any,
    groups: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
) -> Fits:
    """One fit for each distinct label in `groups`: sorted, or in a categorical's order.

    y       n values, or n x m. With missing="drop", each target has the rows where it is present.
    groups  a label for each row; or several such columns, in a tuple or a table, for one key
    """
    options = check_options(intercept, missing=missing, threads=threads)
    return checked_fits(_problem(X, y, weights, options, counts=counts).groups(groups))


def fit_each(
    X: Any,
    Y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "drop",
    threads: int | None = None,
) -> Fits:
    """One fit for each column of Y, on the rows where that column is present."""
    options = check_options(intercept, missing=missing, threads=threads)
    problem = _problem(X, Y, weights, options, flattens=False)
    keys = _named(problem.design.schema.given_targets)
    return checked_fits(problem.members(Targets(), keys, problem.names))


def fit_rolling(
    X: Any,
    y: Any,
    window: Any,
    *,
    times: Any = None,
    halflife: Any = None,
    min_rows: int | None = None,
    groups: Any = None,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    threads: int | None = None,
) -> Fits:
    """One fit for each row, on the last `window` rows of its group; None expands.

    times     one for each row, not falling within a group. `window` and `halflife` are in their
              units, and row i covers the rows up to it whose time is above times[i] - window.
    halflife  discounts each row by 2^(-age / halflife), with errors that are right for discounts
    min_rows  a fit is NaN while its window has fewer usable rows. By default it needs one more
              than it has coefficients and, if the window counts rows, a full one to have passed.
    """
    problem = _problem(X, y, weights, check_options(intercept, missing=missing, threads=threads))
    return checked_fits(problem.windows(Reach(window, times, halflife, min_rows, groups)))


def fit_scan(
    candidates: Any,
    y: Any,
    *,
    covariates: Any = None,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """Fit y on the covariates and one column of `candidates` at a time, where that is present.

    candidates  rows x any number: an array of any real dtype, a memmap, a masked array or a table

    A member has one coefficient, the candidate's. Its `member` is the whole Fit.
    """
    options = check_options(intercept, missing=missing, threads=threads, progress=progress)
    columns, rows, index = candidate_columns(candidates)
    with _x_is("covariates"):
        problem = _problem(covariates, y, weights, options)
    if (m := problem.block.schema.m) != 1:
        raise InputError(f"y has {m} columns, and a scan takes one. Scan each in its own call.")
    if rows != problem.block.rows:
        raise InputError(
            f"candidates has {rows} rows and y has {problem.block.rows}. Give candidates a row for "
            "each value of y and a column for each candidate; if it is the other way, pass its .T."
        )
    if index is not None:
        problem.ready.check_index(index, "candidates")
    with _x_is("candidates"):
        members = problem.members(
            Scan(columns, options.drops), _named(columns.names), ["candidate"]
        )
    return checked_fits(members)
