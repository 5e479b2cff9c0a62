"""Solving a State: double-double Cholesky with R-style aliasing.

Elimination on [G | I] leaves G = L D L' as the rows of D L' (`upper`) and of L^-1
(`inverse`). Row j of L^-1 is minus column j's coefficients on the earlier columns, which the
rank rule needs. With an intercept G stays shifted, and I carries the shift instead, so that
L^-1 still refers to the columns as given. Without one, G is moved back to the origin, and
the ones column is eliminated last, to learn whether the other columns span it.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from ..._jit import (
    Floats,
    Var,
    either,
    inline,
    loop,
    maximum,
    minimum,
    select,
    splat,
    sqrt,
    vectorized,
    when,
)
from ..layout.pairs import Pair
from ..layout.precision import FLOAT32_PRECISION
from ..layout.solution_layout import (
    CENTRED,
    COEF,
    EXPLAINED_NORM,
    NOBS,
    RANK,
    REMAINDER,
    RESIDUAL_NORM,
    ROUNDING,
    SIGMA,
    UNIT_STDERR,
    row_start,
)
from ..layout.state_layout import SINGLE, CellRows, Cells, PairCells, RawState, Sums
from ..tuning import SOLVE_BLOCK

#: Rows of the workspace: four of floats, and then (hi, lo) pairs. From UPPER on, rows of
#: `upper` and `inverse` alternate.
RANK_ROW, NORM, VARIANCE, ALLOWANCE = range(4)
INVERSE_PIVOT, TOTAL, RESIDUAL, FULL_SUMS, UPPER, INVERSE = range(4, 16, 2)
ROWS_PER_COLUMN = 4

#: Only weights that span hundreds of decades leave a column this little, and no digits with it.
_UNDERFLOW = 2.0**-900

#: Residuals this small beside the sizes of y and of the terms that fit it are only rounding.
_EXACT_FIT = 1e-14

#: A new row may break a relation by this many times a typical fitted row's rounding.
_ROW_NOISE = 16.0

_GOLDEN_STEP = (5**0.5 - 1) / 2
NAN = float("nan")


@inline
def workspace_rows(k: int) -> int:
    return UPPER + ROWS_PER_COLUMN * k


class _Elimination(CellRows):
    def __init__(self, sums: Sums, memory: Floats, intercept: Any) -> None:
        super().__init__(memory, sums.ld, sums.stacked)
        self.source, self.k, self.q, self.intercept = sums, sums.k, sums.q, intercept
        self.first = select(intercept, 0, 1)
        self.rank, self.norm, self.variance = map(self.row, [RANK_ROW, NORM, VARIANCE])
        self.allowance = self.row(ALLOWANCE)
        self.inverse_pivot, self.full_sums = map(self.pair_row, [INVERSE_PIVOT, FULL_SUMS])
        self.total_squares, self.residual = map(self.pair_row, [TOTAL, RESIDUAL])

    def upper(self, i: Any) -> PairCells:
        return self.pair_row(UPPER + ROWS_PER_COLUMN * i)

    def inverse(self, i: Any) -> PairCells:
        return self.pair_row(INVERSE + ROWS_PER_COLUMN * i)

    def start(self) -> None:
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
            self.residual.put(j, _choose(self.intercept, squares, full_squares))
            self.norm.put(j, sqrt(abs(full_squares.hi)))
            self.variance.put(j, zero)
            self.inverse_pivot.put(j, Pair(zero, zero))
        for shifted in either(self.intercept):
            with loop(0, self.k) as i:
                self._load_row(i, shifted)

    def _load_row(self, i: Any, shifted: bool) -> None:
        source, zero = self.source, splat(0.0)
        shift, full = source.shift.entry(i), self.full_sums.entry(i)
        with self.aligned_span(i, self.q) as j:
            value = source.gram(i).get(j)
            if not shifted:
                value = value.plus(source.sums.get(j).times_float(shift))
                value = value.plus(full.times_float(source.shift.get(j)))
            self.upper(i).put(j, value)
        with self.span(
            0, select(i == 0, self.k, i + 1 if self.stacked else minimum((i | 3) + 1, self.k))
        ) as j:
            self.inverse(i).put(j, Pair(select(self.columns(j) == i, 1.0, zero), zero))
        if shifted:
            self.inverse(i).hi.set_entry(0, select(i == 0, 1.0, -shift))
        else:
            self.inverse(i).set_entry(0, full)

    def eliminate(self, start: Any, stop: Any) -> None:
        with loop(start, stop, SOLVE_BLOCK) as block:
            end = minimum(block + SOLVE_BLOCK, stop)
            done = 0
            if not self.stacked:  # most of a wide factor: settled rows, in register tiles
                done = select(((end - block) & 1) == 0, block & -4, 0)
                with loop(0, done, 4) as pivot, loop(block, end, 2) as i:
                    self._subtract([pivot + each for each in range(4)], [i, i + 1])
            with loop(maximum(self.first, done), end) as pivot:
                with when(pivot >= block):
                    self._settle(pivot)
                with loop(maximum(pivot + 1, block), end) as i:
                    self._subtract([pivot], [i])

    def _subtract(self, pivots: list[Any], rows: list[Any]) -> None:
        """Take some settled rows out of some later ones."""
        factors = [
            [self._multiplier(self.upper(pivot).entry(i), pivot) for pivot in pivots] for i in rows
        ]

        def update(matrix: Callable[[Any], PairCells], j: Any) -> None:
            settled = [matrix(pivot).get(j) for pivot in pivots]
            for i, own in zip(rows, factors, strict=True):
                terms = map(Pair.times, own, settled)
                matrix(i).put(j, reduce(Pair.plus, terms, matrix(i).get(j)))

        with self.aligned_span(rows[0], self.q) as j:
            update(self.upper, j)
        with self.span(0, pivots[-1] + 1) as j:
            update(self.inverse, j)

    def _multiplier(self, entry: Pair, pivot: Any) -> Pair:
        return entry.times(self.inverse_pivot.entry(pivot)).negated()

    def _squared_noise(self, row: Any, stop: Any) -> Any:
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

    def _settle(self, i: Any) -> None:
        """Row i is final: keep or alias its column, and book its share of each sum."""
        upper = self.upper(i)
        with self.aligned_span(i, self.q) as j:
            upper.put(j, upper.get(j).normalised())
        pivot, noise, rank = upper.entry(i), self._squared_noise(i, i + 1), self.rank.entry(0)
        kept = (pivot.hi > maximum(noise, _UNDERFLOW)) & (rank < self.source.nobs.entry(0))
        inverse = pivot.reciprocal().where(kept)
        self.inverse_pivot.set_entry(i, inverse)
        self.rank.set_entry(0, select(kept, rank + 1.0, rank))
        with self.span(0, i + 1) as j:
            weights = self.inverse(i).hi.get(j)
            self.variance.put(j, self.variance.get(j) + weights * inverse.hi * weights)
        with self.span(self.k, self.q) as j:
            _add_multiple(self.residual, j, upper.get(j).times(inverse).negated(), upper)

    def spans_constant(self) -> Any:
        spanned = Var(splat(True))
        with when(~self.intercept):
            with loop(1, self.k) as pivot:
                factor = self._multiplier(self.inverse(pivot).entry(0), pivot)
                with self.span(self.k, self.q) as j:
                    _add_multiple(self.upper(0), j, factor, self.upper(pivot))
                with self.span(0, pivot + 1) as j:
                    _add_multiple(self.inverse(0), j, factor, self.inverse(pivot))
            own = self.source.precision.entry(0) * self.norm.entry(0)
            noise = sqrt(self._squared_noise(0, self.k)) + own
            spanned.value = self.inverse(0).hi.entry(0) <= noise * noise
        return spanned.value

    def substitute_back(self) -> None:
        """Leave the coefficients in the target columns of `inverse`."""
        with loop(0, self.k) as step, self.span(self.k, self.q) as j:
            i = self.k - 1 - step
            hi, lo = map(Var, self.upper(i).get(j))
            with loop(i + 1, self.k) as later:
                term = self.upper(i).entry(later).times(self.inverse(later).get(j))
                hi.value, lo.value = Pair(hi.value, lo.value).plus(term.negated())
            value = Pair(hi.value, lo.value).normalised().times(self.inverse_pivot.entry(i))
            self.inverse(i).put(j, value.normalised())

    def restore_intercept(self, j: Any) -> Any:
        """Undo the shift. Returns what rounding the coefficients takes from a central fit."""
        source = self.source
        hi, lo = map(Var, self.inverse(0).get(j).plus_float(source.shift.get(j)))
        remainder = Var(splat(0.0))
        with loop(1, self.k) as i:
            coef, shift = self.inverse(i).get(j), source.shift.entry(i)
            hi.value, lo.value = Pair(hi.value, lo.value).plus(coef.times_float(-shift))
            remainder.value += coef.lo * shift
        constant = Pair(hi.value, lo.value).normalised().where(self.intercept)
        self.inverse(0).put(j, constant)
        return remainder.value + constant.lo

    def report(self, out: Cells, centred: Any) -> None:
        source, k, m = self.source, self.k, self.q - self.k
        out.set_entry(RANK, self.rank.entry(0))
        out.set_entry(NOBS, source.nobs.entry(0))
        out.set_entry(CENTRED, select(centred, 1.0, 0.0))
        root_weight = sqrt(source.scale.entry(0))
        with self.span(0, k) as j:
            unit = sqrt(self.variance.get(j)) * source.column_scale(j) * root_weight
            out.put(UNIT_STDERR + j, select(self.inverse_pivot.hi.get(j) > 0, unit, NAN))

        # Vectors overrun into the next row, so the rows are written in order.
        def cell(row: Any, j: Any) -> Any:
            return row_start(k, m, row) + (j - k)

        def norm(squares: Pair, j: Any) -> Any:
            return sqrt(maximum(0.0, squares.rounded())) / source.scale.get(j) / root_weight

        with self.span(k, self.q) as j:
            total = self._total_squares(j, centred)
            self.total_squares.put(j, total)
            inexact = (total.hi > 0) & (self.rank.entry(0) < source.nobs.entry(0))
            self.residual.put(j, self.residual.get(j).where(inexact))
            out.put(cell(RESIDUAL_NORM, j), norm(self.residual.get(j), j))
        with self.span(k, self.q) as j:
            freedom = source.nobs.entry(0) - self.rank.entry(0)
            out.put(cell(SIGMA, j), out.get(cell(RESIDUAL_NORM, j)) / sqrt(freedom))
        with self.span(k, self.q) as j:
            explained = self.total_squares.get(j).plus(self.residual.get(j).negated())
            has_slope = self.rank.entry(0) > select(centred, 1.0, 0.0)
            out.put(cell(EXPLAINED_NORM, j), norm(explained.where(has_slope), j))
        with self.span(k, self.q) as j:
            out.put(cell(REMAINDER, j), self.restore_intercept(j) / source.scale.get(j))
        with self.span(k, self.q) as j:
            size = Var(self.norm.get(j))
            with loop(0, k) as i:
                size.value += abs(self.inverse(i).hi.get(j)) * self.norm.entry(i)
            out.put(
                cell(ROUNDING, j), size.value * (_EXACT_FIT / root_weight) / source.scale.get(j)
            )
        with loop(0, k) as i, self.span(k, self.q) as j:
            units = select(i == 0, 1.0, source.scale.entry(i)) / source.scale.get(j)
            kept = self.inverse_pivot.hi.entry(i) > 0
            out.put(cell(COEF + i, j), select(kept, self.inverse(i).hi.get(j) * units, NAN))

    def find_allowances(self) -> None:
        """For each aliased column, how far a row like the fitted ones may break its relation.

        No fitted row breaks it by more than the column's whole residual. Kept columns get zero.
        """
        weight, nobs = self.source.sums.hi.entry(0), self.source.nobs.entry(0)
        with loop(0, self.k) as i:
            residual = maximum(self.upper(i).hi.entry(i), 0.0)
            squares = residual * nobs + _ROW_NOISE**2 * self._squared_noise(i, i + 1)
            is_aliased = (self.inverse_pivot.hi.entry(i) == 0) & (i >= self.first)
            allowance = sqrt(maximum(squares / weight, _UNDERFLOW))
            self.allowance.set_entry(i, select(is_aliased, allowance, 0.0))

    def report_probe(self, out: Cells) -> None:
        """Write a mix of the relations in place of the first target's coefficients."""
        k, probe, mix = self.k, self.variance, Var(splat(0.5))
        with self.span(0, k) as j:
            probe.put(j, splat(0.0))
        total = Var(splat(0.0))
        with loop(0, k) as i:
            # Irrational shares, so that no simple row breaks two relations and hides it.
            mix.value += _GOLDEN_STEP
            mix.value = select(mix.value < 1.0, mix.value, mix.value - 1.0)
            allowance = self.allowance.entry(i)
            share = select(allowance > 0, sqrt(1.0 + mix.value), 0.0)
            total.value += share
            factor = select(allowance > 0, share / allowance, 0.0)
            with self.span(0, i + 1) as j:
                counted = (self.columns(j) >= self.first) & (self.columns(j) <= i)
                probe.put(
                    j, probe.get(j) + select(counted, factor * self.inverse(i).hi.get(j), 0.0)
                )
        with self.span(0, k) as j:
            values = probe.get(j) * self.source.column_scale(j) / maximum(total.value, 1.0)
            out.put(row_start(k, 1, COEF) + j, values)

    def _total_squares(self, j: Any, centred: Any) -> Pair:
        sums, weight = self.source.sums.get(j), self.source.sums.entry(0)
        of_mean = sums.times(weight.reciprocal().where(weight.hi > 0)).times(sums)
        about_mean = self.source.diagonal.get(j).plus(of_mean.negated()).normalised()
        return _choose(centred, about_mean, self.total_squares.get(j))


