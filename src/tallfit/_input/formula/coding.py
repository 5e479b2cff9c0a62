"""The columns that a term becomes: products of numbers and coded factors."""

import itertools
import math
from collections.abc import Container, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..._engine.data.column_groups import ColumnGroup, Deferred, pick_columns, read_rows
from ..._errors import FormulaError
from ..columns.tables import Table
from ..sources.arguments import MAX_COLUMNS, check_width
from .library import Contrasts
from .variables import NULL, Factor, Numbers, Variable

#: More factors than this in one term would pass the column limit with two levels each.
_MOST_FACTORS = MAX_COLUMNS.bit_length() - 1


class Term(NamedTuple):
    variables: tuple[Variable, ...]
    multiplier: float

    def _prefixed(self, parts: Sequence[str]) -> str:
        return ":".join([f"{self.multiplier:g}"] * (self.multiplier != 1) + list(parts))

    def name(self, quoted: Container[Variable]) -> str:
        names = [_name(each, quoted) for each in self.variables]
        return self._prefixed(
            [
                each.spelling if ":" in name else name
                for each, name in zip(self.variables, names, strict=True)
            ]
        )

    def spelling(self) -> str:
        return self._prefixed([each.spelling for each in self.variables])


def _name(variable: Variable, quoted: Container[Variable]) -> str:
    return f"`{variable.name}`" if variable in quoted else variable.name


class Operand(NamedTuple):
    """A variable in a product. If `reduced`, it leaves out what a constant would span."""

    variable: Variable
    reduced: bool = False


def _full_width(variable: Variable) -> int:
    if isinstance(variable, Numbers):
        return len(variable.suffixes)
    assert isinstance(variable, Factor)
    return len(variable.levels)


def full_rank_products(terms: Sequence[Term], intercept: bool) -> list["Product"]:
    """For each term, the products that add what it spans beyond the earlier terms.

    A factor spans a constant plus its reduced coding, so a term spans one product for each
    subset of its factors. Those that are new are joined again, wherever one is another times a
    reduced factor, into the same times the whole factor.
    """
    covered: set[frozenset[Operand]] = {frozenset()} if intercept else set()
    products: list[Product] = []
    width = 0
    for term in terms:
        if sum(each.spans_constant for each in term.variables) > _MOST_FACTORS:
            raise FormulaError(
                f"{term.spelling()} joins over {_MOST_FACTORS} factors, which is the limit. "
                "Combine some into one column first."
            )
        choices = [
            [Operand(each, True), None] if each.spans_constant else [Operand(each)]
            for each in term.variables
        ]
        subsets = [tuple(filter(None, chosen)) for chosen in itertools.product(*choices)]
        new = [subset for subset in subsets if frozenset(subset) not in covered]
        covered.update(map(frozenset, new))
        width += sum(math.prod(_full_width(each) - less for each, less in subset) for subset in new)
        check_width(width, "The formula")
        products += [Product(term, operands) for operands in _joined(new)]
    return [product for product in products if product.width]


def _joined(products: list[tuple[Operand, ...]]) -> Iterator[tuple[Operand, ...]]:
    done: dict[frozenset[Operand], tuple[int, tuple[Operand, ...]]] = {}
    for age, product in enumerate(sorted(products, key=len)):
        while partners := [
            (done[rest][0], rest, extra)
            for extra in product
            if extra.reduced and (rest := frozenset(product) - {extra}) in done
        ]:
            _, oldest, joining = min(partners, key=lambda partner: partner[0])
            del done[oldest]
            product = tuple(Operand(each.variable) if each == joining else each for each in product)
        done[frozenset(product)] = age, product
    return (product for _, product in done.values())


