"""Solving members' States, and writing out what is kept of each.

A member's *head* is what its targets share: the cells of a solution before its rows by target.
"""

import math

from ..._jit import Floats, Ints, Record, W, call, inline, kernel, select, vectorized, when
from ..layout.solution_layout import COEF, NOBS, RANK, UNIT_STDERR, solution_size
from ..layout.state_layout import (
    GRAM,
    HEADER,
    SCALE,
    SHIFT,
    STACKED,
    RawState,
    as_state,
    put_in_stack,
    reset,
    row_length,
    stack_size,
    state_size,
)
from ..solve.elimination import FROM_SCRATCH, factor
from ..solve.factor_layout import INVERSE, INVERSE_PIVOT, ROW_STRIDE, workspace_rows
from ..solve.relations import bound_relations, write_probe
from ..solve.substitution import substitute
from ..tuning import SOLVE_BLOCK

#: Rows of a member's basis, each of k values. The k rows of L^-1 come last.
BASIS_SHIFT, BASIS_SCALE, BASIS_SUMS, BASIS_PIVOTS, BASIS_INVERSE = range(5)


class Solver(Record):
    """One thread's memory for solving, and where the results of each member go."""

    k: int
    q: int
    stacked: int
    intercept: bool
    targets: int  # how many `values` has
    places: Ints  # of the State's targets among those
    heads: Floats  # empty, as are the next two, if they are not wanted
    probes: Floats  # written only for a member that lacks full rank
    bases: Floats
    values: Floats  # the rows by target
    cancelled: Floats

    solution: Floats
    probe: Floats
    work: Floats
    stack: RawState
    waiting: Ints  # the members in its lanes
    count: int  # of those


@vectorized()
def lay_out_solver(
    solver: Solver,
    k: int,
    stacked: bool,
    intercept: bool,
    targets: int,
    places: Ints,
    heads: Floats,
    probes: Floats,
    bases: Floats,
    values: Floats,
    cancelled: Floats,
) -> int:
    """Divide the solver's memory; returns the words needed, and is no use if it has fewer.

    solver                                 out
    places, cancelled                      in   these must outlive it
    heads, probes, bases, values           in   so must these

    Cost: a few dozen stores.
    """
    q = k + places.size
    solver.k, solver.q, solver.stacked, solver.intercept = k, q, select(stacked, 1, 0), intercept
    solver.targets, solver.places, solver.cancelled = targets, places, cancelled
    solver.heads, solver.probes, solver.bases, solver.values = heads, probes, bases, values
    lanes, row = select(stacked, W, 1), select(stacked, q * W, row_length(q))
    sizes = {
        "solution": (solution_size(k, q - k) + 8) * lanes,
        "probe": row,
        "work": workspace_rows(k) * row,
        "stack": select(stacked, stack_size(k, q), 0),
        "waiting": W,
    }
    needed = solver.allot({name: (size + 7) & -8 for name, size in sizes.items()}) + 8
    solver.count = 0
    with when(stacked & (needed <= solver.size)):
        call(reset, STACKED, solver.stack, k, q)
    return needed


@inline
def lanes_of(solver: Solver) -> int:
    return select(solver.stacked == STACKED, W, 1)


@kernel
def solve_member(solver: Solver, state: RawState) -> None:
    """Solve a State or a stack, as the solver is laid out, unless it is cancelled.

    solver  in/out
    state   in

    Cost: that of `solve`.
    """
    k, stacked, work, intercept = solver.k, solver.stacked, solver.work, solver.intercept
    for start in range(0, k, SOLVE_BLOCK):
        if solver.cancelled[0]:
            return
        taken = 0 if start else FROM_SCRATCH
        factor(stacked, state, work, intercept, taken, start, min(start + SOLVE_BLOCK, k))
    substitute(stacked, state, work, intercept, solver.solution)
    lanes, is_short = lanes_of(solver), False
    for lane in range(lanes):
        is_short |= solver.solution[RANK * lanes + lane] < k - 1 + intercept
    if is_short and solver.probes.size:
        bound_relations(stacked, state, work, intercept)
        write_probe(stacked, state, work, intercept, solver.probe)


