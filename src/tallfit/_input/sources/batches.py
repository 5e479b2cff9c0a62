"""The `data` of a formula: one table, or several that are read in turn by their own library."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from ..._engine.data.block import Block
from ..._engine.passes.source import Execution, Merge, Prepare, Task, as_it_is, reduce_blocks
from ..._errors import FormulaError, InputError, InputTypeError
from ..._extras import check_version
from ..columns.kinds import is_instance, is_table
from ..columns.label_columns import as_labels
from ..columns.row_order import require_polars_order
from ..columns.tables import Table
from .chunks import StreamSource, errors_in
from .dask_source import DaskSource, reduce_partitions
from .parquet import dataset_batches
from .user_source import UserSource

T = TypeVar("T")
Encode = Callable[[Table], Block]

#: Values in a batch, where we may choose: enough to hide the cost of describing its columns.
_BATCH_VALUES = 1 << 22


def batch_rows(columns: list[str]) -> int:
    return max(_BATCH_VALUES // (len(columns) + 8), 1 << 13)


class Batches(ABC):
    is_whole = False
    #: As for a Source.
    local = True

    def __init__(self, data: Any, header: Any) -> None:
        """`header` is a table with the data's column names and dtypes, and perhaps no rows."""
        self._data, self._header = data, Table(header)
        self.names = self._header.names

    def with_label_cache(self) -> "Batches":
        """For passes between which the user cannot change the data, so they may share work."""
        return self

    def samples(self, columns: list[str]) -> list[Table]:
        """Tables that between them show every kind of value that these columns hold."""
        return [self._header]

    def whole(self, term: str) -> Table:
        """All the rows, for a term that needs them at once."""
        raise FormulaError(
            f"{term} may depend on the whole of a column, so it cannot be computed batch by batch. "
            "Use center, scale, poly or NumPy's element-wise functions, or add it to the table as "
            "a column."
        )

    def label_dtype(self, name: str) -> np.dtype:
        return as_labels(self._header.labels(name)[:0], name).levels.dtype

    def stored(self, labels: list[str]) -> list[str]:
        """Of some names of labels, those that are columns. The others come with the index."""
        return [name for name in labels if not self._header.is_index_level(name)]

    def _checked(self, columns: list[str]) -> list[str]:
        for name in columns:
            self._header.key(name)
        return list(dict.fromkeys(columns)) or self.names[:1]

    @abstractmethod
    def source(self, columns: list[str], encode: Encode) -> UserSource:
        """Reads only these columns, and makes each batch into a block."""

    @abstractmethod
    def reduce(
        self,
        columns: list[str],
        task: Callable[[Table], T],
        merge: Callable[[T, T], T],
        execution: Execution,
    ) -> T | None:
        """Merge what `task` makes of these columns of each batch. None if there are no rows."""


class _WholeTable(Batches):
    is_whole = True

    def __init__(self, data: Any, caches_labels: bool = False) -> None:
        super().__init__(data, data)
        self.caches_labels = caches_labels

    def with_label_cache(self) -> Batches:
        return _WholeTable(self._data, True)

    def whole(self, term: str = "") -> Table:
        return self._header if self.caches_labels else Table(self._data)

    def source(self, columns: list[str], encode: Encode) -> UserSource:
        return _OneTable(self.whole(), encode)

    def reduce(
        self,
        columns: list[str],
        task: Callable[[Table], T],
        merge: Callable[[T, T], T],
        execution: Execution,
    ) -> T | None:
        table = self.whole()
        return task(table) if table.rows else None


class _OneTable(UserSource):
    def __init__(self, table: Table, encode: Encode) -> None:
        self._table, self._encode, self.rows = table, encode, table.rows

    @property
    def row_index(self) -> Any:
        return self._table.row_index

    def whole_block(self) -> Block:
        return self._encode(self._table)

    def reduce(
        self, task: Task[T], merge: Merge[T], execution: Execution, prepare: Prepare = as_it_is
    ) -> T | None:
        blocks = [prepare(self._encode(self._table))] if self.rows else []
        return reduce_blocks(blocks, self.rows, task, merge, execution)


def _to_block(encode: Encode, batch: Any, *_: Any) -> Block:
    return encode(Table(batch))


