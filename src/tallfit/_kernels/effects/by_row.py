"""From rows to levels, and back. `codes` has a run for each effect, with a code for each row."""

from typing import Any

import numpy as np

from ..._jit import (
    Arrays,
    Codes,
    Floats,
    Var,
    W,
    any_lane,
    either,
    kernel,
    loop,
    minimum,
    prefetch,
    rarely,
    read,
    select,
    splat,
    to_int,
    transpose,
    untranspose,
    vectorized,
    when,
)
from ..layout.pairs import two_sum
from ..layout.panel import Panel
from ..read.admission import blank_unused
from ..read.walk import Walk, load_tile, load_unchecked, only_read
from ..status import OK, STOPPED
from ..tuning import LEVEL_ROWS_AHEAD, LEVELS_IN_CACHE
from .strips import STRIP_VARIANTS, STRIP_WIDTHS, strip_variant

CODE_DTYPES = [np.dtype(f"i{size}") for size in (1, 2, 4, 8)]


@vectorized(variants=len(CODE_DTYPES))
def look_up(dtype: int, arrays: Arrays, lookup: Codes, is_run: bool, out: Codes) -> None:
    """out[i] = lookup[codes[i] + 1], or lookup[0] for a code that it has no place for.

    arrays  in   the codes alone: 1-D, with any stride
    lookup  in
    is_run  in   from lookup[1] on, it only counts up
    out     out

    Cost: a gather for each row.
    """
    array = arrays.header(0)
    data, step = array.data, array.stride(0)
    spare, first = lookup[0], lookup[minimum(1, lookup.size - 1)]
    for counts in either(is_run):
        with loop(0, array.length(0)) as i:
            code = to_int(read(data + i * step, CODE_DTYPES[dtype]))
            is_known = (code >= 0) & (code < lookup.size - 1)
            out[i] = (
                select(is_known, first + code, spare)
                if counts
                else lookup[select(is_known, code + 1, 0)]
            )


def _fetch_levels(strip: Floats, width: int, codes: Codes, start: Any) -> None:
    """Of the vector of rows that comes a little after `start`, unless they are few and near."""
    with when(strip.size > LEVELS_IN_CACHE):
        ahead = minimum(start + LEVEL_ROWS_AHEAD, codes.size - W)
        for lane in range(W):
            prefetch((strip + codes[ahead + lane] * width).address)


@vectorized(variants=STRIP_VARIANTS)
def _add_strip(
    variant: int, panel: Panel, first: int, codes: Codes, stride: int, effects: int, sums: Floats
) -> None:
    """Add the weighted rows of the panel's columns from `first` on to their levels.

    panel, codes  in
    sums          in/out  one strip

    Cost: a transposition, and a vector addition for each row and effect.
    """
    width, values, weights = STRIP_WIDTHS[variant], panel.column(first), panel.weights
    steps = [c * panel.stride for c in range(width)]
    is_real = [first + c < panel.k for c in range(width)]
    with loop(0, panel.rows, W) as i:
        weight = weights.load(i)
        columns = [
            select(real, values.load(step + i) * weight, 0.0)
            for step, real in zip(steps, is_real, strict=True)
        ]
        rows = untranspose(columns)
        with loop(0, effects) as effect:
            _fetch_levels(sums, width, codes, effect * stride + i)
            for lane, row in enumerate(rows):
                place = codes[effect * stride + i + lane] * width
                sums.store(place, sums.load(place, width) + row)


@vectorized()
def _count_rows(panel: Panel, codes: Codes, stride: int, effects: int, sizes: Floats) -> None:
    """Give each unused row the spare level, and count and weigh the rows of each level.

    panel  in
    codes  in/out
    sizes  in/out  a pair for each level

    Cost: a vector addition for each row and effect.
    """
    weights, spare = panel.weights, (sizes.size >> 1) - 1
    with loop(0, panel.rows, W) as i:
        weight = weights.load(i)
        with rarely(any_lane(weight == 0)), loop(0, effects) as effect, loop(i, i + W) as row:
            codes[effect * stride + row] = select(
                weights[row] == 0, spare, codes[effect * stride + row]
            )
        pairs = untranspose([splat(1.0), weight])
        with loop(0, effects) as effect:
            for lane, pair in enumerate(pairs):
                place = 2 * codes[effect * stride + i + lane]
                sizes.store(place, sizes.load(place, 2) + pair)


