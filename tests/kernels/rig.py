"""Calling kernels directly: their records, as NumPy sees them."""

import numpy as np

from tallfit._engine.data.block import Block
from tallfit._engine.data.schema import Schema
from tallfit._engine.data.state import State
from tallfit._engine.linalg.factorisation import Unshifted
from tallfit._engine.passes.first_pass import state_of
from tallfit._kernels.layout.panel import Panel
from tallfit._kernels.methods import COMPENSATED
from tallfit._kernels.read.notes import Notes
from tallfit._kernels.read.prefetch import Prefetcher
from tallfit._kernels.read.reader import Reader
from tallfit._kernels.read.walk import Walk


class View:
    """A Record's fields by name. A buffer field is a view of the memory that the Record is in."""

    def __init__(self, kind, memory, whole=None):
        self.kind, self.memory, self.whole = kind, memory, memory if whole is None else whole

    def __getattr__(self, name):
        annotation, words = self.kind.__annotations__[name], self.memory.view(np.int64)
        offset = self.kind.offsets[name]
        if annotation in (int, float):
            return (words if annotation is int else self.memory)[offset]
        buffer = self.whole[(words[offset] - self.whole.ctypes.data) // 8 :][: words[offset + 1]]
        if annotation in (Reader, Panel, Notes, Prefetcher):
            return View(annotation, buffer, self.whole)
        return buffer.view(np.int64) if annotation.__name__ == "Ints" else buffer


def view_of(walk):
    return View(Walk, walk)


def panel_matrix(panel):
    """rows x columns in hand."""
    return panel.values.reshape(-1, panel.stride)[: panel.end, : panel.rows].T


def block_of(X, Y, weights=None):
    schema = Schema(X.shape[1], Y.shape[1], flat_target=False)
    return Block.of(
        (X, Y) if weights is None else (weights, X, Y), schema, weights is not None, len(X)
    )


def exact_state(X, Y, weights=None) -> State:
    return state_of(COMPENSATED, True, block_of(X, Y, weights))


def gram_of(state):
    """The first k rows of [1 X Y]' W [1 X Y]."""
    return Unshifted(state).products()[0]
