"""Looking over a panel's columns, for their magnitudes and their rounding."""

from typing import Any

from ..._jit import (
    Floats,
    Var,
    W,
    any_lane,
    fold,
    lane_numbers,
    loop,
    maximum,
    minimum,
    select,
    splat,
    vectorized,
    when,
)
from ..layout.panel import Panel
from ..layout.precision import value_precision
from ..read.reader import Reader

#: Whose peaks are wanted: columns that are zero so far, which tells them from ones whose
#: squares underflow; those and the shifted ones; or all.
BLANK_COLUMNS, SHIFTED_COLUMNS, EVERY_COLUMN = range(3)


@vectorized()
def find_peaks(panel: Panel, which: int, all_shifts: Floats, all_peaks: Floats) -> None:
    """Raise some columns' peaks to the magnitudes in hand.

    panel, all_shifts  in      the shifts go by source column
    all_peaks          in/out  likewise

    Cost: two operations for each vector of values that is wanted.
    """
    rows, end = panel.rows, panel.end
    peaks, shifts = all_peaks + panel.offset, all_shifts + panel.offset

    def is_wanted(peak: Any, shift: Any) -> Any:
        return select(shift == 0, peak == 0, which >= SHIFTED_COLUMNS) | (which == EVERY_COLUMN)

    with loop(panel.begin, end, W) as first:
        wanted = (lane_numbers() + first < end) & is_wanted(peaks.load(first), shifts.load(first))
        with (
            when(any_lane(wanted)),
            loop(first, minimum(first + W, end)) as j,
            when(is_wanted(peaks[j], shifts[j])),
        ):
            column, last = panel.column(j), (rows - 1) & -W
            largest = [Var(splat(peaks[j])) for _ in range(2)]
            with loop(0, rows, 2 * W) as i:
                for row, each in zip([i, minimum(i + W, last)], largest, strict=True):
                    each.value = maximum(abs(column.load(row)), each.value)
            peaks[j] = fold(maximum(largest[0].value, largest[1].value), maximum)


@vectorized()
def note_rounding(reader: Reader, panel: Panel, noted: Floats) -> bool:
    """Give each of X's columns its type's precision, once a used value may have been rounded.

    reader, panel  in
    noted          in/out  each column's precision so far

    Returns whether some narrow column is still all whole numbers.
    Cost: ten operations for each vector of a narrow column's values, until one is a fraction.
    """
    weights, undecided = panel.weights, Var(False)
    with loop(1, panel.k) as j, when(noted[j] < reader.precision[j]):
        column, worst = panel.column(j), Var(splat(noted[j]))
        shift, unit, precision = reader.shift[j], 1.0 / reader.scale[j], reader.precision[j]
        with loop(0, panel.rows, W) as i:
            own = value_precision((column.load(i) + shift) * unit, precision)
            worst.value = maximum(select(weights.load(i) > 0, own, 0.0), worst.value)
        noted[j] = fold(worst.value, maximum)
        undecided.value |= noted[j] < precision
    return undecided.value
