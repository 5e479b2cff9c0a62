"""The design of a formula fit."""

import copy
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..._engine.block import Block, Deferred, Schema, pick_columns, read_rows
from ..._engine.rows import RowMap, RowValues, reduce_rows
from ..._engine.source import Pace, Source
from ..._engine.state import State
from ..._errors import FormulaError, InputError, InputTypeError, import_extra
from ..batches import Batches
from ..blocks import check_width, weight_column
from ..chunks import is_named_row, one_row
from ..design import Design
from ..labels import complete_labels
from ..tables import Table, check_same_index, check_unique, is_instance, row_index
from .coding import Operand, Product, full_rank_products
from .expression import Scope
from .variables import FoundLevels, Variable, found_levels, merge_levels, scan_levels

T = TypeVar("T")


def _parse(formula: Any, columns: list[str]) -> tuple[Any, Any]:
    """The terms on each side of the ~."""
    formulaic = import_extra("formulaic", "formula")
    if not isinstance(formula, str):
        raise InputTypeError(
            f'The formula must be text, such as "y ~ x", not {type(formula).__name__}. '
            "It comes first."
        )
    try:
        parsed = formulaic.Formula.from_spec(
            formula, context={"__formulaic_variables_available__": columns}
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
    return sides[0], sides[1]


class _Term:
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


class FormulaDesign(Design):
    """Learns levels and transforms from the fitted rows, and applies them to any table."""

    def __init__(
        self, formula: str, batches: Batches, weights: Any, borrowed: Mapping[str, Any], pace: Pace
    ) -> None:
        self.formula, self.weights_name = formula, weights if isinstance(weights, str) else None
        sides = _parse(formula, batches.names)
        scope = Scope(batches.names, borrowed)
        variables: dict[str, Variable] = {}
        left, right = ([_Term(term, variables, scope) for term in side] for side in sides)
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

    def encode(self, weights: Any, labels: list[str], with_levels: bool, table: Table) -> Block:
        """The block of some fitted rows."""
        weighing = (
            ()
            if weights is None
            else (table.numbers(weights),)
            if isinstance(weights, str)
            else weight_column(weights, table.rows).arrays
        )
        check_same_index({"data": table.row_index, "weights": row_index(weights)})
        targets = _columns(self._responses, self._target_picks, table, True)
        for factor in self._lone_factors():
            targets = tuple(_blanked(each, factor.labels(table).codes) for each in targets)
        arrays = weighing + _columns(self._products, self._picks, table, True) + targets
        block = Block.of(arrays, self.schema, weights is not None, table.rows)
        block.labels = tuple(
            factor.labels(table) for factor in self.factors if with_levels
        ) or tuple(
            complete_labels(table.column(name), f"Column {name!r}", table.rows) for name in labels
        )
        return block

    def _encode_new(self, table: Table) -> Block:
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
        for variable in self.variables(False):
            if variable.expression and not variable.expression.carries_over:
                raise FormulaError(
                    f"{variable.name} depends on the other rows of its table, so on new rows it "
                    "would mean something else. Add it to the table as a column, and fit that."
                )
        rows = one_row(X) if is_named_row(X) else X
        return Batches(rows).source(self.columns(False), self._encode_new)

    def attach(self, data: Any, y: Any, weights: Any) -> Source:
        if y is not None:
            raise InputError("A fit from lm takes its response from the table: call fit.on(data).")
        batches = Batches(data)
        batches.forget()
        return TableSource(self, batches, self.weights_name if weights is None else weights)

    def drop_unused_levels(self, source: "TableSource", state: State, pace: Pace) -> bool:
        """Forget the levels that only dropped or weightless rows have. True if there were any."""
        if not self.factors or not 0 < state.nobs < state.tally.rows:
            return False
        row_map = RowMap(state, None, with_weights=True)
        found = reduce_rows(
            source.with_levels(), row_map, partial(_used_levels, self.factors), merge_levels, pace
        )
        for factor, used in zip(self.factors, found, strict=True):
            factor.unused = [level for level in factor.levels if level not in used.levels]
            factor.levels = [level for level in factor.levels if level in used.levels]
        self._lay_out()
        return any(factor.unused for factor in self.factors)


def _used_levels(
    factors: list[Variable], block: Block, pieces: Iterator[RowValues]
) -> list[FoundLevels]:
    used = np.concatenate([rows.weights > 0 for rows in pieces])
    codes = [
        np.flatnonzero(np.bincount(each.codes[block.start : block.stop][used]))
        for each in block.labels
    ]
    return found_levels(factors, block.labels, codes)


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


class TableSource(Source):
    """The fitted rows of a formula, encoded afresh from the user's data on each pass."""

    def __init__(self, design: FormulaDesign, batches: Batches, weights: Any) -> None:
        if not batches.is_whole and weights is not None and not isinstance(weights, str):
            raise InputError(
                "With data that is read in batches, weights must be the name of one of its columns."
            )
        self._design, self._batches, self._weights = design, batches, weights
        self._labels: list[str] | None = None
        self._with_levels = False
        self.local = not is_instance(batches.data, "dask.dataframe", "DataFrame")

    @property
    def row_index(self) -> Any:
        return row_index(self._batches.data)

    def carrying(self, names: list[str]) -> Source:
        source = copy.copy(self)
        source._labels = names
        return source

    def with_levels(self) -> Source:
        """The same rows, with each factor's labels on the blocks."""
        source = copy.copy(self)
        source._with_levels = True
        return source

    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], pace: Pace
    ) -> T | None:
        design, weights, labels = self._design, self._weights, self._labels or []
        columns = design.columns(True) + labels + ([weights] if isinstance(weights, str) else [])
        source = self._batches.source(
            columns, partial(design.encode, weights, labels, self._with_levels)
        )
        return (source if self._labels is None else source.carrying([])).reduce(task, merge, pace)
