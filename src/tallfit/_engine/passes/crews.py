"""Helper threads for the kernels that share their loops."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial

import numpy as np

from ..._jit import CREW_WORDS, Crew, CrewError, serve
from .threads import ALONE, default_threads, start_helpers, this_thread

_NAP_SECONDS = 1e-4


def _set(crew: np.ndarray, field: str, value: int) -> None:
    crew.view(np.int64)[Crew.offsets[field]] = value


def _help(crew: np.ndarray) -> None:
    try:
        while serve(crew):
            time.sleep(_NAP_SECONDS)
    finally:
        _set(crew, "dismissed", 1)


@contextmanager
def crew_of(threads: int | None) -> Iterator[np.ndarray]:
    """A crew that this thread leads. It never waits for a helper that is busy elsewhere."""
    hands = min(threads or default_threads(), os.cpu_count() or 1)
    if hands == 1:
        yield ALONE
        return
    crew, outer = np.zeros(CREW_WORDS), this_thread.crew
    _set(crew, "hands", hands)
    helpers: list[Future[None]] = []
    try:
        this_thread.crew = crew
        helpers = start_helpers(partial(_help, crew), hands - 1)
        yield crew
    except BaseException as error:
        _set(crew, "dismissed", 1)
        started = [each for each in helpers if not each.cancel()]
        wait(started)  # they may be writing to memory that is about to be freed
        for each in started if isinstance(error, CrewError) else []:
            each.result()
        raise
    finally:
        _set(crew, "dismissed", 1)
        this_thread.crew = outer
