"""The States of rolling windows. They never subtract, so a row that has left leaves no trace.

Consecutive window ends are cut into *runs* of up to `step` rows. In a run t..e whose last window
begins at row f, the window that ends at row i is the merge of three States:

    suffix  its first row .. f   built backwards, one kept for each i
    middle  rows f .. t          common to the run; merged from whole blocks of `step`
    prefix  rows t .. i          built forwards, on top of the middle

With `step` near the root of the window, that is three merges for each row whatever the window,
and O(sqrt(window)) States. W runs advance together, one in each lane of a stack.

Discounts come as weights that grow along an *epoch*, a stretch of a few dozen half-lives. A State
is in the units of one epoch, and goes to a later one's by a power of two.
"""

from ..._jit import (
    Floats,
    Ints,
    Record,
    Var,
    W,
    as_float,
    inline,
    kernel,
    loop,
    maximum,
    select,
    vectorized,
    when,
)
from ..layout.precision import value_precision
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
from ..status import OK, STOPPED
from ..sums.accumulate import add_rows, scale_for
from ..sums.merge import ONE_ROW, merge, merge_words


class Runs(Record):
    """One thread's settings, and the runs in its lanes. Rows are numbered in group order."""

    window: int  # in rows, unless there are `firsts`
    step: int
    slots: int  # blocks that are kept; none if no window slides
    min_rows: int
    min_span: int  # rows of its group that must have passed
    firsts: Ints  # if not empty, the first row of each row's window
    epochs: Ints  # if not empty, the half-lives that have passed when each row's epoch begins
    origins: Ints  # by lane: the group's first row, and the run
    starts: Ints
    stops: Ints


class RunSums(Record):
    """The States that one thread builds along its Runs."""

    walk: Walk  # reads ranges of rows
    picker: Walk  # reads the rows in `picks`
    power: int  # of the discounts in the weights
    middle_from: int  # the rows that `middle` holds, and its epoch
    middle_to: int
    middle_epoch: int
    slides: bool  # some run in hand has suffixes
    cursors: Ints  # by lane: the first row of the suffix so far
    picks: Ints  # a panel of *turns*, in each of which every lane takes a row
    ends: Ints  # for each turn of the suffixes, the window that it belongs to
    factors: Floats  # for the picked rows' weights; zero in a lane that takes none
    tags: Ints  # the first row of the block in each slot of `ring`
    middle: RawState
    spare_single: RawState
    ring: RawState
    row: RawState  # these four are stacks
    prefix: RawState
    spare: RawState
    suffixes: RawState
    merging: Floats


RUNS_WORDS = Runs.footprint({"lanes": 3 * 8}) + 8


@vectorized()
def describe_runs(
    runs: Runs,
    window: int,
    step: int,
    slots: int,
    min_rows: int,
    min_span: int,
    firsts: Ints,
    epochs: Ints,
) -> None:
    """Keep the settings.

    runs            out  RUNS_WORDS long
    firsts, epochs  in   these must outlive it

    Cost: a dozen stores.
    """
    runs.allot(dict.fromkeys(["origins", "starts", "stops"], 8))
    runs.window, runs.step, runs.slots, runs.firsts, runs.epochs = (
        window,
        step,
        slots,
        firsts,
        epochs,
    )
    runs.min_rows, runs.min_span = min_rows, min_span


@vectorized()
def lay_out_sums(sums: RunSums, runs: Runs, walk: Walk, picker: Walk, power: int) -> int:
    """Divide the memory; returns the words needed, and is no use if it has fewer.

    sums        out
    runs, walk  in      the walk must outlive it, and have a workspace of `summer_words`
    picker      in/out  so must this, which is of reordered rows; its order becomes `picks`

    Cost: a few dozen stores.
    """
    k, q, slots = walk.panel.k, walk.panel.q, runs.slots
    single, stack = state_size(k, q), stack_size(k, q)
    sums.walk, sums.picker, sums.power = walk, picker, power
    needed = sums.allot(
        {
            "cursors": 8,
            **dict.fromkeys(["picks", "ends", "factors"], picker.panel.capacity),
            "tags": (slots + 7) & -8,
            **dict.fromkeys(["middle", "spare_single"], single),
            "ring": slots * single,
            **dict.fromkeys(["row", "prefix", "spare"], stack),
            "suffixes": select(slots == 0, 0, runs.step) * stack,
            "merging": merge_words(q) * W,
        }
    )
    picker.reader.order = sums.picks
    return needed + 8  # to reach a cache line


