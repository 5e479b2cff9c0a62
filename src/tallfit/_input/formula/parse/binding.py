"""From a term's Python to an Expression, in which every name has been looked up."""

import ast
import copy
from typing import Any

from ...._errors import FormulaError
from ..evaluate import syntax
from ..evaluate.expression import Aggregate, Applied, Expression, evaluating
from ..evaluate.semantics import Rewriter
from ..evaluate.transforms import TRANSFORMS
from .quoting import quoted_name
from .scope import Scope


def misplaced_offset(text: str) -> FormulaError:
    return FormulaError(
        f"In {text}, an offset must be a term of its own, added on the right of the ~. Write any "
        "arithmetic inside it, as in y ~ x + offset(-2 * z)."
    )


class _Binder(ast.NodeTransformer):
    """Gives columns, constants and learning transforms plain names."""

    def __init__(self, scope: Scope, text: str, aggregate: ast.expr | None) -> None:
        """`aggregate` is the call that the whole tree stands for, if it is one."""
        self._scope, self._text, self._aggregate = scope, text, aggregate
        self.columns: dict[str, str] = {}
        self.values: dict[str, Any] = {}

    def _column(self, column: str) -> ast.Name:
        known = [name for name, each in self.columns.items() if each == column]
        name = known[0] if known else f"_column{len(self.columns)}"
        self.columns[name] = column
        return ast.Name(name, ast.Load())

    def _value(self, value: Any) -> ast.Name:
        name = f"_value{len(self.values)}"
        self.values[name] = value
        return ast.Name(name, ast.Load())

    def visit_Name(self, node: ast.Name, attribute: str = "") -> ast.Name:
        column = self._scope.column_named(node, attribute)
        if column is None:
            return self._value(self._scope.value(node.id, False))
        return self._column(column)

    def visit_Attribute(self, node: ast.Attribute) -> ast.Attribute:
        owner = node.value
        owner = (
            self.visit_Name(owner, node.attr) if isinstance(owner, ast.Name) else self.visit(owner)
        )
        return ast.Attribute(owner, node.attr, ast.Load())

    def visit_Lambda(self, node: ast.expr) -> ast.expr:
        raise FormulaError(
            f"In {self._text}, put the lambda or comprehension in a function, and call that."
        )

    visit_ListComp = visit_GeneratorExp = visit_SetComp = visit_DictComp = visit_Lambda

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name, scope = syntax.called_name(node), self._scope
        if isinstance(node.func, ast.Name):  # a function may share an awkward column's name
            name = quoted_name(node.func) or name
        if name == "Q" and node.args and isinstance(node.args[0], ast.Constant):
            return self._column(scope.column(str(node.args[0].value)))
        if scope.calls_own(node, "offset"):
            raise misplaced_offset(self._text)
        if name == "C" or scope.calls_own(node, "i"):
            raise FormulaError(f"In {self._text}, {name}() must be outermost. Move it there.")
        if name in TRANSFORMS and node.args:
            scope.check_not_redefined(name)
            return self._learning(name, node)
        if syntax.is_aggregate(node) and node is not self._aggregate:
            inner = bind(node, scope, self._text, is_aggregate=True)
            if inner.all_columns():
                return self._value(Aggregate(inner))
        function = self._value(scope.value(name, True)) if name else self.visit(node.func)
        return ast.Call(function, [*map(self.visit, node.args)], [*map(self.visit, node.keywords)])

    def _learning(self, name: str, node: ast.Call) -> ast.Call:
        scope, text = self._scope, self._text
        arguments = [constant(each, scope, text) for each in node.args[1:]]
        options = {str(each.arg): constant(each.value, scope, text) for each in node.keywords}
        argument = bind(node.args[0], scope, text)
        applied = self._value(Applied(TRANSFORMS[name](*arguments, **options), argument))
        return ast.Call(applied, [*map(self._column, argument.columns.values())], [])


def bind(tree: ast.expr, scope: Scope, text: str, is_aggregate: bool = False) -> Expression:
    """`text` is the whole term, for messages."""
    tree = copy.deepcopy(tree)  # a transformer changes it
    binder = _Binder(scope, text, tree if is_aggregate else None)
    with evaluating(text):
        tree = binder.visit(tree)
        columns, values = binder.columns, binder.values
        applied = [each for each in values.values() if isinstance(each, Applied)]
        row_wise = [each for each in applied if each.argument.is_row_wise]
        is_row_wise = syntax.is_row_wise(tree, columns, values, row_wise)
        outermost = values.get(syntax.called_name(tree))
        spans_constant = isinstance(outermost, Applied) and outermost.transform.spans_constant
        tree = Rewriter(columns, values, [syntax.identity, *applied]).visit(tree)
    return Expression(text, ast.unparse(tree), columns, values, is_row_wise, spans_constant)


def constant(tree: ast.expr, scope: Scope, text: str) -> Any:
    expression = bind(tree, scope._replace(in_options=True), text)
    if expression.all_columns():
        raise FormulaError(
            f"In {text}, an option depends on a column. Compute it first, and write its value."
        )
    return expression.compute([])
