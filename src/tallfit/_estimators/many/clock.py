"""What ages the rows of rolling windows: their times, or their count."""

from typing import NamedTuple

import numpy as np

from ..._errors import InputError
from ..._kernels.many import timing
from .partition import GroupOrder


class Clock(NamedTuple):
    """Lengths are in the units of the times, and are whole numbers of them if those are.

    times   int64 or float64, one for each input row; None to count rows
    window  None expands
    """

    times: np.ndarray | None
    window: float | None
    halflife: float | None


class Discounts(NamedTuple):
    """For the rows in group order. See `window_runs` for epochs.

    levels  how many half-lives into its epoch each row is
    values  2^levels, or zero in a row that is not used
    firsts  of the windows, past the rows that are too old to count
    """

    epochs: np.ndarray
    levels: np.ndarray
    values: np.ndarray
    firsts: np.ndarray

    def totals(self) -> np.ndarray:
        """Each window's sum of the discounts, and the rows that those are worth."""
        out, scratch = np.empty((2, len(self.values))), np.empty(2 * len(self.values))
        timing.sum_discounts(self.values, self.firsts, self.epochs, scratch, *out)
        return out


class Timeline:
    """A Clock, for the rows in group order. Those with no label are a group."""

    def __init__(self, clock: Clock, order: GroupOrder) -> None:
        rows, self.halflife = int(order.bounds[-1]), clock.halflife
        self.bounds = np.concatenate([[0], order.bounds]) if order.bounds[0] else order.bounds
        #: The first row of each row's window; empty where counting back gives it.
        self.firsts = np.zeros(0, np.int64)
        self.longest = int(np.diff(self.bounds).max())
        self.slides = clock.window is not None
        if clock.times is None and clock.window is not None:
            self.slides = clock.window < self.longest
            self.longest = min(self.longest, int(clock.window))
        if clock.times is None and clock.halflife is None:
            return
        times = np.arange(rows) if clock.times is None else order.sorted(clock.times)
        self._ticks = np.ascontiguousarray(times).view(np.int64), times.dtype.kind == "f"
        if (fall := timing.find_fall(*self._ticks, order.bounds)) >= 0:
            earlier, later = order.rows(fall - 1, fall + 1)
            within = " within a group" if len(self.bounds) > 2 else ""
            raise InputError(
                f"times must not fall{within}, and row {later}'s is before row {earlier}'s. "
                "Sort the rows by time first."
            )
        self.firsts = np.repeat(self.bounds[:-1], np.diff(self.bounds))
        if clock.window is not None and self.slides:
            window = (
                np.float64(clock.window)
                if self._ticks[1]
                else np.uint64(min(clock.window, 2**64 - 1))
            )
            timing.find_firsts(*self._ticks, self.bounds, int(window.view(np.int64)), self.firsts)
            self.longest = int((np.arange(1, rows + 1) - self.firsts).max())

    def first(self, position: int) -> int:
        """Of the window that ends there."""
        if len(self.firsts):
            return int(self.firsts[position])
        origin = self.bounds[np.searchsorted(self.bounds, position, "right") - 1]
        return max(int(origin), position - self.longest + 1)

    def discounts(self, used: np.ndarray) -> Discounts:
        firsts, epochs, levels = self.firsts.copy(), np.empty_like(self.firsts), np.empty(len(used))
        values = used.astype(float)
        timing.find_ages(*self._ticks, self.bounds, self.halflife, values, firsts, epochs, levels)
        return Discounts(epochs, levels, np.exp2(levels, out=values, where=used), firsts)

    def count_rows(
        self, discounts: Discounts, order: GroupOrder, out: np.ndarray, step: int
    ) -> None:
        timing.count_used(discounts.values, self.firsts, order.order, out, step)

    def ages(self, start: int, stop: int) -> np.ndarray:
        """In half-lives, of some rows of one group, at the time of the last."""
        ticks = self._ticks[0][start:stop].view(float if self._ticks[1] else np.uint64)
        return (ticks[-1] - ticks) / self.halflife
