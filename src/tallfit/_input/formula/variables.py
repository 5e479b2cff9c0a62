"""The variables of a formula: numbers, or factors with their levels."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._engine.block import Deferred, read_all
from ..._engine.labels import Labels
from ..._engine.source import Pace
from ..._errors import FormulaError
from ..._wording import listing, suggestion
from ..arrays import is_null
from ..batches import Batches
from ..labels import as_labels, is_text
from ..tables import Table, as_columns
from . import syntax
from .expression import Expression, constant
from .scope import Scope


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
        expression = Expression(tree, scope, name)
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
        if self.given_levels is not None and not np.iterable(self.given_levels):
            raise FormulaError(f"In {self.name}, `levels` must be a list.")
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
        elif self.is_explicit or is_text(value) or _is_blank_text(value):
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
            return read_all(columns.arrays, 0, stop - start)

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
        places |= dict.fromkeys(self.unused if fitted_rows else [], -1)
        found = level_list(labels.levels)
        unseen = [level for level in found if level not in places]
        if unseen:
            raise FormulaError(
                f"{self.name} has the level {listing(unseen)}, which the fit has not seen. "
                f"Its levels are {listing(self.levels)}. Leave out those rows, or fit with them."
            )
        return labels.codes, np.array([*map(places.get, found), -1], np.int16)


def _is_blank_text(sample: Any) -> bool:
    """Numbers keep their dtype in a sample with no rows, or with only nulls; text may not."""
    values = np.asarray(sample)
    return getattr(getattr(sample, "dtype", None), "kind", "") == "O" and all(map(is_null, values))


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
