"""One fit, from arrays, tables or a stream."""

from functools import partial
from typing import Any

from .._estimators.ols import least_squares
from .._input.design import Design
from .._input.label_arguments import effect_columns
from .._input.options import check_options, drops_singletons
from .._input.sources.chunks import chunk_source
from .._input.sources.dispatch import data_sources
from .._results.fit import Fit
from .._results.model import Model
from .steps import absorbed_model, checked_fit, required_state


def fit(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    counts: Any = None,
    absorb: Any = None,
    singletons: str = "drop",
    method: str = "auto",
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit y on X by least squares, in one pass over the rows.

    X           an array, memmap, sparse matrix, table or Dask collection; None for no columns
    y           n values, or n x m for m targets
    weights     precision weights; a zero deletes the row
    counts      how many alike observations each row stands for
    absorb      labels whose effects are absorbed, in place of the intercept; several go in a tuple
    singletons  "drop" the rows that are alone in a level of those, or "keep" them
    method      "auto", "compensated", "qr" or "cholesky"
    missing     "raise" on NaN, null or masked values, or "drop" their rows
    threads     at most this many; the result is the same for any number
    progress    show a bar; by default only on a terminal or in a notebook, after two seconds
    """
    options = check_options(intercept, method, missing, threads, progress)
    source, kept = data_sources(X, y, weights, counts)
    if absorb is not None:
        columns, drops = effect_columns(absorb, kept.rows), drops_singletons(singletons)
        ready, names = kept.with_effects(columns, caches=True), tuple(columns)
        design_of = partial(Design, effect_names=names)
        return checked_fit(
            absorbed_model(ready, kept.with_effects(columns), design_of, names, options, drops)
        )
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

    A chunk may have counts as a fourth item. One chunk is held at a time. Per-row results need
    chunks that can be read again.
    """
    options = check_options(intercept, method, missing, threads, progress)
    source = chunk_source(chunks)
    state = required_state(source, options)
    kept = chunk_source(chunks, state.schema) if source.rereadable else None
    return checked_fit(Model(least_squares, state, Design(state.schema), options, kept))
