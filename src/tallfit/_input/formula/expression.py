"""A piece of Python over a table's columns, evaluated so that batches and new rows agree."""

import ast
import importlib
from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from ..._engine.block import Block, Deferred, Schema, read_rows
from ..._engine.source import Pace
from ..._engine.state import METHODS, State, summarise
from ..._errors import FormulaError, TallfitError
from ..arrays import array_columns
from ..batches import Batches
from ..labels import as_labels, is_numeric
from ..tables import Table, suggestion
from . import syntax
from .transforms import MERGEABLE, SPLINES, Spline, Transform


class Scope:
    """What names mean: first the data's columns, then the caller's variables, then formulaic's."""

    def __init__(self, columns: list[str], borrowed: Mapping[str, Any]) -> None:
        self.columns, self.borrowed, self.provided = (
            dict.fromkeys(columns),
            borrowed,
            syntax.provided_names(),
        )

    def column(self, name: str) -> str:
        if name not in self.columns:
            raise FormulaError(
                f"The formula uses {name!r}, which is not a column of the data. "
                f"{suggestion(name, self.columns)}"
            )
        return name

    def value(self, name: str, is_called: bool) -> Any:
        # A caller's stray `C` or `scale` must not displace the formula's own.
        is_grammar = name in ("C", "I", "contr", *MERGEABLE, *SPLINES) and (
            is_called or name == "contr"
        )
        own = self.borrowed.get(name, self)
        if not is_grammar and syntax.is_borrowable(own) and (callable(own) or not is_called):
            return own
        if name in self.provided:
            return self.provided[name]
        if is_called:
            raise FormulaError(
                f"The formula calls {name}, which is not defined. "
                "Define or import it where lm is called."
            )
        return self.column(name)


class _Binder(ast.NodeTransformer):
    """Gives columns, constants and learning transforms plain names in an Expression."""

    def __init__(self, expression: "Expression", scope: Scope) -> None:
        self.expression, self.scope = expression, scope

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

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.Add | ast.Sub) and isinstance(node.left, ast.Compare):
            node.left = ast.BinOp(
                ast.Constant(1.0), ast.Mult(), node.left
            )  # True + True is True in NumPy
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name, expression = syntax.called_name(node), self.expression
        if name == "Q" and node.args and isinstance(node.args[0], ast.Constant):
            return self._named(
                expression.columns, self.scope.column(str(node.args[0].value)), "column"
            )
        if (name in MERGEABLE or name in SPLINES) and node.args:
            return self._learning(name, node)
        if syntax.is_aggregate(node) and node is not expression.root_aggregate:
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
        return self.transform(np.asarray(self.argument.compute(list(columns)), float))


def constant(tree: ast.expr, scope: Scope, text: str) -> Any:
    expression = Expression(tree, scope, text)
    if expression.all_columns():
        raise FormulaError(
            f"In {text}, an option depends on a column. Compute it first, and write its value."
        )
    return expression.compute([])


