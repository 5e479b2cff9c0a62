"""Finding the effects of every column, to the accuracy that the fit needs of each."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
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
from .exact_sums import exact_sums
from .level_solver import Goal, LevelSolver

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
#: The sums by level foretell the squared norm of what is left, to well within this share of it all.
_FORETOLD = 1e-8


class Findings(NamedTuple):
    """The State of the used rows. Unless there are none: their effects, and what is left."""

    raw: State
    absorption: Absorption | None = None
    within: State | None = None


def absorb(
    source: Source,
    names: Sequence[str],
    method: int,
    drops: bool,
    drops_singletons: bool,
    execution: Execution,
) -> Findings | None:
    """The source's blocks have `effects`. None if it has no rows at all."""
    given, census = take_census(source, names, drops, execution)
    if given is None or census is None:
        return None if given is None else Findings(given)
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
    connections, weights = Connections.of(graph, levels), np.append(census.sizes[:-1, 1], 0.0)
    unsolved = Absorption(tuple(names), census.numbers, weights, connections, given.nobs - raw.nobs)
    rounds = _Rounds(source, LevelSolver(census, graph, connections), raw, method, execution)
    with closing(Progress(execution.progress, None, " iterations")) as progress:
        absorption, within = rounds.run(unsolved, census, partial(progress.advance, 1))
    return Findings(raw, absorption, within.left_of(raw, given))


class _Rounds(NamedTuple):
    """Each round solves for what the rounds before it have left in the rows."""

    source: Source
    solver: LevelSolver
    raw: State
    method: int
    execution: Execution

    def _residual_share(self, level_weights: np.ndarray) -> float:
        """Of the residuals' norm: an error that could all lie in the lightest cell."""
        weights = self.solver.graph.weights
        weights = weights if len(weights) else level_weights[level_weights > 0]
        mean = self.raw.root_total_weight**2 / self.raw.copies
        return _RESIDUAL_ERROR * math.sqrt(min(weights.min() / mean, 1.0) / self.raw.copies)

    def run(
        self, absorption: Absorption, census: Census, tick: Callable[[], None]
    ) -> tuple[Absorption, State]:
        summed, raw, execution = self.raw, self.raw, self.execution
        tolerance, share = (
            np.full(census.sums.columns, np.inf),
            self._residual_share(absorption.weights),
        )
        for _ in range(_MOST_ROUNDS):
            goal = Goal(summed.norms(census.origin), tolerance, share / _FIRST_MARGIN)
            table, errors, left = self.solver.solve(census, goal, execution.threads, tick)
            absorption = absorption.plus(table)
            rest = PreparedSource(self.source, absorption.within)
            within = state_of_source(rest, self.method, True, execution)
            if within is None or within.nobs != raw.nobs:
                raise _changed()
            _check_foretold(within.norms(), left, goal.norm, raw.norms())
            # Once a round takes little away, its rounding is no more than that of the rows.
            is_settled = summed.norms() <= 2 * within.norms()
            errors += (_SUMMING_ERROR * goal.norm + _STORING_ERROR * summed.norms()) * ~is_settled
            excess = _excess(within.left_of(raw, raw), raw, errors, share)
            # Weak links magnify the rounding of the first sums beyond any estimate.
            if (excess <= 1).all() and not (self.solver.has_weak_links and summed is raw):
                return absorption, within
            tolerance = errors / np.where(excess > 1, excess * _FIRST_MARGIN, 1.0)
            tolerance[errors == 0] = np.inf
            if (found := exact_sums(rest, within, absorption.numbers, execution)) is None:
                raise _changed()
            summed, census = within, found
        columns = np.array(raw.schema.names + raw.schema.targets, object)[~(excess <= 1)]
        raise ConvergenceError(
            f"The effects of {listing(columns)} did not converge: the levels are too poorly "
            "connected. Absorb fewer effects, or give a small one dummies with C()."
        )


def _check_foretold(
    norms: np.ndarray, left: np.ndarray, before: np.ndarray, raw: np.ndarray
) -> None:
    """Rows that come back with other labels or values do not lose what was foretold."""
    spread = np.sqrt(np.abs(left)) * before
    allowed = _FORETOLD * before / np.sqrt(np.abs(left) + _FORETOLD) + _SUMMING_ERROR * raw
    if (np.abs(norms - spread) > allowed).any():
        raise _changed()


def _excess(within: State, raw: State, errors: np.ndarray, share: float) -> np.ndarray:
    """By what factor each column's error is too large; at most 1 where it is not.

    An error only lengthens a residual. So a column that is aliased in spite of it is aliased, and
    one that is not must be known well enough to tell that it is real.
    """
    combinations, norms = Factorisation(within, False).residuals()
    p = within.schema.p
    is_target = np.arange(len(norms)) >= p
    allowed = norms * np.where(is_target, share, _COLUMN_ERROR)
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
    return DataChangedError(
        "The rows had other labels or values when the fit read them again. If they are computed "
        "lazily, collect or persist them first."
    )
