"""The relations that make columns aliased, and how far a new row may break them."""

from ..._jit import Floats, Var, loop, maximum, select, splat, sqrt, vectorized
from ..layout.state_layout import Cells, RawState, Sums
from .factor_layout import UNDERFLOW, FactorRows

#: A new row may break a relation by this many times a typical fitted row's rounding.
_ROW_NOISE = 16.0

_GOLDEN_STEP = (5**0.5 - 1) / 2


class _Relations(FactorRows):
    def find_allowances(self) -> None:
        """For each aliased column, how far a row like the fitted ones may break its relation.

        No fitted row breaks it by more than the column's whole residual. Kept columns get zero.
        """
        weight, nobs = self.source.sums.hi.entry(0), self.source.nobs.entry(0)
        with loop(0, self.k) as i:
            residual = maximum(self.upper(i).hi.entry(i), 0.0)
            squares = residual * nobs + _ROW_NOISE**2 * self.squared_noise(i, i + 1)
            is_aliased = (self.inverse_pivot.hi.entry(i) == 0) & (i >= self.first)
            allowance = sqrt(maximum(squares / weight, UNDERFLOW))
            self.allowance.set_entry(i, select(is_aliased, allowance, 0.0))

    def report_probe(self, out: Cells) -> None:
        """Write a mix of the relations."""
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
            out.put(j, values)


@vectorized(variants=2)
def bound_relations(stacked: int, state: RawState, work: Floats, intercept: bool) -> None:
    """Find each aliased column's allowance.

    state  in
    work   in/out  from `factor`; only its ALLOWANCE row changes

    Cost: about 5 k^2 flops.
    """
    _Relations(Sums(state, stacked), work, intercept).find_allowances()


@vectorized(variants=2)
def write_probe(stacked: int, state: RawState, work: Floats, intercept: bool, out: Floats) -> None:
    """Find a fit's *probe*.

    A row's product with the probe is at most 1 in size if it lies in the span of the fitted rows,
    but for the row's own rounding. A fit of full rank has a probe of zeros.

    state  in
    work   in/out  from `bound_relations`; its VARIANCE row is spent
    out    out     k cells

    Cost: k^2 flops.
    """
    _Relations(Sums(state, stacked), work, intercept).report_probe(Cells(out, stacked))
