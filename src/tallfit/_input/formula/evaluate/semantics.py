"""Making a term's Python mean what it would in R.

In NumPy a comparison with NaN is False, True + True is True, and a product of integers
overflows. So a term is rewritten: a test of a missing value is missing, and arithmetic is in
float64, except where integers stay exact and in range. Beneath a test, a rounding or code of
unknown kind, float32 stays as it is: a last bit there decides which side a row falls on.
"""

import ast
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from ...._errors import FormulaError
from . import syntax

_FLOAT64 = np.dtype(float)
_LOGICAL = (np.logical_and, np.logical_or, np.logical_not, np.logical_xor)
_TESTS_FIRST_ARGUMENT = (np.isin, np.digitize)
_ASKS_ABOUT_NULLS = {"isna", "notna", "isnull", "notnull", "fillna"}
_EXACT_METHODS = {"min", "max", "isin", "map", "astype", "between"}
_STEPS = (
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal, np.isclose),
    *(np.floor, np.ceil, np.trunc, np.rint, np.round, np.sign, np.heaviside, np.searchsorted),
    *(np.floor_divide, np.remainder, np.fmod, *_TESTS_FIRST_ARGUMENT),
)
_STEP_METHODS = {"lt", "le", "gt", "ge", "eq", "ne", "between", "isin", "round", "astype"} | {
    *("floordiv", "mod", "map", "replace", "apply", "pipe")
}
_ACCESSORS = {"str", "dt", "cat"}


def _kind(value: Any) -> str:
    return getattr(getattr(value, "dtype", None), "kind", "")


def _number(value: Any, kinds: str) -> Any:
    if getattr(value, "dtype", None) is _FLOAT64:
        return value
    return value.astype(float) if _kind(value) and _kind(value) in kinds else value


def masked(result: Any, *operands: Any) -> Any:
    """The result of a test, missing wherever an operand is."""
    import pandas as pd

    null = reduce(np.logical_or, [np.asarray(pd.isna(each)) for each in operands])
    if np.shape(null) != np.shape(result) or _kind(result) not in ("b", "i") or not null.any():
        return result
    return pd.Series(result, dtype="boolean" if _kind(result) == "b" else "Int64").mask(null)


def _where(condition: Any, yes: Any, no: Any) -> Any:
    test = np.asarray(_number(condition, "b"))
    chosen = np.where(test, _number(yes, "b"), _number(no, "b"))
    unknown = test != test
    return (
        np.where(unknown, None if _kind(chosen) in "OSU" else np.nan, chosen)
        if unknown.any()
        else chosen
    )


def _astype(series: Any, *arguments: Any, **options: Any) -> Any:
    return series.dropna().astype(*arguments, **options).reindex(series.index)


def _not(test: Any) -> Any:
    if _kind(test) != "b":
        raise TypeError("~ negates a test or a boolean column. For 0 and 1, write (x == 0)")
    return ~test


HELPERS = {
    "_number": _number,
    "_masked": masked,
    "_where": _where,
    "_astype": _astype,
    "_not": _not,
}


def _call(helper: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(helper, ast.Load()), list(arguments), [])


