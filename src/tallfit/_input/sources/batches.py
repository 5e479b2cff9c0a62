"""The `data` of a formula: one table, or several that are read in turn by their own library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from ..._engine.data.block import Block
from ..._engine.passes.source import Execution, Merge, Prepare, Task, as_it_is, reduce_blocks
from ..._errors import FormulaError
from ..columns.label_columns import as_labels
from ..columns.tables import Table
from .chunks import StreamSource, errors_in
from .user_source import UserSource

T = TypeVar("T")
Encode = Callable[[Table], Block]

#: Values in a batch, where we may choose: enough to hide the cost of describing its columns.
_BATCH_VALUES = 1 << 22


class UnseenValueError(FormulaError):
    """A later batch has a level or a dtype that the formula did not learn."""


def batch_rows(values_in_a_row: int) -> int:
    return max(_BATCH_VALUES // (values_in_a_row + 8), 1 << 13)


def first_with_rows(tables: Iterable[Any]) -> Table | None:
    return next((each for each in map(Table, tables) if each.rows), None)


class Batches(ABC):
    is_whole = False
    #: As for a Source.
    local = rereadable = True
    #: Each column has one dtype in all the batches.
    has_schema = False
    #: Learning from the first batch alone may save a pass.
    is_worth_guessing = False

    def __init__(self, data: Any, header: Any) -> None:
        """`header` is a table with the data's column names and dtypes, and perhaps no rows."""
        self._data, self._header = data, Table(header)
        self.names = self._header.names

    def with_label_cache(self) -> "Batches":
        """For passes between which the user cannot change the data, so they may share work."""
        return self

    def samples(self, columns: list[str], guesses: bool) -> list[Table]:
        """Tables that between them show every kind of value that these columns hold.

        guesses  it may leave some out, for a later pass to raise UnseenValueError at
        """
        return [self._header]

    def first(self, columns: list[str]) -> Table | None:
        """These columns of the first batch that has rows, if it can be had apart from a pass."""
        return None

    def with_every_value(self, columns: list[str]) -> "Batches":
        """Perhaps fewer rows, which have all the values that these columns hold."""
        return self

    def watch(self, look: Callable[[Table], None]) -> bool:
        """Have each batch of the only pass shown to `look`. False if there may be other passes."""
        return False

    def released_on_error(self) -> AbstractContextManager[None]:
        """For code that leaves a read unfinished if it fails."""
        return nullcontext()

    def require_scan(self, purpose: str, remedy: str) -> None:
        """Refuse, before any pass, what would take one more than the fit's own."""
        if not self.rereadable:
            raise FormulaError(
                f"The data can be read only once, and {purpose} must be found before the fit. Pass "
                "a function that opens it afresh, as in lambda: pd.read_csv(...); or open it "
                f"afresh and {remedy}."
            )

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


class WholeTable(Batches):
    is_whole = True

    def __init__(self, data: Any, caches_labels: bool = False) -> None:
        super().__init__(data, data)
        self.caches_labels = caches_labels

    def with_label_cache(self) -> Batches:
        return WholeTable(self._data, True)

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


def batch_block(encode: Encode, batch: Any, *_: Any) -> Block:
    return encode(Table(batch))


class Stream(Batches):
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
        with self.released_on_error():
            return _StreamedRows(self, partial(self._read, self._checked(columns)), encode)

    def first(self, columns: list[str]) -> Table | None:
        return first_with_rows(self._read(self._checked(columns)))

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
        with self.released_on_error():
            first = next(remaining, None)
            return None if first is None else reduce(merge, remaining, first)


class _StreamedRows(StreamSource):
    def __init__(self, stream: Stream, read: Callable[[], Iterable[Any]], encode: Encode) -> None:
        super().__init__(read, partial(batch_block, encode), "batch", stream.indexes)
        self._stream = stream

    def require_order(self, purpose: str, by_sorting: bool = False) -> bool:
        return self._stream.require_order(purpose, by_sorting)

    def reduce(
        self, task: Task[T], merge: Merge[T], execution: Execution, prepare: Prepare = as_it_is
    ) -> T | None:
        with self._stream.released_on_error():
            return super().reduce(task, merge, execution, prepare)
