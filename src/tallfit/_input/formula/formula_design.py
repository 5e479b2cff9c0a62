"""The design of a formula fit."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.column_groups import (
    ColumnGroup,
    Deferred,
    one_column,
    pick_columns,
    read_rows,
    width_of,
)
from ..._engine.data.counted_rows import with_counts
from ..._engine.data.schema import Schema
from ..._engine.passes.source import Source
from ..._errors import InputError
from ..._kernels.tuning import is_worth_coding
from ..columns.kinds import is_one_shot, is_table
from ..columns.tables import Table, check_unique
from ..design import INTERCEPT, Design, Indicators
from ..sources.batches import Batches
from ..sources.dispatch import as_batches
from ..sources.user_source import UserSource
from .coding import Product
from .full_rank import full_rank_products
from .new_rows import as_table, check_new_rows
from .offsets import less, summed
from .parse.parsing import product_spellings
from .table_source import TableSource
from .terms import Operand, Term
from .variables import NULL, UNUSED, AbsorbedEffect, Factor, Numbers, Variable
from .weighing import Weighing


class _Side(NamedTuple):
    """The products that make one side's columns, and which of those are wanted; None for all."""

    products: tuple[Product, ...]
    picks: list[int] | None = None

    def _made(self) -> list[tuple[Product, int]]:
        return [(product, j) for product in self.products for j in range(product.width)]

    def columns(self) -> list[tuple[Product, int]]:
        made = self._made()
        return made if self.picks is None else [made[j] for j in self.picks]

    def narrowed(self, wanted: list[int]) -> "_Side":
        columns = self.columns()
        chosen = [columns[j] for j in wanted]
        needed = _Side(tuple(dict.fromkeys(product for product, _ in chosen)))
        places = {column: place for place, column in enumerate(needed._made())}
        return needed._replace(picks=[places[column] for column in chosen])

    def variables(self) -> list[Variable]:
        return [operand.variable for product in self.products for operand in product.operands]

    def column_groups(self, table: Table, fitted_rows: bool) -> tuple[ColumnGroup, ...]:
        coded = sum(each.width for each in self.products if each.is_codable)
        dense = sum(each.width for each in self.products) - coded
        codes = self.picks is None and is_worth_coding(coded, dense)
        groups = tuple(
            (each.coded_group if codes and each.is_codable else each.column_group)(
                table, fitted_rows
            )
            for each in self.products
        )
        return groups if self.picks is None else (pick_columns(groups, self.picks),)


