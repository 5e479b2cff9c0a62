"""Deciding which of a panel's rows count, and by how much."""

import math
from typing import Any

from .job import Job
from .pack import INFINITE_GRADE, NAN_GRADE
from .prefetch import reading_ahead
from .simd import (
    Var,
    W,
    any_lane,
    as_bits,
    as_float,
    fold,
    lane_numbers,
    log,
    loop,
    maximum,
    minimum,
    select,
    splat,
    sqrt,
    to_float,
    vectorized,
    when,
)
from .state import State

_NONE = 1 << 62


class _LogSum:
    """Sums logarithms as a product of mantissas and a sum of exponents, 64 to a lane."""

    def __init__(self) -> None:
        self.mantissas, self.exponents = Var(splat(1.0)), Var(splat(0))

    def add(self, value: Any) -> None:
        subnormal = value < 2.0**-1000
        bits = as_bits(select(subnormal, value * 2.0**100, value))
        self.exponents.value += (bits >> 52) - select(subnormal, 1123, 1023)
        self.mantissas.value *= as_float((bits & (1 << 52) - 1) | (1023 << 52))

    def total(self) -> Any:
        product = fold(self.mantissas.value, lambda a, b: a * b)
        return log(product) + to_float(fold(self.exponents.value)) * math.log(2)


@vectorized(variants=2)
def screen(weighted: int, job: Job) -> int:
    """Set the weights, the ones column and the counts of a packed panel.

    Returns the first row that must be refused, or -1.
    """
    rows, grades, weights, ones = job.rows, job.grades, job.weights, job.panel
    refuse_from = select(job.drops != 0, INFINITE_GRADE, NAN_GRADE)
    first_refused, unused, missing = Var(splat(_NONE)), Var(splat(0)), Var(splat(0))
    logs, heaviest = _LogSum(), Var(splat(0.0))
    with reading_ahead(job) as fetch, loop(0, rows, W) as i:
        fetch(1)
        grade, numbers = grades.load(i), lane_numbers() + i
        present = (grade < NAN_GRADE) & (numbers < rows)
        weight = ones.load(i) if weighted else splat(1.0)
        used = present & (weight > 0) if weighted else present
        with when(any_lane(~used)):
            live = numbers < rows
            refused = live & ((grade >= refuse_from) | (weight < 0))
            first_refused.value = minimum(first_refused.value, select(refused, numbers, _NONE))
            missing.value += select(live & ~present, 1, 0)
            unused.value += select(live & ~used, 1, 0)
        weights.store(i, select(used, weight, 0.0))
        ones.store(i, select(present, 1.0, 0.0))
        if weighted:
            logs.add(select(used, weight, 1.0))
            heaviest.value = maximum(select(used, weight, 0.0), heaviest.value)
    job.used, job.missing = rows - fold(unused.value), fold(missing.value)
    job.log_weight = logs.total() - to_float(job.used) * log(job.scale[0]) if weighted else 0.0
    job.heaviest = fold(heaviest.value, maximum) if weighted else 1.0
    first = fold(first_refused.value, minimum)
    return select(first < _NONE, first, -1)


@vectorized()
def has_gap(job: Job) -> bool:
    """Whether any value packed for these rows so far is NaN or infinite."""
    found = Var(splat(False))
    with loop(0, job.rows, W) as i:
        found.value |= job.grades.load(i) >= NAN_GRADE
    return any_lane(found.value)


@vectorized(variants=2)
def weigh(by_root: int, job: Job) -> None:
    """Zero the unused rows of the columns in hand; `by_root` multiplies the rest by sqrt(w)."""
    weights, panel, stride, begin, end = job.weights, job.panel, job.stride, job.begin, job.end
    with reading_ahead(job) as fetch, loop(0, job.rows, W) as i:
        weight = weights.load(i)
        root = sqrt(weight)
        with when(any_lane(weight == 0) | bool(by_root)), loop(begin, end) as j:
            value = panel.load(j * stride + i)
            panel.store(j * stride + i, select(weight > 0, value * root if by_root else value, 0.0))
        if by_root:
            fetch(2)


@vectorized()
def book_rows(job: Job, tally: State) -> None:
    """Add the panel's counts and row hashes to the header of `tally`."""
    rows, hashes = job.rows, job.hashes
    total, running = Var(splat(0)), Var(splat(0))
    with reading_ahead(job) as fetch, loop(0, rows, W) as i:
        fetch(1)
        # Mixed, or changes to a symmetric design could cancel across rows.
        mixed = hashes.load(i)
        mixed = (mixed ^ (mixed >> 32)) * 0x2545F4914F6CDD1D
        total.value += select(lane_numbers() + i < rows, mixed ^ (mixed >> 29), 0)
        running.value += total.value
    past_end = tally.rows + ((rows + W - 1) & -W)
    tally.hash_moment += fold(total.value * (lane_numbers() + past_end) - running.value * W)
    tally.hash_sum += fold(total.value)
    tally.rows += rows
    tally.dropped += job.missing
    tally.log_weight += job.log_weight
    tally.nobs[0] += to_float(job.used)
