"""A table's columns as the Python in a formula sees them, whichever library holds them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._engine.block import read_rows
from ..labels import as_labels, is_boolean, is_numeric
from ..tables import Table
from .semantics import masked

Reader = Callable[[int, int], Any]


def _label_reader(column: Any, name: str) -> Reader:
    """Text, categories and times are pandas Series, which keep their order and their zone."""
    import pandas as pd  # formulaic's own dependency

    codes, levels, declared = as_labels(column, f"Column {name!r}")
    if declared is not None:
        values = pd.Categorical(levels, declared, ordered=True)
    else:
        values = (
            pd.Series(levels if len(levels) or levels.dtype != object else [""])
            .infer_objects()
            .array
        )
    return lambda start, stop: pd.Series(values.take(codes[start:stop], allow_fill=True))


def column_reader(table: Table, name: str) -> Reader:
    """What gives rows start..stop. Numbers are float64, int64 or boolean, and read-only."""
    column = table.column(name)
    if not is_numeric(column):
        return _label_reader(column, name)
    numbers, boolean = table.numbers(name), is_boolean(column)

    def read(start: int, stop: int) -> Any:
        values = read_rows(numbers, start, stop)[0].reshape(-1)
        if boolean:
            return masked(values == 1, values)
        whole = values.dtype.kind in "iu" and (
            np.can_cast(values.dtype, np.int64) or values.max(initial=0) < 1 << 63
        )
        values = values.astype(np.int64 if whole else float, copy=False).view()
        values.flags.writeable = False
        return values

    return read