@dataclass(frozen=True, eq=False)
class FormulaDesign(Design):
    """Levels and transforms that were learnt from the fitted rows, to be applied to any table.

    weighing  the names of the weights and the counts, if they were given so
    quoted    the columns whose names need backticks to tell them from other terms'
    """

    schema: Schema
    formula: str = field()  # no default, though Design has one
    weighing: Weighing
    intercept: bool
    target_terms: tuple[Term, ...]
    right_terms: tuple[Term, ...]
    targets: _Side
    predictors: _Side
    quoted: frozenset[Variable]
    effects: tuple[AbsorbedEffect, ...]
    offsets: tuple[Numbers, ...]

    @property
    def effect_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(effect.name for effect in self.effects)

    @classmethod
    def of(
        cls,
        formula: str,
        left: tuple[Term, ...],
        right: tuple[Term, ...],
        intercept: bool,
        weighing: Weighing,
        effects: tuple[AbsorbedEffect, ...],
        offsets: tuple[Numbers, ...],
    ) -> "FormulaDesign":
        targets = _Side(tuple(Product(term, tuple(map(Operand, term.variables))) for term in left))
        predictors = _Side(tuple(full_rank_products(right, intercept)))
        quoted = _clashing(predictors, [INTERCEPT] * intercept) | _clashing(targets, [])
        names, target_names = (
            tuple(name for each in side.products for name in each.names(quoted))
            for side in (predictors, targets)
        )
        check_unique(names, "The formula")
        schema = Schema(len(names), len(target_names), names, target_names, len(target_names) == 1)
        parts = left, right, targets, predictors, quoted, effects, offsets
        return cls(schema, formula, weighing, intercept, *parts)

    def terms(self) -> list[str]:
        return [product.term.name(self.quoted) for product, _ in self.predictors.columns()]

    def _terms_by_name(self) -> dict[str, Term]:
        return {each.term.name(self.quoted): each.term for each in self.predictors.products}

    def term_spelt(self, text: str) -> str | None:
        wanted = product_spellings(text, _columns_of(self.variables()))
        for name, term in self._terms_by_name().items():
            if {each.spelling for each in term.variables} == wanted:
                return name
        return None

    def containing_terms(self) -> dict[str, set[str]]:
        terms, having = self._terms_by_name(), defaultdict(set)
        for name, term in terms.items():
            for variable in term.variables:
                having[variable].add(name)
        return {
            name: set.intersection(*map(having.__getitem__, term.variables)) - {name}
            for name, term in terms.items()
        }

    def sole_variable(self) -> str | None:
        variables = self._read_in_new_rows()
        are_numbers = all(isinstance(each, Numbers) and each.carries_over for each in variables)
        columns = _columns_of(variables)
        return columns[0] if are_numbers and len(columns) == 1 else None

    def along_levels(self, term: str) -> Indicators | None:
        own = [each for each in self.predictors.products if each.term.name(self.quoted) == term]
        return own[0].indicators() if len(own) == 1 else None

    def subset(self, columns: list[int], targets: list[int], flat: bool) -> "FormulaDesign":
        schema = self.schema.subset(columns, targets, flat)
        predictors = self.predictors.narrowed(columns)
        is_whole = columns == list(range(self.schema.p))
        return replace(
            self,
            schema=schema,
            formula=self.formula if is_whole else self._formula_of(predictors, schema.names),
            targets=self.targets.narrowed(targets),
            predictors=predictors,
        )

    def _formula_of(self, chosen: _Side, names: list[str]) -> str:
        """A term that has lost some of its columns is written as those that are left."""
        widths: Counter[Term] = Counter()
        for product in full_rank_products(self.right_terms, self.intercept):
            widths[product.term] += product.width
        terms = [product.term for product, _ in chosen.columns()]
        kept = Counter(terms)
        parts = [
            term.spelling() if kept[term] == widths[term] else name
            for term, name in zip(terms, names, strict=True)
        ]
        parts += [each.spelling for each in self.offsets]
        right = [*["0"] * (not self.intercept), *dict.fromkeys(parts)] or ["1"]
        left, absorbed = (
            map(Term.spelling, self.target_terms),
            [each.spelling for each in self.effects],
        )
        return " | ".join(
            filter(None, [f"{' + '.join(left)} ~ {' + '.join(right)}", " + ".join(absorbed)])
        )

    def variables(self) -> list[Variable]:
        """All of the formula's, whether or not they have a column."""
        terms = self.target_terms + self.right_terms
        return [*dict.fromkeys(each for term in terms for each in term.variables), *self.offsets]

    def factors(self) -> list[Factor]:
        return [each for each in self.variables() if isinstance(each, Factor)]

    def with_factors(self, changed: dict[Variable, Factor]) -> "FormulaDesign":
        right = tuple(
            term._replace(variables=tuple(changed.get(each, each) for each in term.variables))
            for term in self.right_terms
        )
        rest = self.intercept, self.weighing, self.effects, self.offsets
        return self.of(self.formula, self.target_terms, right, *rest)

    def _row_marking_factors(self) -> list[Factor]:
        """Those with rows that no column marks: of an unused level, or null beside a lone one."""
        return [
            each
            for each in self.factors()
            if len(each.levels) <= max(len(each.omitted), 1) or each.unused
        ]

    def source(self, batches: Batches, weighing: Weighing) -> TableSource:
        """The rows to be fitted."""
        used = self._read_in_new_rows() + self.targets.variables() + self._row_marking_factors()
        columns = _columns_of(used) + weighing.columns(batches)
        return TableSource(batches, columns, partial(self._encode_fitted, weighing))

    def _encode_fitted(self, weighing: Weighing, table: Table) -> Block:
        weights, counts = (weighing.group(name, table) for name in weighing._fields)
        targets, offsets = self.targets.column_groups(table, True), summed(self.offsets, table)
        if offsets is not None:
            targets = tuple(less(each, offsets) for each in targets)
        given = [each for each in (weights, counts) if each is not None]
        for factor in self._row_marking_factors():
            sparing = given if self.effects else None
            targets = tuple(_marked(each, *factor.codes(table, True), sparing) for each in targets)
        groups = self.predictors.column_groups(table, True) + targets
        groups = groups if weights is None else (weights, *groups)
        block = Block.of(groups, self.schema, weights is not None, table.rows)
        block = block if counts is None else with_counts(block, counts)
        return self._with_effects(block._replace(offsets=offsets), table)

    def _with_effects(self, block: Block, table: Table) -> Block:
        if not self.effects:
            return block
        return block._replace(effects=tuple(effect.labels(table) for effect in self.effects))

    def _read_in_new_rows(self) -> list[Variable]:
        absorbed = [variable for effect in self.effects for variable in effect.variables]
        return [*self.predictors.variables(), *absorbed, *self.offsets]

    def _encode_new(self, table: Table) -> Block:
        for variable in dict.fromkeys(self._read_in_new_rows()):
            check_new_rows(variable, table)
        for factor in self.factors():
            if len(factor.levels) == 1 and all(name in table for name in factor.columns()):
                factor.codes(table, False)  # it has no column, but refuses an unseen level
        groups = self.predictors.column_groups(table, False)
        block = Block.of(groups, self.schema.without_targets(), False, table.rows)
        return self._with_effects(block._replace(offsets=summed(self.offsets, table)), table)

    def new_rows(self, X: Any, absorb: Any = None) -> Source:
        _refuse_absorb(absorb)
        columns = _columns_of(self._read_in_new_rows())
        return as_batches(as_table(X, columns)).source(columns, self._encode_new)

    def labelled_rows(self, X: Any, names: list[str]) -> Source:
        """New rows, on blocks that have these of their columns as `labels`."""
        columns = _columns_of(self._read_in_new_rows())
        batches = as_batches(X if is_table(X) else as_table(X, columns + names))
        return TableSource(batches, columns, self._encode_new).with_label_columns(names)

    def new_weights(self, X: Any, name: str | None) -> Source | None:
        if name is (own := self.weighing.weights) is None:
            return None
        if is_one_shot(X):
            raise InputError(
                "The new rows can be read only once, and their weights take a pass of their own. "
                "Pass a function that opens them afresh, or give weights as values."
            )
        batches = as_batches(as_table(X, _columns_of(self._read_in_new_rows())))
        name = own if name is None and own in batches.names else name
        return None if name is None else batches.source([name], partial(_one_column, name))

    def attach(self, data: Any, y: Any, weights: Any, counts: Any, absorb: Any) -> UserSource:
        _refuse_absorb(absorb)
        if y is not None:
            raise InputError("A fit from lm takes its response from the table: call fit.on(data).")
        pairs = zip((weights, counts), self.weighing, strict=True)
        weighing = Weighing(*(own if given is None else given for given, own in pairs))
        return self.source(as_batches(data), weighing)


