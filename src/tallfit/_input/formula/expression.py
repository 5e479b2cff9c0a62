"""A piece of Python over a table's columns, evaluated so that batches and new rows agree."""

import ast
import importlib
import math
from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from ..._engine.block import Block, Deferred, Schema, read_rows
from ..._engine.source import Pace
from ..._engine.state import State, summarise
from ..._errors import FormulaError, TallfitError
from ..._kernels.methods import COMPENSATED
from ..batches import Batches
from ..tables import Table, vector_columns
from . import syntax
from .operands import Reader, column_reader
from .scope import Scope
from .semantics import HELPERS, Rewriter
from .transforms import MERGEABLE, SPLINES, BatchTransform, Spline


class _Binder(ast.NodeTransformer):
    """Gives columns, constants and learning transforms plain names in an Expression."""

    def __init__(self, expression: "Expression", scope: Scope, aggregate: ast.expr | None) -> None:
        """`aggregate` is the call that the Expression itself stands for, if it is one."""
        self.expression, self.scope, self.aggregate = expression, scope, aggregate

    def _named(self, table: dict[str, Any], value: Any, prefix: str) -> ast.Name:
        name = next(
            (
                name
                for name, each in table.items()
                if each is value or (prefix == "column" and each == value)
            ),
            f"_{prefix}{len(table)}",
        )
        table[name] = value
        return ast.Name(name, ast.Load())

    def visit_Name(self, node: ast.Name) -> ast.Name:
        if node.id in self.scope.columns:
            return self._named(self.expression.columns, node.id, "column")
        return self._named(self.expression.values, self.scope.value(node.id, False), "value")

    def visit_Lambda(self, node: ast.expr) -> ast.expr:
        raise FormulaError(
            f"In {self.expression.text}, put the lambda or comprehension in a function, and call "
            "that."
        )

    visit_ListComp = visit_GeneratorExp = visit_SetComp = visit_DictComp = visit_Lambda

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name, expression = syntax.called_name(node), self.expression
        if name == "Q" and node.args and isinstance(node.args[0], ast.Constant):
            return self._named(
                expression.columns, self.scope.column(str(node.args[0].value)), "column"
            )
        if (name in MERGEABLE or name in SPLINES) and node.args:
            return self._learning(name, node)
        if syntax.is_aggregate(node) and node is not self.aggregate:
            inner = Expression(node, self.scope, expression.text, is_aggregate=True)
            if inner.all_columns():
                placeholder = self._named(expression.values, inner, "value")
                expression.aggregates[placeholder.id] = inner
                return placeholder
        func = (
            self._named(expression.values, self.scope.value(name, True), "value")
            if name
            else self.visit(node.func)
        )
        return ast.Call(func, [*map(self.visit, node.args)], [*map(self.visit, node.keywords)])

    def _learning(self, name: str, node: ast.Call) -> ast.Call:
        expression = self.expression
        arguments = tuple(constant(each, self.scope, expression.text) for each in node.args[1:])
        options = {
            str(each.arg): constant(each.value, self.scope, expression.text)
            for each in node.keywords
        }
        transform = (
            MERGEABLE[name](*arguments, **options)
            if name in MERGEABLE
            else Spline(name, arguments, options)
        )
        argument = Expression(node.args[0], self.scope, expression.text)
        expression.learners.append((transform, argument))
        call = self._named(expression.values, _Applied(transform, argument), "value")
        return ast.Call(
            call,
            [self._named(expression.columns, each, "column") for each in argument.columns.values()],
            [],
        )


class _Applied:
    """A transform of an Expression, as a function of that Expression's columns."""

    def __init__(self, transform: Any, argument: "Expression") -> None:
        self.transform, self.argument = transform, argument

    def __call__(self, *columns: Any) -> Any:
        return self.transform(_floats(self.argument.compute(list(columns))))


def _floats(values: Any) -> np.ndarray:
    return np.asarray(values.astype(float))


def constant(tree: ast.expr, scope: Scope, text: str) -> Any:
    expression = Expression(tree, scope.for_options(), text)
    if expression.all_columns():
        raise FormulaError(
            f"In {text}, an option depends on a column. Compute it first, and write its value."
        )
    return expression.compute([])


