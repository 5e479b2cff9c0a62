"""The columns that a term becomes: products of numbers and coded factors."""

import itertools
import math
from collections.abc import Container, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..._engine.data.column_groups import (
    Coded,
    ColumnGroup,
    Deferred,
    pick_columns,
    read_rows,
    width_of,
)
from ..._errors import FormulaError
from ..._kernels import tuning
from ..._lazy import lazy
from ..columns.tables import Table
from ..sources.arguments import MAX_COLUMNS, check_width
from .library import Contrasts
from .variables import NULL, UNUSED, Factor, Numbers, Variable

#: More factors than this in one term would pass the column limit with two levels each.
_MOST_FACTORS = MAX_COLUMNS.bit_length() - 1
#: Keeps a row's combination of levels negative, however many factors are added to it.
_NO_COMBINATION = -(1 << 27)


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

    @property
    def is_codable(self) -> bool:
        levels = math.prod(len(each.names) for each in self._contrasts.values())
        return levels >= tuning.CODED_LEVELS

    def coded_group(self, table: Table, fitted_rows: bool) -> ColumnGroup:
        """The same group, which the passes may also read as a level and a value for each row."""
        group: Any = self.column_group(table, fitted_rows)
        factors = [each for each in self._contrasts if isinstance(each, Factor)]
        codes, places = _joint_codes(factors, table, fitted_rows)
        numbers = [each for each in self._with_values() if isinstance(each.variable, Numbers)]
        values = None
        if numbers or self.term.multiplier != 1:
            values = self._product(numbers, table, fitted_rows)
        lookup, levels = (
            np.roll(places, 1).astype(np.int32),
            math.prod(len(each.levels) for each in factors),
        )
        return group._replace(sparse=Coded(codes, lookup, levels, values, *self._basis))

    @lazy
    def _basis(self) -> tuple[np.ndarray | None, np.ndarray]:
        """The contrasts and picks of a Coded, in which the factors vary faster than the numbers."""
        is_plain = all(each.matrix is None for each in self._contrasts.values())
        matrix, steps, stride = np.ones((1, 1)), {}, 1
        for operand in sorted(self.operands, key=lambda each: each.variable not in self._contrasts):
            own, count = self._contrasts.get(operand.variable), len(self._suffixes(operand))
            if own and is_plain:
                steps[operand], count = (
                    np.array(own.indicated) * stride,
                    _full_width(operand.variable),
                )
            else:
                steps[operand] = np.arange(count) * stride
            if own and not is_plain:
                levels = _full_width(operand.variable)
                coding = np.eye(levels)[:, own.indicated] if own.matrix is None else own.matrix
                matrix = np.kron(coding, matrix)
            stride *= count
        picks = reduce(np.add.outer, [steps[each] for each in self.operands[::-1]]).reshape(-1)
        return None if is_plain else matrix, picks

    def column_group(self, table: Table, fitted_rows: bool) -> ColumnGroup:
        return self._product(self._with_values(), table, fitted_rows)

    def _product(self, operands: list[Operand], table: Table, fitted_rows: bool) -> ColumnGroup:
        groups = [self._operand_group(each, table, fitted_rows) for each in operands]
        groups = groups or [np.broadcast_to(1.0, table.rows)]
        multiplier = self.term.multiplier
        if len(groups) == 1 and multiplier == 1:
            return groups[0]

        def make(start: int, stop: int) -> list[np.ndarray]:
            with np.errstate(all="ignore"):
                matrices = [_as_rows(read_rows(each, start, stop)) for each in groups]
                product = reduce(_outer, matrices)
                return [(product if multiplier == 1 else product * multiplier).T]

        precision = sum(each.precision for each, _ in operands if isinstance(each, Numbers))
        width = math.prod(map(width_of, groups))
        return Deferred(width, make, 8 * width + 16, precision)


def _joint_codes(
    factors: list[Factor], table: Table, fitted_rows: bool
) -> tuple[np.ndarray, np.ndarray]:
    """As `Factor.codes`, for the combinations of their levels. An unused level is any level."""
    found = [factor.codes(table, fitted_rows) for factor in factors]
    found = [(codes, np.where(places == UNUSED, 0, places)) for codes, places in found]
    if len(found) == 1:
        return found[0]
    joint, stride = np.zeros(table.rows, np.int32), 1
    for factor, (codes, places) in zip(factors, found, strict=True):
        joint += (
            np.where(places == NULL, _NO_COMBINATION, places.astype(np.int32) * stride)
            .astype(np.int32)
            .take(codes)
        )
        stride *= len(factor.levels)
    return joint, np.append(np.arange(stride), NULL)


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
