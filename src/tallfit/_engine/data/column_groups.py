"""Column groups: some columns of a Block, all held in one way."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._kernels.layout.precision import FLOAT16_PRECISION, FLOAT32_PRECISION, FLOAT64_PRECISION
from ..._kernels.read.reader import DTYPES

READABLE = frozenset(DTYPES)


class Coded(NamedTuple):
    """Columns in which a row has one level: a run of *inner* columns for each column of `values`.

    lookup     by 1 + a row's code: its place among the `levels` of a run, or -1 if it is missing
    values     what the row has there; with none, it is 1
    contrasts  if given, levels x any: each run is changed to this basis
    picks      which of the columns that result are the group's
    """

    codes: np.ndarray
    lookup: np.ndarray
    levels: int
    values: Any
    contrasts: np.ndarray | None
    picks: np.ndarray


class Deferred(NamedTuple):
    """Columns that a kernel cannot read where they lie, so they are made a piece at a time.

    make       given (start, stop), returns those rows as dense groups, `width` columns in all
    row_bytes  what one row takes, once made
    precision  the rounding in the values, where their dtype does not show it
    start      the row of `make` that the group begins at
    sparse     the same columns as a Coded or a CSR matrix, for passes that can use that
    narrow     given (first, last), returns those columns, if they can be made without the rest
    seams      the rows of `make` at which its chunks begin; within one, it copies nothing
    """

    width: int
    make: Callable[[int, int], list[np.ndarray]]
    row_bytes: int
    precision: float = 0.0
    start: int = 0
    sparse: Any = None
    narrow: Callable[[int, int], "Deferred"] | None = None
    seams: np.ndarray | None = None


#: A dense group is a 1-D or 2-D array of a READABLE dtype, in any layout.
ColumnGroup = np.ndarray | Deferred
Group = TypeVar("Group", bound=ColumnGroup)


def width_of(group: ColumnGroup) -> int:
    if isinstance(group, Deferred):
        return group.width
    return group.shape[1] if group.ndim == 2 else 1


def dtype_precision(dtype: np.dtype) -> float:
    narrow = {2: FLOAT16_PRECISION, 4: FLOAT32_PRECISION} if dtype.kind == "f" else {}
    return narrow.get(dtype.itemsize, FLOAT64_PRECISION)


def precision_of(group: ColumnGroup) -> float:
    """The relative rounding that the group's values may have."""
    if isinstance(group, Deferred):
        return max(group.precision, FLOAT64_PRECISION)
    return dtype_precision(group.dtype)


def deferred_bytes(groups: Sequence[ColumnGroup]) -> int:
    """What one row of the Deferred groups takes. Zero only if there are none."""
    return sum(max(each.row_bytes, 1) for each in groups if isinstance(each, Deferred))


def cut_rows(group: ColumnGroup, start: int, stop: int) -> ColumnGroup:
    if isinstance(group, Deferred):
        return group._replace(start=group.start + start)
    return group[start:stop]


def read_rows(group: ColumnGroup, start: int, stop: int) -> list[np.ndarray]:
    """Some rows of a group, as dense groups."""
    if isinstance(group, Deferred):
        return group.make(group.start + start, group.start + stop)
    return [group[start:stop]]


def read_all(groups: Sequence[ColumnGroup], start: int, stop: int) -> list[np.ndarray]:
    return [array for each in groups for array in read_rows(each, start, stop)]


def one_column(group: ColumnGroup, start: int, stop: int) -> np.ndarray:
    """Some rows of a group that is one column wide."""
    return read_rows(group, start, stop)[0].reshape(-1)


def csr_group(matrix: Any) -> Deferred:
    def make(start: int, stop: int) -> list[np.ndarray]:
        return [matrix[start:stop].toarray().astype(float)]

    width, precision = matrix.shape[1], dtype_precision(matrix.dtype)
    return Deferred(width, make, 8 * width, precision, 0, matrix if width else None)


def take_rows(group: ColumnGroup, rows: np.ndarray) -> ColumnGroup:
    """A copy of some rows, which rise. A CSR matrix stays one."""
    if isinstance(group, Deferred) and hasattr(group.sparse, "indptr"):
        return csr_group(group.sparse[group.start + rows])
    first, last = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 0)
    return np.column_stack([each[rows - first] for each in read_rows(group, first, last)])


def pick_columns(groups: Sequence[ColumnGroup], columns: Sequence[int]) -> Deferred:
    """Some of the columns that `groups` hold side by side."""

    def make(start: int, stop: int) -> list[np.ndarray]:
        rows = read_all(groups, start, stop)
        singly = [column for array in rows for column in np.atleast_2d(array.T)]
        return [singly[j] for j in columns]

    precision = max(map(precision_of, groups), default=0.0)
    return Deferred(len(columns), make, deferred_bytes(groups), precision)


def _some_columns(group: ColumnGroup, first: int, last: int) -> ColumnGroup:
    if last - first == width_of(group):
        return group
    if not isinstance(group, Deferred):
        return group[:, first:last]
    if group.narrow is None:
        return pick_columns([group], range(first, last))
    return group.narrow(first, last)._replace(start=group.start)


def slice_columns(groups: Sequence[Group], first: int, last: int) -> list[Group]:
    """Columns first..last of groups that lie side by side. Nothing is copied."""
    kept: list[Any] = []
    seen = 0
    for group in groups:
        width = width_of(group)
        if seen < last and seen + width > first and width:
            kept.append(_some_columns(group, max(first - seen, 0), min(last - seen, width)))
        seen += width
    return kept


def is_sparse(group: ColumnGroup) -> bool:
    return isinstance(group, Deferred) and group.sparse is not None


def sparse_shape(groups: Sequence[ColumnGroup]) -> tuple[int, float]:
    """How many columns the sparse groups have, and about how many entries in a row."""
    width, entries = 0, 0.0
    for group in groups:
        if isinstance(group, Deferred) and (own := group.sparse) is not None:
            width += group.width
            if isinstance(own, Coded):
                entries += 1 if own.values is None else width_of(own.values)
            else:
                entries += own.nnz / max(own.shape[0], 1)
    return width, entries
