"""Lazy tables whose rows have no fixed order, so that position means nothing."""

import re
from collections.abc import Sequence
from typing import Any

from ..._errors import InputError

#: What Dask calls the tasks that deal rows out among partitions.
_DASK_SHUFFLE = re.compile(
    r"shuffle-partition|shuffle-transfer|hash-join-transfer|group-\w*shuffle|inter-broadcastjoin"
)
_DASK_SORT = "set_partitions_pre"
_POLARS_UNORDERED = re.compile(
    r"(?!ASOF)[A-Z]+ JOIN\b|(AGGREGATE|UNIQUE|UNION)\[maintain_order: false"
)


def _task_names(collection: Any) -> set[str]:
    return {str(key[0] if isinstance(key, tuple) else key) for key in collection.__dask_graph__()}


def dask_shuffles(collection: Any) -> set[str]:
    """Collections with the same shuffles get the same order from them, if computed together."""
    return set(filter(_DASK_SHUFFLE.match, _task_names(collection)))


def unordered_dask(purpose: str) -> InputError:
    return InputError(
        f"{purpose} needs the rows in a fixed order, and Dask gives a merged, sorted or shuffled "
        "frame in another order each time that it is computed. Call .persist() on the frame "
        "first, and take everything from the result."
    )


def require_dask_order(collections: Sequence[Any], purpose: str, by_sorting: bool = False) -> None:
    for collection in collections:
        is_sorted = by_sorting and any(_DASK_SORT in name for name in _task_names(collection))
        if dask_shuffles(collection) and not is_sorted:
            raise unordered_dask(purpose)


def require_polars_order(plan: Any, purpose: str) -> None:
    """A step that loses the order counts unless it is beneath a sort."""
    sorted_beyond = None
    for line in plan.explain(optimized=False).splitlines():
        step = line.lstrip()
        indent = len(line) - len(step)
        if sorted_beyond is not None and indent > sorted_beyond:
            continue
        sorted_beyond = indent if step.startswith("SORT BY") else None
        if _POLARS_UNORDERED.match(step):
            raise InputError(
                f"{purpose} needs the rows in a fixed order, and Polars may give those of a join, "
                "group_by or unique in any. Sort the LazyFrame afterwards, by columns that tell "
                "its rows apart, or collect it first."
            )