@kernel
def clear_sums(sums: RunSums, runs: Runs) -> None:
    """Make ready for the first runs.

    sums  in/out
    runs  in

    Cost: writing each stack once.
    """
    k, q, stack, sums.middle_from = sums.walk.panel.k, sums.walk.panel.q, sums.prefix.size, -1
    for slot in range(runs.slots):
        sums.tags[slot] = -1
    reset(STACKED, sums.row, k, q)
    reset(STACKED, sums.prefix, k, q)
    for start in range(0, sums.suffixes.size, stack):
        reset(STACKED, sums.suffixes + start, k, q)


@inline
def first_row(runs: Runs, lane: int, row: int) -> int:
    first = Var(maximum(row - runs.window + 1, runs.origins[lane]))
    with when(runs.firsts.size > 0):
        first.value = runs.firsts[row]
    return first.value


@inline
def epoch_of(runs: Runs, row: int) -> int:
    epoch = Var(0)
    with when(runs.epochs.size > 0):
        epoch.value = runs.epochs[row]
    return epoch.value


@inline
def halved(times: int) -> float:
    """2^-times, or zero past float64's range."""
    return as_float(maximum(1023 - times, 0) << 52)


@vectorized()
def _age_middle(sums: RunSums, epoch: int) -> None:
    """Take the middle to this epoch's units.

    sums  in/out

    Cost: nothing within an epoch; else a product for each word.
    """
    with when(epoch != sums.middle_epoch):
        middle, factor = Sums(sums.middle, SINGLE), halved(sums.power * (epoch - sums.middle_epoch))
        with loop(0, middle.k + 1) as i, middle.span(0, middle.q) as j:
            for part in middle.gram(i):
                part.put(j, part.get(j) * factor)
        sums.middle_epoch = epoch


