"""A fit for each rolling window."""

import math
import operator
from functools import reduce
from itertools import pairwise, product

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels
from ..._engine.data.state import State
from ..._engine.passes.first_pass import state_of
from ..._engine.passes.later_pass import used_rows
from ..._engine.passes.threads import run_each
from ..._engine.passes.workspace import open_walk
from ..._jit import W
from ..._kernels import tuning
from ..._kernels.layout import solution_layout as layout
from ..._kernels.many import window_runs
from ..._kernels.many.rolling import discount_words, fit_windows
from ..._kernels.methods import AUTO, COMPENSATED
from ..._kernels.sums.summer import summer_words
from ..discounted import Discounted
from ..estimate import Counts, Estimator
from .clock import Clock, Discounts, Timeline
from .partition import GroupOrder, RowPartition, SolveOptions, member_task_count
from .solutions import Destination, Discounting, Solutions

#: Marks a walk as one that reads rows by number. The kernel supplies the numbers.
_ANY_ROWS = np.zeros(W, np.int64)
_NO_TOTALS, _NO_EPOCHS = np.zeros(0), np.zeros(0, np.int64)
#: A member's Fit has its discounts as they are, unless they are all below 2 to minus this power.
_LONGEST_LAPSE = 100


class _ThreadSums:
    """One thread's RunSums over a block, with the walks that must outlive it."""

    def __init__(self, block: Block, runs: np.ndarray, power: int) -> None:
        words = summer_words(block.schema.k, block.schema.q, AUTO)
        self._walks = (
            open_walk(block, True, words, own_memory=power > 1),
            open_walk(block.reordered(_ANY_ROWS), True, own_memory=True),
        )
        memory = np.empty(window_runs.RunSums.words)
        while (needed := window_runs.lay_out_sums(memory, runs, *self._walks, power)) > len(memory):
            memory = np.empty(needed)
        self.memory = memory


