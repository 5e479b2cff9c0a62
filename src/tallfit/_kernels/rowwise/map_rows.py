"""The later pass: each result is an affine function of the shifted row, or a norm of some."""

from ..._jit import Floats, W, inline, kernel, loop, select, vectorized
from ..layout.panel import Panel, tile_count
from ..layout.state_layout import RawState
from ..layout.words import fill
from ..products.combine import ADD, ADD_SQUARES, SET, combine, combine_variant
from ..products.tiles import first_strip
from ..read.checksum import book_rows
from ..read.notes import INFINITE_GRADE, Notes
from ..read.walk import Walk, load_tile
from ..status import OK, RETRY, STOPPED
from ..tuning import PLAIN_TILE, ROW_STEP, rows_in_l1

#: What is known of a form, and so need not be multiplied out.
GENERAL, TRIANGULAR, IDENTITY = range(3)


@vectorized()
def _write(notes: Notes, rows: int, column: Floats, factor: float, out: Floats) -> None:
    """Copy a column out, times `factor`, with NaN in rows that have a gap.

    notes, column  in
    out            out  exactly `rows` values

    Cost: a product for each row.
    """
    grades, whole, nan = notes.grades, rows & -W, float("nan")
    with loop(0, whole, W) as i:
        out.store(i, select(grades.load(i) < INFINITE_GRADE, column.load(i) * factor, nan))
    with loop(whole, rows) as i:
        out[i] = select(grades[i] < INFINITE_GRADE, column[i] * factor, nan)


@inline
def _spare_columns(panel: Panel) -> Floats:
    return panel.column(panel.end)


@inline
def _clear(panel: Panel, column: Floats) -> None:
    fill(column, panel.rows + ROW_STEP - 1 & -ROW_STEP, 0.0)


@inline
def _weigh(panel: Panel, column: Floats) -> None:
    weights = panel.weights
    with loop(0, panel.rows, W) as i:
        column.store(i, column.load(i) * weights.load(i))


@kernel
def _write_values(walk: Walk, form: Floats, shape: int, out: Floats, n: int) -> None:
    """x' form for each row in hand.

    walk  in/out  its panel's spare columns are overwritten
    form  in
    out   out     columns n apart

    Cost: 2 * rows * k flops for each column of the form.
    """
    panel, notes, stride = walk.panel, walk.notes, walk.panel.stride
    count, spare = form.size // panel.k, _spare_columns(panel)
    if shape == IDENTITY:
        for j in range(count):
            _write(notes, panel.rows, panel.values + j * stride, 1.0, out + j * n)
        return
    for first in range(0, count, PLAIN_TILE):
        width = min(PLAIN_TILE, count - first)
        variant = combine_variant(SET, width)
        depth = first + width if shape == TRIANGULAR else panel.k
        combine(variant, panel, walk.prefetcher, 0, depth, form + first, count, spare)
        for c in range(width):
            _write(notes, panel.rows, spare + c * stride, 1.0, out + (first + c) * n)


@kernel
def _write_leverage(walk: Walk, whitener: Floats, shape: int, unit: float, out: Floats) -> None:
    """w |x' whitener|^2 for each row in hand, with the weights times `unit`.

    walk      in/out  its panel's spare columns are overwritten
    whitener  in
    out       out

    Cost: rows * k^2 flops if it is triangular.
    """
    panel = walk.panel
    count, squares = whitener.size // panel.k, _spare_columns(panel)
    _clear(panel, squares)
    first, width = 0, first_strip(count, PLAIN_TILE)
    while first < count:
        variant = combine_variant(ADD_SQUARES, width)
        depth = first + width if shape == TRIANGULAR else panel.k
        combine(variant, panel, walk.prefetcher, 0, depth, whitener + first, count, squares)
        first, width = first + width, PLAIN_TILE
    _weigh(panel, squares)
    _write(walk.notes, panel.rows, squares, unit, out)


@kernel
def _write_residuals(walk: Walk, form: Floats, first_target: int, out: Floats, n: int) -> None:
    """y + x' form, in its own units, for those of the targets in hand that the form has.

    walk  in/out  those targets in its panel are overwritten
    form  in      a column for each target from `first_target` on
    out   out     likewise, n apart

    Cost: 2 * rows * k flops for each target.
    """
    panel, k = walk.panel, walk.panel.k
    count, origin = form.size // k, k + first_target - panel.offset
    stop, scale = min(panel.end, origin + count), walk.reader.scale + panel.offset
    for first in range(max(k, origin), stop, PLAIN_TILE):
        width, target = min(PLAIN_TILE, stop - first), first - origin
        variant, columns = combine_variant(ADD, width), panel.values + first * panel.stride
        combine(variant, panel, walk.prefetcher, 0, k, form + target, count, columns)
        for c in range(width):
            column, unit = columns + c * panel.stride, 1.0 / scale[first + c]
            _write(walk.notes, panel.rows, column, unit, out + (target + c) * n)


@kernel
def map_rows(
    walk: Walk,
    fitted: RawState,
    form: Floats,
    shape: int,
    residual_form: Floats,
    first_target: int,
    whitener: Floats,
    with_weights: bool,
    rows: int,
    out: Floats,
    at: int,
    n: int,
    tally: RawState,
) -> int:
    """Write results for each row. Returns OK, REFUSED or STOPPED.

    With x the row [1 X] under the shift and scale of `fitted`, the columns of `out` are, in
    order and each only if its form is not empty:

        x' form
        y + x' residual_form     for targets from `first_target` on, in their own units
        w |x' whitener|^2
        w

    walk            in/out
    fitted          in
    form, whitener  in      k rows each; `shape` describes both
    residual_form   in      k rows
    out             out     column-major with n rows; the first row goes to row `at`
    tally           in/out  only its header, for the counts and the checksum

    Cost: packing the rows, and 2 * rows * k flops for each column of a form.
    """
    reader, panel, prefetcher = walk.reader, walk.panel, walk.prefetcher
    reader.shift, reader.scale, prefetcher.limit = fitted.shift, fitted.scale, rows
    values, residuals = form.size // panel.k, residual_form.size // panel.k
    tiles = tile_count(panel)
    products = (0 if shape == IDENTITY else values) + residuals + whitener.size
    prefetcher.only_reads = products < PLAIN_TILE or tiles > 1
    if prefetcher.only_reads and tiles == 1:
        panel.capacity = min(panel.capacity, max(rows_in_l1(panel.q), ROW_STEP))
    row, weight_unit = 0, 1.0 / reader.scale[0] if reader.weighted else 1.0
    while row < rows:
        count, place, status = min(panel.capacity, rows - row), out + (at + row), OK
        leverages = place + (values + residuals) * n
        for tile in range(tiles):
            status = STOPPED if walk.cancelled[0] else load_tile(walk, row, count, tile)
            if status != OK:
                break
            if tile == 0 and values:
                _write_values(walk, form, shape, place, n)
            if tile == 0 and whitener.size:
                _write_leverage(walk, whitener, shape, weight_unit, leverages)
            if tile == 0 and with_weights:
                weights = leverages + min(whitener.size, 1) * n
                _write(walk.notes, count, panel.weights, weight_unit, weights)
            if residuals:
                _write_residuals(walk, residual_form, first_target, place + values * n, n)
        if status == OK:
            book_rows(walk.notes, count, tally)
            row += count
        elif status != RETRY:
            return status
    return OK
