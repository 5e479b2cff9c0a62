"""Finding the effects of every column, to the accuracy that the fit needs of each."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._errors import ConvergenceError, DataChangedError, InputError
from ..._progress import Progress
from ..._wording import listing
from ..data.state import State
from ..linalg.factorisation import Factorisation
from ..passes.first_pass import state_of_source
from ..passes.source import Execution, PreparedSource, Source
from .absorption import Absorption
from .cell_graph import CellGraph
from .census import Census, take_census
from .connections import Connections
from .level_solver import Goal, LevelSolver
from .level_table import LevelTable

#: The errors of all the rows together stay below this share of one residual's spread.
_RESIDUAL_ERROR = 1e-7
#: The same for the part of a column that the earlier ones leave, as a share of its norm.
_COLUMN_ERROR = 2.0**-27
#: The first solve does not know how far the columns cancel, and allows for this much.
_FIRST_MARGIN = 8.0
#: What summing by level may cost of a column's spread, and storing the effects of its norm.
_SUMMING_ERROR, _STORING_ERROR = 2.0**-44, 2.0**-52
#: No error matters below these shares of the columns' norms, less their effects and with them.
_NEGLIGIBLE_WITHIN, _NEGLIGIBLE = 2.0**-48, 2.0**-66
_MOST_ROUNDS = 6


class Absorbed(NamedTuple):
    """The States of the used rows, as they are and less their effects."""

    absorption: Absorption
    raw: State
    within: State


def absorb(
    source: Source,
    names: Sequence[str],
    method: int,
    drops: bool,
    drops_singletons: bool,
    execution: Execution,
) -> Absorbed | State | None:
    """The source's blocks have `effects`.

    If it has no usable row, the result is only its State, or None if it has no row at all.
    """
    given, census = take_census(source, names, drops, execution)
    if given is None or census is None:
        return given
    raw: Any = given
    if drops_singletons and (kept := census.without_singletons()) is not None:
        if not kept[:-1].any():
            raise _only_singletons(names, given.nobs)
        raw, census = take_census(source, names, True, execution, (census.numbers, kept))
        if census is None:
            raise _changed()
    _check_range(raw)
    graph = CellGraph.of(census.numbers, census.largest_first(), census.cells)
    graph = graph.merged() if len(graph.others) and graph.has_many_repeats() else graph
    census = census._replace(cells=[])
    levels = [int(np.count_nonzero(census.counts[span])) for span in census.numbers.spans]
    connections = Connections.of(graph, levels)
    solver = LevelSolver(census, graph, connections.needed(graph.order))
    weights = np.append(census.sizes[:-1, 1], 0.0)
    finish = partial(
        Absorption,
        tuple(names),
        census.numbers,
        weights,
        connections,
        singletons=given.nobs - raw.nobs,
        signatures=census.signatures(),
    )
    progress = Progress(execution.progress, None, " iterations")
    try:
        absorption, within = _refined(
            source, solver, census, raw, finish, method, execution, progress
        )
    finally:
        progress.close()
    return Absorbed(absorption, raw, within.left_of(raw, given.dropped))


def _refined(
    source: Source,
    solver: LevelSolver,
    census: Census,
    raw: State,
    finish: Any,
    method: int,
    execution: Execution,
    progress: Progress,
) -> tuple[Absorption, State]:
    """Each round solves for what the rounds before it have left in the rows."""
    summed, numbers = raw, census.numbers
    tables: list[LevelTable] = []
    tolerance = np.full(census.sums.columns, np.inf)
    share = _RESIDUAL_ERROR / math.sqrt(raw.nobs) / _FIRST_MARGIN
    for _ in range(_MOST_ROUNDS):
        goal = Goal(summed.norms(census.origin), tolerance, share)
        found, errors = solver.solve(census, goal, execution.threads, partial(progress.advance, 1))
        for strip in found.strips():
            strip.values[-1] = np.nan
        if len(tables) == 2:
            found.words[:] += tables.pop().words
        tables.append(found)
        absorption = finish(tables[0], tables[1] if len(tables) == 2 else None)
        within = state_of_source(PreparedSource(source, absorption.within), method, True, execution)
        if within is None or within.nobs != raw.nobs:
            raise _changed()
        # Once a round takes little away, its rounding is no more than that of the rows themselves.
        is_settled = summed.norms() <= 2 * within.norms()
        errors += (_SUMMING_ERROR * goal.norm + _STORING_ERROR * summed.norms()) * ~is_settled
        excess = _excess(within.left_of(raw, 0), raw, errors)
        if (excess <= 1).all():
            return absorption, within
        tolerance = errors / np.where(excess > 1, excess * _FIRST_MARGIN, 1.0)
        rest = PreparedSource(source, absorption.within)
        summed, census = _aligned(
            take_census(rest, (), True, execution, lists_cells=False), numbers
        )
    columns = np.array(raw.schema.names + raw.schema.targets, object)[~(excess <= 1)]
    raise ConvergenceError(
        f"The effects of {listing(columns)} did not converge: the levels are too poorly connected. "
        "Absorb fewer effects, or give a small one dummies with C()."
    )


def _aligned(found: tuple[Any, Any], numbers: Any) -> tuple[State, Census]:
    state, census = found
    if census is None:
        raise _changed()
    places = numbers.find([keys.values for keys in census.numbers.keys])
    aligned = Census.empty(numbers, census.origin)
    aligned.add(census, np.concatenate([*places, [numbers.spare]], dtype=np.int32))
    return state, aligned


def _excess(within: State, raw: State, errors: np.ndarray) -> np.ndarray:
    """By what factor each column's error is too large; at most 1 where it is not.

    An error only lengthens a residual. So a column that is aliased in spite of it is aliased, and
    one that is not must be known well enough to tell that it is real.
    """
    combinations, norms = Factorisation(within, False).residuals()
    p = within.schema.p
    is_target = np.arange(len(norms)) >= p
    allowed = norms * np.where(is_target, _RESIDUAL_ERROR / math.sqrt(raw.nobs), _COLUMN_ERROR)
    negligible = _NEGLIGIBLE_WITHIN * within.norms() + _NEGLIGIBLE * raw.norms()
    allowed = np.maximum(allowed, (combinations * negligible[:p]).sum(axis=1) + negligible)
    with np.errstate(all="ignore"):
        shares = combinations * errors[:p]
        over = np.where(allowed > 0, (shares.sum(axis=1) + errors) / allowed, 0.0)
        over[np.isnan(norms)] = 0.0
        # A column answers for each residual in which its own share is not negligible.
        blame = np.where(shares * (p + 1) > allowed[:, None], over[:, None], 0.0)
    return np.maximum(over, np.append(blame.max(axis=0), np.zeros(len(over) - p)))


def _check_range(raw: State) -> None:
    with np.errstate(all="ignore"):
        sizes = raw.norms()
        sums = sizes[sizes > 0] * raw.root_total_weight
    if not np.all((sums > 1e-280) & (sums < 1e300)) or not 1e-140 < raw.root_total_weight < 1e140:
        raise InputError(
            "With absorbed effects, the weighted sums of the columns must lie between 1e-280 and "
            "1e300. Rescale the weights or the columns."
        )


def _only_singletons(names: Sequence[str], rows: int) -> InputError:
    return InputError(
        f"No rows are left to fit: each of the {rows:,} is a singleton, alone in a level of "
        f"{listing(names)}, so the effects explain it whole. Absorb coarser effects."
    )


def _changed() -> DataChangedError:
    return DataChangedError("The data changed between the passes of the fit. Fit it again.")
