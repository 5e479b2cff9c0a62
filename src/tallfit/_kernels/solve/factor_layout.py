"""The workspace of a double-double factorisation G = L D L'.

It has the rows of D L' (`upper`) and of L^-1 (`inverse`). Row j of L^-1 is minus column j's
coefficients on the earlier columns. With an intercept G stays shifted, and L^-1 carries the shift
instead, so that it still refers to the columns as given. Without one, G is unshifted.
"""

from typing import Any

from ..._jit import Floats, Var, inline, maximum, minimum, select, splat, sqrt
from ..layout.pairs import Pair
from ..layout.precision import FLOAT32_PRECISION
from ..layout.state_layout import CellRows, PairCells, Sums

#: Rows of the workspace: five of floats, and then (hi, lo) pairs. From UPPER on, the hi rows of
#: `upper` and `inverse` alternate, and then their lo rows do: a float64 factor leaves those pages
#: untouched.
RANK_ROW, NORM, VARIANCE, ALLOWANCE, TARGET_UNITS = range(5)
INVERSE_PIVOT, TOTAL, RESIDUAL, FULL_SUMS, UPPER = range(5, 15, 2)
INVERSE, ROW_STRIDE = UPPER + 1, 2

#: Only weights that span hundreds of decades leave a column this little, and no digits with it.
UNDERFLOW = 2.0**-900


@inline
def workspace_rows(k: int) -> int:
    return UPPER + 2 * ROW_STRIDE * k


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
        return self._split_row(UPPER + ROW_STRIDE * i)

    def inverse(self, i: Any) -> PairCells:
        return self._split_row(INVERSE + ROW_STRIDE * i)

    def _split_row(self, number: Any) -> PairCells:
        return PairCells(self.row(number), self.row(number + ROW_STRIDE * self.k))

    def coefficients(self, i: Any) -> PairCells:
        """Column i's, under each target's own number."""
        return self.inverse(i)

    def product(self, i: Any, j: Any, shifted: bool) -> Pair:
        """Row i of G from column j. Unless `shifted`, the FULL_SUMS must be in place."""
        source, value = self.source, self.source.gram(i).get(j)
        if shifted:
            return value
        value = value.plus(source.sums.get(j).times_float(source.shift.entry(i)))
        return value.plus(self.full_sums.entry(i).times_float(source.shift.get(j)))

    def start_columns(self) -> None:
        source, zero = self.source, splat(0.0)
        weight = source.sums.entry(0)
        self.rank.set_entry(0, 0.0)
        with self.span(0, self.q) as j:
            shift, sums = source.shift.get(j), source.sums.get(j)
            full = sums.plus(weight.times_float(shift)).normalised()
            squares = source.diagonal.get(j)
            full_squares = squares.plus(
                sums.plus(full).normalised().times_float(shift)
            ).normalised()
            self.full_sums.put(j, full)
            self.total_squares.put(j, full_squares)
            self.residual.put(j, choose_pair(self.intercept, squares, full_squares))
            self.norm.put(j, sqrt(abs(full_squares.hi)))
            self.variance.put(j, zero)
            self.inverse_pivot.put(j, Pair(zero, zero))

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
