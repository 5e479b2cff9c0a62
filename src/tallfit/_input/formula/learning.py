"""From a parsed formula and its rows to a Design."""

from collections.abc import Mapping
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple, cast

import numpy as np

from ..._engine.data.column_groups import precision_of
from ..._engine.data.labels import Labels
from ..._engine.passes.source import Execution
from ..._engine.passes.threads import run_each
from ..._errors import FormulaError
from ..._kernels.layout.precision import FLOAT64_PRECISION
from ..._wording import listing
from ..columns.arrays import first_text, is_null
from ..columns.kinds import Kind, column_kind
from ..columns.loose_labels import occurring
from ..columns.tables import Table
from ..sources.batches import Batches
from .evaluate.expression import Expression
from .evaluate.learning_rows import LearningRows
from .evaluate.probe import acts_row_by_row
from .evaluate.rounding import measure_rounding
from .factors import FoundLevels, check_level_count, ordered_levels
from .formula_design import FormulaDesign
from .parse.algebra import ParsedTerm
from .parse.parsing import FactorOptions, ParsedFormula, ParsedVariable
from .parse.quoting import spelling
from .terms import Term
from .variables import AbsorbedEffect, Factor, Numbers, Variable, labels_of


class _Draft(NamedTuple):
    """A variable whose transforms are learnt and whose kind is known. A factor has no suffixes."""

    parsed: ParsedVariable
    suffixes: tuple[str, ...] | None
    is_plain_text: bool = False
    precision: float = 0.0  # of a column of lists

    @property
    def is_factor(self) -> bool:
        return self.suffixes is None

    def findings(self, table: Table) -> Any:
        """What one batch shows of it: a factor's levels, or the rounding in numbers."""
        if not self.is_factor:
            return measure_rounding(self.parsed.expression, table)
        found = FoundLevels.of(labels_of(self.parsed.expression, table))
        check_level_count(self.parsed, found, self.is_plain_text)
        return found

    def finished(self, found: Any, rows: LearningRows, values: Any = None) -> Variable:
        parsed, common = self.parsed, _common_fields(self.parsed, rows)
        if self.suffixes is not None:
            return Numbers(*common, self.suffixes, found.precision if found else self.precision)
        levels = ordered_levels(parsed, found or FoundLevels({}, ()), self.is_plain_text)
        options = parsed.factor_options or FactorOptions(None, None)
        spelt = {str(level): level for level in levels}  # a date is written as text
        omitted = tuple(
            ref if ref in levels else spelt.get(ref, ref) for ref in options.omitted or ()
        )
        if absent := [level for level in omitted if level not in levels]:
            raise FormulaError(
                f"In {parsed.name}, ref has {listing(absent)}, which is not among the levels: "
                f"{listing(levels)}. Choose from those."
            )
        return Factor(*common, tuple(levels), options.contrasts, (), omitted, values)


def _common_fields(parsed: ParsedVariable, rows: LearningRows) -> tuple[str, str, Expression, bool]:
    expression, name = parsed.expression, parsed.name
    carries_over = expression.is_row_wise or acts_row_by_row(expression, rows.batches.whole(name))
    if not carries_over and rows.weighing.counts is not None:
        raise FormulaError(
            f"{name} depends on the other rows of its table, and would not see their counts. "
            "Add it to the table as a column, and fit that."
        )
    return parsed.name, parsed.spelling, expression, carries_over


def _effect(parts: list[ParsedVariable], rows: LearningRows) -> AbsorbedEffect:
    """Its levels are found by the fit itself."""
    learnt = [each._replace(expression=each.expression.learnt(rows)) for each in parts]
    return AbsorbedEffect(tuple(Variable(*_common_fields(each, rows)) for each in learnt))


