"""From the rows' times to their windows and discounts. Rows are numbered in group order.

Times come as *ticks*: int64, or the bits of float64.
"""

from ..._jit import Floats, Ints, as_float, inline, kernel, select, to_float
from .window_runs import halved

#: Half-lives in an epoch, so that no weight grows enough to need scaling.
_EPOCH = 32.0
#: A discount is zero in float64 after this many half-lives. Rows are let go of in long steps.
_MEMORY = 1200
_SIGN = -(1 << 63)


@inline
def elapsed(ticks: Ints, are_floats: bool, earlier: int, later: int) -> float:
    a, b = ticks[earlier], ticks[later]
    return select(are_floats, as_float(b) - as_float(a), to_float(b - a, signed=False))


@inline
def _precedes(a: int, b: int, are_floats: bool) -> bool:
    return select(are_floats, as_float(a) < as_float(b), a < b)


@kernel
def find_fall(ticks: Ints, are_floats: bool, bounds: Ints) -> int:
    """The first row whose time is before that of the last row of its group; or -1.

    ticks, bounds  in

    Cost: a comparison for each row.
    """
    for group in range(bounds.size - 1):
        for row in range(bounds[group] + 1, bounds[group + 1]):
            if _precedes(ticks[row], ticks[row - 1], are_floats):
                return row
    return -1


@inline
def _has_left(earlier: int, later: int, window: int, are_floats: bool) -> bool:
    """`window` is in the form of the ticks. Whole ones are compared as unsigned, lest they wrap."""
    by_floats = as_float(earlier) <= as_float(later) - as_float(window)
    return select(are_floats, by_floats, (later - earlier) ^ _SIGN >= window ^ _SIGN)


@kernel
def find_firsts(ticks: Ints, are_floats: bool, bounds: Ints, window: int, firsts: Ints) -> None:
    """Find the first row of each row's window.

    ticks, bounds  in
    firsts         out

    Cost: two comparisons for each row.
    """
    for group in range(bounds.size - 1):
        first = bounds[group]
        for row in range(bounds[group], bounds[group + 1]):
            while first < row and _has_left(ticks[first], ticks[row], window, are_floats):
                first += 1
            firsts[row] = first


@kernel
def find_ages(
    ticks: Ints,
    are_floats: bool,
    bounds: Ints,
    halflife: float,
    used: Floats,
    firsts: Ints,
    epochs: Ints,
    levels: Floats,
) -> None:
    """Find each row's epoch, and how many half-lives into it the row is.

    Only a used row begins an epoch, so a long gap does not make the rows before it underflow.

    ticks, bounds, used  in
    firsts               in/out  moved past the rows that are too old to count
    epochs, levels       out

    Cost: a division for each row.
    """
    for group in range(bounds.size - 1):
        origin = oldest = bounds[group]
        epoch, head_start = 0, 0.0
        for row in range(bounds[group], bounds[group + 1]):
            level = head_start + elapsed(ticks, are_floats, origin, row) / halflife
            if level >= _EPOCH and used[row]:
                whole = int(min(level, 3.0 * _MEMORY))
                origin, epoch = row, epoch + whole
                level = head_start = level - whole if level < whole + 1 else 0.0
            epochs[row], levels[row] = epoch, level
            if epoch - epochs[oldest] > 2 * _MEMORY:
                while epoch - epochs[oldest] > _MEMORY:
                    oldest += 1
            firsts[row] = max(firsts[row], oldest)


@kernel
def sum_discounts(
    discounts: Floats,
    firsts: Ints,
    epochs: Ints,
    suffixes: Floats,
    totals: Floats,
    effective: Floats,
) -> None:
    """Sum each window's discounts, and their squares, with nothing subtracted.

    discounts, firsts, epochs  in
    suffixes                   scratch  two for each row; only touched if windows slide
    totals                     out      in the units of each row's epoch
    effective                  out      their squares, over the sums of the squares

    Cost: ten flops for each row.
    """
    split, total, squares = -1, 0.0, 0.0
    for row in range(totals.size):
        first = firsts[row]
        if first > split:
            split = row
            for earlier in range(row - 1, first - 1, -1):
                own = discounts[earlier] * halved(epochs[row] - epochs[earlier])
                total, squares = (
                    (own, own * own) if earlier == row - 1 else (total + own, squares + own * own)
                )
                suffixes[2 * earlier], suffixes[2 * earlier + 1] = total, squares
            total = squares = 0.0
        elif epochs[row] != epochs[row - 1]:
            factor = halved(epochs[row] - epochs[row - 1])
            total, squares = total * factor, squares * factor * factor
        total, squares = total + discounts[row], squares + discounts[row] * discounts[row]
        whole, whole_squares = total, squares
        if first < split:
            factor = halved(epochs[row] - epochs[split])
            whole += suffixes[2 * first] * factor
            whole_squares += suffixes[2 * first + 1] * factor * factor
        totals[row], effective[row] = whole, whole * whole / whole_squares


@kernel
def count_used(used: Floats, firsts: Ints, order: Ints, out: Floats, step: int) -> None:
    """Count each window's rows that are not zero, however old they are.

    used, firsts  in
    order         in   the input row of each; empty if they are in input order
    out           out  by input row, `step` apart

    Cost: two comparisons for each row.
    """
    count, first = 0, 0
    for row in range(firsts.size):
        count += used[row] != 0
        while first < firsts[row]:
            count -= used[first] != 0
            first += 1
        out[(order[row] if order.size else row) * step] = count
