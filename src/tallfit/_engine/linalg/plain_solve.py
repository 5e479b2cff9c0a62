"""Solving a wide State in float64, where that keeps the promise."""

import numpy as np

from ..._kernels.layout.state_layout import SINGLE, row_length
from ..._kernels.solve.elimination import factor
from ..._kernels.solve.plain_elimination import plain_scratch_words, settle_rows, subtract_rows
from ..._kernels.solve.plain_substitution import refine_targets
from ..._kernels.solve.substitution import report_solution
from ..._kernels.tuning import PLAIN_SOLVE_BLOCK
from ..data.state import State


def solve_plainly(state: State, work: np.ndarray, solution: np.ndarray) -> bool:
    """With an intercept. If it returns False, `work` and `solution` hold nothing of use."""
    scratch = np.empty(max(plain_scratch_words(state.k), 4 * row_length(state.q)))
    factor(SINGLE, state.data, work, True, 0, 0)
    for start in range(0, state.k, PLAIN_SOLVE_BLOCK):
        stop = min(start + PLAIN_SOLVE_BLOCK, state.k)
        subtract_rows(state.data, work, 0, start, start, stop, scratch)
        if not settle_rows(state.data, work, start, stop, scratch):
            return False
    if not refine_targets(state.data, work, scratch):
        return False
    report_solution(state.data, work, solution)
    return True
