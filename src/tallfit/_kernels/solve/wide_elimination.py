"""Factoring a wide State on a crew, in double-double or in float64."""

from ..._jit import (
    Crew,
    Floats,
    either,
    inline,
    kernel,
    loop,
    minimum,
    select,
    shared,
    splat,
    vectorized,
    when,
)
from ..layout.pairs import two_sum
from ..layout.state_layout import SINGLE, RawState, Sums
from ..tuning import PLAIN_SOLVE_BLOCK, STATE_ROWS
from .blocked_rows import BlockedRows, multiplier_words, subtract_earlier
from .elimination import Elimination, factor
from .factor_layout import INVERSE, INVERSE_PIVOT, RESIDUAL, ROW_STRIDE, UPPER, FactorRows
from .plain_elimination import eliminate_block

#: A column that keeps less of its square than this is past what float64 can serve.
_LEAST_PIVOT = 2.0**-8


def blocked_words(k: int) -> int:
    return BlockedRows.footprint({"multipliers": multiplier_words(k)}) + 8


@inline
def _describe(rows: BlockedRows, state: RawState, work: Floats, exact: bool) -> None:
    ld = state.ld
    rows.allot({"multipliers": multiplier_words(state.k)})
    rows.k, rows.q, rows.step, rows.pivot_low = state.k, state.q, ROW_STRIDE * ld, ld
    rows.low = select(exact, state.k * ROW_STRIDE * ld, 0)
    rows.upper, rows.inverse = work + UPPER * ld, work + INVERSE * ld
    rows.inverse_pivots = work + INVERSE_PIVOT * ld


@vectorized()
def _start_columns(state: RawState, work: Floats, intercept: bool) -> None:
    """Fill the workspace's rows that go by column.

    state  in
    work   out

    Cost: about 50 q flops.
    """
    FactorRows(Sums(state, SINGLE), work, intercept).start_columns()


@shared
@vectorized()
def _load_pairs(number: int, state: RawState, work: Floats, intercept: bool) -> None:
    """Fill one band of rows of [G | I].

    state  in
    work   in/out

    Cost: up to 25 flops for each entry.
    """
    rows = Elimination(Sums(state, SINGLE), work, intercept)
    rows.load_rows(number * STATE_ROWS, minimum((number + 1) * STATE_ROWS, rows.k))


@kernel
def factor_exactly(
    state: RawState,
    work: Floats,
    intercept: bool,
    start: int,
    stop: int,
    rows: BlockedRows,
    crew: Crew,
) -> None:
    """As `factor`, for the next EXACT_SOLVE_BLOCK rows or the last ones.

    state       in
    work, crew  in/out
    rows        scratch  `blocked_words` long

    Cost: about 5 k^3 + 7 k^2 m operations over all the blocks.
    """
    if start:
        _describe(rows, state, work, True)
        subtract_earlier(rows, start, stop, crew)
    else:
        _start_columns(state, work, intercept)
        _load_pairs(crew, (state.k + STATE_ROWS - 1) // STATE_ROWS, state, work, intercept)
    factor(SINGLE, state, work, intercept, start, start, stop)


@shared
@vectorized()
def _load_floats(number: int, state: RawState, work: Floats, intercept: bool) -> None:
    """Fill one band of rows of [G | I] in float64. Without an intercept, the first takes no part.

    state  in
    work   in/out

    Cost: up to 25 flops for each entry.
    """
    rows = FactorRows(Sums(state, SINGLE), work, intercept)
    for shifted in either(intercept):
        with loop(number * STATE_ROWS, minimum((number + 1) * STATE_ROWS, rows.k)) as i:
            upper, inverse = rows.upper(i), rows.inverse(i)
            with rows.aligned_span(i, rows.q) as j:
                value = two_sum(*rows.product(i, j, shifted))
                upper.hi.put(j, value.hi if shifted else select(i == 0, 0.0, value.hi))
                with when(i == 0):
                    upper.lo.put(j, value.lo)
            block_end = (i // PLAIN_SOLVE_BLOCK + 1) * PLAIN_SOLVE_BLOCK
            with rows.span(0, select(i == 0, rows.k, minimum(block_end, rows.k))) as j:
                inverse.hi.put(j, select(rows.columns(j) == i, 1.0, splat(0.0)))
            first = select(i == 0, 1.0, -rows.source.shift.entry(i))
            inverse.hi.set_entry(0, first if shifted else rows.full_sums.hi.entry(i))


@kernel
def factor_plainly(
    state: RawState,
    work: Floats,
    intercept: bool,
    start: int,
    stop: int,
    rows: BlockedRows,
    crew: Crew,
) -> bool:
    """Settle the next PLAIN_SOLVE_BLOCK rows, or the last ones. False if one of them is weak.

    state       in
    work, crew  in/out
    rows        scratch  `blocked_words` long

    Cost: 2 k^3 / 3 + k^2 m flops over all the blocks.
    """
    _describe(rows, state, work, False)
    diagonal = work + RESIDUAL * state.ld
    if start == 0:
        _start_columns(state, work, intercept)
        _load_floats(crew, (state.k + STATE_ROWS - 1) // STATE_ROWS, state, work, intercept)
        diagonal[0] = diagonal[0] if intercept else 0.0
    return eliminate_block(rows, start, stop, diagonal, 0.0, _LEAST_PIVOT, crew)
