"""Partitions: the ways to divide one Block's data among many fits, the *members*."""

from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels, group_rows
from ..._engine.passes.row_checks import targets_by_class
from ..._engine.passes.source import Execution
from ..._engine.passes.threads import run_each
from ..._engine.passes.workspace import failure, open_walk
from ..._errors import InputError
from ..._kernels import tuning
from ..._kernels.layout.state_layout import state_size
from ..._kernels.many.member_sums import fit_members
from ..._kernels.methods import AUTO
from ..._kernels.sums.summer import summer_words
from ..estimate import Estimator
from ..ols import least_squares
from .solutions import Destination, Solutions


class SolveOptions(NamedTuple):
    """With `has_bases`, each member keeps what gives its rows' coordinates."""

    intercept: bool
    execution: Execution
    has_bases: bool = False


class Partition(ABC):
    #: What a message calls the members.
    noun: str

    @abstractmethod
    def solve(self, block: Block, classes: np.ndarray, options: SolveOptions) -> Solutions:
        """Fit every member. The block's rows were checked, and its targets put in classes."""

    @abstractmethod
    def members_of_rows(self, rows: int, lag: int) -> np.ndarray:
        """The member that applies to each row, or -1. With a lag, it ends that many rows before."""

    @abstractmethod
    def member_block(self, block: Block, member: int, target: int) -> Block:
        """A copy of one member's rows."""

    def member_estimator(self, block: Block, member: int, target: int) -> Estimator:
        """For the State of those rows."""
        return least_squares

    def deficient(self, solutions: Solutions) -> np.ndarray:
        """For each member, whether it deserves a warning."""
        return solutions.lacks_rank(counts_blank=True)


class RowPartition(Partition):
    """Its members differ in their rows, and each has all the targets."""

    @abstractmethod
    def new_solutions(
        self, block: Block, classes: np.ndarray, options: SolveOptions
    ) -> Solutions: ...

    @abstractmethod
    def solve_class(self, block: Block, out: Destination, threads: int | None) -> None:
        """The block is readable, and has only the targets of one class."""

    def solve(self, block: Block, classes: np.ndarray, options: SolveOptions) -> Solutions:
        solutions, threads = self.new_solutions(block, classes, options), options.execution.threads
        block, by_class = block.readable(), targets_by_class(classes)

        def task(threads: int | None, places: np.ndarray) -> None:
            self.solve_class(block.with_targets(places), Destination(solutions, places), threads)

        if len(by_class) >= tuning.CLASSES_FOR_THREADS and block.rows <= tuning.SHORT_CLASS_ROWS:
            run_each(partial(task, 1), by_class, threads)
        else:
            for places in by_class:
                task(threads, places)
        return solutions


def refuse_lag(lag: int) -> None:
    if lag:
        raise InputError("lag is for the windows of fit_rolling. Leave it out here.")


def member_task_count(nanoseconds: float) -> int:
    prompt = int(nanoseconds / tuning.SLOW_NANOSECONDS * 2)
    return max(1, int(2 * tuning.task_count(nanoseconds)), prompt)


def solve_members(
    block: Block, by_target: bool, bounds: np.ndarray, members: np.ndarray, out: Destination
) -> None:
    """members[i] has rows bounds[i]..bounds[i + 1]; or, `by_target`, all the rows and target i."""
    k, m = block.schema.k, len(out.places)
    walk = open_walk(block, True, summer_words(k, k + m, AUTO), targets=m)
    memory = out.solver(), np.empty(state_size(k, k + m))
    if status := fit_members(walk, block.column_groups, by_target, bounds, members, *memory):
        raise failure(status, walk, block, True)


class GroupOrder(NamedTuple):
    """The rows by group, those with no label first.

    order   the input rows in that order; empty if they are in it already
    bounds  where each group begins, and where the last ends
    """

    order: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, labels: Labels | None, rows: int) -> "GroupOrder":
        if labels is None:
            return cls(np.zeros(0, np.int64), np.array([0, rows]))
        order, bounds = group_rows(labels)
        codes = labels.codes
        is_sorted = not any((each[1:] < each[:-1]).any() for each in (codes[:1024], codes))
        return cls(order[:0].copy() if is_sorted else order, bounds)

    def of_block(self, block: Block) -> Block:
        return block.reordered(self.order) if len(self.order) else block

    def sorted(self, by_row: np.ndarray) -> np.ndarray:
        return by_row.take(self.order) if len(self.order) else by_row

    def unsorted(self, by_group: np.ndarray) -> np.ndarray:
        if not len(self.order):
            return by_group
        by_row = np.empty_like(by_group)
        by_row[self.order] = by_group
        return by_row

    def rows(self, start: int, stop: int) -> np.ndarray:
        return self.order[start:stop] if len(self.order) else np.arange(start, stop)
