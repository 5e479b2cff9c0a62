"""Linear constraints in text, such as "educ = 2 * exper, age = 0".

The grammar is formulaic's, whose own parser takes "a = b = 0" for one constraint and fails on
"a = -1".
"""

import ast
import re
from itertools import pairwise

import numpy as np

from ..._errors import InputError
from ..._wording import suggestion


def _pattern(name: str) -> str:
    """Within brackets, spaces and the kind of quote do not matter, as in a formula."""
    parts, depth = [], 0
    for token in re.findall(r"\w+|.", name, re.DOTALL):
        if not depth:
            parts.append(re.escape(token))
        elif not token.isspace():
            parts.append(r"\s*" + ("['\"]" if token in "'\"" else re.escape(token)))
        depth = max(depth + (token == "(") - (token == ")"), 0)
    return "".join(parts)


def _masked(text: str, names: list[str]) -> tuple[str, list[int]]:
    """The text with _j in place of each name, and for each j its position in `names`."""
    places, used = {name: place for place, name in enumerate(names)}, []
    words = set(re.findall(r"\w+", text))
    # A bare number is a number, even if a column has it for a name.
    likely = [
        name
        for name in names
        if words.issuperset(re.findall(r"\w+", name)) and not re.fullmatch(r"[-+\d.\s]*", name)
    ]
    likely.sort(key=len, reverse=True)
    groups = "|".join(f"({_pattern(name)})" for name in likely) or "(?!)"

    def mask(match: re.Match[str]) -> str:
        name = match[0] if match[0] in places else match[0].strip("`")
        if name not in places and match.lastindex:
            name = likely[match.lastindex - 1]
        if name not in places:
            raise InputError(f"The fit has no column {name!r}. {suggestion(name, names)}")
        used.append(places[name])
        return f"_{len(used) - 1}"

    known, unknown = rf"(?<![\w.])(?:{groups})(?![\w.(\[])", r"(?<![\w.])[^\W\d][\w.]*"
    return re.sub(f"{known}|`[^`]*`|{unknown}", mask, text), used


def _linear(node: ast.expr, size: int) -> np.ndarray:
    """The multipliers of the masked names, and then the constant."""
    match node:
        case ast.Name(name):
            return np.eye(1, size, int(name[1:]))[0]
        case ast.Constant(int() | float() as value):
            return np.eye(1, size, size - 1)[0] * float(value)
        case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
            return _linear(operand, size) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, operator, right):
            a, b = _linear(left, size), _linear(right, size)
            if isinstance(operator, ast.Add | ast.Sub):
                return a + b if isinstance(operator, ast.Add) else a - b
            if isinstance(operator, ast.Mult) and not (a[:-1].any() and b[:-1].any()):
                return a * b[-1] if a[:-1].any() else b * a[-1]
            if isinstance(operator, ast.Div) and not b[:-1].any() and b[-1]:
                return a / b[-1]
    raise SyntaxError("not linear")


@np.errstate(all="ignore")  # the caller refuses what is not finite
def parse_constraints(text: str, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A and b, in Aβ = b. A constraint with no = is set to zero."""
    masked, used = _masked(text, names)
    found: list[np.ndarray] = []
    try:
        for constraint in masked.split(","):
            sides = re.split("==?", constraint)
            trees = [ast.parse(each.strip(), mode="eval").body for each in sides]
            values = [_linear(each, len(used) + 1) for each in trees]
            found += [a - b for a, b in pairwise(values)] or values
    except (SyntaxError, ValueError, OverflowError) as error:
        raise InputError(
            f"{text!r} is no column, term or linear constraint. Write sums of columns times "
            'numbers, as in "a - 2 * b = 0, c = 1".'
        ) from error
    rows = np.zeros((len(found), len(names)))
    np.add.at(rows.T, np.array(used, int), np.array(found).T[:-1])
    return rows, -np.array(found)[:, -1]
