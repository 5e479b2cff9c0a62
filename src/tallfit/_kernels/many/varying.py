"""Many *varying* columns, each with gaps of its own, against a few *shared* ones.

The shared columns come as rows: shifted and scaled as in their State, and times the root of the
weight, so the first is that root. A gap adds nothing to its column's products. The shared columns'
sums are made once, and the rows of a column's gaps are then taken out of them.
"""

from typing import Any

import numpy as np

from ..._jit import (
    Arrays,
    Floats,
    Ints,
    Var,
    W,
    inline,
    kernel,
    local_words,
    loop,
    minimum,
    multiply_add,
    prefetch,
    read,
    select,
    splat,
    to_float,
    transpose,
    vectorized,
)
from ..layout.pairs import two_sum
from ..layout.state_layout import SINGLE, RawState, Sums
from ..layout.words import fill
from ..products.outer_tile import outer_tile
from ..read.reader import DTYPES
from ..tuning import OUTER_RUN, PLAIN_SOLVE_ROWS, ROW_STEP, ROW_VECTORS

#: Rows that are read at once: one word has a bit for each.
CHUNK = 64
#: How the values lie: a row's side by side, a column's one after another, or anyhow.
BY_ROW, BY_COLUMN, ANYHOW = range(3)


@inline
def reading_variant(type_number: int, masked: int, form: int) -> int:
    return (type_number * 2 + masked) * 3 + form


def _reader(arrays: Arrays, number: int, dtype: Any, form: int, top: Any, left: Any) -> Any:
    """A function from a row and a column, both within a chunk, to the W x W values from there."""
    array = arrays.header(number)
    data, steps = array.data, [array.stride(axis) for axis in (0, 1)]
    lasts = [array.length(axis) - 1 for axis in (0, 1)]
    if form != ANYHOW:
        steps[form == BY_ROW] = dtype.itemsize

    def address(row: Any, column: Any) -> Any:
        at = top + row, left + column
        at = tuple(map(minimum, at, lasts)) if form == ANYHOW else at
        return data + at[0] * steps[0] + at[1] * steps[1]

    def load(row: Any, column: Any, line: int) -> Any:
        """One of those lines: a column of the square if the form is BY_COLUMN, or else a row."""
        if form == ANYHOW:
            lanes = [read(address(row + line, column + c), dtype, 1) for c in range(W)]
            return transpose(lanes)[0]
        place = address(row + line, column) if form == BY_ROW else address(row, column + line)
        if form == BY_COLUMN or column * dtype.itemsize % 64 == 0:
            prefetch(place + CHUNK * steps[0], level=2)
        return read(place, dtype, W)

    return load


