"""Opening an Arrow stream or an iterable as an iterator of tables."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ..._errors import InputError, InputTypeError
from ..._extras import import_extra
from ..columns.kinds import is_arrow_stream, is_lazy_table, is_one_shot, is_table
from ..columns.tables import Table
from .batches import batch_rows

#: By their ids, the iterators that were read in part: reading on would miss their first rows. Of
#: those that cannot be referred to weakly, only the latest are kept.
_unfinished: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_unfinished_held: dict[int, Any] = {}
_MOST_HELD = 16


class Opened(NamedTuple):
    """`header` is a table with no rows, if the stream has a schema. `close` frees what is ours."""

    header: Any
    tables: Iterator[Any]
    close: Callable[[], None] = lambda: None


def no_table_error(data: Any) -> InputTypeError:
    if is_lazy_table(data):
        return InputTypeError(
            f"data gives a {type(data).__name__} where a table in memory is needed. Pass that as "
            "data itself; if there are several, join them into one first."
        )
    return InputTypeError(
        "data must be a table or a dict of columns; a LazyFrame, a Dask frame, a pyarrow Dataset "
        "or an Arrow stream; or an iterable of tables, or a function that returns one. It is, or "
        f"holds, {type(data).__name__}. Put arrays or their fields in a dict, by name."
    )


def _gathered(reader: Any) -> Iterator[Any]:
    """Small batches are joined: describing their columns would cost more than summing them."""
    import pyarrow as pa

    header = Table(reader.schema.empty_table())
    least, waiting, rows = batch_rows(header.count_values(header.names)) // 4, [], 0
    for batch in reader:
        waiting.append(batch)
        if (rows := rows + batch.num_rows) >= least:
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
    if rows:
        yield pa.Table.from_batches(waiting)


def _checked(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if not is_table(item):
            raise no_table_error(item)
        yield item


def _noted(stream: Any, tables: Iterator[Any]) -> Iterator[Any]:
    try:
        _unfinished[id(stream)] = stream
    except TypeError:
        _unfinished_held[id(stream)] = stream
        for key in [*_unfinished_held][:-_MOST_HELD]:
            _unfinished_held.pop(key, None)
    yield from tables
    for each in (_unfinished, _unfinished_held):
        each.pop(id(stream), None)


def _opened(stream: Any) -> Opened:
    if is_table(stream):
        return Opened(None, iter([stream]))
    if is_arrow_stream(stream):
        pa = import_extra("pyarrow", "arrow")
        if isinstance(stream, pa.RecordBatchReader):
            return Opened(stream.schema.empty_table(), _gathered(stream))
        exports = hasattr(type(stream), "__arrow_c_stream__")
        reader = pa.RecordBatchReader.from_stream(stream) if exports else stream.to_reader()
        return Opened(reader.schema.empty_table(), _gathered(reader), reader.close)
    if not isinstance(stream, Iterable) or is_lazy_table(stream):
        raise no_table_error(stream)
    return Opened(None, _checked(stream))


def open_tables(stream: Any, is_ours: bool) -> Opened:
    """It `is_ours` to close if we called a function for it."""
    if not is_one_shot(stream):
        return _opened(stream)
    if id(stream) in _unfinished or id(stream) in _unfinished_held:
        raise InputError(
            "An earlier read that did not finish has taken the first rows of this data. Open it "
            "afresh; a function must do so on each call."
        )
    opened = _opened(stream)
    close = getattr(stream, "close", opened.close) if is_ours else opened.close
    return Opened(opened.header, _noted(stream, opened.tables), close)
