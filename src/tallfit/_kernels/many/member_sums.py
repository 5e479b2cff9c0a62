"""The States of many members: one for each group of rows, or for each target."""

from ..._jit import Arrays, Floats, Ints, kernel
from ..layout.state_layout import SINGLE, RawState, as_state, state_size
from ..methods import AUTO
from ..read.reader import describe
from ..read.walk import Walk
from ..status import OK
from ..sums.accumulate import add_rows
from ..sums.merge import merge
from .member_solves import Solver, finish_stack, take_state


@kernel
def fit_members(
    walk: Walk,
    arrays: Arrays,
    by_target: bool,
    bounds: Ints,
    members: Ints,
    solver: Solver,
    state: RawState,
) -> int:
    """Fit members[i] to rows bounds[i]..bounds[i + 1].

    walk             in/out   with a workspace of `summer_words`
    arrays           in       those that the walk reads
    by_target        in       instead, it has target i alone, and rows bounds[0]..bounds[1]
    bounds, members  in
    solver           in/out
    state            scratch

    Returns OK, REFUSED or STOPPED. Cost: `add_rows` and `take_state` for each member.
    """
    walk.prefetcher.limit = bounds[bounds.size - 1]
    for i in range(members.size):
        group = 0 if by_target else i
        if by_target:
            describe(walk.reader, arrays, i)
        status = add_rows(walk, AUTO, state, True, bounds[group], bounds[group + 1])
        if status != OK:
            return status
        take_state(solver, state, members[i])
    finish_stack(solver)
    return OK


@kernel
def sum_members(walk: Walk, bounds: Ints, states: Floats) -> int:
    """Make State i that of rows bounds[i]..bounds[i + 1].

    walk    in/out  with a workspace of `summer_words`
    bounds  in
    states  out     end to end

    Returns OK, REFUSED or STOPPED. Cost: `add_rows` for each.
    """
    size, walk.prefetcher.limit = state_size(walk.panel.k, walk.panel.q), bounds[bounds.size - 1]
    for i in range(bounds.size - 1):
        status = add_rows(walk, AUTO, as_state(states + i * size), True, bounds[i], bounds[i + 1])
        if status != OK:
            return status
    return OK


@kernel
def merge_members(
    totals: Floats, places: Ints, more: Floats, spare: RawState, scratch: Floats
) -> None:
    """Add State i of `more` to State places[i] of `totals`.

    totals          in/out
    places, more    in
    spare, scratch  scratch  as for `merge`

    Cost: a `merge` for each.
    """
    size = spare.size
    for i in range(places.size):
        total = as_state(totals + places[i] * size)
        merge(SINGLE, total, total, as_state(more + i * size), spare, scratch)
