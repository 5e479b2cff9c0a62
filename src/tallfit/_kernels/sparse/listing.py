"""Listing the entries of some rows, and checking them."""

from ..._jit import (
    Arrays,
    Codes,
    Floats,
    Var,
    as_bits,
    as_float,
    loop,
    maximum,
    minimum,
    read,
    rotate,
    select,
    to_int,
    vectorized,
)
from ..effects.by_row import CODE_DTYPES
from ..read.notes import INFINITE_GRADE, grade_of

#: What `digest_values` may find.
UNSORTED, OUT_OF_BOUNDS, EXTREME = 1, 2, 4
#: Products of values beyond this, or its inverse, could overflow or underflow.
_SAFE = 2.0**100
_MIX, _ONE, _NAN = 0x2545F4914F6CDD1D, 1023 << 52, 0xFFF << 51


@vectorized(variants=len(CODE_DTYPES))
def list_codes(
    dtype: int, arrays: Arrays, lookup: Codes, first: int, step: int, out: Codes, digests: Floats
) -> None:
    """out[i * step] = first + lookup[codes[i] + 1]. A negative lookup is a missing value.

    arrays   in      the codes alone: 1-D, with any stride
    lookup   in
    out      out
    digests  in/out  as for `digest_values`

    Cost: a gather and a hash for each row.
    """
    array = arrays.header(0)
    data, stride = array.data, array.stride(0)
    with loop(0, digests.size) as i:
        place = to_int(read(data + i * stride, CODE_DTYPES[dtype])) + 1
        level = lookup[select((place >= 0) & (place < lookup.size), place, 0)]
        column = out[i * step] = maximum(level, 0) + first
        digests[i] += as_float(
            select(level < 0, _NAN, (((column * column + column) * _MIX) >> 12) | _ONE)
        )


@vectorized()
def digest_values(
    starts: Codes, columns: Codes, values: Floats, width: int, digests: Floats
) -> int:
    """Add to each row's *digest*, which stands for its entries in the checks and in the checksum.

    It becomes NaN if one of them is; else infinite if one is; and else it gains a hash.

    starts, columns, values  in
    digests                  in/out

    Returns the sum of what it finds wrong. Cost: a dozen operations for each entry.
    """
    found, largest, smallest = Var(0), Var(1.0), Var(1.0)
    with loop(0, digests.size) as i:
        mixed, before, grade = Var(0), Var(-1), Var(0)
        with loop(starts[i], starts[i + 1]) as entry:
            column, value = columns[entry], values[entry]
            found.value |= select(column <= before.value, UNSORTED, 0)
            found.value |= select((column < 0) | (column >= width), OUT_OF_BOUNDS, 0)
            grade.value, before.value = maximum(grade_of(value), grade.value), column
            smallest.value = minimum(select(value == 0, 1.0, abs(value)), smallest.value)
            mixed.value = (rotate(mixed.value, 32) + as_bits(value)) * _MIX + column
        is_finite, size = grade.value < INFINITE_GRADE, as_float(grade.value)
        largest.value = maximum(select(is_finite, size, 1.0), largest.value)
        digests[i] += select(is_finite, as_float(((mixed.value * _MIX) >> 12) | _ONE), size)
    return found.value | select((largest.value > _SAFE) | (smallest.value < 1 / _SAFE), EXTREME, 0)
