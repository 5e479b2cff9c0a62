"""Streams: data that arrives a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.schema import Schema
from ..._engine.passes.source import Execution, Merge, Prepare, Task, as_it_is, reduce_blocks
from ..._errors import InputError, InputTypeError
from ..columns.kinds import (
    is_arrow_stream,
    is_instance,
    is_one_shot,
    is_table,
    length_of,
    row_index,
)
from ..columns.list_columns import list_width
from ..columns.numeric_columns import in_memory
from ..columns.sparse_matrix import is_sparse_matrix
from ..columns.tables import check_same_index
from .arguments import make_block
from .dask_partitions import computed_together
from .user_source import UserSource

T = TypeVar("T")


def name_place(error: Exception, place: str) -> None:
    """Say which chunk a refusal is about."""
    if place not in str(error):
        error.args = (f"In {place}: {error}",)


@contextmanager
def errors_in(place: str) -> Iterator[None]:
    try:
        yield
    except (InputError, InputTypeError) as error:
        name_place(error, place)
        raise


def is_flat(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return len(X) > 0 and np.ndim(X[0]) == 0
    if is_arrow_stream(X) or list_width(X) is not None:
        return False
    return len(getattr(X, "shape", ())) == 1 or is_instance(X, "pyarrow", "Array", "ChunkedArray")


def is_named_row(X: Any) -> bool:
    if isinstance(X, dict) and is_table(X):
        return any(length_of(value) is None or np.isscalar(value) for value in X.values())
    return is_instance(X, "pandas", "Series") and list_width(X) is None


def _is_bare_row(X: Any, y: Any, like: Schema | None) -> bool:
    if np.isscalar(y) or getattr(y, "shape", None) == ():
        return True
    length = (X.shape[0] if hasattr(X, "shape") else len(X)) if is_flat(X) else 0
    return length > 1 and (length == like.p if like else np.shape(y) == (1,))


def one_row(X: Any) -> Any:
    """A bare row as a table or matrix of one row. A pandas row keeps its names."""
    if is_named_row(X):
        return {name: np.reshape(value, -1) for name, value in X.items()}
    if is_sparse_matrix(X):
        return X.reshape(1, -1) if X.ndim == 1 else X
    if X is None or is_table(X) or list_width(X) is not None or len(np.shape(X)) == 2:
        return X
    return np.asanyarray(in_memory(X, "X")).reshape(1, -1)


def chunk_block(
    X: Any, y: Any, weights: Any = None, counts: Any = None, *, like: Schema | None
) -> Block:
    """As `make_block`, but a chunk may also be one bare row: p values, and y's value."""
    if type(X) is type(y) is np.ndarray and X.ndim == 2 and y.ndim and weights is counts is None:
        return make_block(X, y, like=like)  # the checks below would cost a small chunk a quarter
    X, y, weights, counts = computed_together(X, y, weights, counts)
    if _is_bare_row(X, y, like):
        X, y = one_row(X), np.asanyarray(in_memory(y, "y")).reshape(1, -1)
        y = y[:, 0] if y.shape[1] == 1 else y
        weights, counts = (
            each if each is None else np.reshape(in_memory(each, "weights"), -1)
            for each in (weights, counts)
        )
    return make_block(X, y, weights, counts, like)


class StreamSource(UserSource):
    """Items that are made into blocks, one after another, on the calling thread.

    to_block  is given the Schema that the block must have, once there is one
    indexes   gives each item's pandas index, or None
    """

    def __init__(
        self,
        items: Callable[[], Iterable[Any]],
        to_block: Callable[[Any, Schema | None], Block],
        noun: str,
        indexes: Callable[[], Iterable[Any]],
        like: Schema | None = None,
        rereadable: bool = True,
    ) -> None:
        self._items, self._to_block, self._noun, self._like = items, to_block, noun, like
        self._indexes, self.rereadable = indexes, rereadable

    def check_index(self, index: Any, name: str) -> None:
        """Items may each be numbered afresh, so only the same labels in another order are wrong."""
        found = list(takewhile(lambda each: each is not None, self._indexes()))
        own = found[0].append(found[1:]) if found else index[:0]
        if len(own) == len(index) and own.isin(index).all() and index.isin(own).all():
            check_same_index({"The data": own, name: index})

    def _blocks(self) -> Iterator[Block]:
        rows, like = 0, self._like
        for number, item in enumerate(self._items()):
            place = f"{self._noun} {number}"
            with errors_in(place):
                block = self._to_block(item, like)
            if block.rows:
                yield block.placed(place, rows)
                like, rows = block.schema, rows + block.rows

    def reduce(
        self, task: Task[T], merge: Merge[T], execution: Execution, prepare: Prepare = as_it_is
    ) -> T | None:
        return reduce_blocks(map(prepare, self._blocks()), None, task, merge, execution)


def _unpack(chunk: Any, like: Schema | None) -> Block:
    if not isinstance(chunk, tuple | list) or len(chunk) not in (2, 3, 4):
        raise InputTypeError(
            "A chunk must be (X, y), (X, y, weights) or (X, y, weights, counts), "
            + f"not {type(chunk).__name__}"
            + (f" of length {len(chunk)}." if isinstance(chunk, tuple | list) else ".")
        )
    return chunk_block(*chunk, like=like)


def chunk_source(chunks: Any, like: Schema | None = None) -> UserSource:
    if not callable(chunks) and not isinstance(chunks, Iterable):
        raise InputTypeError(
            "chunks must be an iterable of (X, y) or (X, y, weights), or a function that returns "
            f"one, not {type(chunks).__name__}."
        )
    items = (lambda: chunks) if isinstance(chunks, Iterable) else chunks

    def indexes() -> Iterator[Any]:
        for chunk in items():
            yield next((each for each in map(row_index, chunk) if each is not None), None)

    return StreamSource(items, _unpack, "chunk", indexes, like, not is_one_shot(chunks))
