"""Fitting a formula."""

from collections import ChainMap
from typing import Any

from .._caller import calling_frame
from .._engine.passes.source import as_it_is
from .._estimators.ols import least_squares
from .._input.formula.evaluate.learning_rows import LearningRows
from .._input.formula.formula_design import FormulaDesign
from .._input.formula.learning import learn
from .._input.formula.lost_values import warn_of_lost_values
from .._input.formula.parse.parsing import ParsedFormula, parse
from .._input.formula.unused_levels import without_unused_levels
from .._input.formula.weighing import Weighing
from .._input.options import check_options, drops_singletons
from .._input.sources.batches import Batches, as_batches
from .._results.fit import Fit
from .._results.model import Model
from .steps import absorbed_model, checked_fit, required_state


def parsed_formula(formula: str, batches: Batches, *labels: Any) -> ParsedFormula:
    """Names that are not columns are the caller's variables.

    Any of `labels` that name columns are no part of a `.` in the formula.
    """
    caller, apart = calling_frame()[0], [each for each in labels if isinstance(each, str)]
    return parse(formula, batches.names, ChainMap(caller.f_locals, caller.f_globals), apart)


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
             Dataset, a Dask frame or a list of tables
    weights  the name of a column, or a value for each row of one table
    counts   likewise

    Effects after a | are absorbed, as in "y ~ x | firm + year".
    The other arguments are those of `fit`, but rows with a missing value are dropped by default.
    """
    options = check_options(True, method, missing, threads, progress)
    drops = drops_singletons(singletons)
    batches, weighing = as_batches(data), Weighing(weights, counts)
    parsed = parsed_formula(formula, batches, counts)
    options, cached = options._replace(intercept=parsed.intercept), batches.with_label_cache()

    def fitted(design: FormulaDesign) -> Model:
        ready, kept = design.source(cached, weighing), design.source(batches, weighing)
        if design.effects:
            return absorbed_model(
                ready, kept, lambda _: design, design.effect_names, options, drops
            )
        return Model(least_squares, required_state(ready, options), design, options, kept)

    design = learn(parsed, LearningRows(cached, weighing, options.execution))
    model = fitted(design)
    if model.state.dropped and model.state.nobs:
        warn_of_lost_values(design, cached, options.execution)
    # A level with no usable row always shows as an aliased column, so only then look for one.
    if model.aliased.any():
        source = design.source(cached, weighing)
        prepare = model.within.absorption.within if model.within else as_it_is
        if narrower := without_unused_levels(
            design, source, model.state.nobs, model.state.tally.rows, options.execution, prepare
        ):
            model = fitted(narrower)
    return checked_fit(model)
