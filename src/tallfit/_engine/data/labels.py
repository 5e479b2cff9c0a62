"""Labels as numbers."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputTypeError
from ..._kernels.levels import numbering as kernels
from ..._kernels.levels.level_sums import add_rows_by_code, add_scores_of_targets


class Labels(NamedTuple):
    """Row i has the label levels[codes[i]], or none if its code is -1.

    Every level occurs, unless it is cut or is from `loose_labels`.
    declared  each order in which the column's dtype lists its levels; with none, they are sorted
    """

    codes: np.ndarray
    levels: np.ndarray
    declared: tuple[tuple[Any, ...], ...] = ()

    def take(self, rows: np.ndarray) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.declared)

    def is_scattered(self) -> bool:
        """Whether, to judge by the first rows, a level's rows lie apart."""
        first = self.codes[:256]
        return 2 * int(np.count_nonzero(first[1:] != first[:-1])) > len(first)

    def cut(self, start: int, stop: int) -> "Labels":
        return Labels(self.codes[start:stop], self.levels, self.declared)


def number_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes, in order of first sight, for int64 keys or rows of them; and each code's first row."""
    keys = np.ascontiguousarray(keys, np.int64)
    rows, words = len(keys), math.prod(keys.shape[1:])
    codes, first_rows = np.empty(rows, np.int64), np.empty(rows, np.int64)
    least, most = (int(keys.min()), int(keys.max())) if rows and words == 1 else (0, 1 << 62)
    if most - least < 2 * rows:
        table = np.zeros(most - least + 1, np.int64)
        return codes, first_rows[: kernels.number_small_keys(keys, least, table, codes, first_rows)]
    largest = 1 << (2 * rows).bit_length()
    for size in (min(largest, 1 << 16), largest):  # the small table stays in cache
        count = kernels.number_keys(keys, words, np.zeros(size, np.int64), codes, first_rows)
        if count >= 0:
            break
    return codes, first_rows[:count]


def _number_objects(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    firsts: dict[Any, int] = {}
    rows = np.fromiter(
        map(firsts.setdefault, values.tolist(), range(len(values))), np.int64, len(values)
    )
    return number_keys(rows)


def number_values(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `number_keys`, for a 1-D array of any dtype."""
    kind = values.dtype.kind
    if kind in "biu":
        return number_keys(values.astype(np.int64, copy=False))
    if kind in "mM":
        return number_keys(values.astype(values.dtype.newbyteorder("=")).view(np.int64))
    if kind == "f":
        unsigned_zeros = values.astype(float) + 0.0
        return number_keys(unsigned_zeros.view(np.int64))
    if kind in "SU":
        words = max(1, -(-values.itemsize // 8))
        padded = values.astype(f"{kind}{words * (8 if kind == 'S' else 2)}")
        return number_keys(padded.view(np.int64).reshape(-1, words))
    return _number_objects(values)


def _spelt(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_spelt, label))
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _text_fields(labels: np.ndarray) -> Any:
    (first,) = labels[:1].tolist()
    return tuple(isinstance(each, str) for each in (first if isinstance(first, tuple) else [first]))


def check_one_spelling(labels: Sequence[np.ndarray]) -> None:
    """A label that is 5 here and "5" there is one level to its user."""
    if len({_text_fields(each) for each in labels if len(each)}) < 2:
        return
    seen: dict[Any, Any] = {}
    for label in chain.from_iterable(each.tolist() for each in labels):
        if (twin := seen.setdefault(_spelt(label), label)) != label:
            raise InputTypeError(
                f"A label is {twin!r} in some rows and {label!r} in others. "
                "Give its column one type in every table."
            )


def join_labels(labels: Sequence[np.ndarray]) -> np.ndarray:
    """NumPy would make text of numbers beside text, and round large integers beside floats."""
    check_one_spelling(labels)
    kinds = {each.dtype if each.dtype.names else each.dtype.kind for each in labels}
    if len(kinds) == 1:
        return np.concatenate(labels)
    return np.concatenate([np.fromiter(each.tolist(), object, len(each)) for each in labels])


def concatenated(parts: Sequence[Labels]) -> Labels:
    """Of labels with no nulls. Parts of one column share their levels, and stay as codes."""
    if all(each.levels is parts[0].levels for each in parts):
        return parts[0]._replace(codes=np.concatenate([each.codes for each in parts]))
    labels = join_labels([each.levels[each.codes] for each in parts])
    codes, first_rows = number_values(labels)
    declared = {id(order): order for each in parts for order in each.declared}
    return Labels(codes, labels[first_rows], tuple(dict.fromkeys(declared.values())))


def crossed(parts: Sequence[Labels]) -> Labels:
    """One label for each combination that occurs. Its levels are records."""
    if len(parts) == 1:
        return parts[0]
    codes, null = parts[0].codes.astype(np.int64), parts[0].codes < 0
    for part in parts[1:]:
        null |= part.codes < 0
        codes, first_rows = number_values(np.where(null, -1, codes * len(part.levels) + part.codes))
    is_real = ~null[first_rows]
    if not is_real.all():
        codes = np.where(is_real, np.cumsum(is_real) - 1, -1).take(codes)
    levels = np.empty(is_real.sum(), [(f"f{j}", part.levels.dtype) for j, part in enumerate(parts)])
    for j, part in enumerate(parts):
        levels[f"f{j}"] = part.levels[part.codes[first_rows[is_real]]]
    return Labels(codes, levels)


def group_rows(labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """(order, bounds): order[bounds[g]:bounds[g + 1]] are group g's rows, in input order."""
    order = np.empty(len(labels.codes), np.int64)
    bounds = np.zeros(len(labels.levels) + 2, np.int64)
    kernels.sort_by_code(labels.codes, bounds, order)
    return order, bounds[:-1]


def score_sums(clusters: int, targets: int, k: int) -> np.ndarray:
    """Zeroed sums for `add_scores`: clusters x targets x k, with k padded to whole vectors."""
    return np.zeros((clusters, targets, (k + 7) & -8))


def add_scores(
    sums: np.ndarray, codes: np.ndarray, columns: np.ndarray, multipliers: np.ndarray
) -> None:
    """sums[codes[i], t] += multipliers[t, i] * columns[:, i]. NaN adds nothing."""
    add_scores_of_targets(columns, multipliers, codes, sums, sums.shape[2])


def add_by_code(sums: np.ndarray, codes: np.ndarray, more: np.ndarray) -> None:
    """sums[codes[i]] += more[i], both shaped by `score_sums`."""
    add_rows_by_code(more, math.prod(sums.shape[1:]), codes, sums)
