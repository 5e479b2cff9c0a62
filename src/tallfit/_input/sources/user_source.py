"""Sources of the user's own rows, to which values given apart must be matched."""

from functools import partial
from typing import Any

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels
from ..._engine.passes.source import PreparedSource, Source
from ..._errors import InputError, InputTypeError
from ..columns.kinds import is_dask, is_table, row_index
from ..columns.label_columns import check_label_count
from ..columns.loose_labels import loose_labels, time_ranks
from ..columns.row_order import require_dask_order
from ..columns.tables import Table, check_same_index


class UserSource(Source):
    @property
    def row_index(self) -> Any:
        """The pandas index of the rows, if they have one."""
        return None

    def check_index(self, index: Any, name: str) -> None:
        """Refuse values whose pandas index is not that of the rows."""
        check_same_index({"The data": self.row_index, name: index})

    def whole_block(self) -> Block:
        """All the rows at once, as many fits need them."""
        raise InputTypeError(
            "These fits need their rows in memory. Call .compute() or .collect() first; or, for "
            "groups, use lm_groups, which reads tables in batches."
        )

    def label_column(self, name: str, where: str) -> Any:
        """Of rows that are in memory."""
        raise InputTypeError(
            f"{where} is the text {name!r}. Pass the labels themselves, as data[{name!r}]."
        )

    def with_row_numbers(self) -> Source:
        """The same rows, on blocks whose `first_row` is true even if that takes counting them."""
        return self

    def counted(self) -> tuple[int, Source]:
        """The number of rows, and them `with_row_numbers`. Streams cannot tell."""
        assert self.rows is not None
        return self.rows, self

    def with_label_columns(self, names: list[str]) -> "UserSource":
        """The same rows, on blocks that have these columns as their `labels`."""
        raise InputError(
            f"groups names the column {names[0]!r}, but only a fit from `lm` keeps a table "
            "to look in. Pass the labels themselves."
        )

    def with_labels(self, columns: dict[str, Any], rows: int) -> Source:
        """The same `rows` rows, on blocks whose `labels` end with these, which have names."""
        self.require_order("Matching labels to the rows by position")
        labels = [_numbered(self.matched(columns[name], name), name, rows) for name in columns]
        return PreparedSource(self, partial(_add_labels, labels))

    def with_effects(self, columns: dict[str, Any], caches: bool = False) -> "UserSource":
        """The same rows, which are one block, with these as its `effects`.

        caches  find the labels now, for passes between which the user cannot change them
        """
        matched = {name: self.matched(columns[name], name) for name in columns}
        if caches:
            matched = {name: loose_labels(matched[name], name) for name in matched}
        return PreparedRows(self, partial(add_effects, matched))

    def matched(self, values: Any, name: str = "groups") -> Any:
        """Values for the rows, in memory, once it is known that they are in the rows' order."""
        if is_dask(values):
            require_dask_order([values], f"Matching {name} to the rows by position")
            values = values.compute()
        index = Table(values, name).row_index if is_table(values) else row_index(values)
        if index is not None:
            self.check_index(index, name)
        return values


def _numbered(values: Any, name: str, rows: int) -> Labels:
    """With numbers for levels, which merge sooner than text. Those of times keep their order."""
    labels = loose_labels(values, name)
    check_label_count(len(labels.codes), name, rows)
    if labels.levels.dtype.kind in "iuf":
        return labels
    return Labels(
        labels.codes, time_ranks(labels) if name == "times" else np.arange(len(labels.levels))
    )


def _add_labels(labels: list[Labels], block: Block) -> Block:
    own = [each.cut(block.first_row, block.first_row + block.rows) for each in labels]
    return block._replace(labels=(*block.labels, *own))


def add_effects(columns: dict[str, Any], block: Block) -> Block:
    effects = tuple(loose_labels(columns[name], name) for name in columns)
    for name, labels in zip(columns, effects, strict=True):
        check_label_count(len(labels.codes), name, block.rows)
    return block._replace(effects=effects)


class PreparedRows(PreparedSource, UserSource):
    """The user's rows, with something done to each whole block."""

    _source: UserSource

    @property
    def row_index(self) -> Any:
        return self._source.row_index

    def check_index(self, index: Any, name: str) -> None:
        self._source.check_index(index, name)

    def with_row_numbers(self) -> Source:
        return PreparedSource(self._source.with_row_numbers(), self._prepare)

    def with_label_columns(self, names: list[str]) -> UserSource:
        return PreparedRows(self._source.with_label_columns(names), self._prepare)

    def with_labels(self, columns: dict[str, Any], rows: int) -> Source:
        return PreparedSource(self._source.with_labels(columns, rows), self._prepare)
