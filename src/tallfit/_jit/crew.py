"""Loops that a kernel shares with other threads, without going back to Python.

The leader posts a numbered run of tasks, and takes its share of them. Helpers that are in `serve`
take the rest. Tasks write to different places, so it does not matter who runs which.
"""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from .bridge import call_address, inline, signature_of
from .compiler import Kernel, call, vectorized
from .flow import Var, either, loop, loop_while, rarely, when
from .memory import Record, field_at, words_of
from .registers import I64, Vec, emitter, register
from .target import TARGET

#: The record, and after it a task's arguments.
CREW_WORDS = 64
#: Looks for work after which a helper goes back to Python to sleep: about a millisecond.
_PATIENCE = 50_000


class Crew(Record):
    """Zeros, but for `hands`. An empty array is a crew of one. Tasks are counted over all runs."""

    hands: int  # the leader and the helpers that were asked
    dismissed: int  # set from Python: by the leader at the end, or by a helper whose task raised
    posted: int
    claimed: int
    finished: int
    first: int  # of the run in hand
    task: int  # its address


class CrewError(Exception):
    """Carries the leader back to Python when a helper's task has raised."""


def _counter(crew: Crew, name: str) -> Any:
    address = crew.address + 8 * Crew.offsets[name]
    return emitter.builder.inttoptr(register(address).ir, I64.as_pointer())


def _latest(crew: Crew, name: str) -> Any:
    return Vec(emitter.builder.load_atomic(_counter(crew, name), "acquire", 8))


def _advance(crew: Crew, name: str, count: Any) -> None:
    emitter.builder.atomic_rmw("add", _counter(crew, name), register(count).ir, "release")


def _pause() -> None:
    if TARGET[0].startswith("x86"):
        builder, kind = emitter.builder, ir.FunctionType(ir.VoidType(), [])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause"), []
        )


def _any_task(crew: Crew, number: int) -> None:
    """The signature of what a run's address points to."""


def _take_task(crew: Crew) -> Any:
    """Run one task, if one waits and this thread wins it. Returns whether one waited."""
    builder, ticket = emitter.builder, _latest(crew, "claimed")
    waits = ticket < _latest(crew, "posted")
    with when(waits):
        swap = builder.cmpxchg(_counter(crew, "claimed"), ticket.ir, (ticket + 1).ir, "acquire")
        with when(Vec(builder.extract_value(swap, 1))):
            call_address(register(crew.task), signature_of(_any_task), crew, ticket - crew.first)
            _advance(crew, "finished", 1)
    return waits


@vectorized()
def serve(crew: Crew) -> bool:
    """Take tasks until none has come for a while. Returns False once the crew is dismissed.

    crew  in/out

    Cost: a core, for as long as it runs.
    """
    idle = Var(0)
    with loop_while(lambda: (idle.value < _PATIENCE) & (_latest(crew, "dismissed") == 0)):
        for worked in either(_take_task(crew)):
            idle.value = 0 if worked else idle.value + 1
            _pause()
    return _latest(crew, "dismissed") == 0


@vectorized()
def _lead(crew: Crew, task: int, count: int) -> None:
    """Post a run, whose arguments are in place, and return when all of it is done.

    crew  in/out

    Cost: its share of the tasks, and about a microsecond.
    """
    crew.task, crew.first, end = task, crew.posted, crew.posted + count
    _advance(crew, "posted", count)
    with loop_while(lambda: _latest(crew, "finished") < end), when(~_take_task(crew)):
        _pause()
        with rarely(_latest(crew, "dismissed") != 0):
            emitter.context.call_conv.return_user_exc(emitter.builder, CrewError)


@inline
def hands_of(crew: Crew) -> int:
    hands = Var(1)
    with when(crew.size > 0):
        hands.value = crew.hands
    return hands.value


def shared(task: Any) -> Callable[..., None]:
    """Make a kernel of `(number, ...)` into one of `(crew, tasks, ...)`, for each number."""
    _, *parameters = inspect.signature(task.function).parameters.values()
    arguments, offset = [], Crew.words
    for each in parameters:
        arguments.append(field_at(offset, each.annotation))
        offset += words_of(each.annotation)

    assert offset <= CREW_WORDS, f"{task.__name__} has too many arguments"

    def run(crew: Crew, number: int) -> None:
        call(task, number, *(each.__get__(crew) for each in arguments))

    run.__name__, run.__module__ = f"{task.__name__}_task", task.function.__module__
    runner = Kernel(run, emits=True, variants=0, source=inspect.getfile(task.function))

    def share(crew: Crew, count: Any, *values: Any) -> None:
        for is_shared in either((count > 1) & (hands_of(crew) > 1)):
            if is_shared:
                for argument, value in zip(arguments, values, strict=True):
                    argument.__set__(crew, value)
                call(_lead, crew, runner.address(), count)
            else:
                with loop(0, count) as number:
                    call(task, number, *values)

    leading = [
        inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=kind)
        for name, kind in [("crew", Crew), ("tasks", int)]
    ]
    share.__name__ = task.__name__
    share.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [*leading, *parameters], return_annotation=None
    )
    return inline(share)