class _Stream(Batches):
    """Batches that are read one after another, on the calling thread."""

    @abstractmethod
    def _read(self, columns: list[str]) -> Iterable[Any]: ...

    def require_order(self, purpose: str, by_sorting: bool) -> bool:
        """As for a Source."""
        return True

    def indexes(self) -> Iterable[Any]:
        """The pandas index of each batch, if they have one."""
        return ()

    def source(self, columns: list[str], encode: Encode) -> UserSource:
        return _StreamedRows(self, partial(self._read, self._checked(columns)), encode)

    def reduce(
        self,
        columns: list[str],
        task: Callable[[Table], T],
        merge: Callable[[T, T], T],
        execution: Execution,
    ) -> T | None:
        def results() -> Iterable[T]:
            for number, table in enumerate(map(Table, self._read(self._checked(columns)))):
                if table.rows:
                    with errors_in(f"batch {number}"):
                        result = task(table)
                    yield result

        remaining = iter(results())
        first = next(remaining, None)
        return None if first is None else reduce(merge, remaining, first)


class _StreamedRows(StreamSource):
    def __init__(self, stream: _Stream, read: Callable[[], Iterable[Any]], encode: Encode) -> None:
        super().__init__(read, partial(_to_block, encode), "batch", stream.indexes)
        self._stream = stream

    def require_order(self, purpose: str, by_sorting: bool = False) -> bool:
        return self._stream.require_order(purpose, by_sorting)


class _TableList(_Stream):
    def __init__(self, tables: Any) -> None:
        super().__init__(tables, next((each for each in tables if Table(each).rows), tables[0]))

    def samples(self, columns: list[str]) -> list[Table]:
        return [*map(Table, self._read(columns))] or [self._header]

    def indexes(self) -> Iterable[Any]:
        return (Table(each).row_index for each in self._read([]))

    def _read(self, columns: list[str]) -> Iterable[Any]:
        return (each for each in self._data if Table(each).rows)


class _PolarsPlan(_Stream):
    def __init__(self, plan: Any) -> None:
        check_version("polars", "Reading a LazyFrame in batches")
        super().__init__(plan, plan.collect_schema().to_frame())

    def require_order(self, purpose: str, by_sorting: bool) -> bool:
        return require_polars_order(self._data, purpose, by_sorting)

    def _read(self, columns: list[str]) -> Iterable[Any]:
        import polars as pl

        # By position, as Polars takes "*" and "^...$" for patterns.
        chosen = self._data.select(pl.nth([*map(self.names.index, columns)]))
        return chosen.collect_batches(chunk_size=batch_rows(columns))


class _ArrowDataset(_Stream):
    def __init__(self, dataset: Any) -> None:
        check_version("pyarrow", "Reading a Dataset in batches")
        super().__init__(dataset, dataset.schema.empty_table())

    def _read(self, columns: list[str]) -> Iterable[Any]:
        return dataset_batches(self._data, columns, batch_rows(columns))


class _DaskFrame(Batches):
    local = False

    def __init__(self, frame: Any) -> None:
        from dask.dataframe.utils import make_meta

        check_version("dask")
        super().__init__(frame, make_meta(frame))

    def _only(self, columns: list[str]) -> Any:
        return self._data[[*map(self._header.key, self._checked(columns))]]

    def samples(self, columns: list[str]) -> list[Table]:
        """Only their values tell whether objects are text, so such columns cost a scan."""
        unknown = [name for name in columns if self._header.column(name).dtype == object]
        if not unknown:
            return [self._header]
        found = self.reduce(columns, _telling_rows, operator.add, Execution(progress=False))
        return [*map(Table, found)] if found else [self._header]

    def source(self, columns: list[str], encode: Encode) -> UserSource:
        return DaskSource({"data": self._only(columns)}, partial(_to_block, encode))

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


def as_batches(data: Any) -> Batches:
    if is_table(data):
        return _WholeTable(data)
    if is_instance(data, "polars", "LazyFrame"):
        return _PolarsPlan(data)
    if is_instance(data, "pyarrow.dataset", "Dataset"):
        return _ArrowDataset(data)
    if is_instance(data, "dask.dataframe", "DataFrame"):
        return _DaskFrame(data)
    if isinstance(data, list | tuple) and not data:
        raise InputError(
            "data is an empty list, so there is nothing to fit. Give it at least one table."
        )
    if isinstance(data, list | tuple) and all(map(is_table, data)):
        return _TableList(data)
    raise InputTypeError(
        "data must be a pandas, Polars or Arrow table, a dict of columns, a LazyFrame, a pyarrow "
        f"Dataset, a Dask frame or a list of tables, not {type(data).__name__}."
    )
