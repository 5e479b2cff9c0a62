"""Paired products need columns of about one size, so a slice is summed in units of its own."""

import math

from ..._jit import Crew, Floats, kernel, loop, minimum, shared, vectorized
from ..layout.state_layout import SINGLE, RawState, Sums
from ..tuning import STATE_ROWS


@shared
@vectorized()
def _scale_rows(number: int, sums: RawState, factors: Floats) -> None:
    """Multiply one band of Gram rows by their own columns' factors, and by the others'.

    sums     in/out
    factors  in

    Cost: two products for each word.
    """
    rows = Sums(sums, SINGLE)
    with loop(number * STATE_ROWS, minimum((number + 1) * STATE_ROWS, rows.k)) as i:
        own = factors[i]
        with rows.aligned_span(i, rows.q) as j:
            for part in rows.gram(i):
                part.put(j, part.get(j) * own * factors.load(j))


@kernel
def undo_balance(sums: RawState, balance: Floats, crew: Crew) -> float:
    """Take a slice's sums out of their balanced units, exactly.

    sums, crew  in/out
    balance     in/out  it is spent

    Returns how many times the error of plain products their error may be. Cost: k q flops.
    """
    least, most, ld = math.inf, 0.0, sums.ld
    for j in range(ld):
        squares = sums.diagonal[j] if j < sums.q else 0.0
        if squares != 0:
            least, most = min(least, squares), max(most, squares)
        # What is left in the products with a column of zeros is only rounding.
        balance[j] = 1 / balance[j] if squares != 0 else 0.0
        for place in (j, ld + j):
            sums.diagonal[place] = sums.diagonal[place] * balance[j] * balance[j]
    _scale_rows(crew, (sums.k + STATE_ROWS - 1) // STATE_ROWS, sums, balance)
    ratio = math.sqrt(most / least) if most else 1.0
    return ratio + 1 / ratio
