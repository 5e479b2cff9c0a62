"""SciPy's sparse matrices and arrays, as columns."""

from typing import Any

import numpy as np

from ..._engine.data.column_groups import Deferred, dtype_precision
from ..._errors import InputTypeError
from .arrays import Columns
from .kinds import is_instance


def is_sparse_matrix(value: Any) -> bool:
    return is_instance(value, "scipy.sparse", "sparray", "spmatrix")


def sparse_columns(matrix: Any) -> Columns:
    """Any format but CSR is converted to that, which copies its entries."""
    if matrix.dtype.kind not in "biuf":
        raise InputTypeError(
            f"X has the dtype {matrix.dtype}. Complex data not supported: pass real numbers."
        )
    rows = (matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix).tocsr()

    def make(start: int, stop: int) -> list[np.ndarray]:
        return [rows[start:stop].toarray().astype(float)]

    count, width = rows.shape
    group = Deferred(
        width, make, 8 * width, dtype_precision(rows.dtype), 0, rows if width else None
    )
    return Columns((group,), count, width, False)
