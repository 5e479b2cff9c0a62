"""A Design: what a fit's columns mean, and how other data is turned into the same ones."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._engine.data.block import Block
from .._engine.data.column_groups import READABLE
from .._engine.data.schema import Schema
from .._engine.passes.source import BlockSource, PreparedSource, Source
from .._errors import InputError
from .._lazy import lazy
from .._wording import listing
from .columns.kinds import is_dask, is_table, row_index
from .columns.sparse_matrix import is_sparse_matrix
from .columns.tables import Table, check_same_index
from .label_arguments import effect_columns, table_columns
from .sources.arguments import NO_TARGET, make_block
from .sources.chunks import chunk_source, is_flat, is_named_row, one_row
from .sources.dask_source import dask_source
from .sources.dispatch import data_sources
from .sources.user_source import UserSource, add_effects

INTERCEPT = "Intercept"


def coefficient_names(names: list[str], intercept: bool, has_effects: bool = False) -> list[str]:
    """Refuses columns that leave nothing to fit, or that take the intercept's name."""
    if intercept and INTERCEPT in names:
        raise InputError(
            f"X has a column named {INTERCEPT!r}, which duplicates the intercept's name. "
            "Drop or rename it, or pass intercept=False."
        )
    if not (intercept or names or has_effects):
        raise InputError("There is nothing to fit: no columns, and no intercept. Add either.")
    return [INTERCEPT, *names] if intercept else names


class Indicators(NamedTuple):
    """A factor's name and levels, and each level's column; None for a reference."""

    name: str
    levels: tuple[Any, ...]
    columns: list[str | None]


class Design:
    """The design of an array or table fit: each column is itself, and a term of its own."""

    #: The formula, if there is one.
    formula: str | None = None

    def __init__(self, schema: Schema, effect_names: tuple[str, ...] = ()) -> None:
        self.schema, self.effect_names = schema, effect_names

    def terms(self) -> list[str]:
        """The term that each column belongs to."""
        return self.schema.names

    def term_spelt(self, text: str) -> str | None:
        """The name of the term that a formula would take this text for, if there is one."""
        return None

    def containing_terms(self) -> dict[str, set[str]]:
        """For any term, those that have all its variables and more."""
        return {}

    def sole_variable(self) -> str | None:
        """The one column of a formula's data, if all its terms are numbers that come from that."""
        return None

    def along_levels(self, term: str) -> "Indicators | None":
        """If the term is an i()."""
        return None

    def subset(self, columns: list[int], targets: list[int], flat: bool) -> "Design":
        """The design of some columns (counted without the intercept) and targets."""
        return Design(self.schema.subset(columns, targets, flat), self.effect_names)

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

    def _effect_columns(self, X: Any, absorb: Any, rows: int | None) -> dict[str, Any]:
        """In the fit's order. Without `absorb`, a table may have them by name."""
        names = self.effect_names
        if not names:
            raise InputError("The fit has no absorbed effects. Leave absorb out.")
        if absorb is None and (found := table_columns(X, "X")):
            absorb = tuple(found[name] for name in names) if set(names) <= set(found) else None
        if absorb is None:
            raise InputError(
                f"The fit absorbed {listing(names)}, so it needs these rows' labels. Pass absorb=."
            )
        columns = effect_columns(absorb, rows, len(names))
        if len(columns) != len(names):
            raise InputError(
                f"absorb has {len(columns)} columns, and needs one for each of {listing(names)}."
            )
        given = map(columns.get, names) if set(columns) == set(names) else columns.values()
        return dict(zip(names, given, strict=True))

    def new_rows(self, X: Any, absorb: Any = None) -> Source:
        """X alone, for prediction; and its `effects`, if the fit has any."""
        if absorb is None and not self.effect_names:
            return self._new_columns(X)
        columns = self._effect_columns(X, absorb, None)
        if X is None:
            X = np.empty((len(next(iter(columns.values()))), 0))
        source = self._new_columns(X)
        if isinstance(source, UserSource):
            return source.with_effects(columns)
        check_same_index({"X": row_index(X)} | {name: row_index(columns[name]) for name in columns})
        return PreparedSource(source, partial(add_effects, columns))

    def _new_columns(self, X: Any) -> Source:
        like = self._without_targets
        # A readable array of the right width needs no other check: one row takes microseconds.
        if type(X) is np.ndarray and X.dtype in READABLE and X.shape[-1:] == (like.p,):
            rows = X if X.ndim == 2 else X[None]
            if rows.ndim == 2:
                return BlockSource(Block((rows,), like, False, len(rows)))
        if is_dask(X):
            return dask_source(X, NO_TARGET, like=like)
        if like.p == 0 and not is_sparse_matrix(X):
            X = np.empty((1 if X is None else Table(X).rows if is_table(X) else len(X), 0))
        elif np.isscalar(X) or (like.p > 1 if is_flat(X) else is_named_row(X)):
            X = one_row(X)
        return BlockSource(make_block(X, NO_TARGET, like=like, exactly=False))

    def attach(self, data: Any, y: Any, weights: Any, counts: Any, absorb: Any) -> UserSource:
        """The fitted rows again, from the arguments of `Fit.on`."""
        if y is not None:
            source = data_sources(data, y, weights, counts, self.schema).kept
            if absorb is None and not self.effect_names:
                return source
            return source.with_effects(self._effect_columns(data, absorb, source.rows))
        if self.effect_names:
            raise InputError("fit.on needs y and the labels too: call fit.on(X, y, absorb=...).")
        is_one_table = is_table(data) or isinstance(data, np.ndarray) or is_dask(data)
        if is_one_table or not (weights is counts is None):
            raise InputError("fit.on needs y too: call fit.on(X, y, weights) or fit.on(chunks).")
        return chunk_source(data, self.schema)
