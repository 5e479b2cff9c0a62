"""Solving a wide State a block of rows at a time, so that Ctrl-C can get between the blocks."""

from collections.abc import Iterator

import numpy as np

from ..._kernels import tuning
from ..._kernels.layout.state_layout import SINGLE, row_length
from ..._kernels.solve.plain_substitution import (
    OTHER_SIDES,
    SIDE_ROWS,
    refine_targets,
    report_solution,
)
from ..._kernels.solve.substitution import substitute
from ..._kernels.solve.wide_elimination import blocked_words, factor_exactly, factor_plainly
from ..data.aligned import empty_words
from ..data.state import State
from ..passes.crews import crew_of


def _blocks(k: int, size: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + size, k)) for start in range(0, k, size))


def solve_plainly(
    state: State, intercept: bool, work: np.ndarray, solution: np.ndarray, crew: np.ndarray
) -> bool:
    """In float64. If that cannot keep the promise, it returns False and leaves nothing of use."""
    scratch = np.empty(blocked_words(state.k))
    for start, stop in _blocks(state.k, tuning.PLAIN_SOLVE_BLOCK):
        if not factor_plainly(state.data, work, intercept, start, stop, scratch, crew):
            return False
    sides = empty_words((state.schema.m + OTHER_SIDES) * SIDE_ROWS * row_length(state.q))
    if not refine_targets(state.data, work, intercept, sides, crew):
        return False
    report_solution(state.data, work, intercept, solution)
    return True


def solve_wide(
    state: State,
    intercept: bool,
    work: np.ndarray,
    solution: np.ndarray,
    threads: int | None,
    exactly: bool,
) -> None:
    k, m = state.k, state.schema.m
    tries_float64 = tuning.is_worth_plain_solve(k, m) and not exactly
    with crew_of(threads if tuning.is_worth_sharing_solve(k, m) else 1) as crew:
        if tries_float64 and solve_plainly(state, intercept, work, solution, crew):
            return
        scratch = np.empty(blocked_words(k))
        for start, stop in _blocks(k, tuning.EXACT_SOLVE_BLOCK):
            factor_exactly(state.data, work, intercept, start, stop, scratch, crew)
    substitute(SINGLE, state.data, work, intercept, solution)
