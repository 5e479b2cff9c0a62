"""Each thread's working memory, kept between calls."""

import threading
from concurrent.futures import CancelledError

import numpy as np

from ..._kernels.read import reader as kernels
from ..data.block import Block
from ..data.refusal import refusal
from .threads import this_thread

_KEPT_WORDS = 1 << 20
_REFUSED_ROW = kernels.Job.offsets["refused_row"]


class _Workspace(threading.local):
    def __init__(self) -> None:
        self.memory = np.empty(1 << 14)


_workspace = _Workspace()


def new_job(
    block: Block, drops: bool, memory: np.ndarray | None = None, forms_q: bool = False
) -> np.ndarray:
    """A job that reads `block`, in `memory` if that is large enough. The block must outlive it."""
    memory = np.empty(kernels.Job.words) if memory is None else memory
    schema = block.schema
    while needed := kernels.prepare_job(
        memory,
        block.groups,
        schema.k,
        schema.m,
        block.weighted,
        drops,
        block.order,
        block.precision,
        forms_q,
        this_thread.cancelled,
    ):
        memory = np.empty(needed + 8)
    return memory


def open_job(block: Block, drops: bool, forms_q: bool = False) -> np.ndarray:
    """As `new_job`, but good only until this thread opens another."""
    kept = _workspace.memory
    memory = new_job(block, drops, kept, forms_q)
    if memory is not kept and len(memory) <= _KEPT_WORDS:
        _workspace.memory = memory
    return memory


def failure(status: int, job: np.ndarray, block: Block, drops: bool) -> Exception:
    """The error behind a status other than OK."""
    if status == kernels.STOPPED:
        return CancelledError()
    return refusal(block, int(job.view(np.int64)[_REFUSED_ROW]), drops)
