"""Sums by level of what the effects have left, with no error but their own last rounding.

They are all but zero. Plain sums would keep the rounding of their terms, and a solve would take
that for a force to be carried across the weakest links. So each weighted value is split in two: a
multiple of a step so coarse that sums of those are exact, and a rest too small to round much.
"""

from functools import partial

import numpy as np

from ..data.block import Block
from ..data.column_groups import ColumnGroup, Deferred, read_all
from ..data.level_numbers import LevelNumbers
from ..data.schema import Schema
from ..data.state import State
from ..passes.source import Execution, PreparedSource, Source
from .census import Census, take_census


def _parts(
    groups: tuple[ColumnGroup, ...], weighted: bool, rounder: np.ndarray, start: int, stop: int
) -> list[np.ndarray]:
    *weights, values = read_all(groups, start, stop)
    with np.errstate(invalid="ignore"):  # infinity in a weightless row, which is then dropped
        values = values * weights[0].reshape(-1, 1) if weighted else values
        coarse = (values + rounder) - rounder
        return [coarse, values - coarse]


def _split(rounder: np.ndarray, block: Block) -> Block:
    width = 2 * len(rounder)
    make = partial(_parts, block.column_groups, block.weighted, rounder)
    parts = Deferred(width, make, block.deferred_bytes + 12 * width)
    split = block.with_groups((parts,))
    return split._replace(schema=Schema(width, 0), weighted=False, counts=None, offsets=None)


def exact_sums(
    source: Source, state: State, numbers: LevelNumbers, execution: Execution
) -> Census | None:
    """Of a source that an Absorption has prepared, and whose State this is. Only its sums count."""
    bounds = state.norms() * state.root_total_weight  # of any sum of magnitudes
    rounder = np.ldexp(1.5, np.frexp(bounds)[1] + 2)
    split = PreparedSource(source, partial(_split, rounder))
    census = take_census(split, (), True, execution, only_sums=True)[1]
    if census is None:
        return None
    places = np.concatenate(
        [*numbers.find([keys.values for keys in census.numbers.keys]), [numbers.spare]]
    )
    total = Census.empty(numbers, np.zeros(len(rounder)))
    for j in range(len(rounder)):
        total.sums.column(j)[places] = census.sums.column(j) + census.sums.column(j + len(rounder))
    return total
