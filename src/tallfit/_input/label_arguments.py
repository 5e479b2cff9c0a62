"""Arguments that hold one or several columns of labels, or their names."""

from typing import Any

import numpy as np

from .._errors import InputError, InputTypeError
from .columns.kinds import is_dask, is_dask_frame, is_table, series_name
from .columns.numeric_columns import in_memory
from .columns.tables import Table, check_unique

#: A longer list of the wrong length is more likely labels than columns or their names.
_MOST_NAMES = 4


def is_column(value: Any) -> bool:
    if is_dask(value) or len(getattr(value, "shape", ())):
        return True
    return not isinstance(value, str | bytes) and np.ndim(in_memory(value, "A label")) > 0


def _is_matrix(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2 and value.shape[1] <= _MOST_NAMES


def table_columns(given: Any, where: str) -> dict[str, Any] | None:
    """None if it is not a table."""
    if is_table(given):
        table = Table(given, where)
        return {name: table.column(name) for name in table.names}
    is_frame = is_dask_frame(given) and given.ndim == 2
    return {str(name): given[name] for name in given.columns} if is_frame else None


def label_columns(given: Any, where: str, rows: int) -> list[Any]:
    """Each column, or name of a column. A sequence with an item for each row is one column."""
    if (columns := table_columns(given, where)) is not None:
        return list(columns.values())
    if _is_matrix(given):
        return list(given.T)
    is_short = isinstance(given, tuple | list) and rows != len(given) <= _MOST_NAMES
    is_pair = isinstance(given, tuple) and 0 < len(given) <= 2 and is_column(given[0])
    return list(given) if is_short or is_pair else [given]


def _effect_list(absorb: Any, rows: int | None, count: int | None) -> list[Any]:
    if _is_matrix(absorb):
        return list(absorb.T)
    if not isinstance(absorb, tuple | list):
        return [absorb] if count is None or is_column(absorb) else [[absorb]]
    if not absorb or len(getattr(absorb[0], "shape", ())):
        return list(absorb)
    if is_column(absorb[0]):  # columns; or labels that are tuples
        are_labels = isinstance(absorb, list) and len(absorb) == (rows or len(absorb))
        return [absorb] if are_labels and (count or 1) == 1 else list(absorb)
    if count is None:  # names, which are refused
        return (
            list(absorb)
            if isinstance(absorb[0], str) and rows != len(absorb) <= _MOST_NAMES
            else [absorb]
        )
    return [[each] for each in absorb] if len(absorb) == count > 1 else [absorb]


def effect_columns(absorb: Any, rows: int | None, count: int | None = None) -> dict[str, Any]:
    """The columns of `absorb`, by the names of their effects.

    count  of the effects, where that is known; then bare labels may stand for one row
    """
    if not (named := table_columns(absorb, "absorb")):
        columns = _effect_list(absorb, rows, count) if named is None else []
        names = [series_name(each) or f"effect{j + 1}" for j, each in enumerate(columns)]
        check_unique(names, "absorb")
        named = dict(zip(names, columns, strict=True))
    if not named:
        raise InputError("absorb is empty. Give it a column of labels, or leave it out.")
    if texts := [each for each in named.values() if isinstance(each, str)]:
        raise InputTypeError(
            f"absorb has the text {texts[0]!r}. Pass the labels themselves, as data[{texts[0]!r}]; "
            f'or use a formula, as in lm("y ~ x | {texts[0]}", data).'
        )
    return named
