"""X, y, weights and counts as one checked Block."""

from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.column_groups import READABLE
from ..._engine.data.counted_rows import with_counts
from ..._engine.data.schema import Schema
from ..._engine.passes.source import BlockSource, Execution, Merge, Prepare, Task, as_it_is
from ..._errors import InputError, InputTypeError
from ..._wording import listing
from ..columns.arrays import Columns
from ..columns.kinds import is_table, row_index
from ..columns.sparse_matrix import is_sparse_matrix, sparse_columns
from ..columns.tables import Table, as_columns, check_same_index
from .user_source import UserSource

T = TypeVar("T")
MAX_COLUMNS = 8192

#: Pass for y where there is none to be had, as opposed to one that the user left out.
NO_TARGET: Any = ...

_unnamed_schema = lru_cache(256)(Schema)


def check_width(p: int, where: str = "X") -> None:
    if p > MAX_COLUMNS:
        raise InputError(
            f"{where} has {p:,} columns, and the limit is {MAX_COLUMNS:,}: memory grows with their "
            "square. Check that the rows are the observations, or use fewer columns."
        )


def _in_order(value: Any, where: str, names: tuple[str, ...] | None, exactly: bool) -> Columns:
    """The columns of `value`; a table's are put in the order of `names`, if there are any."""
    if where == "X" and is_sparse_matrix(value):
        return sparse_columns(value)
    if not is_table(value):
        return as_columns(value, where)
    table = Table(value, where)
    if names is None and where == "X":
        check_width(len(table.names))
    if not table.rows and exactly:  # an empty chunk may have any columns
        return Columns((), 0, len(names or table.names), False)
    if names is not None and exactly and set(table.names) != set(names) != set(table.flat_names()):
        raise InputError(
            f"{where} has the columns {listing(table.flat_names())}, and earlier rows had "
            f"{listing(names)}. "
            "Give every chunk the same columns."
        )
    return table.columns(names)


def weight_column(weights: Any, rows: int, name: str = "weights") -> Columns:
    """Or the counts. None gives no column."""
    if weights is None:
        return Columns((), rows, 0, True)
    columns = as_columns(weights, name)
    if columns.width != 1:
        raise InputError(f"{name} has {columns.width} columns. Give one value for each row.")
    if columns.rows != rows:
        raise InputError(
            f"{name} has {columns.rows} values for {rows} rows. Give one for each row."
        )
    return columns


def make_block(
    X: Any,
    y: Any,
    weights: Any = None,
    counts: Any = None,
    like: Schema | None = None,
    exactly: bool = True,
) -> Block:
    """Check and describe the arguments, without reading their rows.

    like     the columns that X and y must have; a table's are matched by name
    exactly  a table may not have other columns as well
    """
    # The commonest arguments, checked at once: the general way would double a small fit.
    if (
        type(X) is type(y) is np.ndarray
        and weights is counts is None
        and X.ndim == 2
        and y.ndim == 1
    ):
        rows, p = X.shape
        plain = X.dtype in READABLE and y.dtype in READABLE and rows == len(y) and p <= MAX_COLUMNS
        if plain and (like is None or (like.p == p and like.m == 1)):
            return Block((X, y), like or _unnamed_schema(p, 1), False, rows)

    if y is None:
        raise InputError("y is None. Pass the values to be fitted, one for each row.")
    if y is NO_TARGET:
        targets = None
    else:
        targets = _in_order(y, "y", like and like.given_targets, exactly)
        if targets.width == 0 and targets.rows:
            raise InputError("y has no columns. Pass at least one target.")
    if X is not None:
        columns = _in_order(X, "X", like and like.given_names, exactly)
    elif targets is not None:
        columns = Columns((), targets.rows, 0, False)
    else:
        raise InputError("X is None, so the number of rows is unknown. Pass np.empty((rows, 0)).")
    check_width(columns.width)
    targets = targets or Columns((), columns.rows, 0, False)
    if targets.rows != columns.rows:
        raise InputError(
            f"X has {columns.rows} rows and y has {targets.rows}. "
            "Give y one value for each row of X."
        )
    weighing, copies = (
        weight_column(weights, columns.rows),
        weight_column(counts, columns.rows, "counts"),
    )
    given = {"X": columns, "y": targets, "weights": weighing, "counts": copies}
    check_same_index({name: each.row_index for name, each in given.items()})

    schema = Schema(columns.width, targets.width, columns.names, targets.names, targets.flat)
    if like is not None and columns.rows:
        check_like(schema, like, exactly)
    arrays = weighing.column_groups + columns.column_groups + targets.column_groups
    schema = like if like and columns.rows else schema
    block = Block.of(arrays, schema, weights is not None, columns.rows)
    return block if counts is None else with_counts(block, *copies.column_groups)


def check_like(schema: Schema, like: Schema, exactly: bool) -> None:
    if schema.p != like.p:
        raise InputError(
            f"X has {schema.p} columns, and must have {like.p}: {listing(like.names)}."
        )
    if schema.m != like.m:
        raise InputError(f"y has {schema.m} columns, and must have {like.m}, as earlier rows had.")
    # Unnamed columns give no order to match a table's against.
    if exactly and schema.p > 1 and schema.given_names and schema.names != like.names:
        raise InputError(
            f"X has the columns {listing(schema.names)}, and earlier rows had "
            f"{listing(like.names)}. "
            "Give every chunk the same names, or none."
        )


class ArraySource(UserSource):
    """The user's own X, y, weights and counts, looked at afresh on each pass."""

    def __init__(self, arguments: tuple[Any, Any, Any, Any], schema: Schema, rows: int) -> None:
        self.arguments, self.schema, self.rows = arguments, schema, rows

    @property
    def row_index(self) -> Any:
        return next((index for index in map(row_index, self.arguments) if index is not None), None)

    def whole_block(self) -> Block:
        block = self._block()
        if block.is_sparse:
            raise InputTypeError("Many fits need dense rows. Pass X through .toarray().")
        return block

    def _block(self) -> Block:
        return make_block(*self.arguments, self.schema, exactly=False)

    def reduce(
        self, task: Task[T], merge: Merge[T], execution: Execution, prepare: Prepare = as_it_is
    ) -> T | None:
        return BlockSource(self._block()).reduce(task, merge, execution, prepare)
