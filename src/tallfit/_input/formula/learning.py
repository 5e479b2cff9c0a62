"""From a parsed formula and its rows to a Design."""

from functools import partial
from operator import methodcaller
from typing import cast

from ..._engine.data.column_groups import precision_of
from ..._engine.passes.source import Execution
from ..._engine.passes.threads import run_each
from ..._errors import FormulaError
from ..._kernels.layout.precision import FLOAT64_PRECISION
from ..columns.arrays import first_text
from ..columns.kinds import Kind, column_kind
from ..columns.tables import Table
from ..sources.batches import Batches
from .drafts import common_fields, draft_of, survey
from .evaluate.learning_rows import LearningRows
from .formula_design import FormulaDesign
from .parse.algebra import ParsedTerm
from .parse.parsing import ParsedFormula, ParsedVariable
from .terms import Term
from .variables import AbsorbedEffect, Numbers, Variable, labels_of


def _effect(parts: list[ParsedVariable], rows: LearningRows) -> AbsorbedEffect:
    """Its levels are found by the fit itself."""
    learnt = [each._replace(expression=each.expression.learnt(rows)) for each in parts]
    return AbsorbedEffect(tuple(Variable(*common_fields(each, rows)) for each in learnt))


def learn(formula: ParsedFormula, rows: LearningRows, guesses: bool = False) -> FormulaDesign:
    """Fix the transforms, the levels and the precisions. Only their columns are read.

    guesses  that the first batch shows every level and dtype; else a pass raises UnseenValueError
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
    # A column in C() is a factor, whatever it holds.
    typed = [
        each for each in parsed.values() if not (each.factor_options and each.expression.column)
    ]
    columns = [name for each in typed for name in each.expression.all_columns()]
    samples = batches.samples(columns, guesses)
    drafts = {number: draft_of(each, rows, samples) for number, each in parsed.items()}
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
    found = survey(wanted, rows, guesses) if wanted else None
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
