"""Deciding which of a panel's rows count, and by how much."""

import math
import operator
from typing import Any

from ..._jit import (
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
    rarely,
    select,
    splat,
    sqrt,
    to_float,
    vectorized,
    when,
)
from ..layout.words import fill
from .pack import INFINITE_GRADE, suspect
from .prefetch import reading_ahead
from .reader import Job

_NONE = 1 << 62
_SUBNORMAL = 2.0**-1000


class _Findings:
    """What the suspect rows of a panel turn out to be."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.first_refused = Var(splat(_NONE))
        self.used = Var(splat(0))
        self.missing = Var(splat(0))

    def examine(self, i: Any, weight: Any) -> Any:
        """Settle one vector of rows. Returns which are used."""
        job, numbers = self.job, lane_numbers() + i
        grade, live = job.grades.load(i), numbers < job.rows
        present, missing = live & (grade < INFINITE_GRADE), grade > INFINITE_GRADE
        used = present & (weight > 0)
        counts_infinity = (grade == INFINITE_GRADE) & (weight != 0)
        refused = (missing & (job.drops == 0)) | counts_infinity | (weight < 0)
        self.first_refused.value = minimum(
            self.first_refused.value, select(live & refused, numbers, _NONE)
        )
        self.missing.value += select(live & missing, 1, 0)
        self.used.value -= select(live & ~used, 1, 0)
        job.weights.store(i, select(used, weight, 0.0))
        job.panel.store(i, select(present, 1.0, 0.0))
        return used

    def report(self) -> Any:
        job, result = self.job, Var(-1)
        job.used, job.missing = job.rows, 0
        with when(job.suspect_count > 0):
            job.used, job.missing = job.rows + fold(self.used.value), fold(self.missing.value)
            first = fold(self.first_refused.value, minimum)
            result.value = select(first < _NONE, first, -1)
        return result.value


def _screen_weighted(job: Job, findings: _Findings) -> Any:
    """Sums logarithms as a product of mantissas, 64 to a lane, and a sum of exponents."""
    grades, weights, ones = job.grades, job.weights, job.panel
    mantissas, exponents, heaviest = Var(splat(1.0)), Var(splat(0)), Var(splat(0.0))
    with reading_ahead(job) as fetch, loop(0, job.rows, W) as i:
        fetch(1)
        weight = Var(ones.load(i))
        weights.store(i, weight.value)
        ones.store(i, 1.0)
        with rarely(any_lane(weight.value < _SUBNORMAL) | (grades[i] != 0)):
            suspect(job, i)
            used = findings.examine(i, weight.value)
            tiny = used & (weight.value < _SUBNORMAL)
            exponents.value -= select(tiny, 100, 0)
            weight.value = select(tiny, weight.value * 2.0**100, select(used, weight.value, 1.0))
        bits = as_bits(weight.value)
        exponents.value += bits >> 52
        mantissas.value *= as_float((bits & (1 << 52) - 1) | (1023 << 52))
        heaviest.value = maximum(weights.load(i), heaviest.value)
    refused = findings.report()
    scale_exponent = (as_bits(job.scale[0]) >> 52) - 1023
    exponent = fold(exponents.value) - 1023 * ((job.rows + W - 1) & -W) - job.used * scale_exponent
    job.log_weight = log(fold(mantissas.value, operator.mul)) + to_float(exponent) * math.log(2)
    job.heaviest = fold(heaviest.value, maximum)
    return refused


@vectorized(variants=2)
def screen(weighted: int, job: Job) -> int:
    """Set the weights, the ones column and the counts of a packed panel.

    Returns the first row that must be refused, or -1. Afterwards every unused row is a suspect.
    """
    findings = _Findings(job)
    if weighted:
        return _screen_weighted(job, findings)
    fill(job.panel, job.rows, 1.0)
    with loop(0, job.suspect_count) as listed:
        findings.examine(job.suspects[listed], splat(1.0))
    job.log_weight, job.heaviest = 0.0, 1.0
    return findings.report()


@vectorized()
def has_gap(job: Job) -> bool:
    """Whether any value packed for these rows so far is NaN or infinite."""
    found = Var(splat(False))
    with loop(0, job.suspect_count) as listed:
        found.value |= job.grades.load(job.suspects[listed]) >= INFINITE_GRADE
    return any_lane(found.value)


@vectorized()
def blank_unused(job: Job) -> None:
    """Zero the unused rows of the columns in hand."""
    panel, stride, begin, end = job.panel, job.stride, job.begin, job.end
    with loop(0, job.suspect_count) as listed:
        i = job.suspects[listed]
        used = job.weights.load(i) > 0
        with loop(begin, end) as j:
            panel.store(j * stride + i, select(used, panel.load(j * stride + i), 0.0))


@vectorized()
def weigh(job: Job) -> None:
    """Multiply the columns in hand by the roots of the weights."""
    weights, panel, stride, begin, end = job.weights, job.panel, job.stride, job.begin, job.end
    with reading_ahead(job) as fetch, loop(0, job.rows, 2 * W) as i:
        fetch(4)
        roots = {row: sqrt(weights.load(i + row)) for row in (0, W)}
        with loop(begin, end) as j:
            for row, root in roots.items():
                panel.store(j * stride + i + row, panel.load(j * stride + i + row) * root)
