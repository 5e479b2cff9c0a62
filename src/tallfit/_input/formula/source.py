"""A table, whole or in batches, as a Source."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from ..._engine.block import Block
from ..._engine.labels import Labels
from ..._engine.source import Pace, Source
from ..batches import Batches
from ..labels import complete_labels
from ..tables import Table, is_instance, row_index

T = TypeVar("T")


@dataclass(frozen=True)
class TableSource(Source):
    """The fitted rows of a formula, encoded afresh from the user's data on each pass.

    encode   makes the block of one batch from these `columns`
    labels   each gives one of the blocks' `labels`
    """

    batches: Batches
    columns: list[str]
    encode: Callable[[Table], Block]
    labels: tuple[Callable[[Table], Labels], ...] = ()
    counts_rows: bool = False

    @property
    def local(self) -> bool:  # type: ignore[override]
        return not is_instance(self.batches.data, "dask.dataframe", "DataFrame")

    @property
    def row_index(self) -> Any:
        return row_index(self.batches.data)

    def with_offsets(self) -> Source:
        return replace(self, counts_rows=True)

    def with_labels(self, names: list[str]) -> Source:
        labels = tuple(partial(_cluster_labels, name) for name in names)
        return replace(self, columns=self.columns + names, labels=labels)

    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], pace: Pace
    ) -> T | None:
        source = self.batches.source(self.columns, partial(_labelled, self.encode, self.labels))
        return (source.with_offsets() if self.counts_rows else source).reduce(task, merge, pace)


def _cluster_labels(name: str, table: Table) -> Labels:
    return complete_labels(table.column(name), f"Column {name!r}", table.rows)


def _labelled(
    encode: Callable[[Table], Block], labels: tuple[Callable[[Table], Labels], ...], table: Table
) -> Block:
    block = encode(table)
    block.labels = tuple(each(table) for each in labels)
    return block
