"""Later passes: results for each row, or sums of them, checked against the fitted rows."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from ..._kernels.layout.state_layout import HEADER
from ..data.block import Block
from ..data.schema import Schema
from ..data.tally import Tally
from ..sparse.sparse_map import Mapper
from .row_map import RowMap, RowValues, changed
from .source import BlockSource, Execution, Source, reduce_block

T = TypeVar("T")


def checked_pass(
    source: Source,
    expected: Tally | None,
    columns: int,
    task: Callable[[Block, np.ndarray], T],
    merge: Callable[[T, T], T],
    execution: Execution,
    in_order: bool = True,
) -> T | None:
    """`task` counts its rows in the header that it is given. Blocks must have this many columns."""

    def counted(block: Block) -> tuple[Tally, T]:
        if expected and (block.schema.q != columns or block.first_row + block.rows > expected.rows):
            raise changed()
        header = np.zeros(HEADER)
        with np.errstate(all="ignore"):  # NaN marks what is undefined
            result = task(block, header)
        return Tally.read(header), result

    def merge_counted(a: tuple[Tally, T], b: tuple[Tally, T]) -> tuple[Tally, T]:
        return a[0].then(b[0]), merge(a[1], b[1])

    tally, result = source.reduce(counted, merge_counted, execution) or (None, None)
    if expected and not (tally and tally.matches(expected, in_order or not source.may_reorder)):
        raise changed()
    return result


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

    mapper = Mapper(row_map)

    def of_part(block: Block, header: np.ndarray) -> T:
        return task(block, mapper.over(block, header))

    return checked_pass(
        source, row_map.expected, row_map.state.q, of_part, merge, execution, in_order
    )


def all_results(rows: RowValues) -> np.ndarray:
    singles = [each for each in (rows.leverage, rows.weights) if each is not None]
    return np.vstack([rows.values, rows.residuals, *singles])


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
    mapper = Mapper(row_map)

    def task(block: Block, header: np.ndarray) -> list[np.ndarray]:
        out = np.empty((width, block.rows)) if whole is None else whole
        first = block.first_row if whole is None else 0
        if finish is None and not block.is_sparse:
            for piece in block.pieces(least_rows=8 * block.schema.k):
                row_map.write(piece, out, piece.first_row - first, header)
        else:
            for results in mapper.over(block, header):
                at = results.block.first_row - first
                own = (finish or all_results)(results)
                out[:, at : at + results.block.rows] = own.reshape(width, -1)
        return [out] if whole is None else []

    pieces = checked_pass(source, row_map.expected, row_map.state.q, task, operator.add, execution)
    return np.concatenate(pieces or [np.empty((width, 0))], axis=1) if whole is None else whole


def multiply(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(rows @ matrix).T. BLAS would leave its threads spinning in the way of the next pass."""
    block = Block.of_matrix(rows)
    form = np.zeros((len(matrix) + 1, matrix.shape[1]))
    form[1:] = matrix
    return collect_rows(
        BlockSource(block), RowMap.unscaled(block.schema, form), Execution(1, False)
    )


def copy_weights(block: Block, threads: int | None = 1) -> np.ndarray:
    """The weight of one copy of each row of a readable block; NaN if the row has a gap."""
    weighing = RowMap.unscaled(block.schema, with_weights=True)

    def of_part(part: Block) -> list[np.ndarray]:
        return [each.weights for each in weighing.over(part, np.zeros(HEADER))]

    return np.concatenate(reduce_block(block, of_part, operator.add, threads))


def used_rows(block: Block, threads: int | None = 1) -> np.ndarray:
    """Which rows of a readable block are neither dropped nor weightless."""
    return copy_weights(block, threads) > 0


def first_column(source: Source, execution: Execution) -> np.ndarray:
    """Of a source whose X has only that column."""
    form = np.array([[0.0], [1.0]])
    return collect_rows(source, RowMap.unscaled(Schema(1, 0), form), execution)[0]