@kernel
def _gather_middle(sums: RunSums, runs: Runs, lane: int) -> int:
    """Put the rows common to a run's windows in its lane of `sums.prefix`.

    sums  in/out
    runs  in

    Returns OK or STOPPED. Cost: summing about `step` rows, and window / step merges.
    """
    walk, step, middle, status = sums.walk, runs.step, sums.middle, OK
    start, stop = first_row(runs, lane, runs.stops[lane] - 1), runs.starts[lane]
    if start == sums.middle_from:
        start = sums.middle_to
    else:
        reset(SINGLE, middle, walk.panel.k, walk.panel.q)
        sums.middle_from, sums.middle_epoch = start, epoch_of(runs, start)
    while start < stop and status == OK:
        end, epoch = (
            min((start // step + 1) * step, stop) if runs.slots else stop,
            epoch_of(runs, start),
        )
        if epoch_of(runs, end - 1) != epoch:
            end = start + 1
            while epoch_of(runs, end) == epoch:
                end += 1
        _age_middle(sums, epoch)
        if end - start < step or not runs.slots:
            status = add_rows(walk, AUTO, middle, False, start, end)
        else:
            slot = start // step % runs.slots
            block = sums.ring + slot * middle.size
            if sums.tags[slot] != start:
                sums.tags[slot] = start
                status = add_rows(walk, AUTO, block, True, start, end)
            merge(SINGLE, middle, middle, block, sums.spare_single, sums.merging)
        start = end
    _age_middle(sums, epoch_of(runs, stop))
    sums.middle_to = stop
    put_in_stack(sums.prefix, lane, middle)
    return status


@vectorized()
def _stack_rows(sums: RunSums, turn: int) -> None:
    """Make `sums.row` the States of one turn's rows alone: each is its own shift.

    sums  in/out  reads its picker's panel, and its factors

    Cost: twenty vector operations for each column.
    """
    picker, row = sums.picker, Sums(sums.row, STACKED)
    weight = picker.panel.weights.load(turn * W) * sums.factors.load(turn * W)
    used = weight > 0
    with loop(0, picker.panel.q) as j:
        value = select(j == 0, weight, select(used, picker.panel.column(j).load(turn * W), 0.0))
        scale = scale_for(value)
        row.scale.put(j, scale)
        row.shift.put(j, select(j == 0, 0.0, value * scale))
        row.precision.put(j, value_precision(value, picker.reader.precision[j]))
    for cells in (row.sums, row.diagonal):
        cells.hi.put(0, weight * row.scale.get(0))
    row.nobs.put(0, select(used, 1.0, 0.0))


@kernel
def _load_turns(sums: RunSums, turns: int) -> None:
    """Pack the picked rows.

    sums  in/out

    Cost: that of `pack`.
    """
    order, picks = sums.walk.reader.order, sums.picks
    for i in range(turns * W if order.size else 0):
        picks[i] = order[picks[i]]
    load_tile(sums.picker, 0, turns * W, 0)


@kernel
def _add_turn(sums: RunSums, turn: int, out: RawState, to: RawState) -> None:
    """out = to + each lane's row of this turn.

    sums  in/out
    out   out     a stack; may be `to`
    to    in

    Cost: a `merge` of one row.
    """
    _stack_rows(sums, turn)
    merge(ONE_ROW, out, to, sums.row, sums.spare, sums.merging)


@kernel
def _pick_leavers(sums: RunSums, runs: Runs, i: int, turn: int) -> bool:
    """Pick for each lane the last row that suffix i still lacks. Returns whether it is then whole.

    sums  in/out
    runs  in

    Cost: a dozen instructions for each lane.
    """
    cursors, picks, factors = sums.cursors, sums.picks + turn * W, sums.factors + turn * W
    sums.ends[turn], is_whole = i, True
    for lane in range(W):
        end, picks[lane], factors[lane] = runs.starts[lane] + i, runs.starts[0], 0.0
        first = first_row(runs, lane, end) if end < runs.stops[lane] else cursors[lane]
        if cursors[lane] > first:
            cursors[lane] -= 1
            age = epoch_of(runs, end) - epoch_of(runs, cursors[lane])
            picks[lane], factors[lane] = cursors[lane], halved(sums.power * age)
        is_whole &= cursors[lane] == first
    return is_whole


@kernel
def _build_suffixes(sums: RunSums, runs: Runs, length: int) -> None:
    """Make suffix i of each lane, for each i below `length`.

    sums  in/out  its cursors are where the middles begin
    runs  in

    Cost: a turn for each window, or for each row that leaves it if those are more.
    """
    stack, i = sums.prefix.size, length - 2
    later = sums.suffixes + (length - 1) * stack
    reset(STACKED, later, sums.walk.panel.k, sums.walk.panel.q)
    while i >= 0:
        turns = 0
        while i >= 0 and turns * W < sums.picks.size:
            i -= _pick_leavers(sums, runs, i, turns)
            turns += 1
        _load_turns(sums, turns)
        for turn in range(turns):
            own = sums.suffixes + sums.ends[turn] * stack
            _add_turn(sums, turn, own, later)
            later = own


@kernel
def begin_runs(sums: RunSums, runs: Runs, length: int) -> int:
    """Make the middles and the suffixes of the runs, of which the longest has this length.

    sums  in/out
    runs  in

    Returns OK or STOPPED. Cost: that of those two steps.
    """
    sums.slides = False
    for lane in range(W):
        start, stop, sums.cursors[lane] = runs.starts[lane], runs.stops[lane], 0
        if start < stop:
            if _gather_middle(sums, runs, lane) != OK:
                return STOPPED
            sums.cursors[lane] = sums.middle_from
            sums.slides = sums.slides or first_row(runs, lane, start) < sums.middle_from
    if sums.slides:
        _build_suffixes(sums, runs, length)
    return OK


@kernel
def next_windows(sums: RunSums, runs: Runs, i: int, length: int) -> RawState:
    """The stack of window i of each run. Call it for each i below `length`, in turn.

    sums  in/out
    runs  in

    Cost: a `merge` of one row, and one of two stacks.
    """
    turns = sums.picks.size // W
    if i % turns == 0:
        count = min(turns, length - i)
        for turn in range(count):
            for lane in range(W):
                row, place = runs.starts[lane] + i + turn, turn * W + lane
                is_live = row < runs.stops[lane]
                sums.picks[place], sums.factors[place] = (
                    row if is_live else runs.starts[0],
                    1.0 * is_live,
                )
        _load_turns(sums, count)
    _add_turn(sums, i % turns, sums.prefix, sums.prefix)
    if not sums.slides:
        return sums.prefix
    whole = sums.suffixes + i * sums.prefix.size
    merge(STACKED, whole, whole, sums.prefix, sums.spare, sums.merging)
    return whole
