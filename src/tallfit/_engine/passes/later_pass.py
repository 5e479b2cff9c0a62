"""Later passes: results for each row, or sums of them, checked against the fitted rows."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._errors import DataChangedError
from ..._kernels.layout.state_layout import HEADER
from ..._kernels.methods import AUTO
from ..._kernels.read.walk import scan_rows
from ..._kernels.rowwise.map_rows import GENERAL, IDENTITY, TRIANGULAR, map_rows
from ..data.block import Block
from ..data.schema import Schema
from ..data.state import State
from ..data.tally import Tally
from .source import BlockSource, Execution, Source, reduce_block
from .workspace import failure, open_walk

T = TypeVar("T")
NOTHING = np.zeros((1, 0))


def shape_of(*matrices: np.ndarray) -> int:
    """What the kernel may assume of all these, the empty ones apart."""
    given = [each for each in matrices if each.size]
    if any(each.shape[0] < each.shape[1] or np.tril(each, -1).any() for each in given):
        return GENERAL
    is_identity = len(given) == 1 and np.array_equal(matrices[0], np.eye(len(given[0])))
    return IDENTITY if is_identity else TRIANGULAR


class RowValues(NamedTuple):
    """What a RowMap made of some rows, which run along the last axis. Dropped rows are NaN."""

    block: Block
    values: np.ndarray
    residuals: np.ndarray
    leverage: Any  # None unless asked for
    weights: Any


class LevelTerms(NamedTuple):
    """Values by level, to be added over each row's levels.

    offsets   for the first results, one each
    leverage  times the row's weight, for its leverage
    """

    offsets: list[np.ndarray]
    leverage: np.ndarray | None

    def add(self, block: Block, out: np.ndarray, leverage_row: int) -> None:
        assert block.levels
        for codes in block.levels.listed()[:, : block.rows]:
            for own, offsets in zip(out, self.offsets, strict=False):
                own += offsets.take(codes)
            if self.leverage is not None:
                weights = block.weight_values() if block.weighted else 1.0
                out[leverage_row] += self.leverage.take(codes) * weights


class RowMap(NamedTuple):
    """What to compute for each row. See `map_rows` for the fields.

    expected    if given, the rows must be those that it counted
    least_rows  are mapped together, however many results each has
    by_level    what absorbed effects add to the results
    """

    state: State
    expected: Tally | None
    form: np.ndarray = NOTHING
    shape: int = GENERAL
    residual_form: np.ndarray = NOTHING
    first_target: int = 0
    whitener: np.ndarray = NOTHING
    with_weights: bool = False
    least_rows: int = 8
    by_level: LevelTerms | None = None

    @classmethod
    def unscaled(
        cls, schema: Schema, form: np.ndarray = NOTHING, with_weights: bool = False
    ) -> "RowMap":
        """For rows that belong to no fit: the form acts on [1 X] as it is."""
        return cls(State.empty(schema, AUTO), None, form, with_weights=with_weights)

    @property
    def width(self) -> int:
        return (
            self.form.shape[1]
            + self.residual_form.shape[1]
            + bool(self.whitener.size)
            + self.with_weights
        )

    def write(self, block: Block, out: np.ndarray, at: int, header: np.ndarray) -> None:
        """Map a readable block into columns at.. of `out`, and count its rows in `header`."""
        walk = open_walk(block, drops=True)
        status = map_rows(
            walk,
            self.state.data,
            self.form,
            self.shape,
            self.residual_form,
            self.first_target,
            self.whitener,
            self.with_weights,
            block.rows,
            out,
            at,
            out.shape[-1],
            header,
        )
        if status:
            error = failure(status, walk, block, drops=True)
            raise _changed() if self.expected else error
        if self.by_level:
            self.by_level.add(
                block, out[:, at : at + block.rows], self.width - self.with_weights - 1
            )

    def over(self, block: Block, header: np.ndarray) -> Iterator[RowValues]:
        """The block's results, a cache-sized piece at a time."""
        values = self.form.shape[1]
        rest = values + self.residual_form.shape[1]
        for piece in block.pieces(8 * self.width, self.least_rows):
            out = np.empty((self.width, piece.rows))
            self.write(piece, out, 0, header)
            leverage = out[rest] if self.whitener.size else None
            weights = out[-1] if self.with_weights else None
            yield RowValues(piece, out[:values], out[values:rest], leverage, weights)


def _changed() -> DataChangedError:
    return DataChangedError(
        "The data has changed since the fit, or has come back in another order. Fit it again; "
        "or, if you still have the fitted rows, pass them to fit.on(...)."
    )


