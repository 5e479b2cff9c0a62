"""A formula's weights and counts."""

from typing import Any, NamedTuple

from ..._engine.data.column_groups import ColumnGroup
from ..._errors import InputError
from ..columns.tables import Table, check_same_index
from ..sources.arguments import weight_column
from ..sources.batches import Batches


class Weighing(NamedTuple):
    """Each is the name of a column, a value for each row of one table, or None."""

    weights: Any = None
    counts: Any = None

    def names(self) -> "Weighing":
        """Those that any other table could have too."""
        return Weighing(*(each if isinstance(each, str) else None for each in self))

    def columns(self, batches: Batches) -> list[str]:
        """Those that must be read for them."""
        for name, given in self._asdict().items():
            if not (batches.is_whole or given is None or isinstance(given, str)):
                raise InputError(
                    f"With data that is read in batches, {name} must be the name of one of its "
                    "columns."
                )
        return [each for each in self if isinstance(each, str)]

    def group(self, name: str, table: Table) -> ColumnGroup | None:
        """The table's "weights" or "counts"."""
        given = getattr(self, name)
        if given is None or isinstance(given, str):
            return None if given is None else table.numbers(given)
        column = weight_column(given, table.rows, name)
        check_same_index({"data": table.row_index, name: column.row_index})
        return column.column_groups[0]