class Rewriter(ast.NodeTransformer):
    """For a tree whose names are keys of `columns` or of `values`. Its result needs HELPERS.

    untouched  functions that take their arguments as they are
    """

    def __init__(
        self, columns: Mapping[str, Any], values: Mapping[str, Any], untouched: list[Any]
    ) -> None:
        self.columns, self.values, self.untouched = columns, values, untouched
        self.temporaries, self.widens = 0, True

    def visit(self, node: ast.AST) -> Any:
        if not syntax.mentioned(node, self.columns):
            return node
        outer, self.widens = self.widens, self.widens and not self._may_jump(node)
        rewritten = super().visit(node)
        self.widens = outer
        return rewritten

    def _may_jump(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            is_division = isinstance(getattr(node, "op", None), ast.Mod | ast.FloorDiv)
            return is_division or isinstance(node, ast.Compare)
        callee = syntax.callee(node, self.columns, self.values)
        if callee is None:
            return getattr(node.func, "attr", "") in _STEP_METHODS
        is_numpy = isinstance(callee, np.ufunc) or getattr(callee, "__module__", "") == "numpy"
        is_known = is_numpy or syntax.is_among(callee, [abs, pow, syntax.exp10, *self.untouched])
        return not is_known or syntax.is_among(callee, _STEPS)

    def _floated(self, node: ast.expr, kinds: str) -> ast.expr:
        if not syntax.mentioned(node, self.columns):
            return node
        return _call("_number", self.visit(node), ast.Constant(kinds + "f" * self.widens))

    def _kept(self, node: ast.expr) -> tuple[ast.expr, ast.expr]:
        """The node, assigned to a temporary as it is evaluated; and that temporary."""
        self.temporaries += 1
        name = ast.Name(f"_kept{self.temporaries}", ast.Load())
        return ast.NamedExpr(name, node), name

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        tests: list[ast.expr] = []
        left, left_name = self._kept(self.visit(node.left))
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            right, right_name = self._kept(self.visit(operand))
            tests.append(
                _call("_masked", ast.Compare(left, [operator], [right]), left_name, right_name)
            )
            left = left_name = right_name
        return reduce(lambda a, b: ast.BinOp(a, ast.BitAnd(), b), tests)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.BitAnd | ast.BitOr):
            return self.generic_visit(node)
        by_constant = not syntax.mentioned(node.right, self.columns)
        exact = isinstance(node.op, ast.Sub) or (
            by_constant and isinstance(node.op, ast.Add | ast.Mod | ast.FloorDiv)
        )
        kinds = "b" if exact else "bi"
        return ast.BinOp(self._floated(node.left, kinds), node.op, self._floated(node.right, kinds))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.USub):
            return ast.UnaryOp(node.op, self._floated(node.operand, "b"))
        if isinstance(node.op, ast.Invert):
            return _call("_not", self.visit(node.operand))
        return self.generic_visit(node)

    def _member(self, node: ast.Attribute) -> tuple[ast.expr, ast.expr]:
        """x.member or x.str.member, and the name of its x."""
        accessor = (
            node.value
            if isinstance(node.value, ast.Attribute) and node.value.attr in _ACCESSORS
            else None
        )
        owner = accessor.value if accessor else node.value
        kept, name = self._kept(self._floated(owner, "" if node.attr in _EXACT_METHODS else "i"))
        inner = ast.Attribute(kept, accessor.attr, ast.Load()) if accessor else kept
        return ast.Attribute(inner, node.attr, ast.Load()), name

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return _call("_masked", *self._member(node))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        keywords = [*map(self.visit, node.keywords)]
        if isinstance(node.func, ast.Attribute) and syntax.mentioned(node.func, self.columns):
            arguments = [*map(self.visit, node.args)]
            if node.func.attr == "astype":
                return ast.Call(
                    ast.Name("_astype", ast.Load()),
                    [self.visit(node.func.value), *arguments],
                    keywords,
                )
            method, owner = self._member(node.func)
            call = ast.Call(method, arguments, keywords)
            return call if node.func.attr in _ASKS_ABOUT_NULLS else _call("_masked", call, owner)

        callee = syntax.callee(node, self.columns, self.values)
        if isinstance(callee, np.ufunc) and len(node.args) > callee.nin:
            raise FormulaError(
                f"np.{callee.__name__} takes {callee.nin} columns, and would write to one more. "
                "Nest the calls."
            )
        if callee is np.where and len(node.args) == 3:
            return _call("_where", *map(self.visit, node.args))
        if syntax.is_among(callee, _TESTS_FIRST_ARGUMENT) and node.args:
            first, name = self._kept(self.visit(node.args[0]))
            return _call(
                "_masked",
                ast.Call(node.func, [first, *map(self.visit, node.args[1:])], keywords),
                name,
            )
        if syntax.is_among(callee, [*_LOGICAL, *self.untouched]):
            return ast.Call(node.func, [*map(self.visit, node.args)], keywords)
        kinds = "bi" if isinstance(callee, np.ufunc) else "i"
        return ast.Call(node.func, [self._floated(each, kinds) for each in node.args], keywords)
