"""Finding a factor's levels, batch by batch."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..._engine.block import Block, Schema
from ..._engine.labels import Labels
from ..._engine.rows import RowValues
from ..._engine.source import Pace
from ..._errors import FormulaError
from ..._wording import listing
from ..batches import Batches
from ..blocks import MAX_COLUMNS
from ..labels import object_array, sort_levels
from ..tables import Table
from .variables import Variable, level_list

#: A text column with more levels is more likely an identifier, or numbers stored as text.
MAX_TEXT_LEVELS = 1000


class FoundLevels:
    """The levels seen in some batches, keyed by themselves. An integer displaces an equal float."""

    def __init__(self, variable: Variable, levels: list[Any], declared: list[Any] | None) -> None:
        self.name = variable.name
        self.declared = declared if variable.given_levels is None else None
        self.limit = (
            MAX_COLUMNS + 1 if variable.is_explicit or declared is not None else MAX_TEXT_LEVELS
        )
        self.levels = {level: level for level in levels}
        self._check()

    def add(self, other: "FoundLevels") -> "FoundLevels":
        both = copy.copy(self)
        both.levels = self.levels | {
            key: level
            for key, level in other.levels.items()
            if key not in self.levels or not isinstance(level, float)
        }
        if other.levels and other.declared != self.declared:
            both.declared = self._joint_order(other) if self.levels else other.declared
        both._check()
        return both

    def _joint_order(self, other: "FoundLevels") -> list[Any] | None:
        """A batch may lack some of the declared levels, or declare only those that it has."""
        shorter, longer = sorted([self.declared or [], other.declared or []], key=len)
        if all(
            list(sort_levels(object_array(each), None)) == list(range(len(each)))
            for each in (shorter, longer)
        ):
            return None
        if [level for level in longer if level in set(shorter)] != shorter:
            raise FormulaError(
                f"The batches order the levels of {self.name} differently. "
                f"Write C({self.name}, levels=[...])."
            )
        return longer

    def _check(self) -> None:
        if len(self.levels) <= self.limit:
            return
        remedy = (
            "If they are numbers, convert them; if each is meant to get a column, write "
            f"C({self.name})."
            if self.limit == MAX_TEXT_LEVELS
            else f"The limit is {MAX_COLUMNS:,} columns: group the rare levels."
        )
        raise FormulaError(
            f"{self.name} has over {self.limit:,} levels, such as "
            f"{listing(list(self.levels)[:3])}. {remedy}"
        )


def found_levels(
    factors: list[Variable], labels: tuple[Labels, ...], used: list[np.ndarray] | None = None
) -> list[FoundLevels]:
    """`used` picks, for each factor, the codes that count."""
    found = []
    for number, (factor, each) in enumerate(zip(factors, labels, strict=True)):
        levels = each.levels[: MAX_COLUMNS + 2] if used is None else each.levels[used[number]]
        declared = None if each.declared is None else level_list(object_array(each.declared))
        found.append(FoundLevels(factor, level_list(levels), declared))
    return found


def merge_levels(a: list[FoundLevels], b: list[FoundLevels]) -> list[FoundLevels]:
    return [first.add(second) for first, second in zip(a, b, strict=True)]


def _labels_block(factors: list[Variable], table: Table) -> Block:
    block = Block((), Schema(0, 0), False, min(table.rows, 1))  # one task is enough for each batch
    block.labels = tuple(factor.labels(table) for factor in factors) if table.rows else ()
    return block


def _levels_of(factors: list[Variable], block: Block) -> list[FoundLevels]:
    return found_levels(factors, block.labels)


def _set_levels(factor: Variable, found: FoundLevels) -> None:
    declared = found.declared if factor.given_levels is None else list(factor.given_levels)
    extra = [] if declared is None else sorted(set(found.levels) - set(declared), key=str)
    if extra and factor.given_levels is not None:
        raise FormulaError(
            f"{factor.name} has {listing(extra)} in the data but not in `levels`. "
            "Add them, or filter the rows."
        )
    levels = object_array(found.levels.values())
    factor.levels = list(levels[sort_levels(levels, None if extra else declared)])


def scan_levels(factors: list[Variable], batches: Batches, pace: Pace) -> None:
    """One pass over the factors' columns alone."""
    if factors:
        source = batches.source(
            [name for factor in factors for name in factor.columns()],
            partial(_labels_block, factors),
        )
        found = source.reduce(
            partial(_levels_of, factors), merge_levels, pace._replace(progress=False)
        )
        for factor, levels in zip(factors, found or [], strict=False):
            _set_levels(factor, levels)


def used_levels(
    factors: list[Variable], block: Block, pieces: Iterator[RowValues]
) -> list[FoundLevels]:
    used = np.concatenate([rows.weights > 0 for rows in pieces])
    codes = [
        np.flatnonzero(np.bincount(each.codes[block.start : block.stop][used]))
        for each in block.labels
    ]
    return found_levels(factors, block.labels, codes)
