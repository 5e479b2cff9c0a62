"""A table's columns as the Python in a formula sees them, whichever library holds them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...._engine.data.column_groups import one_column, precision_of
from ...._kernels.layout.precision import FLOAT16_PRECISION, FLOAT32_PRECISION, is_whole
from ...columns.kinds import Kind, column_kind
from ...columns.label_columns import as_labels
from ...columns.levels import joint_order
from ...columns.tables import Table
from .semantics import masked

Reader = Callable[[int, int], Any]
_NARROW_FLOATS = {FLOAT16_PRECISION: np.float16, FLOAT32_PRECISION: np.float32}


def _label_reader(column: Any, name: str) -> Reader:
    """Text, categories and times are pandas Series, which keep their order and their zone."""
    import pandas as pd  # formulaic's own dependency

    codes, levels, declared = as_labels(column, f"Column {name!r}")
    if declared:
        values = pd.Categorical(levels, joint_order(declared, f"Column {name!r}"), ordered=True)
    else:
        values = (
            pd.Series(levels if len(levels) or levels.dtype != object else [""])
            .infer_objects()
            .array
        )
    return lambda start, stop: pd.Series(values.take(codes[start:stop], allow_fill=True))


def column_reader(table: Table, name: str) -> Reader:
    """What gives rows start..stop. Numbers are read-only floats, int64 or booleans.

    A narrow float keeps its dtype, so that a test picks the rows that NumPy would.
    """
    column = table.column(name)
    kind = column_kind(column)
    if kind not in (Kind.NUMBERS, Kind.BOOLEANS):
        return _label_reader(column, name)
    numbers = table.numbers(name)
    floats = _NARROW_FLOATS.get(precision_of(numbers), np.float64)

    def read(start: int, stop: int) -> Any:
        values = one_column(numbers, start, stop)
        if kind is Kind.BOOLEANS:
            return masked(values == 1, values)
        whole = values.dtype.kind in "iu" and (
            np.can_cast(values.dtype, np.int64) or values.max(initial=0) < 1 << 63
        )
        values = values.astype(np.int64 if whole else floats, copy=False).view()
        values.flags.writeable = False
        return values

    return read


def rounding_in(values: Any) -> float:
    """The relative rounding that a column's values may have: none, unless they are fractions."""
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f":
        return 0.0
    precision = np.finfo(values.dtype).eps.item()
    for some in (values[:64], values):  # fractions show at once
        finite = some[np.isfinite(some)].astype(float)
        if not is_whole(finite, precision).all():
            return precision
    return 0.0


def pandas_column(values: Any) -> Any:
    """A column for code of unknown kind, in which whole numbers must not round or overflow."""
    import pandas as pd

    is_narrow = values.dtype in _NARROW_FLOATS.values()
    return pd.Series(values.astype(float) if is_narrow and not rounding_in(values) else values)


def rows_of(values: Any, rows: np.ndarray) -> Any:
    """Of what a Reader gave."""
    return (
        values[rows] if isinstance(values, np.ndarray) else values.iloc[rows].reset_index(drop=True)
    )
