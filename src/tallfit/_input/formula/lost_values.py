"""Warning of the rows that a formula's own arithmetic has made missing."""

from functools import partial, reduce
from typing import Any

import numpy as np

from ..._caller import warn_input
from ..._engine.data.column_groups import read_rows
from ..._engine.passes.source import Execution
from ..columns.tables import Table
from ..sources.batches import Batches
from .formula_design import FormulaDesign
from .variables import Factor, Numbers, Variable

_PIECE_ROWS = 1 << 16


class LostValues:
    """Rows that a term drops, as np.log does those below zero, are not missing by chance.

    Make it before the fit: batches that can be read only once are counted as they pass.
    """

    def __init__(self, design: FormulaDesign, batches: Batches) -> None:
        self._computed = [each for each in design.variables() if each.expression.column is None]
        self._batches, self._counts = batches, np.zeros(len(self._computed), int)
        self._is_watching = bool(self._computed) and batches.watch(self._add)

    def _add(self, table: Table) -> None:
        self._counts += _count_lost_values(self._computed, table)

    def warn(self, execution: Execution) -> None:
        counts: Any = self._counts
        if self._computed and not self._is_watching:
            columns = [name for each in self._computed for name in each.columns()]
            task = partial(_count_lost_values, self._computed)
            counts = self._batches.reduce(columns, task, np.add, execution)
        for variable, count in zip(self._computed, counts, strict=True):
            if count:
                warn_input(
                    f"{variable.name} is NaN in {count:,} of the rows where its columns have "
                    "values, and those rows are dropped. If that is meant, filter them out first."
                )


def _count_lost_values(variables: list[Variable], table: Table) -> np.ndarray:
    return np.array([_lost_values(variable, table) for variable in variables])


def _lost_values(variable: Variable, table: Table) -> int:
    import pandas as pd  # formulaic's own dependency

    readers, count = variable.expression.column_readers(table), 0
    group = variable.column_group(table) if isinstance(variable, Numbers) else None
    for start in range(0, table.rows, _PIECE_ROWS):
        stop = min(start + _PIECE_ROWS, table.rows)
        if isinstance(variable, Factor):
            lost = variable.labels(table).codes[start:stop] < 0
        else:
            assert group is not None
            gaps = [
                np.isnan(each.reshape(stop - start, -1)).any(axis=1)
                for each in read_rows(group, start, stop)
            ]
            lost = reduce(np.logical_or, gaps)
        for read in readers if lost.any() else []:
            lost = lost & ~np.asarray(pd.isna(read(start, stop)))
        count += int(np.count_nonzero(lost))
    return count
