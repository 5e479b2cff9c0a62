"""Fitting rolling windows, with or without discounts."""

from ..._jit import Floats, Ints, Var, W, inline, kernel, loop, select, splat, sqrt, vectorized
from ..layout.solution_layout import NOBS, RESIDUAL_NORM, SIGMA, UNIT_STDERR, row_start
from ..layout.state_layout import STACKED, CellRows, Cells, RawState, Sums
from ..solve.factor_layout import FactorRows
from ..solve.whitening import whiten_sums, whitening_rows
from ..status import OK
from .member_solves import Solver, solve_member, write_member
from .window_runs import Runs, RunSums, begin_runs, clear_sums, epoch_of, next_windows

#: Less of the discounts' sum than this, left after the trace, is lost in its rounding.
LEAST_FREEDOM = 2.0**-24
#: A column with less under the squared discounts has lost some of that to underflow.
LEAST_SQUARES = 2.0**-900


@inline
def discount_words(k: int) -> int:
    return (whitening_rows(k) * k + 1) * W


@vectorized()
def _discount_errors(solver: Solver, state: RawState, squared: RawState, scratch: Floats) -> None:
    """Give a solved stack the errors and the sigma that are right for discounts.

    solver          in/out
    state, squared  in      the stacks under the discounts, and under their squares
    scratch         in      the discounts' sums, and then the result of `whiten_sums`

    Cost: k^3 / 3 vector operations.
    """
    rows = FactorRows(Sums(state, STACKED), solver.work, solver.intercept)
    k, m, out = rows.k, rows.q - rows.k, Cells(solver.solution, STACKED)
    meat, total = CellRows(scratch + W, k, STACKED), scratch.load(0)
    roots, along, trace = meat.row(k), meat.row(k + 1), Var(splat(0.0))
    with loop(0, k) as j:
        variance = Var(splat(0.0))
        with loop(j, k) as a:
            own = rows.inverse(a).hi.get(j) * roots.get(a)
            along.put(a, own)
            across = Var(0.5 * own * meat.row(a).get(a))
            with loop(j, a) as b:
                across.value += meat.row(a).get(b) * along.get(b)
            variance.value += 2.0 * own * across.value
        trace.value += meat.row(j).get(j)
        unit = sqrt(variance.value) * rows.source.column_scale(j) * sqrt(rows.source.scale.get(0))
        second = Sums(squared, STACKED)
        has_squares = (second.diagonal.hi.get(j) > LEAST_SQUARES) | (second.shift.get(j) != 0)
        unit = select(has_squares, unit, float("inf"))  # NaN would say that it is aliased
        out.put(UNIT_STDERR + j, select(roots.get(j) > 0, unit, float("nan")))
    freedom = total - trace.value
    root = select(freedom > LEAST_FREEDOM * total, sqrt(freedom), float("nan"))
    with loop(0, m) as j:
        out.put(row_start(k, m, SIGMA) + j, out.get(row_start(k, m, RESIDUAL_NORM) + j) / root)


@kernel
def _run_end(runs: Runs, lane: int, stop: int) -> int:
    """Where the lane's run ends, by `stop` at the latest.

    All its windows must reach back to its start. It ends before many rows leave at once, since the
    other lanes would wait for those.

    runs  in

    Cost: a few comparisons for each of its rows.
    """
    start = runs.starts[lane]
    stop = min((start // runs.step + 1) * runs.step, stop)
    if not runs.firsts.size or start == stop:
        return stop
    end, latest = start + 1, min(start, runs.firsts[start] + 2 * runs.step)
    while (
        end < stop and runs.firsts[end] <= latest and epoch_of(runs, end) == epoch_of(runs, start)
    ):
        end += 1
    return end


@kernel
def _fit_runs(
    runs: Runs, sums: RunSums, squared: RunSums, totals: Floats, scratch: Floats, solver: Solver
) -> None:
    """Fit every window of the runs in the lanes.

    runs, totals           in
    sums, squared, solver  in/out
    scratch                scratch

    Cost: three merges and a `solve` for every W windows.
    """
    length, order = 0, sums.walk.reader.order
    for lane in range(W):
        length = max(length, runs.stops[lane] - runs.starts[lane])
    if begin_runs(sums, runs, length) != OK or (
        totals.size and begin_runs(squared, runs, length) != OK
    ):
        return
    for i in range(length):
        if solver.cancelled[0]:
            return
        whole = next_windows(sums, runs, i, length)
        solve_member(solver, whole)
        if totals.size:
            second = next_windows(squared, runs, i, length)
            for lane in range(W):
                scratch[lane] = totals[min(runs.starts[lane] + i, totals.size - 1)]
            whiten_sums(STACKED, whole, solver.work, solver.intercept, second, scratch + W)
            _discount_errors(solver, whole, second, scratch)
        for lane in range(W):
            row = runs.starts[lane] + i
            if row < runs.stops[lane]:
                has_few = solver.solution[NOBS * W + lane] < runs.min_rows
                is_early = row - runs.origins[lane] + 1 < runs.min_span
                write_member(solver, lane, order[row] if order.size else row, has_few or is_early)


@kernel
def fit_windows(
    runs: Runs,
    sums: RunSums,
    squared: RunSums,
    totals: Floats,
    scratch: Floats,
    solver: Solver,
    bounds: Ints,
    start: int,
    stop: int,
) -> None:
    """Fit the windows that end at rows start..stop, which must hold no row to be refused.

    runs, sums  in/out
    squared     in/out   X under the squared discounts, if there are any
    totals      in       each window's sum of discounts, in its epoch's units; or empty
    scratch     scratch  `discount_words` long
    solver      in/out   stacked, with a member for each input row. If cancelled, it returns early.
    bounds      in       where each group begins, from that of row `start` on, and the last ends

    Cost: that of `_fit_runs`.
    """
    group = 0
    clear_sums(sums, runs)
    if totals.size:
        clear_sums(squared, runs)
    while start < stop and not solver.cancelled[0]:
        for lane in range(W):
            while start < stop and bounds[group + 1] <= start:
                group += 1
            runs.origins[lane], runs.starts[lane] = bounds[group], start
            start = runs.stops[lane] = _run_end(runs, lane, min(bounds[group + 1], stop))
        _fit_runs(runs, sums, squared, totals, scratch, solver)
