"""Many fits in one call."""

from typing import Any

import numpy as np

from .._caller import warn_rank
from .._engine import members as engine
from .._engine.block import Block
from .._engine.labels import Labels, group_rows
from .._engine.rows import check_rows
from .._engine.solution import Solution
from .._errors import InputError, InputTypeError
from .._input.blocks import ArraySource, make_block
from .._input.labels import complete_labels
from .._input.options import Options, check_count, check_options
from .._input.tables import check_same_index, is_dask, row_index
from .._results.fits import Fits, MemberRows
from .._results.model import coefficient_names
from .._wording import listing
from .single import no_rows


class _Problem:
    """The checked rows of one call."""

    def __init__(self, X: Any, y: Any, weights: Any, options: Options) -> None:
        if any(map(is_dask, (X, y, weights))):
            raise InputTypeError(
                "Many fits need their rows in memory. Call .compute() first, or use map_partitions."
            )
        block = make_block(X, y, weights)
        if not block.rows:
            raise no_rows()
        self.options, self.threads, self.block = options, options.pace.threads, block.readable()
        self.names = coefficient_names(block.schema.names, options.intercept)
        self.source = ArraySource(X, y, weights, block.schema, block.rows)
        # In input order, so that an error names the first bad row.
        self.tally = check_rows(self.block, options.drops, self.threads)

    def grouped(self, groups: Any) -> tuple[Labels | None, Block, np.ndarray]:
        """The labels, the rows in group order, and where each group begins."""
        rows, targets = self.block.rows, self.block.schema.m
        if targets != 1:
            raise InputError(
                f"y has {targets} columns, and must have one here. Fit each in its own call."
            )
        if groups is None:
            return None, self.block, np.array([0, rows])
        check_same_index({"The data": self.source.row_index, "groups": row_index(groups)})
        labels, block = complete_labels(groups, "groups", rows), self.block.cut(0, rows)
        order, bounds = group_rows(labels)
        if (labels.codes[1:] < labels.codes[:-1]).any():
            block.order = order
        return labels, block, bounds

    def fits(
        self,
        values: np.ndarray,
        keys: np.ndarray | None,
        groups: Labels | None = None,
        rolling: bool = False,
    ) -> Fits:
        solution = Solution(values, self.block.schema.k, None, self.options.intercept)
        return Fits(
            solution,
            self.names,
            keys,
            MemberRows(self.source, self.tally, self.options.pace, groups, rolling),
        )


def _warn_deficient(count: int, total: int, noun: str, which: str = "") -> None:
    if count:
        warn_rank(
            f"{count} of {total} {noun} have too few rows or dependent columns{which}. "
            "Their undefined values are NaN; see .aliased and .nobs."
        )


def _warned(fits: Fits, noun: str) -> Fits:
    keys = fits.keys[fits.rank < len(fits.names)]
    _warn_deficient(len(keys), len(fits), noun, f", such as {listing(keys[:5].tolist())}")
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
    """One fit for each distinct label in `groups`, in sorted order."""
    problem = _Problem(X, y, weights, check_options(intercept, missing=missing, threads=threads))
    labels, block, bounds = problem.grouped(groups)
    if labels is None:
        raise InputError("groups is None. Give a label for each row, or call tallfit.fit.")
    values = engine.fit_each_group(block, bounds, problem.options.intercept, problem.threads)
    return _warned(problem.fits(values, labels.levels, labels), "groups")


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
    values = engine.fit_each_target(problem.block, problem.options.intercept, problem.threads)
    schema = problem.block.schema
    keys = np.array(schema.given_targets) if schema.given_targets else np.arange(schema.m)
    return _warned(problem.fits(values, keys), "targets")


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
    window = None if window is None else check_count(window, "window", 1)
    min_rows = None if min_rows is None else check_count(min_rows, "min_rows", 1)
    problem = _Problem(X, y, weights, options)
    least = min_rows or len(problem.names) + 1
    if window is not None and least > window:
        needed = (
            f"min_rows is {least}" if min_rows else f"{least - 1} coefficients need {least} rows"
        )
        raise InputError(
            f"window is {window} rows and {needed}, so every fit would be NaN. "
            "Widen window, or lower min_rows."
        )
    labels, block, bounds = problem.grouped(groups)
    span = window if window and not min_rows else 1
    values, deficient = engine.fit_each_window(
        block,
        bounds,
        window,
        min(least, block.rows + 1),
        min(span, block.rows + 1),
        options.intercept,
        problem.threads,
    )
    _warn_deficient(deficient, len(values), "windows")
    return problem.fits(values, None, labels, rolling=True)
