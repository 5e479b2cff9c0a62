"""The steps that the entry points for many fits share."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._caller import warn_rank
from .._engine.data.labels import Labels
from .._engine.passes.row_checks import check_rows
from .._errors import InputError
from .._estimators.many.clock import Clock
from .._estimators.many.groups import Groups
from .._estimators.many.keyed_groups import refuse_unlabelled
from .._estimators.many.partition import Partition, SolveOptions
from .._estimators.many.windows import Windows
from .._input.columns.group_keys import GroupKeys, combined
from .._input.columns.label_columns import as_labels, check_label_count
from .._input.columns.levels import level_list
from .._input.columns.times import as_times, is_duration, length_along
from .._input.design import Design, coefficient_names
from .._input.label_arguments import label_columns
from .._input.options import Options, check_count
from .._input.sources.user_source import UserSource
from .._results.many.fits import Fits
from .._results.many.members import MemberRows, Members
from .._wording import listing
from .steps import no_rows


class Reach(NamedTuple):
    """The arguments that say which rows a window has."""

    window: Any
    times: Any
    halflife: Any
    min_rows: Any
    groups: Any


class Problem:
    """The checked rows of one call, which are in memory.

    ready     gives them for the fits, and `kept` for later passes
    flattens  a y of one column gives the results no axis of their own
    """

    def __init__(
        self,
        ready: UserSource,
        kept: UserSource,
        design: Design | None,
        options: Options,
        flattens: bool = False,
    ) -> None:
        self.options, self._kept, self.ready, self.block = options, kept, ready, ready.whole_block()
        if not self.block.rows:
            raise no_rows()
        if flattens and (schema := self.block.schema).m == 1:
            self.block = self.block._replace(schema=schema._replace(flat_target=True))
        self.design = design or Design(self.block.schema)
        self.checked = check_rows(self.block, options.drops, options.execution.threads)

    @property
    def names(self) -> list[str]:
        return coefficient_names(self.design.schema.names, self.options.intercept)

    def _column(self, given: Any, where: str) -> Any:
        if isinstance(given, str):
            return self.ready.label_column(given, where)
        return self.ready.matched(given, where)

    def _labels(self, groups: Any) -> tuple[Labels, GroupKeys]:
        given = label_columns(groups, "groups", self.block.rows)
        if not given:
            raise InputError("groups is empty. Give it a column of labels.")
        columns = [as_labels(self._column(each, "groups"), "groups") for each in given]
        for column in columns:
            check_label_count(len(column.codes), "groups", self.block.rows)
        labels, names = combined(columns), [each for each in given if isinstance(each, str)]
        refuse_unlabelled(self.block, labels.codes, self.checked.classes)
        return labels, GroupKeys(
            labels.levels, len(given), tuple(names) * (len(names) == len(given))
        )

    def members(self, partition: Partition, keys: GroupKeys | None, names: list[str]) -> Members:
        options = SolveOptions(self.options.intercept, self.options.execution)
        solutions = partition.solve(self.block, self.checked.classes, options)
        rows = MemberRows(self._kept, self.checked.tally, partition, self.block.weighted)
        return Members(solutions, names, self.design, self.options, partition.noun, keys, rows)

    def groups(self, groups: Any) -> Members:
        if groups is None:
            raise InputError("groups is None. Give a label for each row, or make a single fit.")
        labels, keys = self._labels(groups)
        if not len(labels.levels):
            raise only_null_labels()
        return self.members(Groups(labels), keys, self.names)

    def _clock(self, reach: Reach) -> Clock:
        window, times, halflife = reach[:3]
        times = times if times is None else as_times(self._column(times, "times"), self.block.rows)
        if halflife is not None:
            halflife = float(length_along(times, halflife, "halflife"))
        if window is not None and times is None and not is_duration(window):
            window = check_count(window, "window", 1)
        elif window is not None:
            length = length_along(times, window, "window")
            window = (
                float(length) if times and times.values.dtype.kind == "f" else math.ceil(length)
            )
        return Clock(times and times.values, window, halflife)

    def windows(self, reach: Reach) -> Members:
        clock, names, min_rows = self._clock(reach), self.names, reach.min_rows
        least = len(names) + 1 if min_rows is None else check_count(min_rows, "min_rows", 1)
        counted = int(clock.window) if clock.window and clock.times is None else 0
        if counted and least > counted:
            needed = (
                f"min_rows is {least}"
                if min_rows
                else f"{least - 1} coefficients need {least} rows"
            )
            raise InputError(
                f"window is {counted} rows and {needed}, so every fit would be NaN. "
                "Widen window, or lower min_rows."
            )
        labels = None if reach.groups is None else self._labels(reach.groups)[0]
        span = counted if counted and not min_rows else 1
        return self.members(Windows(self.block.rows, labels, clock, least, span), None, names)


def only_null_labels() -> InputError:
    return InputError("groups has only null labels, so there is nothing to fit. Check it.")


def deficient(members: Members) -> np.ndarray:
    """The numbers of the members that deserve a warning."""
    partition = members.require_rows().partition
    solutions = members.solutions
    return np.flatnonzero(
        partition.deficient(solutions) if partition else solutions.lacks_rank(True)
    )


def checked_fits(members: Members) -> Fits:
    fits = Fits(members)
    if len(short := deficient(members)):
        some = level_list(members.keys.values[short[:5]]) if members.keys else short[:5].tolist()
        warn_rank(
            f"{len(short)} of {len(fits)} {members.noun} have too few rows or dependent columns, "
            f"such as {listing(some)}. Their undefined values are NaN; see .aliased and .nobs."
        )
    return fits
