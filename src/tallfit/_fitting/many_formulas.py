"""Many fits of one formula, which is learnt once from all the rows."""

from collections.abc import Callable
from itertools import chain
from typing import Any

from .._engine.passes.source import as_it_is
from .._errors import FormulaError, InputError, InputTypeError
from .._estimators.many.groups import Groups
from .._estimators.many.keyed_groups import solve_keyed, sum_by_key
from .._estimators.many.partition import SolveOptions
from .._input.columns.group_keys import GroupKeys, in_order
from .._input.columns.kinds import is_table
from .._input.design import coefficient_names
from .._input.formula.formula_design import FormulaDesign
from .._input.formula.table_source import TableSource
from .._input.formula.weighing import Weighing
from .._input.label_arguments import label_columns
from .._input.options import Options, check_options
from .._input.sources.batches import Batches
from .._input.sources.dispatch import as_batches
from .._results.many.fits import Fits
from .._results.many.members import KeptStates, MemberRows, Members
from .formula_steps import Attempt, learn_and_fit, parsed_formula
from .many_steps import Problem, Reach, checked_fits, deficient, only_null_labels
from .steps import no_rows

#: From the rows, ready and as they are kept, to the Members and how many rows all the targets use.
_Fitting = Callable[[TableSource, TableSource, FormulaDesign, Options], tuple[Members, int]]


def _fits(
    formula: str,
    batches: Batches,
    weighing: Weighing,
    options: Options,
    fitting: _Fitting,
    *labels: Any,
) -> Fits:
    """Any columns that `labels` name are no part of a `.` in the formula."""
    listed = chain(*(label_columns(each, "groups", -1) for each in labels))
    parsed = parsed_formula(formula, batches, weighing.counts, *listed)
    if parsed.effects:
        raise FormulaError(
            "Many fits cannot absorb the effects after a |. Give them dummies, as in "
            '"y ~ x + C(firm)"; or make one fit with lm.'
        )
    options = options._replace(intercept=parsed.intercept)

    def attempt(ready: TableSource, kept: TableSource, design: FormulaDesign) -> Attempt[Members]:
        members, complete = fitting(ready, kept, design, options)
        rows = members.require_rows().tally.rows
        is_aliased = len(members.solutions.heads) == 1 and len(deficient(members)) > 0
        return Attempt(members, rows, complete, complete < rows, is_aliased, as_it_is)

    return checked_fits(learn_and_fit(parsed, batches, weighing, options.execution, attempt))


def _in_memory(members_of: Callable[[Problem], Members]) -> _Fitting:
    def fitting(*arguments: Any) -> tuple[Members, int]:
        problem = Problem(*arguments)
        return members_of(problem), problem.checked.complete

    return fitting


def _in_batches(groups: Any) -> _Fitting:
    names = list(groups) if isinstance(groups, tuple | list) else [groups]
    if not names or not all(isinstance(each, str) for each in names):
        raise InputError(
            "With data that is read in batches, groups must be the name of one of its columns, "
            "or a list of such names."
        )

    def fitting(
        ready: TableSource, kept: TableSource, design: FormulaDesign, options: Options
    ) -> tuple[Members, int]:
        columns = coefficient_names(design.schema.names, options.intercept)
        found = sum_by_key(ready.with_label_columns(names), options.drops, options.execution)
        if found is None:
            raise no_rows()
        if not found.states.keys:
            raise only_null_labels()
        states = KeptStates(found.states, in_order(found.states.keys, found.declared))
        solutions = solve_keyed(
            *states, design.schema, SolveOptions(options.intercept, options.execution)
        )
        keys = GroupKeys.of_list(states.keys, tuple(names), kept.batches.label_dtype(names[0]))
        rows = MemberRows(kept, found.tally, None, found.is_weighted)
        return Members(
            solutions, columns, design, options, Groups.noun, keys, rows, states
        ), found.complete

    return fitting


def lm_groups(
    formula: str,
    data: Any,
    groups: Any,
    *,
    weights: Any = None,
    counts: Any = None,
    missing: str = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """`fit_groups` for a formula, on any data that `lm` takes. Batches are read in one pass.

    groups  the name of a column or of a pandas index level, or a list of them; or, with one table,
            the labels themselves

    The members share their columns, so a level that one lacks is aliased there.
    """
    options = check_options(True, missing=missing, threads=threads, progress=progress)
    is_whole = is_table(data)
    fitting = (
        _in_memory(lambda problem: problem.groups(groups)) if is_whole else _in_batches(groups)
    )
    return _fits(formula, as_batches(data), Weighing(weights, counts), options, fitting, groups)


def lm_rolling(
    formula: str,
    data: Any,
    window: Any,
    *,
    times: Any = None,
    halflife: Any = None,
    min_rows: int | None = None,
    groups: Any = None,
    weights: Any = None,
    missing: str = "drop",
    threads: int | None = None,
) -> Fits:
    """`fit_rolling` for a formula and one table. `times` and `groups` may be names.

    Transforms such as `scale` are learnt from all the rows, later ones too.
    """
    options = check_options(True, missing=missing, threads=threads)
    if not is_table(data):
        raise InputTypeError(
            "lm_rolling needs one table in memory, as its result has a fit for each row. "
            "Call .collect(), .compute() or .to_table() first, or concatenate the tables."
        )
    reach = Reach(window, times, halflife, min_rows, groups)
    fitting = _in_memory(lambda problem: problem.windows(reach))
    return _fits(formula, as_batches(data), Weighing(weights), options, fitting, groups, times)
