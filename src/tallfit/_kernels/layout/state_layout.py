"""The memory layout of a State: the sums that some rows contribute to a fit.

Columns are numbered 0 (ones), 1..k-1 (X) and k..q-1 (the m targets). Column j is stored as
`value * scale[j] - shift[j]`, where scale is a power of two. The ones column needs neither,
so `scale[0]` multiplies the weights instead. After the header come rows of `ld` cells:

    shift
    scale
    precision           relative rounding of the column's values
    k x (hi, lo)        row i of the weighted Gram matrix, valid from column i on
    1 x (hi, lo)        its whole diagonal

The cells left of the diagonal and from column q on are slack that vectors may overrun.

A cell is one float. In a *stack* it is a vector, which holds W States, one in each lane.
Code written over `Cells` serves both.
"""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from ..._jit import (
    Floats,
    Ints,
    Record,
    W,
    fold,
    inline,
    lane_numbers,
    loop,
    select,
    splat,
    vectorized,
)
from .pairs import Pair
from .words import fill

SINGLE, STACKED = 0, 1
WAYS_WORD, NOBS_WORD, HEADER = 10, 16, 24
SHIFT, SCALE, PRECISION, GRAM = range(4)


class RawState(Record):
    """A State's memory, as kernels see it."""

    k: int
    q: int
    ld: int
    rows: int  # all rows seen, used or not
    dropped: int
    log_weight: float
    hash_sum: int  # sum of the rows' hashes
    hash_moment: int  # sum of hash times row number
    repeats: float  # the copies that the used rows stand for, less their number
    dropped_repeats: float  # likewise for the dropped rows

    @property
    def rows_by_way(self) -> Ints:
        """How many rows were summed in each of the WAYS. It is for tests and tuning."""
        return self.view(Ints) + WAYS_WORD

    @property
    def nobs(self) -> Floats:
        return self.view(Floats) + NOBS_WORD

    @property
    def shift(self) -> Floats:
        return self._row(SHIFT)

    @property
    def scale(self) -> Floats:
        return self._row(SCALE)

    @property
    def precision(self) -> Floats:
        return self._row(PRECISION)

    @property
    def gram(self) -> Floats:
        return self._row(GRAM)

    @property
    def diagonal(self) -> Floats:
        return self._row(GRAM + 2 * self.k)

    def _row(self, number: int) -> Floats:
        return self.view(Floats) + (HEADER + number * self.ld)


@inline
def row_length(q: int) -> int:
    """q with room for a vector that starts at the last column, in whole cache lines."""
    return (q + 14) // 8 * 8


@inline
def state_size(k: int, q: int) -> int:
    return HEADER + (GRAM + 2 * k + 2) * row_length(q)


@inline
def stack_size(k: int, q: int) -> int:
    return HEADER + (GRAM + 2 * k + 2) * q * W


@inline
def as_state(memory: Floats) -> RawState:
    return memory.view(RawState)


class Cells(NamedTuple):
    """A row of cells. `get` and `put` move a vector; `entry` gives one cell in every lane."""

    memory: Floats
    stacked: int

    def skip(self, cells: Any) -> "Cells":
        return Cells(self.memory + cells * (W if self.stacked else 1), self.stacked)

    def get(self, j: Any) -> Any:
        return self.skip(j).memory.load(0)

    def put(self, j: Any, value: Any) -> None:
        self.skip(j).memory.store(0, value)

    def entry(self, j: Any) -> Any:
        return self.get(j) if self.stacked else splat(self.memory[j])

    def set_entry(self, j: Any, value: Any) -> None:
        if self.stacked:
            self.put(j, value)
        else:
            self.memory[j] = splat(value).lane(0)


class PairCells(NamedTuple):
    hi: Cells
    lo: Cells

    def get(self, j: Any) -> Pair:
        return Pair(self.hi.get(j), self.lo.get(j))

    def put(self, j: Any, value: Pair) -> None:
        self.hi.put(j, value.hi)
        self.lo.put(j, value.lo)

    def entry(self, j: Any) -> Pair:
        return Pair(self.hi.entry(j), self.lo.entry(j))

    def set_entry(self, j: Any, value: Pair) -> None:
        self.hi.set_entry(j, value.hi)
        self.lo.set_entry(j, value.lo)


class CellRows:
    """Rows of `ld` cells, and the loops that walk along them."""

    def __init__(self, memory: Floats, ld: Any, stacked: int) -> None:
        self.cells, self.ld, self.stacked = Cells(memory, stacked), ld, stacked

    def row(self, number: Any) -> Cells:
        return self.cells.skip(number * self.ld)

    def pair_row(self, number: Any) -> PairCells:
        return PairCells(self.row(number), self.row(number + 1))

    def span(self, start: Any, stop: Any) -> AbstractContextManager[Any]:
        """Loop over columns start..stop. May overrun the end."""
        return loop(start, stop, 1 if self.stacked else W)

    def aligned_span(self, start: Any, stop: Any) -> AbstractContextManager[Any]:
        """As `span`, but may begin early too."""
        return self.span(start if self.stacked else start & -W, stop)

    def columns(self, j: Any) -> Any:
        """The column that each lane holds after `get(j)`."""
        return splat(j) if self.stacked else lane_numbers() + j

    def total(self, along_row: Any) -> Any:
        return along_row if self.stacked else splat(fold(along_row))


class Sums(CellRows):
    """A State or a stack, as emitted code sees it."""

    def __init__(self, state: RawState, stacked: int) -> None:
        super().__init__(state.view(Floats) + HEADER, state.ld, stacked)
        self.k, self.q = state.k, state.q
        self.nobs = Cells(state.nobs, stacked)
        self.shift, self.scale, self.precision = map(self.row, [SHIFT, SCALE, PRECISION])
        self.sums, self.diagonal = self.gram(0), self.gram(self.k)

    def gram(self, i: Any) -> PairCells:
        return self.pair_row(GRAM + 2 * i)

    def column_scale(self, j: Any) -> Any:
        """`scale.get(j)`, with 1 for the ones column."""
        return select(self.columns(j) == 0, 1.0, self.scale.get(j))


@vectorized(variants=2)
def reset(stacked: int, state: RawState, k: int, q: int) -> None:
    """Make `state` the State, or the stack, of no rows.

    state  out

    Cost: writing it once.
    """
    fill(state.view(Floats), stack_size(k, q) if stacked else state_size(k, q), 0.0)
    state.k, state.q, state.ld = k, q, q if stacked else row_length(q)
    fill(Sums(state, stacked).scale.memory, state.ld * (W if stacked else 1), 1.0)


@vectorized(variants=2)
def copy_state(stacked: int, out: RawState, state: RawState) -> None:
    """Copy a State or a stack.

    out    out
    state  in

    Cost: writing it once.
    """
    with loop(0, (stack_size if stacked else state_size)(state.k, state.q), W) as i:
        out.store(i, state.load(i))


@vectorized()
def put_in_stack(stack: RawState, lane: int, state: RawState) -> None:
    """Copy a State into one lane of a stack. Of its counts, only `nobs` goes with it.

    stack  in/out
    state  in

    Cost: a scalar store for each cell of the upper triangle.
    """
    k, q, ld = state.k, state.q, state.ld
    stack.nobs[lane] = state.nobs[0]
    with loop(0, GRAM + 2 * k + 2) as row:
        on_gram = (row >= GRAM) & (row < GRAM + 2 * k)
        with loop(select(on_gram, (row - GRAM) >> 1, 0), q) as j:
            stack[HEADER + (row * q + j) * W + lane] = state[HEADER + row * ld + j]
