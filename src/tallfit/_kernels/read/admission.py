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
from ..layout.panel import Panel
from ..layout.words import fill
from .notes import INFINITE_GRADE, Notes, suspect
from .prefetch import Prefetcher, reading_ahead
from .reader import Reader

_NONE = 1 << 62
_SUBNORMAL = 2.0**-1000


class _Findings:
    """What the suspect rows of a panel turn out to be."""

    def __init__(self, reader: Reader, panel: Panel, notes: Notes) -> None:
        self.reader, self.panel, self.notes = reader, panel, notes
        self.first_refused = Var(splat(_NONE))
        self.used = Var(splat(0))
        self.missing = Var(splat(0))

    def examine(self, i: Any, weight: Any) -> Any:
        """Settle one vector of rows. Returns which are used."""
        reader, panel, notes, numbers = self.reader, self.panel, self.notes, lane_numbers() + i
        grade, live = notes.grades.load(i), numbers < panel.rows
        present, missing = live & (grade < INFINITE_GRADE), grade > INFINITE_GRADE
        used = present & (weight > 0)
        counts_infinity = (grade == INFINITE_GRADE) & (weight != 0)
        refused = (missing & (reader.drops == 0)) | counts_infinity | (weight < 0)
        self.first_refused.value = minimum(
            self.first_refused.value, select(live & refused, numbers, _NONE)
        )
        self.missing.value += select(live & missing, 1, 0)
        self.used.value -= select(live & ~used, 1, 0)
        panel.weights.store(i, select(used, weight, 0.0))
        panel.values.store(i, select(present, 1.0, 0.0))
        return used

    def report(self) -> Any:
        panel, notes, result = self.panel, self.notes, Var(-1)
        notes.used, notes.missing = panel.rows, 0
        with when(notes.suspect_count > 0):
            notes.used, notes.missing = panel.rows + fold(self.used.value), fold(self.missing.value)
            first = fold(self.first_refused.value, minimum)
            result.value = select(first < _NONE, first, -1)
        return result.value


def _admit_weighted(findings: _Findings, prefetcher: Prefetcher) -> Any:
    """Sums logarithms as a product of mantissas, 64 to a lane, and a sum of exponents."""
    reader, panel, notes = findings.reader, findings.panel, findings.notes
    grades, weights, ones = notes.grades, panel.weights, panel.values
    mantissas, exponents, heaviest = Var(splat(1.0)), Var(splat(0)), Var(splat(0.0))
    with reading_ahead(prefetcher) as fetch, loop(0, panel.rows, W) as i:
        fetch(1)
        weight = Var(ones.load(i))
        weights.store(i, weight.value)
        ones.store(i, 1.0)
        with rarely(any_lane(weight.value < _SUBNORMAL) | (grades[i] != 0)):
            suspect(notes, i)
            used = findings.examine(i, weight.value)
            tiny = used & (weight.value < _SUBNORMAL)
            exponents.value -= select(tiny, 100, 0)
            weight.value = select(tiny, weight.value * 2.0**100, select(used, weight.value, 1.0))
        bits = as_bits(weight.value)
        exponents.value += bits >> 52
        mantissas.value *= as_float((bits & (1 << 52) - 1) | (1023 << 52))
        heaviest.value = maximum(weights.load(i), heaviest.value)
    refused = findings.report()
    scale_exponent = (as_bits(reader.scale[0]) >> 52) - 1023
    exponent = (
        fold(exponents.value) - 1023 * ((panel.rows + W - 1) & -W) - notes.used * scale_exponent
    )
    notes.log_weight = log(fold(mantissas.value, operator.mul)) + to_float(exponent) * math.log(2)
    notes.heaviest = fold(heaviest.value, maximum)
    return refused


@vectorized(variants=2)
def admit_rows(
    weighted: int, reader: Reader, panel: Panel, notes: Notes, prefetcher: Prefetcher
) -> int:
    """Set the weights, the ones column and the counts of a packed panel.

    reader      in
    panel       in/out  column 0 comes as the weights, if there are any, and leaves as the ones
    notes       in/out  gets the counts; afterwards every unused row is in a suspect
    prefetcher  in/out

    Returns the first row that must be refused, or -1.
    Cost: a store for each vector of rows, or ten operations if weighted; twenty for each suspect.
    """
    findings = _Findings(reader, panel, notes)
    if weighted:
        return _admit_weighted(findings, prefetcher)
    fill(panel.values, panel.rows, 1.0)
    with loop(0, notes.suspect_count) as listed:
        findings.examine(notes.suspects[listed], splat(1.0))
    notes.log_weight, notes.heaviest = 0.0, 1.0
    return findings.report()


@vectorized()
def blank_unused(panel: Panel, notes: Notes) -> None:
    """Zero the unused rows of the columns in hand.

    panel  in/out
    notes  in      after `admit_rows`

    Cost: a load and a store in each column, for each vector that has such a row.
    """
    values, stride, begin, end = panel.values, panel.stride, panel.begin, panel.end
    with loop(0, notes.suspect_count) as listed:
        i = notes.suspects[listed]
        used = panel.weights.load(i) > 0
        with when(any_lane(~used)), loop(begin, end) as j:
            values.store(j * stride + i, select(used, values.load(j * stride + i), 0.0))


@vectorized()
def weigh(panel: Panel, prefetcher: Prefetcher) -> None:
    """Multiply the columns in hand by the roots of the weights.

    panel, prefetcher  in/out

    Cost: a square root for each row, and a product for each value.
    """
    weights, values, stride = panel.weights, panel.values, panel.stride
    begin, end = panel.begin, panel.end
    with reading_ahead(prefetcher) as fetch, loop(0, panel.rows, 2 * W) as i:
        fetch(4)
        roots = {row: sqrt(weights.load(i + row)) for row in (0, W)}
        with loop(begin, end) as j:
            for row, root in roots.items():
                values.store(j * stride + i + row, values.load(j * stride + i + row) * root)
