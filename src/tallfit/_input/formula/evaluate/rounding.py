"""How the rounding in a table's floats carries into a term.

It can grow: center(x) has all of x's rounding, and only a part of its size.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...._errors import FormulaError
from ...columns.tables import Table
from .expression import Expression
from .operands import rounding_in

_SAMPLE_ROWS = 200
_PIECE_ROWS = 1 << 18
#: The least relative step that float64 can take a difference over.
_LEAST_STEP = 2.0**-48


class Rounding(NamedTuple):
    """Of some batches: the inputs' precision, and the norms of the values and of their errors."""

    of_inputs: float = 0.0
    size: float = 0.0
    error: float = 0.0

    def add(self, other: "Rounding") -> "Rounding":
        size, error = np.hypot(self[1:], other[1:])
        return Rounding(max(self.of_inputs, other.of_inputs), size, error)

    @property
    def precision(self) -> float:
        return max(self.of_inputs, self.error / self.size if self.size else 0.0)


def measure_rounding(expression: Expression, table: Table) -> Rounding:
    """Move each input by its rounding, in a sample of the rows, and see how far the term moves."""
    samples, precisions, every = [], [], max(table.rows // _SAMPLE_ROWS, 1)
    for read in expression.column_readers(table):
        sample, precision = [], 0.0
        for start in range(0, table.rows, _PIECE_ROWS):
            piece = read(start, min(start + _PIECE_ROWS, table.rows))
            precision = precision or rounding_in(piece)
            sample.append(piece[-start % every :: every].copy())
        samples.append(_joined(sample))
        precisions.append(precision)

    def value(number: int, step: float) -> np.ndarray:
        moved = [
            each.astype(float) * (1 + step) if i == number else each
            for i, each in enumerate(samples)
        ]
        result = (
            expression.compute(moved) if expression.is_row_wise else expression.on_series(moved)
        )
        return np.asarray([*result.values()] if isinstance(result, Mapping) else result, float)

    try:
        with np.errstate(all="ignore"):
            sizes, error = _finite(value(-1, 0.0)), 0.0
            for number in np.flatnonzero(precisions).tolist():
                step = max(precisions[number], _LEAST_STEP)
                # Two steps off the data, and a median: a jump, as at a threshold, is not rounding.
                moves = _finite(value(number, 2 * step) - value(number, step))
                error += float(np.median(moves)) * precisions[number] / step
    except (FormulaError, TypeError, ValueError):  # code that needs the whole table
        return Rounding(max(precisions))
    size = np.hypot.reduce(sizes) * np.sqrt(table.rows / len(sizes))
    return Rounding(max(precisions), size, error * np.sqrt(table.rows))


def _joined(pieces: list[Any]) -> Any:
    import pandas as pd  # formulaic's own dependency

    if all(isinstance(each, np.ndarray) for each in pieces):
        return np.concatenate(pieces)
    return pd.concat(map(pd.Series, pieces), ignore_index=True)


def _finite(values: np.ndarray) -> np.ndarray:
    sizes = np.abs(values[np.isfinite(values)])
    return sizes if len(sizes) else np.zeros(1)
