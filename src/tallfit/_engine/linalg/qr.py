"""Householder QR: each thread factors some rows, and their triangles are factored again."""

import math
from collections.abc import Callable

import numpy as np

from ..._kernels.layout.state_layout import row_length
from ..._kernels.methods import AUTO
from ..._kernels.products import explicit_qr as kernels
from ..._kernels.products.householder import REFLECTOR, reflections_words
from ..._kernels.tuning import QR_EFFORT, SLOW_NANOSECONDS, square_panel_rows
from ..data.block import Block
from ..data.column_groups import Deferred, read_all
from ..passes.first_pass import state_of_source
from ..passes.row_checks import check_rows
from ..passes.source import BlockSource, Execution
from ..passes.threads import run_each
from ..passes.workspace import failure, open_walk


class _Part:
    """Some rows, and what the first sweep over them leaves for the second."""

    def __init__(self, block: Block, q: np.ndarray) -> None:
        self.block, self.q = block, q
        k = block.schema.k
        panels = math.ceil(block.rows / square_panel_rows(k))
        self.reflectors = np.empty(panels * k * REFLECTOR if q.size else 0)
        self._padded = np.zeros((k, row_length(k)))
        self.triangle = self._padded[1:, 1:k]

    def sweep(self, kernel: Callable[..., int]) -> None:
        block = self.block.readable()
        walk = open_walk(block, False, reflections_words(block.schema.k), forms_q=True)
        q = self.q.reshape(-1)[block.first_row :]
        status = kernel(walk, block.rows, self._padded, q, self.q.shape[1], self.reflectors)
        if status:
            raise failure(status, walk, block, False)


def _factor(
    block: Block, with_q: bool, threads: int | None, split: bool
) -> tuple[np.ndarray, np.ndarray]:
    """(Q', R), for at least p rows."""
    p = block.schema.p
    q = np.empty((p, block.rows if with_q else 0))
    # Each part needs p rows, for a triangle of its own.
    splits = split and block.rows > 8 * p + 16
    bounds = block.part_bounds(QR_EFFORT) if splits else [(0, block.rows)]
    parts = [_Part(block.cut(*each), q) for each in bounds]
    slow = parts[0].block.nanoseconds() * QR_EFFORT > SLOW_NANOSECONDS
    run_each(lambda part: part.sweep(kernels.factor_rows), parts, threads, slow)
    if len(parts) == 1:
        signs = np.where(np.diag(parts[0].triangle) < 0, -1.0, 1.0)
        tops, r = np.diag(signs), np.triu(parts[0].triangle * signs[:, None])
    else:
        stack = np.concatenate([part.triangle for part in parts])
        if not np.isfinite(stack).all():
            return q, np.full((p, p), np.inf)
        tops, r = _factor(Block.of_matrix(stack), with_q, threads, split=False)
    if with_q:
        for number, part in enumerate(parts):
            part.triangle[:] = tops[:, number * p : (number + 1) * p].T
        run_each(lambda part: part.sweep(kernels.form_q), parts, threads, slow)
    return q, r


def householder_qr(
    block: Block, with_q: bool, threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The reduced (Q, R), with R's diagonal not negative. Q may be empty unless `with_q`."""
    if block.rows < block.schema.p:
        return _wide_qr(block, threads)
    q, r = _factor(block, with_q, threads, split=True)
    sizes = np.abs(r).max(axis=0)
    if not np.all((sizes > 2.0**-240) & (sizes < 2.0**240)):
        state = state_of_source(BlockSource(block), AUTO, False, Execution(threads))
        assert state is not None
        scale = state.scale[1:]
        if (scale != 1).any():

            def read(start: int, stop: int) -> list[np.ndarray]:
                return [np.column_stack(read_all(block.column_groups, start, stop)) * scale]

            scaled = Block.of(
                (Deferred(len(scale), read, 8 * len(scale)),), block.schema, False, block.rows
            )
            q, r = _factor(scaled, with_q, threads, split=True)
            r /= scale
    return q.T, r


def _wide_qr(block: Block, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The first n columns give the whole of Q."""
    check_rows(block, drops=False, threads=threads)
    X = np.column_stack(read_all(block.column_groups, 0, block.rows)).astype(float, copy=False)
    q, r = householder_qr(Block.of_matrix(X[:, : block.rows]), True, threads)
    return q, np.hstack([r, q.T @ X[:, block.rows :]])
