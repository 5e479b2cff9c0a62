"""Loops that are shared between threads."""

import os
import threading

import numpy as np
import pytest

from tallfit._engine.passes.crews import crew_of
from tallfit._engine.passes.threads import start_helpers
from tallfit._jit import Crew, Floats, compiler, kernel, shared


@pytest.fixture(autouse=True)
def _no_cache_and_many_cores(monkeypatch):
    def no_folder(*_):
        raise RuntimeError

    monkeypatch.setattr(compiler, "KernelCache", no_folder)  # its key knows no installed package
    monkeypatch.setattr(os, "cpu_count", lambda: 4)


@shared
@kernel
def _add(number: int, out: Floats, amount: float, doubles: bool, failing: int) -> None:
    if number == failing:
        raise ZeroDivisionError
    for _ in range(500):
        out[number] += 2 * amount if doubles else amount


@kernel
def add_often(crew: Crew, out: Floats, runs: int, failing: int) -> None:
    for run in range(runs):
        _add(crew, out.size, out, 0.5, run % 2 == 0, failing if run == runs - 1 else -1)


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_each_task_of_each_run_is_done_once(threads):
    out = np.zeros(13)
    with crew_of(threads) as crew:
        add_often(crew, out, 2000, -1)
    assert out.tolist() == [750_000] * 13


@pytest.mark.parametrize("failing", range(8))
def test_an_error_reaches_the_leader_whoever_meets_it(failing):
    with pytest.raises(ZeroDivisionError), crew_of(3) as crew:
        add_often(crew, np.zeros(8), 500, failing)


def test_the_leader_does_not_wait_for_helpers_that_are_busy():
    release, out = threading.Event(), np.zeros(5)
    start_helpers(release.wait, 64)
    try:
        with crew_of(4) as crew:
            add_often(crew, out, 2, -1)
    finally:
        release.set()
    assert out.tolist() == [750] * 5
