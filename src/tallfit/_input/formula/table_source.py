"""A table, whole or in batches, as a Source."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels
from ..._engine.passes.source import Execution, Merge, Prepare, Source, Task, as_it_is
from ..columns.loose_labels import column_labels
from ..columns.tables import Table
from ..sources.batches import Batches
from ..sources.user_source import UserSource

T = TypeVar("T")


@dataclass(frozen=True)
class TableSource(UserSource):
    """The fitted rows of a formula, encoded afresh from the user's data on each pass.

    encode   makes the block of one batch from these `columns`
    labels   each gives one of the blocks' `labels`
    """

    batches: Batches
    columns: list[str]
    encode: Callable[[Table], Block]
    labels: tuple[Callable[[Table], Labels], ...] = ()

    def _opened(self) -> UserSource:
        return self.batches.source(self.columns, partial(_labelled, self.encode, self.labels))

    @property
    def local(self) -> bool:  # type: ignore[override]
        return self.batches.local

    @property
    def rereadable(self) -> bool:  # type: ignore[override]
        return self.batches.rereadable

    @property
    def may_reorder(self) -> bool:  # type: ignore[override]
        return not self.batches.is_whole

    @property
    def row_index(self) -> Any:
        return self._opened().row_index

    def check_index(self, index: Any, name: str) -> None:
        self._opened().check_index(index, name)

    def require_order(self, purpose: str, by_sorting: bool = False) -> bool:
        return self._opened().require_order(purpose, by_sorting)

    def whole_block(self) -> Block:
        return self._opened().whole_block()

    def label_column(self, name: str, where: str) -> Any:
        return self.batches.whole(where).labels(name)

    def with_row_numbers(self) -> Source:
        return self._opened().with_row_numbers()

    def with_labels(self, columns: dict[str, Any], rows: int) -> Source:
        return self._opened().with_labels(columns, rows)

    def with_label_columns(self, names: list[str]) -> UserSource:
        labels = tuple(partial(column_labels, name=name) for name in names)
        return replace(self, columns=self.columns + self.batches.stored(names), labels=labels)

    def reduce(
        self, task: Task[T], merge: Merge[T], execution: Execution, prepare: Prepare = as_it_is
    ) -> T | None:
        return self._opened().reduce(task, merge, execution, prepare)


def _labelled(
    encode: Callable[[Table], Block], labels: tuple[Callable[[Table], Labels], ...], table: Table
) -> Block:
    block = encode(table)
    return block._replace(labels=tuple(each(table) for each in labels)) if labels else block
