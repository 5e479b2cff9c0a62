"""The fitted rows, as the terms that learn from them see them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...._engine.data.block import Block
from ...._engine.data.column_groups import one_column
from ...._engine.data.counted_rows import with_counts
from ...._engine.data.schema import Schema
from ...._engine.data.state import State
from ...._engine.passes.first_pass import state_of_source
from ...._engine.passes.row_checks import check_rows
from ...._engine.passes.source import Execution
from ...._kernels.methods import COMPENSATED
from ...columns.tables import Table
from ...sources.batches import Batches
from ..weighing import Weighing


class LearningRows(NamedTuple):
    """As in R, the weights have no say in what is learnt. The counts do."""

    batches: Batches
    weighing: Weighing
    execution: Execution

    def state(self, columns: list[str], encode: Callable[[Table], Block]) -> State | None:
        """Of the blocks that `encode` makes from these columns."""
        counting = Weighing(counts=self.weighing.counts)
        source = self.batches.source(
            columns + counting.columns(self.batches), partial(_counted, encode, counting)
        )
        return state_of_source(source, COMPENSATED, True, self.execution)

    def copies(self, table: Table) -> np.ndarray | None:
        """Of each row of the whole table, if there are counts. A row that lacks one has none."""
        if (counts := self.weighing.group("counts", table)) is None:
            return None
        check_rows(with_counts(Block((), Schema(0, 0), False, table.rows), counts), True, 1)
        return np.nan_to_num(one_column(counts, 0, table.rows)).astype(np.int64)


def _counted(encode: Callable[[Table], Block], counting: Weighing, table: Table) -> Block:
    block, counts = encode(table), counting.group("counts", table)
    return block if counts is None else with_counts(block, counts)
