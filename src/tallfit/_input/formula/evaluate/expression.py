"""A piece of Python over a table's columns, evaluated so that batches and new rows agree."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...._errors import FormulaError, TallfitError
from ...columns.tables import Table
from .learning_rows import LearningRows
from .operands import Reader, column_reader, pandas_column, rows_of
from .semantics import HELPERS
from .transforms import Transform, TransformInput

#: Copies that a summary such as x.median() may be given.
_MOST_REPEATED = 50_000_000


@contextmanager
def evaluating(text: str) -> Iterator[None]:
    """Whatever goes wrong in a term's Python is a fault of the formula."""
    try:
        with np.errstate(all="ignore"):  # NaN is a missing value, and infinity is refused later
            yield
    except TallfitError:
        raise
    except Exception as error:
        raise FormulaError(
            f"{text} cannot be evaluated: {type(error).__name__}: {error}"
        ) from error


class Applied(NamedTuple):
    """A transform of an Expression, as a function of that Expression's columns."""

    transform: Transform
    argument: "Expression"

    def __call__(self, *columns: Any) -> Any:
        return self.transform(np.asarray(self.argument.compute(list(columns)).astype(float)))

    def learnt(self, rows: LearningRows) -> "Applied":
        argument = self.argument.learnt(rows)
        given = TransformInput(argument.text, argument.reader, [*argument.columns.values()], rows)
        with evaluating(argument.text):
            return Applied(self.transform.learnt(given), argument)


class Aggregate(NamedTuple):
    """A summary, such as x.mean(), that learning replaces by its value on the fitted rows."""

    expression: "Expression"

    def learnt(self, rows: LearningRows) -> Any:
        expression = self.expression.learnt(rows)
        table = rows.batches.whole(expression.text)
        inputs, length = expression.inputs(table), table.rows
        if (copies := rows.copies(table)) is not None:
            if (length := int(copies.sum())) > _MOST_REPEATED:
                raise FormulaError(
                    f"In {expression.text}, a summary needs every copy of the rows, and there are "
                    f"over {_MOST_REPEATED:,}. Use center or scale, or write its value."
                )
            inputs = [rows_of(each, np.repeat(np.arange(table.rows), copies)) for each in inputs]
        value = expression.on_series(inputs)
        if np.ndim(value) and len(value) == length:
            raise FormulaError(
                f"In {expression.text}, a summary gives a value for each row. "
                "Add it to the table as a column."
            )
        return value


@dataclass(frozen=True, eq=False)
class Expression:
    """Evaluates on arrays, a piece at a time, if it is row-wise; else on whole pandas Series.

    text            the term as the user knows it
    code            Python over the keys of `columns`, which name the table's, and of `values`
    spans_constant  its columns add up to one
    """

    text: str
    code: str
    columns: dict[str, str]
    values: dict[str, Any]
    is_row_wise: bool = True
    spans_constant: bool = False

    @classmethod
    def of_column(cls, name: str) -> "Expression":
        return cls(name, "_column0", {"_column0": name}, {})

    def __reduce__(self) -> tuple[Any, ...]:
        values = {
            name: _Module(each.__name__) if isinstance(each, ModuleType) else each
            for name, each in self.values.items()
        }
        return Expression, tuple((vars(self) | {"values": values}).values())

    @property
    def column(self) -> str | None:
        """The column that this is, if it is no more."""
        return self.columns.get(self.code)

    def _learners(self) -> dict[str, Applied | Aggregate]:
        return {name: v for name, v in self.values.items() if isinstance(v, Applied | Aggregate)}

    @property
    def learns(self) -> bool:
        return bool(self._learners())

    def all_columns(self) -> list[str]:
        """Those that it reads, and those that it has yet to learn from."""
        summarised = [
            name
            for each in self._learners().values()
            for name in (
                each.argument if isinstance(each, Applied) else each.expression
            ).all_columns()
        ]
        return [*self.columns.values(), *summarised]

    def transforms(self) -> Iterator[Applied]:
        for each in self.values.values():
            if isinstance(each, Applied):
                yield each
                yield from each.argument.transforms()

    def learnt(self, rows: LearningRows) -> "Expression":
        """With all that depends on the fitted rows as a whole fixed."""
        learnt = {name: each.learnt(rows) for name, each in self._learners().items()}
        return replace(self, values=self.values | learnt) if learnt else self

    def compute(self, columns: list[Any]) -> Any:
        """The value, given the values of `self.columns` in order."""
        with evaluating(self.text):
            names = dict(zip(self.columns, columns, strict=True))
            return eval(self.code, HELPERS | self.values | names)

    def on_series(self, columns: list[Any]) -> Any:
        return self.compute([*map(pandas_column, columns)])

    def column_readers(self, table: Table) -> list[Reader]:
        return [column_reader(table, name) for name in self.columns.values()]

    def inputs(self, table: Table) -> list[Any]:
        return [read(0, table.rows) for read in self.column_readers(table)]

    def reader(self, table: Table) -> Reader:
        """What gives the value at rows start..stop."""
        if self.is_row_wise:
            readers = self.column_readers(table)
            return lambda start, stop: self.compute([read(start, stop) for read in readers])
        value = self.on_series(self.inputs(table))
        if not isinstance(value, Mapping) and (np.ndim(value) == 0 or len(value) != table.rows):
            raise FormulaError(
                f"{self.text} must give one value for each of the {table.rows} rows. "
                "Correct that term."
            )
        return partial(_some_rows, value)


def _some_rows(value: Any, start: int, stop: int) -> Any:
    if isinstance(value, Mapping):
        return {key: np.asarray(each)[start:stop] for key, each in value.items()}
    return getattr(value, "iloc", value)[start:stop]


class _Module(NamedTuple):
    """Unpickles as the module of this name."""

    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.name,)
