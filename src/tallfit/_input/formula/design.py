"""The design of a formula fit."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..._engine.block import Block, Deferred, Schema, pick_columns, read_rows
from ..._engine.rows import RowMap, reduce_rows
from ..._engine.source import Pace, Source
from ..._engine.state import State
from ..._errors import FormulaError, InputError
from ..batches import Batches
from ..blocks import check_width, weight_column
from ..chunks import is_named_row, one_row
from ..design import Design
from ..tables import Table, check_same_index, check_unique, row_index
from .coding import Operand, Product, full_rank_products
from .levels import merge_levels, scan_levels, used_levels
from .scope import Scope
from .source import TableSource
from .terms import Term, parse
from .variables import Variable

T = TypeVar("T")


class FormulaDesign(Design):
    """Learns levels and transforms from the fitted rows, and applies them to any table."""

    def __init__(
        self, formula: str, batches: Batches, weights: Any, borrowed: Mapping[str, Any], pace: Pace
    ) -> None:
        self.formula, self.weights_name = formula, weights if isinstance(weights, str) else None
        sides = parse(formula, batches.names)
        scope = Scope(batches.names, borrowed)
        variables: dict[str, Variable] = {}
        left, right = ([Term(term, variables, scope) for term in side] for side in sides)
        self.intercept = any(not term.variables for term in right)
        self._left, self._right = left, [term for term in right if term.variables]
        for variable in variables.values():
            variable.learn(batches, pace)
        for variable in (each for term in left for each in term.variables):
            if variable.is_factor:
                raise FormulaError(
                    f"The response {variable.name} holds text or categories. "
                    "Convert it to numbers, or compare it with a level, as in I(y == 'yes')."
                )
        self.factors = [variable for variable in variables.values() if variable.is_factor]
        scan_levels(self.factors, batches, pace)
        self._lay_out()

    def _lay_out(self) -> None:
        coded = full_rank_products([term.variables for term in self._right], self.intercept)
        products = [
            Product(operands, term.multiplier, term.name)
            for term, own in zip(self._right, coded, strict=True)
            for operands in own
        ]
        check_width(sum(product.width for product in products), "The formula")
        self._products = [product for product in products if product.width]
        self._responses = [
            Product(tuple(map(Operand, term.variables)), term.multiplier, term.name)
            for term in self._left
        ]
        names, targets = (
            tuple(name for each in side for name in each.names())
            for side in (self._products, self._responses)
        )
        check_unique(names, "The formula")
        self.schema = Schema(len(names), len(targets), names, targets, len(targets) == 1)
        #: The columns and targets that are wanted, of those that the products make; None for all.
        self._picks: list[int] | None = None
        self._target_picks: list[int] | None = None

    def terms(self) -> list[str]:
        terms = [product.term for product in self._products for _ in range(product.width)]
        return terms if self._picks is None else [terms[j] for j in self._picks]

    def subset(self, columns: list[int], targets: list[int], flat: bool) -> "FormulaDesign":
        design = copy.copy(self)
        design.schema = super().subset(columns, targets, flat).schema
        design._products, design._picks = _narrowed(self._products, self._picks, columns)
        design._responses, design._target_picks = _narrowed(
            self._responses, self._target_picks, targets
        )
        return design

    def variables(self, with_targets: bool) -> list[Variable]:
        products = self._products + self._responses * with_targets
        used = [operand.variable for product in products for operand in product.operands]
        return list(dict.fromkeys(used + self._lone_factors() * with_targets))

    def _lone_factors(self) -> list[Variable]:
        """Factors of one level have no column, yet their nulls are missing values."""
        return [factor for factor in self.factors if len(factor.levels) <= 1]

    def source(self, batches: Batches, weights: Any) -> TableSource:
        """The rows to be fitted."""
        if not batches.is_whole and weights is not None and not isinstance(weights, str):
            raise InputError(
                "With data that is read in batches, weights must be the name of one of its columns."
            )
        columns = self.columns(True) + ([weights] if isinstance(weights, str) else [])
        return TableSource(batches, columns, partial(self._encode_fitted, weights))

    def _encode_fitted(self, weights: Any, table: Table) -> Block:
        weighing: tuple[Any, ...] = ()
        if isinstance(weights, str):
            weighing = (table.numbers(weights),)
        elif weights is not None:
            weighing = weight_column(weights, table.rows).arrays
        check_same_index({"data": table.row_index, "weights": row_index(weights)})
        targets = _columns(self._responses, self._target_picks, table, True)
        for factor in self._lone_factors():
            codes, places = factor.codes(table, True)
            targets = tuple(_blanked(each, places[codes]) for each in targets)
        arrays = weighing + _columns(self._products, self._picks, table, True) + targets
        return Block.of(arrays, self.schema, weights is not None, table.rows)

    def _encode_new(self, table: Table) -> Block:
        for variable in self.variables(False):
            expression = variable.expression
            if (
                expression
                and not expression.is_row_wise
                and not (expression.carries_over and expression.acts_row_by_row(table))
            ):
                raise FormulaError(
                    f"{variable.name} depends on the other rows of its table, so on new rows it "
                    "would mean something else. Add it to the table as a column, and fit that."
                )
        for factor in self._lone_factors():
            if set(factor.columns()) <= set(table.names):
                factor.codes(table, False)  # refuses an unseen level
        arrays = _columns(self._products, self._picks, table, False)
        return Block.of(
            arrays, Schema(self.schema.p, 0, self.schema.given_names), False, table.rows
        )

    def columns(self, fitted_rows: bool) -> list[str]:
        """The columns of the data that are read."""
        return [name for variable in self.variables(fitted_rows) for name in variable.columns()]

    def new_rows(self, X: Any) -> Source:
        rows = one_row(X) if is_named_row(X) else X
        return Batches(rows).source(self.columns(False), self._encode_new)

    def attach(self, data: Any, y: Any, weights: Any) -> Source:
        if y is not None:
            raise InputError("A fit from lm takes its response from the table: call fit.on(data).")
        batches = Batches(data)
        batches.forget()
        return self.source(batches, self.weights_name if weights is None else weights)

    def drop_unused_levels(self, source: TableSource, state: State, pace: Pace) -> bool:
        """Forget the levels that only dropped or weightless rows have. True if there were any."""
        if not self.factors or not 0 < state.nobs < state.tally.rows:
            return False
        row_map = RowMap(state, None, with_weights=True)
        found = reduce_rows(
            replace(source, labels=tuple(factor.labels for factor in self.factors)),
            row_map,
            partial(used_levels, self.factors),
            merge_levels,
            pace,
        )
        for factor, used in zip(self.factors, found, strict=True):
            factor.unused = [level for level in factor.levels if level not in used.levels]
            factor.levels = [level for level in factor.levels if level in used.levels]
        self._lay_out()
        return any(factor.unused for factor in self.factors)


def _narrowed(
    products: list[Product], picks: list[int] | None, wanted: list[int]
) -> tuple[list[Product], list[int]]:
    """The products that make the wanted columns, and where those stand among what they make."""
    made = [(product, j) for product in products for j in range(product.width)]
    chosen = [made[j if picks is None else picks[j]] for j in wanted]
    needed = list(dict.fromkeys(product for product, _ in chosen))
    places = {
        column: place
        for place, column in enumerate(
            (product, j) for product in needed for j in range(product.width)
        )
    }
    return needed, [places[column] for column in chosen]


def _columns(
    products: list[Product], picks: list[int] | None, table: Table, fitted_rows: bool
) -> tuple[Any, ...]:
    arrays = tuple(product.columns(table, fitted_rows) for product in products)
    return arrays if picks is None else (pick_columns(arrays, picks),)


def _blanked(columns: Any, codes: np.ndarray) -> Deferred:
    def read(start: int, stop: int) -> list[np.ndarray]:
        return [
            np.where(codes[start:stop] < 0, np.nan, each.T).T
            for each in read_rows(columns, start, stop)
        ]

    return Deferred(1, read, 8)
