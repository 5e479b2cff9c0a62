"""Moving values between lanes."""

import operator
from collections.abc import Callable
from typing import Any

from .registers import Vec, shuffle, splat
from .target import W

_Combine = Callable[[Any, Any], Any]


def _exchange(a: Vec, b: Vec, granule: int) -> tuple[Vec, Vec]:
    """Transpose each 2 x 2 block of granules in the two-row matrix [a; b]."""
    first = [W + i - granule if i & granule else i for i in range(W)]
    return shuffle(a, b, first), shuffle(a, b, [i + granule for i in first])


def transpose(rows: list[Vec]) -> list[Any]:
    """Turn W rows of c values into c vectors of W values; c is a power of two up to W."""
    width = rows[0].lanes
    vectors = []
    for start in range(width):
        pieces = rows[start::width]
        while len(pieces) > 1:
            both = list(range(2 * pieces[0].lanes))
            pieces = [shuffle(a, b, both) for a, b in zip(pieces[::2], pieces[1::2], strict=True)]
        vectors += pieces
    return _transpose_squares(vectors)


def _transpose_squares(vectors: list[Vec]) -> list[Any]:
    """Transpose each c x c block of the matrix whose rows are these c vectors."""
    vectors, granule = list(vectors), 1
    while granule < len(vectors):
        for i in (i for i in range(len(vectors)) if not i & granule):
            vectors[i], vectors[i + granule] = _exchange(vectors[i], vectors[i + granule], granule)
        granule *= 2
    return vectors


def untranspose(columns: list[Vec]) -> list[Any]:
    """The inverse of `transpose`."""
    width, vectors = len(columns), _transpose_squares(columns)
    spans = [list(range(start, start + width)) for start in range(0, W, width)]
    return [shuffle(vector, vector, span) for span in spans for vector in vectors]


def deinterleave(rows: Vec) -> list[Any]:
    """As `transpose`, for W rows that lie end to end in one long vector."""
    width = rows.lanes // W
    return [shuffle(rows, rows, list(range(c, rows.lanes, width))) for c in range(width)]


def halves(vector: Vec) -> tuple[Any, Any]:
    lanes, half = list(range(vector.lanes)), vector.lanes // 2
    return shuffle(vector, vector, lanes[:half]), shuffle(vector, vector, lanes[half:])


def fold(vector: Vec, combine: _Combine = operator.add) -> Any:
    """Combine the lanes of a vector into a scalar."""
    while vector.lanes > 1:
        vector = combine(*halves(vector))
    return vector.lane(0)


def fold_each(vectors: list[Vec]) -> Any:
    """Lane i of the result is the sum of vectors[i]; lanes with no vector are zero."""
    granule = 1
    while granule < W:
        padded = vectors + [splat(0.0)] * (len(vectors) % 2)
        vectors = [
            operator.add(*_exchange(a, b, granule))
            for a, b in zip(padded[::2], padded[1::2], strict=True)
        ]
        granule *= 2
    return vectors[0]
