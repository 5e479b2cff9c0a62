"""Labels for effects and clusters, whose levels need be neither sorted nor all present."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._engine.data.labels import Labels, number_values
from ..._errors import InputTypeError
from .kinds import is_instance
from .label_columns import as_labels, encoded_text
from .levels import joint_order, level_list, object_array, sort_levels
from .numeric_columns import in_memory, own_buffers
from .tables import Table

#: Integers serve as their own codes while a table by level is no more than this share of the rows.
_DENSE_SHARE = 0.25
_ISO_TIME = re.compile(
    r"\d{4}(-?[QMW]\d\d?|[-/]\d\d([-/]\d\d([T ][\d:.]+(Z|\+00:00)?)?)?)?", re.IGNORECASE
)


class _Listing(tuple[Any, ...]):
    """The levels of a categorical that is not ordered. They are shown so, but mean no order."""


def _integer_labels(values: np.ndarray) -> Labels:
    if values.dtype.kind == "i" and values.dtype.isnative and len(values) and values.min() >= 0:
        most = int(values.max())
        if most < max(_DENSE_SHARE * len(values), 64):
            return Labels(values, np.arange(most + 1))
    codes, first_rows = number_values(values)
    levels = values[first_rows]
    return Labels(codes, levels.astype(np.int64) if np.can_cast(levels.dtype, np.int64) else levels)


def _comparable(labels: Labels) -> Labels:
    """Times become Python's own, which are equal whichever library and unit they came in."""
    levels = labels.levels
    if levels.dtype.kind not in "mMO" or not len(levels) or isinstance(levels[0], str):
        return labels
    declared = tuple(type(order)(level_list(object_array(order))) for order in labels.declared)
    return Labels(labels.codes, object_array(level_list(levels)), declared)


def loose_labels(values: Any, where: str) -> Labels:
    """As `as_labels`, but quicker. The codes may be signed integers of any width."""
    if isinstance(values, Labels):
        return values
    values = in_memory(values, where)
    buffers = [values] if type(values) is np.ndarray else own_buffers(values)
    if buffers and buffers[0].ndim == 1 and buffers[0].dtype.kind in "iu":
        return _integer_labels(buffers[0] if len(buffers) == 1 else np.concatenate(buffers))
    if is_instance(values, "pandas", "Series") and values.dtype == "category":
        levels = values.cat.categories.to_numpy(object)
        order = tuple(levels) if values.cat.ordered else _Listing(levels)
        return _comparable(Labels(values.cat.codes.to_numpy(), levels, (order,)))
    if encoded := encoded_text(values):
        return _comparable(Labels(*encoded))
    return _comparable(as_labels(values, where))


def column_labels(table: Table, name: str) -> Labels:
    return table.remembering(name, lambda: loose_labels(table.labels(name), f"Column {name!r}"))


def occurring(labels: Labels) -> Labels:
    """Without the levels that no row has. As a rule the first rows show that there are none."""
    codes, count = labels.codes, len(labels.levels)
    for rows in (codes[: 20 * count], codes):
        occurs = np.bincount(rows.astype(np.int64) + 1, minlength=count + 1)[1:] > 0
        if occurs.all():
            return labels
    places = np.append(np.cumsum(occurs, dtype=np.int32) - 1, -1)
    return Labels(places.take(codes), labels.levels[occurs], labels.declared)


def level_order(levels: np.ndarray, declared: Sequence[Sequence[Any]], where: str) -> np.ndarray:
    """The indices that put loose levels in the order that `as_labels` gives."""
    order = joint_order(declared, where) if declared else []
    return sort_levels(levels, order if order and set(levels.tolist()) <= set(order) else None)


def time_ranks(labels: Labels) -> np.ndarray:
    """Each level's place in time. Text has an order only as dates of one length, year first."""
    declared = [order for order in labels.declared if not isinstance(order, _Listing)]
    texts = [] if declared else [each for each in labels.levels if isinstance(each, str)]
    odd = [each for each in texts if len(each) != len(texts[0]) or not _ISO_TIME.fullmatch(each)]
    if odd:
        raise InputTypeError(
            f"times holds text, such as {str(odd[0])!r}, whose order in time is unknown. "
            "Convert it to numbers, to dates, or to an ordered categorical."
        )
    return np.argsort(level_order(labels.levels, declared, "times"))
