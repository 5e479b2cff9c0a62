"""Whether an absorbed effect is nested in clusters: each level must have one *owner* among them."""

from typing import NamedTuple

import numpy as np

from ..._kernels.effects.cells import list_owners
from ..data.block import Block
from ..data.labels import Labels, concatenated


class _Owned(NamedTuple):
    """Some levels' numbers, and each one's cluster label."""

    levels: np.ndarray
    labels: Labels


#: What the parts of the rows have shown so far; None once a level has two owners.
Owners = list[_Owned] | None


def owners_in(block: Block, used: np.ndarray) -> list[Owners]:
    """For each of the block's `labels`, and within that each effect."""
    assert block.levels
    listed, rows = block.levels.listed(), slice(None) if used.all() else used
    found: list[Owners] = []
    for way in block.labels:
        codes = np.ascontiguousarray(way.codes[rows], np.int32)
        for levels in listed[:, : block.rows]:
            levels, firsts = np.ascontiguousarray(levels[rows]), np.empty(len(codes), np.int64)
            count = list_owners(
                levels, codes, np.zeros(block.levels.numbers.spare, np.int32), firsts
            )
            firsts = firsts[: max(count, 0)]
            found.append(
                None if count < 0 else [_Owned(levels[firsts], way._replace(codes=codes[firsts]))]
            )
    return found


def _combined(parts: list[_Owned]) -> Owners:
    levels = np.concatenate([each.levels for each in parts])
    labels, firsts = concatenated([each.labels for each in parts]), np.empty(len(levels), np.int64)
    seen = np.zeros(int(levels.max(initial=0)) + 1, np.int32)
    count = list_owners(levels, labels.codes.astype(np.int32), seen, firsts)
    return None if count < 0 else [_Owned(levels[firsts[:count]], labels.take(firsts[:count]))]


def add_owners(a: Owners, b: Owners) -> Owners:
    """Combine only once the newcomers outnumber the first, so that the work stays linear."""
    if a is None or b is None:
        return None
    first, *rest = a + b
    is_due = sum(len(each.levels) for each in rest) >= 2 * len(first.levels)
    return _combined(a + b) if is_due else a + b


def is_nested(owners: Owners) -> bool:
    return owners is not None and (len(owners) == 1 or _combined(owners) is not None)
