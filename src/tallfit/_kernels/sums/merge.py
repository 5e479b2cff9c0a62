"""Adding one State to another."""

from collections.abc import Callable
from typing import Any

from ..._jit import (
    Floats,
    Var,
    any_lane,
    either,
    inline,
    kernel,
    loop,
    maximum,
    minimum,
    select,
    splat,
    vectorized,
    when,
)
from ..layout.pairs import Pair, two_sum
from ..layout.state_layout import SINGLE, STACKED, CellRows, RawState, Sums, copy_state, row_length
from ..methods import WAYS

#: Variant of `merge` for a stack whose second operand holds one row in each lane.
ONE_ROW = 2
#: Rows of scratch that `merge` needs, each as long as a State's.
_SCRATCH_ROWS = 8


class _Move:
    """Takes a State to another shift: G_ij += delta_i m_j + m'_i delta_j.

    m and m' are the column sums before and after. Holds four rows of `scratch`.
    """

    def __init__(self, sums: Sums, scratch: CellRows, row: int, one_row: bool = False) -> None:
        self.sums, self.one_row = sums, one_row
        self.delta, self.new_sums = scratch.pair_row(row), scratch.pair_row(row + 2)
        self.weight = sums.sums.entry(0)

    def aim(self, j: Any, old: Any, new: Any) -> None:
        delta = two_sum(old, -new)
        self.delta.put(j, delta)
        self.new_sums.put(j, self.sums.sums.get(j).plus(self.weight.times(delta)).normalised())

    def corrector(self, i: Any) -> Callable[[Pair, Any], Pair]:
        """What adds the correction to row i at column j; i=None is the diagonal."""
        fixed = None if i is None else (self.delta.entry(i), self.new_sums.entry(i))

        def correct(total: Pair, j: Any) -> Pair:
            delta, new_sum = fixed or (self.delta.get(j), self.new_sums.get(j))
            total = total.plus(new_sum.times(self.delta.get(j)))
            # A row is its own shift, so its sums are zero.
            return total if self.one_row else total.plus(delta.times(self.sums.sums.get(j)))

        return correct


def _joint_shift(a: Sums, b: Sums, j: Any) -> tuple[Any, Any, Any]:
    """Each side's shift, and the one to share: a's, unless the joint mean is far from it."""
    from_a = select(a.nobs.entry(0) == 0, b.shift.get(j), a.shift.get(j))
    from_b = select(b.nobs.entry(0) == 0, from_a, b.shift.get(j))
    gap, weight_b, sum_b = from_b - from_a, b.sums.hi.entry(0), b.sums.hi.get(j)
    weight = a.sums.hi.entry(0) + weight_b
    moved_sum = sum_b + weight_b * gap
    total = a.sums.hi.get(j) + moved_sum
    squares = a.diagonal.hi.get(j) + b.diagonal.hi.get(j) + gap * (sum_b + moved_sum)
    column = a.columns(j)
    far = (total * total > 0.75 * weight * squares) & (column > 0) & (column < a.q)
    return from_a, from_b, select(far, from_a + total / weight, from_a)


@inline
def merge_words(q: int) -> int:
    return _SCRATCH_ROWS * (row_length(q) + 8)


@vectorized(variants=3)
def _add(variant: int, merged: RawState, first: RawState, second: RawState, memory: Floats) -> bool:
    """merged = first + second, unless their scales differ: then do nothing and return False.

    merged         out      may be `first`
    first, second  in
    memory         scratch  as for `merge`

    Cost: that of `merge`.
    """
    stacked = min(variant, STACKED)
    out, a, b = (Sums(state, stacked) for state in (merged, first, second))
    differ = Var(splat(False))
    with a.span(0, a.q) as j:
        differ.value |= a.scale.get(j) != b.scale.get(j)
    agree = ~any_lane(differ.value)
    with when(agree):
        scratch = CellRows(memory, a.ld, stacked)
        _add_sums(out, _Move(a, scratch, 0), _Move(b, scratch, 4, variant == ONE_ROW))
        if not stacked:
            _add_counts(merged, first, second)
    return agree


