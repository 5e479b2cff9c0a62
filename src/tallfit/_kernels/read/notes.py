"""Notes on a panel's rows: their hashes, their gaps, and what they add up to.

A vector of rows in which some value may not be finite is a *suspect*. Only those rows get a
*grade*: the largest of their magnitudes as integers, under which finite < infinite < NaN.
"""

from typing import Any

from ..._jit import (
    Floats,
    Ints,
    Record,
    Var,
    any_lane,
    as_bits,
    loop,
    maximum,
    select,
    splat,
    vectorized,
)
from ..layout.panel import panel_stride
from ..layout.words import fill

INFINITE_GRADE = 0x7FF << 52


class Notes(Record):
    hashes: Ints
    spare_hashes: Ints
    grades: Ints
    suspects: Ints  # the first row of each
    suspect_count: int
    grades_all: int  # gaps are so common that testing for them would cost more than grading

    # From `admit_rows`.
    used: int
    missing: int
    log_weight: float
    heaviest: float


def notes_sizes(capacity: Any) -> dict[str, Any]:
    return dict.fromkeys(["hashes", "spare_hashes", "grades", "suspects"], panel_stride(capacity))


def start_notes(notes: Notes, capacity: Any) -> None:
    notes.allot(notes_sizes(capacity))
    fill(notes.grades.view(Floats), panel_stride(capacity), 0.0)
    notes.suspect_count = notes.grades_all = notes.missing = 0


def grade_of(value: Any) -> Any:
    return as_bits(abs(value))


def suspect(notes: Notes, i: Any, grade: Any = 1) -> None:
    """List the vector of rows from i, unless it is listed, and raise its grades."""
    notes.suspects[notes.suspect_count] = i
    notes.suspect_count += select(notes.grades[i] == 0, 1, 0)
    notes.grades.store(i, maximum(maximum(splat(grade), 1), notes.grades.load(i)))


@vectorized()
def has_gap(notes: Notes) -> bool:
    """Whether any value packed for these rows so far is NaN or infinite.

    notes  in

    Cost: one comparison for each suspect.
    """
    found = Var(splat(False))
    with loop(0, notes.suspect_count) as listed:
        found.value |= notes.grades.load(notes.suspects[listed]) >= INFINITE_GRADE
    return any_lane(found.value)
