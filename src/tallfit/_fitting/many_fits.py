"""Many fits in one call."""

from typing import Any

import numpy as np

from .._caller import warn_rank
from .._engine.data.labels import Labels
from .._engine.data.refusal import check_labelled
from .._engine.passes.later_pass import check_rows, used_rows
from .._errors import InputError, InputTypeError
from .._estimators.many.groups import Groups
from .._estimators.many.partition import Partition, SolveOptions
from .._estimators.many.targets import Targets
from .._estimators.many.windows import Windows
from .._estimators.ols import LeastSquares
from .._input.columns.label_columns import as_labels, check_label_count
from .._input.design import Design, coefficient_names
from .._input.options import Options, check_count, check_options
from .._input.sources.dispatch import data_sources
from .._results.fits import Fits, MemberRows
from .._wording import listing
from .steps import no_rows


class _Problem:
    """The checked rows of one call."""

    def __init__(self, X: Any, y: Any, weights: Any, options: Options) -> None:
        self.options, self.source = options, data_sources(X, y, weights).kept
        self.block = self.source.whole_block()
        if not self.block.rows:
            raise no_rows()
        self.design = Design(self.block.schema)
        self.names = coefficient_names(self.design.schema.names, options.intercept)
        # In input order, so that an error names the first bad row.
        self.tally = check_rows(self.block, options.drops, options.execution.threads)

    def require_one_target(self) -> None:
        if (m := self.block.schema.m) != 1:
            raise InputError(
                f"y has {m} columns, and must have one here. Fit each in its own call."
            )

    def labels(self, groups: Any) -> Labels | None:
        """Only a row that is not used may have no label."""
        if groups is None:
            return None
        if isinstance(groups, str):
            raise InputTypeError(
                f"groups is the text {groups!r}. Pass the labels themselves, as data[{groups!r}]."
            )
        block = self.block
        labels = as_labels(self.source.matched(groups), "groups")
        check_label_count(len(labels.codes), "groups", block.rows)
        if labels.codes.min() < 0:
            rows = block.reordered(np.flatnonzero(labels.codes < 0))
            check_labelled(rows, labels.codes[rows.order], used_rows(rows))
        return labels

    def fits(self, partition: Partition) -> Fits:
        schema = self.design.schema
        solving = SolveOptions(self.options.intercept, self.options.execution.threads)
        solutions, deficient = partition.solve(self.block, solving)
        rows = MemberRows(self.source, self.tally, partition, solving, len(deficient) > 0)
        estimate = LeastSquares(solutions, schema.k, None, solving.intercept)
        fits = Fits(estimate, self.names, partition.keys(schema), rows)
        if len(deficient):
            some = fits.keys[deficient[:5]]
            warn_rank(
                f"{len(deficient)} of {len(fits)} {partition.noun} have too few rows or dependent "
                f"columns, such as {listing(some.tolist())}. Their undefined values are NaN; see "
                ".aliased and .nobs."
            )
        return fits


def fit_groups(
    X: Any,
    y: Any,
    groups: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    threads: int | None = None,
) -> Fits:
    """One fit for each distinct label in `groups`: sorted, or in a categorical's order."""
    problem = _Problem(X, y, weights, check_options(intercept, missing=missing, threads=threads))
    problem.require_one_target()
    labels = problem.labels(groups)
    if labels is None:
        raise InputError("groups is None. Give a label for each row, or call tallfit.fit.")
    if not len(labels.levels):
        raise InputError("groups has only null labels, so there is nothing to fit. Check it.")
    return problem.fits(Groups(labels))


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
    problem = _Problem(X, Y, weights, check_options(intercept, missing=missing, threads=threads))
    return problem.fits(Targets())


def fit_rolling(
    X: Any,
    y: Any,
    window: int | None,
    *,
    min_rows: int | None = None,
    groups: Any = None,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    threads: int | None = None,
) -> Fits:
    """One fit for each row, on the last `window` rows of its group; None expands.

    A fit is NaN while its window has fewer than `min_rows` usable rows. By default it needs
    one more than it has coefficients and, unless expanding, a full window to have passed.
    """
    options = check_options(intercept, missing=missing, threads=threads)
    if hasattr(window, "total_seconds") or isinstance(window, np.timedelta64):
        raise InputTypeError(
            f"window counts rows, and {window!r} is a duration. Give their number."
        )
    window = None if window is None else check_count(window, "window", 1)
    min_rows = None if min_rows is None else check_count(min_rows, "min_rows", 1)
    problem = _Problem(X, y, weights, options)
    problem.require_one_target()
    least = min_rows or len(problem.names) + 1
    if window is not None and least > window:
        needed = f"{least - 1} coefficients need {least} rows"
        if min_rows:
            needed = f"min_rows is {least}"
        raise InputError(
            f"window is {window} rows and {needed}, so every fit would be NaN. "
            "Widen window, or lower min_rows."
        )
    span = window if window and not min_rows else 1
    return problem.fits(Windows(problem.labels(groups), window, least, span))
