"""The variables of a formula: numbers, or factors with their levels."""

import ast
import copy
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ..._engine.block import Block, Deferred, Schema, read_rows
from ..._engine.labels import Labels
from ..._engine.source import Pace
from ..._errors import FormulaError, listing
from ..batches import Batches
from ..blocks import MAX_COLUMNS
from ..labels import as_labels, is_text, object_array, sort_levels
from ..tables import Table, as_columns, suggestion
from . import syntax
from .expression import Expression, Scope, constant

#: A text column with more levels is more likely an identifier, or numbers stored as text.
MAX_TEXT_LEVELS = 1000


class Variable:
    """One operand of a formula's terms: a column, or an expression over columns."""

    def __init__(self, name: str, is_lookup: bool, scope: Scope) -> None:
        self.name = name
        self.column: str | None = None
        self.expression: Expression | None = None
        #: The suffix of each numeric column's name; None for a factor.
        self.suffixes: list[str] | None = [""]
        self.is_explicit, self.contrasts, self.given_levels = False, None, None
        self.levels: list[Any] = []
        #: Levels that occur only in rows that the fit did not use.
        self.unused: list[Any] = []
        tree = ast.Name(scope.column(name)) if is_lookup else syntax.parse_python(name)
        if isinstance(tree, ast.Call) and syntax.called_name(tree) == "C":
            tree = self._read_factor_options(tree, scope)
        expression = Expression(tree, scope, name, keeps_integers=self.is_explicit)
        if not expression.all_columns():
            used = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
            raise FormulaError(
                f"{name} uses no column of the data. "
                f"{suggestion(used[-1] if used else name, scope.columns)}"
            )
        if expression.code in expression.columns:
            self.column = expression.columns[expression.code]
        else:
            self.expression = expression

    def _read_factor_options(self, call: ast.Call, scope: Scope) -> ast.expr:
        options = dict(zip(["data", "contrasts"], call.args, strict=False)) | {
            str(each.arg): each.value for each in call.keywords
        }
        if (
            "data" not in options
            or len(call.args) > 2
            or set(options) - {"data", "contrasts", "levels"}
        ):
            raise FormulaError(
                f"In {self.name}, C takes a column, and then `contrasts` or `levels`."
            )
        self.is_explicit = True
        self.contrasts, self.given_levels = (
            constant(options[key], scope, self.name) if key in options else None
            for key in ("contrasts", "levels")
        )
        return options["data"]

    @property
    def is_factor(self) -> bool:
        return self.suffixes is None

    def columns(self) -> list[str]:
        return list(self.expression.columns.values()) if self.expression else [str(self.column)]

    def learn(self, batches: Batches, pace: Pace) -> None:
        """Find out what kind of variable this is, and fix its transforms."""
        if self.expression is None:
            is_factor = self.is_explicit or any(
                is_text(sample.column(str(self.column)))
                for sample in batches.samples
                if self.column in sample.names  # else the pass itself names the batch
            )
            self.suffixes = None if is_factor else [""]
            return
        self.expression.learn(batches, pace)
        self.expression.check_context(batches)
        sample = batches.samples[0]
        value = self.expression.reader(sample)(0, min(sample.rows, 1000))
        if isinstance(value, Mapping) or hasattr(value, "columns"):
            self.suffixes = [f"[{key}]" for key in value]
        elif np.ndim(value) == 2:
            self.suffixes = [f"[{j}]" for j in range(np.shape(value)[1])]
        elif self.is_explicit or is_text(value):
            self.suffixes = None

    def numbers(self, table: Table) -> Any:
        """An array or a Deferred."""
        if self.expression is None:
            return table.numbers(str(self.column))
        read_value, width = self.expression.reader(table), len(self.suffixes or [])

        def read(start: int, stop: int) -> list[np.ndarray]:
            value = read_value(start, stop)
            value = np.broadcast_to(value, stop - start) if np.isscalar(value) else value
            columns = as_columns(value, self.name)
            if columns.width != width:
                raise FormulaError(
                    f"{self.name} gave {width} columns at first, and now gives {columns.width}."
                )
            return [array for each in columns.arrays for array in read_rows(each, 0, stop - start)]

        return Deferred(width, read, 8 * width)

    def labels(self, table: Table) -> Labels:
        if self.name not in table.remembered:
            values = (
                self.expression.reader(table)(0, table.rows)
                if self.expression
                else table.column(str(self.column))
            )
            table.remembered[self.name] = as_labels(values, self.name)
        return table.remembered[self.name]

    def codes(self, table: Table, fitted_rows: bool) -> tuple[np.ndarray, np.ndarray]:
        """The table's own codes, and for each its place in `levels`, with -1 for null last."""
        labels = self.labels(table)
        places = {level: place for place, level in enumerate(self.levels)}
        places |= dict.fromkeys(self.unused if fitted_rows else [], 0)
        found = level_list(labels.levels)
        unseen = [level for level in found if level not in places]
        if unseen:
            raise FormulaError(
                f"{self.name} has the level {listing(unseen)}, which the fit has not seen. "
                f"Its levels are {listing(self.levels)}. Leave out those rows, or fit with them."
            )
        return labels.codes, np.array([*map(places.get, found), -1], np.int16)

    def set_levels(self, found: "FoundLevels") -> None:
        declared = found.declared if self.given_levels is None else list(self.given_levels)
        extra = [
            level for level in found.levels if declared is not None and level not in set(declared)
        ]
        if extra and self.given_levels is not None:
            raise FormulaError(
                f"{self.name} has {listing(extra)} in the data but not in `levels`. "
                "Add them, or filter the rows."
            )
        levels = object_array(found.levels.values())
        self.levels = list(levels[sort_levels(levels, None if extra else declared)])


