"""A State's sums of products about the origin."""

import numpy as np

from .._kernels import cholesky
from .._kernels.state import row_length
from .solution import as_table
from .state import State, symmetric


def scaled_products(state: State) -> tuple[np.ndarray, np.ndarray]:
    """The first k rows of the unshifted Gram matrix, and its whole diagonal, rounded once."""
    work = np.empty(cholesky.workspace_rows(state.k) * row_length(state.q))
    cholesky.unshift(state.data, work)
    table = as_table(work, state)
    upper = np.triu(table[cholesky.FACTOR :: 4]) + np.triu(table[cholesky.FACTOR + 1 :: 4])
    return symmetric(upper), table[cholesky.TOTAL].copy()


def products(state: State) -> tuple[np.ndarray, np.ndarray]:
    """As `scaled_products`, in the data's own units."""
    (gram, diagonal) = scaled_products(state)
    scale = state.column_scale
    weight_scale = state.weight_scale
    return gram / weight_scale / scale / scale[
        : state.k, None
    ], diagonal / weight_scale / scale / scale
