"""Householder QR: each thread factors some rows, and their triangles are factored again."""

import math
from collections.abc import Callable

import numpy as np

from .._kernels import qr as kernels
from .._kernels.job import REFLECTOR
from .._kernels.state import row_length
from .._kernels.tuning import SLOW_NANOSECONDS, square_panel_rows
from .block import Block, Deferred, Schema, read_rows
from .source import BlockSource, Pace
from .state import METHODS, summarise
from .threads import run_each, this_thread
from .workspace import failure, open_job

#: How many Gram matrices' worth of work one sweep is.
_EFFORT = 3.0


class _Part:
    """Some rows, and what the first sweep over them leaves for the second."""

    def __init__(self, block: Block, q: np.ndarray) -> None:
        self.block, self.q = block, q
        k = block.schema.p + 1
        panels = math.ceil(block.rows / square_panel_rows(k))
        self.reflectors = np.empty(panels * k * REFLECTOR if q.size else 0)
        self._padded = np.zeros((k, row_length(k)))
        self.triangle = self._padded[1:, 1:k]

    def sweep(self, kernel: Callable[..., int]) -> None:
        block = self.block.readable()
        job, q = open_job(block, False, forms_q=True), self.q.reshape(-1)[block.origin :]
        status = kernel(
            job,
            block.start,
            block.stop,
            self._padded,
            q,
            self.q.shape[1],
            self.reflectors,
            this_thread.cancelled,
        )
        if status:
            raise failure(status, job, block, False)


def _factor(
    block: Block, with_q: bool, threads: int | None, split: bool
) -> tuple[np.ndarray, np.ndarray]:
    """(Q', R), padded as if there were at least p rows."""
    p = block.schema.p
    q = np.empty((p, block.rows if with_q else 0))
    # Each part needs p rows, for a triangle of its own.
    parts = [
        _Part(each, q)
        for each in (block.parts(_EFFORT) if split and block.rows > 8 * p + 16 else [block])
    ]
    slow = parts[0].block.nanoseconds() * _EFFORT > SLOW_NANOSECONDS
    run_each(lambda part: part.sweep(kernels.reduce_rows), parts, threads, slow)
    if len(parts) == 1:
        signs = np.where(np.diag(parts[0].triangle) < 0, -1.0, 1.0)
        tops, r = np.diag(signs), np.triu(parts[0].triangle * signs[:, None])
    else:
        stack = np.concatenate([part.triangle for part in parts])
        if not np.isfinite(stack).all():
            return q, np.full((p, p), np.inf)
        tops, r = _factor(Block((stack,), Schema(p, 0), False, len(stack)), with_q, threads, False)
    if with_q:
        for number, part in enumerate(parts):
            part.triangle[:] = tops[:, number * p : (number + 1) * p].T
        run_each(lambda part: part.sweep(kernels.form_q), parts, threads, slow)
    return q, r


def householder_qr(
    block: Block, with_q: bool, threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The reduced (Q, R), with R's diagonal not negative. Q has no rows unless `with_q`."""
    q, r = _factor(block, with_q, threads, True)
    sizes = np.abs(r).max(axis=0)
    if not np.all((sizes > 2.0**-240) & (sizes < 2.0**240)):
        state = summarise(BlockSource(block), METHODS.index("auto"), False, Pace(threads))
        assert state is not None
        scale = state.scale[1:]
        if (scale != 1).any():

            def read(start: int, stop: int) -> list[np.ndarray]:
                return [
                    np.column_stack(
                        [a for each in block.arrays for a in read_rows(each, start, stop)]
                    )
                    * scale
                ]

            scaled = Block.of(
                (Deferred(len(scale), read, 8 * len(scale)),), block.schema, False, block.rows
            )
            q, r = _factor(scaled, with_q, threads, True)
            r /= scale
    rank = min(block.rows, block.schema.p)
    return q[:rank].T, r[:rank]
