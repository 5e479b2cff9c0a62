"""A Design: what a fit's columns mean, and how other data is turned into the same ones."""

from typing import Any

import numpy as np

from .._engine.data.block import Block
from .._engine.data.column_groups import READABLE
from .._engine.data.schema import Schema
from .._engine.passes.source import BlockSource, Source
from .._errors import InputError
from .._lazy import lazy
from .columns.kinds import is_dask, is_table
from .columns.tables import Table
from .sources.arguments import NO_TARGET, make_block
from .sources.chunks import chunk_source, is_flat, is_named_row, one_row
from .sources.dask_source import dask_source
from .sources.dispatch import data_sources
from .sources.user_source import UserSource

INTERCEPT = "Intercept"


def coefficient_names(names: list[str], intercept: bool) -> list[str]:
    """Refuses columns that leave nothing to fit, or that take the intercept's name."""
    if intercept and INTERCEPT in names:
        raise InputError(
            f"X has a column named {INTERCEPT!r}, which duplicates the intercept's name. "
            "Drop or rename it, or pass intercept=False."
        )
    if not intercept and not names:
        raise InputError("There is nothing to fit: no columns, and no intercept. Add either.")
    return [INTERCEPT, *names] if intercept else names


class Design:
    """The design of an array or table fit: each column is itself, and a term of its own."""

    #: The formula, if there is one.
    formula: str | None = None

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def terms(self) -> list[str]:
        """The term that each column belongs to."""
        return self.schema.names

    def subset(self, columns: list[int], targets: list[int], flat: bool) -> "Design":
        """The design of some columns (counted without the intercept) and targets."""
        return Design(self.schema.subset(columns, targets, flat))

    @lazy
    def _without_targets(self) -> Schema:
        return self.schema.without_targets()

    def new_weights(self, X: Any, name: str | None) -> Source | None:
        """That column of the new rows, or else the one that weighed the fit, if they have it."""
        if name is None:
            return None
        if not (is_table(X) or is_named_row(X)):
            raise InputError(
                f"weights names the column {name!r}, but X is not a table. Pass their values."
            )
        table = Table(one_row(X) if is_named_row(X) else X, "X")
        return BlockSource(make_block(table.column(name), NO_TARGET))

    def new_rows(self, X: Any) -> Source:
        """X alone, for prediction."""
        like = self._without_targets
        # A readable array of the right width needs no other check: one row takes microseconds.
        if type(X) is np.ndarray and X.dtype in READABLE and X.shape[-1:] == (like.p,):
            rows = X if X.ndim == 2 else X[None]
            if rows.ndim == 2:
                return BlockSource(Block((rows,), like, False, len(rows)))
        if is_dask(X):
            return dask_source(X, NO_TARGET, None, like)
        if like.p == 0:
            X = np.empty((1 if X is None else Table(X).rows if is_table(X) else len(X), 0))
        elif np.isscalar(X) or (like.p > 1 if is_flat(X) else is_named_row(X)):
            X = one_row(X)
        return BlockSource(make_block(X, NO_TARGET, None, like, exactly=False))

    def attach(self, data: Any, y: Any, weights: Any) -> UserSource:
        """The fitted rows again, from the arguments of `Fit.on`."""
        if y is not None:
            return data_sources(data, y, weights, self.schema).kept
        if weights is not None or is_table(data) or isinstance(data, np.ndarray) or is_dask(data):
            raise InputError("fit.on needs y too: call fit.on(X, y, weights) or fit.on(chunks).")
        return chunk_source(data, self.schema)
