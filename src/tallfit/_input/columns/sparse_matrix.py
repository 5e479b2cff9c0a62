"""SciPy's sparse matrices and arrays, as columns."""

from typing import Any

from ..._engine.data.column_groups import csr_group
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
    return Columns((csr_group(rows),), rows.shape[0], rows.shape[1], False)