@vectorized(variants=reading_variant(len(DTYPES), 0, 0))
def _stage(
    variant: int,
    arrays: Arrays,
    top: int,
    left: int,
    shared: Floats,
    step: int,
    shifts: Floats,
    slab: Floats,
    squares: Floats,
    gaps: Ints,
) -> None:
    """Read CHUNK rows of ROW_STEP varying columns. Only ANYHOW may overrun, and repeats the edge.

    arrays          in      the values, and any mask
    shared, shifts  in      from that row, `step` apart; and from that column
    slab            out     the rows: shifted, times their roots, and with zero for a gap
    squares         in/out  of the columns
    gaps            out     a word for each column

    Cost: six operations for each vector of values, and three more if it is transposed.
    """
    dtype, masked, form = DTYPES[variant // 6], variant // 3 % 2, variant % 3
    values = _reader(arrays, 0, dtype, form, top, left)
    mask = _reader(arrays, 1, np.dtype(np.int8), form, top, left) if masked else None
    columns = range(0, ROW_STEP, W)
    sums, bits = ([Var(splat(zero)) for _ in columns] for zero in (0.0, 0))

    def line(row: Any, column: int, number: int) -> Any:
        value = to_float(values(row, column, number), signed=dtype.kind == "i")
        if mask is None:
            return value
        flags = mask(row, column, number)
        return select(flags != 0, float("nan"), value)

    with loop(0, CHUNK, W if form == BY_COLUMN else 1) as row:
        for c, total, found in zip(columns, sums, bits, strict=True):
            lines = [line(row, c, number) for number in range(W if form == BY_COLUMN else 1)]
            for r, value in enumerate(transpose(lines) if form == BY_COLUMN else lines):
                weighed = (value - shifts.load(c)) * shared[(row + r) * step]
                if masked or dtype.kind == "f":
                    weighed = select(value == value, weighed, 0.0)
                    found.value = select(value == value, found.value, found.value | 1 << row + r)
                total.value = multiply_add(weighed, weighed, total.value)
                slab.store((row + r) * ROW_STEP + c, weighed)
    for c, total, found in zip(columns, sums, bits, strict=True):
        squares.store(c, squares.load(c) + total.value)
        gaps.store(c, found.value)


@vectorized(variants=PLAIN_SOLVE_ROWS * ROW_VECTORS)
def add_small_tile(
    variant: int,
    left: Floats,
    left_step: int,
    right: Floats,
    right_step: int,
    depth: int,
    out: Floats,
    step: int,
) -> None:
    """out += left' right, for one tile.

    left, right  in
    out          in/out  rows `step` apart

    Cost: a multiply-add for each product.
    """
    shape = variant // ROW_VECTORS + 1, variant % ROW_VECTORS + 1
    for r, totals in enumerate(outer_tile((left, left_step), (right, right_step), shape, depth)):
        for j, total in enumerate(totals):
            out.store(r * step + j * W, out.load(r * step + j * W) + total)


@inline
def small_tile(rows: int, columns: int) -> int:
    vectors = minimum((columns + W - 1) // W, ROW_VECTORS)
    return (minimum(rows, PLAIN_SOLVE_ROWS) - 1) * ROW_VECTORS + vectors - 1


@vectorized()
def _pick_shifts(shared: Floats, step: int, slab: Floats, gaps: Ints, shifts: Floats) -> None:
    """Find the weighted means of a chunk that was staged with no shift.

    shared, slab, gaps  in
    shifts              out

    Cost: four operations for each vector of values.
    """
    with loop(0, ROW_STEP, W) as c:
        total, weight = Var(splat(0.0)), Var(splat(0.0))
        with loop(0, CHUNK) as row:
            root = shared[row * step]
            total.value += slab.load(row * ROW_STEP + c) * root
            weight.value += select((gaps.load(c) >> row) & 1 == 0, root * root, 0.0)
        shifts.store(c, select(weight.value > 0, total.value / weight.value, 0.0))


@vectorized()
def _flush(partial: Floats, band: RawState, left: int) -> None:
    """Add one slab's partial sums to the State, and clear them.

    partial, band  in/out  k rows of products, and then the squares

    Cost: ten operations for each vector.
    """
    sums = Sums(band, SINGLE)
    with loop(0, sums.k + 1) as i, loop(0, minimum(ROW_STEP, sums.q - sums.k - left), W) as c:
        row, j = sums.gram(i), sums.k + left + c
        row.put(j, two_sum(*row.get(j).plus_float(partial.load(i * ROW_STEP + c))))
    fill(partial, (sums.k + 1) * ROW_STEP, 0.0)


@inline
def _slab_memory() -> Floats:
    return local_words(CHUNK * ROW_STEP)


@kernel
def sum_varying(
    variant: int,
    arrays: Arrays,
    rows: int,
    shared: Floats,
    step: int,
    band: RawState,
    shifts: Floats,
    partial: Floats,
    gaps: Ints,
    cancelled: Floats,
) -> None:
    """Sum the varying columns, in float64, as the targets of a State.

    arrays, cancelled  in       as for `_stage`, whose variant this is away from the edges
    shared             in       with zeros to a whole number of chunks
    band               in/out   it comes with the shared columns' sums
    shifts, partial    scratch  zeros: for each slab, ROW_STEP words and k + 1 times that
    gaps               out      by slab, then by chunk, then by column

    Cost: k + 6 operations for each vector of values.
    """
    k, width, slab, chunks = band.k, band.q - band.k, _slab_memory(), (rows + CHUNK - 1) // CHUNK
    for top in range(0, rows, CHUNK):
        if cancelled[0]:
            return
        own = shared + top * step
        for left in range(0, width, ROW_STEP):
            is_whole = top + CHUNK <= rows and left + ROW_STEP <= width
            reading = variant if is_whole else variant - variant % 3 + ANYHOW
            sums, words = partial + left * (k + 1), gaps + (left * chunks + top // CHUNK * ROW_STEP)
            squares = sums + k * ROW_STEP
            if top == 0:
                _stage(reading, arrays, 0, left, own, step, shifts + left, slab, squares, words)
                _pick_shifts(own, step, slab, words, shifts + left)
                for c in range(ROW_STEP):
                    squares[c] = 0.0
            _stage(reading, arrays, top, left, own, step, shifts + left, slab, squares, words)
            for i in range(0, k, PLAIN_SOLVE_ROWS):
                shape, out = small_tile(k - i, ROW_STEP), sums + i * ROW_STEP
                add_small_tile(shape, own + i, step, slab, ROW_STEP, CHUNK, out, ROW_STEP)
            if (top + CHUNK) % OUTER_RUN == 0 or top + CHUNK >= rows:
                _flush(sums, band, left)
    for j in range(width):
        band.shift[k + j] = shifts[j]
