"""The error for a row that a kernel would not take."""

import numpy as np

from ..._errors import InputError, MissingValueError
from .block import Block
from .column_groups import one_column
from .counted_rows import are_bad_counts


def row_name(block: Block, row: int) -> str:
    """One of a block's rows, as its user would look for it."""
    number = block.first_row + (int(block.order[row]) if len(block.order) else row)
    if block.place is None:
        return f"row {number}"
    name = f"row {number - block.place.first_row} of {block.place.name}"
    return f"{name} (row {number} in all)" if block.place.first_row else name


def _missing(argument: str, where: str) -> MissingValueError:
    return MissingValueError(
        f"{argument} has a missing value (NaN or null) in {where}. "
        'Fill it in or remove that row; a fit does so with missing="drop".'
    )


def _infinite(argument: str, where: str) -> InputError:
    return InputError(
        f"{argument} has an infinite value in {where}. Remove that row, or correct the value."
    )


def _side_refusal(block: Block, row: int, drops: bool) -> InputError | None:
    """If the row's count or offset is to blame."""
    where = row_name(block, row)
    count, offset = (
        0.0 if each is None else float(one_column(each, row, row + 1)[0])
        for each in (block.counts, block.offsets if block.schema.m else None)
    )
    if are_bad_counts(np.array(count)):
        return InputError(
            f"counts has the value {count:g} in {where}. Counts are whole numbers of copies, from "
            "0 to 2**53: correct it, or pass precisions as weights."
        )
    for argument, value in [("counts", count), ("The offset", offset)]:
        if np.isnan(value) and not drops:
            return _missing(argument, where)
    return _infinite("The offset", where) if np.isinf(offset) else None


def refusal(block: Block, row: int, drops: bool) -> InputError:
    values, schema, where = block.values(np.array([row]))[0], block.schema, row_name(block, row)
    if error := _side_refusal(block, row, drops):
        return error
    is_negative = block.weighted and values[0] < 0
    is_bad = np.isnan(values) if np.isnan(values).any() and not drops else np.isinf(values)
    column = 0 if is_negative else int(np.argmax(is_bad))
    value, column = values[column], column - block.weighted
    if column < 0:
        argument = "weights"
    elif column < schema.p:
        argument, where = "X", f"{where}, column {schema.names[column]!r}"
    else:
        argument, where = "y", f"{where}, column {schema.targets[column - schema.p]!r}"
    if not np.isfinite(value):
        return (_missing if np.isnan(value) else _infinite)(argument, where)
    if block.counts is not None:
        value /= one_column(block.counts, row, row + 1)[0]
    return InputError(
        f"weights has a negative value, {value:g}, in {where}. "
        "Weights are precisions: make it positive, or zero to leave the row out."
    )


def check_labelled(block: Block, codes: np.ndarray, used: np.ndarray, name: str = "groups") -> None:
    """Only a row that is not used may have a null label."""
    unlabelled = used & (codes < 0)
    if unlabelled.any():
        raise MissingValueError(
            f"{name} has a null label in {row_name(block, int(np.argmax(unlabelled)))}. "
            "Give it a label, or remove that row."
        )
