"""A State for each key, and for each class of targets, in a form that can be merged."""

from itertools import repeat
from typing import Any

import numpy as np

from ..._kernels.layout.state_layout import GRAM, HEADER, RawState
from ..._kernels.many.member_sums import merge_members
from ..._kernels.methods import AUTO
from ..._kernels.sums.merge import merge_words
from ..._lazy import lazy
from .labels import number_keys
from .schema import Schema
from .state import State


class KeyedStates:
    """It is changed in place.

    keys     one for each row of the tables, which may have spare rows after those
    classes  each target's
    tables   for each class, the States of its targets, end to end
    """

    def __init__(
        self, p: int, keys: list[Any], classes: np.ndarray, tables: list[np.ndarray]
    ) -> None:
        self.p, self.classes, self.tables = p, classes, tables
        self.keys = keys

    @lazy
    def rows(self) -> dict[Any, int]:
        return dict(zip(self.keys, range(len(self.keys)), strict=True))

    def _narrowed(self, rows: Any, targets: np.ndarray) -> np.ndarray:
        """Of some keys, and of some targets of one class."""
        own = np.flatnonzero(self.classes == self.classes[targets[0]])
        table, k = self.tables[self.classes[targets[0]]][rows], self.p + 1
        if len(targets) == len(own):
            return table
        q, columns = k + len(targets), [*range(k), *(k + np.searchsorted(own, targets))]
        narrow = np.tile(State.empty(Schema(self.p, len(targets)), AUTO).data, (len(table), 1))
        counts = slice(RawState.offsets["rows"], HEADER)
        narrow.view(np.int64)[:, counts] = table.view(np.int64)[:, counts]
        cells = [
            each[:, HEADER:].reshape(len(table), GRAM + 2 * k + 2, -1) for each in (narrow, table)
        ]
        cells[0][..., :q] = cells[1][..., columns]
        return narrow

    def _divide(self, classes: np.ndarray) -> None:
        """Into these classes, each of which lies within one of its own."""
        rows = slice(len(self.keys))
        if not np.array_equal(classes, self.classes):
            members = (np.flatnonzero(classes == each) for each in range(classes.max() + 1))
            self.tables, self.classes = [self._narrowed(rows, each) for each in members], classes

    def add(self, other: "KeyedStates") -> "KeyedStates":
        classes = number_keys(np.column_stack([self.classes, other.classes]))[0]
        self._divide(classes)
        other._divide(classes)
        places = np.fromiter(map(self.rows.get, other.keys, repeat(-1)), np.int64, len(other.keys))
        for place in np.flatnonzero(places < 0).tolist():
            places[place] = self.rows[other.keys[place]] = len(self.keys)
            self.keys.append(other.keys[place])
        for number, count in enumerate(np.bincount(classes).tolist()):
            empty, table = State.empty(Schema(self.p, count), AUTO), self.tables[number]
            if len(self.keys) > len(table):  # by a quarter at least, so that the work stays linear
                grown = np.empty((max(len(self.keys), len(table) * 5 // 4), len(empty.data)))
                grown[: len(table)], grown[len(table) :] = table, empty.data
                table = self.tables[number] = grown
            scratch = np.empty(merge_words(empty.q))
            merge_members(table, places, other.tables[number], empty.data, scratch)
        return self

    def state(self, key: Any, target: int, schema: Schema) -> State:
        row = self.rows[key]
        return State(
            schema, AUTO, self._narrowed(slice(row, row + 1), np.array([target]))[0].copy()
        )
