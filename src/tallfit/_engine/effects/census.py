"""A census: one pass that counts and sums the rows by level, and lists their cells."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._errors import MissingValueError
from ..._kernels.effects.by_row import add_levels, sum_by_level
from ..._kernels.effects.cells import peel_singletons
from ..._kernels.methods import AUTO
from ..data.block import Block
from ..data.labels import join_labels, number_values
from ..data.level_numbers import Keys, LevelNumbers, RowLevels
from ..data.refusal import row_name
from ..data.state import State
from ..passes.copies import Copies
from ..passes.first_pass import state_of
from ..passes.source import Execution, Source
from ..passes.workspace import failure, open_walk
from .cell_graph import NOT_GIVEN, CellGraph, ListedCells
from .level_table import LevelTable

_IN_PLACE = np.zeros(0, np.int32)


class Census(NamedTuple):
    """Of the used rows. Its tables end with a row for the spare level, which means nothing.

    sizes  levels x 2: the number of rows, counting their copies, and their weight
    sums   of [X Y] less `origin`, weighted
    """

    numbers: LevelNumbers
    sizes: np.ndarray
    origin: np.ndarray
    sums: LevelTable
    cells: list[ListedCells]

    @classmethod
    def empty(cls, numbers: LevelNumbers, origin: np.ndarray) -> "Census":
        levels = numbers.spare + 1
        sums = LevelTable.zeros(levels, len(origin))
        return cls(numbers, np.zeros((levels, 2)), origin, sums, [])

    @property
    def counts(self) -> np.ndarray:
        return self.sizes[:-1, 0]

    def size(self) -> int:
        return self.numbers.spare + sum(cells.codes.shape[1] for cells in self.cells)

    def add(self, other: "Census", places: np.ndarray = _IN_PLACE) -> None:
        """In place. `places` has the number here of each of the other's levels, if they differ."""
        for own, more in zip(self.sums.strips(), other.sums.strips(), strict=True):
            move = more.own(other.origin - self.origin)
            add_levels(own.variant, more.values, other.sizes, move, places, own.values)
        add_levels(0, other.sizes, other.sizes, np.zeros(2), places, self.sizes)
        for codes, weights in other.cells:
            self.cells.append(ListedCells(places.take(codes) if len(places) else codes, weights))

    def largest_first(self) -> list[int]:
        levels = [np.count_nonzero(self.counts[span]) for span in self.numbers.spans]
        return sorted(range(len(levels)), key=lambda effect: -levels[effect])

    def without_singletons(self) -> np.ndarray | None:
        """Which levels have rows once the singletons are gone; None if there are none."""
        if not (self.counts == 1).any():
            return None
        if len(self.numbers.keys) == 1:
            return self.sizes[:, 0] > 1
        counts, codes = self.sizes[:, 0].astype(np.int64), [cells.codes for cells in self.cells]
        scratch = np.zeros_like(counts), np.empty(len(counts), np.int32)
        peel_singletons(np.concatenate(codes, axis=1), len(self.numbers.keys), counts, *scratch)
        return counts > 0


def _combined(parts: list[Census]) -> Census:
    """The census of all the parts' rows, by the levels that have any, with no cell twice."""
    keys, found = [], []
    for effect in range(len(parts[0].numbers.keys)):
        own = [part.numbers.keys[effect] for part in parts]
        live = [np.flatnonzero(part.counts[part.numbers.spans[effect]]) for part in parts]
        labels = join_labels([each.values[kept] for each, kept in zip(own, live, strict=True)])
        codes, first_rows = number_values(labels)
        declared = dict.fromkeys(order for each in own for order in each.declared)
        keys.append(Keys(labels[first_rows], tuple(declared)))
        found.append(zip(live, np.split(codes, np.cumsum([*map(len, live)])[:-1]), strict=True))
    numbers, heaviest = LevelNumbers(keys), max(parts, key=lambda part: part.sizes[:-1, 1].sum())
    total = Census.empty(numbers, heaviest.origin)
    for part, *by_effect in zip(parts, *found, strict=True):
        places = np.full(len(part.sizes), numbers.spare, np.int32)
        for old, new, (live, codes) in zip(
            part.numbers.spans, numbers.spans, by_effect, strict=True
        ):
            places[old][live] = codes + new.start
        total.add(part, places)
    if not total.cells:
        return total
    graph = CellGraph.of(numbers, total.largest_first(), total.cells)
    return total._replace(cells=[graph.merged().listed(numbers)])


