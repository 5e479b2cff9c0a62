"""Taking the rows of a varying column's gaps out of the shared columns' sums."""

from typing import Any

from ..._jit import (
    Floats,
    Ints,
    Var,
    W,
    as_bits,
    kernel,
    loop,
    loop_while,
    select,
    to_float,
    vectorized,
)
from ..layout.pairs import two_sum
from ..layout.state_layout import GRAM, HEADER, SINGLE, RawState, Sums, reset
from ..layout.words import fill
from ..tuning import OUTER_RUN, PLAIN_SOLVE_ROWS, ROW_STEP
from .member_solves import Solver, finish_stack, take_state
from .varying import CHUNK, add_small_tile, small_tile


@vectorized()
def _list_gaps(gaps: Ints, used: Ints, rows: Ints) -> int:
    """List the used rows that one column lacks, and return their number.

    gaps, used  in   a word for each chunk; those of the gaps are ROW_STEP apart
    rows        out  it may be overrun by two

    Cost: twenty operations for each chunk, with no branch unless it has three gaps.
    """
    count = Var(0)
    with loop(0, used.size) as chunk:
        word = Var(gaps[chunk * ROW_STEP] & used[chunk])

        def take_lowest() -> None:
            lowest: Any = word.value & -word.value
            place = (as_bits(abs(to_float(lowest))) >> 52) - 1023
            rows[count.value] = chunk * CHUNK + place
            count.value += select(lowest != 0, 1, 0)
            word.value ^= lowest

        take_lowest()
        take_lowest()
        with loop_while(lambda: word.value != 0):
            take_lowest()
    return count.value


@vectorized()
def _copy_member(member: RawState, band: RawState, column: int) -> None:
    """Make `member` the State of the shared columns and of one varying one, gaps and all.

    member  in/out  it has its shape already
    band    in

    Cost: copying k^2 words.
    """
    k, out, source = band.k, member.view(Floats) + HEADER, band.view(Floats) + HEADER
    member.nobs[0] = band.nobs[0]
    with loop(0, GRAM + 2 * k + 2) as row:
        with loop(0, k, W) as j:
            out.store(row * member.ld + j, source.load(row * band.ld + j))
        out[row * member.ld + k] = source[row * band.ld + column]


@vectorized()
def _gather(shared: Floats, step: int, rows: Ints, count: int, out: Floats) -> None:
    """Copy some of the shared rows.

    shared, rows  in
    out           out

    Cost: a load and a store for each vector.
    """
    with loop(0, count) as i, loop(0, step, W) as j:
        out.store(i * step + j, shared.load(rows[i] * step + j))


@vectorized()
def _subtract(member: RawState, products: Floats, step: int, left_out: Floats) -> None:
    """Take the products of some rows out of a State, and clear them.

    member, products  in/out  the products are zero past column k
    left_out          in/out  their sums, and then their squares

    Cost: ten operations for each vector.
    """
    sums = Sums(member, SINGLE)
    with loop(0, sums.k) as i:
        row, square = sums.gram(i), products[i * step + i]
        with sums.aligned_span(i, sums.k) as j:
            row.put(j, two_sum(*row.get(j).plus_float(-products.load(i * step + j))))
        sums.diagonal.set_entry(i, row.entry(i))
        left_out[i] += products[i]
        left_out[sums.k + i] += square
    fill(products, sums.k * step, 0.0)


@kernel
def solve_around_gaps(
    band: RawState,
    shared: Floats,
    step: int,
    gaps: Ints,
    used: Ints,
    solver: Solver,
    member: RawState,
    rows: Ints,
    scratch: Floats,
    counts: Ints,
    left_out: Floats,
) -> None:
    """Solve each varying column that has gaps, as the member of its number, unless half are gaps.

    band, shared, gaps  in       from `sum_varying`
    used                in       a bit for each row
    solver              in/out   of one target
    member, rows        scratch  a State of one target, and two more words than there are rows
    scratch             scratch  zeros, for CHUNK + k of the shared rows
    counts, left_out    out      for each column: its gaps, and as for `_subtract` from zeros

    Cost: k^2 flops for each gap, and a `take_state` for each column that has one.
    """
    k, products = band.k, scratch + CHUNK * step
    reset(SINGLE, member, k, k + 1)
    for j in range(band.q - k):
        own = gaps + ((j & -ROW_STEP) * used.size + j % ROW_STEP)
        count = counts[j] = _list_gaps(own, used, rows)
        if count == 0 or 2 * count > band.nobs[0] or solver.cancelled[0]:
            continue
        _copy_member(member, band, k + j)
        member.nobs[0] -= count
        for start in range(0, count, CHUNK):
            depth = min(CHUNK, count - start)
            _gather(shared, step, rows + start, depth, scratch)
            for i in range(0, k, PLAIN_SOLVE_ROWS):
                for c in range(i & -W, k, ROW_STEP):
                    shape, out = small_tile(k - i, k - c), products + (i * step + c)
                    add_small_tile(shape, scratch + i, step, scratch + c, step, depth, out, step)
            if (start + CHUNK) % OUTER_RUN == 0 or start + CHUNK >= count:
                _subtract(member, products, step, left_out + 2 * k * j)
        take_state(solver, member, j)
    finish_stack(solver)
