"""One fit, from arrays, tables or a stream."""

from typing import Any

from .._engine.data.state import State
from .._engine.passes.first_pass import summarise
from .._engine.passes.source import Source
from .._errors import InputError
from .._input.design import Design, data_source
from .._input.options import Options, check_options
from .._input.sources.chunks import chunk_source
from .._results.checks import check_model
from .._results.fit import Fit
from .._results.model import Model, ols_model


def no_rows() -> InputError:
    return InputError(
        "The data has no rows, so there is nothing to fit. Check how it was read or filtered."
    )


def first_pass(source: Source, options: Options) -> State:
    state = summarise(source, options.method, options.drops, options.execution)
    if state is None:
        raise no_rows()
    return state


def checked_fit(model: Model) -> Fit:
    check_model(model)
    return Fit(model)


def fit(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    method: str = "auto",
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit y on X by least squares, in one pass over the rows.

    X         an array, memmap, table or Dask collection; None for the intercept alone
    y         n values, or n x m for m targets
    weights   precision weights; a zero deletes the row
    method    "auto", "compensated", "qr" or "cholesky"
    missing   "raise" on NaN, null or masked values, or "drop" their rows
    threads   at most this many; the result is the same for any number
    progress  show a bar; by default only on a terminal or in a notebook, after two seconds
    """
    options = check_options(intercept, method, missing, threads, progress)
    source, kept = data_source(X, y, weights)
    state = first_pass(source, options)
    return checked_fit(ols_model(state, Design(state.schema), options, kept))


def fit_chunks(
    chunks: Any,
    *,
    intercept: bool = True,
    method: str = "auto",
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """As `fit`, over an iterable of (X, y) or (X, y, weights), or a function that returns one.

    One chunk is held at a time. Per-row results need chunks that can be read again.
    """
    options = check_options(intercept, method, missing, threads, progress)
    source = chunk_source(chunks)
    state = first_pass(source, options)
    kept = chunk_source(chunks, state.schema) if source.rereadable else None
    return checked_fit(ols_model(state, Design(state.schema), options, kept))
