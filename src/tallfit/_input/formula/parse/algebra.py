"""What a formula's operators do to its terms."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from ...._errors import FormulaError
from ...sources.arguments import MAX_COLUMNS
from ..library import Node


class ParsedTerm(NamedTuple):
    """A product of variables, each given by its number. With none it is the intercept."""

    variables: tuple[int, ...]
    multiplier: float = 1.0

    def times(self, other: "ParsedTerm") -> "ParsedTerm":
        both = tuple(dict.fromkeys(self.variables + other.variables))
        return ParsedTerm(both, self.multiplier * other.multiplier)


#: In order of first appearance. a:b and b:a have one key.
_Terms = dict[tuple[frozenset[int], float], ParsedTerm]


def _distinct(terms: Iterable[ParsedTerm], earlier: _Terms | None = None) -> _Terms:
    """`earlier` is added to, so that a long sum takes linear time."""
    distinct = {} if earlier is None else earlier
    for term in terms:
        distinct.setdefault((frozenset(term.variables), term.multiplier), term)
        if len(distinct) > MAX_COLUMNS + 1:
            raise FormulaError(
                f"The formula has over {MAX_COLUMNS:,} terms, and the limit is that many columns. "
                "Use fewer variables, or lower interactions."
            )
    return distinct


def _interactions(left: _Terms, right: _Terms) -> _Terms:
    return _distinct(a.times(b) for a in left.values() for b in right.values())


class Algebra(NamedTuple):
    """Expands a tree. `spell` writes a variable out, and `dot` gives those that . stands for."""

    spell: Callable[[int], str]
    dot: Callable[[], Sequence[int]]

    def terms(self, tree: Any) -> list[ParsedTerm]:
        """Main effects come first, then pairs, and so on."""
        terms = list(self._expand(tree).values())
        if any(not term.variables and term.multiplier != 1 for term in terms):
            raise FormulaError(
                "In a formula the only numbers are 0 and 1, for the intercept. Write arithmetic "
                "inside I(), as in I(2 * x), and a column that is named by a number in backticks."
            )
        counts = Counter(frozenset(term.variables) for term in terms)
        if twins := [term for term in terms if counts[frozenset(term.variables)] > 1]:
            product = " * ".join(map(self.spell, twins[0].variables))
            raise FormulaError(
                f"The formula has {product} twice, with different multipliers: its / and * make "
                f"interactions. Write arithmetic inside I(), as in I({product} / 100)."
            )
        return sorted(terms, key=lambda term: len(term.variables))

    def _expand(self, tree: Any) -> _Terms:
        spine = []
        while isinstance(tree, Node) and tree.operands:
            spine.append(tree)
            tree = tree.operands[0]
        terms = _distinct(self._leaf(tree))
        for node in reversed(spine):
            if len(node.operands) == 1:
                terms = terms if node.symbol == "+" else {}
            elif node.symbol in ("**", "^"):
                terms = self._power(terms, node.operands[1])
            else:
                terms = self._combine(node.symbol, terms, self._expand(node.operands[1]))
        return terms

    def _leaf(self, leaf: Any) -> list[ParsedTerm]:
        if isinstance(leaf, Node):
            return [ParsedTerm((each,)) for each in self.dot()]
        if isinstance(leaf, int):
            return [ParsedTerm((leaf,))]
        try:
            return [ParsedTerm((), float(leaf))]
        except ValueError as error:
            raise FormulaError(
                "A string is not a term. Put a column's name in backticks, as in `odd name`."
            ) from error

    def _combine(self, symbol: str, left: _Terms, right: _Terms) -> _Terms:
        if symbol == "+":
            return _distinct(right.values(), left)
        if symbol == "-":
            return {key: term for key, term in left.items() if key not in right}
        if symbol in ("/", "in"):
            outer, inner = (left, right) if symbol == "/" else (right, left)
            if any(term.multiplier != 1 and not term.variables for term in inner.values()):
                raise FormulaError(
                    "In a formula, / nests one term in another, and does not divide. "
                    "Write arithmetic inside I(), as in I(x / 100)."
                )
            within = reduce(ParsedTerm.times, outer.values(), ParsedTerm(()))
            return _distinct(map(within.times, inner.values()), outer)
        if left.keys() == right.keys():
            self._refuse_power_of_one_term(left, 2)
        products = _interactions(left, right)
        return products if symbol == ":" else _distinct([*right.values(), *products.values()], left)

    def _power(self, base: _Terms, exponent: Any) -> _Terms:
        if not (isinstance(exponent, str) and exponent.isdecimal()):
            raise FormulaError(
                "After ** a formula needs a whole number, the highest order of interaction. "
                "Write the power of a number inside I(), as in I(x**0.5)."
            )
        self._refuse_power_of_one_term(base, int(exponent))
        terms = base
        for _ in range(min(int(exponent), len(base)) - 1):
            terms = _interactions(terms, base)
        return terms

    def _refuse_power_of_one_term(self, base: _Terms, exponent: int) -> None:
        variables = [term.variables for term in base.values()]
        if len(variables) == 1 and variables[0] and exponent > 1:
            product = " * ".join(map(self.spell, variables[0]))
            product = product if len(variables[0]) == 1 else f"({product})"
            raise FormulaError(
                f"In a formula, {product} times itself is only {product}, as ** and * make "
                f"interactions. For the power, write I({product}**{exponent})."
            )


def effect_numbers(tree: Any) -> list[tuple[int, ...]]:
    """The variables of each effect after the |. With no tree there are none."""
    if tree is None:
        return []
    effects = {
        frozenset(numbers): numbers
        for effect in operands_of(tree, ("+",))
        if effect != "1" and (numbers := tuple(dict.fromkeys(operands_of(effect, ("^", ":")))))
    }
    if not effects or not all(isinstance(each, int) for numbers in effects for each in numbers):
        raise FormulaError(
            "After the |, list the effects to absorb with +, and join the columns of one with ^, "
            "as in y ~ x | firm + industry^year."
        )
    return list(effects.values())


def operands_of(tree: Any, symbols: tuple[str, ...]) -> list[Any]:
    if isinstance(tree, Node) and tree.symbol in symbols:
        return [leaf for each in tree.operands for leaf in operands_of(each, symbols)]
    return [tree]