def _merge(a: tuple[State, list[Census]], b: tuple[State, list[Census]]) -> tuple[State, Any]:
    """Parts of one block add up. Others wait until they outweigh the first, to keep it linear."""
    parts = a[1]
    for part in b[1]:
        if parts and parts[-1].numbers is part.numbers:
            parts[-1].add(part)
        else:
            parts.append(part)
    # The last may be of a block that has parts to come.
    if len(parts) > 2 and sum(map(Census.size, parts[1:-1])) >= parts[0].size():
        parts = [_combined(parts[:-1]), parts[-1]]
    return a[0] + b[0], parts


def _of_part(
    names: Sequence[str], drops: bool, only_sums: bool, block: Block
) -> tuple[State, list[Census]]:
    state: Any = None
    census = None
    # In pieces, so that the second reading of the rows finds them in cache.
    for piece in block.pieces(8 * block.schema.q, 8 * block.schema.k):
        levels: Any = piece.levels
        codes = levels.listed()
        if codes[:, : piece.rows].max() == levels.numbers.spare:
            gaps = codes[:, : piece.rows] == levels.numbers.spare
            if not drops:
                raise _null_label(names, piece, gaps)
            piece = piece.with_gaps(gaps.any(axis=0))
        own = state_of(AUTO, drops, piece)
        state = own if state is None else state + own
        if own.nobs:
            census = census or Census.empty(levels.numbers, own.means() * (not only_sums))
            _add_piece(census, piece, codes, only_sums)
        if census and own.repeats:
            repeats = np.maximum(Copies.of(piece, not own.dropped).used, 1) - 1.0
            for each in codes[:, : piece.rows]:
                np.add.at(census.sizes[:, 0], each, repeats)
    return state, [census] if census else []


def _add_piece(census: Census, piece: Block, codes: np.ndarray, only_sums: bool) -> None:
    walk = open_walk(piece.all_as_columns(), drops=True)
    origin = np.concatenate([[0.0], census.origin, np.zeros(8)])
    tables = census.sizes, census.sums.words
    if status := sum_by_level(walk, piece.rows, origin, codes, len(codes), *tables):
        raise failure(status, walk, piece, True)
    if not only_sums and len(codes) > 1:
        weights = np.zeros(codes.shape[1]) if piece.weighted else NOT_GIVEN
        if piece.weighted:
            weights[: piece.rows] = piece.weight_values()
        census.cells.append(ListedCells(codes, weights))


def _null_label(names: Sequence[str], piece: Block, gaps: np.ndarray) -> MissingValueError:
    row = int(gaps.any(axis=0).argmax())
    name = names[int(gaps[:, row].argmax())]
    return MissingValueError(
        f"The effect {name} has a null label in {row_name(piece, row)}. "
        'Fill it in or remove that row; a fit does so with missing="drop".'
    )


def _numbered_by_itself(wanted: tuple[LevelNumbers, np.ndarray] | None, block: Block) -> Block:
    """A block's own numbers keep its tables small, however many levels the other blocks have."""
    labels = block.effects
    numbers = LevelNumbers([Keys(each.levels, each.declared) for each in labels])
    found = [np.arange(span.start, span.stop, dtype=np.int32) for span in numbers.spans]
    if wanted is not None:
        known, is_kept = wanted
        for own, places in zip(found, known.find([each.levels for each in labels]), strict=True):
            own[~is_kept[places] | (places == known.spare)] = numbers.spare
    return block._replace(levels=RowLevels.of(numbers, labels, found)._replace(are_summed=True))


def take_census(
    source: Source,
    names: Sequence[str],
    drops: bool,
    execution: Execution,
    wanted: tuple[LevelNumbers, np.ndarray] | None = None,
    only_sums: bool = False,
) -> tuple[State | None, Census | None]:
    """The State and the census of a source whose blocks have `effects`.

    wanted     if given, some levels' numbers and which of those to keep; other rows are dropped
    only_sums  list no cells, and sum about zero
    """
    task, prepare = (
        partial(_of_part, names, drops, only_sums),
        partial(_numbered_by_itself, wanted),
    )
    state, parts = source.reduce(task, _merge, execution, prepare) or (None, [])
    return state, _combined(parts) if len(parts) > 1 else next(iter(parts), None)
