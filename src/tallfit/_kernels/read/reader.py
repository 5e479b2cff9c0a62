"""A Job: where one thread finds its input columns, and its working memory.

Rows are worked on a *panel* at a time: a column-major float64 copy, aligned, with columns
`stride` apart. It holds the ones column, X, and one *tile* of the targets.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..._jit import (
    Arrays,
    Floats,
    Ints,
    Record,
    Var,
    W,
    inline,
    kernel,
    loop,
    maximum,
    minimum,
    select,
    vectorized,
    when,
)
from ..layout.precision import FLOAT32_PRECISION, FLOAT64_PRECISION
from ..layout.state_layout import RawState, row_length, state_size
from ..layout.words import fill
from ..tuning import PLAIN_TILE, ROW_STEP, TARGET_TILE, panel_rows, square_panel_rows

#: How a run of columns lies in memory: each down a contiguous range; side by side, with or
#: without other values between the rows; or none of those.
CONTIGUOUS, ADJACENT, DENSE, STRIDED = range(4)
#: Input dtypes, by NumPy's type number.
DTYPES = [np.dtype(code) for code in "?bBhHiIlLqQfd"]
_ITEM_SIZES = sum(dtype.itemsize << 4 * number for number, dtype in enumerate(DTYPES))

#: Words kept for each reflector, and for each row of a small tile.
REFLECTOR, TILE_ROW = 16, 8

OK, REFUSED, STOPPED, RETRY, WEAK_COLUMNS, WEAK_TARGET = range(6)


class Job(Record):
    k: int
    q: int
    lead: int  # columns whose whole triangle is needed: k, and a lone target
    weighted: int
    drops: int
    limit: int  # reading ahead stops at this row
    refused_row: int
    cancelled: Floats  # another thread makes this word nonzero to stop the job
    order: Ints  # if not empty, row i of the job is row order[i] of the arrays

    # By source column; column 0 is the weights.
    addresses: Ints
    row_steps: Ints
    layouts: Ints
    run_ends: Ints  # where the run of like columns that this one is in ends
    precision: Floats  # unless the values prove exact
    declared: Floats  # if not empty, a precision for each of X's columns, whatever its dtype
    has_narrow: int  # some column of X is less precise than float64
    shift: Floats
    scale: Floats
    zeros: Floats
    own_scale: Floats
    peaks: Floats  # largest packed magnitude in the slice
    unshifted: Floats  # nonzero where a shift has proved harmful
    pilot: Floats  # rough coefficients, for packing residuals

    # The panel in hand.
    panel: Floats
    stride: int
    panel_rows: int
    row: int
    rows: int
    begin: int  # panel columns begin..end were packed last
    end: int
    offset: int  # source column minus panel column, for those
    prescan: int  # look through every tile for gaps before using the first
    row_numbers: Ints
    hashes: Ints
    spare_hashes: Ints
    grades: Ints
    suspects: Ints  # the first row of each vector that needs a closer look
    suspect_count: int
    grades_all: int  # gaps are so common that testing for them would cost more than grading
    weights: Floats  # zero in rows that are not used
    squares: Floats
    bounds: Floats
    used: int
    missing: int
    log_weight: float
    heaviest: float

    # Cache lines of the next panel.
    ahead: Ints
    last_line: int
    cursor: int
    pace: int
    only_reads: int  # the pass has too little arithmetic to fetch them in

    part: RawState
    scratch: Floats
    reflectors: Floats
    amounts: Floats

    def column(self, j: Any) -> Floats:
        return self.panel + j * self.stride


@inline
def layout_of(type_number: int, form: int) -> int:
    return type_number * 4 + form


@inline
def type_of(layout: int) -> int:
    return layout >> 2


@inline
def form_of(layout: int) -> int:
    return layout & 3


@inline
def item_size(layout: int) -> int:
    return (_ITEM_SIZES >> 4 * type_of(layout)) & 15


def factor_row_length(q: Any) -> Any:
    """Row length of the float64 triangle in `scratch`: a whole tile may overrun."""
    return row_length(q) + ROW_STEP


@contextmanager
def _source_columns(job: Job, arrays: Arrays, skipped: Any) -> Iterator[tuple[Any, ...]]:
    """Loop over the columns of the arrays, leaving out the first `skipped` targets."""
    seen = Var(1 - job.weighted)
    with loop(0, arrays.size) as number:
        array = arrays.header(number)
        is_matrix = array.ndim == 2
        width = select(is_matrix, array.length(array.ndim - 1), 1)
        column_step = select(is_matrix, array.stride(array.ndim - 1), 0)
        row_step = array.stride(0)
        with loop(0, width) as within:
            place = seen.value + within
            j = select(place < job.k, place, place - skipped)
            with when((place < job.k) | ((j >= job.k) & (j < job.q))):
                yield j, array.data + within * column_step, row_step, column_step, array.type_number
        seen.value += width


@vectorized()
def describe(job: Job, arrays: Arrays, skipped: int) -> None:
    """Point the job at the columns of `arrays`: the weights if any, X, then the targets."""
    job.has_narrow = 0
    job.precision[0] = FLOAT64_PRECISION
    with _source_columns(job, arrays, skipped) as (j, address, row_step, column_step, number):
        size = item_size(layout_of(number, STRIDED))
        form = select(column_step == size, ADJACENT, STRIDED)
        form = select((row_step == size) & (job.order.size == 0), CONTIGUOUS, form)
        job.addresses[j], job.row_steps[j] = address, row_step
        job.layouts[j] = layout_of(number, form)
        job.precision[j] = FLOAT64_PRECISION
        with when((j > 0) & (j < job.k)):
            with when(number == np.dtype(np.float32).num):
                job.precision[j] = FLOAT32_PRECISION
            with when(job.declared.size > 0):
                job.precision[j] = maximum(job.precision[j], job.declared[j - 1])
            job.has_narrow |= select(job.precision[j] > FLOAT64_PRECISION, 1, 0)
    job.run_ends[job.q - 1] = job.q
    with loop(1, job.q - 1 + job.weighted) as step:
        j = job.q - 1 - step
        layout = job.layouts[j]
        gap, size = job.addresses[j + 1] - job.addresses[j], item_size(layout)
        alike = (layout == job.layouts[j + 1]) & (job.row_steps[j] == job.row_steps[j + 1])
        joins = alike & ((form_of(layout) != ADJACENT) | (gap == size))
        job.run_ends[j] = select(joins, job.run_ends[j + 1], j + 1)


@vectorized()
def _lay_out(
    job: Job, k: int, m: int, weighted: bool, drops: bool, order: Ints, forms_q: bool
) -> int:
    """Divide the job's own memory. Returns the words needed, and does no more if it has fewer.

    forms_q  make the panel at least square, and twice as wide, as forming Q needs
    """
    q = k + m
    ld, columns = row_length(q), k + minimum(m, TARGET_TILE)
    rows = select(forms_q, square_panel_rows(k), panel_rows(columns))
    stride = rows + 8  # off a power of two, or the columns would share cache sets
    by_column = "addresses row_steps layouts run_ends precision zeros own_scale peaks"
    sizes = {
        **dict.fromkeys([*by_column.split(), "unshifted", "pilot", "bounds"], ld),
        **dict.fromkeys(["row_numbers", "hashes", "spare_hashes", "grades", "suspects"], stride),
        **dict.fromkeys(["weights", "squares"], stride),
        "amounts": 2 * PLAIN_TILE * TILE_ROW,
        "panel": (select(forms_q, 2 * k, columns) + max(W, PLAIN_TILE)) * stride,
        "ahead": (columns // 4 + 4) * stride,
        "reflectors": (k + 1) * REFLECTOR,
        "part": state_size(k, q),
        "scratch": (k + 9) * factor_row_length(q),
    }
    used = job.allot(sizes)
    with when(used <= job.size):
        job.k, job.q, job.lead, job.order = k, q, select(m == 1, q, k), order
        job.weighted, job.drops = select(weighted, 1, 0), select(drops, 1, 0)
        job.panel_rows, job.stride, job.shift, job.scale = rows, stride, job.zeros, job.own_scale
        job.limit = job.offset = job.prescan = job.suspect_count = job.grades_all = job.cursor = (
            job.last_line
        ) = 0
        job.rows = job.missing = 0
        job.pace, job.only_reads = 1 << 15, 0
        with when(~weighted):  # the ones column is zero in just the same rows
            job.weights = job.panel
        fill(job.grades.view(Floats), stride, 0.0)
        fill(job.zeros, ld, 0.0)
        fill(job.own_scale, ld, 1.0)
        with loop(0, 8) as i:
            job.ahead[i] = job.address
    return used


@kernel
def prepare_job(
    job: Job,
    arrays: Arrays,
    k: int,
    m: int,
    weighted: bool,
    drops: bool,
    order: Ints,
    declared: Floats,
    forms_q: bool,
    cancelled: Floats,
) -> int:
    """Make `job` ready to read `arrays`. Returns 0, or the words it needs if it has too few."""
    needed = _lay_out(job, k, m, weighted, drops, order, forms_q)
    if needed > job.size:
        return needed
    job.cancelled, job.declared = cancelled, declared
    describe(job, arrays, 0)
    return 0
