"""Blocks: some rows, left where the user keeps them."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._errors import InputError, MissingValueError
from .._kernels import tuning
from .._kernels.job import DTYPES

READABLE = frozenset(DTYPES)
IN_ORDER = np.zeros(0, np.int64)


class Deferred(NamedTuple):
    """Columns that a kernel cannot read where they lie, so they are made a piece at a time.

    `read(start, stop)` returns those rows as a list of readable arrays, `width` columns in all.
    """

    width: int
    read: Callable[[int, int], list[np.ndarray]]
    row_bytes: int


class Schema(NamedTuple):
    """What the columns are called. Arrays have no names of their own."""

    p: int
    m: int
    given_names: tuple[str, ...] | None = None
    given_targets: tuple[str, ...] | None = None
    flat_target: bool = True

    @property
    def k(self) -> int:
        """The columns of a State's [1 X], whether or not the fit has an intercept."""
        return self.p + 1

    @property
    def q(self) -> int:
        return self.p + 1 + self.m

    @property
    def names(self) -> list[str]:
        return list(self.given_names or (f"x{j + 1}" for j in range(self.p)))

    @property
    def targets(self) -> list[str]:
        unnamed = ["y"] if self.flat_target else (f"y{j + 1}" for j in range(self.m))
        return list(self.given_targets or unnamed)


