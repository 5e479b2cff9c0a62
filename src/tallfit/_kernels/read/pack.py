"""Copying rows of any dtype and layout into the panel.

On the way each value is scaled and shifted, adds to its row's hash, and is looked at for a gap.
"""

import operator
from functools import reduce
from typing import Any

from ..._jit import (
    Crew,
    W,
    any_lane,
    as_bits,
    deinterleave,
    either,
    hands_of,
    inline,
    kernel,
    lane_numbers,
    loop,
    maximum,
    minimum,
    multiply_add,
    rarely,
    read,
    rotate,
    select,
    shared,
    splat,
    to_float,
    transpose,
    vectorized,
    when,
)
from ..layout.panel import Panel
from ..tuning import PACK_BAND, PACK_GROUP, PACKED_ROWS
from .notes import Notes, grade_of, suspect
from .prefetch import Prefetcher, reading_ahead
from .reader import (
    ADJACENT,
    CONTIGUOUS,
    DENSE,
    DTYPES,
    STRIDED,
    Reader,
    form_of,
    item_size,
    layout_of,
    type_of,
)

#: A row's hash is rotated for each value, which repeats after 64. So it is stirred this often.
_STIRRED_COLUMNS = 56
_STIR_MULTIPLIER = 0x2545F4914F6CDD1D


@inline
def _stir_hashes(notes: Notes, start: int, stop: int) -> None:
    with loop(start, stop, W) as i:
        row_hash = notes.hashes.load(i)
        row_hash = (row_hash ^ (row_hash >> 32)) * _STIR_MULTIPLIER
        notes.hashes.store(i, row_hash ^ (row_hash >> 29))


@inline
def _variant(layout: int, numbered: int, width: int) -> int:
    return (layout * 2 + numbered) * 8 + width - 1


def _from_variant(variant: int) -> tuple[Any, int, int, int]:
    """The dtype, the form, whether rows are numbered, and the width."""
    layout = variant // 16
    return DTYPES[type_of(layout)], form_of(layout), variant // 8 % 2, variant % 8 + 1


@vectorized(variants=_variant(layout_of(len(DTYPES), 0), 0, 1))
def _pack_groups(
    variant: int,
    reader: Reader,
    panel: Panel,
    notes: Notes,
    prefetcher: Prefetcher,
    first: int,
    last: int,
    start: int,
    stop: int,
    fresh: bool,
) -> None:
    """Pack panel rows start..stop of source columns first..last, `width` columns at a time.

    Numbered variants find each row through `reader.row_numbers`; the others need whole vectors.
    Neither reads a byte outside the rows and columns.

    reader                    in
    panel, notes, prefetcher  in/out

    Cost: four vector operations for each vector of values, and three more to transpose it.
    """
    dtype, form, numbered, width = _from_variant(variant)
    hashes, numbers = notes.hashes, reader.row_numbers
    stride, step = panel.stride, reader.row_steps[first]
    origin = select(reader.order.size == 0, reader.row, 0) * step
    only_reads = prefetcher.only_reads != 0
    grades, grades_all = notes.grades, notes.grades_all != 0

    def load(addresses: list[Any], i: Any) -> list[Any]:
        if form == CONTIGUOUS:
            return [read(address + i * dtype.itemsize, dtype, W) for address in addresses]
        if form == DENSE:
            return deinterleave(read(addresses[0] + i * (width * dtype.itemsize), dtype, width * W))
        rows = [(numbers[i + lane] if numbered else i + lane) * step for lane in range(W)]
        columns: list[Any] = []
        while len(columns) < width:
            done = len(columns)
            if form == STRIDED:
                count, address = 1, addresses[done]
            else:
                count = min(4, W, 1 << (width - done).bit_length() - 1)
                address = addresses[0] + done * dtype.itemsize
            columns += transpose([read(address + row, dtype, count) for row in rows])
        return columns

    # A few rows at a time across all the groups, while their lines and pages are at hand.
    band = select(last - first > width, PACK_BAND, stop) if form == ADJACENT else stop
    with (
        reading_ahead(prefetcher) as fetch,
        loop(start, stop, band) as top,
        loop(first, last, width) as j,
    ):
        addresses = [reader.addresses[j + c] + origin for c in range(width)]
        moves = [(splat(reader.scale[j + c]), splat(-reader.shift[j + c])) for c in range(width)]
        kept, out = select(fresh & (j == first), 0, -1), panel.column(j - panel.offset)
        with loop(top, minimum(top + band, stop), W) as i:
            fetch(1 if width < 3 else 2)  # sparingly: packing is bound by the cache already
            with when(only_reads & (width > 2)):
                fetch(width - 2)
            values = [to_float(raw, signed=dtype.kind == "i") for raw in load(addresses, i)]
            row_hash = hashes.load(i) & kept
            for c, value in enumerate(values):
                row_hash = rotate(row_hash, 29) + as_bits(value)
                out.store(c * stride + i, multiply_add(value, *moves[c]))
            hashes.store(i, row_hash)
            for always in either(grades_all) if dtype.kind == "f" else []:
                if always:
                    grades.store(i, reduce(maximum, map(grade_of, values), grades.load(i)))
                    continue
                with rarely(any_lane(~(abs(reduce(operator.add, values)) < float("inf")))):
                    suspect(notes, i, reduce(maximum, map(grade_of, values)))


