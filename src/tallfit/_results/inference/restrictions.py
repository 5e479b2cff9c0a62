"""What `contrast` and `wald` are given, as the matrix and the constants of Aβ = b."""

import numbers
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..._engine.data.column_groups import read_all
from ..._errors import InputError
from ..._input.columns.kinds import is_table
from ..._input.columns.tables import as_columns
from ..._wording import listing
from ..model import Model
from .constraints import parse_constraints

Restrictions = tuple[np.ndarray, np.ndarray]


def _numbers(value: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} must hold finite numbers.")
    return array


def _row(model: Model, a: Any) -> np.ndarray:
    k = len(model.names)
    if isinstance(a, Mapping) or hasattr(a, "keys"):
        row = np.zeros(k)
        for column in a.keys():  # noqa: SIM118 (a pandas Series iterates over its values)
            if np.ndim(a[column]):
                raise InputError(
                    f"A contrast takes one number for {column!r}. For several, call wald."
                )
            row[model.naming.position(column)] += _numbers(a[column], "A contrast")
        return row
    row = _numbers(a, "A contrast")
    if row.shape != (k,):
        raise InputError(
            f"A contrast needs one number for each of {listing(model.names)}, and has the shape "
            f"{row.shape}. Or give a dict, such as {{{model.names[-1]!r}: 1}}."
        )
    return row


def null_values(value: Any, name: str, shape: tuple[int, int]) -> np.ndarray:
    values = _numbers(value, name)
    by_row = values.ndim == 1 and len(values) == shape[0]
    try:
        return np.broadcast_to(values[:, None] if by_row else values, shape)
    except ValueError as error:
        raise InputError(
            f"{name} must be one number, or one for each of the {shape[0]} restrictions."
        ) from error


def _is_one_restriction(A: Any) -> bool:
    if isinstance(A, str) or hasattr(A, "keys") or not isinstance(A, Collection):
        return True
    return len(A) > 0 and all(isinstance(a, numbers.Real) for a in A)


def _refuse_indices(model: Model, A: Any) -> None:
    """A list such as [0, 1, 2] could be some columns, or the numbers of one restriction."""
    if hasattr(A, "keys") or isinstance(A, str) or not isinstance(A, Collection):
        return
    is_index = [isinstance(a, numbers.Integral) and 0 <= int(a) < len(model.names) for a in A]
    if is_index and all(is_index) and len(set(A)) == len(A):
        numbers_given = [*map(int, A)]
        raise InputError(
            f"{numbers_given} could mean columns or one restriction. To test that those columns "
            f"are zero, write {[model.names[a] for a in numbers_given]}; for one restriction with "
            f"a number for each column, put it in a list of its own: [{numbers_given}]."
        )


def _named_rows(A: Any) -> list[dict[str, float]]:
    columns = as_columns(A, "A")
    rows = np.column_stack(read_all(columns.column_groups, 0, columns.rows))
    return [dict(zip(columns.names or (), row, strict=True)) for row in rows]


def _all_zero(model: Model, positions: list[int]) -> Restrictions:
    """A term's aliased columns are already left out."""
    kept = [each for each in positions if not model.aliased[each]] or positions
    return np.equal.outer(kept, np.arange(len(model.names))).astype(float), np.zeros(len(kept))


def _joined(parts: list[Restrictions]) -> Restrictions:
    rows, constants = map(np.concatenate, zip(*parts, strict=True))
    return rows, constants


def _of_text(model: Model, text: str) -> Restrictions:
    if model.naming.find(text) or not re.search(r"[-+*/=,`]", text):
        return _all_zero(model, model.naming.positions(text))
    parts = []
    for positions, multipliers, constant in parse_constraints(text, model.naming):
        if len(multipliers) < len(positions):
            parts.append(_all_zero(model, positions))
        else:
            row = np.bincount(np.array(positions, int), multipliers, len(model.names))
            parts.append((_numbers([row], "A constraint"), _numbers([constant], "A constraint")))
    return _joined(parts)


def _of_item(model: Model, a: Any) -> Restrictions:
    return _of_text(model, a) if isinstance(a, str) else (_row(model, a)[None], np.zeros(1))


def one_restriction(model: Model, a: Any) -> Restrictions:
    if isinstance(a, str) and model.naming.find(a):
        a = {a: 1}
    rows, constants = _of_item(model, a)
    if len(rows) > 1:
        raise InputError(f"A contrast is one restriction, and {a!r} has {len(rows)}. Call wald.")
    return rows, constants


def restrictions(model: Model, A: Any) -> Restrictions:
    A = _named_rows(A) if is_table(A) and not isinstance(A, Mapping) else A
    _refuse_indices(model, A)
    found = [_of_item(model, a) for a in ([A] if _is_one_restriction(A) else A)]
    if not found:
        raise InputError("wald needs at least one restriction: a list of names, or a matrix.")
    return _joined(found)
