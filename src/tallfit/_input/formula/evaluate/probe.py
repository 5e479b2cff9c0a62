"""Trying a term of unknown kind on parts of a table, to see whether its rows are independent."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...columns.tables import Table
from .expression import Expression
from .operands import rows_of


def acts_row_by_row(expression: Expression, table: Table) -> bool:
    """Whether each part that is tried gets, alone, the values that it has in the whole table."""
    import pandas as pd  # formulaic's own dependency

    if expression.is_row_wise or table.rows < 2:
        return True
    inputs = expression.inputs(table)
    whole = pd.DataFrame(expression.on_series(inputs))
    for rows in _telling_parts([*map(pd.Series, inputs), *(each for _, each in whole.items())]):
        part = [rows_of(each, rows) for each in inputs]
        try:
            alone = pd.DataFrame(expression.on_series(part))
        except (ValueError, TypeError, IndexError):
            return False
        if not _same_values(alone, whole.iloc[rows]):
            return False
    return True


def _telling_parts(columns: list[Any]) -> Iterator[np.ndarray]:
    """Single rows that are spread, null or extreme; and samples, whole and from either end."""
    count = len(columns[0])
    spread = np.linspace(0, count - 1, min(count, 500)).astype(int)
    singles = [*spread[:: max(len(spread) // 8, 1)]]
    yield spread
    for column in columns:
        present = column.notna().to_numpy()
        singles += [*np.flatnonzero(~present)[:3]]
        if column.dtype.kind in "biufmM" and present.any():
            ends = [column.argmin(), column.argmax()]
            sample = np.union1d(spread[present[spread]], ends)
            ranked = sample[column.iloc[sample].argsort().to_numpy()]
            yield from (np.sort(half) for half in np.array_split(ranked, 2) if len(half))
            singles += ends
    yield from np.unique(singles)[:, None]


def _same_values(a: Any, b: Any) -> bool:
    if a.shape != b.shape:
        return False
    precision = max(np.finfo(each).eps if each.kind == "f" else 0 for each in _numpy_dtypes(b))
    tolerance = max(1e-12, 8 * float(precision))
    left, right = (each.to_numpy(object, na_value=None).ravel() for each in (a, b))
    return all(
        x == y
        or (isinstance(x, float) and isinstance(y, float) and math.isclose(x, y, rel_tol=tolerance))
        for x, y in zip(left, right, strict=True)
    )


def _numpy_dtypes(frame: Any) -> list[np.dtype]:
    return [each if isinstance(each, np.dtype) else np.dtype(object) for each in frame.dtypes]
