"""Tables that are read a batch at a time. Reading is their own library's job."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, groupby
from typing import Any, TypeVar

from .._engine.block import Block
from .._engine.source import Pace, Source, reduce_blocks
from .._errors import InputError, InputTypeError
from .chunks import StreamSource
from .dask import DaskSource
from .tables import Table, is_instance, is_table

T = TypeVar("T")

#: Values in a batch, where we may choose: enough to hide the cost of describing its columns.
_BATCH_VALUES = 1 << 22


def _to_block(encode: Callable[[Table], Block], batch: Any, *_: Any) -> Block:
    if not is_table(batch):
        raise InputTypeError(f"A batch must be a table, not {type(batch).__name__}.")
    return encode(Table(batch))


class _WholeTable(Source):
    def __init__(self, table: Table, encode: Callable[[Table], Block]) -> None:
        self._table, self._encode = table, encode
        self.rows = self._table.rows

    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], pace: Pace
    ) -> T | None:
        return reduce_blocks(
            [self._encode(self._table)] if self.rows else [], self.rows, task, merge, pace
        )


def _batch_rows(columns: list[str]) -> int:
    return max(_BATCH_VALUES // (len(columns) + 8), 1 << 13)


def _row_group_runs(file: Any, rows: int) -> Iterator[Any]:
    """A Parquet file as runs of whole row groups, of about this many rows."""
    starts = accumulate((group.num_rows for group in file.row_groups), initial=0)
    for _, run in groupby(zip(file.row_groups, starts, strict=False), lambda each: each[1] // rows):
        yield file.subset(row_group_ids=[group.id for group, _ in run])


def dataset_batches(dataset: Any, columns: list[str]) -> Iterator[Any]:
    """Left to itself, pyarrow's threaded scan runs gigabytes ahead of a slower consumer.

    So it is given a few row groups at a time, or else only one thread.
    """
    import pyarrow.dataset as ds

    rows = _batch_rows(columns)
    scan = {"columns": columns, "batch_size": rows, "batch_readahead": 1, "fragment_readahead": 1}
    is_parquet = isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat)
    if is_parquet:
        scan["fragment_scan_options"] = ds.ParquetFragmentScanOptions(
            pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 16
        )
    try:
        files = dataset.get_fragments()
    except ValueError:  # a filtered dataset does not give them out
        is_parquet = False
    if not is_parquet:
        yield from dataset.to_batches(**scan, use_threads=False)
        return
    for file in files:
        for run in _row_group_runs(file, 2 * rows):
            yield from run.to_batches(schema=dataset.schema, **scan)


class Batches:
    """The `data` of a formula: one table, or a lazy one, or a list of them."""

    def __init__(self, data: Any) -> None:
        self.data, self.is_whole = data, is_table(data)
        #: Tables, perhaps with no rows or made-up ones, that have the columns' types.
        self.samples = [Table(each) for each in self._samples()]
        self.names = self.samples[0].names
        self._forgets = False

    def forget(self) -> None:
        """From now on, look at the data afresh on each pass: the user may change it."""
        self._forgets = True
        self.samples[0].remembered.clear()

    def _samples(self) -> list[Any]:
        data = self.data
        if self.is_whole:
            return [data]
        if is_instance(data, "polars", "LazyFrame"):
            return [data.collect_schema().to_frame()]
        if is_instance(data, "pyarrow.dataset", "Dataset"):
            return [data.schema.empty_table()]
        if is_instance(data, "dask.dataframe", "DataFrame"):
            return [data._meta_nonempty]
        if isinstance(data, list | tuple) and not data:
            raise InputError(
                "data is an empty list, so there is nothing to fit. Give it at least one table."
            )
        if isinstance(data, list | tuple) and all(map(is_table, data)):
            return [each for each in data if Table(each).rows] or [data[0]]
        raise InputTypeError(
            "data must be a pandas, Polars or Arrow table, a dict of columns, a LazyFrame, a "
            "pyarrow "
            f"Dataset, a Dask frame or a list of tables, not {type(data).__name__}."
        )

    def source(self, columns: list[str], encode: Callable[[Table], Block]) -> Source:
        """Reads only these columns, and makes each batch into a block."""
        data, to_block = self.data, partial(_to_block, encode)
        if self.is_whole:
            return _WholeTable(Table(data) if self._forgets else self.samples[0], encode)
        columns = list(dict.fromkeys(columns)) or self.names[:1]
        for name in columns:
            self.samples[0].key(name)
        if is_instance(data, "dask.dataframe", "DataFrame"):
            parts = data[[self.samples[0].key(name) for name in columns]].to_delayed()
            return DaskSource([(part,) for part in parts], to_block)
        if is_instance(data, "polars", "LazyFrame"):
            import polars as pl

            chosen = data.select(pl.selectors.by_name(columns))
            return StreamSource(
                lambda: chosen.collect_batches(chunk_size=_batch_rows(columns)), to_block, "batch"
            )
        if isinstance(data, list | tuple):
            return StreamSource(
                lambda: (each for each in data if Table(each).rows), to_block, "batch"
            )
        return StreamSource(lambda: dataset_batches(data, columns), to_block, "batch")
