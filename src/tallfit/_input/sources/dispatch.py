"""Choosing the Source for the arguments X, y, weights and counts."""

from typing import Any, NamedTuple

import numpy as np

from ..._engine.data.schema import Schema
from ..._engine.passes.source import BlockSource, Source
from ..columns.kinds import is_dask
from .arguments import ArraySource, make_block
from .dask_source import dask_source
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
