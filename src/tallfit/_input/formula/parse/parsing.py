"""From a formula's text to its terms. No row is read."""

import ast
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ...._errors import FormulaError, InputTypeError
from ...._wording import suggestion
from ...columns.levels import level_list, object_array
from ..evaluate import syntax
from ..evaluate.expression import Expression
from ..library import Node, parse_grammar
from . import traps
from .algebra import Algebra, ParsedTerm, effect_numbers, operands_of
from .binding import bind, constant, misplaced_offset
from .quoting import MaskedFormula, display, is_spellable, spelling
from .scope import Scope


class FactorOptions(NamedTuple):
    """What C() or i() was given. Only i() has `omitted` levels, and may have `values`."""

    contrasts: Any
    levels: list[Any] | None
    omitted: list[Any] | None = None
    values: Expression | None = None


class ParsedVariable(NamedTuple):
    """An operand of the terms. `name` is a bare column's own, or else the Python, tidied."""

    name: str
    is_bare: bool
    expression: Expression
    factor_options: FactorOptions | None = None

    @property
    def spelling(self) -> str:
        return spelling(self.name) if self.is_bare else self.name


class ParsedFormula(NamedTuple):
    """The terms refer to `variables` by number. The intercept is not among them.

    intercept  whether the terms are coded as beside a constant, which absorbed effects span too
    effects    the variables of each absorbed effect
    offsets    the variables that have the coefficient 1
    """

    text: str
    variables: dict[int, ParsedVariable]
    targets: list[ParsedTerm]
    terms: list[ParsedTerm]
    intercept: bool
    effects: list[list[ParsedVariable]]
    offsets: list[int]


def parse(
    formula: Any, columns: list[str], borrowed: Mapping[str, Any], apart: Sequence[str] = ()
) -> ParsedFormula:
    if not isinstance(formula, str):
        raise InputTypeError(
            f'The formula must be text, such as "y ~ x", not {type(formula).__name__}. '
            "It comes first."
        )
    known = dict.fromkeys(columns)
    masked = MaskedFormula(formula, known)
    operands = _Operands(masked, Scope(known, borrowed, masked.text))
    try:
        left, right, absorbed = _sides(formula, parse_grammar(masked.text, operands.number_of))
    except SyntaxError as error:
        if "|" in masked.text and masked.text.count("~") > 1:
            raise _misplaced_bar() from error
        odd = [name for name in columns if name in masked.text and _needs_backticks(name)]
        longest = max(odd, key=len, default="")
        hint = f" If {longest!r} is the column, write {spelling(longest)}." if odd else ""
        reason = masked.as_written(error.msg).rstrip(".")
        raise FormulaError(f"The formula {formula!r} cannot be parsed: {reason}.{hint}") from error

    def other_columns() -> list[int]:
        used = {
            name
            for each in [*responses.values(), *chain(*effects)]
            for name in each.expression.all_columns()
        }
        ordinary = [name for name in columns if not name.startswith("__index_level_")]  # pandas'
        return [
            operands.number_of_column(name)
            for name in ordinary
            if name not in used and name not in apart
        ]

    algebra = Algebra(operands.spelling, other_columns)
    targets = algebra.terms(left)
    responses = operands.variables_of(targets)
    effects = [[*map(operands.effect_variable, each)] for each in effect_numbers(absorbed)]
    terms, offsets = operands.split_offsets(algebra.terms(right))
    products = [term for term in terms if term.variables]
    variables = responses | operands.variables_of(products) | offsets
    operands.check_columns()
    if both := [term for term in targets if term in products]:
        raise FormulaError(
            f"{operands.spelling(both[0].variables[0])} is on both sides of the ~, and would fit "
            "itself exactly. Leave it out on the right."
        )
    intercept = len(products) < len(terms) or bool(effects)
    return ParsedFormula(formula, variables, targets, products, intercept, effects, [*offsets])


def product_spellings(text: str, columns: list[str]) -> set[str] | None:
    """The variables of a text such as "a:C(b)", as they are tidied. None if it is no one term."""
    known = dict.fromkeys(columns)
    masked = MaskedFormula(f"1 ~ {text}", known)
    operands = _Operands(masked, Scope(known, {}, masked.text))
    try:
        tree: Any = parse_grammar(masked.text, operands.number_of)
    except (SyntaxError, FormulaError):
        return None
    right = tree.operands[-1]
    is_one_term = isinstance(right, Node) and right.symbol == "+" and right.operands[0] == "1"
    numbers = operands_of(right.operands[-1], (":",)) if is_one_term else [right]
    return (
        {*map(operands.spelling, numbers)} if all(type(each) is int for each in numbers) else None
    )


def _needs_backticks(name: str) -> bool:
    return not is_spellable(name) and any(map(str.isalpha, name))


def _sides(formula: str, tree: Node | None) -> tuple[Any, Any, Any]:
    """The targets, the terms, and the absorbed effects or None."""
    if tree is None or tree.symbol != "~" or len(tree.operands) != 2:
        raise FormulaError(f'The formula {formula!r} needs one response and one ~, as in "y ~ x".')
    left, right = tree.operands
    if _is_bar(left) or (_is_bar(right) and any(map(_is_bar, right.operands))):
        raise _misplaced_bar()
    waiting = [left]
    while waiting:
        node = waiting.pop()
        if isinstance(node, Node) and node.symbol == "+":
            waiting += node.operands
        elif not isinstance(node, int):
            raise FormulaError(
                "Left of the ~, + lists targets and other arithmetic has no meaning. "
                "Write it inside I(), as in I(y / w) ~ x."
            )
    return left, *(right.operands if _is_bar(right) else (right, None))


