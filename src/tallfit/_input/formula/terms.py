"""A formula's terms, as formulaic parses them."""

from itertools import takewhile
from typing import Any

from ..._errors import FormulaError, InputTypeError
from ..._extras import import_extra
from .scope import Scope
from .variables import Variable


def parse(formula: Any, columns: list[str]) -> tuple[Any, Any]:
    """The terms on each side of the ~."""
    formulaic = import_extra("formulaic", "formula")
    if not isinstance(formula, str):
        raise InputTypeError(
            f'The formula must be text, such as "y ~ x", not {type(formula).__name__}. '
            "It comes first."
        )
    ordinary = [name for name in columns if not name.startswith("__index_level_")]  # from pandas
    try:
        parsed = formulaic.Formula.from_spec(
            formula, context={"__formulaic_variables_available__": ordinary}
        )
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise FormulaError(f"The formula {formula!r} cannot be parsed. {error}") from error
    sides: list[Any] = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if any(isinstance(side, tuple) for side in sides):
        raise FormulaError(
            "| is not supported: there are no absorbed effects or instruments. "
            "Add a factor as + C(name)."
        )
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides) or not len(sides[0]):
        raise FormulaError(f'The formula {formula!r} needs one response and one ~, as in "y ~ x".')
    tokens = takewhile(
        lambda token: token.token[:1] != "~", formulaic.parser.algos.tokenize(formula)
    )
    if any(
        token.kind.value == "value" or (token.kind.value == "operator" and token.token != "+")
        for token in tokens
    ):
        raise FormulaError(
            "Left of the ~, + lists targets and other arithmetic has no meaning. "
            "Write it inside I(), as in I(y / w) ~ x."
        )
    return sides[0], sides[1]


class Term:
    def __init__(self, parsed: Any, variables: dict[str, Variable], scope: Scope) -> None:
        self.name, self.multiplier, self.variables = str(parsed), 1.0, []
        for factor in parsed.factors:
            kind = factor.eval_method.value
            if kind == "literal":
                self.multiplier *= float(factor.expr)
                continue
            if factor.expr not in variables:
                variables[factor.expr] = Variable(factor.expr, kind == "lookup", scope)
            self.variables.append(variables[factor.expr])
