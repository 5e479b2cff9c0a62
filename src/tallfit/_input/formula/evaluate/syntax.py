"""Reading the Python inside a formula's term."""

import ast
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

#: Reductions to one number. Their value on the fitted rows is kept for prediction.
_AGGREGATES = re.compile(
    "(nan)?(mean|std|var|min|max|sum|median|quantile|percentile|average)|len|count"
)
_ROW_WISE = (np.where, np.clip, np.round, np.nan_to_num, np.isin, np.sinc, np.digitize, abs, pow)
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Name, ast.keyword)


def identity(values: Any) -> Any:
    return values


def exp10(values: Any) -> Any:
    return np.power(10.0, values)


def called_name(node: ast.AST) -> str:
    """f for f(...), and "" for anything else."""
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def is_aggregate(node: ast.Call) -> bool:
    name = node.func.attr if isinstance(node.func, ast.Attribute) else called_name(node)
    is_pairwise = called_name(node) in ("min", "max") and len(node.args) > 1
    return bool(_AGGREGATES.fullmatch(name)) and not is_pairwise and not _is_chained(node)


def _is_chained(node: ast.Call) -> bool:
    """As x.rolling(3).mean(), which is no single number."""
    inner = {each.attr for each in ast.walk(node.func) if isinstance(each, ast.Attribute)}
    return bool(inner & {"rolling", "expanding", "ewm", "groupby", "str"}) or any(
        each.arg == "axis" for each in node.keywords
    )


def mentioned(tree: ast.AST, names: Mapping[str, Any]) -> list[str]:
    return list(
        dict.fromkeys(
            node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id in names
        )
    )


def run(tree: ast.expr, names: Mapping[str, Any]) -> Any:
    return eval(ast.unparse(tree), dict(names))


def is_among(function: Any, functions: Any) -> bool:
    return any(function is each for each in functions)


def callee(node: ast.Call, columns: Mapping[str, Any], names: Mapping[str, Any]) -> Any:
    return None if mentioned(node.func, columns) else run(node.func, names)


def is_row_wise(
    node: ast.AST, columns: Mapping[str, Any], names: Mapping[str, Any], known: list[Any]
) -> bool:
    """Whether each row's value surely depends on that row alone."""
    if not mentioned(node, columns):
        return True
    if isinstance(node, ast.Call):
        function = callee(node, columns, names)
        is_ufunc = isinstance(function, np.ufunc) and function.signature is None
        if not is_ufunc and not is_among(function, (*_ROW_WISE, identity, exp10, *known)):
            return False
        if is_among(function, (np.isin, np.digitize)) and any(
            mentioned(each, columns) for each in [*node.args[1:], *node.keywords]
        ):
            return False
    elif not isinstance(node, _OPERATIONS):
        return False
    return all(is_row_wise(child, columns, names, known) for child in ast.iter_child_nodes(node))