class Expression:
    """Evaluates on arrays, a piece at a time, if it is row-wise; else on whole pandas Series."""

    is_row_wise: bool

    def __init__(self, tree: ast.expr, scope: Scope, text: str, is_aggregate: bool = False) -> None:
        self.text = text
        self.columns: dict[str, str] = {}
        self.values: dict[str, Any] = {}
        self.aggregates: dict[str, Expression] = {}
        self.learners: list[tuple[Any, Expression]] = []
        try:
            tree = _Binder(self, scope, tree if is_aggregate else None).visit(tree)
            applied = [
                each
                for each in self.values.values()
                if isinstance(each, _Applied) and each.argument.is_row_wise
            ]
            self.is_row_wise = syntax.is_row_wise(tree, self.columns, self.values, applied)
            untouched = [
                syntax.identity,
                *(each for each in self.values.values() if isinstance(each, _Applied)),
            ]
            tree = Rewriter(self.columns, self.values, untouched).visit(tree)
        except TallfitError:
            raise
        except Exception as error:
            raise self.failure(error) from error
        self.code = ast.unparse(tree)
        self.carries_over = True

    def __getstate__(self) -> dict[str, Any]:
        modules = {
            name: each.__name__
            for name, each in self.values.items()
            if isinstance(each, ModuleType)
        }
        return vars(self) | {"values": self.values | modules, "modules": list(modules)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        modules = saved.pop("modules")
        vars(self).update(saved)
        self.values.update({name: importlib.import_module(self.values[name]) for name in modules})

    def all_columns(self) -> list[str]:
        return [
            *self.columns.values(),
            *(name for each in self.aggregates.values() for name in each.all_columns()),
        ]

    def failure(self, error: Exception) -> FormulaError:
        return FormulaError(f"{self.text} cannot be evaluated: {type(error).__name__}: {error}")

    def compute(self, columns: list[Any]) -> Any:
        """The value, given the values of `self.columns` in order."""
        names = dict(zip(self.columns, columns, strict=True))
        try:
            with np.errstate(all="ignore"):  # NaN is a missing value, and infinity is refused later
                return eval(self.code, HELPERS | self.values | names)
        except TallfitError:
            raise
        except Exception as error:
            raise self.failure(error) from error

    def _readers(self, table: Table) -> list[Reader]:
        return [column_reader(table, name) for name in self.columns.values()]

    def reader(self, table: Table) -> Reader:
        """What gives the value at rows start..stop."""
        readers = self._readers(table)
        if self.is_row_wise:
            return lambda start, stop: self.compute([read(start, stop) for read in readers])
        value = self._on_series(readers, 0, table.rows)
        if isinstance(value, Mapping):
            return lambda start, stop: {
                key: np.asarray(each)[start:stop] for key, each in value.items()
            }
        if np.ndim(value) == 0 or len(value) != table.rows:
            raise FormulaError(
                f"{self.text} must give one value for each of the {table.rows} rows. "
                "Correct that term."
            )
        return lambda start, stop: getattr(value, "iloc", value)[start:stop]

    def _on_series(self, readers: list[Reader], start: int, stop: int) -> Any:
        import pandas as pd  # formulaic's own dependency

        value = self.compute([pd.Series(read(start, stop)) for read in readers])
        return getattr(value, "__wrapped__", value)

    def _whole(self, batches: Batches) -> Table:
        if not batches.is_whole:
            raise FormulaError(
                f"{self.text} may depend on the whole of a column, so it cannot be computed batch "
                "by batch. "
                "Use center, scale, poly or NumPy's element-wise functions, or add it to the "
                "table as a column."
            )
        return batches.samples[0]

    def learn(self, batches: Batches, pace: Pace) -> None:
        """Fix all that depends on the fitted rows as a whole."""
        for name, aggregate in self.aggregates.items():
            aggregate.learn(batches, pace)
            table = self._whole(batches)
            self.values[name] = aggregate._on_series(aggregate._readers(table), 0, table.rows)
            if np.ndim(self.values[name]) and len(self.values[name]) == table.rows:
                raise FormulaError(
                    f"In {self.text}, a summary gives a value for each row. "
                    "Add it to the table as a column."
                )
        self.aggregates = {}
        for transform, argument in self.learners:
            argument.learn(batches, pace)
            if isinstance(transform, BatchTransform):
                transform.learn(partial(argument._summarise, batches, pace))
            else:
                table = self._whole(batches)
                transform.learn(_floats(argument.reader(table)(0, table.rows)))

    def check_context(self, batches: Batches) -> None:
        if not self.is_row_wise:
            self.carries_over = self.acts_row_by_row(self._whole(batches))

    def acts_row_by_row(self, table: Table) -> bool:
        """Try a term of unknown kind on single rows: spread ones, and ones with a null."""
        import pandas as pd

        readers = self._readers(table)
        whole = pd.DataFrame(self._on_series(readers, 0, table.rows))
        nulls = [np.flatnonzero(pd.isna(read(0, table.rows)))[:3] for read in readers]
        for row in np.union1d(
            np.concatenate(nulls), np.linspace(0, table.rows - 1, min(table.rows, 9)).astype(int)
        ):
            try:
                alone = pd.DataFrame(self._on_series(readers, row, row + 1)).to_numpy(
                    object, na_value=None
                )[0]
            except (ValueError, TypeError, IndexError):
                return False
            if not _same_values(alone, whole[row : row + 1].to_numpy(object, na_value=None)[0]):
                return False
        return True

    def _summarise(
        self, batches: Batches, pace: Pace, function: Callable[[np.ndarray], np.ndarray]
    ) -> State:
        source = batches.source(list(self.columns.values()), partial(self._block, function))
        state = summarise(source, COMPENSATED, True, pace)
        if state is None or not state.nobs:
            raise FormulaError(f"{self.text} has no values to learn from: they are all missing.")
        return state

    def _block(self, function: Callable[[np.ndarray], np.ndarray], table: Table) -> Block:
        read_values = self.reader(table)

        def read(start: int, stop: int) -> list[np.ndarray]:
            values = vector_columns(read_values(start, stop), self.text).arrays[0]
            return [function(read_rows(values, 0, stop - start)[0].astype(float, copy=False))]

        width = int(np.prod(function(np.zeros(1)).shape))
        return Block.of(
            (Deferred(width, read, 32 * width),),
            Schema(width, 0, (self.text,) * width),
            False,
            table.rows,
        )


def _same_values(a: np.ndarray, b: np.ndarray) -> bool:
    return len(a) == len(b) and all(
        x == y
        or (isinstance(x, float) and isinstance(y, float) and math.isclose(x, y, rel_tol=1e-12))
        for x, y in zip(a, b, strict=True)
    )
