"""The candidates of a scan, left where they lie."""

from functools import partial
from typing import Any

import numpy as np

from ..._engine.data.bands import Band, Candidates, band_of
from ..._engine.data.column_groups import READABLE, dtype_precision, precision_of, read_all
from ..._errors import InputError
from .arrays import array_columns, as_array
from .kinds import is_table
from .tables import as_columns


def _of_array(array: np.ndarray, start: int, stop: int) -> Band:
    part = array[:, start:stop]
    if part.dtype not in READABLE:
        return band_of(read_all(array_columns(part, "candidates").column_groups, 0, len(part)))
    return (
        Band(part.data, np.ma.getmaskarray(part))
        if isinstance(part, np.ma.MaskedArray)
        else Band(part)
    )


def _of_groups(groups: Any, rows: int, start: int, stop: int) -> Band:
    return band_of(read_all(groups[start:stop], 0, rows))


def candidate_columns(value: Any) -> tuple[Candidates, int, Any]:
    """And their number of rows, and any pandas index."""
    columns = as_columns(value, "candidates")
    if not columns.width:
        raise InputError("candidates has no columns. Pass rows x candidates.")
    if is_table(value) or columns.flat:
        groups = columns.column_groups
        read, copied = partial(_of_groups, groups, columns.rows), 8
        precision = np.array([*map(precision_of, groups)])
    else:
        array = as_array(value, "candidates")
        read, copied = partial(_of_array, array), 8 * (array.dtype not in READABLE)
        precision = np.broadcast_to(dtype_precision(array.dtype), columns.width)
    return Candidates(read, copied, precision, columns.names), columns.rows, columns.row_index