def _coded(contrasts: Contrasts, codes: np.ndarray, places: np.ndarray) -> Deferred:
    """Rows of an unused level get any finite values: their target marks them."""
    width, indicated = len(contrasts.names), np.array(contrasts.indicated, np.int16)

    def indicators(start: int, stop: int) -> list[np.ndarray]:
        own = places.take(codes[start:stop])
        columns = (own == indicated[:, None]).T  # a byte for each value
        if len(own) and own.min() < 0:
            return [np.where(own == NULL, np.nan, columns[:, 0]), columns[:, 1:]]
        return [columns]

    if contrasts.matrix is None:
        return Deferred(width, indicators, width + 8)
    matrix = np.vstack([contrasts.matrix, np.zeros(width), np.full(width, np.nan)])
    return Deferred(width, lambda start, stop: [matrix[places.take(codes[start:stop])]], 8 * width)


class Product:
    """The columns of a product of operands. The first operand's vary fastest, as in R."""

    def __init__(self, term: Term, operands: tuple[Operand, ...]) -> None:
        self.term, self.operands = term, operands
        self._contrasts: dict[Variable, Contrasts] = {
            variable: variable.coding(reduced)
            for variable, reduced in operands
            if isinstance(variable, Factor)
        }
        self.width = math.prod(len(self._suffixes(each)) for each in operands)

    def _suffixes(self, operand: Operand) -> Sequence[str]:
        variable = operand.variable
        if isinstance(variable, Numbers):
            return variable.suffixes[: len(variable.suffixes) - operand.reduced]
        return [name.removeprefix(variable.name) for name in self._contrasts[variable].names]

    def names(self, quoted: Container[Variable]) -> list[str]:
        """`quoted` variables get backticks, which tell them from terms of the same text."""
        parts = [
            [_name(each.variable, quoted) + suffix for suffix in self._suffixes(each)]
            for each in self.operands
        ]
        return [self.term._prefixed(names[::-1]) for names in itertools.product(*parts[::-1])]

    def _with_values(self) -> list[Operand]:
        """The operands, and the single columns that any i() among them is multiplied by."""
        values = [each.values for each, _ in self.operands if isinstance(each, Factor)]
        return [*self.operands, *map(Operand, filter(None, values))]

    def _operand_group(self, operand: Operand, table: Table, fitted_rows: bool) -> ColumnGroup:
        variable = operand.variable
        if isinstance(variable, Factor):
            return _coded(self._contrasts[variable], *variable.codes(table, fitted_rows))
        assert isinstance(variable, Numbers)
        group = variable.column_group(table)
        return (
            pick_columns([group], range(len(variable.suffixes) - 1)) if operand.reduced else group
        )

    def column_group(self, table: Table, fitted_rows: bool) -> ColumnGroup:
        groups = [self._operand_group(each, table, fitted_rows) for each in self._with_values()]
        multiplier = self.term.multiplier
        if len(groups) == 1 and multiplier == 1:
            return groups[0]

        def make(start: int, stop: int) -> list[np.ndarray]:
            with np.errstate(all="ignore"):
                matrices = [_as_rows(read_rows(each, start, stop)) for each in groups]
                product = reduce(_outer, matrices)
                return [(product if multiplier == 1 else product * multiplier).T]

        precision = sum(
            each.precision for each, _ in self._with_values() if isinstance(each, Numbers)
        )
        return Deferred(self.width, make, 8 * self.width + 16, precision)


def _as_rows(arrays: list[np.ndarray]) -> np.ndarray:
    """columns x rows; float64, so that no product overflows, unless boolean."""
    matrix = (
        np.atleast_2d(arrays[0].T) if len(arrays) == 1 else np.vstack([each.T for each in arrays])
    )
    return matrix if matrix.dtype == bool else matrix.astype(float, copy=False)


def _outer(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    product = second[:, None] * first
    # Infinity times zero would be NaN, and the row would be dropped where it is refused.
    if any(each.dtype != bool and np.isinf(each).any() for each in (first, second)):
        product[np.isnan(product) & ~np.isnan(second[:, None]) & ~np.isnan(first)] = np.inf
    return product.reshape(len(first) * len(second), -1)
