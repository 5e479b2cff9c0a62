"""One run of numbers for the levels of several effects, and one spare after them all."""

from collections.abc import Sequence
from itertools import accumulate, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputError
from ..._kernels.effects.by_row import CODE_DTYPES, look_up
from ..._lazy import lazy
from .labels import Labels, check_one_spelling

_MOST_LEVELS = 2**31 - 2


class Keys:
    """The distinct labels of one effect, in the order of their numbers."""

    def __init__(self, values: np.ndarray, declared: tuple[tuple[Any, ...], ...] = ()) -> None:
        """`declared` is as for Labels."""
        self.values, self.declared = values, declared

    def __reduce__(self) -> tuple[Any, ...]:
        return Keys, (self.values, self.declared)

    @lazy
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.values)
        return self.values[order], order

    @lazy
    def _places(self) -> dict[Any, int]:
        return {key: place for place, key in enumerate(self.values.tolist())}

    def find(self, labels: np.ndarray) -> np.ndarray:
        """Each label's place, or -1."""
        is_alike = labels.dtype == self.values.dtype
        if labels is self.values or (is_alike and np.array_equal(labels, self.values)):
            return np.arange(len(labels))
        if not (is_alike and labels.dtype.kind in "iuf"):
            check_one_spelling([self.values, labels])
            return np.fromiter(map(self._places.get, labels.tolist(), repeat(-1)), int, len(labels))
        values, order = self._sorted
        near = np.searchsorted(values, labels).clip(max=len(values) - 1)
        return np.where(values[near] == labels, order[near], -1)


class LevelNumbers:
    def __init__(self, keys: Sequence[Keys]) -> None:
        self.keys = tuple(keys)
        starts = [*accumulate((len(each.values) for each in keys), initial=0)]
        self.spans = [slice(*ends) for ends in pairwise(starts)]
        #: The number of a row that has no level to count in.
        self.spare = starts[-1]
        if self.spare > _MOST_LEVELS:
            raise InputError(f"The effects have over {_MOST_LEVELS:,} levels, which is the limit.")

    def find(self, labels: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each effect, the numbers of these labels; the spare for those that it lacks."""
        places = [keys.find(own) for keys, own in zip(self.keys, labels, strict=True)]
        return [
            np.where(own < 0, self.spare, own + span.start).astype(np.int32)
            for own, span in zip(places, self.spans, strict=True)
        ]


class RowLevels(NamedTuple):
    """Some rows' levels: a row's number for effect f is lookups[f][1 + its label's code].

    are_runs    for each lookup, whether it only counts up
    are_summed  a pass keeps a table of all the levels for each part, so it wants few parts
    components  each has, for two effects, their levels' components. A row across two has no level.
    """

    numbers: LevelNumbers
    codes: tuple[np.ndarray, ...]
    lookups: tuple[np.ndarray, ...]
    are_runs: tuple[bool, ...]
    are_summed: bool = False
    components: tuple[dict[int, np.ndarray], ...] = ()

    @classmethod
    def of(
        cls, numbers: LevelNumbers, labels: Sequence[Labels], found: Sequence[np.ndarray]
    ) -> "RowLevels":
        """`found` has the numbers of each effect's `levels`."""
        lookups = tuple(np.insert(each, 0, numbers.spare).astype(np.int32) for each in found)
        are_runs = tuple(bool((np.diff(each) == 1).all()) for each in found)
        return cls(numbers, tuple(each.codes for each in labels), lookups, are_runs)

    def cut(self, start: int, stop: int) -> "RowLevels":
        return self._replace(codes=tuple([own[start:stop] for own in self.codes]))

    def listed(self) -> np.ndarray:
        """effects x rows, padded with the spare number to whole vectors."""
        rows = len(self.codes[0])
        out = np.empty((len(self.codes), (rows + 7) & -8), np.int32)
        out[:, rows:] = self.numbers.spare
        for codes, *lookup, own in zip(self.codes, self.lookups, self.are_runs, out, strict=True):
            look_up(CODE_DTYPES.index(codes.dtype), (codes,), *lookup, own)
        for pair in self.components:
            first, second = (
                labels.take(out[effect] - self.numbers.spans[effect].start, mode="clip")
                for effect, labels in pair.items()
            )
            out[0, first != second] = self.numbers.spare
        return out
