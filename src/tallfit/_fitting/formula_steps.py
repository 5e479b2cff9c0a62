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
from .._input.formula.variables import UnseenLevelError
from .._input.formula.weighing import Weighing
from .._input.sources.batches import Batches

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

    # As a rule the first batch has every level, which spares a pass.
    design, found = None, None
    if batches.has_schema and batches.rereadable:
        with suppress(FormulaError):  # such as for a reference level that comes later
            design = learn(formula, rows, guesses=True)
    if design:
        with suppress(UnseenLevelError):
            lost, found = LostValues(design, cached), attempt(design)
    if design is None or found is None:
        design = learn(formula, rows)
        lost, found = LostValues(design, cached), attempt(design)

    if found.may_have_dropped:
        lost.warn(execution)
    if found.is_aliased:
        source, counts = design.source(cached, weighing), (found.complete, found.rows)
        if narrower := without_unused_levels(design, source, *counts, execution, found.prepare):
            found = attempt(narrower)
    return found.result
