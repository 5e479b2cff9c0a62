"""Results for each row, from its own member: fitted values, residuals and predictions."""

import operator
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels
from ..._engine.data.tally import Tally
from ..._engine.passes.later_pass import checked_pass
from ..._engine.passes.source import Execution, PreparedSource, Source
from ..._engine.passes.workspace import open_walk
from ..._errors import InputError
from ..._estimators.many.solutions import Solutions
from ..._estimators.many.targets import Targets
from ..._input.columns.group_keys import GroupKeys
from ..._input.columns.kinds import is_dask, is_table, row_index
from ..._input.columns.label_columns import check_label_count
from ..._input.columns.loose_labels import loose_labels
from ..._input.columns.tables import check_same_index
from ..._input.formula.formula_design import FormulaDesign
from ..._input.label_arguments import is_column, label_columns
from ..._input.sources.user_source import UserSource
from ..._kernels.layout.solution_layout import COEF
from ..._kernels.rowwise.apply_members import FITTED, FORMS, RESIDUALS, apply_members
from ..diagnostics.span import warn_outside_span
from .members import Members, by_key

_NOTHING = np.zeros(0)


class Application(NamedTuple):
    """The arguments of `apply_members`, for blocks whose first labels are the rows' members."""

    what: int
    values: np.ndarray
    centres: np.ndarray
    probes: np.ndarray
    probed: np.ndarray

    @classmethod
    def of(cls, what: int, solutions: Solutions, tests_span: bool) -> "Application":
        has_aliased = solutions.lacks_rank(counts_blank=False).any()
        values, is_tested = solutions.memory, tests_span and has_aliased
        if has_aliased:
            values = values.copy()
            np.nan_to_num(
                values[:-8].reshape(solutions.values.shape)[:, COEF:],
                copy=False,
                posinf=np.inf,
                neginf=-np.inf,
            )
        probes, probed = solutions.probes, solutions.classes * solutions.probes[0].size
        return cls(what, values, _NOTHING, probes if is_tested else _NOTHING, probed)

    def write(self, piece: Block, out: np.ndarray, header: np.ndarray) -> int:
        """Returns how many rows were outside their members' spans."""
        return apply_members(open_walk(piece, True), *self, piece.labels[0].codes, out, header)

    def write_with_offsets(self, piece: Block, out: np.ndarray, header: np.ndarray) -> int:
        outside = self.write(piece, out, header)
        if self.what != RESIDUALS:
            piece.plus_offsets(out[: piece.rows].T)
        return outside


def _collect(
    source: Source,
    application: Application,
    expected: Tally | None,
    columns: int,
    execution: Execution,
) -> np.ndarray:
    source.require_order("A result for each row")
    rows, width = expected.rows if expected else source.rows, len(application.probed)
    whole = np.empty((rows, width)) if source.local and rows is not None else None

    def task(block: Block, header: np.ndarray) -> list[tuple[int, np.ndarray]]:
        out = np.empty((block.rows, width)) if whole is None else whole[block.first_row :]
        outside = sum(
            application.write_with_offsets(piece, out[piece.first_row - block.first_row :], header)
            for piece in block.pieces()
        )
        return [(outside, out)]

    parts = checked_pass(source, expected, columns, task, operator.add, execution) or []
    remedy = "use fewer columns: .aliased shows those that a fit lacks"
    warn_outside_span(sum(outside for outside, _ in parts), remedy)
    return (
        np.concatenate([np.empty((0, width)), *(out for _, out in parts)])
        if whole is None
        else whole
    )


def fitted_rows(members: Members, residuals: bool, lag: int) -> np.ndarray:
    rows, solutions, schema = members.require_rows(), members.solutions, members.design.schema
    names = members.key_columns
    source = members.numbered(rows.source.with_label_columns(names) if names else rows.source, lag)
    if members.noun == Targets.noun:
        solutions = solutions.members_as_targets()
    # A row that its member used is in that member's span.
    tests_span = bool(lag) or rows.is_weighted
    application = Application.of(RESIDUALS if residuals else FITTED, solutions, tests_span)
    values = _collect(source, application, rows.tally, schema.q, members.options.execution)
    return values[:, 0] if schema.flat_target else values


def _add_members(members: Labels, is_bare: bool, block: Block) -> Block:
    if is_bare:
        return block._replace(labels=(members._replace(codes=members.codes.repeat(block.rows)),))
    own = members.cut(block.first_row, block.first_row + block.rows)
    if len(own.codes) < block.rows:
        check_label_count(len(members.codes), "groups", block.first_row + block.rows)
    return block._replace(labels=(own,))


def _holds_tuples(labels: Any) -> bool:
    is_sequence = isinstance(labels, Iterable) and not is_table(labels) and not is_dask(labels)
    return is_sequence and isinstance(next(iter(labels), None), tuple)


def _key_columns(groups: Any, keys: GroupKeys, is_formula: bool) -> list[Any]:
    """Bare labels serve all the rows. After a formula, text is the name of a column."""
    if groups is None and keys.names:
        return list(keys.names)
    if groups is None:
        raise InputError("predict needs each new row's group. Pass groups=.")
    if keys.columns == 1:
        is_name = is_formula and isinstance(groups, list | tuple) and (*groups[:2],) == keys.names
        is_listed = isinstance(groups, list | tuple) and not is_name
        columns = [groups] if is_listed else label_columns(groups, "groups", -1)
    elif not isinstance(groups, tuple) and _holds_tuples(groups):
        columns = [*map(list, zip(*groups, strict=True))]
    else:
        columns = [*groups] if isinstance(groups, tuple) else label_columns(groups, "groups", -1)
    if len(columns) != keys.columns:
        raise InputError(
            f"groups has {len(columns)} columns, and the keys have {keys.columns}. "
            "Give a column of labels for each, in a tuple."
        )
    return columns


def predict(members: Members, X: Any, groups: Any) -> np.ndarray:
    keys, design, solutions = members.require_groups("predict"), members.design, members.solutions
    columns, numbers = _key_columns(groups, keys, bool(design.formula)), np.zeros(0)
    application = Application.of(FORMS, solutions, tests_span=True)
    collect = partial(
        _collect,
        application=application,
        expected=None,
        columns=0,
        execution=members.options.execution,
    )
    if design.formula and all(isinstance(each, str) for each in columns):
        values = collect(
            PreparedSource(
                cast(FormulaDesign, design).labelled_rows(X, columns),
                partial(by_key, keys, numbers),
            )
        )
    else:
        check_same_index(
            {"X": row_index(X)}
            | {f"groups[{j}]": row_index(each) for j, each in enumerate(columns)}
        )
        is_bare = not any(isinstance(each, list) or is_column(each) for each in columns)
        labels = [loose_labels([each] if is_bare else each, "groups") for each in columns]
        for each in labels:
            check_label_count(len(each.codes), "groups", len(labels[0].codes))
        source, codes = design.new_rows(X), keys.find(labels)
        source = source.with_row_numbers() if isinstance(source, UserSource) else source
        values = collect(
            PreparedSource(source, partial(_add_members, Labels(codes, numbers), is_bare))
        )
        check_label_count(len(values) if is_bare else len(codes), "groups", len(values))
    return values[:, 0] if solutions.is_flat else values
