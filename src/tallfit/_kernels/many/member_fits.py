"""Many small fits in one call: one for each group of rows, or for each target."""

import math

from ..._jit import Arrays, Floats, Ints, W, inline, kernel, select
from ..layout.solution_layout import NOBS, RANK, UNIT_STDERR, solution_size
from ..layout.state_layout import (
    SINGLE,
    STACKED,
    RawState,
    as_state,
    put_in_stack,
    reset,
    row_length,
    stack_size,
    state_size,
)
from ..methods import AUTO
from ..read.reader import describe
from ..read.walk import Walk
from ..solve.elimination import FROM_SCRATCH, factor
from ..solve.factor_layout import workspace_rows
from ..solve.relations import bound_relations, write_probe
from ..solve.substitution import substitute
from ..status import OK
from ..sums.accumulate import add_rows
from ..tuning import SOLVE_BLOCK, STACK_COLUMNS


@inline
def solver_words(k: int, stacked: bool) -> int:
    """Room for the solution of one target, followed by the solver's workspace."""
    row = select(stacked, (k + 1) * W, row_length(k + 1))
    return solution_words(k) + workspace_rows(k) * row


@inline
def solution_words(k: int) -> int:
    return (solution_size(k, 1) + 8) // 8 * 8 * W


@inline
def member_words(k: int) -> int:
    stacked = k <= STACK_COLUMNS
    states = state_size(k, k + 1) + select(stacked, stack_size(k, k + 1), 0)
    return states + solver_words(k, stacked) + 8  # to reach a cache line


@inline
def aligned(memory: Floats) -> Floats:
    """Skips up to 7 words, to a cache line."""
    return memory + ((-memory.address & 63) >> 3)


@kernel
def solve_member(
    stacked: int, state: RawState, intercept: bool, probes: bool, cancelled: Floats, memory: Floats
) -> None:
    """Solve a State or a stack of one target, unless `cancelled[0]` becomes nonzero.

    state, cancelled  in
    probes            in   give each solution's probe in place of its coefficients
    memory            out  `solver_words` long; it starts with the solution

    Cost: that of `solve`.
    """
    k, work = state.k, memory + solution_words(state.k)
    for start in range(0, k, SOLVE_BLOCK):
        if cancelled[0]:
            return
        taken = 0 if start else FROM_SCRATCH
        factor(stacked, state, work, intercept, taken, start, min(start + SOLVE_BLOCK, k))
    substitute(stacked, state, work, intercept, memory)
    if probes:
        bound_relations(stacked, state, work, intercept)
        write_probe(stacked, state, work, intercept, memory)


@kernel
def write_member(
    solutions: Floats, lanes: int, lane: int, size: int, blank: bool, out: Floats
) -> None:
    """Copy one lane's solution out. A blank member keeps only its row count.

    solutions  in
    out        out  `size` words

    Cost: a scalar copy of each.
    """
    for field in range(size):
        out[field] = solutions[field * lanes + lane]
    if blank:
        out[RANK] = 0.0
        for field in range(UNIT_STDERR, size):
            out[field] = math.nan


@kernel
def solve_into(
    stacked: int,
    state: RawState,
    intercept: bool,
    probes: bool,
    cancelled: Floats,
    memory: Floats,
    out: Floats,
) -> None:
    """`solve_member`, and then `write_member` for as many lanes as `out` has room for.

    state, cancelled  in
    memory            scratch  `solver_words` long
    out               out      a member with no rows is blank

    Cost: that of `solve`.
    """
    lanes, size = W if stacked else 1, solution_size(state.k, 1)
    solve_member(stacked, state, intercept, probes, cancelled, memory)
    for lane in range(min(lanes, out.size // size)):
        blank = memory[NOBS * lanes + lane] == 0
        write_member(memory, lanes, lane, size, blank, out + lane * size)


@kernel
def fit_members(
    walk: Walk,
    arrays: Arrays,
    by_target: bool,
    bounds: Ints,
    intercept: bool,
    probes: bool,
    memory: Floats,
    out: Floats,
) -> int:
    """Fit member g to rows bounds[g]..bounds[g + 1].

    walk       in/out   of one target, with a workspace of `summer_words`
    arrays     in       those that the walk reads
    by_target  in       instead, member g has target g, and rows bounds[0]..bounds[1]
    bounds     in
    memory     scratch  `member_words` long
    out        out      one solution for each member; their number sets that of the members

    Returns OK, REFUSED or STOPPED. Cost: `add_rows` for each member, and `solve` for every W.
    """
    k, size = walk.panel.k, solution_size(walk.panel.k, 1)
    members, stacked = out.size // size, STACKED if k <= STACK_COLUMNS else SINGLE
    lanes = W if stacked else 1
    solutions = aligned(memory)
    state = as_state(solutions + solver_words(k, stacked == STACKED))
    stack = as_state(solutions + (solver_words(k, stacked == STACKED) + state_size(k, k + 1)))
    if stacked:
        reset(STACKED, stack, k, k + 1)
    walk.prefetcher.limit = bounds[bounds.size - 1]
    for first in range(0, members, lanes):
        for lane in range(min(lanes, members - first)):
            group = 0 if by_target else first + lane
            if by_target:
                describe(walk.reader, arrays, first + lane)
            status = add_rows(walk, AUTO, state, True, bounds[group], bounds[group + 1])
            if status != OK:
                return status
            if stacked:
                put_in_stack(stack, lane, state)
        solved = stack if stacked else state
        solve_into(
            stacked, solved, intercept, probes, walk.cancelled, solutions, out + first * size
        )
    return OK
