"""Partitions: the ways to divide one Block's data among many fits, the *members*."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels, group_rows
from ..._engine.data.schema import Schema
from ..._engine.passes.threads import run_each
from ..._engine.passes.workspace import failure, open_walk
from ..._errors import InputError
from ..._kernels import tuning
from ..._kernels.many.member_fits import fit_members, member_words
from ..._kernels.methods import AUTO
from ..._kernels.rowwise.apply_members import apply_members
from ..._kernels.sums.summer import summer_words
from ..ols import LeastSquares

NO_PROBES = np.zeros((0, 0))


class SolveOptions(NamedTuple):
    """How members are solved. With `probes`, each has its probe in place of its coefficients."""

    intercept: bool
    threads: int | None
    probes: bool = False


class Members(NamedTuple):
    """A row for each member's solution, and the numbers of those that are short of full rank."""

    solutions: np.ndarray
    deficient: np.ndarray

    @classmethod
    def of(
        cls, solutions: np.ndarray, k: int, options: SolveOptions, blank_is_deficient: bool = True
    ) -> "Members":
        """A blank member is one that has no fit at all."""
        solution = LeastSquares(solutions, k, None, options.intercept)
        is_short = solution.rank < k - 1 + options.intercept
        if not blank_is_deficient:
            is_short &= ~np.isnan(solution.residual_norm)
        return cls(solutions, np.flatnonzero(is_short))


class Application(NamedTuple):
    """Solutions to apply to rows.

    probes     one for each solution, if a row may be outside its member's span
    residuals  give those, and not the fitted values
    """

    solutions: np.ndarray
    probes: np.ndarray
    residuals: bool


class Partition(ABC):
    #: What a message calls the members.
    noun: str

    @abstractmethod
    def keys(self, schema: Schema) -> np.ndarray | None:
        """What the user knows the members by; None for their numbers."""

    @abstractmethod
    def solve(self, block: Block, options: SolveOptions) -> Members:
        """Fit every member. The block is readable, and its rows were checked."""

    @abstractmethod
    def apply(
        self, block: Block, application: Application, threads: int | None
    ) -> tuple[np.ndarray, int]:
        """Each row's fitted value or residual, and how many rows were outside their span."""

    def lagged(self, lag: int) -> "Partition":
        """The same members, each applied to the row that comes `lag` after its last."""
        raise InputError("lag is for the windows of fit_rolling. Leave it out here.")


def member_task_count(nanoseconds: float) -> int:
    prompt = int(nanoseconds / tuning.SLOW_NANOSECONDS * 2)
    return max(1, int(tuning.task_count(nanoseconds)), prompt)


def solve_members(
    block: Block, by_target: bool, bounds: np.ndarray, options: SolveOptions, out: np.ndarray
) -> None:
    """Member i has rows bounds[i]..bounds[i + 1]; or, `by_target`, all the rows and target i."""
    k = block.schema.k
    walk = open_walk(block, True, summer_words(k, k + 1, AUTO), targets=1)
    memory, settings = np.empty(member_words(k)), (options.intercept, options.probes)
    status = fit_members(walk, block.column_groups, by_target, bounds, *settings, memory, out)
    if status:
        raise failure(status, walk, block, True)


def apply_part(block: Block, application: Application, of_row: np.ndarray, out: np.ndarray) -> int:
    walk = open_walk(block, drops=True)
    solutions, probes, residuals = application
    return apply_members(walk, solutions, probes, of_row, residuals, out)


def apply_by_row(
    block: Block, application: Application, of_row: np.ndarray, threads: int | None
) -> tuple[np.ndarray, int]:
    out = np.empty(block.rows)

    def task(bounds: tuple[int, int]) -> int:
        rows = slice(*bounds)
        return apply_part(block.cut(*bounds), application, of_row[rows], out[rows])

    return out, sum(run_each(task, block.part_bounds(tuning.GATHER_EFFORT), threads))


def in_group_order(block: Block, labels: Labels | None) -> tuple[Block, np.ndarray]:
    """The rows, those with no label first, and where each group begins among them."""
    if labels is None:
        return block, np.array([0, block.rows])
    order, bounds = group_rows(labels)
    is_sorted = not (labels.codes[1:] < labels.codes[:-1]).any()
    return block if is_sorted else block.reordered(order), bounds