def level_list(levels: np.ndarray) -> list[Any]:
    """Levels as Python values, which compare equal across dtypes and libraries."""
    if levels.dtype.kind == "M":
        moments = levels.astype("M8[us]").tolist()
        return [
            moment.date() if moment.time() == moment.min.time() else moment for moment in moments
        ]
    if levels.dtype.kind == "m":
        return levels.astype("m8[us]").tolist()
    return [level.item() if isinstance(level, np.generic) else level for level in levels.tolist()]


class FoundLevels:
    """The levels seen in some batches, keyed by themselves. An integer displaces an equal float."""

    def __init__(self, variable: Variable, levels: list[Any], declared: list[Any] | None) -> None:
        self.name, self.declared = variable.name, declared
        self.limit = (
            MAX_COLUMNS + 1 if variable.is_explicit or declared is not None else MAX_TEXT_LEVELS
        )
        self.levels = {level: level for level in levels}
        self._check()

    def add(self, other: "FoundLevels") -> "FoundLevels":
        both = copy.copy(self)
        both.levels = self.levels | {
            key: level
            for key, level in other.levels.items()
            if key not in self.levels or not isinstance(level, float)
        }
        if other.levels and other.declared != self.declared:
            both.declared = other.declared if not self.levels else None
        both._check()
        return both

    def _check(self) -> None:
        if len(self.levels) <= self.limit:
            return
        remedy = (
            "If they are numbers, convert them; if each is meant to get a column, write "
            f"C({self.name})."
            if self.limit == MAX_TEXT_LEVELS
            else f"The limit is {MAX_COLUMNS:,} columns: group the rare levels."
        )
        raise FormulaError(
            f"{self.name} has over {self.limit:,} levels, such as "
            f"{listing(list(self.levels)[:3])}. {remedy}"
        )


def found_levels(
    factors: list[Variable], labels: tuple[Labels, ...], used: list[np.ndarray] | None = None
) -> list[FoundLevels]:
    """`used` picks, for each factor, the codes that count."""
    found = []
    for number, (factor, each) in enumerate(zip(factors, labels, strict=True)):
        levels = each.levels[: MAX_COLUMNS + 2] if used is None else each.levels[used[number]]
        declared = None if each.declared is None else level_list(object_array(each.declared))
        found.append(FoundLevels(factor, level_list(levels), declared))
    return found


def merge_levels(a: list[FoundLevels], b: list[FoundLevels]) -> list[FoundLevels]:
    return [first.add(second) for first, second in zip(a, b, strict=True)]


def _labels_block(factors: list[Variable], table: Table) -> Block:
    block = Block((), Schema(0, 0), False, min(table.rows, 1))  # one task is enough for each batch
    block.labels = tuple(factor.labels(table) for factor in factors) if table.rows else ()
    return block


def _levels_of(factors: list[Variable], block: Block) -> list[FoundLevels]:
    return found_levels(factors, block.labels)


def scan_levels(factors: list[Variable], batches: Batches, pace: Pace) -> None:
    """One pass over the factors' columns alone."""
    if factors:
        source = batches.source(
            [name for factor in factors for name in factor.columns()],
            partial(_labels_block, factors),
        )
        found = source.reduce(
            partial(_levels_of, factors), merge_levels, pace._replace(progress=False)
        )
        for factor, levels in zip(factors, found or [], strict=False):
            factor.set_levels(levels)
