"""The candidates of a scan, left where they lie."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from ..._engine.data.bands import Band, Candidates, band_of
from ..._engine.data.column_groups import (
    READABLE,
    ColumnGroup,
    Deferred,
    precision_of,
    read_all,
    slice_columns,
    width_of,
)
from ..._errors import InputError
from .tables import as_columns


def _of_masked(array: np.ma.MaskedArray, start: int, stop: int) -> Band:
    part = array[:, start:stop]
    return Band(part.data, np.ma.getmaskarray(part))


def _of_groups(
    groups: Sequence[ColumnGroup], ends: list[int], rows: int, start: int, stop: int
) -> Band:
    """`ends` is the column after each group."""
    first = bisect_right(ends, start)
    skipped, own = ends[first - 1] if first else 0, groups[first : bisect_left(ends, stop) + 1]
    return band_of(read_all(slice_columns(own, start - skipped, stop - skipped), 0, rows))


def candidate_columns(value: Any) -> tuple[Candidates, int, Any]:
    """And their number of rows, and any pandas index."""
    columns = as_columns(value, "candidates")
    if not columns.width:
        raise InputError("candidates has no columns. Pass rows x candidates.")
    groups = columns.column_groups
    widths = [*map(width_of, groups)]
    read = partial(_of_groups, groups, [*accumulate(widths)], columns.rows)
    copied = 8 * (len(groups) > 1 or isinstance(groups[0], Deferred))
    if np.ma.isMaskedArray(value) and value.ndim == 2 and value.dtype in READABLE and copied:
        read, copied = partial(_of_masked, value), 0
    precision = np.repeat([*map(precision_of, groups)], widths)
    return Candidates(read, copied, precision, columns.names), columns.rows, columns.row_index