@vectorized()
def choose_rows(reader: Reader, panel: Panel, notes: Notes, row: int, rows: int) -> None:
    """Make the panel stand for these rows. A short last vector repeats its last row.

    reader, panel, notes  in/out  the notes on the earlier rows are cleared

    Cost: a vector store for each earlier suspect, and for every W rows that are picked by `order`.
    """
    reader.row, panel.rows = row, rows
    whole, numbers, order = rows & -W, reader.row_numbers, reader.order
    with loop(0, notes.suspect_count) as listed:
        notes.grades.store(notes.suspects[listed], 0)
    notes.suspect_count = 0
    with when(notes.grades_all != 0), loop(0, whole, W) as i:
        suspect(notes, i)
    with when(whole < rows):
        suspect(notes, whole)
        numbers.store(whole, minimum(lane_numbers() + whole, rows - 1))
    with when(order.size > 0):
        with loop(0, whole, W) as i:
            numbers.store(i, order.load(row + i))
        with loop(whole, (rows + W - 1) & -W) as i:
            numbers[i] = order[row + minimum(i, rows - 1)]


@kernel
def pack_rows(
    number: int,
    height: int,
    reader: Reader,
    panel: Panel,
    notes: Notes,
    prefetcher: Prefetcher,
    first: int,
    last: int,
    fresh: bool,
) -> None:
    """Pack source columns first..last of one band of the chosen rows, which has this height.

    reader      in
    panel       in/out  those columns, less its `offset`, are written
    notes       in/out  the hashes, the suspects and their grades
    prefetcher  in/out
    fresh       in      these are the rows' first columns, so start their hashes anew

    Cost: about five cycles for each cache line, most of them in moving it.
    """
    top, numbered = number * height, min(reader.order.size, 1)
    rows = min(top + height, panel.rows)
    whole = rows if numbered else rows & -W
    if first == last:
        for i in range(top, (rows + W - 1) & -W):
            notes.hashes[i] = 0
    while first < last:
        since_stirred = first - 1 if first <= _STIRRED_COLUMNS else (first - 1) % _STIRRED_COLUMNS
        if first > 1 and since_stirred == 0:
            _stir_hashes(notes, top, rows)
        layout = reader.layouts[first]
        end = min(reader.run_ends[first], last, first - since_stirred + _STIRRED_COLUMNS)
        if whole < rows:
            tail = _variant(layout_of(type_of(layout), STRIDED), 1, 1)
            _pack_groups(tail, reader, panel, notes, prefetcher, first, end, whole, rows, fresh)
        odd = first + ((end - first) & -PACK_GROUP)
        if whole > top and first < odd:
            _pack_groups(
                _variant(layout, numbered, PACK_GROUP),
                reader,
                panel,
                notes,
                prefetcher,
                first,
                odd,
                top,
                whole,
                fresh,
            )
        if whole > top and odd < end:
            row_bytes = (end - odd) * item_size(layout)
            if (
                form_of(layout) == ADJACENT
                and not numbered
                and end - odd <= 4
                and reader.row_steps[odd] == row_bytes
            ):
                layout = layout_of(type_of(layout), DENSE)
            _pack_groups(
                _variant(layout, numbered, end - odd),
                reader,
                panel,
                notes,
                prefetcher,
                odd,
                end,
                top,
                whole,
                fresh and odd == first,
            )
        first, fresh = end, False


_pack_bands = shared(pack_rows)


@inline
def pack(
    reader: Reader,
    panel: Panel,
    notes: Notes,
    prefetcher: Prefetcher,
    first: int,
    last: int,
    fresh: bool,
    crew: Crew,
) -> None:
    """`pack_rows` for all the chosen rows. A crew can help if every row is a suspect already."""
    is_shared = (notes.grades_all != 0) & (hands_of(crew) > 1)
    height = select(is_shared, PACKED_ROWS, panel.rows)
    count = select(is_shared, (panel.rows + PACKED_ROWS - 1) // PACKED_ROWS, 1)
    _pack_bands(crew, count, height, reader, panel, notes, prefetcher, first, last, fresh)
