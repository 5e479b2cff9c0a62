"""An Absorption: the effects of each column of [X Y], and rows with those taken out."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..._kernels.effects.by_row import subtract_effects
from ..data.block import Block
from ..data.column_groups import ColumnGroup, Deferred, read_all
from ..data.level_numbers import LevelNumbers, RowLevels
from ..data.schema import Schema
from ..passes.workspace import open_walk
from .cell_graph import NO_WEIGHTS
from .connections import Connections
from .level_table import LevelTable


@dataclass(frozen=True, eq=False)
class Absorption:
    """Its tables have NaN at the spare level, so a row with no known level becomes missing.

    weights     of each level; zero if it has no row in the fit
    remainders  what is to be added to `table`, where float64 was not enough
    singletons  how many rows were dropped as such
    signatures  from the census, to tell whether another fit has the same effects
    """

    names: tuple[str, ...]
    numbers: LevelNumbers
    weights: np.ndarray
    connections: Connections
    table: LevelTable
    remainders: LevelTable | None
    singletons: int
    signatures: list[tuple[int, float]]

    @property
    def rank(self) -> int:
        return self.connections.rank(range(len(self.names)))

    def take(self, columns: list[int]) -> "Absorption":
        remainders = self.remainders and self.remainders.take(columns)
        return replace(self, table=self.table.take(columns), remainders=remainders)

    def column(self, j: int) -> np.ndarray:
        """The effects of one column, by level."""
        own = self.table.column(j)
        return own if self.remainders is None else own + self.remainders.column(j)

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
        tables = self.table.words, self.remainders.words if self.remainders else NO_WEIGHTS
        walk = open_walk(raw, drops=True)
        subtract_effects(walk, rows, codes, len(codes), self.table.levels, *tables, out)
        return [out[:, :rows].T]
