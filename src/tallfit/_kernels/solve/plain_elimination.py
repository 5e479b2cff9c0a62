"""Elimination in float64, a block of rows at a time: to judge a slice, or to solve a wide State."""

from typing import Any

from ..._jit import (
    Crew,
    Floats,
    Var,
    W,
    kernel,
    lane_numbers,
    loop,
    minimum,
    multiply_add,
    select,
    shared,
    splat,
    vectorized,
    when,
)
from ..tuning import PLAIN_SOLVE_ROWS, ROW_STEP
from .blocked_rows import (
    BlockedRows,
    add_tile,
    find_multipliers,
    multipliers_of,
    pack_strip,
    strip_memory,
    subtract_earlier,
)


@vectorized()
def factor_square(
    rows: BlockedRows,
    start: int,
    stop: int,
    end: int,
    diagonal: Floats,
    margin: float,
    least: float,
) -> bool:
    """Eliminate within rows start..stop of `upper`, up to column `end`.

    rows      in/out
    diagonal  in      of G. Each pivot is reduced by `margin` times its entry.

    Returns False at a pivot of no more than `least` times an entry that is not zero.
    Cost: (stop - start)^2 flops for each column.
    """
    upper, step, pivots, factors = rows.upper, rows.step, rows.inverse_pivots, rows.multipliers
    holds, last_vector = Var(True), (end - 1) & -W

    def subtract(targets: list[Any], first: Any, last: Any) -> None:
        """A row or a vector that is repeated, so as not to overrun, is only computed twice."""
        with loop(first, last) as p:
            for number, i in enumerate(targets):
                factors[(p - first) * len(targets) + number] = -upper[p * step + i] * pivots[p]
        with loop(targets[0] & -W, end, ROW_STEP) as j:
            columns = [minimum(j + c, last_vector) for c in range(0, ROW_STEP, W)]
            sums = [[Var(splat(0.0)) for _ in columns] for _ in targets]
            with loop(first, last) as p:
                settled = [upper.load(p * step + column) for column in columns]
                for number, own in enumerate(sums):
                    factor = factors[(p - first) * len(targets) + number]
                    for row, total in zip(settled, own, strict=True):
                        total.value = multiply_add(row, factor, total.value)
            results = [
                (i * step + column, column, upper.load(i * step + column) + total.value)
                for i, own in zip(targets, sums, strict=True)
                for column, total in zip(columns, own, strict=True)
            ]
            for place, column, value in results:
                upper.store(place, select(lane_numbers() + column < end, value, 0.0))

    with loop(start, stop, PLAIN_SOLVE_ROWS) as top, when(holds.value):
        with when(top > start):
            subtract([minimum(top + r, stop - 1) for r in range(PLAIN_SOLVE_ROWS)], start, top)
        with loop(top, minimum(top + PLAIN_SOLVE_ROWS, stop)) as i:
            subtract([i], top, i)
            pivot = upper[i * step + i] - margin * diagonal[i]
            pivots[i] = select(pivot > 0, 1.0 / pivot, 0.0)
            holds.value &= (pivot > least * diagonal[i]) | (diagonal[i] == 0)
    return holds.value


@vectorized()
def _finish_tile(multipliers: Floats, out: Floats, step: int, height: int, width: int) -> None:
    """Take each of a tile's rows out of those below it.

    multipliers  in      from the tile's first row on
    out          in/out  as for `add_tile`

    Cost: PLAIN_SOLVE_ROWS flops for each value.
    """
    with loop(0, minimum(width, ROW_STEP), W) as c:
        done = [out.load(c)]
        for r in range(1, PLAIN_SOLVE_ROWS):
            place = minimum(r, height - 1) * step + c
            value = out.load(place)
            for p, row in enumerate(done):
                factor = select(r < height, multipliers[p * PLAIN_SOLVE_ROWS + r], 0.0)
                value = multiply_add(row, factor, value)
            out.store(place, value)
            done.append(value)


@shared
@kernel
def _substitute_in_strip(number: int, rows: BlockedRows, start: int, stop: int, end: int) -> None:
    """Do to one strip of a block what `factor_square` did to the columns before `end`.

    rows  in/out

    Cost: (stop - start)^2 flops for each column.
    """
    step, strip, upper_strips = rows.step, strip_memory(), (rows.q - end + ROW_STEP - 1) // ROW_STEP
    lower = number >= upper_strips
    column = (number - upper_strips) * ROW_STEP if lower else end + number * ROW_STEP
    matrix = (rows.inverse if lower else rows.upper) + column
    width = (stop if lower else rows.q) - column
    for top in range(start, stop, PLAIN_SOLVE_ROWS):
        own = multipliers_of(rows, 0, 0, (top - start) // PLAIN_SOLVE_ROWS)
        done, height, out = top - start, min(PLAIN_SOLVE_ROWS, stop - top), matrix + top * step
        add_tile(0, rows, own, strip, done, out, height, width, out)
        _finish_tile(own + done * PLAIN_SOLVE_ROWS, out, step, height, width)
        pack_strip(0, rows, lower, top, top + height, column, strip + done * ROW_STEP)


@kernel
def eliminate_block(
    rows: BlockedRows,
    start: int,
    stop: int,
    diagonal: Floats,
    margin: float,
    least: float,
    crew: Crew,
) -> bool:
    """Settle the next PLAIN_SOLVE_BLOCK rows, or the last ones. See `factor_square`.

    rows, crew  in/out  in `inverse`, the block's rows must be zero from the diagonal to `stop`
    diagonal    in

    Cost: k^3 / 3 flops over all the blocks, and as many again for `inverse`.
    """
    if start:
        subtract_earlier(rows, start, stop, crew)
    end = rows.q if stop == rows.k else stop
    if not factor_square(rows, start, stop, end, diagonal, margin, least):
        return False
    strips = (rows.q - end + ROW_STEP - 1) // ROW_STEP
    strips += (stop + ROW_STEP - 1) // ROW_STEP if rows.inverse.size else 0
    if strips:
        find_multipliers(0, rows, start, stop, start, stop, 0)
        _substitute_in_strip(crew, strips, rows, start, stop, end)
    return True