class Windows(RowPartition):
    """A member for each row, on the rows of its group that the Clock lets it reach.

    A member is blank with under `min_rows` usable rows, or before `min_span` rows have passed.
    """

    noun = "windows"

    def __init__(
        self, rows: int, labels: Labels | None, clock: Clock, min_rows: int, min_span: int
    ) -> None:
        self._order = GroupOrder.of(labels, rows)
        self._timeline = Timeline(clock, self._order)
        self._least = min(min_rows, rows + 1), min(min_span, rows + 1)

    def deficient(self, solutions: Solutions) -> np.ndarray:
        return solutions.lacks_rank(counts_blank=False)

    def new_solutions(self, block: Block, classes: np.ndarray, options: SolveOptions) -> Solutions:
        schema = block.schema
        return Solutions(block.rows, schema.k, classes, options.intercept, schema.flat_target)

    def solve_class(self, block: Block, out: Destination, threads: int | None) -> None:
        if not self._timeline.halflife:
            self._fit(block, out, threads)
            return
        order, used = self._order, self._order.sorted(used_rows(block, threads))
        discounts = self._timeline.discounts(used)
        values, (totals, effective) = order.unsorted(discounts.values), discounts.totals()
        weights, unit = _discounted_weights(block, values)
        squared = block.with_targets([]).with_weights(weights * values)
        self._fit(block.with_weights(weights), out, threads, (squared, discounts, totals))

        found = effective, totals, discounts.levels
        out.solutions.discounting[out.number] = Discounting(*map(order.unsorted, found))
        heads = out.solutions.heads[out.number]
        self._timeline.count_rows(
            discounts, order, heads.reshape(-1)[layout.NOBS :], heads.shape[1]
        )
        if unit != 1:
            heads[:, layout.UNIT_STDERR :] *= math.sqrt(unit)
            for row in (layout.RESIDUAL_NORM, layout.SIGMA, layout.EXPLAINED_NORM, layout.ROUNDING):
                out.solutions.values[:, row, out.places] /= math.sqrt(unit)

    def _fit(
        self,
        block: Block,
        out: Destination,
        threads: int | None,
        discounted: tuple[Block, Discounts, np.ndarray] | None = None,
    ) -> None:
        line, k, rows, m = self._timeline, block.schema.k, block.rows, len(out.places)
        squared, discounts, totals = discounted or (None, None, _NO_TOTALS)
        firsts, epochs = (
            (discounts.firsts, discounts.epochs) if discounts else (line.firsts, _NO_EPOCHS)
        )
        band = math.ceil(m / math.ceil(m / tuning.ROLLING_TARGETS))
        step = tuning.rolling_step(line.longest, k, k + band, not line.slides)
        slots = (line.longest // step + 2) * line.slides
        settings = line.longest, step, slots, *self._least, firsts, epochs
        # Each task sums the rows before its first window anew, so a long reach allows few tasks.
        sample = np.arange(0, rows, 64)
        reach = int((sample - firsts[sample]).max()) + 64 if discounts else line.longest
        bands, each = range(0, m, band), tuning.window_nanoseconds(k, band) * (1 + bool(discounts))
        count = member_task_count(rows * each * len(bands)) / len(bands)
        length = math.ceil(rows / max(1, min(count, 16 * rows // reach)) / (W * step)) * W * step

        def task(start_and_target: tuple[int, int]) -> None:
            start, target = start_and_target
            runs, scratch = np.empty(window_runs.RUNS_WORDS), np.empty(discount_words(k))
            window_runs.describe_runs(runs, *settings)
            own = out._replace(places=out.places[target : target + band])
            narrow = block.with_targets(range(target, target + len(own.places)))
            sums = _ThreadSums(self._order.of_block(narrow), runs, 1)
            second = _ThreadSums(self._order.of_block(squared), runs, 2) if squared else sums
            solver = own.solver(stacked=True, writes_heads=target == 0)
            bounds = line.bounds[np.searchsorted(line.bounds, start, "right") - 1 :]
            stop = min(start + length, rows)
            fit_windows(
                runs, sums.memory, second.memory, totals, scratch, solver, bounds, start, stop
            )

        tasks = [*product(range(0, rows, length), bands)]
        run_each(task, tasks, threads, length * each > tuning.SLOW_NANOSECONDS)

    def members_of_rows(self, rows: int, lag: int) -> np.ndarray:
        lag, bounds, order = min(lag, rows), self._timeline.bounds, self._order
        earlier = np.arange(-lag, rows - lag)
        if lag:
            earlier[earlier < np.repeat(bounds[:-1], np.diff(bounds))] = -1
        return order.unsorted(
            np.where(earlier < 0, -1, order.order[earlier]) if len(order.order) else earlier
        )

    def _span(self, member: int) -> tuple[int, int]:
        """Of a member's rows, in group order."""
        order = self._order.order
        last = int(np.argmax(order == member)) if len(order) else member
        return self._timeline.first(last), last + 1

    def _discounted(self, block: Block, member: int, target: int) -> tuple[Block, np.ndarray]:
        """A member's rows with their own weights, and their discounts."""
        span = self._span(member)
        rows, ages = block.gathered(self._order.rows(*span), target), self._timeline.ages(*span)
        used = used_rows(rows)
        ages -= max(ages[used].min(initial=np.inf) - _LONGEST_LAPSE, 0) if used.any() else 0
        return rows, np.exp2(-ages, out=np.zeros(len(ages)), where=used)

    def member_block(self, block: Block, member: int, target: int) -> Block:
        if not self._timeline.halflife:
            return block.gathered(self._order.rows(*self._span(member)), target)
        return _weighed(*self._discounted(block, member, target))

    def member_estimator(self, block: Block, member: int, target: int) -> Estimator:
        if not self._timeline.halflife:
            return super().member_estimator(block, member, target)
        rows, discounts = self._discounted(block, member, target)
        squared = _newest_first(_weighed(rows, discounts**2).with_targets([]), discounts)
        count, total = int(used_rows(rows).sum()), discounts.sum()
        return Discounted(squared, Counts(count, count, 0, total**2 / np.sum(discounts**2), total))


def _newest_first(block: Block, discounts: np.ndarray) -> State:
    """The State about the last used row, summed a few half-lives at a time.

    Summed at once, a column that has long been constant would lose what the old rows give it.
    """
    used = np.flatnonzero(discounts)
    stages = np.frexp(discounts[used])[1] // 8
    ends = [used[0], *used[1:][np.diff(stages) > 0], used[-1], used[-1] + 1]
    parts = [block.cut(*each) for each in pairwise(map(int, ends))]
    return reduce(
        operator.add, (state_of(COMPENSATED, True, part) for part in parts[::-1] if part.rows)
    )


def _weighed(block: Block, factors: np.ndarray) -> Block:
    return block.with_weights(factors * block.weight_values() if block.weighted else factors)


def _discounted_weights(block: Block, discounts: np.ndarray) -> tuple[np.ndarray, float]:
    """And the unit that they are in, which leaves room for the discounts' squares."""
    if not block.weighted:
        return discounts, 1.0
    weights = np.where(discounts > 0, block.weight_values(), 0.0)
    unit = 2.0**-200 if weights.max() > 2.0**800 else 1.0
    return weights * unit * discounts, unit
