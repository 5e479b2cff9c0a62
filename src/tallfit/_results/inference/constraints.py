"""Linear constraints in text, such as "educ = 2 * exper, age = 0".

The grammar is formulaic's, whose own parser takes "a = b = 0" for one constraint and fails on
"a = -1".
"""

import ast
import re
from itertools import pairwise

import numpy as np

from ..._errors import InputError
from ..naming import Naming

_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_OPERATORS = "+-*/=,"


def _operand_end(text: str, start: int) -> int:
    """Of a name that may have brackets, with anything between them."""
    depth = 0
    for place in range(start, len(text)):
        if not depth and (text[place] in _OPERATORS or text[place] == ")"):
            return place
        depth += (text[place] in "([") - (text[place] in ")]")
    return len(text)


def _masked(text: str, naming: Naming) -> tuple[str, list[list[int]]]:
    """The text with _j in place of each name, and for each j its positions in the fit."""
    # A bare number is a number, even if a column has it for a name.
    plain = [
        name for name in naming.names if name in text and not re.fullmatch(r"[-+\d.\s]*", name)
    ]
    names = "|".join(map(re.escape, sorted(plain, key=len, reverse=True))) or "(?!)"
    known = re.compile(rf"(?:({names})|`([^`]*)`)(?=\s*(?:[{re.escape(_OPERATORS)})]|$))")
    masked, place = "", 0
    used: list[list[int]] = []
    while place < len(text):
        if name := known.match(text, place):
            operand, place = name[1] or name[2], name.end()
        elif other := _NUMBER.match(text, place) or re.compile(r"[-+*/=,()\s]").match(text, place):
            masked, place = masked + other[0], other.end()
            continue
        else:
            end = _operand_end(text, place)
            operand, place = text[place:end].strip(), end
        masked += f" _{len(used)} "
        used.append(naming.positions(operand))
    return masked, used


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
            if isinstance(operator, ast.Add | ast.Sub):
                return _sum(node, size)
            a, b = _linear(left, size), _linear(right, size)
            if isinstance(operator, ast.Mult) and not (a[:-1].any() and b[:-1].any()):
                return a * b[-1] if a[:-1].any() else b * a[-1]
            if isinstance(operator, ast.Div) and not b[:-1].any() and b[-1]:
                return a / b[-1]
    raise SyntaxError("not linear")


def _sum(node: ast.expr, size: int) -> np.ndarray:
    """A long one leans left, far deeper than Python may recurse."""
    total = np.zeros(size)
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        total += _linear(node.right, size) * (1 if isinstance(node.op, ast.Add) else -1)
        node = node.left
    return total + _linear(node, size)


def _differences(constraint: str, size: int) -> list[np.ndarray]:
    """Each is zero under the constraint."""
    sides = [ast.parse(each.strip(), mode="eval").body for each in re.split("==?", constraint)]
    values = [_sum(each, size) for each in sides]
    return [a - b for a, b in pairwise(values)] or values


@np.errstate(all="ignore")  # the caller refuses what is not finite
def parse_constraints(text: str, naming: Naming) -> list[tuple[list[int], np.ndarray, float]]:
    """For each: some positions, their multipliers, and what the sum equals; zero if it has no =.

    A term that is set to zero by itself has no multipliers.
    """
    (masked, used), constraints = _masked(text, naming), []
    try:
        found = [row for each in masked.split(",") for row in _differences(each, len(used) + 1)]
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        raise InputError(
            f"{text[:200]!r} is no column, term or linear constraint, or is too long. Write sums "
            'of columns times numbers, as in "a - 2 * b = 0, c = 1"; or pass dicts.'
        ) from error
    for *multipliers, constant in found:
        own = np.flatnonzero(multipliers)
        if len(own) == 1 and len(used[own[0]]) > 1 and not constant:
            constraints.append((used[own[0]], np.zeros(0), 0.0))
        else:
            positions = [naming.only(used[j]) for j in own]
            constraints.append((positions, np.take(multipliers, own), -constant))
    return constraints
