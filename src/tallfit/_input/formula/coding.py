"""The columns that a term becomes: products of numbers and coded factors."""

import itertools
import math
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..._engine.block import Deferred, read_rows
from ..._errors import FormulaError
from ..tables import Table
from .variables import Variable


class Operand(NamedTuple):
    """A variable in a product. A `reduced` factor leaves out what a constant would span."""

    variable: Variable
    reduced: bool = False


def full_rank_products(
    terms: list[list[Variable]], intercept: bool
) -> Iterator[list[tuple[Operand, ...]]]:
    """For each term, the products that add what it spans beyond the earlier terms.

    A factor spans a constant plus its reduced coding, so a term spans one product for each
    subset of its factors. Those that are new are joined again, wherever one is another times a
    reduced factor, into the same times the whole factor.
    """
    covered: set[frozenset[Operand]] = {frozenset()} if intercept else set()
    for term in terms:
        choices = [
            [Operand(each, True), None] if each.is_factor else [Operand(each)] for each in term
        ]
        subsets = [tuple(filter(None, chosen)) for chosen in itertools.product(*choices)]
        new = [subset for subset in subsets if frozenset(subset) not in covered]
        covered.update(map(frozenset, new))
        yield _joined(new)


def _joined(products: list[tuple[Operand, ...]]) -> list[tuple[Operand, ...]]:
    done: list[tuple[Operand, ...]] = []
    for product in sorted(products, key=len):
        for other in done:
            extra = [operand for operand in product if operand not in other]
            if len(product) == len(other) + 1 and len(extra) == 1 and extra[0].reduced:
                whole = tuple(
                    Operand(each.variable) if each == extra[0] else each for each in product
                )
                done = _joined([*(each for each in done if each != other), whole])
                break
        else:
            done.append(product)
    return done


class _Coding:
    """A factor's columns: indicators of some levels, or else a matrix with a row for each level."""

    def __init__(self, variable: Variable, reduced: bool) -> None:
        from formulaic.transforms import contrasts

        levels, scheme = variable.levels, variable.contrasts
        try:
            scheme = (
                contrasts.TreatmentContrasts()
                if scheme is None
                else scheme()
                if isinstance(scheme, type)
                else scheme
            )
            scheme = (
                scheme
                if isinstance(scheme, contrasts.Contrasts)
                else contrasts.CustomContrasts(scheme)
            )
            fields = (
                list(scheme.get_coding_column_names(levels, reduced))
                if len(levels) > reduced
                else []
            )
            self.matrix = None
            if isinstance(scheme, contrasts.TreatmentContrasts) or not fields:
                places = {level: place for place, level in enumerate(levels)}
                self.indicated = np.array([places[field] for field in fields], np.int16)
            else:
                self.matrix = np.vstack(
                    [scheme.get_coding_matrix(levels, reduced), np.full(len(fields), np.nan)]
                )
        except (ValueError, TypeError, IndexError) as error:
            raise FormulaError(
                f"The contrasts of {variable.name} do not suit its levels: {error}"
            ) from error
        pattern = scheme.get_factor_format(levels, reduced)
        self.names = [pattern.format(name=variable.name, field=field) for field in fields]

    def columns(self, codes: np.ndarray, places: np.ndarray) -> Deferred:
        def read(start: int, stop: int) -> list[np.ndarray]:
            own = places.take(codes[start:stop])
            if self.matrix is not None:
                return [self.matrix[own]]
            indicators = (own == self.indicated[:, None]).T  # a byte for each value
            if len(own) and own.min() < 0:
                return [np.where(own < 0, np.nan, indicators[:, 0]), indicators[:, 1:]]
            return [indicators]

        width = len(self.names)
        return Deferred(width, read, width + 8 if self.matrix is None else 8 * width)


class Product:
    """The columns of a product of operands. The first operand's vary fastest, as in R."""

    def __init__(self, operands: tuple[Operand, ...], multiplier: float, term: str) -> None:
        self.operands, self.multiplier, self.term = operands, multiplier, term
        self.codings = [_Coding(*each) if each.variable.is_factor else None for each in operands]
        self._names = [
            coding.names
            if coding
            else [each.variable.name + suffix for suffix in each.variable.suffixes or []]
            for each, coding in zip(operands, self.codings, strict=True)
        ]
        self.width = math.prod(map(len, self._names))

    def names(self) -> list[str]:
        prefix = "" if self.multiplier == 1 else f"{self.multiplier:g}:"
        return [
            prefix + ":".join(reversed(names))
            for names in itertools.product(*reversed(self._names))
        ]

    def columns(self, table: Table, fitted_rows: bool) -> Any:
        """An array or a Deferred."""
        factors = [
            coding.columns(*each.variable.codes(table, fitted_rows))
            if coding
            else each.variable.numbers(table)
            for each, coding in zip(self.operands, self.codings, strict=True)
        ]
        if len(factors) == 1 and self.multiplier == 1:
            return factors[0]

        def read(start: int, stop: int) -> list[np.ndarray]:
            with np.errstate(all="ignore"):
                matrices = [_as_rows(read_rows(each, start, stop)) for each in factors]
                product = reduce(_outer, matrices)
                return [(product if self.multiplier == 1 else product * float(self.multiplier)).T]

        return Deferred(self.width, read, 8 * self.width + 16)


def _as_rows(arrays: list[np.ndarray]) -> np.ndarray:
    """columns x rows; float64, so that no product overflows, unless boolean."""
    matrix = (
        np.atleast_2d(arrays[0].T) if len(arrays) == 1 else np.vstack([each.T for each in arrays])
    )
    return matrix if matrix.dtype == bool else matrix.astype(float, copy=False)


def _outer(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (second[:, None] * first).reshape(len(first) * len(second), -1)
