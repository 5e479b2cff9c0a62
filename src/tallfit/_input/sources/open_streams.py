"""Batches that are pulled from an iterator: Arrow streams, and iterables of tables."""

import contextlib
import weakref
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from ..._errors import DataChangedError, InputError, InputTypeError, NoRowsError
from ..._extras import import_extra
from ..columns.kinds import as_series, is_arrow_stream, is_table
from ..columns.tables import Table
from .batches import Stream, batch_rows

#: Iterators that a call began to read and did not finish. Another would miss their first rows.
_begun: weakref.WeakSet[Any] = weakref.WeakSet()


def not_tables(data: Any) -> InputTypeError:
    return InputTypeError(
        "data must be a table or a dict of columns; a LazyFrame, a Dask frame, a pyarrow Dataset "
        "or an Arrow stream; or an iterable of tables, or a function that returns one. It is, or "
        f"holds, {type(data).__name__}."
    )


def _reader(stream: Any) -> Any:
    pa = import_extra("pyarrow", "arrow")
    if isinstance(stream, pa.RecordBatchReader):
        return stream
    exports = hasattr(type(stream), "__arrow_c_stream__")
    return pa.RecordBatchReader.from_stream(stream) if exports else stream.to_reader()


def _gathered(reader: Any) -> Iterator[Any]:
    """Small batches are joined: describing their columns would cost more than summing them."""
    import pyarrow as pa

    least, waiting, rows = batch_rows(reader.schema.names) // 4, [], 0
    for batch in reader:
        waiting.append(batch)
        if (rows := rows + batch.num_rows) >= least:
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
    if rows:
        yield pa.Table.from_batches(waiting)


def _with_rows(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if not is_table(item):
            raise not_tables(item)
        if Table(item).rows:
            yield item


def _is_blank(column: Any) -> bool:
    series = as_series(column)
    return series is not None and series.null_count() == len(series)


class OpenStream(Stream):
    """`data` is an Arrow stream, an iterable of tables, or a function that returns either.

    It is opened here for its columns, and the first pass goes on from there.
    """

    def __init__(self, data: Any) -> None:
        self._is_function = callable(data) and not (
            isinstance(data, Iterable) or is_arrow_stream(data)
        )
        self.rereadable = not (isinstance(data, Iterator) or hasattr(type(data), "read_next_batch"))
        self._data, self._watchers = data, list[Callable[[Table], None]]()
        self._rows: int | None = None
        if not self.rereadable and any(data is each for each in _begun):
            raise InputError(
                "An earlier call that failed has taken the first rows of this data. Open it afresh."
            )
        header, tables = self._open()
        self._opened: Iterator[Any] | None = tables
        header = self._peek() if header is None else header
        if header is None:
            raise InputError(
                "The data has no rows. Check how it was read or filtered; an iterator may have "
                "been read to its end already."
            )
        super().__init__(data, header)

    def _open(self) -> tuple[Any, Iterator[Any]]:
        """A table with no rows, if the stream has a schema; and its tables."""
        stream = self._data() if self._is_function else self._data
        if is_table(stream):
            return None, _with_rows([stream])
        if is_arrow_stream(stream):
            reader, self.has_schema = _reader(stream), True
            return reader.schema.empty_table(), _gathered(reader)
        if not isinstance(stream, Iterable):
            raise not_tables(stream)
        return None, _with_rows(stream)

    def _begin(self) -> None:
        if not self.rereadable:
            with contextlib.suppress(TypeError):  # some iterators cannot be referred to weakly
                _begun.add(self._data)

    def _peek(self) -> Any:
        """The first table, which the next pass will still have; None if there is none."""
        tables = self._take()
        self._begin()
        held = [*islice(tables, 1)]
        self._opened = chain(held, tables)
        return held[0] if held else None

    def _take(self) -> Iterator[Any]:
        tables, self._opened = self._opened, None
        if tables is None and not self.rereadable:
            raise NoRowsError(
                "This needs the rows again, and the data could be read only once. Pass a function "
                "that opens it afresh."
            )
        return self._open()[1] if tables is None else tables

    def first(self, columns: list[str]) -> Table | None:
        table = self._peek()
        return None if table is None else Table(table)

    def samples(self, columns: list[str]) -> list[Table]:
        """A column of nulls has no dtype of its own, so later tables are asked for it."""
        found, blank = [self._header], [name for name in columns if name in self._header]
        blank = [name for name in blank if _is_blank(self._header.column(name))]
        for table in map(
            Table, self._read([]) if blank and self.rereadable and not self.has_schema else ()
        ):
            if telling := [name for name in blank if not _is_blank(table.column(name))]:
                found.append(table)
                if not (blank := [name for name in blank if name not in telling]):
                    break
        return found

    def watch(self, look: Callable[[Table], None]) -> None:
        self._watchers.append(look)

    def _read(self, columns: list[str]) -> Iterator[Any]:
        tables, rows = self._take(), 0
        self._begin()
        for each in tables:
            yield each
            rows += (table := Table(each)).rows
            for look in self._watchers:
                look(table)
        if not self.rereadable:
            with contextlib.suppress(TypeError):
                _begun.discard(self._data)
        if self._rows not in (None, rows):
            raise DataChangedError(
                f"The data had {self._rows:,} rows, and has {rows:,} now that it is read again. If "
                "it can be read only once, pass a function that opens it afresh on each call."
            )
        self._rows = rows
