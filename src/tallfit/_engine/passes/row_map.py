"""A RowMap: what a later pass computes for each row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._errors import DataChangedError
from ..._kernels.methods import AUTO
from ..._kernels.rowwise.map_rows import GENERAL, IDENTITY, TRIANGULAR, map_rows
from ..data.block import Block
from ..data.schema import Schema
from ..data.state import State
from ..data.tally import Tally
from .workspace import failure, open_walk

NOTHING = np.zeros((1, 0))


def shape_of(*matrices: np.ndarray) -> int:
    """What the kernel may assume of all these, the empty ones apart."""
    given = [each for each in matrices if each.size]
    if any(each.shape[0] < each.shape[1] or np.tril(each, -1).any() for each in given):
        return GENERAL
    is_identity = len(given) == 1 and np.array_equal(matrices[0], np.eye(len(given[0])))
    return IDENTITY if is_identity else TRIANGULAR


class RowValues(NamedTuple):
    """What a RowMap made of some rows, which run along the last axis. Dropped rows are NaN.

    Each is of one copy of its row.
    """

    block: Block
    values: np.ndarray
    residuals: np.ndarray
    leverage: Any  # None unless asked for
    weights: Any
    compact: Any = None  # if so, `values` lack what the rows' entries add: see `sparse_map`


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

    expected     if given, the rows must be those that it counted
    least_rows   are mapped together, however many results each has
    by_level     what absorbed effects add to the results
    predictions  how many of the first results get the block's offsets
    compact      the caller can take a sparse block's `values` in compact form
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
    predictions: int = 0
    compact: bool = False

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

    def write(
        self, block: Block, out: np.ndarray, at: int, header: np.ndarray, whole: Block | None = None
    ) -> None:
        """Map a readable block into columns at.. of `out`, and count its rows in `header`.

        whole  the rows to blame for a refusal, if the block has only some of their columns
        """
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
            error = failure(status, walk, whole or block, drops=True)
            raise changed() if self.expected else error
        if self.by_level or block.counts is not None or block.offsets is not None:
            self._complete(block, out[:, at : at + block.rows])

    def _complete(self, block: Block, out: np.ndarray) -> None:
        """Bring in what the kernel does not know of."""
        if self.by_level:
            self.by_level.add(block, out, self.width - self.with_weights - 1)
        block.plus_offsets(out[: self.predictions])
        weighed = out[self.form.shape[1] + self.residual_form.shape[1] : self.width]
        if len(weighed) and (counts := block.count_values()) is not None:
            weighed /= np.maximum(counts, 1)

    def over(self, block: Block, header: np.ndarray) -> Iterator[RowValues]:
        """The block's results, a cache-sized piece at a time."""
        for piece in block.pieces(8 * self.width, self.least_rows):
            out = np.empty((self.width, piece.rows))
            self.write(piece, out, 0, header)
            yield self.named(piece, out)

    def named(self, block: Block, out: np.ndarray) -> RowValues:
        values = self.form.shape[1]
        rest = values + self.residual_form.shape[1]
        leverage = out[rest] if self.whitener.size else None
        weights = out[-1] if self.with_weights else None
        return RowValues(block, out[:values], out[values:rest], leverage, weights)


def changed() -> DataChangedError:
    return DataChangedError(
        "The data has changed since the fit, or has come back in another order. Fit it again; "
        "or, if you still have the fitted rows, pass them to fit.on(...)."
    )
