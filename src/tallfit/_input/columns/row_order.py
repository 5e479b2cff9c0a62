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
_POLARS_COLUMN = re.compile(r'col\("([^"]*)"\)')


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


def require_dask_order(collections: Sequence[Any], purpose: str, by_sorting: bool = False) -> bool:
    """As `Source.require_order`."""
    shuffled = [each for each in collections if dask_shuffles(each)]
    for collection in shuffled:
        if not (by_sorting and any(_DASK_SORT in name for name in _task_names(collection))):
            raise unordered_dask(purpose)
    return not shuffled


def _sorts_apart(plan: Any, step: str) -> bool:
    """Whether this sort is by columns that no two rows share, which takes reading them."""
    import polars as pl

    keys = _POLARS_COLUMN.findall(step)
    is_by_columns = step.endswith("[" + ", ".join(f'col("{key}")' for key in keys) + "]")
    if not (is_by_columns and set(keys) <= set(plan.collect_schema())):
        return False
    return not plan.select(pl.struct(keys).is_duplicated().any()).collect().item()


def require_polars_order(plan: Any, purpose: str, by_sorting: bool) -> bool:
    """As `Source.require_order`. A sort above a step that loses the order may restore it."""
    sorts: list[tuple[int, str]] = []
    is_fixed = True
    for line in plan.explain(optimized=False).splitlines():
        step = line.lstrip()
        indent = len(line) - len(step)
        sorts = [each for each in sorts if each[0] < indent]
        if step.startswith("SORT BY"):
            sorts.append((indent, step))
        elif _POLARS_UNORDERED.match(step) and sorts and by_sorting:
            is_fixed = False
        elif _POLARS_UNORDERED.match(step) and not (sorts and _sorts_apart(plan, sorts[-1][1])):
            raise InputError(
                f"{purpose} needs the rows in a fixed order, and Polars may give those of a join, "
                "group_by or unique in any. Sort the LazyFrame afterwards, by columns that it "
                "keeps and that no two rows share, or collect it first."
            )
    return is_fixed