def _add_sums(out: Sums, first: _Move, second: _Move) -> None:
    a, b = first.sums, second.sums
    first_moves = Var(splat(False))
    with a.span(0, a.q) as j:
        from_a, from_b, shift = _joint_shift(a, b, j)
        first_moves.value |= shift != from_a
        first.aim(j, from_a, shift)
        second.aim(j, from_b, shift)
        out.shift.put(j, shift)
        out.scale.put(j, a.scale.get(j))
        out.precision.put(j, maximum(a.precision.get(j), b.precision.get(j)))

    def add_row(moves: list[_Move], row: Any, i: Any, start: Any) -> None:
        correctors = [move.corrector(i) for move in moves]
        with a.aligned_span(start, a.q) as j:
            total = a.gram(row).get(j)
            if i is None or not second.one_row:
                total = total.plus(b.gram(row).get(j))
            for correct in correctors:
                total = correct(total, j)
            out.gram(row).put(j, total.normalised())

    for both in either(any_lane(first_moves.value)):
        moves = [first, second] if both else [second]
        with loop(1, a.k) as i:
            add_row(moves, i, i, i)
        add_row(moves, a.k, None, 0)
    with a.span(0, a.q) as j:  # last, because `out` may be `a`
        out.sums.put(j, first.new_sums.get(j).plus(second.new_sums.get(j)).normalised())
    out.nobs.set_entry(0, a.nobs.entry(0) + b.nobs.entry(0))


def _add_counts(out: RawState, a: RawState, b: RawState) -> None:
    out.hash_moment = a.hash_moment + b.hash_moment + a.rows * b.hash_sum
    out.hash_sum = a.hash_sum + b.hash_sum
    out.rows = a.rows + b.rows
    out.dropped = a.dropped + b.dropped
    out.log_weight = a.log_weight + b.log_weight
    out.repeats = a.repeats + b.repeats
    out.dropped_repeats = a.dropped_repeats + b.dropped_repeats
    for way in range(len(WAYS)):
        out.rows_by_way[way] = a.rows_by_way[way] + b.rows_by_way[way]


@vectorized(variants=2)
def _match_scales(stacked: int, first: RawState, second: RawState, memory: Floats) -> None:
    """Give both States the scale of the larger values.

    first, second  in/out
    memory         scratch  two rows

    Cost: 12 k q flops.
    """
    sides = [Sums(first, stacked), Sums(second, stacked)]
    scratch = CellRows(memory, sides[0].ld, stacked)
    with scratch.span(0, first.q) as j:
        blank = [
            (side.nobs.entry(0) == 0) | ((side.diagonal.hi.get(j) == 0) & (side.shift.get(j) == 0))
            for side in sides
        ]
        a, b = (side.scale.get(j) for side in sides)
        common = select(blank[0], b, select(blank[1], a, minimum(a, b)))
        for number, side in enumerate(sides):
            scratch.row(number).put(j, select(blank[number], 1.0, common / side.scale.get(j)))
            side.scale.put(j, common)
    for number, side in enumerate(sides):
        ratios = scratch.row(number)
        weight_ratio = ratios.entry(0)
        ratios.set_entry(0, 1.0)
        with side.span(0, side.q) as j:
            side.shift.put(j, side.shift.get(j) * ratios.get(j))
        with loop(0, side.k + 1) as i, side.span(0, side.q) as j:
            row_ratio = select(i == side.k, ratios.get(j), ratios.entry(minimum(i, side.k - 1)))
            for part in side.gram(i):
                part.put(j, part.get(j) * weight_ratio * row_ratio * ratios.get(j))


@kernel
def merge(
    variant: int, out: RawState, a: RawState, b: RawState, spare: RawState, scratch: Floats
) -> None:
    """out = a + b, about a shift near their joint weighted mean, in double-double.

    a, b     in
    out      out      has the shape of a and b already; may be a
    spare    scratch  a State of that shape, used only if the scales differ; may be b
    scratch  scratch  `merge_words` long; W times that for stacks

    Cost: about 35 flops for each entry of the upper triangle.
    """
    if not _add(variant, out, a, b, scratch):
        stacked = SINGLE if variant == SINGLE else STACKED
        copy_state(stacked, out, a)
        copy_state(stacked, spare, b)
        _match_scales(stacked, out, spare, scratch)
        _add(variant, out, out, spare, scratch)
