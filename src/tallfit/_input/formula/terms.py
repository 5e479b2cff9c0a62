"""A formula's terms, and the operands of their products."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from .variables import Factor, Numbers, Variable


class Term(NamedTuple):
    variables: tuple[Variable, ...]
    multiplier: float

    def prefixed(self, parts: Sequence[str]) -> str:
        return ":".join([f"{self.multiplier:g}"] * (self.multiplier != 1) + list(parts))

    def name(self, quoted: Container[Variable]) -> str:
        names = [shown_name(each, quoted) for each in self.variables]
        return self.prefixed(
            [
                each.spelling if ":" in name else name
                for each, name in zip(self.variables, names, strict=True)
            ]
        )

    def spelling(self) -> str:
        return self.prefixed([each.spelling for each in self.variables])


def shown_name(variable: Variable, quoted: Container[Variable]) -> str:
    return f"`{variable.name}`" if variable in quoted else variable.name


class Operand(NamedTuple):
    """A variable in a product. If `reduced`, it leaves out what a constant would span."""

    variable: Variable
    reduced: bool = False


def full_width(variable: Variable) -> int:
    if isinstance(variable, Numbers):
        return len(variable.suffixes)
    assert isinstance(variable, Factor)
    return len(variable.levels)
