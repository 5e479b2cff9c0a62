"""The solutions of many members, and the Solvers that write them."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._engine.linalg.basis import Basis
from ..._engine.passes.threads import this_thread
from ..._kernels.layout import solution_layout as layout
from ..._kernels.many.member_solves import BASIS_INVERSE, Solver, lay_out_solver
from ..._kernels.tuning import is_worth_stacking
from ..estimate import Counts
from ..ols import SolutionView

_NOTHING = np.zeros(0)


class Discounting(NamedTuple):
    """For each member, in one class. The norms are in units that keep them from underflowing.

    effective, discounts  as in Counts
    levels                the half-lives by which those units lag behind the member's last row
    """

    effective: np.ndarray
    discounts: np.ndarray
    levels: np.ndarray


class Solutions(SolutionView):
    """Leading axes are members, and then targets unless y was flat. Solvers fill it in.

    classes  each target's: those of a class share their rows, and so their heads
    values   members x rows x targets: the rows by target of each solution
    heads    classes x members x the cells before those rows
    probes   classes x members x k; zeros, whose pages are not touched, for a member of full rank
    bases    classes x members x rows x k, if they are wanted
    """

    def __init__(
        self,
        members: int,
        k: int,
        classes: np.ndarray,
        intercept: bool,
        is_flat: bool,
        has_bases: bool = False,
    ) -> None:
        self.k, self.classes, self.intercept, self.is_flat = k, classes, intercept, is_flat
        self._shape, each = (members, layout.COEF + k, len(classes)), (classes.max() + 1, members)
        self.memory = np.empty(math.prod(self._shape) + 8)  # a vector may overrun
        self.memory[-8:] = 0.0
        self.heads, self.probes = np.empty((*each, layout.UNIT_STDERR + k)), np.zeros((*each, k))
        self.bases = np.empty((*each, (BASIS_INVERSE + k) * has_bases, k))
        self.discounting: dict[int, Discounting] = {}
        self._repeats: np.ndarray | None = None

    @property
    def values(self) -> np.ndarray:
        return self.memory[:-8].reshape(self._shape)

    def by_member(self, by_class: np.ndarray) -> np.ndarray:
        """From classes x members x any, to the leading axes."""
        if self.is_flat:
            return by_class[0]
        members, *rest = by_class.shape[1:]
        if len(by_class) == 1:
            return np.broadcast_to(by_class[0][:, None], (members, len(self.classes), *rest))
        return by_class.swapaxes(0, 1)[:, self.classes]

    def _by_target(self, row: Any) -> np.ndarray:
        return self.values[:, row, 0] if self.is_flat else self.values[:, row]

    def lacks_rank(self, counts_blank: bool) -> np.ndarray:
        """For each member, whether it does for some target. A blank one has no fit at all."""
        is_short = self.heads[..., layout.RANK] < self.k - 1 + self.intercept
        if not counts_blank and is_short.any():
            is_short[is_short] = ~np.isnan(self.heads[..., layout.CENTRED][is_short])
        return np.asarray(is_short.any(axis=0))

    @property
    def counts(self) -> Counts:
        rows = self.by_member(self.heads[..., layout.NOBS])
        if not self.discounting:
            return Counts(
                rows, rows if self._repeats is None else rows + self.by_member(self._repeats)
            )
        return Counts(rows, rows, 0, self._discounts("effective"), self._discounts("discounts"))

    def _discounts(self, name: str) -> np.ndarray:
        found = [getattr(self.discounting[number], name) for number in range(len(self.heads))]
        return self.by_member(np.array(found) if len(found) > 1 else found[0][None])

    @property
    def norm_unit(self) -> np.ndarray | None:
        """What the norms are multiplied by to give those under the discounts as they are."""
        return np.exp2(self._discounts("levels") / -2) if self.discounting else None

    @property
    def rank(self) -> np.ndarray:
        return self.by_member(self.heads[..., layout.RANK])

    @property
    def centred(self) -> np.ndarray:
        return self.by_member(self.heads[..., layout.CENTRED])

    @property
    def coef(self) -> np.ndarray:
        coef = self._by_target(slice(layout.COEF + 1 - self.intercept, None))
        return coef if self.is_flat else coef.swapaxes(1, 2)

    @property
    def unit_stderr(self) -> np.ndarray:
        return self.by_member(self.heads[..., layout.UNIT_STDERR + 1 - self.intercept :])

    @property
    def basis(self) -> Basis:
        raise NotImplementedError("A member has one only as a Fit of its own.")

    def take_repeats(self, repeats: np.ndarray) -> None:
        """Once they are solved. `repeats` is classes x members, each as a State has it."""
        self._repeats = repeats
        self._count_copies(self.counts.copies)

    def take_targets(self, solution: np.ndarray) -> None:
        """Of one target: make the members those of a single fit's solution."""
        head, (m, rows, _) = self.heads.shape[-1], self._shape
        self.heads[0] = solution[:head]
        self.values[..., 0] = solution[head:][: rows * m].reshape(rows, m).T

    def take(self, members: Any, other: "Solutions") -> None:
        """Make these members the other's."""
        self.values[members], self.heads[:, members] = other.values, other.heads
        self.probes[:, members] = other.probes

    def targets_as_members(self) -> "Solutions":
        """Of one member."""
        m = len(self.classes)
        turned = Solutions(m, self.k, np.zeros(1, np.int64), self.intercept, True)
        turned.values[...] = self.values.T
        turned.heads[0], turned.probes[0] = (
            self.heads[self.classes, 0],
            self.probes[self.classes, 0],
        )
        return turned

    def members_as_targets(self) -> "Solutions":
        """Of one target."""
        turned = Solutions(1, self.k, np.arange(self._shape[0]), self.intercept, False)
        turned.values[...] = self.values.T
        turned.heads[:, 0], turned.probes[:, 0] = self.heads[0], self.probes[0]
        return turned


class Destination(NamedTuple):
    """Where some targets of one class go in the Solutions."""

    solutions: Solutions
    places: np.ndarray

    @property
    def number(self) -> int:
        """Of the class."""
        return int(self.solutions.classes[self.places[0]])

    def solver(self, stacked: bool | None = None, writes_heads: bool = True) -> np.ndarray:
        """One for this thread, which must not outlive the Destination."""
        out, k = self.solutions, self.solutions.k
        stacked = is_worth_stacking(k, len(self.places)) if stacked is None else stacked
        shared = [
            each[self.number] if writes_heads else _NOTHING
            for each in (out.heads, out.probes, out.bases)
        ]
        settings = k, stacked, out.intercept, len(out.classes), self.places, *shared, out.memory
        memory = np.empty(Solver.words)
        while (needed := lay_out_solver(memory, *settings, this_thread.cancelled)) > len(memory):
            memory = np.empty(needed)
        return memory
