"""Sources of the user's own rows, to which values given apart must be matched."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels
from ..._engine.passes.source import Execution, Source
from ..._errors import InputError, InputTypeError
from ..columns.kinds import is_dask, is_table
from ..columns.label_columns import as_labels, check_label_count
from ..columns.row_order import require_dask_order
from ..columns.tables import Table, check_same_index, row_index

T = TypeVar("T")


class UserSource(Source):
    @property
    def row_index(self) -> Any:
        """The pandas index of the rows, if they have one."""
        return None

    def check_index(self, index: Any, name: str) -> None:
        """Refuse values whose pandas index is not that of the rows."""
        check_same_index({"The data": self.row_index, name: index})

    def whole_block(self) -> Block:
        """All the rows at once, readable, as many fits need them."""
        raise InputTypeError(
            "Many fits need their rows in memory. Call .compute() first, or use map_partitions."
        )

    def with_offsets(self) -> Source:
        """The same rows, on blocks whose `first_row` is true even if that takes counting them."""
        return self

    def with_label_columns(self, names: list[str]) -> "UserSource":
        """The same rows, on blocks that have these columns as their `labels`."""
        raise InputError(
            f"groups names the column {names[0]!r}, but only a fit from `lm` keeps a table "
            "to look in. Pass the labels themselves."
        )

    def with_labels(self, columns: list[Any], rows: int) -> Source:
        """The same `rows` rows, on blocks whose `labels` end with these."""
        self.require_order("Matching labels to the rows by position")
        return _Labelled(self, tuple(_numbered(self.matched(each), rows) for each in columns))

    def matched(self, values: Any, name: str = "groups") -> Any:
        """Values for the rows, in memory, once it is known that they are in the rows' order."""
        if is_dask(values):
            require_dask_order([values], f"Matching {name} to the rows by position")
            values = values.compute()
        index = Table(values, name).row_index if is_table(values) else row_index(values)
        if index is not None:
            self.check_index(index, name)
        return values


def _numbered(values: Any, rows: int) -> Labels:
    """With numbers for levels, which merge sooner than text. Small integers serve as they are."""
    is_integers = type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "iu"
    if is_integers and len(values) == rows and values.min() >= 0 and values.max() < 2 * rows:
        return Labels(values, np.arange(int(values.max()) + 1))
    codes, levels, _ = as_labels(values, "groups")
    check_label_count(len(codes), "groups", rows)
    return Labels(codes, np.arange(len(levels)))


class _Labelled(Source):
    def __init__(self, source: Source, labels: tuple[Labels, ...]) -> None:
        self._source, self._labels = source, labels

    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], execution: Execution
    ) -> T | None:
        def with_own_labels(block: Block) -> T:
            own = [each.cut(block.first_row, block.first_row + block.rows) for each in self._labels]
            return task(block._replace(labels=(*block.labels, *own)))

        return self._source.reduce(with_own_labels, merge, execution)
