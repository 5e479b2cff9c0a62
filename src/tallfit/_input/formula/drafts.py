"""A formula's variables while they are learnt: their kinds, and then their levels or rounding."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._engine.data.column_groups import precision_of
from ..._engine.data.labels import Labels
from ..._errors import FormulaError
from ..._wording import listing
from ..columns.arrays import is_null
from ..columns.kinds import Kind, column_kind, is_blank
from ..columns.loose_labels import occurring
from ..columns.tables import Table
from ..sources.batches import Batches
from .evaluate.expression import Expression
from .evaluate.learning_rows import LearningRows
from .evaluate.probe import acts_row_by_row
from .evaluate.rounding import measure_rounding
from .factors import FoundLevels, check_level_count, ordered_levels
from .parse.parsing import FactorOptions, ParsedVariable
from .parse.quoting import spelling
from .variables import Factor, Numbers, Variable, labels_of


class Draft(NamedTuple):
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
        parsed, common = self.parsed, common_fields(self.parsed, rows)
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


def common_fields(parsed: ParsedVariable, rows: LearningRows) -> tuple[str, str, Expression, bool]:
    expression, name = parsed.expression, parsed.name
    carries_over = expression.is_row_wise or acts_row_by_row(expression, rows.batches.whole(name))
    if not carries_over and rows.weighing.counts is not None:
        raise FormulaError(
            f"{name} depends on the other rows of its table, and would not see their counts. "
            "Add it to the table as a column, and fit that."
        )
    return parsed.name, parsed.spelling, expression, carries_over


def survey(drafts: dict[int, Draft], rows: LearningRows, guesses: bool) -> dict[int, Any] | None:
    batches = rows.batches
    columns = [name for each in drafts.values() for name in each.parsed.expression.columns.values()]
    if not batches.rereadable:
        return _without_a_pass(drafts, batches)
    expressions = [each.parsed.expression for each in drafts.values()]
    are_factors = all(each.is_factor for each in drafts.values())
    first = batches.first(columns) if guesses and are_factors and batches.has_schema else None
    if first and all(_are_well_mixed(labels_of(each, first)) for each in expressions):
        return _findings(drafts, first)
    if are_factors and all(each.column is not None for each in expressions):
        batches = batches.with_every_value(columns)
    return batches.reduce(columns, partial(_findings, drafts), _merge_findings, rows.execution)


def _are_well_mixed(labels: Labels) -> bool:
    """Whether the levels are several and mixed, so that no more need be expected."""
    early = occurring(labels.cut(0, len(labels.codes) // 2))
    return not labels.declared and 1 < len(labels.levels) == len(early.levels)


def _without_a_pass(drafts: dict[int, Draft], batches: Batches) -> dict[int, Any]:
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


def _findings(drafts: dict[int, Draft], table: Table) -> dict[int, Any]:
    return {number: draft.findings(table) for number, draft in drafts.items()}


def _merge_findings(a: dict[int, Any], b: dict[int, Any]) -> dict[int, Any]:
    return {number: found.add(b[number]) for number, found in a.items()}


def draft_of(parsed: ParsedVariable, rows: LearningRows, samples: list[Table]) -> Draft:
    column, is_explicit = parsed.expression.column, parsed.factor_options is not None
    if column is not None:
        # A batch that lacks the column is named by the pass itself.
        kinds = {column_kind(each.column(column)) for each in samples if column in each}
        width = samples[0].width(column) if column in samples[0] else None
        if width is not None and not is_explicit:
            suffixes = tuple(f"[{j}]" for j in range(width))
            return Draft(parsed, suffixes, precision=precision_of(samples[0].matrix(column)))
        is_factor = is_explicit or bool(kinds & {Kind.TEXT, Kind.CATEGORIES})
        return Draft(parsed, None if is_factor else ("",), Kind.TEXT in kinds and not is_explicit)
    for name in parsed.expression.all_columns():
        _check_one_kind(name, samples)
    parsed = parsed._replace(expression=parsed.expression.learnt(rows))
    sample = samples[0] if parsed.expression.is_row_wise else rows.batches.whole(parsed.name)
    value = parsed.expression.reader(sample)(0, min(sample.rows, 1000))
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        return Draft(parsed, tuple(f"[{key}]" for key in value))
    if np.ndim(value) == 2:
        return Draft(parsed, tuple(f"[{j}]" for j in range(np.shape(value)[1])))
    is_text = column_kind(value) is Kind.TEXT or _is_blank_text(value)
    is_factor = is_explicit or is_text or column_kind(value) is Kind.CATEGORIES
    return Draft(parsed, None if is_factor else ("",), is_text and not is_explicit)


def _check_one_kind(name: str, samples: list[Table]) -> None:
    """A test such as f == "3" would fail on the batches that have numbers."""
    columns = [each.column(name) for each in samples if name in each] if len(samples) > 1 else []
    if {Kind.TEXT, Kind.NUMBERS} <= {column_kind(each) for each in columns if not is_blank(each)}:
        raise FormulaError(
            f"Column {name!r} has numbers in some batches and text in others. Give it one dtype "
            "throughout, as read_csv(dtype=...) does."
        )


def _is_blank_text(sample: Any) -> bool:
    """Numbers keep their dtype in a sample with no rows, or with only nulls; text may not."""
    is_object = getattr(getattr(sample, "dtype", None), "kind", "") == "O"
    return is_object and all(map(is_null, np.asarray(sample)))