def _refuse_absorb(absorb: Any) -> None:
    if absorb is not None:
        raise InputError(
            "A fit from lm takes any absorbed effects from the table. Leave absorb out."
        )


def _one_column(name: str, table: Table) -> Block:
    return Block.of((table.numbers(name),), Schema(1, 0, (name,)), False, table.rows)


def _columns_of(variables: Sequence[Variable]) -> list[str]:
    return list(dict.fromkeys(name for variable in variables for name in variable.columns()))


def _clashing(side: _Side, reserved: list[str]) -> frozenset[Variable]:
    """The bare columns whose names could be, and here are, mistaken for other terms'."""
    names = reserved + [name for product in side.products for name in product.names(())]
    terms = [term.name(()) for term in dict.fromkeys(each.term for each in side.products)]
    if len(set(names)) == len(names) and len(set(terms)) == len(terms):
        return frozenset()
    bare = [each for each in side.variables() if each.name == each.expression.column]
    return frozenset(each for each in bare if each.spelling != each.name or each.name in reserved)


def _marked(target: ColumnGroup, codes: np.ndarray, places: np.ndarray, weights: Any) -> Deferred:
    """A null level makes the target missing. An unused one makes it infinite.

    Only rows that are dropped or weightless have an unused level, and in those infinity is
    ignored: so they are counted as they were, and have no fitted value. With absorbed effects a
    singleton may have one too. Then `weights` is the column groups of any weights and counts, and
    only the weightless rows are marked so.
    """
    marks = np.select([places == NULL, places == UNUSED], [np.nan, np.inf], 0.0)

    def make(start: int, stop: int) -> list[np.ndarray]:
        own = marks[codes[start:stop]]
        if weights is not None:
            has_weight = np.all([one_column(each, start, stop) for each in weights], axis=0)
            own[np.isinf(own) & has_weight] = 0.0
        with np.errstate(invalid="ignore"):
            return [(each.T + own).T for each in read_rows(target, start, stop)]

    return Deferred(width_of(target), make, 8 * width_of(target))
