"""A panel: the rows in hand, as a column-major float64 copy that stays in cache.

It holds the ones column, X, and one *tile* of the targets. Its rows are allocated in whole
ROW_STEPs, and a few spare columns follow the last, so that vectors and register tiles may overrun.
"""

from typing import Any

from ..._jit import Floats, Record, W, inline, maximum, minimum, select, when
from ..tuning import PLAIN_TILE, TARGET_TILE


class Panel(Record):
    k: int
    q: int
    triangle_end: int  # all products among these columns are needed: k, and a lone target
    values: Floats
    stride: int  # from one column to the next
    capacity: int  # in rows
    rows: int
    begin: int  # columns begin..end were packed last
    end: int
    offset: int  # for those, the source column less the panel column
    weights: Floats  # zero in rows that are not used

    def column(self, j: Any) -> Floats:
        return self.values + j * self.stride


def panel_sizes(columns: Any, capacity: Any) -> dict[str, Any]:
    stride = panel_stride(capacity)
    return {"weights": stride, "values": (columns + max(W, PLAIN_TILE)) * stride}


def panel_stride(capacity: Any) -> Any:
    return capacity + 8  # off a power of two, or the columns would share cache sets


def start_panel(panel: Panel, k: Any, q: Any, columns: Any, capacity: Any, weighted: Any) -> None:
    panel.allot(panel_sizes(columns, capacity))
    panel.k, panel.q, panel.triangle_end = k, q, select(q == k + 1, q, k)
    panel.capacity, panel.stride = capacity, panel_stride(capacity)
    panel.rows = panel.offset = 0
    with when(~weighted):  # the ones column is zero in just the same rows
        panel.weights = panel.values


@inline
def tile_count(panel: Panel) -> int:
    return maximum((panel.q - panel.k + TARGET_TILE - 1) // TARGET_TILE, 1)


@inline
def choose_tile(panel: Panel, tile: int) -> None:
    """The first tile brings the ones column and X with it; they stay for the others."""
    panel.offset = tile * TARGET_TILE
    panel.begin = select(tile == 0, 0, panel.k)
    panel.end = minimum(panel.k + TARGET_TILE, panel.q - panel.offset)
