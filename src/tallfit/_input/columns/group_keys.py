"""The keys of groups, from one column of labels or from several."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ..._engine.data.labels import Labels, check_one_spelling, crossed, number_values
from ..._errors import InputError
from ..._lazy import lazy
from ..._wording import listing
from .label_columns import as_labels
from .levels import level_list, object_array
from .loose_labels import level_order


def combined(columns: Sequence[Labels]) -> Labels:
    """Of labels from `as_labels`: one for each combination that occurs, as sorted tuples."""
    if len(columns) == 1:
        return columns[0]
    ranks = crossed([Labels(each.codes, np.arange(len(each.levels))) for each in columns])
    fields = [ranks.levels[name] for name in ranks.levels.dtype.names or ()]
    order = np.lexsort(fields[::-1])
    values = [
        level_list(each.levels[own[order]]) for each, own in zip(columns, fields, strict=True)
    ]
    places = np.append(np.argsort(order), -1)
    return Labels(places.take(ranks.codes), object_array(zip(*values, strict=True)))


def in_order(keys: list[Any], declared: Sequence[Iterable[Any]]) -> list[Any]:
    """Keys that were found in batches, in the order that `combined` gives."""
    columns, ranks = zip(*keys, strict=True) if len(declared) > 1 else [keys], []
    for values, orders in zip(map(object_array, columns), declared, strict=True):
        codes, first_rows = number_values(values)
        levels = values[first_rows]
        is_text = np.array([isinstance(each, str) for each in levels])
        check_one_spelling([levels[is_text], levels[~is_text]])
        ranks.append(np.argsort(level_order(levels, [*orders], "groups"))[codes])
    return [keys[place] for place in np.lexsort(ranks[::-1])]


class GroupKeys:
    """What the members are known by.

    columns  of labels, of which a key is a tuple if there are several
    names    of those, if they are a table's
    """

    def __init__(self, values: np.ndarray, columns: int = 1, names: tuple[str, ...] = ()) -> None:
        self.values, self.columns, self.names = values, columns, names

    def __reduce__(self) -> tuple[Any, ...]:
        return GroupKeys, (self.values, self.columns, self.names)

    @classmethod
    def of_list(cls, keys: list[Any], names: tuple[str, ...], dtype: np.dtype) -> "GroupKeys":
        """`dtype` is that of the first column's labels, which Python's own values have lost."""
        if len(names) == 1 and dtype.kind in "mM":
            times = np.array([getattr(key, "asm8", key) for key in keys], f"{dtype.kind}8")
            return cls(
                times.astype(dtype) if (times.astype(dtype) == times).all() else times, 1, names
            )
        labels = as_labels(keys, "groups")
        values = labels.levels[labels.codes]
        return cls(values.astype(object) if values.dtype.kind == "U" else values, len(names), names)

    @lazy
    def _places(self) -> dict[Any, int]:
        return {key: place for place, key in enumerate(level_list(self.values))}

    def find(self, columns: Sequence[Labels]) -> np.ndarray:
        """Of labels from `loose_labels`: each row's member, or -1."""
        labels = crossed(columns)
        found = map(self._places.get, labels.levels.tolist(), repeat(-1))
        places = np.fromiter(found, np.int64, len(labels.levels))
        if (places < 0).any():
            check_one_spelling([self.values, labels.levels])
        return np.append(places, -1).take(labels.codes)

    def position(self, key: Any) -> int:
        is_several = self.columns > 1 and isinstance(key, tuple | list)
        parts = level_list(object_array(key if is_several else [key]))
        try:
            return self._places[tuple(parts) if is_several else parts[0]]
        except (KeyError, TypeError):
            some = listing(level_list(self.values[:6]), 5)
            raise InputError(
                f"No member has the key {key!r}. See .keys, which begin {some}."
            ) from None
