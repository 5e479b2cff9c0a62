"""The cells of a panel, grouped by the levels of its largest effect."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._kernels.effects.cells import count_cells, group_cells, merge_repeats
from ..data.level_numbers import LevelNumbers

#: For a kernel's optional array.
NOT_GIVEN = np.zeros(0)
#: Repeated cells are sought in about this many, and merged if at most this share would be left.
_SAMPLE_CELLS, _WORTH_MERGING = 4096, 0.7


class ListedCells(NamedTuple):
    """Listed cells: effects x cells, and their weights unless those are all 1."""

    codes: np.ndarray
    weights: np.ndarray


class CellGraph(NamedTuple):
    """Grouped cells, as in `_kernels/effects/cells`. The other effects are numbered afresh.

    order  the effects: that of the groups, and then those of the columns of `others`
    spans  of each effect's levels, in the numbers that `others` has; the first is of the groups
    """

    order: list[int]
    spans: list[slice]
    starts: np.ndarray
    others: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, numbers: LevelNumbers, order: list[int], listed: Sequence[ListedCells]
    ) -> "CellGraph":
        lengths = [len(numbers.keys[effect].values) for effect in order]
        ends = np.cumsum([0, *lengths[1:]]).tolist()
        spans = [slice(0, lengths[0]), *map(slice, ends, ends[1:])]
        moves = np.array(
            [own.start - numbers.spans[f].start for own, f in zip(spans, order, strict=True)]
        )
        starts = np.zeros(lengths[0] + 1, np.int64)
        for cells in listed:
            count_cells(cells.codes[order[0]], int(-moves[0]), starts[1:])
        np.cumsum(starts, out=starts)
        others = np.empty((starts[-1], len(order) - 1), np.int32)
        is_weighted = any(len(cells.weights) for cells in listed)
        weights, cursors = np.ones(len(others) * is_weighted), starts[:-1].copy()
        for cells in listed:
            group_cells(*cells, np.array(order), moves, cursors, others, weights)
        return cls(order, spans, starts, others, weights)

    @property
    def other_levels(self) -> int:
        return self.spans[-1].stop if len(self.spans) > 1 else 0

    def merged(self) -> "CellGraph":
        """With one cell for each combination of levels. This graph is spent."""
        largest = int(np.diff(self.starts).max(initial=0))
        slots = np.full(1 << max(6, (2 * largest).bit_length()), -1)
        weights = self.weights if len(self.weights) else np.empty(len(self.others))
        width = self.others.shape[1]
        count = merge_repeats(self.starts, self.others, width, self.weights, slots, weights)
        return self._replace(others=self.others[:count], weights=weights[:count])

    def has_many_repeats(self) -> bool:
        """To judge by the groups in the middle."""
        middle = len(self.others) // 2
        first = int(np.searchsorted(self.starts, middle, "right")) - 1
        starts = self.starts[first : np.searchsorted(self.starts, middle + _SAMPLE_CELLS) + 1]
        others = self.others[starts[0] : starts[-1]].copy()
        sample = self._replace(starts=starts - starts[0], others=others, weights=NOT_GIVEN)
        return len(sample.merged().others) <= _WORTH_MERGING * len(others)

    def without(self, is_gone: np.ndarray) -> "CellGraph":
        starts = np.concatenate([[0], np.cumsum(~is_gone)])[self.starts]
        return self._replace(
            starts=starts, others=self.others[~is_gone], weights=self.weights[~is_gone]
        )

    def listed(self, numbers: LevelNumbers) -> ListedCells:
        codes = np.empty((len(self.order), len(self.others)), np.int32)
        groups = np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))
        for effect, span, own in zip(self.order, self.spans, [groups, *self.others.T], strict=True):
            np.add(own, numbers.spans[effect].start - span.start, out=codes[effect])
        return ListedCells(codes, self.weights)
