"""One fit, from arrays, tables or a stream."""

from typing import Any

from .._estimators.ols import least_squares
from .._input.design import Design
from .._input.options import check_options
from .._input.sources.chunks import chunk_source
from .._input.sources.dispatch import data_sources
from .._results.fit import Fit
from .._results.model import Model
from .steps import checked_fit, required_state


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
    source, kept = data_sources(X, y, weights)
    state = required_state(source, options)
    return checked_fit(Model(least_squares, state, Design(state.schema), options, kept))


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
    state = required_state(source, options)
    kept = chunk_source(chunks, state.schema) if source.rereadable else None
    return checked_fit(Model(least_squares, state, Design(state.schema), options, kept))
