"""Solving for the effects: the largest is eliminated, and conjugate gradients find the rest."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._kernels import tuning
from ..._kernels.effects.sweep import (
    add_scaled,
    column_dots,
    scale_levels,
    shift_levels,
    sweep,
    sweep_variant,
)
from ..passes.threads import default_threads, run_each, this_thread
from .cell_graph import NOT_GIVEN, CellGraph
from .census import Census
from .connections import Connections
from .level_table import LevelTable, Strip, aligned_zeros
from .preconditioner import SampledFactor

#: As shares of a column's squared norm: no error matters below the first, and below the second
#: the rounding of the sums may leave the system with no solution, so a solve that stalls is done.
_FLOOR, _NOISE = 2.0**-102, 2.0**-82
_STALLED_ITERATIONS = 4
_MOST_ITERATIONS = 2500
#: Two iterations that gain less than this in squared error show a poorly connected graph.
_HEALTHY_GAIN = 30.0
#: An effect with no more levels costs a few iterations at worst, and is not worth a factor.
_FEW_LEVELS = 100


class Goal(NamedTuple):
    """By column: its norm about the census's origin, and the error that its effects may have.

    `tolerance` is in its units. The error must also be below `share` of what the effects leave.
    """

    norm: np.ndarray
    tolerance: np.ndarray
    share: float


class Solved(NamedTuple):
    """The effects of each column, and by column the norms over the rows of two things.

    errors  an estimate; zero for a column that was solved as well as its sums allow
    left    what the effects leave, as a share of the goal's norm, and squared
    """

    table: LevelTable
    errors: np.ndarray
    left: np.ndarray


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values > 0)


class LevelSolver:
    """For one set of cells, and any sums over them. Levels are in the census's numbers."""

    def __init__(self, census: Census, graph: CellGraph, connections: Connections) -> None:
        """An effect that another refines stays zero."""
        needed = connections.needed(graph.order)
        #: The diagonal alone would hide an error across so weak a link until the very end.
        self.has_weak_links = connections.hang_on_light_cells(graph)
        self.graph, self._spans = graph, [census.numbers.spans[each] for each in graph.order]
        first, *others = (census.sizes[span, 1] for span in self._spans)
        self.shares, self._poor = _inverse(first), []
        self.diagonal = np.zeros(graph.other_levels)
        for place, weights in enumerate(others, 1):
            if graph.order[place] in needed:
                self.diagonal[graph.spans[place]] = _inverse(weights)
                if self.has_weak_links or np.count_nonzero(weights) > _FEW_LEVELS:
                    self._poor.append(place)
        self._factors: dict[int, SampledFactor] = {}
        self._lock = threading.Lock()
        count = tuning.sweep_parts(len(graph.others), graph.other_levels)
        cuts = np.searchsorted(graph.starts, np.arange(1, count) * len(graph.others) // count)
        self.parts = list(pairwise([0, *cuts.tolist(), len(first)]))

    def factors(self, threads: int | None) -> dict[int, SampledFactor]:
        """By place in the graph's order. They are made when they are first needed."""
        with self._lock:
            for place in self._poor[len(self._factors) :]:
                self._factors[place] = SampledFactor.of(self.graph, place, threads)
            return self._factors

    def solve(
        self, census: Census, goal: Goal, threads: int | None, tick: Callable[[], None]
    ) -> Solved:
        table = LevelTable.zeros(census.sums.levels, census.sums.columns)
        strips = list(zip(census.sums.strips(), table.strips(), strict=True))
        first, *others = self._spans

        def task(pair: tuple[Strip, Strip]) -> np.ndarray:
            sums, out = pair
            iteration = _Iteration(
                self, sums, goal, -(-(threads or default_threads()) // len(strips))
            )
            right = np.concatenate([sums.values[:0], *(sums.values[span] for span in others)])
            found = iteration.run(sums.values[first], right, out.values[first], tick)
            shift_levels(out.variant, out.own(census.origin), out.values[first])
            for span, own in zip(others, self.graph.spans[1:], strict=True):
                out.values[span] = iteration.v[own]
            return found[:, : sums.columns.stop - sums.columns.start]

        is_slow = len(self.graph.others) > tuning.SLOW_CELLS
        return Solved(table, *np.hstack(run_each(task, strips, threads, is_slow)))


class _Iteration:
    """Conjugate gradients on one strip. Each column stops for itself, at its own goal."""

    def __init__(self, solver: LevelSolver, strip: Strip, goal: Goal, threads: int) -> None:
        self._solver, self._variant, self._threads = solver, strip.variant, threads
        shape = solver.graph.other_levels, strip.values.shape[1]
        self.v, self._r, self._z, self._p = (aligned_zeros(*shape) for _ in range(4))
        self._products = [aligned_zeros(*shape) for _ in solver.parts]
        self._factors: list[tuple[slice, SampledFactor, np.ndarray]] = []
        # Squares are taken in these units, in which none overflows.
        self._units = _inverse(strip.own(goal.norm))
        self._tolerance = strip.own(np.minimum(goal.tolerance, goal.norm)) * self._units
        self._share = goal.share

    def _dots(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        out = np.empty(len(self._units))
        column_dots(self._variant, a, b, self._units, out)
        return out

    def _sweep(
        self, v: np.ndarray, sums: np.ndarray = NOT_GIVEN, means: np.ndarray = NOT_GIVEN
    ) -> np.ndarray:
        graph, shares = self._solver.graph, self._solver.shares
        count = graph.others.shape[1]
        variant = sweep_variant(self._variant, count, len(graph.weights) > 0)

        def task(number: int) -> None:
            first, last = self._solver.parts[number]
            cells = graph.starts[first : last + 1], graph.others, count, graph.weights
            own = shares[first:], v, sums[first:last], means[first:last]
            sweep(variant, *cells, *own, self._products[number])

        total, *rest = self._products
        run_each(task, range(len(self._products)), self._threads)
        for more in rest:
            total += more
        return total

    def _precondition(self) -> np.ndarray:
        """Returns r'z, which is about the squared error."""
        scale_levels(self._variant, self._r, self._solver.diagonal, self._z)
        for span, factor, scratch in self._factors:
            factor.solve(self._variant, self._r[span], scratch, self._z[span])
        return self._dots(self._r, self._z)

    def _take_factors(self) -> None:
        for place, factor in self._solver.factors(self._threads).items():
            scratch = aligned_zeros(len(factor.inverse_pivots), len(self._units))
            self._factors.append((self._solver.graph.spans[place], factor, scratch))

    def run(
        self, sums: np.ndarray, right: np.ndarray, means: np.ndarray, tick: Callable[[], None]
    ) -> np.ndarray:
        """From the sums by group and by other level, find `means` and `v`.

        Returns the `errors` and `left` of a Solved, as two rows.
        """
        variant, r, p, errors = self._variant, self._r, self._p, np.zeros(len(self._units))
        if not self._solver.diagonal.any():
            scale_levels(variant, sums, self._solver.shares, means)
            return np.array([errors, 1 - self._dots(sums, means)])
        np.subtract(right, self._sweep(self.v, sums, means), out=r)
        left = 1 - self._dots(sums, means)  # of each column's squared norm
        # The longest step bounds the inverse of the least eigenvalue that has been met.
        longest, before, history = np.ones(len(left)), np.zeros(len(left)), [np.inf] * 2
        going, may_factor = self._units > 0, not self._solver.has_weak_links
        if self._solver.has_weak_links:
            self._take_factors()
        least, stalled = np.full(len(left), np.inf), np.zeros(len(left))
        for _ in range(_MOST_ITERATIONS):
            if this_thread.cancelled[0]:
                raise CancelledError
            rho = self._precondition()
            stalled, least = np.where(rho < least, 0, stalled + 1), np.minimum(rho, least)
            is_spent = (rho < _FLOOR) | ((least < _NOISE) & (stalled >= _STALLED_ITERATIONS))
            errors = np.where(going, np.sqrt(np.abs(rho) * longest) * ~is_spent, errors)
            aim = np.minimum(self._tolerance, self._share * np.sqrt(np.abs(left)))
            going &= errors > aim
            if not going.any():
                break
            history.append(float(rho[going].max()))
            if may_factor and history[-1] * _HEALTHY_GAIN > history[-3]:
                may_factor = False
                self._take_factors()
                if self._factors:
                    longest[:], before[:], least[:], rho = 1.0, 0.0, np.inf, self._precondition()
            add_scaled(variant, self._z, rho * _inverse(before) * going, p, p)
            product = self._sweep(p)
            step = rho * _inverse(self._dots(p, product)) * going
            add_scaled(variant, self.v, step, p, self.v)
            add_scaled(variant, r, -step, product, r)
            left, longest, before = left - step * rho, np.maximum(longest, step), rho
            tick()
        self._sweep(self.v, sums, means)
        return np.array([errors * _inverse(self._units), left])