class Block:
    """Rows start..stop of `arrays`, which side by side are the weights if any, X and the targets.

    deferred_bytes  what one row of the Deferred arrays takes, once made
    first_row  the number, in the whole data, of the arrays' row 0
    place      what to call these arrays in an error, such as "chunk 3"
    order      if not empty, the block's row i is the arrays' row order[i]
    labels     columns of cluster or factor labels, for all the rows of the unconverted arrays
    origin     where, among those, the arrays begin
    """

    __slots__ = (
        "arrays",
        "deferred_bytes",
        "first_row",
        "labels",
        "order",
        "origin",
        "place",
        "schema",
        "start",
        "stop",
        "weighted",
    )

    def __init__(
        self,
        arrays: tuple[Any, ...],
        schema: Schema,
        weighted: bool,
        rows: int,
        deferred_bytes: int = 0,
    ) -> None:
        self.arrays, self.schema, self.weighted = arrays, schema, weighted
        self.start, self.stop, self.deferred_bytes = 0, rows, deferred_bytes
        self.first_row = self.origin = 0
        self.place, self.order = "", IN_ORDER
        self.labels: tuple[Any, ...] = ()

    @classmethod
    def of(cls, arrays: tuple[Any, ...], schema: Schema, weighted: bool, rows: int) -> "Block":
        return cls(arrays, schema, weighted, rows, _deferred_bytes(arrays))

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> "Block":
        """A readable 2-D array as X, with no weights and no targets."""
        return cls((matrix,), Schema(matrix.shape[1], 0), False, len(matrix))

    @property
    def rows(self) -> int:
        return self.stop - self.start

    @property
    def offset(self) -> int:
        """The number, in the whole data, of the block's first row."""
        return self.first_row + self.origin + self.start

    def nanoseconds(self) -> float:
        schema = self.schema
        return (self.stop - self.start) * tuning.row_nanoseconds(schema.k, schema.m)

    def cut(self, start: int, stop: int) -> "Block":
        part = Block(self.arrays, self.schema, self.weighted, stop, self.deferred_bytes)
        part.start, part.first_row, part.origin = start, self.first_row, self.origin
        part.place, part.order, part.labels = self.place, self.order, self.labels
        return part

    def _divided(self, count: int) -> list["Block"]:
        # On cache lines, so that no vector is split more than it must be.
        ends = sorted({self.start + (self.rows * i // count & -8) for i in range(count)})
        return [self.cut(start, stop) for start, stop in pairwise([*ends, self.stop])]

    def parts(self, effort: float = 1.0) -> list["Block"]:
        """The shares for threads. They depend on the shape alone, and so does the result."""
        nanoseconds = self.nanoseconds() * effort
        if nanoseconds < tuning.INLINE_NANOSECONDS:
            return [self]
        k, q = self.schema.k, self.schema.q
        count = max(tuning.task_count(nanoseconds), 16 * self.rows * q / tuning.PART_BYTES)
        count = min(count, self.rows / (tuning.PART_SLICES * tuning.shortest_slice(k, q)))
        return self._divided(2 ** int(math.log2(max(count, 2))))

    def pieces(self, output_bytes: int = 0) -> Iterator["Block"]:
        """The rows as blocks that a kernel can read, each small enough to convert and to map."""
        row_bytes = self.deferred_bytes + output_bytes
        if not row_bytes:
            yield self
            return
        least = 8 if output_bytes else 8 * (self.schema.k)
        for piece in self._divided(
            math.ceil(self.rows / max(tuning.PIECE_BYTES // row_bytes, least))
        ):
            yield piece.readable()

    def readable(self) -> "Block":
        if not self.deferred_bytes:
            return self
        start, stop = self.start, self.stop
        piece = self.cut(0, stop - start)
        piece.arrays = tuple(read_all(self.arrays, start, stop))
        piece.deferred_bytes, piece.origin = 0, self.origin + start
        return piece

    def only(self, columns: Sequence[int]) -> "Block":
        """Some columns of a block that has only X."""
        chosen = pick_columns(self.arrays, columns)
        return Block.of((chosen,), Schema(len(columns), 0), False, self.rows)

    def refusal(self, row: int, drops: bool) -> InputError:
        """The error for a row that a kernel refused."""
        row = int(self.order[row]) if len(self.order) else row
        values = np.concatenate([np.ravel(array[row]).astype(float) for array in self.arrays])
        bad = np.isinf(values) if drops else ~np.isfinite(values)
        bad[0] |= self.weighted and values[0] < 0
        column = int(np.argmax(bad))
        value, column = values[column], column - self.weighted
        schema, where = self.schema, f"row {self.origin + row}"
        if self.place:
            where += f" of {self.place}"
        if self.first_row > 0:
            where += f" (row {self.first_row + self.origin + row} in all)"
        if column < 0:
            argument = "weights"
        elif column < schema.p:
            argument, where = "X", f"{where}, column {schema.names[column]!r}"
        else:
            argument, where = "y", f"{where}, column {schema.targets[column - schema.p]!r}"
        if np.isnan(value):
            return MissingValueError(
                f"{argument} has a missing value (NaN or null) in {where}. "
                'Fill it in or remove that row; a fit does so with missing="drop".'
            )
        if np.isinf(value):
            return InputError(
                f"{argument} has an infinite value in {where}. "
                "Remove that row, or correct the value."
            )
        return InputError(
            f"weights has a negative value, {value:g}, in {where}. "
            "Weights are precisions: make it positive, or zero to leave the row out."
        )


def _deferred_bytes(arrays: Sequence[Any]) -> int:
    return sum(each.row_bytes for each in arrays if type(each) is Deferred)


def read_all(arrays: Sequence[Any], start: int, stop: int) -> list[np.ndarray]:
    return [array for each in arrays for array in read_rows(each, start, stop)]


def read_rows(columns: Any, start: int, stop: int) -> list[np.ndarray]:
    """Some rows of an array or a Deferred, as readable arrays."""
    return columns.read(start, stop) if type(columns) is Deferred else [columns[start:stop]]


def pick_columns(arrays: Sequence[Any], columns: Sequence[int]) -> Deferred:
    """Some of the columns that `arrays` hold side by side."""

    def read(start: int, stop: int) -> list[np.ndarray]:
        rows = read_all(arrays, start, stop)
        singly = [column for array in rows for column in np.atleast_2d(array.T)]
        return [singly[j] for j in columns]

    return Deferred(len(columns), read, max(_deferred_bytes(arrays), 1))
