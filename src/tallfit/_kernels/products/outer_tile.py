"""A register tile of outer products: some values of each row, times some vectors of that row.

It needs a fifth of the cache traffic of a tile of dot products, and no sums across lanes.

A *paired* product takes two rows r and s at once, by Winograd's identity:

    a_r b_r + a_s b_s = (a_r + b_s)(a_s + b_r) - a_r a_s - b_r b_s

That is one multiply-add and two additions, since each column's *own term* is summed only once.
It is as accurate as a plain product only if the two columns are of about one size.
"""

from collections.abc import Callable
from typing import Any

from ..._jit import Floats, Var, W, loop, multiply_add, splat


def is_paired(row: int, vector: int) -> bool:
    """Two cells in three, which gives the adders as much to do as the multipliers."""
    return (row + vector) % 3 != 0


def outer_tile(
    left: tuple[Floats, int],
    right: tuple[Floats, int],
    shape: tuple[int, int],
    depth: Any,
    pairs: bool = False,
    each_turn: Callable[[], None] = lambda: None,
) -> list[list[Any]]:
    """Emit the sums over `depth` rows, with the own terms left in those that are paired.

    left, right  the first row of each side, and the step to the next
    shape        how many values of the left, and vectors of the right
    """
    (height, vectors), rows = shape, range(1 + pairs)
    sums = [[Var(splat(0.0)) for _ in range(vectors)] for _ in range(height)]
    with loop(0, depth, len(rows)) as p:
        each_turn()
        rights = [[right[0].load((p + r) * right[1] + j * W) for r in rows] for j in range(vectors)]
        for i, totals in enumerate(sums):
            a = [splat(left[0][(p + r) * left[1] + i]) for r in rows]
            for j, (b, total) in enumerate(zip(rights, totals, strict=True)):
                terms = [*zip(a, b, strict=True)]
                if pairs and is_paired(i, j):
                    terms = [(a[0] + b[1], a[1] + b[0])]
                for first, second in terms:
                    total.value = multiply_add(first, second, total.value)
    return [[total.value for total in totals] for totals in sums]
