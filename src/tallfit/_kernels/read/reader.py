"""A Reader: where the source columns lie, and how their values are to be packed."""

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
    inline,
    loop,
    maximum,
    select,
    vectorized,
    when,
)
from ..layout.panel import panel_stride
from ..layout.precision import FLOAT32_PRECISION, FLOAT64_PRECISION
from ..layout.state_layout import row_length
from ..layout.words import fill

#: How a run of columns lies in memory: each down a contiguous range; side by side, with or
#: without other values between the rows; or none of those.
CONTIGUOUS, ADJACENT, DENSE, STRIDED = range(4)
#: Input dtypes, by NumPy's type number.
DTYPES = [np.dtype(code) for code in "?bBhHiIlLqQfd"]
_ITEM_SIZES = sum(dtype.itemsize << 4 * number for number, dtype in enumerate(DTYPES))


class Reader(Record):
    """Its buffers go by source column, of which the first is the weights."""

    k: int
    q: int
    weighted: int
    drops: int  # a row with a missing value is left out, and not refused
    order: Ints  # if not empty, row i is row order[i] of the arrays

    addresses: Ints
    row_steps: Ints
    layouts: Ints
    run_ends: Ints  # where the run of like columns that this one is in ends
    declared: Floats  # if not empty, a precision for each of X's columns, whatever its dtype
    precision: Floats  # unless the values prove exact
    has_narrow: int  # some column of X is less precise than float64

    shift: Floats  # a value is packed as value * scale - shift
    scale: Floats
    no_shift: Floats
    no_scale: Floats

    row: int  # the panel's first
    row_numbers: Ints  # for each panel row that cannot be found by counting from `row`


def reader_sizes(q: Any, capacity: Any) -> dict[str, Any]:
    by_column = [
        "addresses",
        "row_steps",
        "layouts",
        "run_ends",
        "precision",
        "no_shift",
        "no_scale",
    ]
    return dict.fromkeys(by_column, row_length(q)) | {"row_numbers": panel_stride(capacity)}


def start_reader(reader: Reader, k: Any, q: Any, capacity: Any) -> None:
    reader.allot(reader_sizes(q, capacity))
    reader.k, reader.q = k, q
    fill(reader.no_shift, row_length(q), 0.0)
    fill(reader.no_scale, row_length(q), 1.0)
    reader.shift, reader.scale = reader.no_shift, reader.no_scale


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


@contextmanager
def _source_columns(reader: Reader, arrays: Arrays, skipped: Any) -> Iterator[tuple[Any, ...]]:
    """Loop over the columns of the arrays, leaving out the first `skipped` targets."""
    seen = Var(1 - reader.weighted)
    with loop(0, arrays.size) as number:
        array = arrays.header(number)
        is_matrix = array.ndim == 2
        width = select(is_matrix, array.length(array.ndim - 1), 1)
        column_step = select(is_matrix, array.stride(array.ndim - 1), 0)
        row_step = array.stride(0)
        with loop(0, width) as within:
            place = seen.value + within
            j = select(place < reader.k, place, place - skipped)
            with when((place < reader.k) | ((j >= reader.k) & (j < reader.q))):
                yield j, array.data + within * column_step, row_step, column_step, array.type_number
        seen.value += width


@vectorized()
def describe(reader: Reader, arrays: Arrays, skipped: int) -> None:
    """Point the reader at the columns of `arrays`, leaving out the first `skipped` targets.

    reader  in/out  its shape, `order` and `declared` are set already
    arrays  in      the weights if any, X, then the targets; they must outlive the reader

    Cost: a few dozen instructions for each column.
    """
    reader.has_narrow = 0
    reader.precision[0] = FLOAT64_PRECISION
    with _source_columns(reader, arrays, skipped) as (j, address, row_step, column_step, number):
        size = item_size(layout_of(number, STRIDED))
        form = select(column_step == size, ADJACENT, STRIDED)
        form = select((row_step == size) & (reader.order.size == 0), CONTIGUOUS, form)
        reader.addresses[j], reader.row_steps[j] = address, row_step
        reader.layouts[j] = layout_of(number, form)
        reader.precision[j] = FLOAT64_PRECISION
        with when((j > 0) & (j < reader.k)):
            with when(number == np.dtype(np.float32).num):
                reader.precision[j] = FLOAT32_PRECISION
            with when(reader.declared.size > 0):
                reader.precision[j] = maximum(reader.precision[j], reader.declared[j - 1])
            reader.has_narrow |= select(reader.precision[j] > FLOAT64_PRECISION, 1, 0)
    reader.run_ends[reader.q - 1] = reader.q
    with loop(1, reader.q - 1 + reader.weighted) as step:
        j = reader.q - 1 - step
        layout = reader.layouts[j]
        gap, size = reader.addresses[j + 1] - reader.addresses[j], item_size(layout)
        alike = (layout == reader.layouts[j + 1]) & (reader.row_steps[j] == reader.row_steps[j + 1])
        joins = alike & ((form_of(layout) != ADJACENT) | (gap == size))
        reader.run_ends[j] = select(joins, reader.run_ends[j + 1], j + 1)
