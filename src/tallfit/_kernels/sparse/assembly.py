"""Making one State of the dense columns' State and the sparse columns' sums.

The *inner* columns are those of the dense State, and then the sparse ones. Each of the State's own
is a combination of them, as a rule of one alone.
"""

from typing import Any

from ..._jit import Floats, Ints, Var, W, either, kernel, loop, maximum, minimum, vectorized, when
from ..layout.pairs import Pair
from ..layout.state_layout import RawState


def _pair(table: Floats, place: Any, gap: Any = 1) -> Pair:
    return Pair(table[place], table[place + gap])


@vectorized()
def _add_inner_row(
    dense: RawState,
    cross: Floats,
    origins: Ints,
    pairs: Floats,
    squares: Floats,
    a: int,
    factor: float,
    row: Floats,
) -> None:
    """row += factor * the products of inner column a, which is no target, with all the others.

    dense, cross, origins, pairs, squares  in      a pair that cannot occur has no place
    row                                    in/out  (hi, lo) by inner column

    Cost: about twenty flops for each inner column.
    """
    q, ld, width = dense.q, dense.ld, squares.size >> 1
    firsts = origins + width

    def add(b: Any, value: Pair) -> None:
        row[2 * b], row[2 * b + 1] = _pair(row, 2 * b).plus(value.times_float(factor)).normalised()

    def shifted_cross(s: Any, j: Any) -> Pair:
        own = _pair(cross, 2 * (j & -W) * width + 2 * W * s + (j & W - 1), W)
        return own.plus(_pair(cross, 2 * W * s, W).times_float(-dense.shift[j])).normalised()

    for is_dense in either(a < q):
        if is_dense:
            with loop(0, q) as j:
                add(j, _pair(dense.gram, 2 * minimum(a, j) * ld + maximum(a, j), ld).normalised())
            with loop(0, width) as s:
                add(q + s, shifted_cross(s, a))
            continue
        s = a - q
        with loop(0, q) as j:
            add(j, shifted_cross(s, j))
        add(a, _pair(squares, 2 * s))
        with loop(firsts[s], width) as t:
            add(q + t, _pair(pairs, 2 * (origins[s] + t)))
        with loop(0, s) as t, when(firsts[t] <= s):
            add(q + t, _pair(pairs, 2 * (origins[t] + s)))


@vectorized()
def _write_row(
    row: Floats, bounds: Ints, inner: Ints, factors: Floats, i: int, out: RawState
) -> None:
    """Combine a row's products with the inner columns into row i of the State.

    row, bounds, inner, factors  in
    out                          in/out

    Cost: about twenty flops for each term of the combinations.
    """
    gram, ld = out.gram + 2 * i * out.ld, out.ld
    with loop(i, out.q) as j:
        first = bounds[j]
        hi, lo = map(Var, _pair(row, 2 * inner[first]).times_float(factors[first]))
        with loop(first + 1, bounds[j + 1]) as term:
            product = _pair(row, 2 * inner[term]).times_float(factors[term])
            hi.value, lo.value = Pair(hi.value, lo.value).plus(product).normalised()
        gram[j], gram[ld + j] = hi.value, lo.value
    out.diagonal[i], out.diagonal[ld + i] = gram[i], gram[ld + i]


@kernel
def assemble(
    dense: RawState,
    cross: Floats,
    origins: Ints,
    pairs: Floats,
    squares: Floats,
    bounds: Ints,
    inner: Ints,
    factors: Floats,
    first: int,
    last: int,
    row: Floats,
    out: RawState,
) -> None:
    """Write rows first..last of the Gram matrix.

    dense, cross, pairs, squares  in       the last three are of unshifted columns
    origins                       in       as for `add_pairs`; then each column's first partner
    bounds, inner, factors        in       column j has terms bounds[j]..bounds[j + 1], at least one
    row                           scratch  two words for each inner column
    out                           in/out

    Cost: about twenty flops for each inner column and each term.
    """
    for i in range(first, last):
        for b in range(row.size):
            row[b] = 0.0
        for term in range(bounds[i], bounds[i + 1]):
            _add_inner_row(dense, cross, origins, pairs, squares, inner[term], factors[term], row)
        _write_row(row, bounds, inner, factors, i, out)
