"""Refusing Python that would run, and mean something other than its writer thinks."""

import ast
import re
from collections.abc import Callable, Container

from ...._errors import FormulaError

_LAG = (
    "it would run across the units of a panel. Make the column beforehand, as with "
    'data.groupby("unit")["x"].shift(1) in pandas, and name that'
)
#: What R and formulaic call things, and what to do here.
_OTHER_SPELLINGS = {
    **dict.fromkeys(["factor", "as.factor", "ordered"], "write C(f)"),
    "relevel": 'write C(f, contr.treatment(base="level"))',
    "ns": 'write cr(x, df=4, constraints="center")',
    "ifelse": "write np.where(test, yes, no)",
    "pmax": "write np.maximum(a, b)",
    "pmin": "write np.minimum(a, b)",
    "cbind": "list the targets, as in y1 + y2 ~ x",
    "interaction": "write a:b",
    "is.na": "write x.isna()",
    **dict.fromkeys(["as.numeric", "as.integer"], "write x.astype(float)"),
    "c": "write a list, as in [1, 2]",
    "TRUE": "write True",
    "FALSE": "write False",
    "lag": _LAG,
    "hashed": "make the column beforehand, and name that",
}


def check_own_spelling(name: str) -> None:
    """For a name that means nothing here."""
    if name in _OTHER_SPELLINGS:
        raise FormulaError(f"A formula has no {name}: {_OTHER_SPELLINGS[name]}.")


def check_dotted_names(python: str, columns: Container[str]) -> None:
    """Python takes a dot in a name for an attribute. `python` must hold no strings."""
    for name, is_called in re.findall(r"(?<![\w.])([^\W\d]\w*(?:\.\w+)+)(\(?)", python):
        if is_called:
            check_own_spelling(name)
        elif name in columns:
            raise FormulaError(
                f"Inside Python, the column {name!r} needs backticks: write `{name}`."
            )


def check_operators(tree: ast.expr, source: str, as_written: Callable[[str], str]) -> None:
    """`tree` is as parsed from `source`, which is one line."""
    encoded = source.encode()  # the tree's offsets count bytes

    def is_bare_logic(node: ast.expr) -> bool:
        before, after = encoded[: node.col_offset].rstrip(), encoded[node.end_col_offset :].lstrip()
        is_logic = isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr | ast.Invert)
        return is_logic and not (before.endswith(b"(") and after.startswith(b")"))

    for node in ast.walk(tree):
        if isinstance(node, ast.BitXor):
            raise FormulaError(
                f"In {as_written(source)}, ^ is Python's exclusive or. "
                "For a power write **, as in I(x**2)."
            )
        if isinstance(node, ast.Compare) and any(
            map(is_bare_logic, [node.left, *node.comparators])
        ):
            start, stop = node.col_offset, node.end_col_offset
            tests = _parenthesised(encoded[start:stop].decode())
            better = encoded[:start].decode() + tests + encoded[stop:].decode()
            raise FormulaError(
                f"In {as_written(source)}, Python would apply &, | or ~ before comparing. "
                f"Write {as_written(better)}."
            )


def _parenthesised(comparison: str) -> str:
    """With each test between the outermost & and | in parentheses."""
    tests, depth = [""], 0
    for piece in re.findall(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|.""", comparison):
        depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        if piece in ("&", "|") and not depth:
            tests += [piece, ""]
        else:
            tests[-1] += piece
    subject = re.match(r".*?(==|!=|[<>]=?)", tests[0].strip())

    def wrapped(test: str) -> str:
        negation, rest = ("~", test[1:].strip()) if test.startswith("~") else ("", test)
        parsed = ast.parse(rest, mode="eval").body
        if isinstance(parsed, ast.Constant | ast.UnaryOp) and subject:  # as in x == 1 | 2
            return f"{negation}({subject[0]} {rest})"
        is_bare = isinstance(parsed, ast.Compare) and parsed.col_offset == 0
        return f"{negation}({rest})" if is_bare else test

    return " ".join(each if each in ("&", "|") else wrapped(each.strip()) for each in tests)