@kernel
def sum_by_level(
    walk: Walk, rows: int, origin: Floats, codes: Codes, effects: int, sizes: Floats, sums: Floats
) -> int:
    """Add the used rows of X, less `origin`, to their levels. The last level is a spare.

    walk    in/out  with no targets, and of rows that have been checked
    origin  in      a value for each column of the panel, and a vector more
    codes   in/out  each run in whole vectors; unused rows get the spare level
    sizes   in/out  each level's count of rows, and their weight
    sums    in/out  in strips

    Returns OK or STOPPED. Cost: packing the rows, and a vector addition for each strip and effect.
    """
    panel, stride, levels = walk.panel, codes.size // effects, sizes.size // 2
    walk.reader.shift, walk.prefetcher.limit, walk.prefetcher.only_reads = origin, rows, 1
    for row in range(0, rows, panel.capacity):
        if walk.cancelled[0]:
            return STOPPED
        load_tile(walk, row, min(panel.capacity, rows - row), 0)
        if walk.notes.suspect_count:
            blank_unused(panel, walk.notes)
        _count_rows(panel, codes + row, stride, effects, sizes)
        for j in range(1, panel.k, W):
            strip = sums + (j - 1) * levels
            _add_strip(strip_variant(panel.k - j), panel, j, codes + row, stride, effects, strip)
    return OK


@vectorized(variants=STRIP_VARIANTS)
def _subtract_strip(
    variant: int,
    panel: Panel,
    first: int,
    codes: Codes,
    stride: int,
    effects: int,
    strip: Floats,
    remainders: Floats,
    out: Floats,
) -> None:
    """Write the panel's columns from `first` on, less their rows' effects, rounded once.

    panel, codes, strip  in
    remainders           in   to be subtracted too, unless its size is not positive
    out                  out  columns `stride` apart

    Cost: a transposition and seven operations for each vector of values and each effect.
    """
    width, values, step = STRIP_WIDTHS[variant], panel.column(first), panel.stride

    def gathered(table: Floats, start: Any) -> list[Any]:
        return transpose([table.load(codes[start + lane] * width, width) for lane in range(W)])

    with loop(0, panel.rows, W) as i:
        highs = [Var(values.load(c * step + i)) for c in range(width)]
        lows = [Var(splat(0.0)) for _ in range(width)]
        with loop(0, effects) as effect:
            _fetch_levels(strip, width, codes, effect * stride + i)
            for hi, lo, own in zip(highs, lows, gathered(strip, effect * stride + i), strict=True):
                hi.value, lost = two_sum(hi.value, -own)
                lo.value += lost
        with when(remainders.size > 0), loop(0, effects) as effect:
            rest = gathered(remainders, effect * stride + i)
            for hi, lo, own in zip(highs, lows, rest, strict=True):
                hi.value, lost = two_sum(hi.value, -own)
                lo.value += lost
        for c in range(width):
            with when(first + c < panel.k):
                out.store(c * stride + i, highs[c].value + lows[c].value)


@kernel
def subtract_effects(
    walk: Walk,
    rows: int,
    codes: Codes,
    effects: int,
    levels: int,
    table: Floats,
    remainders: Floats,
    out: Floats,
) -> None:
    """Copy X, gaps and all, less the effects of each row's levels.

    walk               in/out  with no weights and no targets
    codes              in      each run in whole vectors
    table, remainders  in      in strips; the second may be empty
    out                out     one column after another, each as long as a run of codes

    Cost: packing the rows, and `_subtract_strip` on them.
    """
    panel, stride = walk.panel, codes.size // effects
    only_read(walk, rows)
    for row in range(0, rows, panel.capacity):
        load_unchecked(walk, row, min(panel.capacity, rows - row), 0)
        for j in range(1, panel.k, W):
            start, own = (j - 1) * levels, out + ((j - 1) * stride + row)
            variant, strip, rest = strip_variant(panel.k - j), table + start, remainders + start
            _subtract_strip(variant, panel, j, codes + row, stride, effects, strip, rest, own)


@vectorized(variants=STRIP_VARIANTS)
def add_levels(
    variant: int, sums: Floats, sizes: Floats, move: Floats, places: Codes, total: Floats
) -> None:
    """total[places[level]] += sums[level] + the level's weight * move. No places keep the order.

    sums, sizes, places  in
    move                 in      a value for each of the strip's columns
    total                in/out

    Cost: two vector operations for each level.
    """
    width = STRIP_WIDTHS[variant]
    step = move.load(0, width)
    for is_mapped in either(places.size > 0):
        with loop(0, sizes.size >> 1) as level:
            place = (places[level] if is_mapped else level) * width
            more = sums.load(level * width, width) + step * sizes[2 * level + 1]
            total.store(place, total.load(place, width) + more)
