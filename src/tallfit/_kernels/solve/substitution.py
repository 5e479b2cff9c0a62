"""From a factorisation to its solution."""

from typing import Any

from ..._jit import Floats, Var, kernel, loop, maximum, select, splat, sqrt, vectorized, when
from ..layout.pairs import Pair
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
from ..layout.state_layout import SINGLE, Cells, RawState, Sums
from .elimination import FROM_SCRATCH, factor
from .factor_layout import FactorRows, add_multiple, choose_pair

#: Residuals this small beside the sizes of y and of the terms that fit it are only rounding: that
#: of float64 itself, and what arithmetic may add, which is measured without their offsets.
STORED_ROUNDING, _COMPUTED_ROUNDING = 2.0**-50, 2e-14

NAN = float("nan")


class Substitution(FactorRows):
    def eliminate_ones(self) -> None:
        """Without an intercept the ones column is eliminated last, to see if anything is left."""
        with when(~self.intercept), loop(1, self.k) as pivot:
            factor = self.multiplier(self.inverse(pivot).entry(0), pivot)
            with self.span(self.k, self.q) as j:
                add_multiple(self.upper(0), j, factor, self.upper(pivot))
            with self.span(0, pivot + 1) as j:
                add_multiple(self.inverse(0), j, factor, self.inverse(pivot))

    def spans_constant(self) -> Any:
        spanned = Var(splat(True))
        with when(~self.intercept):
            own = self.source.precision.entry(0) * self.norm.entry(0)
            noise = sqrt(self.squared_noise(0, self.k)) + own
            spanned.value = self.inverse(0).hi.entry(0) <= noise * noise
        return spanned.value

    def substitute_back(self) -> None:
        """Leave the coefficients in the target columns of `inverse`."""
        with self.span(self.k, self.q) as j, loop(0, self.k) as step:
            i = self.k - 1 - step
            hi, lo = map(Var, self.upper(i).get(j))
            with loop(i + 1, self.k) as later:
                term = self.upper(i).entry(later).times(self.coefficients(later).get(j))
                hi.value, lo.value = Pair(hi.value, lo.value).plus(term.negated())
            value = Pair(hi.value, lo.value).normalised().times(self.inverse_pivot.entry(i))
            self.coefficients(i).put(j, value.normalised())

    def restore_intercept(self, j: Any) -> Any:
        """Undo the shift. Returns what rounding the coefficients takes from a central fit."""
        source = self.source
        hi, lo = map(Var, self.coefficients(0).get(j).plus_float(source.shift.get(j)))
        remainder = Var(splat(0.0))
        with loop(1, self.k) as i:
            coef, shift = self.coefficients(i).get(j), source.shift.entry(i)
            hi.value, lo.value = Pair(hi.value, lo.value).plus(coef.times_float(-shift))
            remainder.value += coef.lo * shift
        constant = Pair(hi.value, lo.value).normalised().where(self.intercept)
        self.coefficients(0).put(j, constant)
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

        # Scales are powers of two, so their reciprocals are exact, and cheaper to multiply by.
        units, weight_unit = self.target_units, 1.0 / root_weight
        with self.span(k, self.q) as j:
            units.put(j, 1.0 / source.scale.get(j))

        def norm(squares: Pair, j: Any) -> Any:
            return sqrt(maximum(0.0, squares.rounded())) * units.get(j) * weight_unit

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
            out.put(cell(REMAINDER, j), self.restore_intercept(j) * units.get(j))
        with self.span(k, self.q) as j:
            size, shifted = Var(self.norm.get(j)), Var(source.diagonal.hi.get(j))
            with loop(0, k) as i:
                coef = abs(self.coefficients(i).hi.get(j))
                size.value += coef * self.norm.entry(i)
                shifted.value += select(i == 0, 0.0, coef * source.diagonal.hi.entry(i) * coef)
            rounding = size.value * STORED_ROUNDING + sqrt(abs(shifted.value)) * _COMPUTED_ROUNDING
            out.put(cell(ROUNDING, j), rounding * units.get(j) * weight_unit)
        with loop(0, k) as i, self.span(k, self.q) as j:
            unit = select(i == 0, 1.0, source.scale.entry(i)) * units.get(j)
            kept = self.inverse_pivot.hi.entry(i) > 0
            out.put(cell(COEF + i, j), select(kept, self.coefficients(i).hi.get(j) * unit, NAN))

    def _total_squares(self, j: Any, centred: Any) -> Pair:
        sums, weight = self.source.sums.get(j), self.source.sums.entry(0)
        of_mean = sums.times(weight.reciprocal().where(weight.hi > 0)).times(sums)
        about_mean = self.source.diagonal.get(j).plus(of_mean.negated()).normalised()
        return choose_pair(centred, about_mean, self.total_squares.get(j))


@vectorized(variants=2)
def substitute(stacked: int, state: RawState, work: Floats, intercept: bool, out: Floats) -> None:
    """Solve for every target.

    state  in
    work   in/out  from `factor`; the coefficients are left in the target columns of `inverse`
    out    out     solution_size(k, m) cells, and one vector more

    Cost: about 6 k^2 m flops.
    """
    substitution = Substitution(Sums(state, stacked), work, intercept)
    substitution.eliminate_ones()
    centred = substitution.spans_constant()
    substitution.substitute_back()
    substitution.report(Cells(out, stacked), centred)


@kernel
def solve(state: RawState, work: Floats, intercept: bool, out: Floats) -> None:
    """`factor` all the rows, and `substitute`: a small fit feels each call.

    state      in
    work, out  in/out  as for those

    Cost: theirs.
    """
    factor(SINGLE, state, work, intercept, FROM_SCRATCH, 0, state.k)
    substitute(SINGLE, state, work, intercept, out)