@kernel
def write_member(solver: Solver, lane: int, member: int, blank: bool) -> None:
    """Copy one lane's solution out. A blank member keeps only its row count.

    solver  in/out

    Cost: a scalar copy of each value.
    """
    k, m, lanes, targets = solver.k, solver.q - solver.k, lanes_of(solver), solver.targets
    solution, head, rows = solver.solution + lane, UNIT_STDERR + k, COEF + k
    spoiler, places = math.nan if blank else 0.0, solver.places
    values, own = solver.values + member * rows * targets, solution + head * lanes
    if targets == 1:
        for row in range(rows):
            values[row] = own[row * lanes] + spoiler
    else:
        for row in range(rows):
            for j in range(m):
                values[row * targets + places[j]] = own[(row * m + j) * lanes] + spoiler
    if solver.heads.size:
        out = solver.heads + member * head
        for cell in range(head):
            out[cell] = solution[cell * lanes] + spoiler
        out[RANK], out[NOBS] = 0.0 if blank else solution[RANK * lanes], solution[NOBS * lanes]
        if not blank and out[RANK] < k - 1 + solver.intercept:
            for j in range(k):
                solver.probes[member * k + j] = solver.probe[j * lanes + lane]


@kernel
def _write_basis(solver: Solver, state: RawState, lane: int, member: int) -> None:
    """Copy out what gives the coordinates of a member's rows.

    solver  in/out
    state   in      just solved

    Cost: k^2 scalar copies.
    """
    k, lanes = solver.k, lanes_of(solver)
    out, step = solver.bases + member * (BASIS_INVERSE + k) * k, state.ld * lanes
    for j in range(k):
        cell = j * lanes + lane
        out[BASIS_SHIFT * k + j] = state[HEADER + SHIFT * step + cell]
        out[BASIS_SCALE * k + j] = state[HEADER + SCALE * step + cell]
        out[BASIS_SUMS * k + j] = state[HEADER + GRAM * step + cell]
        out[BASIS_PIVOTS * k + j] = solver.work[INVERSE_PIVOT * step + cell]
        for i in range(k):
            value = solver.work[(INVERSE + ROW_STRIDE * i) * step + cell] if i >= j else 0.0
            out[(BASIS_INVERSE + i) * k + j] = value


@kernel
def _finish(solver: Solver, state: RawState) -> None:
    """Solve and write the members that wait in this State or stack. One with no rows is blank.

    solver  in/out
    state   in

    Cost: that of `solve`.
    """
    solve_member(solver, state)
    for lane in range(solver.count):
        member, rows = solver.waiting[lane], solver.solution[NOBS * lanes_of(solver) + lane]
        write_member(solver, lane, member, rows == 0)
        if solver.bases.size:
            _write_basis(solver, state, lane, member)
    solver.count = 0


@kernel
def take_state(solver: Solver, state: RawState, member: int) -> None:
    """Solve a member, now or when the stack is full. Call `finish_stack` after the last.

    solver  in/out
    state   in

    Cost: a `solve` for every W States, if they are stacked.
    """
    solver.waiting[solver.count] = member
    if solver.stacked:
        put_in_stack(solver.stack, solver.count, state)
    solver.count += 1
    if solver.count == lanes_of(solver):
        _finish(solver, solver.stack if solver.stacked else state)


@kernel
def finish_stack(solver: Solver) -> None:
    """Solve the members that still wait.

    solver  in/out

    Cost: that of `solve`.
    """
    if solver.count:
        _finish(solver, solver.stack)


@kernel
def solve_states(solver: Solver, states: Floats, members: Ints) -> None:
    """Solve States that lie end to end, each as its member.

    solver           in/out
    states, members  in

    Cost: that of `take_state` for each.
    """
    for i in range(members.size):
        take_state(solver, as_state(states + i * state_size(solver.k, solver.q)), members[i])
    finish_stack(solver)