def _misplaced_bar() -> FormulaError:
    return FormulaError(
        "A formula may have one |, after its terms and before its absorbed effects. There are no "
        "instruments."
    )


def _is_bar(tree: Any) -> bool:
    return isinstance(tree, Node) and tree.symbol == "|"


class _Operands:
    """Numbers a formula's variables as they are met. Two spellings of one get one number."""

    def __init__(self, masked: MaskedFormula, scope: Scope) -> None:
        self._masked, self._scope = masked, scope
        self._numbers: dict[tuple[str, bool], int] = {}
        self._found: list[tuple[str, ast.expr | None]] = []

    def _number(self, name: str, tree: ast.expr | None) -> int:
        number = self._numbers.setdefault((name, tree is None), len(self._found))
        if number == len(self._found):
            self._found.append((name, tree))
        return number

    def number_of_column(self, name: str) -> int:
        return self._number(name, None)

    def number_of(self, text: str, is_python: bool) -> int:
        masked = self._masked
        if not is_python:
            return self.number_of_column(masked.column(text))
        traps.check_dotted_names(text, self._scope.columns)
        source = masked.source(" ".join(text.split()))
        tree = ast.parse(source, mode="eval").body
        traps.check_operators(tree, source, masked.as_written)
        tree = masked.unmasked(tree)
        if isinstance(tree, ast.Name) and (column := self._scope.column_named(tree)) is not None:
            return self.number_of_column(column)
        return self._number(display(tree), tree)

    def spelling(self, number: int) -> str:
        name, tree = self._found[number]
        return spelling(name) if tree is None else name

    def check_columns(self) -> None:
        """A misspelt name would subtract nothing."""
        for name, tree in self._found:
            if tree is None:
                self._scope.column(name)

    def variables_of(self, terms: list[ParsedTerm]) -> dict[int, ParsedVariable]:
        numbers = dict.fromkeys(number for term in terms for number in term.variables)
        return {number: self._variable(*self._found[number]) for number in numbers}

    def split_offsets(
        self, terms: list[ParsedTerm]
    ) -> tuple[list[ParsedTerm], dict[int, ParsedVariable]]:
        """The terms that are not offsets; and the offsets, each as its argument."""
        offsets = {}
        for number, (name, tree) in enumerate(self._found):
            if isinstance(tree, ast.Call) and self._scope.calls_own(tree, "offset"):
                is_alone = [each for each in terms if number in each.variables] == [
                    ParsedTerm((number,))
                ]
                if not is_alone or len(tree.args) != 1 or tree.keywords:
                    raise misplaced_offset(name)
                offsets[number] = self._variable(name, tree.args[0])
        return [each for each in terms if not offsets.keys() & each.variables], offsets

    def effect_variable(self, number: int) -> ParsedVariable:
        name, tree = self._found[number]
        if isinstance(tree, ast.Subscript) and isinstance(tree.value, ast.Name):
            raise FormulaError(
                f"{name} asks for varying slopes, which cannot be absorbed. If there are few, "
                "write them before the |, as in C(f):x."
            )
        return self._variable(name, tree)

    def _variable(self, name: str, tree: ast.expr | None) -> ParsedVariable:
        scope, options = self._scope, None
        if tree is None:
            return ParsedVariable(name, True, Expression.of_column(scope.column(name)))
        if isinstance(tree, ast.Call) and syntax.called_name(tree) == "C":
            tree, options = _factor_options(tree, scope, name)
        elif isinstance(tree, ast.Call) and scope.calls_own(tree, "i"):
            tree, options = _indicator_options(tree, scope, name)
        expression = bind(tree, scope, name)
        if not expression.all_columns():
            used = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
            hint = suggestion(used[-1] if used else name, scope.columns)
            raise FormulaError(f"{name} uses no column of the data. {hint}")
        return ParsedVariable(name, False, expression, options)


def _factor_options(call: ast.Call, scope: Scope, name: str) -> tuple[ast.expr, FactorOptions]:
    given = dict(zip(["data", "contrasts"], call.args, strict=False))
    given |= {str(each.arg): each.value for each in call.keywords}
    if "data" not in given or len(call.args) > 2 or set(given) - {"data", "contrasts", "levels"}:
        raise FormulaError(f"In {name}, C takes a column, and then `contrasts` or `levels`.")
    contrasts, levels = (
        constant(given[key], scope, name) if key in given else None
        for key in ("contrasts", "levels")
    )
    if levels is not None and not np.iterable(levels):
        raise FormulaError(f"In {name}, `levels` must be a list.")
    return given["data"], FactorOptions(
        contrasts, None if levels is None else level_list(object_array(levels))
    )


def _indicator_options(call: ast.Call, scope: Scope, name: str) -> tuple[ast.expr, FactorOptions]:
    given = {str(each.arg): each.value for each in call.keywords}
    if not 1 <= len(call.args) <= 2 or set(given) - {"ref"}:
        raise FormulaError(f"In {name}, i takes a factor, perhaps a number, and then ref=.")
    ref = constant(given["ref"], scope, name) if given else []
    omitted = level_list(object_array(ref if isinstance(ref, list | tuple | range) else [ref]))
    values = bind(call.args[1], scope, name) if len(call.args) == 2 else None
    if values and not values.all_columns():
        raise FormulaError(
            f"In {name}, the second argument must use a column. For a level, write ref=."
        )
    return call.args[0], FactorOptions(None, None, omitted, values)
