"""Fitting a formula."""

from collections import ChainMap
from typing import Any

from .._caller import calling_frame
from .._input.batches import Batches
from .._input.formula.design import FormulaDesign
from .._input.options import check_options
from .._results.fit import Fit
from .._results.model import Model
from .single import checked_fit, first_pass


def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    method: str = "auto",
    missing: str = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit a formula, such as "price ~ area * heating", to a table. A formula is run as Python.

    data     a table or a dict of columns; or, read in batches, a Polars LazyFrame, a pyarrow
             Dataset, a Dask frame or a list of tables
    weights  the name of a column, or a value for each row of one table

    The other arguments are those of `fit`, but rows with a missing value are dropped by default.
    """
    options = check_options(True, method, missing, threads, progress)
    caller, batches = calling_frame()[0], Batches(data)
    design = FormulaDesign(
        formula, batches, weights, ChainMap(caller.f_locals, caller.f_globals), options.pace
    )
    options = options._replace(intercept=design.intercept)
    source = design.source(batches, weights)
    model = Model(first_pass(source, options), design, options, source)
    # A level with no usable row always shows as an aliased column, so only then look for one.
    if model.aliased.any() and design.drop_unused_levels(source, model.state, options.pace):
        # Their rows now read as missing, but those of zero weight are not counted as dropped.
        state = first_pass(source, options._replace(drops=True))
        state.dropped = model.state.dropped
        model = Model(state, design, options, source)
    batches.forget()
    return checked_fit(model)
