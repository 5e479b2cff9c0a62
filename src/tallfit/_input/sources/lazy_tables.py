"""Tables that are read in batches, as often as need be, by their own library."""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from ..._engine.passes.source import Execution
from ..._extras import check_version
from ..columns.row_order import require_polars_order
from ..columns.tables import Table
from .batches import Batches, Encode, Stream, batch_block, batch_rows, first_with_rows
from .dask_source import DaskSource, reduce_partitions
from .parquet import dataset_batches, without_repeated_files
from .user_source import UserSource

T = TypeVar("T")
#: The first batch is read again by the pass, so it is kept short.
_FIRST_ROWS = 1 << 13


class TableList(Stream):
    def __init__(self, tables: Any) -> None:
        super().__init__(tables, next((each for each in tables if Table(each).rows), tables[0]))

    def samples(self, columns: list[str], guesses: bool) -> list[Table]:
        return [*map(Table, self._read(columns))] or [self._header]

    def indexes(self) -> Iterable[Any]:
        return (Table(each).row_index for each in self._read([]))

    def _read(self, columns: list[str]) -> Iterable[Any]:
        return (each for each in self._data if Table(each).rows)


class PolarsPlan(Stream):
    has_schema = is_worth_guessing = True

    def __init__(self, plan: Any) -> None:
        check_version("polars", "Reading a LazyFrame in batches")
        super().__init__(plan, plan.collect_schema().to_frame())

    def require_order(self, purpose: str, by_sorting: bool) -> bool:
        return require_polars_order(self._data, purpose, by_sorting)

    def _read(self, columns: list[str]) -> Iterable[Any]:
        import polars as pl

        # By position, as Polars takes "*" and "^...$" for patterns.
        chosen = self._data.select(pl.nth([*map(self.names.index, columns)]))
        return chosen.collect_batches(chunk_size=batch_rows(self._header.count_values(columns)))


class ArrowDataset(Stream):
    has_schema = is_worth_guessing = True

    def __init__(self, dataset: Any) -> None:
        check_version("pyarrow", "Reading a Dataset in batches")
        super().__init__(dataset, dataset.schema.empty_table())

    def _read(self, columns: list[str]) -> Iterable[Any]:
        return dataset_batches(self._data, columns, batch_rows(self._header.count_values(columns)))

    def with_every_value(self, columns: list[str]) -> Batches:
        return ArrowDataset(without_repeated_files(self._data, self._checked(columns)))

    def first(self, columns: list[str]) -> Table | None:
        return first_with_rows(dataset_batches(self._data, self._checked(columns), _FIRST_ROWS))


class DaskFrame(Batches):
    local = False

    def __init__(self, frame: Any) -> None:
        from dask.dataframe.utils import make_meta

        check_version("dask")
        super().__init__(frame, make_meta(frame))

    def _only(self, columns: list[str]) -> Any:
        return self._data[[*map(self._header.key, self._checked(columns))]]

    def samples(self, columns: list[str], guesses: bool) -> list[Table]:
        """Only their values tell whether objects are text, so such columns cost a scan."""
        unknown = [name for name in columns if self._header.column(name).dtype == object]
        if not unknown:
            return [self._header]
        found = self.reduce(columns, _telling_rows, operator.add, Execution(progress=False))
        return [*map(Table, found)] if found else [self._header]

    def source(self, columns: list[str], encode: Encode) -> UserSource:
        return DaskSource({"data": self._only(columns)}, partial(batch_block, encode))

    def reduce(
        self,
        columns: list[str],
        task: Callable[[Table], T],
        merge: Callable[[T, T], T],
        execution: Execution,
    ) -> T | None:
        partitions = [(part,) for part in self._only(columns).to_delayed()]
        return reduce_partitions(partitions, None, partial(_on_partition, task), merge, execution)


def _on_partition(task: Callable[[Table], T], place: Any, partition: Any) -> T | None:
    return task(Table(partition)) if len(partition) else None


def _telling_rows(table: Table) -> list[dict[str, Any]]:
    """One row of each type of object that each column has."""
    columns = {name: table.column(name).reset_index(drop=True) for name in table.names}
    objects = [each for each in columns.values() if each.dtype == object]
    rows = sorted({row for each in objects for row in each.map(type).drop_duplicates().index})
    return [{name: each.iloc[rows] for name, each in columns.items()}]
