"""The distinct labels of a column: their order, and their form as Python values."""

import datetime
import graphlib
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..._errors import FormulaError


def object_array(values: Iterable[Any]) -> np.ndarray:
    return np.fromiter(values, object)


def _rank_among_types(level: Any) -> tuple[str, Any]:
    if isinstance(level, datetime.date):  # midnights are dates, and sort among the other moments
        return "date", level.isoformat()
    return type(level).__name__, str(level)


def sort_levels(levels: np.ndarray, order: Sequence[Any] | None) -> np.ndarray:
    """The indices that put `levels` in this order, or else in their own."""
    if order is not None:
        positions = {level: position for position, level in enumerate(order)}
        return np.argsort([positions[level] for level in levels], kind="stable").astype(np.int64)
    try:
        return np.argsort(levels, kind="stable" if levels.dtype == object else None)
    except TypeError:  # mixed types have no order of their own
        ranks = [*map(_rank_among_types, levels)]
        return np.array(sorted(range(len(levels)), key=ranks.__getitem__))


def _sorted(levels: Iterable[Any]) -> list[Any]:
    array = object_array(levels)
    return list(array[sort_levels(array, None)])


def joint_order(declared: Sequence[Sequence[Any]], where: str) -> list[Any]:
    """The one order that agrees with those of several chunks, each of which may lack some levels.

    Levels that no chunk sets against each other are sorted.
    """
    if len(declared) == 1:
        return list(declared[0])
    if all(list(order) == _sorted(order) for order in declared):
        return _sorted({level for order in declared for level in order})
    graph: graphlib.TopologicalSorter[Any] = graphlib.TopologicalSorter()
    for order in declared:
        for level in order[:1]:
            graph.add(level)
        for earlier, later in pairwise(order):
            graph.add(later, earlier)
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        raise FormulaError(
            f"The chunks order the levels of {where} differently. Give them one order, as "
            "C(column, levels=[...]) does."
        ) from error
    joint: list[Any] = []
    while ready := _sorted(graph.get_ready()):
        joint += ready
        graph.done(*ready)
    return joint


def level_list(levels: np.ndarray) -> list[Any]:
    """Levels as Python values, which compare equal across dtypes and libraries."""
    if levels.dtype.kind in "mM":
        return [*map(_plain_time, levels)]
    values = levels.tolist()
    return values if set(map(type, values)) <= {str, int, float, bool} else [*map(_plain, values)]


def _plain(level: Any) -> Any:
    if hasattr(level, "asm8") and getattr(level, "tzinfo", None) is None:  # pandas' times
        level = level.asm8
    elif type(level) is datetime.datetime and level.tzinfo is None:
        level = np.datetime64(level)
    if isinstance(level, np.datetime64 | np.timedelta64):
        return _plain_time(level)
    return level.item() if isinstance(level, np.generic) else level


def _plain_time(time: Any) -> Any:
    is_moment = isinstance(time, np.datetime64)
    rounded = time.astype("M8[us]" if is_moment else "m8[us]")
    if np.datetime_data(time.dtype)[0] == "ns" and rounded != time:
        import pandas as pd  # Python's own types stop at microseconds

        return pd.Timestamp(time) if is_moment else pd.Timedelta(time)
    plain = rounded.item()
    return plain.date() if is_moment and plain.time() == datetime.time.min else plain
