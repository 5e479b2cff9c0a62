"""Each thread's working memory, kept between calls."""

import threading
from concurrent.futures import CancelledError

import numpy as np

from ..._kernels.read.walk import Walk, prepare_walk
from ..._kernels.status import STOPPED
from ..data.block import Block
from ..data.refusal import refusal
from .threads import this_thread

_KEPT_WORDS = 1 << 20
_REFUSED_ROW = Walk.offsets["refused_row"]
_NO_MEMORY = np.empty(0)


class _Kept(threading.local):
    memory = _NO_MEMORY


_kept = _Kept()


def open_walk(
    block: Block,
    drops: bool,
    workspace: int = 0,
    *,
    targets: int | None = None,
    forms_q: bool = False,
    own_memory: bool = False,
) -> np.ndarray:
    """A Walk over a readable block, which must outlive it. It is good until the thread's next.

    workspace   how many words the pass wants for itself
    targets     how many it reads at a time, if not all
    own_memory  give it memory of its own, so that the thread's first stays good
    """
    schema, memory = block.schema, _NO_MEMORY if own_memory else _kept.memory
    while needed := prepare_walk(
        memory,
        block.column_groups,
        schema.p + 1,
        targets or schema.m,
        block.weighted,
        drops,
        block.order,
        block.precision,
        forms_q,
        workspace,
        this_thread.cancelled,
        this_thread.crew,
    ):
        memory = np.empty(needed)
        if needed <= _KEPT_WORDS and not own_memory:
            _kept.memory = memory
    return memory


def failure(status: int, walk: np.ndarray, block: Block, drops: bool) -> Exception:
    """The error behind a status other than OK."""
    if status == STOPPED:
        return CancelledError()
    return refusal(block, int(walk.view(np.int64)[_REFUSED_ROW]), drops)
