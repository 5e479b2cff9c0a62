"""Rolling fits that never subtract, so a row that has left a window leaves no trace.

Consecutive window ends are cut into *runs* of up to `step` rows. For a run t..e, the window
that ends at row i is the merge of three States:

    suffix  rows i-window+1 .. e-window   built backwards, one kept for each i
    middle  rows e-window .. t            common to the run; merged from whole blocks of `step`
    prefix  rows t .. i                   built forwards, on top of the middle

With `step` near the root of the window, that is three merges for each row whatever the window,
and O(sqrt(window)) States. W runs advance together, one in each lane of a stack.
"""

from ..._jit import Floats, Ints, Record, W, kernel, loop, select, vectorized
from ..layout.precision import value_precision
from ..layout.solution_layout import NOBS, RANK, solution_size
from ..layout.state_layout import (
    SINGLE,
    STACKED,
    RawState,
    Sums,
    put_in_stack,
    reset,
    stack_size,
    state_size,
)
from ..methods import AUTO
from ..read.walk import Walk, load_tile
from ..status import OK
from ..sums.accumulate import add_rows, scale_for
from ..sums.merge import ONE_ROW, merge, merge_words
from .member_fits import solve_member, solver_words, write_member


class WindowWork(Record):
    """One thread's settings and working memory."""

    walk: Walk  # reads ranges of rows
    picker: Walk  # reads the W rows in `picks`
    window: int
    step: int
    min_rows: int
    min_span: int  # rows of its group that must have passed
    intercept: int
    probes: int  # as for `solve_member`
    history_from: int  # `history` holds these rows, for windows that reach the group's start
    history_to: int
    slots: int
    origins: Ints  # by lane: the group's first row, and the run
    starts: Ints
    stops: Ints
    live: Ints
    picks: Ints
    tags: Ints  # the first row of the block in each slot of `ring`
    history: RawState
    middle: RawState
    spare_single: RawState
    ring: RawState
    row: RawState  # these four are stacks
    prefix: RawState
    spare: RawState
    suffixes: RawState
    merging: Floats
    solutions: Floats


