"""Finding the levels that no used row has, which takes one more pass."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..._caller import warn_input
from ..._engine.data.block import Block
from ..._engine.passes.later_pass import reduce_rows
from ..._engine.passes.row_map import RowMap, RowValues
from ..._engine.passes.source import Execution, Prepare, PreparedSource
from ..._errors import FormulaError
from ..columns.levels import level_list
from .formula_design import FormulaDesign
from .table_source import TableSource
from .variables import Factor, Variable


def without_unused_levels(
    design: FormulaDesign,
    source: TableSource,
    complete: int,
    rows: int,
    execution: Execution,
    prepare: Prepare,
) -> FormulaDesign | None:
    """The design less the levels that only dropped or weightless rows have, if there are any.

    complete  how many of the rows are used
    prepare   makes of the source's blocks those that were fitted
    """
    factors = design.factors()
    if factors and not source.rereadable:
        warn_input(
            "Data that is read once cannot show which listed levels have no usable row. If the "
            "reference has none, the last level is aliased and takes its place: leave it out."
        )
    if not factors or not source.rereadable or not 0 < complete < rows:
        return None
    labelled = PreparedSource(
        replace(source, labels=tuple(each.labels for each in factors)), prepare
    )
    found = reduce_rows(
        labelled, RowMap.unscaled(design.schema, with_weights=True), _used_levels, _union, execution
    )
    for factor, used in zip(factors, found, strict=True):
        if factor.omitted and not used & set(factor.omitted):
            raise FormulaError(
                f"In {factor.name}, no usable row has the level in ref. Choose another."
            )
    changed: dict[Variable, Factor] = {
        factor: replace(
            factor,
            levels=tuple(level for level in factor.levels if level in used),
            unused=tuple(level for level in factor.levels if level not in used),
        )
        for factor, used in zip(factors, found, strict=True)
        if len(used) < len(factor.levels)
    }
    return design.with_factors(changed) if changed else None


def _used_levels(block: Block, pieces: Iterator[RowValues]) -> list[set[Any]]:
    used = np.concatenate([rows.weights > 0 for rows in pieces])
    return [
        set(level_list(each.levels[np.flatnonzero(np.bincount(each.codes[used]))]))
        for each in block.labels
    ]


def _union(a: list[set[Any]], b: list[set[Any]]) -> list[set[Any]]:
    return [first | second for first, second in zip(a, b, strict=True)]
