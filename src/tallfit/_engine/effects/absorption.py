"""An Absorption: the effects of each column of [X Y], and rows with those taken out."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ..._kernels.effects.by_row import subtract_effects
from ..data.block import Block
from ..data.column_groups import ColumnGroup, Deferred, read_all
from ..data.level_numbers import LevelNumbers, RowLevels
from ..data.schema import Schema
from ..passes.workspace import open_walk
from .cell_graph import NOT_GIVEN
from .connections import Connections
from .level_table import LevelTable


@dataclass(frozen=True, eq=False)
class Absorption:
    """Its tables have NaN at the spare level, so a row with no known level becomes missing.

    weights     of each level; zero if it has no row in the fit
    singletons  how many rows were dropped as such
    tables      the effects; then what is to be added to them, if float64 was not enough
    """

    names: tuple[str, ...]
    numbers: LevelNumbers
    weights: np.ndarray
    connections: Connections
    singletons: int
    tables: tuple[LevelTable, ...] = ()

    @property
    def rank(self) -> int:
        return self.connections.rank(range(len(self.names)))

    def plus(self, table: LevelTable) -> "Absorption":
        """With more to take from the rows. The table is spent."""
        for strip in table.strips():
            strip.values[-1] = np.nan
        for remainders in self.tables[1:]:
            table.words[:] += remainders.words
        return replace(self, tables=(*self.tables[:1], table))

    def take(self, columns: list[int]) -> "Absorption":
        return replace(self, tables=tuple(table.take(columns) for table in self.tables))

    def column(self, j: int) -> np.ndarray:
        """The effects of one column, by level."""
        return reduce(np.add, (table.column(j) for table in self.tables))

    def inverse_weights(self) -> np.ndarray:
        return np.divide(
            1.0, self.weights, out=np.full(len(self.weights), np.nan), where=self.weights > 0
        )

    def within(self, block: Block, is_fitted: bool = True) -> Block:
        """A block that has `effects`, less those effects.

        is_fitted  the rows are those of the fit, so each that has a weight is connected
        """
        labels = block.effects
        found = self.numbers.find([each.levels for each in labels])
        for own in found:
            own[self.weights[own] == 0] = self.numbers.spare
        levels = RowLevels.of(self.numbers, labels, found)
        if block.weighted or not is_fitted:
            levels = levels._replace(components=self.connections.split())
        first = int(block.weighted)
        weights, groups = block.column_groups[:first], block.column_groups[first:]
        if not (width := block.schema.p + block.schema.m):
            return block._replace(levels=levels)
        make = partial(self._make, groups, width, levels)
        row_bytes = 8 * width + 4 * len(labels) + block.deferred_bytes
        return block.with_groups((*weights, Deferred(width, make, row_bytes)))._replace(
            levels=levels
        )

    def _make(
        self, groups: tuple[ColumnGroup, ...], width: int, levels: RowLevels, start: int, stop: int
    ) -> list[np.ndarray]:
        codes, rows = levels.cut(start, stop).listed(), stop - start
        raw = Block(tuple(read_all(groups, start, stop)), Schema(width, 0), False, rows)
        out: Any = np.empty((width, codes.shape[1]))
        tables = (*(table.words for table in self.tables), NOT_GIVEN)[:2]
        walk = open_walk(raw, drops=True)
        subtract_effects(walk, rows, codes, len(codes), len(self.weights), *tables, out)
        return [out[:, :rows].T]
