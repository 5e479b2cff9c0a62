"""The variables of a formula, once learnt: numbers, or factors with their levels."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._engine.data.column_groups import ColumnGroup, Deferred, read_all, width_of
from ..._engine.data.labels import Labels, crossed
from ..._errors import FormulaError
from ..._wording import listing
from ..columns.levels import level_list
from ..columns.loose_labels import column_labels, loose_labels, occurring
from ..columns.tables import Table, as_columns
from ..sources.batches import UnseenValueError
from .evaluate.expression import Expression
from .library import Contrasts, code_factor

#: Stand for a place in a factor's levels.
NULL, UNUSED = -1, -2


@dataclass(frozen=True, eq=False)
class Variable:
    """One operand of a formula's terms: a column, or an expression over columns.

    name          begins the names of its coefficients
    spelling      is how to write it in a formula
    carries_over  no fitted row's value depended on the other rows, so new rows can have one
    """

    name: str
    spelling: str
    expression: Expression
    carries_over: bool

    def columns(self) -> list[str]:
        return list(self.expression.columns.values())

    @property
    def spans_constant(self) -> bool:
        return self.expression.spans_constant


@dataclass(frozen=True, eq=False)
class Numbers(Variable):
    """One column for each suffix. `precision` is what they keep of the inputs' rounding."""

    suffixes: tuple[str, ...]
    precision: float

    def _check_width(self, width: int) -> None:
        if width != len(self.suffixes):
            raise FormulaError(
                f"{self.name} gave {len(self.suffixes)} columns at first, and now gives {width}."
            )

    def column_group(self, table: Table) -> ColumnGroup:
        if (column := self.expression.column) is not None:
            if self.suffixes == ("",):
                return table.numbers(column)
            self._check_width(width_of(group := table.matrix(column)))
            return group
        read, width = self.expression.reader(table), len(self.suffixes)

        def make(start: int, stop: int) -> list[np.ndarray]:
            value = read(start, stop)
            value = np.broadcast_to(value, stop - start) if np.isscalar(value) else value
            columns = as_columns(value, self.name)
            self._check_width(columns.width)
            return read_all(columns.column_groups, 0, stop - start)

        return Deferred(width, make, 8 * width, self.precision)


def _loose_labels_of(expression: Expression, table: Table) -> Labels:
    if expression.column is not None:
        return column_labels(table, expression.column)
    return loose_labels(expression.reader(table)(0, table.rows), expression.text)


def labels_of(expression: Expression, table: Table) -> Labels:
    """Every level occurs, but they are in no order."""
    return table.remembering(expression, lambda: occurring(_loose_labels_of(expression, table)))


@dataclass(frozen=True, eq=False)
class Factor(Variable):
    """A column for each of its contrasts.

    unused   the levels that occur only in rows that the fit did not use
    omitted  for i(): the levels that have no column, in place of contrasts
    values   for i(): what each column is multiplied by
    """

    levels: tuple[Any, ...]
    contrasts: Any
    unused: tuple[Any, ...] = ()
    omitted: tuple[Any, ...] = ()
    values: Numbers | None = None

    def columns(self) -> list[str]:
        return super().columns() + (self.values.columns() if self.values else [])

    @property
    def spans_constant(self) -> bool:
        return not (self.omitted or self.values)

    def coding(self, reduced: bool) -> Contrasts:
        if self.spans_constant:
            return code_factor(self.name, list(self.levels), self.contrasts, reduced)
        kept = [place for place, level in enumerate(self.levels) if level not in self.omitted]
        return Contrasts([f"{self.name}[{self.levels[place]}]" for place in kept], kept, None)

    def labels(self, table: Table) -> Labels:
        return labels_of(self.expression, table)

    def codes(self, table: Table, fitted_rows: bool) -> tuple[np.ndarray, np.ndarray]:
        """The table's own codes, and for each its place in `levels`, with NULL last."""
        return table.remembering((self, fitted_rows), lambda: self._codes(table, fitted_rows))

    def _codes(self, table: Table, fitted_rows: bool) -> tuple[np.ndarray, np.ndarray]:
        labels = self.labels(table)
        places = {level: place for place, level in enumerate(self.levels)}
        places |= dict.fromkeys(self.unused if fitted_rows else [], UNUSED)
        found = level_list(labels.levels)
        if unseen := [level for level in found if level not in places]:
            raise UnseenValueError(
                f"{self.name} has the level {listing(unseen)}, which the fit has not seen. "
                f"Its levels are {listing(self.levels)}. Leave out those rows; or fit with them, "
                "and list it in any `levels`."
            )
        return labels.codes, np.array([*map(places.get, found), NULL], np.int16)


class AbsorbedEffect(NamedTuple):
    """One effect after the |: a level for each combination of its variables' labels."""

    variables: tuple[Variable, ...]

    @property
    def name(self) -> str:
        return "^".join(each.name for each in self.variables)

    @property
    def spelling(self) -> str:
        return "^".join(each.spelling for each in self.variables)

    def labels(self, table: Table) -> Labels:
        def find() -> Labels:
            return crossed([_loose_labels_of(each.expression, table) for each in self.variables])

        return table.remembering(self, find)