class Expression:
    """Evaluates on arrays, a piece at a time, if it is row-wise; else on whole pandas Series."""

    is_row_wise: bool

    def __init__(
        self,
        tree: ast.expr,
        scope: Scope,
        text: str,
        is_aggregate: bool = False,
        keeps_integers: bool = False,
    ) -> None:
        self.text, self.keeps_integers = text, keeps_integers
        self.root_aggregate = tree if is_aggregate else None
        self.columns: dict[str, str] = {}
        self.values: dict[str, Any] = {}
        self.aggregates: dict[str, Expression] = {}
        self.learners: list[tuple[Any, Expression]] = []
        try:
            tree = _Binder(self, scope).visit(tree)
            applied = [
                each
                for each in self.values.values()
                if isinstance(each, _Applied) and each.argument.is_row_wise
            ]
            self.is_row_wise = syntax.is_row_wise(tree, self.columns, self.values, applied)
            self.hidden_nulls = syntax.hidden_nulls(tree, self.columns, self.values)
        except TallfitError:
            raise
        except Exception as error:
            raise self.failure(error) from error
        self.root_aggregate, self.code = None, ast.unparse(tree)
        self.has_logic = any(
            isinstance(node, ast.BitAnd | ast.BitOr | ast.Invert) for node in ast.walk(tree)
        )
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
                value = eval(self.code, self.values | names)
        except TallfitError:
            raise
        except Exception as error:
            raise self.failure(error) from error
        if not self.hidden_nulls or np.ndim(value) != 1:
            return value
        import pandas as pd

        null = np.logical_or.reduce(
            [np.asarray(pd.isna(names[name])) for name in self.hidden_nulls]
        )
        return (
            np.where(null, None if self.keeps_integers or not is_numeric(value) else np.nan, value)
            if null.any()
            else value
        )

    def _reader(self, table: Table, name: str) -> Callable[[int, int], np.ndarray]:
        column = table.column(name)
        if not is_numeric(column):
            codes, levels, _ = as_labels(column, f"Column {name!r}")
            null = np.array("NaT", levels.dtype) if levels.dtype.kind in "mM" else np.array(None)
            padded = np.append(levels, null)
            return lambda start, stop: padded[codes[start:stop]]
        numbers = table.numbers(name)

        def read(start: int, stop: int) -> np.ndarray:
            values = read_rows(numbers, start, stop)[0].reshape(-1)
            kept = "b" * self.has_logic + "iu" * self.keeps_integers
            # As float64, so that products of integers cannot overflow.
            return values if values.dtype.kind in kept else values.astype(float, copy=False)

        return read

    def reader(self, table: Table) -> Callable[[int, int], Any]:
        """What gives the value at rows start..stop."""
        readers = [self._reader(table, name) for name in self.columns.values()]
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

    def _on_series(
        self, readers: list[Callable[[int, int], np.ndarray]], start: int, stop: int
    ) -> Any:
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
            self.values[name] = aggregate._on_series(
                [aggregate._reader(table, each) for each in aggregate.columns.values()],
                0,
                table.rows,
            )
            if np.ndim(self.values[name]) and len(self.values[name]) == table.rows:
                raise FormulaError(
                    f"In {self.text}, a summary gives a value for each row. "
                    "Add it to the table as a column."
                )
        self.aggregates = {}
        for transform, argument in self.learners:
            argument.learn(batches, pace)
            if isinstance(transform, Transform):
                transform.learn(partial(argument._summarise, batches, pace))
            else:
                table = self._whole(batches)
                transform.learn(np.asarray(argument.reader(table)(0, table.rows), float))

    def check_context(self, batches: Batches) -> None:
        """Test whether a term of unknown kind is row-wise, by trying it on fewer rows."""
        if self.is_row_wise:
            return
        import pandas as pd

        table = self._whole(batches)
        readers = [self._reader(table, name) for name in self.columns.values()]
        whole = pd.DataFrame(self._on_series(readers, 0, table.rows))
        for start, stop in [(0, min(table.rows // 2 + 1, 1000)), (table.rows - 1, table.rows)]:
            try:
                part = pd.DataFrame(self._on_series(readers, start, stop))
                pd.testing.assert_frame_equal(
                    part,
                    whole[start:stop].reset_index(drop=True),
                    check_dtype=False,
                    check_categorical=False,
                    rtol=1e-12,
                    atol=0,
                )
            except (AssertionError, ValueError, TypeError):
                self.carries_over = False

    def _summarise(
        self, batches: Batches, pace: Pace, function: Callable[[np.ndarray], np.ndarray]
    ) -> State:
        source = batches.source(list(self.columns.values()), partial(self._block, function))
        state = summarise(source, METHODS.index("compensated"), True, pace)
        if state is None or not state.nobs:
            raise FormulaError(f"{self.text} has no values to learn from: they are all missing.")
        return state

    def _block(self, function: Callable[[np.ndarray], np.ndarray], table: Table) -> Block:
        read_values = self.reader(table)

        def read(start: int, stop: int) -> list[np.ndarray]:
            values = array_columns(np.asarray(read_values(start, stop)), self.text).arrays[0]
            return [function(read_rows(values, 0, stop - start)[0].astype(float, copy=False))]

        width = int(np.prod(function(np.zeros(1)).shape))
        return Block.of(
            (Deferred(width, read, 32 * width),),
            Schema(width, 0, (self.text,) * width),
            False,
            table.rows,
        )