def _choose(condition: Any, yes: Pair, no: Pair) -> Pair:
    return Pair(select(condition, yes.hi, no.hi), select(condition, yes.lo, no.lo))


def _add_multiple(row: PairCells, j: Any, factor: Pair, other: PairCells) -> None:
    row.put(j, row.get(j).plus(factor.times(other.get(j))))


@vectorized(variants=2)
def solve(
    stacked: int, state: RawState, work: Floats, intercept: bool, start: int, stop: int, out: Floats
) -> None:
    """Eliminate rows start..stop; call with consecutive ranges that cover 0..k.

    work  in/out  workspace_rows(k) rows, each as long as the State's; holds the factor after
    out   out     solution_size(k, m) cells and one vector more, written by the last call

    A column is aliased if its residual on the earlier kept columns is no more than the
    inputs' rounding could explain. Cost: about 4 k^3 + 12 k^2 m flops.
    """
    elimination = _Elimination(Sums(state, stacked), work, intercept)
    with when(start == 0):
        elimination.start()
    elimination.eliminate(start, stop)
    with when(stop == state.k):
        centred = elimination.spans_constant()
        elimination.substitute_back()
        elimination.report(Cells(out, stacked), centred)


@vectorized(variants=2)
def bound_relations(stacked: int, state: RawState, work: Floats, intercept: bool) -> None:
    """After `solve`, fill the ALLOWANCE row of `work`. Cost: about 4 k^2 flops."""
    _Elimination(Sums(state, stacked), work, intercept).find_allowances()


@vectorized(variants=2)
def write_probe(stacked: int, state: RawState, work: Floats, intercept: bool, out: Floats) -> None:
    """After `bound_relations`, replace the coefficients of a solution of one target by its probe.

    A row's product with the probe is at most 1 in size if it lies in the span of the fitted rows,
    but for the row's own rounding. A fit of full rank has a probe of zeros. Cost: k^2 flops.
    """
    _Elimination(Sums(state, stacked), work, intercept).report_probe(Cells(out, stacked))


@vectorized()
def unshift(state: RawState, work: Floats) -> None:
    """Leave the Gram matrix about the origin in `upper`, and its diagonal in TOTAL."""
    _Elimination(Sums(state, SINGLE), work, splat(False).lane(0)).start()
