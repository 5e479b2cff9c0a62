"""Fitting a formula."""

from typing import Any

from .._engine.passes.source import as_it_is
from .._estimators.ols import least_squares
from .._input.formula.formula_design import FormulaDesign
from .._input.formula.table_source import TableSource
from .._input.formula.weighing import Weighing
from .._input.options import check_options, drops_singletons
from .._input.sources.dispatch import as_batches
from .._results.fit import Fit
from .._results.model import Model
from .formula_steps import Attempt, learn_and_fit, parsed_formula
from .steps import absorbed_model, checked_fit, required_state


def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    counts: Any = None,
    singletons: str = "drop",
    method: str = "auto",
    missing: str = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit a formula, such as "price ~ area * heating", to a table. A formula is run as Python.

    data     a table or a dict of columns; or, read in batches, a Polars LazyFrame, a pyarrow
             Dataset, a Dask frame, an Arrow stream, an iterable of tables or a function that
             returns one
    weights  the name of a column, or a value for each row of one table
    counts   likewise

    Effects after a | are absorbed, as in "y ~ x | firm + year".
    The other arguments are those of `fit`, but rows with a missing value are dropped by default.
    """
    options = check_options(True, method, missing, threads, progress)
    drops = drops_singletons(singletons)
    batches, weighing = as_batches(data), Weighing(weights, counts)
    parsed = parsed_formula(formula, batches, counts)
    options = options._replace(intercept=parsed.intercept)

    def fitting(ready: TableSource, kept: TableSource, design: FormulaDesign) -> Attempt[Model]:
        if design.effects:
            model = absorbed_model(
                ready, kept, lambda _: design, design.effect_names, options, drops
            )
        else:
            state = required_state(ready, options)
            model = Model(least_squares, state, design, options, kept if kept.rereadable else None)
        state, prepare = model.state, model.within.absorption.within if model.within else as_it_is
        has_dropped, is_aliased = bool(state.dropped and state.nobs), bool(model.aliased.any())
        return Attempt(model, state.tally.rows, state.nobs, has_dropped, is_aliased, prepare)

    return checked_fit(learn_and_fit(parsed, batches, weighing, options.execution, fitting))