def learn(formula: ParsedFormula, rows: LearningRows, guesses: bool = False) -> FormulaDesign:
    """Fix the transforms, the levels and the precisions. Only their columns are read.

    guesses  that the first batch has every level. If not, a pass raises UnseenLevelError.
    """
    batches, weighing, execution = rows
    if formula.effects:
        batches.require_scan("the absorbed effects", "give them dummies, as in C(f, levels=[...])")
    # What an i() is multiplied by is learnt as any variable is, under the complement of its number.
    parsed = formula.variables | {
        ~number: ParsedVariable(each.name, False, each.factor_options.values)
        for number, each in formula.variables.items()
        if each.factor_options and each.factor_options.values
    }
    samples = batches.samples(
        [name for each in parsed.values() for name in each.expression.all_columns()]
    )
    drafts = {number: _draft(each, rows, samples) for number, each in parsed.items()}
    for number in (number for term in formula.targets for number in term.variables):
        if drafts[number].is_factor:
            _refuse_response(drafts[number].parsed, batches, execution)

    products = [term for term in formula.terms if term != ParsedTerm(term.variables[:1])]
    values = [number for number in parsed if number < 0]
    for draft in map(drafts.__getitem__, values + formula.offsets):
        if draft.suffixes != ("",):
            raise FormulaError(
                f"In {draft.parsed.name}, the last argument must be one column of numbers. "
                "Compare a factor with one of its levels, as in f == 'a'."
            )
    multiplied = {*values, *(number for term in products for number in term.variables)}
    predictors = [*values, *(number for term in formula.terms for number in term.variables)]
    wanted = {
        number: drafts[number]
        for number in predictors
        if drafts[number].is_factor
        or (
            not drafts[number].precision
            and _hides_rounding(parsed[number], number in multiplied, samples)
        )
    }
    found = _survey(wanted, rows, guesses) if wanted else None
    variables: dict[int, Variable] = {}
    for number in sorted(drafts):
        own = (found or {}).get(number)
        variables[number] = drafts[number].finished(own, rows, variables.get(~number))

    def learnt(term: ParsedTerm) -> Term:
        return Term(tuple(variables[each] for each in term.variables), term.multiplier)

    targets, terms = tuple(map(learnt, formula.targets)), tuple(map(learnt, formula.terms))
    effects = tuple(_effect(each, rows) for each in formula.effects)
    if len(effects) > 1 and batches.is_whole:  # its Table remembers them for the fit
        run_each(methodcaller("labels", batches.whole("")), effects, execution.threads)
    offsets = tuple(cast(Numbers, variables[number]) for number in formula.offsets)
    rest = formula.intercept, weighing.names(), effects, offsets
    return FormulaDesign.of(formula.text, targets, terms, *rest)


def _survey(drafts: dict[int, _Draft], rows: LearningRows, guesses: bool) -> dict[int, Any] | None:
    batches = rows.batches
    columns = [name for each in drafts.values() for name in each.parsed.expression.columns.values()]
    if not batches.rereadable:
        return _without_a_pass(drafts, batches)
    expressions = [each.parsed.expression for each in drafts.values()]
    are_factors = all(each.is_factor for each in drafts.values())
    first = batches.first(columns) if guesses and are_factors else None
    if first and all(_has_settled(labels_of(each, first)) for each in expressions):
        return _findings(drafts, first)
    if are_factors and all(each.column is not None for each in expressions):
        batches = batches.with_every_value(columns)
    return batches.reduce(columns, partial(_findings, drafts), _merge_findings, rows.execution)


