"""Blocks: some rows, left where the user keeps them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from ..._kernels import tuning
from ..._kernels.layout.precision import FLOAT64_PRECISION
from .column_groups import (
    ColumnGroup,
    Deferred,
    cut_rows,
    deferred_bytes,
    is_sparse,
    one_column,
    pick_columns,
    precision_of,
    read_all,
    slice_columns,
    sparse_shape,
    take_rows,
    width_of,
)
from .labels import Labels
from .level_numbers import RowLevels
from .schema import Schema

_IN_ORDER, _BY_DTYPE = np.zeros(0, np.int64), np.zeros(0)


class Place(NamedTuple):
    """What an error calls some rows, such as "chunk 3", and where in the whole data they begin."""

    name: str
    first_row: int


class Block(NamedTuple):
    """Rows of column groups, which side by side are the weights if any, X and the targets.

    deferred_bytes  what one row of the Deferred groups takes; zero if a kernel can read them all
    precision       if not empty, the rounding in each of X's columns, beyond what its dtype shows
    first_row       the number of the block's first row in the whole data
    order           if not empty, the block's row i is the groups' row order[i]
    labels          columns of cluster or factor labels, with one for each of the block's rows
    effects         the labels of absorbed effects, until the block is cut
    levels          the numbers that those have been given
    counts          how many copies each row stands for; the weights have been multiplied by them
    offsets         what has been taken from each row's targets
    """

    column_groups: tuple[ColumnGroup, ...]
    schema: Schema
    weighted: bool
    rows: int
    deferred_bytes: int = 0
    precision: np.ndarray = _BY_DTYPE
    first_row: int = 0
    place: Place | None = None
    order: np.ndarray = _IN_ORDER
    labels: tuple[Labels, ...] = ()
    effects: tuple[Labels, ...] = ()
    levels: RowLevels | None = None
    counts: ColumnGroup | None = None
    offsets: ColumnGroup | None = None

    @classmethod
    def of(
        cls, groups: tuple[ColumnGroup, ...], schema: Schema, weighted: bool, rows: int
    ) -> "Block":
        """The way to make a Block, unless its groups are known to be dense."""
        deferred = [each for each in groups if isinstance(each, Deferred)]
        precision = _BY_DTYPE
        if any(each.precision > FLOAT64_PRECISION for each in deferred):
            precision = _by_column(groups)[weighted : weighted + schema.p]
        return cls(groups, schema, weighted, rows, deferred_bytes(deferred), precision)

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> "Block":
        """A readable 2-D array as X, with no weights and no targets."""
        return cls((matrix,), Schema(matrix.shape[1], 0), False, len(matrix))

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The column groups of a readable block."""
        return cast(tuple[np.ndarray, ...], self.column_groups)

    @property
    def is_sparse(self) -> bool:
        return self.deferred_bytes > 0 and any(map(is_sparse, self.column_groups))

    @property
    def is_wide(self) -> bool:
        return tuning.needs_crew(self.rows, self.schema.k) and not self.is_sparse

    def nanoseconds(self) -> float:
        if self.is_sparse:
            width, entries = sparse_shape(self.column_groups)
            return self.rows * tuning.sparse_row_nanoseconds(self.schema.q - width, entries)
        each = tuning.row_nanoseconds(self.schema.p + 1, self.schema.m)
        if self.levels:
            each += tuning.LEVEL_NANOSECONDS * len(self.levels.codes)
        return self.rows * each

    def placed(self, name: str, first_row: int) -> "Block":
        """This block as one chunk of a stream."""
        return self._replace(first_row=first_row, place=Place(name, first_row))

    def reordered(self, order: np.ndarray) -> "Block":
        """Some rows of a readable block, in any order, for summing. They are not copied."""
        return self._replace(order=order, rows=len(order), labels=(), counts=None, offsets=None)

    def cut(self, start: int, stop: int) -> "Block":
        if len(self.order):
            return self.reordered(self.order[start:stop])
        return Block(
            tuple([cut_rows(each, start, stop) for each in self.column_groups]),
            self.schema,
            self.weighted,
            stop - start,
            self.deferred_bytes,
            self.precision,
            self.first_row + start,
            self.place,
            _IN_ORDER,
            tuple([each.cut(start, stop) for each in self.labels]),
            (),
            self.levels and self.levels.cut(start, stop),
            None if self.counts is None else cut_rows(self.counts, start, stop),
            None if self.offsets is None else cut_rows(self.offsets, start, stop),
        )

    def part_bounds(self, effort: float = 1.0, least: int = 2) -> list[tuple[int, int]]:
        """The shares for threads. They depend on the shape alone, and so does the result."""
        nanoseconds = self.nanoseconds() * effort
        if nanoseconds < tuning.INLINE_NANOSECONDS:
            return [(0, self.rows)]
        if self.is_sparse:
            count = tuning.sparse_parts(nanoseconds, *sparse_shape(self.column_groups))
            return _divided(self.rows, 2 ** int(math.log2(count)))
        k, q = self.schema.k, self.schema.q
        count = max(tuning.task_count(nanoseconds), 16 * self.rows * q / tuning.PART_BYTES)
        count = min(count, self.rows / (tuning.PART_SLICES * tuning.shortest_slice(k, q)))
        count = min(count, self.rows / (tuning.ROWS_PER_LEVEL * self._summed_levels() + 1))
        return _divided(self.rows, 2 ** int(math.log2(max(count, least))))

    def _summed_levels(self) -> int:
        """How many levels each part would keep sums for, however few its rows."""
        if self.levels and self.levels.are_summed:
            return self.levels.numbers.spare
        return max((len(each.levels) for each in self.labels if each.is_scattered()), default=0)

    def pieces(self, output_bytes: int = 0, least_rows: int = 8) -> Iterator["Block"]:
        """The rows as blocks that a kernel can read, each small enough to convert and to map."""
        row_bytes = self.deferred_bytes + output_bytes
        if not row_bytes:
            yield self
            return
        yield from map(Block.readable, self.cuts(row_bytes, least_rows))

    def cuts(self, row_bytes: int, least_rows: int = 8) -> Iterator["Block"]:
        """The rows as they are, in blocks that take about a piece's bytes at this rate."""
        rows = max(tuning.PIECE_BYTES // row_bytes, least_rows)
        shortest = max(least_rows, tuning.SEAM_ROWS, tuning.SEAM_VALUES // self.schema.q)
        for first, last in self._between_seams(shortest):
            for start, stop in _divided(last - first, math.ceil((last - first) / rows)):
                yield self.cut(first + start, first + stop)

    def _between_seams(self, least_rows: int) -> Iterable[tuple[int, int]]:
        """The chunks of its first column that has any, if those are long; else all the rows."""
        for group in self.column_groups:
            if isinstance(group, Deferred) and (seams := group.seams) is not None:
                first, last = np.searchsorted(seams, [group.start + 1, group.start + self.rows])
                if (last - first) * least_rows <= self.rows:
                    return pairwise([0, *(seams[first:last] - group.start).tolist(), self.rows])
                break
        return [(0, self.rows)]

    def readable(self) -> "Block":
        if not self.deferred_bytes:
            return self
        groups = tuple(read_all(self.column_groups, 0, self.rows))
        return self._replace(column_groups=groups, deferred_bytes=0)

    def only(self, columns: Sequence[int]) -> "Block":
        """Some columns of a block that has only X."""
        chosen = pick_columns(self.column_groups, columns)
        return Block.of((chosen,), Schema(len(columns), 0), False, self.rows)

    def with_targets(self, places: Sequence[int] | np.ndarray) -> "Block":
        """With only these of its targets, which rise. They lose their names."""
        shared, chosen = self.weighted + self.schema.p, np.asarray(places)
        if len(chosen) == self.schema.m:
            return self
        groups = slice_columns(self.column_groups, 0, shared)
        for run in np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1) if len(chosen) else []:
            groups += slice_columns(self.column_groups, shared + run[0], shared + run[-1] + 1)
        narrow = self.schema._replace(m=len(chosen), given_targets=None)
        return self._replace(
            column_groups=tuple(groups),
            schema=narrow,
            deferred_bytes=self.deferred_bytes and deferred_bytes(groups),
        )

    def with_weights(self, weights: np.ndarray) -> "Block":
        """With these in place of any that it has."""
        groups = weights, *self.column_groups[self.weighted :]
        return self._replace(column_groups=groups, weighted=True)

    def gathered(self, rows: np.ndarray, target: int) -> "Block":
        """A copy of some rows, which rise, with one of the targets."""
        values = self.with_targets([target]).values(rows)
        schema = self.schema._replace(m=1, given_targets=None)
        groups = values[:, : self.weighted].ravel(), values[:, self.weighted :]
        labels = tuple(each.take(rows) for each in self.labels)
        precision = self.column_precision()
        counts, offsets = (
            each if each is None else take_rows(each, rows) for each in (self.counts, self.offsets)
        )
        return Block(
            groups[not self.weighted :],
            schema,
            self.weighted,
            len(rows),
            0,
            precision,
            labels=labels,
            counts=counts,
            offsets=offsets,
        )

    def with_target_values(self, targets: np.ndarray) -> "Block":
        """A readable block with these columns in place of its targets."""
        shared = slice_columns(self.arrays, 0, self.weighted + self.schema.p)
        schema = self.schema._replace(m=width_of(targets), given_targets=None)
        return self._replace(column_groups=(*shared, targets), schema=schema)

    def with_groups(self, groups: tuple[ColumnGroup, ...]) -> "Block":
        """The same rows, with other values in the same columns."""
        return self._replace(
            column_groups=groups, deferred_bytes=deferred_bytes(groups), precision=_BY_DTYPE
        )

    def with_gaps(self, gaps: np.ndarray) -> "Block":
        """A readable block in which these rows have a missing target."""
        *rest, last = self.arrays
        return self._replace(column_groups=(*rest, np.where(gaps, np.nan, last.T).T))

    def all_as_columns(self) -> "Block":
        """With the targets as more of X, so that a panel holds them all."""
        return self._replace(schema=Schema(self.schema.p + self.schema.m, 0), precision=_BY_DTYPE)

    def weight_values(self) -> np.ndarray:
        """Of a block that is weighted."""
        return one_column(self.column_groups[0], 0, self.rows)

    def count_values(self) -> np.ndarray | None:
        return None if self.counts is None else one_column(self.counts, 0, self.rows)

    def times_counts(self, values: np.ndarray) -> np.ndarray:
        """From one copy of each row to all of them. The rows are the last axis."""
        return values if self.counts is None else values * self.count_values()

    def plus_offsets(self, predictions: np.ndarray) -> None:
        """In place. The rows are the last axis."""
        if self.offsets is not None:
            predictions += one_column(self.offsets, 0, self.rows)

    def values(self, rows: Any) -> np.ndarray:
        """A copy of some rows, as a float64 matrix. Unless it is readable, they must rise."""
        if self.deferred_bytes:
            own = [
                (each, rows - (each.first_row - self.first_row))
                for each in self.cuts(self.deferred_bytes)
            ]
            inside = [(each, at[(at >= 0) & (at < each.rows)]) for each, at in own]
            return np.vstack([each.readable().values(at) for each, at in inside if len(at)])
        rows = self.order[rows] if len(self.order) else rows
        columns = [each[rows].astype(float) for each in self.arrays]
        return np.column_stack(columns or [np.empty((len(rows), 0))])

    def column_precision(self) -> np.ndarray:
        """The rounding that each of X's columns may have."""
        by_dtype = _by_column(self.column_groups)[self.weighted : self.weighted + self.schema.p]
        return np.maximum(by_dtype, self.precision) if len(self.precision) else by_dtype


def _by_column(groups: Sequence[ColumnGroup]) -> np.ndarray:
    return np.repeat([*map(precision_of, groups)], [*map(width_of, groups)])


def _divided(rows: int, count: int) -> list[tuple[int, int]]:
    # On cache lines, so that no vector is split more than it must be.
    starts = sorted({rows * i // count & -8 for i in range(count)})
    return list(pairwise([*starts, rows]))
