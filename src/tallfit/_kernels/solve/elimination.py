"""Factoring a State: Cholesky elimination on [G | I], with R-style aliasing.

The rank rule needs each row of L^-1 as its column is reached, so both are made together.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from ..._jit import Floats, either, loop, maximum, minimum, select, splat, vectorized, when
from ..layout.pairs import Pair
from ..layout.state_layout import SINGLE, PairCells, RawState, Sums
from ..tuning import SOLVE_BLOCK
from .factor_layout import UNDERFLOW, FactorRows, add_multiple

FROM_SCRATCH = -1


class Elimination(FactorRows):
    def start(self) -> None:
        self.start_columns()
        self.load_rows(0, self.k)

    def load_rows(self, start: Any, stop: Any) -> None:
        for shifted in either(self.intercept):
            with loop(start, stop) as i:
                self._load_row(i, shifted)

    def _load_row(self, i: Any, shifted: bool) -> None:
        source, zero = self.source, splat(0.0)
        shift, full = source.shift.entry(i), self.full_sums.entry(i)
        with self.aligned_span(i, self.q) as j:
            self.upper(i).put(j, self.product(i, j, shifted))
        with self.span(
            0, select(i == 0, self.k, i + 1 if self.stacked else minimum((i | 3) + 1, self.k))
        ) as j:
            self.inverse(i).put(j, Pair(select(self.columns(j) == i, 1.0, zero), zero))
        if shifted:
            self.inverse(i).hi.set_entry(0, select(i == 0, 1.0, -shift))
        else:
            self.inverse(i).set_entry(0, full)

    def eliminate(self, taken: Any, start: Any, stop: Any) -> None:
        with loop(start, stop, SOLVE_BLOCK) as block:
            end = minimum(block + SOLVE_BLOCK, stop)
            done = 0
            if not self.stacked:  # most of a wide factor: settled rows, in register tiles
                done = select(((end - block) & 1) == 0, block & -4, taken)
                with loop(taken, done, 4) as pivot, loop(block, end, 2) as i:
                    self._subtract([pivot + each for each in range(4)], [i, i + 1])
            with loop(maximum(self.first, done), end) as pivot:
                with when(pivot >= block):
                    self._settle(pivot)
                with loop(maximum(pivot + 1, block), end) as i:
                    self._subtract([pivot], [i])

    def _subtract(self, pivots: list[Any], rows: list[Any]) -> None:
        """Take some settled rows out of some later ones."""
        factors = [
            [self.multiplier(self.upper(pivot).entry(i), pivot) for pivot in pivots] for i in rows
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

    def _settle(self, i: Any) -> None:
        """Row i is final: keep or alias its column, and book its share of each sum."""
        upper = self.upper(i)
        with self.aligned_span(i, self.q) as j:
            upper.put(j, upper.get(j).normalised())
        pivot, noise, rank = upper.entry(i), self.squared_noise(i, i + 1), self.rank.entry(0)
        kept = (pivot.hi > maximum(noise, UNDERFLOW)) & (rank < self.source.nobs.entry(0))
        inverse = pivot.reciprocal().where(kept)
        self.inverse_pivot.set_entry(i, inverse)
        self.rank.set_entry(0, select(kept, rank + 1.0, rank))
        with self.span(0, i + 1) as j:
            weights = self.inverse(i).hi.get(j)
            self.variance.put(j, self.variance.get(j) + weights * inverse.hi * weights)
        with self.span(self.k, self.q) as j:
            add_multiple(self.residual, j, upper.get(j).times(inverse).negated(), upper)


@vectorized(variants=2)
def factor(
    stacked: int, state: RawState, work: Floats, intercept: bool, taken: int, start: int, stop: int
) -> None:
    """Eliminate rows start..stop; call with consecutive ranges that cover 0..k.

    The rows before `taken`, a multiple of four, have been subtracted from them already. If it is
    FROM_SCRATCH, the workspace is filled first.
    A column is aliased if its residual on the earlier kept columns is no more than the inputs'
    rounding could explain.

    state  in
    work   in/out  workspace_rows(k) rows, each as long as the State's

    Cost: about 4 k^3 + 6 k^2 m flops in all.
    """
    elimination = Elimination(Sums(state, stacked), work, intercept)
    with when(taken == FROM_SCRATCH):
        elimination.start()
    elimination.eliminate(maximum(taken, 0), start, stop)


@vectorized()
def unshift(state: RawState, work: Floats) -> None:
    """Find the Gram matrix about the origin, and factor nothing.

    state  in
    work   out  as for `factor`: the matrix in `upper`, and its diagonal in TOTAL

    Cost: about 25 k q flops.
    """
    Elimination(Sums(state, SINGLE), work, splat(False).lane(0)).start()
