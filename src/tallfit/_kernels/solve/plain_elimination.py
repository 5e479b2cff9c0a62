"""Elimination on [G | I] in float64, for a wide State with an intercept that is well conditioned.

It fills the hi rows of the workspace that `factor` fills, and leaves the lo rows as they are.
"""

from typing import Any

from ..._jit import (
    Floats,
    Var,
    W,
    inline,
    kernel,
    lane_numbers,
    loop,
    minimum,
    multiply_add,
    select,
    splat,
    vectorized,
)
from ..layout.state_layout import RawState
from ..tuning import JUDGE_ROWS, PLAIN_SOLVE_BLOCK, ROW_STEP
from .factor_layout import INVERSE, INVERSE_PIVOT, ROWS_PER_COLUMN, UPPER

#: A column that keeps less of its square than this is past what float64 can serve.
_LEAST_PIVOT = 2.0**-8


@inline
def plain_scratch_words(k: int) -> int:
    return k * (ROW_STEP + PLAIN_SOLVE_BLOCK) + 8


@vectorized()
def _pack_strip(
    rows: Floats, step: int, first: int, last: int, column: int, end: int, out: Floats
) -> None:
    """Copy ROW_STEP columns of rows first..last, with zeros from column `end` on.

    rows  in   `step` apart. If `end` is 0, each ends at its diagonal.
    out   out

    Cost: a load and a store for each vector.
    """
    with loop(first, last) as p:
        limit = select(end == 0, p + 1, end)
        for c in range(0, ROW_STEP, W):
            value = select(
                lane_numbers() + (column + c) < limit, rows.load(p * step + column + c), 0.0
            )
            out.store((p - first) * ROW_STEP + c, value)


@vectorized()
def _add_tile(
    multipliers: Floats, strip: Floats, depth: int, count: int, out: Floats, step: int
) -> None:
    """out += multipliers' strip, for `count` rows, which is at most JUDGE_ROWS.

    multipliers  in      depth x JUDGE_ROWS; its columns past the last repeat that one
    strip        in      depth x ROW_STEP
    out          in/out  rows `step` apart

    Cost: 2 * depth flops for each value of a tile.
    """
    columns = range(0, ROW_STEP, W)
    sums = [[Var(splat(0.0)) for _ in columns] for _ in range(JUDGE_ROWS)]
    with loop(0, depth) as p:
        values = [strip.load(p * ROW_STEP + c) for c in columns]
        for r, totals in enumerate(sums):
            multiplier = splat(multipliers[p * JUDGE_ROWS + r])
            for value, total in zip(values, totals, strict=True):
                total.value = multiply_add(value, multiplier, total.value)
    for r, totals in enumerate(sums):
        own = out + minimum(r, count - 1) * step
        for c, total in zip(columns, totals, strict=True):
            own.store(c, own.load(c) + select(r < count, total.value, 0.0))


@kernel
def subtract_rows(
    state: RawState, work: Floats, first: int, last: int, start: int, stop: int, scratch: Floats
) -> None:
    """Take the settled rows first..last out of rows start..stop.

    state    in       only its shape
    work     in/out
    scratch  scratch  `plain_scratch_words` long

    Cost: about 2 k flops for each pair of rows.
    """
    step, depth = ROWS_PER_COLUMN * state.ld, last - first
    upper, pivots = work + UPPER * state.ld, work + INVERSE_PIVOT * state.ld
    strip = scratch + ((-scratch.address & 63) >> 3)
    multipliers = strip + depth * ROW_STEP
    for i in range(start, stop, JUDGE_ROWS):
        for p in range(first, last):
            own = multipliers + ((i - start) * depth + (p - first) * JUDGE_ROWS)
            for r in range(JUDGE_ROWS):
                own[r] = -upper[p * step + min(i + r, stop - 1)] * pivots[p]
    lower_strips = (last + ROW_STEP - 1) // ROW_STEP
    for number in range(lower_strips + (state.q - start + ROW_STEP - 1) // ROW_STEP):
        is_lower = number < lower_strips
        column = number * ROW_STEP if is_lower else start + (number - lower_strips) * ROW_STEP
        rows, top = (work + INVERSE * state.ld, max(first, column)) if is_lower else (upper, first)
        _pack_strip(rows, step, top, last, column, 0 if is_lower else state.q, strip)
        for i in range(start, stop, JUDGE_ROWS):
            own = multipliers + ((i - start) * depth + (top - first) * JUDGE_ROWS)
            count = min(JUDGE_ROWS, stop - i)
            _add_tile(own, strip, last - top, count, rows + (i * step + column), step)


@inline
def _add_multiple(row: Floats, factor: float, other: Floats, start: int, stop: int) -> None:
    with loop(start, stop, W) as j:
        more: Any = select(lane_numbers() + j < stop, other.load(j), 0.0)
        row.store(j, multiply_add(more, factor, row.load(j)))


@kernel
def settle_rows(state: RawState, work: Floats, start: int, stop: int, scratch: Floats) -> bool:
    """Finish rows start..stop, from which all earlier ones have been taken. False if one is weak.

    state    in
    work     in/out
    scratch  scratch  as for `subtract_rows`

    Cost: about 2 k flops for each pair of the rows.
    """
    step, pivots = ROWS_PER_COLUMN * state.ld, work + INVERSE_PIVOT * state.ld
    upper, inverse = work + UPPER * state.ld, work + INVERSE * state.ld
    for top in range(start, stop, JUDGE_ROWS):
        end = min(top + JUDGE_ROWS, stop)
        if top > start:
            subtract_rows(state, work, start, top, top, end, scratch)
        for p in range(top, end):
            if not upper[p * step + p] > _LEAST_PIVOT * state.diagonal[p]:
                return False
            pivots[p] = 1 / upper[p * step + p]
            for i in range(p + 1, end):
                factor = -upper[p * step + i] * pivots[p]
                _add_multiple(upper + i * step, factor, upper + p * step, i, state.q)
                _add_multiple(inverse + i * step, factor, inverse + p * step, 0, p + 1)
    return True
