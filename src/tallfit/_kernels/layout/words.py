"""Filling and copying memory."""

from typing import Any

from ..._jit import Floats, W, inline, loop


def fill(memory: Floats, count: Any, value: Any) -> None:
    """Set `count` words, rounded up to whole vectors."""
    with loop(0, count, W) as i:
        memory.store(i, value)


@inline
def copy_words(out: Floats, source: Floats, count: int) -> None:
    with loop(0, count & -W, W) as i:
        out.store(i, source.load(i))
    with loop(count & -W, count) as i:
        out[i] = source[i]
