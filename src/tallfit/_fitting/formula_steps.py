"""The steps that the entry points for formulas share."""

from collections import ChainMap
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

from .._caller import calling_frame
from .._engine.passes.source import Execution, Prepare
from .._errors import FormulaError
from .._input.formula.evaluate.learning_rows import LearningRows
from .._input.formula.formula_design import FormulaDesign
from .._input.formula.learning import learn
from .._input.formula.lost_values import LostValues
from .._input.formula.parse.parsing import ParsedFormula, parse
from .._input.formula.table_source import TableSource
from .._input.formula.unused_levels import without_unused_levels
from .._input.formula.weighing import Weighing
from .._input.sources.batches import Batches, UnseenValueError

T = TypeVar("T")


class Attempt(NamedTuple, Generic[T]):
    """A result, and what tells whether its Design should have been another.

    complete    how many of the `rows` all the targets use
    is_aliased  as it must be if some level has no usable row
    prepare     makes of the Design's blocks those that were fitted
    """

    result: T
    rows: int
    complete: int
    may_have_dropped: bool
    is_aliased: bool
    prepare: Prepare


#: Given the rows, ready and as they are kept, and their Design.
Fitting = Callable[[TableSource, TableSource, FormulaDesign], Attempt[T]]


def parsed_formula(formula: str, batches: Batches, *labels: Any) -> ParsedFormula:
    """Names that are not columns are the caller's variables.

    Any of `labels` that name columns are no part of a `.` in the formula.
    """
    caller, apart = calling_frame()[0], [each for each in labels if isinstance(each, str)]
    with batches.released_on_error():
        return parse(formula, batches.names, ChainMap(caller.f_locals, caller.f_globals), apart)


def learn_and_fit(
    formula: ParsedFormula,
    batches: Batches,
    weighing: Weighing,
    execution: Execution,
    fitting: Fitting[T],
) -> T:
    cached = batches.with_label_cache()
    rows = LearningRows(cached, weighing, execution)

    def attempt(design: FormulaDesign) -> Attempt[T]:
        return fitting(design.source(cached, weighing), design.source(batches, weighing), design)

    def fit_to(design: FormulaDesign) -> T:
        lost, found = LostValues(design, cached), attempt(design)
        if found.may_have_dropped:
            lost.warn(execution)
        if not found.is_aliased:
            return found.result
        source, counts = design.source(cached, weighing), (found.complete, found.rows)
        narrower = without_unused_levels(design, source, *counts, execution, found.prepare)
        return (attempt(narrower) if narrower else found).result

    with batches.released_on_error():
        if guessed := _guessed_design(formula, rows):
            with suppress(UnseenValueError):
                return fit_to(guessed)
        return fit_to(learn(formula, rows))


def _guessed_design(formula: ParsedFormula, rows: LearningRows) -> FormulaDesign | None:
    """As a rule the first batch shows every level and dtype, which spares a pass."""
    try:
        return learn(formula, rows, guesses=True) if rows.batches.is_worth_guessing else None
    except FormulaError:  # as for a reference level that comes later
        return None
