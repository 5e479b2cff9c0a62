"""Members: many fits' Solutions, with what their columns mean and where their rows are."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.keyed_states import KeyedStates
from ..._engine.data.labels import Labels
from ..._engine.data.schema import Schema
from ..._engine.data.state import State
from ..._engine.data.tally import Tally
from ..._engine.passes.first_pass import state_of_source
from ..._engine.passes.row_map import changed
from ..._engine.passes.source import (
    BlockSource,
    Execution,
    Merge,
    Prepare,
    PreparedSource,
    Source,
    Task,
    as_it_is,
)
from ..._errors import InputError, NoRowsError
from ..._estimators.many.groups import Groups
from ..._estimators.many.keyed_groups import solve_keyed
from ..._estimators.many.partition import Partition, SolveOptions, refuse_lag
from ..._estimators.many.solutions import Solutions
from ..._estimators.many.targets import Targets
from ..._estimators.ols import least_squares
from ..._input.columns.group_keys import GroupKeys
from ..._input.design import Design
from ..._input.options import Options
from ..._input.sources.user_source import UserSource
from ..model import Model

T = TypeVar("T")


class MemberRows(NamedTuple):
    """The rows that were fitted. With no Partition, their keys' columns tell their members."""

    source: UserSource
    tally: Tally
    partition: Partition | None
    is_weighted: bool


class KeptStates(NamedTuple):
    """Of rows that were read in batches. `keys` are the members', as the States have them."""

    states: KeyedStates
    keys: list[Any]


class Members(NamedTuple):
    """What Fits reads. It never changes.

    keys  None where the members go by their numbers
    """

    solutions: Solutions
    names: list[str]
    design: Design
    options: Options
    noun: str
    keys: GroupKeys | None
    rows: MemberRows | None
    kept: KeptStates | None = None

    def require_rows(self) -> MemberRows:
        if self.rows is None:
            raise NoRowsError("This needs the rows, and a pickled Fits has none. Fit them again.")
        return self.rows

    def require_groups(self, what: str) -> GroupKeys:
        if self.keys is None or self.noun != Groups.noun:
            raise InputError(
                f"{what} is for groups, and these are {self.noun}. "
                f"Ask one member's Fit: fits.member(key).{what}(...)."
            )
        return self.keys

    @property
    def key_columns(self) -> list[str]:
        """Those that a later pass must read, as its first labels, to know the rows' members."""
        return list(self.keys.names) if self.keys and self.kept else []

    def numbered(self, source: Source, lag: int = 0) -> Source:
        """Of a source with those labels: the same, with the rows' members as its first."""
        rows, numbers = self.require_rows(), np.arange(len(self.solutions.values))
        if rows.partition is None:
            refuse_lag(lag)
            return PreparedSource(source, partial(by_key, self.require_groups("This"), numbers))
        codes = rows.partition.members_of_rows(rows.tally.rows, lag)
        return PreparedSource(source, partial(by_position, Labels(codes, numbers)))

    def with_bases(self) -> Solutions:
        """They are found again: keeping them would multiply what each member holds."""
        options = SolveOptions(self.options.intercept, self.options.execution, has_bases=True)
        if self.kept:
            return solve_keyed(*self.kept, self.design.schema, options)
        source, tally, partition, _ = self.require_rows()
        if (block := source.whole_block()).rows != tally.rows:
            raise changed()
        assert partition
        return partition.solve(block, self.solutions.classes, options)

    def model(self, member: int, target: int) -> Model:
        """One member, as a fit of one target. Unless its State was kept, its rows are read."""
        solutions, design, options = self.solutions, self.design, self.options._replace(drops=True)
        place = member if solutions.is_flat else (member, target)
        if np.isnan(solutions.residual_norm[place]):
            recent = "recent " * bool(solutions.discounting)
            raise InputError(
                f"That member has no fit: it has too few {recent}rows that are usable, of which "
                f"there are {solutions.counts.rows[place]:.0f} in all. See .rank for the others."
            )
        own = member if self.noun == Targets.noun else target
        design = design.subset([*range(design.schema.p)], [own], True)
        if self.kept:
            state = self.kept.states.state(self.kept.keys[member], target, design.schema)
            return Model(least_squares, state, design, options, None)
        whole, tally, partition, _ = self.require_rows()
        assert partition
        if (block := whole.whole_block()).rows != tally.rows:
            raise changed()
        rows = partition.member_block(block, member, target)
        if rows.schema.p != design.schema.p:  # a scan adds its candidate
            design = Design(rows.schema)
        pick = partial(partition.member_block, member=member, target=target)
        source = _MemberSource(whole, pick, design.schema, rows.rows)
        ready = BlockSource(rows._replace(schema=design.schema))
        state = cast(State, state_of_source(ready, options.method, True, options.execution))
        model = Model(
            partition.member_estimator(block, member, target), state, design, options, source
        )
        if not _agrees(model, solutions, place):
            raise changed()
        return model


def _agrees(model: Model, solutions: Solutions, place: Any) -> bool:
    """A checksum would mean reading every member's rows. Near its rule, either rank is right."""
    own = model.estimate
    if own.counts.rows != solutions.counts.rows[place]:
        return False
    if own.rank != solutions.rank[place]:
        return True
    norms = np.array([own.residual_norm, own.explained_norm])
    stored = np.array([solutions.residual_norm[place], solutions.explained_norm[place]])
    if solutions.discounting:  # whose norms are in units of their own
        stored *= np.hypot(*norms) / (np.hypot(*stored) or 1.0)
    return bool(np.all(np.abs(norms - stored) <= 1e-4 * np.hypot(*norms) + 4 * own.rounding_norm))


def by_position(members: Labels, block: Block) -> Block:
    if block.rows != len(members.codes):
        raise changed()
    return block._replace(labels=(members, *block.labels))


def by_key(keys: GroupKeys, numbers: np.ndarray, block: Block) -> Block:
    members = Labels(keys.find(block.labels[: keys.columns]), numbers)
    return block._replace(labels=(members, *block.labels[keys.columns :]))


@dataclass(frozen=True)
class _MemberSource(UserSource):
    """One member's rows, picked afresh from the user's data on each pass."""

    whole: UserSource
    pick: Callable[[Block], Block]
    schema: Schema
    rows: int = field()  # no default, though a Source has one

    def with_label_columns(self, names: list[str]) -> UserSource:
        return replace(self, whole=self.whole.with_label_columns(names))

    def reduce(
        self, task: Task[T], merge: Merge[T], execution: Execution, prepare: Prepare = as_it_is
    ) -> T | None:
        try:
            block = self.pick(self.whole.whole_block())._replace(schema=self.schema)
        except IndexError:
            raise changed() from None
        return BlockSource(block).reduce(task, merge, execution, prepare)
