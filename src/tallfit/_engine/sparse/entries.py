"""Some rows of a Block, as a dense block and a list of their other entries."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputError
from ..._kernels.effects.by_row import CODE_DTYPES
from ..._kernels.sparse.listing import EXTREME, OUT_OF_BOUNDS, UNSORTED, digest_values, list_codes
from ..data.block import Block
from ..data.column_groups import (
    Coded,
    deferred_bytes,
    is_sparse,
    read_all,
    read_rows,
    slice_columns,
    sparse_shape,
)
from .inner_columns import InnerColumns

_ONES = np.zeros(0)


class Entries(NamedTuple):
    """As in `_kernels/sparse`. `starts` goes on, with empty rows, to a whole vector."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @property
    def valued(self) -> int:
        return int(len(self.values) > 0)


class SplitRows(NamedTuple):
    """`whole` has the rows as they were. `is_extreme` if some value is unsafe to square."""

    whole: Block
    dense: Block
    entries: Entries
    is_extreme: bool


def _coded_entries(groups: list[Any], inner: InnerColumns, digests: np.ndarray) -> Entries:
    rows = len(digests)
    slots = sum(run.slots for run in inner.runs)
    starts = np.arange(0, ((rows + 7) & -8) * slots + 1, slots, dtype=np.int32)
    starts[rows:] = rows * slots
    is_valued = any(group.sparse.values is not None for group in groups)
    columns, values = np.empty(rows * slots, np.int32), np.ones((rows * is_valued, slots))
    slot = 0
    for group, run in zip(groups, inner.runs, strict=True):
        coded, start = group.sparse, group.start
        codes = coded.codes[start : start + rows]
        if coded.values is not None:
            own = read_rows(coded.values, start, start + rows)
            values[:, slot : slot + run.slots] = np.column_stack(own)
        for first in range(run.inner.start, run.inner.stop, coded.levels):
            list_codes(
                CODE_DTYPES.index(codes.dtype),
                (codes,),
                coded.lookup,
                first,
                slots,
                columns[slot:],
                digests,
            )
            slot += 1
    return Entries(starts, columns, values.reshape(-1))


def _malformed() -> InputError:
    return InputError("X is a malformed sparse matrix. Its check_format() will say how.")


def _matrix_entries(matrix: Any, start: int, rows: int) -> Entries:
    bounds = matrix.indptr[start : start + rows + 1]
    own = slice(bounds[0], bounds[-1])
    if bounds[0] < 0 or bounds[-1] > len(matrix.data) or (bounds[1:] < bounds[:-1]).any():
        raise _malformed()
    starts = np.pad(bounds - bounds[0], (0, -rows % 8), "edge").astype(np.int32, copy=False)
    columns = np.ascontiguousarray(matrix.indices[own], np.int32)
    if len(columns) != starts[-1] or (
        matrix.indices.itemsize > 4 and (columns != matrix.indices[own]).any()
    ):
        raise _malformed()
    return Entries(starts, columns, np.ascontiguousarray(matrix.data[own], float))


def split_rows(block: Block, inner: InnerColumns) -> SplitRows:
    groups: list[Any] = [group for group in block.column_groups if is_sparse(group)]
    first, rows, digests = groups[0], block.rows, np.zeros(block.rows)
    if isinstance(first.sparse, Coded):
        entries = _coded_entries(groups, inner, digests)
    else:
        entries = _matrix_entries(first.sparse, first.start, rows)
    has_values = entries.valued or not isinstance(first.sparse, Coded)
    found = digest_values(*entries, inner.width, digests) if has_values else 0
    if found & OUT_OF_BOUNDS:
        raise _malformed()
    if found & UNSORTED:
        tidy = first.sparse[first.start : first.start + rows].copy()
        tidy.sum_duplicates()
        entries, digests[:] = _matrix_entries(tidy, 0, rows), 0.0
        found = digest_values(*entries, inner.width, digests)
    arrays = read_all([group for group in block.column_groups if not is_sparse(group)], 0, rows)
    before = block.weighted + len(inner.dense) - 1
    arrays = [*slice_columns(arrays, 0, before), digests, *slice_columns(arrays, before, 1 << 62)]
    precision = block.precision
    precision = np.append(precision[inner.dense[1:] - 1], 0.0) if len(precision) else precision
    dense = Block(tuple(arrays), inner.dense_schema, block.weighted, rows, 0, precision)
    dense = dense._replace(counts=block.counts, offsets=block.offsets)
    return SplitRows(block, dense, entries, bool(found & EXTREME))


def split_pieces(block: Block, inner: InnerColumns, output_bytes: int = 0) -> Iterator[SplitRows]:
    others = [group for group in block.column_groups if not is_sparse(group)]
    row_bytes = deferred_bytes(others) + int(12 * sparse_shape(block.column_groups)[1]) + 20
    for piece in block.cuts(row_bytes + output_bytes):
        yield split_rows(piece, inner)
