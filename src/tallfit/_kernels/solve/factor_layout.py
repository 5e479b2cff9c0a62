"""The workspace of a double-double factorisation G = L D L'.

It has the rows of D L' (`upper`) and of L^-1 (`inverse`). Row j of L^-1 is minus column j's
coefficients on the earlier columns. With an intercept G stays shifted, and L^-1 carries the shift
instead, so that it still refers to the columns as given. Without one, G is unshifted.
"""

from typing import Any

from ..._jit import Floats, Var, inline, maximum, minimum, select, splat
from ..layout.pairs import Pair
from ..layout.precision import FLOAT32_PRECISION
from ..layout.state_layout import CellRows, PairCells, Sums

#: Rows of the workspace: five of floats, and then (hi, lo) pairs. From UPPER on, rows of
#: `upper` and `inverse` alternate.
RANK_ROW, NORM, VARIANCE, ALLOWANCE, TARGET_UNITS = range(5)
INVERSE_PIVOT, TOTAL, RESIDUAL, FULL_SUMS, UPPER, INVERSE = range(5, 17, 2)
ROWS_PER_COLUMN = 4

#: Only weights that span hundreds of decades leave a column this little, and no digits with it.
UNDERFLOW = 2.0**-900


@inline
def workspace_rows(k: int) -> int:
    return UPPER + ROWS_PER_COLUMN * k


class FactorRows(CellRows):
    """A factorisation's workspace, as emitted code sees it, beside the `source` that it is of."""

    def __init__(self, sums: Sums, memory: Floats, intercept: Any) -> None:
        super().__init__(memory, sums.ld, sums.stacked)
        self.source, self.k, self.q, self.intercept = sums, sums.k, sums.q, intercept
        self.first = select(intercept, 0, 1)
        self.rank, self.norm, self.variance = map(self.row, [RANK_ROW, NORM, VARIANCE])
        self.allowance, self.target_units = self.row(ALLOWANCE), self.row(TARGET_UNITS)
        self.inverse_pivot, self.full_sums = map(self.pair_row, [INVERSE_PIVOT, FULL_SUMS])
        self.total_squares, self.residual = map(self.pair_row, [TOTAL, RESIDUAL])

    def upper(self, i: Any) -> PairCells:
        return self.pair_row(UPPER + ROWS_PER_COLUMN * i)

    def inverse(self, i: Any) -> PairCells:
        return self.pair_row(INVERSE + ROWS_PER_COLUMN * i)

    def multiplier(self, entry: Pair, pivot: Any) -> Pair:
        return entry.times(self.inverse_pivot.entry(pivot)).negated()

    def squared_noise(self, row: Any, stop: Any) -> Any:
        """The square of the largest residual that the rounding of the inputs could explain.

        Rounding coarser than float32's adds in quadrature: its worst case, over hundreds of
        columns, would explain real ones.
        """
        fine, coarse = Var(splat(0.0)), Var(splat(0.0))
        with self.span(0, stop) as j:
            weights = self.inverse(row).get(j).normalised()
            self.inverse(row).put(j, weights)
            precision, column = self.source.precision.get(j), self.columns(j)
            counted = (column >= self.first) & (column < self.k)
            size = select(counted, abs(weights.hi) * self.norm.get(j), 0.0)
            fine.value += size * minimum(precision, FLOAT32_PRECISION)
            rough = select(precision > FLOAT32_PRECISION, size * precision, 0.0)
            coarse.value += rough * rough
        total = self.total(fine.value)
        return maximum(self.total(coarse.value), total * total)


def choose_pair(condition: Any, yes: Pair, no: Pair) -> Pair:
    return Pair(select(condition, yes.hi, no.hi), select(condition, yes.lo, no.lo))


def add_multiple(row: PairCells, j: Any, factor: Pair, other: PairCells) -> None:
    row.put(j, row.get(j).plus(factor.times(other.get(j))))