@vectorized()
def lay_out(
    task: WindowWork,
    walk: Walk,
    picker: Walk,
    window: int,
    step: int,
    min_rows: int,
    min_span: int,
    intercept: bool,
    probes: bool,
    expands: bool,
) -> int:
    """Divide the task's memory; returns the words needed, and is no use if it has fewer.

    task          out
    walk          in      it must outlive the task, and have a workspace of `summer_words`
    picker        in/out  so must this, which is of reordered rows; its order becomes `picks`

    Cost: a few dozen stores.
    """
    k, slots = walk.panel.k, select(expands, 0, window // step + 2)
    single, stack = state_size(k, k + 1), stack_size(k, k + 1)
    task.walk, task.picker, task.window, task.step, task.slots = walk, picker, window, step, slots
    task.min_rows, task.min_span, task.intercept = min_rows, min_span, select(intercept, 1, 0)
    task.history_from, task.probes = -1, select(probes, 1, 0)
    needed = task.allot(
        {
            **dict.fromkeys(["origins", "starts", "stops", "live", "picks"], 8),
            "tags": (slots + 7) & -8,
            **dict.fromkeys(["history", "middle", "spare_single"], single),
            "ring": slots * single,
            **dict.fromkeys(["row", "prefix", "spare"], stack),
            "suffixes": select(expands, 1, step + 1) * stack,
            "merging": merge_words(k + 1) * W,
            "solutions": solver_words(k, True),
        }
    )
    picker.reader.order = task.picks
    return needed + 8  # to reach a cache line


@vectorized()
def _stack_rows(task: WindowWork) -> None:
    """Make `task.row` the States of the picked rows alone: each is its own shift.

    task  in/out  reads its picker's panel, and which lanes are live

    Cost: twenty vector operations for each column.
    """
    picker, row = task.picker, Sums(task.row, STACKED)
    weight = select(task.live.load(0) != 0, picker.panel.weights.load(0), 0.0)
    used = weight > 0
    with loop(0, picker.panel.q) as j:
        value = select(j == 0, weight, select(used, picker.panel.column(j).load(0), 0.0))
        scale = scale_for(value)
        row.scale.put(j, scale)
        row.shift.put(j, select(j == 0, 0.0, value * scale))
        row.precision.put(j, value_precision(value, picker.reader.precision[j]))
    for cells in (row.sums, row.diagonal):
        cells.hi.put(0, weight * row.scale.get(0))
    row.nobs.put(0, select(used, 1.0, 0.0))


@kernel
def _add_row(task: WindowWork, out: RawState, to: RawState, offset: int, lag: int) -> None:
    """out = to + row `offset` of each run, taken `lag` rows back; a lagged run is one shorter.

    task  in/out
    out   out     a stack; may be `to`
    to    in

    Cost: packing W rows, and a `merge` of one row.
    """
    order, picks = task.walk.reader.order, task.picks
    for lane in range(W):
        end = task.starts[lane] + offset
        row = end - lag
        live = end + (lag > 0) < task.stops[lane] and row >= task.origins[lane]
        row = row if live else task.starts[0]
        task.live[lane], picks[lane] = live, order[row] if order.size else row
    load_tile(task.picker, 0, W, 0)
    _stack_rows(task)
    merge(ONE_ROW, out, to, task.row, task.spare, task.merging)


@kernel
def _gather_middle(task: WindowWork, lane: int) -> int:
    """Put the rows common to a run's windows in its lane of `task.prefix`.

    task  in/out

    Returns OK or STOPPED. Cost: summing about `step` rows, and window / step merges.
    """
    walk, step, origin, stop = task.walk, task.step, task.origins[lane], task.starts[lane]
    start, status = task.stops[lane] - task.window, OK
    if start <= origin:
        fresh = task.history_from != origin
        status = add_rows(
            walk, AUTO, task.history, fresh, origin if fresh else task.history_to, stop
        )
        task.history_from, task.history_to = origin, stop
        put_in_stack(task.prefix, lane, task.history)
        return status
    reset(SINGLE, task.middle, walk.panel.k, walk.panel.q)
    while start < stop and status == OK:
        end, slot = min((start // step + 1) * step, stop), start // step % task.slots
        if end - start < step:
            status = add_rows(walk, AUTO, task.middle, False, start, end)
        else:
            block = task.ring + slot * task.middle.size
            if task.tags[slot] != start:
                task.tags[slot] = start
                status = add_rows(walk, AUTO, block, True, start, end)
            merge(SINGLE, task.middle, task.middle, block, task.spare_single, task.merging)
        start = end
    put_in_stack(task.prefix, lane, task.middle)
    return status


@kernel
def _fit_runs(task: WindowWork, out: Floats) -> int:
    """Fit every window of the runs in the lanes. Returns how many of them lack full rank.

    task  in/out  after `_gather_middle` for each lane
    out   out     those windows' solutions

    Cost: three merges and a `solve` for every W windows.
    """
    walk, stack, solutions = task.walk, task.prefix.size, task.solutions
    k, size, order = walk.panel.k, solution_size(walk.panel.k, 1), walk.reader.order
    length, slides, deficient = 0, False, 0
    for lane in range(W):
        length = max(length, task.stops[lane] - task.starts[lane])
        slides |= task.stops[lane] - task.window > task.origins[lane]
    if slides:
        reset(STACKED, task.suffixes + (length - 1) * stack, k, k + 1)
        for i in range(length - 2, -1, -1):
            _add_row(
                task, task.suffixes + i * stack, task.suffixes + (i + 1) * stack, i, task.window - 1
            )
    for i in range(length):
        if walk.cancelled[0]:
            break
        _add_row(task, task.prefix, task.prefix, i, 0)
        whole = task.prefix
        if slides:
            whole = task.suffixes + i * stack
            merge(STACKED, whole, whole, task.prefix, task.spare, task.merging)
        solve_member(
            STACKED, whole, task.intercept != 0, task.probes != 0, walk.cancelled, solutions
        )
        for lane in range(W):
            row = task.starts[lane] + i
            if row < task.stops[lane]:
                blank = (
                    solutions[NOBS * W + lane] < task.min_rows
                    or row - task.origins[lane] + 1 < task.min_span
                )
                place = out + (order[row] if order.size else row) * size
                write_member(solutions, W, lane, size, blank, place)
                deficient += not blank and place[RANK] < k - 1 + task.intercept
    return deficient


@kernel
def fit_windows(task: WindowWork, bounds: Ints, start: int, stop: int, out: Floats) -> int:
    """Fit the windows that end at rows start..stop, which must hold no row to be refused.

    task    in/out
    bounds  in      where each group begins, from that of row `start` on, and where the last ends
    out     out     one solution for each input row

    Returns how many windows lack full rank; if cancelled, it returns early.
    Cost: three merges and a `solve` for every W windows.
    """
    k, step, group, deficient = task.walk.panel.k, task.step, 0, 0
    for slot in range(task.slots):
        task.tags[slot] = -1
    reset(STACKED, task.row, k, k + 1)
    reset(STACKED, task.prefix, k, k + 1)
    for i in range(task.suffixes.size // task.prefix.size):
        reset(STACKED, task.suffixes + i * task.prefix.size, k, k + 1)
    while start < stop and not task.walk.cancelled[0]:
        for lane in range(W):
            while start < stop and bounds[group + 1] <= start:
                group += 1
            end = min((start // step + 1) * step, bounds[group + 1], stop)
            task.origins[lane], task.starts[lane], task.stops[lane] = bounds[group], start, end
            if start < end and _gather_middle(task, lane) != OK:
                return deficient
            start = end
        deficient += _fit_runs(task, out)
    return deficient
