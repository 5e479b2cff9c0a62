"""Offsets: variables whose coefficient is 1, so that they are taken from the targets."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..._engine.data.column_groups import ColumnGroup, Deferred, one_column, read_rows, width_of
from ..columns.tables import Table
from .variables import Numbers


def _combined(operation: np.ufunc, left: ColumnGroup, column: ColumnGroup) -> Deferred:
    def make(start: int, stop: int) -> list[np.ndarray]:
        own, results = one_column(column, start, stop), []
        for each in read_rows(left, start, stop):
            with np.errstate(all="ignore"):
                result = operation(each.T, own, dtype=float)
            if each.dtype.kind == own.dtype.kind == "i":  # exactly, unless that overflows
                result = np.where(
                    np.abs(result) < 2.0**62, operation(each.T, own, dtype=np.int64), result
                )
            # Infinities that cancel would drop the row, where it is to be refused.
            if np.isinf(own).any():
                result[np.isnan(result) & ~np.isnan(each.T) & ~np.isnan(own)] = np.inf
            results.append(result.T)
        return results

    return Deferred(width_of(left), make, 8 * width_of(left) + 8)


def summed(offsets: Sequence[Numbers], table: Table) -> ColumnGroup | None:
    groups = [each.column_group(table) for each in offsets]
    return reduce(lambda a, b: _combined(np.add, a, b), groups) if groups else None


def less(targets: ColumnGroup, offsets: ColumnGroup) -> Deferred:
    return _combined(np.subtract, targets, offsets)