def _has_settled(labels: Labels) -> bool:
    """Whether the levels are several and mixed, so that no more need be expected."""
    early = occurring(labels.cut(0, len(labels.codes) // 2))
    return not labels.declared and 1 < len(labels.levels) == len(early.levels)


def _without_a_pass(drafts: dict[int, _Draft], batches: Batches) -> dict[int, Any]:
    """The levels must be given, and the first batch stands for the others' rounding."""
    found: dict[int, Any] = {}
    for number, (parsed, *_) in filter(lambda item: item[1].is_factor, drafts.items()):
        levels = parsed.factor_options and parsed.factor_options.levels
        if levels is None:
            column = next(map(spelling, parsed.expression.columns.values()), "f")
            batches.require_scan(
                f"the levels of {parsed.name}", f"list them, as in C({column}, levels=[...])"
            )
        found[number] = FoundLevels({level: level for level in levels or ()}, ())
    numbers = {number: each for number, each in drafts.items() if number not in found}
    first = batches.first([]) if numbers else None
    return found | (_findings(numbers, first) if first else {})


def _findings(drafts: dict[int, _Draft], table: Table) -> dict[int, Any]:
    return {number: draft.findings(table) for number, draft in drafts.items()}


def _merge_findings(a: dict[int, Any], b: dict[int, Any]) -> dict[int, Any]:
    return {number: found.add(b[number]) for number, found in a.items()}


def _draft(parsed: ParsedVariable, rows: LearningRows, samples: list[Table]) -> _Draft:
    column, is_explicit = parsed.expression.column, parsed.factor_options is not None
    if column is not None:
        # A batch that lacks the column is named by the pass itself.
        kinds = {column_kind(each.column(column)) for each in samples if column in each}
        if (
            not is_explicit
            and column in samples[0]
            and (width := samples[0].width(column)) is not None
        ):
            suffixes = tuple(f"[{j}]" for j in range(width))
            return _Draft(parsed, suffixes, precision=precision_of(samples[0].matrix(column)))
        is_factor = is_explicit or bool(kinds & {Kind.TEXT, Kind.CATEGORIES})
        return _Draft(parsed, None if is_factor else ("",), Kind.TEXT in kinds and not is_explicit)
    parsed = parsed._replace(expression=parsed.expression.learnt(rows))
    sample = samples[0] if parsed.expression.is_row_wise else rows.batches.whole(parsed.name)
    value = parsed.expression.reader(sample)(0, min(sample.rows, 1000))
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        return _Draft(parsed, tuple(f"[{key}]" for key in value))
    if np.ndim(value) == 2:
        return _Draft(parsed, tuple(f"[{j}]" for j in range(np.shape(value)[1])))
    is_text = column_kind(value) is Kind.TEXT or _is_blank_text(value)
    is_factor = is_explicit or is_text or column_kind(value) is Kind.CATEGORIES
    return _Draft(parsed, None if is_factor else ("",), is_text and not is_explicit)


def _is_blank_text(sample: Any) -> bool:
    """Numbers keep their dtype in a sample with no rows, or with only nulls; text may not."""
    is_object = getattr(getattr(sample, "dtype", None), "kind", "") == "O"
    return is_object and all(map(is_null, np.asarray(sample)))


def _hides_rounding(parsed: ParsedVariable, is_multiplied: bool, samples: list[Table]) -> bool:
    """Whether its columns may have more rounding than their dtype tells the kernels of."""
    expression = parsed.expression
    if expression.column is not None and not is_multiplied:
        return False
    return bool(expression.columns) and (
        expression.learns
        or any(
            precision_of(sample.numbers(name)) > FLOAT64_PRECISION
            for sample in samples
            for name in expression.columns.values()
            if name in sample and column_kind(sample.column(name)) is Kind.NUMBERS
        )
    )


def _refuse_response(parsed: ParsedVariable, batches: Batches, execution: Execution) -> None:
    columns = list(parsed.expression.columns.values())
    batches.reduce(columns, partial(_refuse_text, parsed), max, execution)
    raise FormulaError(f"The response {parsed.name} has no values, so there is nothing to fit.")


def _refuse_text(parsed: ParsedVariable, table: Table) -> int:
    codes, levels, _ = labels_of(parsed.expression, table)
    if not len(levels):
        return 0
    row, value = first_text(levels[code] if code >= 0 else None for code in codes)
    raise FormulaError(
        f"The response {parsed.name} holds text or categories, such as {value!r} in row {row}. "
        f"Convert it to numbers, or compare it with a level, as in "
        f"I({parsed.spelling} == {value!r})."
    )
