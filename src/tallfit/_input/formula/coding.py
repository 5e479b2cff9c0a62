"""The columns that a term becomes: products of numbers and coded factors."""

import itertools
import math
from collections.abc import Container, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..._engine.data.column_groups import (
    Coded,
    ColumnGroup,
    Deferred,
    pick_columns,
    read_rows,
    width_of,
)
from ..._kernels import tuning
from ..._lazy import lazy
from ..columns.tables import Table
from ..design import Indicators
from .library import Contrasts
from .terms import Operand, Term, full_width, shown_name
from .variables import NULL, UNUSED, Factor, Numbers, Variable

#: Keeps a row's combination of levels negative, however many factors are added to it.
_NO_COMBINATION = -(1 << 27)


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
            [shown_name(each.variable, quoted) + suffix for suffix in self._suffixes(each)]
            for each in self.operands
        ]
        return [self.term.prefixed(names[::-1]) for names in itertools.product(*parts[::-1])]

    def indicators(self) -> Indicators | None:
        """If it is one i() and no more."""
        (factor, _), *others = self.operands
        if others or not (isinstance(factor, Factor) and factor.spelling.startswith("i(")):
            return None
        columns = dict(zip(self._contrasts[factor].indicated, self.names(()), strict=True))
        name = " ".join(factor.expression.columns.values())
        return Indicators(name, factor.levels, [*map(columns.get, range(len(factor.levels)))])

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

    @lazy
    def is_codable(self) -> bool:
        """The sums are kept by level, so contrasts must be about as many, and safe to square."""
        for variable, own in self._contrasts.items():
            sizes = np.ones(1) if own.matrix is None else np.abs(own.matrix).max(axis=0)
            is_narrow = 4 * len(own.names) < full_width(variable)
            if is_narrow or not np.all((sizes > 2.0**-20) & (sizes < 2.0**20)):
                return False
        return (
            math.prod(len(each.names) for each in self._contrasts.values()) >= tuning.CODED_COLUMNS
        )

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
                    full_width(operand.variable),
                )
            else:
                steps[operand] = np.arange(count) * stride
            if own and not is_plain:
                levels = full_width(operand.variable)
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
