"""What a workload is: a generator that builds its inputs, yields one Race, and cleans up."""

from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import tallfit


class Peer(NamedTuple):
    name: str
    #: Returns the call to time, or a list of which the fastest counts.
    prepare: Callable
    #: The least acceptable ratio of its time to ours.
    target: float | None = None
    #: How closely its result must match ours; None if it computes something else, or is wrong.
    tolerance: float | None = 1e-7


class Destructive(NamedTuple):
    """A call that spoils its input, which `refill` restores outside the timing."""

    run: Callable
    refill: Callable

    def __call__(self):
        self.refill()
        return self.run()


class Race(NamedTuple):
    ours: Callable
    peers: tuple | list = ()
    #: Bytes to read and flops to do, for the machine's limit.
    work: tuple[float, float] | None = None
    #: How many calls one run makes.
    calls: int = 1
    #: The most that our time may be over that limit.
    most_over_limit: float | None = None


WORKLOADS = {}


def workload(name, **variants):
    """Register a workload, once for each value of at most one parameter."""

    def register(function):
        for parameter, values in variants.items() or [(None, [None])]:
            for value in values:
                bound = partial(function, **{parameter: value}) if parameter else function
                WORKLOADS[name.format(value)] = contextmanager(bound)
        return function

    return register


def read(result):
    """Our side always reads the standard errors too."""
    return (result.stderr, result.coef)[1]


def fitting(X, y, **options):
    return lambda: read(tallfit.fit(X, y, intercept=False, **options))


def repeated(call, count):
    def run():
        for _ in range(count - 1):
            call()
        return call()

    return run
