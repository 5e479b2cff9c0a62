"""What a formula makes of the rows that it is asked to predict."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._caller import warn_input
from ..._errors import FormulaError
from ..columns.kinds import is_table, series_name
from ..columns.tables import Table
from ..sources.chunks import is_flat, is_named_row, one_row
from .evaluate.expression import Expression
from .evaluate.probe import acts_row_by_row
from .variables import Factor, Variable


def as_table(X: Any, columns: list[str]) -> Any:
    """New rows may be one named row, or the bare values of the only column that is read."""
    if len(columns) == 1 and not is_table(X):
        name = series_name(X)
        is_row = is_named_row(X) and columns[0] in map(str, X.index) and name != columns[0]
        is_column = np.isscalar(X) or (is_flat(X) and not any(map(is_table, _items(X))))
        if is_column and not is_row:
            return {name or columns[0]: [X] if np.isscalar(X) else X}
    return one_row(X) if is_named_row(X) else X


def _items(X: Any) -> Sequence[Any]:
    return X[:1] if isinstance(X, list | tuple) else []


def check_new_rows(variable: Variable, table: Table) -> None:
    if not (variable.carries_over and acts_row_by_row(variable.expression, table)):
        raise FormulaError(
            f"{variable.name} depends on the other rows of its table, so on new rows it "
            "would mean something else. Add it to the table as a column, and fit that."
        )
    _warn_of_extrapolation(variable.expression, table)
    if isinstance(variable, Factor) and variable.values:
        check_new_rows(variable.values, table)


def _warn_of_extrapolation(expression: Expression, table: Table) -> None:
    for transform, argument in expression.transforms():
        if bounds := transform.trusted_range():
            values = np.asarray(argument.reader(table)(0, table.rows).astype(float))
            if count := np.count_nonzero((values < bounds[0]) | (values > bounds[1])):
                warn_input(
                    f"In {count:,} of the new rows, {expression.text} is outside the {bounds[0]:g} "
                    f"to {bounds[1]:g} that it was fitted on, and its end polynomials are "
                    "continued. cr() would continue as a straight line."
                )
