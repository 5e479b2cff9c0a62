"""The memory layout of a solution, in cells as a State's is.

    RANK, NOBS, CENTRED         one cell each
    UNIT_STDERR                 k cells
    RESIDUAL_NORM .. ROUNDING   a row of m cells each
    COEF                        k rows of m cells

REMAINDER is what rounding the coefficients to float64 takes from a fitted value near the shift.
ROUNDING is the largest residual norm that rounding could explain.
"""

from ..._jit import inline

RANK, NOBS, CENTRED, UNIT_STDERR = range(4)
RESIDUAL_NORM, SIGMA, EXPLAINED_NORM, REMAINDER, ROUNDING, COEF = range(6)


@inline
def row_start(k: int, m: int, row: int) -> int:
    return UNIT_STDERR + k + row * m


@inline
def solution_size(k: int, m: int) -> int:
    return row_start(k, m, COEF + k)
