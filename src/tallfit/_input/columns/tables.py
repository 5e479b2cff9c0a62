"""pandas, Polars and Arrow tables, and dicts of columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..._engine.data.column_groups import ColumnGroup, slice_columns, width_of
from ..._errors import InputError, InputTypeError
from ..._lazy import lazy
from ..._wording import listing, suggestion
from .arrays import Columns
from .kinds import is_instance, is_lazy_table, is_table, length_of, row_index
from .list_columns import item_names, list_width
from .numeric_columns import vector_columns


def check_same_index(indexes: Mapping[str, Any]) -> None:
    """Refuse pandas objects whose rows would be paired by position against their labels."""
    present = [(name, index) for name, index in indexes.items() if index is not None]
    for name, index in present[1:]:
        if not index.equals(present[0][1]):
            raise InputError(
                f"{present[0][0]} and {name} have different pandas indexes, so their rows may not "
                "match. Align them with .loc or .reindex, or pass .to_numpy() to pair by position."
            )


def check_unique(names: Iterable[str], where: str) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"{where} has duplicate column names: {listing(repeated)}. Rename or drop them."
        )


class Table:
    """A table, or a dict of columns, by the text of its column names."""

    def __init__(self, data: Any, where: str = "data") -> None:
        self.where, self.row_index = where, row_index(data)
        self._remembered: dict[Any, Any] = {}
        is_arrow = is_instance(data, "pyarrow", "Table", "RecordBatch")
        keys = list(
            data if isinstance(data, Mapping) else data.column_names if is_arrow else data.columns
        )
        self.names = [str(key) for key in keys]
        self._data, self._keys = data, dict(zip(self.names, keys, strict=True))
        if len(self._keys) < len(keys):
            check_unique(self.names, where)
        self.rows = self._common_length() if isinstance(data, Mapping) else len(data)

    def _common_length(self) -> int:
        columns = {f"column {name!r}": self.column(name) for name in self.names}
        lengths = {name: length_of(column) for name, column in columns.items()}
        if len(set(lengths.values())) > 1 or None in lengths.values():
            raise InputError(
                f"The columns of {self.where} must be sequences of one length, and have {lengths}."
            )
        indexes = {name: row_index(column) for name, column in columns.items()}
        check_same_index(indexes)
        self.row_index = next((index for index in indexes.values() if index is not None), None)
        return next(iter(lengths.values()), 0) or 0

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def remembering(self, key: Any, work_out: Callable[[], Any]) -> Any:
        """What `work_out` makes of the columns. It is called once in this Table's life."""
        if key not in self._remembered:
            self._remembered[key] = work_out()
        return self._remembered[key]

    def key(self, name: str) -> Any:
        """The library's own name for a column, which need not be text."""
        if name not in self._keys:
            raise InputError(f"{self.where} has no column {name!r}. {suggestion(name, self.names)}")
        return self._keys[name]

    def column(self, name: str) -> Any:
        return self._data[self.key(name)]

    def is_index_level(self, name: str) -> bool:
        """A column of that name comes first."""
        levels = () if self.row_index is None else self.row_index.names
        return name not in self._keys and name in [str(each) for each in levels if each is not None]

    def labels(self, name: str) -> Any:
        """A column, or a level of the pandas index."""
        if not self.is_index_level(name):
            return self.column(name)
        level = self.row_index.get_level_values([*map(str, self.row_index.names)].index(name))
        return level.to_series(index=self.row_index)

    def width(self, name: str) -> int | None:
        """Of a column that holds several values in each row; else None."""
        shape: Any = getattr(column := self.column(name), "shape", ())
        width = shape[1] if len(shape) == 2 else list_width(column)
        return None if width == 1 else width

    def _as_numbers(self, name: str) -> Columns:
        return vector_columns(self.column(name), f"Column {name!r} of {self.where}")

    def matrix(self, name: str) -> ColumnGroup:
        """One numeric column, of any `width`."""
        return self._as_numbers(name).column_groups[0]

    def numbers(self, name: str) -> ColumnGroup:
        """One numeric column, with one value in each row."""
        if (width := width_of(group := self.matrix(name))) != 1:
            raise InputError(
                f"Column {name!r} of {self.where} has {width} values in each row, and here it must "
                "have one. Split it into columns."
            )
        return group

    @lazy
    def _items(self) -> dict[str, tuple[str, int]]:
        """For the names such as "embedding[3]", their column and their place in it."""
        widths = {name: self.width(name) or 0 for name in self.names}
        return {
            item: (name, j)
            for name, width in widths.items()
            for j, item in enumerate(item_names(name, width))
        }

    def count_values(self, names: list[str]) -> int:
        """In one row of these columns."""
        return sum(self.width(name) or 1 for name in names)

    def flat_names(self) -> list[str]:
        """With one for each item of a column that has a `width`."""
        widths = zip(self.names, map(self.width, self.names), strict=True)
        names = [
            each
            for name, width in widths
            for each in ([name] if width is None else item_names(name, width))
        ]
        if names != self.names:
            check_unique(names, self.where)
        return names

    def columns(self, names: Iterable[str] | None = None) -> Columns:
        """Those of its `flat_names`, or all."""
        if names is None:
            found = [*map(self._as_numbers, self.names)]
            is_plain = all(each.width == 1 for each in found)
            chosen = tuple(self.names if is_plain else self.flat_names())
            groups = tuple(each.column_groups[0] for each in found)
            return Columns(groups, self.rows, len(chosen), False, chosen, self.row_index)
        chosen = tuple(names)
        # Each run is a whole column, or some neighbouring items of one.
        runs: list[tuple[str, list[int]]] = []
        for name in chosen:
            column, item = (name, -1) if name in self else self._items.get(name, (name, -1))
            if item > 0 and runs and runs[-1][0] == column and runs[-1][1][-1:] == [item - 1]:
                runs[-1][1].append(item)
            else:
                runs.append((column, [item] * (item >= 0)))
        groups = tuple(
            slice_columns([self.matrix(name)], items[0], items[-1] + 1)[0]
            if items
            else self.numbers(name)
            for name, items in runs
        )
        return Columns(groups, self.rows, len(chosen), False, chosen, self.row_index)


def as_columns(value: Any, where: str) -> Columns:
    if is_lazy_table(value):
        raise InputTypeError(
            f"{where} is a lazy table. Fit it in batches with tallfit.lm, or collect it first."
        )
    return Table(value, where).columns() if is_table(value) else vector_columns(value, where)