def _checked_pass(
    source: Source,
    row_map: RowMap,
    task: Callable[[Block, np.ndarray], T],
    merge: Callable[[T, T], T],
    execution: Execution,
    in_order: bool = True,
) -> T | None:
    expected, columns = row_map.expected, row_map.state.q

    def counted(block: Block) -> tuple[Tally, T]:
        if expected and (block.schema.q != columns or block.first_row + block.rows > expected.rows):
            raise _changed()
        header = np.zeros(HEADER)
        with np.errstate(all="ignore"):  # NaN marks what is undefined
            result = task(block, header)
        return Tally.read(header), result

    def merge_counted(a: tuple[Tally, T], b: tuple[Tally, T]) -> tuple[Tally, T]:
        return a[0].then(b[0]), merge(a[1], b[1])

    tally, result = source.reduce(counted, merge_counted, execution) or (None, None)
    if expected and not (tally and tally.matches(expected, in_order or not source.may_reorder)):
        raise _changed()
    return result


def check_rows(
    block: Block, drops: bool, threads: int | None, expected: Tally | None = None
) -> Tally:
    """Read the rows only to refuse bad ones, and to take or verify their checksum."""

    def task(part: Block) -> Tally:
        header = np.zeros(HEADER)
        for piece in part.pieces():
            walk = open_walk(piece, drops)
            if status := scan_rows(walk, piece.rows, header):
                raise _changed() if expected else failure(status, walk, piece, drops)
        return Tally.read(header)

    tally = reduce_block(block, task, Tally.then, threads)
    if expected and tally != expected:
        raise _changed()
    return tally


def reduce_rows(
    source: Source,
    row_map: RowMap,
    task: Callable[[Block, Iterator[RowValues]], T],
    merge: Callable[[T, T], T],
    execution: Execution,
    in_order: bool = True,
) -> Any:
    """Merge, in row order, what `task` makes of each part's results.

    in_order  the result depends on the rows' order, so even a lazy table must keep that
    """

    def of_part(block: Block, header: np.ndarray) -> T:
        return task(block, row_map.over(block, header))

    return _checked_pass(source, row_map, of_part, merge, execution, in_order)


def collect_rows(
    source: Source,
    row_map: RowMap,
    execution: Execution,
    finish: Callable[[RowValues], np.ndarray] | None = None,
    width: int = 0,
) -> np.ndarray:
    """An array of results x rows: the map's own, or the `width` that `finish` makes of them."""
    width, small = width or row_map.width, source.small_block()
    if small and not (finish or row_map.expected or small.deferred_bytes):  # as for one prediction
        out = np.empty((width, small.rows))
        row_map.write(small, out, 0, np.zeros(HEADER))
        return out
    source.require_order("A result for each row")
    rows = row_map.expected.rows if row_map.expected else source.rows
    whole = np.empty((width, rows)) if source.local and rows is not None else None

    def task(block: Block, header: np.ndarray) -> list[np.ndarray]:
        out = np.empty((width, block.rows)) if whole is None else whole
        first = block.first_row if whole is None else 0
        if finish is None:
            for piece in block.pieces(least_rows=8 * block.schema.k):
                row_map.write(piece, out, piece.first_row - first, header)
        else:
            for results in row_map.over(block, header):
                at = results.block.first_row - first
                out[:, at : at + results.block.rows] = finish(results).reshape(width, -1)
        return [out] if whole is None else []

    pieces = _checked_pass(source, row_map, task, lambda a, b: a + b, execution)
    return np.concatenate(pieces or [np.empty((width, 0))], axis=1) if whole is None else whole


def multiply(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(rows @ matrix).T. BLAS would leave its threads spinning in the way of the next pass."""
    block = Block.of_matrix(rows)
    form = np.vstack([np.zeros(matrix.shape[1]), matrix])
    return collect_rows(
        BlockSource(block), RowMap.unscaled(block.schema, form), Execution(1, False)
    )


def used_rows(block: Block) -> np.ndarray:
    """Which rows of a readable block are neither dropped nor weightless."""
    weighing = RowMap.unscaled(block.schema, with_weights=True)
    return np.concatenate([each.weights > 0 for each in weighing.over(block, np.zeros(HEADER))])


def first_column(source: Source, execution: Execution) -> np.ndarray:
    """Of a source whose X has only that column."""
    form = np.array([[0.0], [1.0]])
    return collect_rows(source, RowMap.unscaled(Schema(1, 0), form), execution)[0]
