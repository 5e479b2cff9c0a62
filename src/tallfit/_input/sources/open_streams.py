"""Batches that are pulled from an iterator: Arrow streams, and iterables of tables."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from ..._engine.data.column_groups import precision_of
from ..._errors import DataChangedError, InputError, NoRowsError
from ..columns.kinds import Kind, column_kind, is_arrow_stream, is_blank
from ..columns.tables import Table
from .batches import Stream, UnseenValueError
from .table_iterators import Opened, open_tables


def _type_of(table: Table, name: str) -> tuple[str, float]:
    """All that learning a formula takes from a column's dtype."""
    kind = column_kind(table.column(name))
    if kind in (Kind.NUMBERS, Kind.BOOLEANS):
        return "numbers", precision_of(table.matrix(name))
    return "times" if kind is Kind.TIMES else "text", 0.0


class OpenStream(Stream):
    """`data` is an Arrow stream, an iterable of tables, or a function that returns either.

    It is opened here for its columns, and the first pass goes on from there.
    """

    is_worth_guessing = True

    def __init__(self, data: Any) -> None:
        self._data = data
        self._rows: int | None = None
        #: By column, the types that the formula has been shown.
        self._types: dict[str, set[tuple[str, float]]] = {}
        self._latest = opened = self._open()
        self._waiting: Iterator[Any] | None = opened.tables
        self.has_schema = opened.header is not None
        if (header := opened.header if self.has_schema else self._peek()) is None:
            raise InputError(
                "The data has no rows. Check how it was read or filtered; an iterator may have "
                "been read to its end already."
            )
        super().__init__(data, header)

    def _open(self) -> Opened:
        is_stream = isinstance(self._data, Iterable) or is_arrow_stream(self._data)
        is_function = callable(self._data) and not is_stream
        return open_tables(self._data() if is_function else self._data, is_function)

    def _take(self) -> Iterator[Any]:
        """The tables, from the first on."""
        tables, self._waiting = self._waiting, None
        if tables is None:
            self._latest = self._open()
        return self._latest.tables if tables is None else tables

    def _peek(self) -> Any:
        """The first table that has rows, or else any. The next pass will still have it."""
        tables, found = self._take(), None
        for found in tables:
            if Table(found).rows:
                break
        self._waiting = chain([] if found is None else [found], tables)
        return found

    @contextmanager
    def released_on_error(self) -> Iterator[None]:
        """An open query may lock its connection for as long as the traceback lives."""
        try:
            yield
        except BaseException:
            self._waiting = None
            self._latest.close()
            raise

    def first(self, columns: list[str]) -> Table | None:
        table = self._peek()
        return None if table is None else Table(table)

    def _new_types(self, table: Table) -> dict[str, tuple[str, float]]:
        """A column of nulls has no type of its own."""
        found = {name: _type_of(table, name) for name in self._types if name in table}
        return {
            name: own
            for name, own in found.items()
            if not any(own[0] == kind and own[1] <= coarse for kind, coarse in self._types[name])
            and not is_blank(table.column(name))
        }

    def samples(self, columns: list[str], guesses: bool) -> list[Table]:
        found, self._types = [self._header], {}
        if self.has_schema:
            return found
        later = () if guesses or not self.rereadable else map(Table, self._all_tables())
        self._types = {name: {_type_of(self._header, name)} for name in columns}
        for table in later:
            if new := self._new_types(table):
                found.append(table)
                for name, own in new.items():
                    self._types[name].add(own)
        return found

    def _all_tables(self) -> Iterator[Any]:
        rows = 0
        for each in self._take():
            if count := Table(each).rows:
                rows += count
                yield each
        self._rows = rows if self._rows is None else self._rows
        if self._rows != rows:
            raise DataChangedError(
                f"The data had {self._rows:,} rows, and has {rows:,} now that it is read again. "
                "If it can be read only once, pass a function that opens it afresh on each call."
            )

    def _read(self, columns: list[str]) -> Iterator[Any]:
        for number, each in enumerate(self._all_tables()):
            for name, (kind, _) in self._new_types(Table(each)).items():
                raise UnseenValueError(
                    f"In batch {number}, column {name!r} has {kind} of a type that it did not have "
                    "at first. Give it one dtype throughout, as read_csv(dtype=...) does."
                )
            yield each


class OneShotStream(OpenStream):
    """One that reading uses up."""

    rereadable = is_worth_guessing = False

    def __init__(self, data: Any) -> None:
        self._watchers: list[Callable[[Table], None]] = []
        super().__init__(data)

    def _take(self) -> Iterator[Any]:
        if self._waiting is None:
            raise NoRowsError(
                "This needs the rows again, and the data could be read only once. Pass a function "
                "that opens it afresh."
            )
        return super()._take()

    def watch(self, look: Callable[[Table], None]) -> bool:
        self._watchers.append(look)
        return True

    def _read(self, columns: list[str]) -> Iterator[Any]:
        for each in super()._read(columns):
            yield each
            for look in self._watchers:
                look(Table(each))
