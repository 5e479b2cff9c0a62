"""Choosing the Source for arrays, or the Batches for a formula."""

from typing import Any, NamedTuple

import numpy as np

from ..._engine.data.schema import Schema
from ..._engine.passes.source import BlockSource, Source
from ..._errors import InputError
from ..columns.kinds import is_dask, is_instance, is_one_shot, is_table
from .arguments import ArraySource, make_block
from .batches import Batches, WholeTable
from .dask_source import dask_source
from .lazy_tables import ArrowDataset, DaskFrame, PolarsPlan, TableList
from .open_streams import OneShotStream, OpenStream
from .table_iterators import no_table_error
from .user_source import UserSource


class Sources(NamedTuple):
    """The same rows twice: ready for a pass now, and as a result keeps them, unconverted."""

    ready: Source
    kept: UserSource


def data_sources(
    X: Any, y: Any, weights: Any = None, counts: Any = None, like: Schema | None = None
) -> Sources:
    arguments = X, y, weights, counts
    # Two plain arrays skip the search for Dask, which a small fit would feel.
    are_plain = type(X) is np.ndarray and type(y) is np.ndarray and weights is counts is None
    if not are_plain and any(map(is_dask, arguments)):
        source = dask_source(*arguments, like)
        return Sources(source, source)
    block = make_block(X, y, weights, counts, like, False)
    return Sources(BlockSource(block), ArraySource(arguments, block.schema, block.rows))


def as_batches(data: Any) -> Batches:
    """Of a formula's data."""
    if is_table(data):
        return WholeTable(data)
    if is_instance(data, "polars", "LazyFrame"):
        return PolarsPlan(data)
    if is_instance(data, "pyarrow.dataset", "Dataset"):
        return ArrowDataset(data)
    if is_instance(data, "dask.dataframe", "DataFrame"):
        return DaskFrame(data)
    if isinstance(data, list | tuple) and not data:
        raise InputError(
            "data is an empty list, so there is nothing to fit. Give it at least one table."
        )
    if isinstance(data, list | tuple) and all(map(is_table, data)):
        return TableList(data)
    if isinstance(data, str | np.ndarray) or is_dask(data):
        raise no_table_error(data)
    return (OneShotStream if is_one_shot(data) else OpenStream)(data)
