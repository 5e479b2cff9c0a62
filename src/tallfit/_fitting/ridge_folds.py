"""Choosing a ridge penalty by cross-validation."""

import numbers
import operator
from functools import reduce
from typing import Any

import numpy as np

from .._engine.data.state import State
from .._engine.passes.fold_pass import by_label, check_fold_count, in_runs, states_by_fold
from .._errors import InputError, InputTypeError
from .._estimators.cross_validation import held_out_norms
from .._input.design import Design, coefficient_names
from .._input.label_arguments import is_column
from .._input.options import Options, check_alphas, check_count, check_options
from .._input.sources.dispatch import data_sources
from .._input.sources.user_source import UserSource
from .._results.ridge_fit import RidgeFit
from .steps import no_rows


def _fold_states(source: UserSource, folds: Any, options: Options) -> list[State]:
    if isinstance(folds, numbers.Number):
        count = check_count(folds, "folds", 2)
        check_fold_count(count)
        source.require_order("Cutting the rows into folds")
        rows, placed = source.counted()
        if 0 < rows < count:
            raise InputError(f"folds is {count}, and there are {rows} rows. Use fewer folds.")
        return states_by_fold(placed, in_runs(rows, count), options.drops, options.execution)
    if not is_column(folds):
        raise InputTypeError(f"folds must be a number, or a label for each row, not {folds!r}.")
    labelled = source.with_labels({"folds": folds}, source.counted()[0])
    return states_by_fold(labelled, by_label, options.drops, options.execution)


def ridge_cv(
    X: Any,
    y: Any,
    alphas: Any,
    *,
    folds: Any = 5,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> RidgeFit:
    """Ridge regression at the one of `alphas` that predicts held-out rows best, in one pass.

    folds  a label for each row; or a number of runs of rows, which are not shuffled

    Targets share one alpha, and `cv_mse` is the mean of their errors. See `fit` for the rest.
    """
    options = check_options(intercept, missing=missing, threads=threads, progress=progress)
    alphas = check_alphas(alphas, "alphas").reshape(-1)
    if not (states := _fold_states(data_sources(X, y, weights).kept, folds, options)):
        raise no_rows()
    total, used = reduce(operator.add, states), [each for each in states if each.nobs]
    coefficient_names(total.schema.names, options.intercept)
    if len(used) < 2:
        raise InputError(
            f"Cross-validation needs usable rows in two folds or more, and has {len(used)}. Check "
            "the folds, and whether rows have a missing value or zero weight."
        )
    norms = held_out_norms(used, options.intercept, alphas, options.execution.threads)
    errors = np.hypot.reduce(norms, axis=1) / total.root_total_weight / np.sqrt(total.schema.m)
    with np.errstate(all="ignore"):
        cv_mse = errors**2
    return RidgeFit(total, Design(total.schema), options, np.array(alphas[errors.argmin()]), cv_mse)
