"""One State's Gram matrix, in the orthonormal basis of another's factorisation."""

from typing import Any

from ..._jit import Floats, Var, inline, loop, maximum, minimum, select, splat, sqrt, vectorized
from ..layout.pairs import Pair, two_sum
from ..layout.state_layout import CellRows, RawState, Sums
from .factor_layout import FactorRows


@inline
def whitening_rows(k: int) -> int:
    return 3 * k + 4


def _sum(start: Any, stop: Any, term: Any, initial: Pair) -> Pair:
    hi, lo = map(Var, initial)
    with loop(start, stop) as j:
        hi.value, lo.value = Pair(hi.value, lo.value).plus(term(j))
    return two_sum(hi.value, lo.value)


@vectorized(variants=2)
def whiten_sums(
    stacked: int, state: RawState, work: Floats, intercept: bool, other: RawState, out: Floats
) -> None:
    """Find R^-T G R^-1, where R is the factor in `work` and G is of the same columns in `other`.

    It is in double-double, since its terms cancel as the square of the condition number.

    state, work, other  in
    out                 out  `whitening_rows` rows of k cells: the result, up to its diagonal;
                             the roots of the inverse pivots; and scratch

    Cost: 6 k^3 flops.
    """
    rows, second = FactorRows(Sums(state, stacked), work, intercept), Sums(other, stacked)
    k, result, zero = rows.k, CellRows(out, rows.k, stacked), Pair(splat(0.0), splat(0.0))
    roots, products = result.row(k), result.pair_row(k + 1)

    def form(a: Any) -> Any:
        """Row a of L^-1, for the other's scales and shifts."""
        return result.pair_row(k + 3 + 2 * a)

    ratios = result.row(3 * k + 3)
    with loop(0, k) as a:
        ratios.set_entry(a, rows.source.scale.entry(a) / second.scale.entry(a))
        roots.set_entry(a, sqrt(rows.inverse_pivot.hi.entry(a)))
        with loop(1, a + 1) as j:
            ratio = ratios.entry(j)
            form(a).set_entry(j, Pair(*(part * ratio for part in rows.inverse(a).entry(j))))
        constant = rows.inverse(a).entry(0).where(intercept)
        form(a).set_entry(
            0,
            _sum(1, a + 1, lambda j: form(a).entry(j).times_float(second.shift.entry(j)), constant),
        )
        with loop(0, a + 1) as j:

            def term(i: Any) -> Pair:
                return form(a).entry(i).times(second.gram(minimum(i, j)).entry(maximum(i, j)))

            products.set_entry(j, _sum(0, a + 1, term, zero))
        with loop(0, a + 1) as b:
            value = _sum(0, b + 1, lambda j: products.entry(j).times(form(b).entry(j)), zero).hi
            value = value * roots.entry(a) * roots.entry(b) * ratios.entry(0)
            result.row(a).set_entry(b, select(roots.entry(a) * roots.entry(b) > 0, value, 0.0))
