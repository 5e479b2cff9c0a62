"""Slabs: a row-major copy of the panel, cut into widths of one outer tile."""

from typing import Any

from ..._jit import (
    Floats,
    Record,
    Var,
    W,
    inline,
    loop,
    maximum,
    minimum,
    multiply_add,
    select,
    shared,
    splat,
    transpose,
    vectorized,
    when,
)
from ..layout.panel import Panel
from ..read.prefetch import Prefetcher, reading_ahead
from ..tuning import OUTER_VECTORS, TARGET_TILE, has_short_panels, panel_rows

SLAB = OUTER_VECTORS * W


class Slabs(Record):
    """The sums of a *run* of rows are kept in float64, and then added to the State."""

    pairs: bool
    opens_run: bool  # the panel in hand does
    closes_run: bool
    step: int  # from one slab to the next
    lead: int  # columns that the first slab lacks. So only whole tiles follow the diagonal.
    values: Floats
    own_terms: Floats  # of the run, by panel column
    partial: Floats  # its sums, by slab and then by row, if it is longer than a panel


def slab_sizes(k: Any, q: Any) -> dict[str, Any]:
    columns = minimum(q, k + TARGET_TILE)
    whole = (columns // SLAB + 2) * SLAB
    partial = select(has_short_panels(k, q), whole * (k + 8 & -8), 0)
    return {"values": whole * panel_rows(k, q), "own_terms": whole + 8, "partial": partial}


@inline
def start_slabs(work: Slabs, panel: Panel, pairs: bool) -> None:
    work.allot(slab_sizes(panel.k, panel.q))
    end = panel.triangle_end
    work.pairs, work.lead = pairs, (end + SLAB - 1) // SLAB * SLAB - end & -W


@inline
def slab_start(work: Slabs, j: int) -> int:
    """Of the slab that has column j. The first one's may be negative."""
    return (j + work.lead) // SLAB * SLAB - work.lead


@inline
def from_column(work: Slabs, j: int) -> Floats:
    number = (j + work.lead) // SLAB
    return work.values + (number * (work.step - SLAB) + j + work.lead)


@shared
@vectorized()
def fill_slab(number: int, panel: Panel, prefetcher: Prefetcher, work: Slabs) -> None:
    """Copy one slab of the columns in hand.

    panel             in
    prefetcher, work  in/out

    Cost: four vector operations for each vector of values.
    """
    first, stride = slab_start(work, panel.begin) + number * SLAB, panel.stride
    with (
        reading_ahead(prefetcher) as fetch,
        loop(maximum(first, panel.begin & -W), minimum(first + SLAB, panel.end), W) as j,
    ):
        columns, out = panel.column(j), from_column(work, j)
        terms = [Var(splat(0.0)) for _ in range(W // 2)]
        with loop(0, panel.rows, W) as i:
            fetch(1)
            rows = transpose([columns.load(c * stride + i) for c in range(W)])
            for r, row in enumerate(rows):
                out.store((i + r) * SLAB, row)
            for first_row, second_row, total in zip(rows[::2], rows[1::2], terms, strict=True):
                total.value = multiply_add(first_row, second_row, total.value)
        with when(work.pairs):
            earlier = select(work.opens_run, 0.0, work.own_terms.load(j))
            work.own_terms.store(j, earlier + sum(each.value for each in terms))
