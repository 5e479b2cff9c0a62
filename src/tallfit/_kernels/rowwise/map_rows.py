"""The later pass: per-row results, each an affine function of the shifted row or a norm of some."""

from ..._jit import Floats, W, inline, kernel, loop, select, vectorized
from ..layout.state_layout import RawState
from ..layout.words import fill
from ..products.combine import ADD, ADD_SQUARES, SET, combine, combine_variant
from ..products.tiles import first_strip
from ..read.checksum import book_rows
from ..read.pack import INFINITE_GRADE
from ..read.reader import OK, RETRY, STOPPED, Job
from ..read.walk import load_tile, tile_count
from ..tuning import PLAIN_TILE, ROW_STEP, rows_in_l1

#: What is known of a matrix, and so need not be multiplied out.
GENERAL, TRIANGULAR, IDENTITY = range(3)


@vectorized()
def _write(job: Job, column: Floats, factor: float, out: Floats) -> None:
    """Copy a column out, times `factor`, with NaN in dropped rows."""
    rows, grades, whole = job.rows, job.grades, job.rows & -W
    with loop(0, whole, W) as i:
        out.store(i, select(grades.load(i) < INFINITE_GRADE, column.load(i) * factor, float("nan")))
    with loop(whole, rows) as i:
        out[i] = select(grades[i] < INFINITE_GRADE, column[i] * factor, float("nan"))


@inline
def _clear_squares(job: Job) -> None:
    fill(job.squares, job.rows + ROW_STEP - 1 & -ROW_STEP, 0.0)


@inline
def _weigh_squares(job: Job) -> None:
    squares, weights = job.squares, job.weights
    with loop(0, job.rows, W) as i:
        squares.store(i, squares.load(i) * weights.load(i))


@kernel
def _write_values(job: Job, linear: Floats, shape: int, out: Floats, n: int) -> None:
    count, spare = linear.size // job.k, job.panel + job.end * job.stride
    if shape == IDENTITY:
        for j in range(count):
            _write(job, job.panel + j * job.stride, 1.0, out + j * n)
        return
    for first in range(0, count, PLAIN_TILE):
        width = min(PLAIN_TILE, count - first)
        depth = first + width if shape == TRIANGULAR else job.k
        combine(combine_variant(SET, width), job, 0, depth, linear + first, count, spare)
        for c in range(width):
            _write(job, spare + c * job.stride, 1.0, out + (first + c) * n)


@kernel
def _write_leverage(job: Job, whitener: Floats, shape: int, unit: float, out: Floats) -> None:
    """w |x' R^-1|^2. Cost: rows * k^2 flops, as R^-1 is triangular."""
    count = whitener.size // job.k
    _clear_squares(job)
    first, width = 0, first_strip(count, PLAIN_TILE)
    while first < count:
        variant = combine_variant(ADD_SQUARES, width)
        depth = first + width if shape == TRIANGULAR else job.k
        combine(variant, job, 0, depth, whitener + first, count, job.squares)
        first, width = first + width, PLAIN_TILE
    _weigh_squares(job)
    _write(job, job.squares, unit, out)


@kernel
def _write_residuals(
    job: Job, negated_coef: Floats, first_target: int, out: Floats, n: int
) -> None:
    k, count = job.k, negated_coef.size // job.k
    origin = k + first_target - job.offset
    stop = min(job.end, origin + count)
    for first in range(max(k, origin), stop, PLAIN_TILE):
        width, target = min(PLAIN_TILE, stop - first), first - origin
        columns = job.panel + first * job.stride
        combine(combine_variant(ADD, width), job, 0, k, negated_coef + target, count, columns)
        for c in range(width):
            _write(
                job,
                columns + c * job.stride,
                1.0 / job.scale[first + job.offset + c],
                out + (target + c) * n,
            )


@kernel
def map_rows(
    job: Job,
    fitted: RawState,
    linear: Floats,
    shape: int,
    negated_coef: Floats,
    first_target: int,
    whitener: Floats,
    with_weights: bool,
    start: int,
    stop: int,
    out: Floats,
    at: int,
    n: int,
    tally: RawState,
) -> int:
    """Write per-row results for rows start..stop. Returns OK, REFUSED or STOPPED.

    With x the row [1 X] under the shift and scale of `fitted`, the columns of `out` are, in
    order and each only if its matrix is not empty:

        x' linear
        y + x' negated_coef      for targets from `first_target` on, in their own units
        w |x' whitener|^2
        w

    Each matrix has k rows. `shape` describes both linear and whitener.

    out    out  column-major with n rows; row `start` goes to row `at`
    tally  out  a zeroed header, for the counts and the checksum
    """
    job.shift, job.scale, job.limit = fitted.shift, fitted.scale, stop
    values = linear.size // job.k
    after_residuals = values + negated_coef.size // job.k
    products = (0 if shape == IDENTITY else values) + after_residuals - values + whitener.size
    job.only_reads = products < PLAIN_TILE or tile_count(job) > 1
    if job.only_reads and tile_count(job) == 1:
        job.panel_rows = min(job.panel_rows, max(rows_in_l1(job.q), ROW_STEP))
    row, weight_unit = start, 1.0 / job.scale[0] if job.weighted else 1.0
    while row < stop:
        rows, place, status = min(job.panel_rows, stop - row), out + (at + row - start), OK
        for tile in range(tile_count(job)):
            status = STOPPED if job.cancelled[0] else load_tile(job, row, rows, tile)
            if status != OK:
                break
            if tile == 0 and values:
                _write_values(job, linear, shape, place, n)
            if tile == 0 and whitener.size:
                _write_leverage(job, whitener, shape, weight_unit, place + after_residuals * n)
            if tile == 0 and with_weights:
                _write(
                    job,
                    job.weights,
                    weight_unit,
                    place + (after_residuals + min(whitener.size, 1)) * n,
                )
            if negated_coef.size:
                _write_residuals(job, negated_coef, first_target, place + values * n, n)
        if status == OK:
            book_rows(job, tally)
            row += rows
        elif status != RETRY:
            return status
    return OK
