"""Loops, branches and variables in emitted code."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from numba.core import cgutils

from .registers import Vec, emitter, register


class Var:
    """A register that keeps its value across loops and branches."""

    def __init__(self, initial: Any) -> None:
        first = register(initial)
        self._element = first.element
        self._slot = cgutils.alloca_once(emitter.builder, first.ir.type)
        self.value = first

    @property
    def value(self) -> Any:
        return Vec(emitter.builder.load(self._slot))

    @value.setter
    def value(self, new: Any) -> None:
        emitter.builder.store(register(new, self._element).ir, self._slot)


@contextmanager
def loop(start: Any, stop: Any, step: Any = 1) -> Iterator[Any]:
    """`for i in range(start, stop, step)` at run time, with a positive step."""
    builder = emitter.builder
    counter = Var(start)
    body, after = builder.append_basic_block("loop"), builder.append_basic_block("after")
    builder.cbranch((counter.value < stop).ir, body, after)
    builder.position_at_end(body)
    yield counter.value
    counter.value += step
    again = builder.cbranch((counter.value < stop).ir, body, after)
    again.set_metadata("llvm.loop", _leave_as_written(builder.module))
    builder.position_at_end(after)


@contextmanager
def loop_while(condition: Callable[[], Any]) -> Iterator[None]:
    """`while condition():` at run time."""
    builder = emitter.builder
    body, after = builder.append_basic_block("loop"), builder.append_basic_block("after")
    builder.cbranch(condition().ir, body, after)
    builder.position_at_end(body)
    yield
    builder.cbranch(condition().ir, body, after)
    builder.position_at_end(after)


def _leave_as_written(module: Any) -> Any:
    """Loop metadata that forbids unrolling, which would spill tiles and slow the compiler."""
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    node = module.add_metadata([f"loop {len(module.metadata)}"])
    node.operands = (node, hint)  # LLVM wants a node that names itself
    return node


def when(condition: Any) -> AbstractContextManager[Any]:
    return emitter.builder.if_then(condition.ir)


def rarely(condition: Any) -> AbstractContextManager[Any]:
    """As `when`, with the body kept out of the hot path."""
    return emitter.builder.if_then(condition.ir, likely=False)


def either(condition: Any) -> Iterator[bool]:
    """Emit a loop body twice, as the two arms of a branch: yields True, then False."""
    with emitter.builder.if_else(condition.ir) as arms:
        for holds, arm in zip([True, False], arms, strict=True):
            with arm:
                yield holds
