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
    discounts: Floats, power: int, firsts: Ints, epochs: Ints, suffixes: Floats, totals: Floats
) -> None:
    """Sum each window's discounts, which have this power already, with nothing subtracted.

    discounts, firsts, epochs  in
    suffixes                   scratch  one for each row
    totals                     out      in the units of each row's epoch

    Cost: three sums for each row.
    """
    split, prefix = -1, 0.0
    for row in range(totals.size):
        if firsts[row] > split:
            split, prefix, suffixes[row] = row, 0.0, 0.0
            for earlier in range(row - 1, firsts[row] - 1, -1):
                factor = halved(power * (epochs[row] - epochs[earlier]))
                suffixes[earlier] = suffixes[earlier + 1] + discounts[earlier] * factor
        elif epochs[row] != epochs[row - 1]:
            prefix *= halved(power * (epochs[row] - epochs[row - 1]))
        prefix += discounts[row]
        factor = halved(power * (epochs[row] - epochs[split]))
        totals[row] = prefix + suffixes[firsts[row]] * factor
