"""Copying rows of any dtype and layout into the panel.

On the way each value is scaled and shifted, and adds to its row's hash and *grade*. The grade
is the largest of the row's values under an order with finite < NaN < infinite.
"""

from typing import Any

from .job import ADJACENT, CONTIGUOUS, DTYPES, FORMS, STRIDED, Job
from .prefetch import reading_ahead
from .simd import (
    Var,
    W,
    as_bits,
    kernel,
    loop,
    maximum,
    multiply_add,
    read,
    rotate,
    select,
    to_float,
    transpose,
    vectorized,
)

NAN_GRADE, INFINITE_GRADE = 0x7FF << 52, (1 << 63) - 1


@vectorized(variants=len(DTYPES) * len(FORMS))
def _pack_run(
    layout: int, job: Job, first: int, last: int, start: int, stop: int, fresh: bool
) -> None:
    """Pack panel rows start..stop of source columns first..last, which share a layout.

    Reads nothing outside the rows: a short last vector repeats its last row.
    fresh  these are the row's first columns, so start its hash and grade anew
    """
    dtype, form = DTYPES[layout // 3], layout % 3
    addresses, keys, scale, shift = job.addresses, job.keys, job.scale, job.shift
    hashes, grades, numbers, stride = job.hashes, job.grades, job.row_numbers, job.stride
    step, destination = job.row_steps[first], job.column(first - job.offset)
    origin = select(job.order.size == 0, job.row, 0) * step
    widths = [width for width in (4, 2, 1) if width <= W] if form == ADJACENT else [1]

    with reading_ahead(job) as fetch, loop(start, stop, W) as i:
        row_hash = Var(select(fresh, 0, hashes.load(i)))
        grade = Var(select(fresh, 0, grades.load(i)))
        rows = [] if form == CONTIGUOUS else [numbers[i + lane] * step for lane in range(W)]

        def load(address: Any, width: int) -> list[Any]:
            if form == CONTIGUOUS:
                return [read(address + i * dtype.itemsize, dtype, W)]
            return transpose([read(address + row, dtype, width) for row in rows])

        done = first
        for width in widths:
            until = done + ((last - done) & -width)
            with loop(done, until, width) as j:
                fetch(width)
                for c, raw in enumerate(load(addresses[j] + origin, width)):
                    value = to_float(raw, signed=dtype.kind == "i")
                    bits, key = as_bits(value), keys[j + c]
                    row_hash.value += rotate(bits ^ key, key)
                    if dtype.kind == "f":
                        flipped = (bits & INFINITE_GRADE) ^ (INFINITE_GRADE - NAN_GRADE)
                        grade.value = maximum(grade.value, flipped)
                    packed = multiply_add(value, scale[j + c], -shift[j + c])
                    destination.store((j + c - first) * stride + i, packed)
            done = until
        hashes.store(i, row_hash.value)
        grades.store(i, grade.value)


@kernel
def choose_rows(job: Job, row: int, rows: int) -> None:
    """Make the panel stand for `rows` rows from `row` on."""
    job.row, job.rows = row, rows
    padded = (rows + W - 1) & -W
    if job.order.size:
        for i in range(padded):
            job.row_numbers[i] = job.order[row + min(i, rows - 1)]
    elif rows != job.numbered:
        job.numbered = rows
        for i in range(padded):
            job.row_numbers[i] = min(i, rows - 1)


@kernel
def pack(job: Job, first: int, last: int, fresh: bool) -> None:
    """Pack source columns first..last of the chosen rows.

    Cost: about seven vector operations for each vector of values.
    """
    rows, whole = job.rows, job.rows & -W
    if first == last:
        for i in range((rows + W - 1) & -W):
            job.hashes[i] = job.grades[i] = 0
    while first < last:
        layout, end = job.layouts[first], min(job.run_ends[first], last)
        if layout % 3 != CONTIGUOUS:
            _pack_run(layout, job, first, end, 0, rows, fresh)
        else:
            _pack_run(layout, job, first, end, 0, whole, fresh)
            if whole < rows:
                _pack_run(layout + STRIDED - CONTIGUOUS, job, first, end, whole, rows, fresh)
        first, fresh = end, False
