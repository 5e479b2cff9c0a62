"""The plain Gram matrix of a wide panel, as outer products of its rows."""

from typing import Any

from ..._jit import (
    Crew,
    Floats,
    W,
    as_bits,
    as_float,
    hands_of,
    inline,
    kernel,
    lane_numbers,
    local_words,
    loop,
    minimum,
    prefetch,
    select,
    shared,
    vectorized,
    when,
)
from ..layout.pairs import Pair
from ..layout.panel import Panel
from ..layout.state_layout import RawState
from ..read.prefetch import Prefetcher, reading_ahead
from ..tuning import OUTER_BLOCK, OUTER_DEPTH, OUTER_HEIGHT, OUTER_VECTORS
from .gram import add_target_squares
from .outer_tile import is_paired, outer_tile
from .slabs import SLAB, Slabs, fill_slab, from_column, slab_start
from .tiles import PLAIN


@inline
def _variant(pairs: bool, vectors: int) -> int:
    return select(pairs, OUTER_VECTORS, 0) + vectors - 1


def _shape(variant: int) -> tuple[bool, int, int]:
    """Whether it pairs, its height, and its vectors. A narrow tile is twice as high."""
    pairs, vectors = variant >= OUTER_VECTORS, variant % OUTER_VECTORS + 1
    return pairs, max(OUTER_HEIGHT, W if 2 * vectors <= OUTER_VECTORS else 0), vectors


def _flush(
    variant: int,
    panel: Panel,
    work: Slabs,
    rows: tuple[Any, Any],
    column: Any,
    partial: Floats,
    gram: Floats,
    ld: Any,
) -> None:
    """Add a run's sums to some Gram rows, less the own terms that the paired ones have."""
    (pairs, height, vectors), start = _shape(variant), rows[0]
    columns = [lane_numbers() + column + j * W for j in range(vectors)]
    wanted = [(each >= panel.begin) & (each < panel.end) for each in columns]
    with loop(*rows) as i:
        for j in range(vectors):
            value, out = partial.load((i - start) * SLAB + j * W), gram + (2 * i * ld + j * W)
            if pairs:
                paired_rows = sum(is_paired(r, j) << r for r in range(height))
                has_terms = (paired_rows >> (i - start & height - 1)) & 1 == 1
                terms = work.own_terms.load(column + j * W) + work.own_terms[i]
                value -= select(has_terms, terms, 0.0)
            total = Pair(out.load(0), out.load(ld)).plus_float(select(wanted[j], value, 0.0))
            out.store(0, total.hi)
            out.store(ld, total.lo)


@vectorized(variants=2 * OUTER_VECTORS)
def _add_tiles(
    variant: int,
    panel: Panel,
    prefetcher: Prefetcher,
    work: Slabs,
    start: int,
    stop: int,
    column: int,
    sums: RawState,
    partial: Floats,
) -> None:
    """Add to Gram rows start..stop, in the variant's vectors from this panel column.

    panel, work       in
    prefetcher, sums  in/out
    partial           in/out  the run's sums, a slab's width for each of the rows

    Cost: a multiply-add for each product; two thirds of one if paired.
    """
    pairs, height, vectors = _shape(variant)
    rows, ld = panel.rows + W - 1 & -W, sums.ld
    gram, share = sums.gram + (column + panel.offset), SLAB * OUTER_DEPTH // OUTER_BLOCK

    def fetch_own(i: Any, top: Any) -> None:
        """A long panel outgrows L2: a share of the slab's next rows, and of the State's."""
        following = from_column(work, column) + ((top + OUTER_DEPTH) * SLAB + (i - start) * share)
        state_row = gram + (2 * i + (top // OUTER_DEPTH & 2 * height - 1)) * ld
        for memory, words in [(following, share * height), (state_row, vectors * W)]:
            for word in range(0, words, 8):
                prefetch((memory + word).address, level=2)

    with (
        reading_ahead(prefetcher) as fetch,
        loop(0, rows, OUTER_DEPTH) as top,
        loop(start, stop, height) as i,
    ):
        with when(rows > OUTER_DEPTH):
            fetch_own(i, top)
        kept, depth = select((top == 0) & work.opens_run, 0, -1), minimum(OUTER_DEPTH, rows - top)
        left, right = ((from_column(work, j) + top * SLAB, SLAB) for j in (i, column))
        tile = outer_tile(left, right, (height, vectors), depth, pairs, lambda: fetch(1))
        for r, totals in enumerate(tile):
            for j, total in enumerate(totals):
                own = partial + ((i - start + r) * SLAB + j * W)
                own.store(0, as_float(as_bits(own.load(0)) & kept) + total)
    with when(work.closes_run):
        _flush(variant, panel, work, (start, stop), column, partial, gram, ld)


@inline
def _local_sums() -> Floats:
    return local_words((OUTER_BLOCK + 8) * SLAB)


@shared
@kernel
def _add_band(
    number: int, height: int, panel: Panel, prefetcher: Prefetcher, work: Slabs, sums: RawState
) -> None:
    """Add to one band of Gram rows, which is a whole number of slabs high.

    panel                   in
    prefetcher, work, sums  in/out

    Cost: that of `_add_tiles`.
    """
    start, local = number * height - work.lead, _local_sums()
    stop, rows = min(start + height, panel.triangle_end), panel.triangle_end + 7 & -8
    for slab in range(max(start, slab_start(work, panel.begin)), panel.end, SLAB):
        end, top = min(slab + SLAB, panel.end), max(start, 0)
        # Rows that reach the diagonal within the slab need fewer of its vectors.
        for column in range(max(slab, panel.begin & -W), end, W):
            bottom = min(column + W, stop)
            if top < bottom:
                variant = _variant(work.pairs, (end - column + W - 1) // W)
                is_whole = work.opens_run and work.closes_run
                partial = (
                    local if is_whole else work.partial + ((slab + work.lead) * rows + top * SLAB)
                )
                _add_tiles(variant, panel, prefetcher, work, top, bottom, column, sums, partial)
                top = bottom


@kernel
def add_outer_gram(
    panel: Panel, prefetcher: Prefetcher, work: Slabs, sums: RawState, crew: Crew
) -> None:
    """As `add_gram`. If it pairs, the 16 digits are those of the sum of two columns' squares.

    panel                   in      its unused rows must be zero
    work                    in/out  X's slabs must be kept from the first tile to the last
    prefetcher, sums, crew  in/out  the size of the crew changes no bit

    Cost: rows * columns^2 flops.
    """
    corner, hands, height = panel.triangle_end, hands_of(crew), OUTER_BLOCK
    work.step = panel.capacity * SLAB
    fill_slab(
        crew,
        (panel.end - slab_start(work, panel.begin) + SLAB - 1) // SLAB,
        panel,
        prefetcher,
        work,
    )
    if hands > 1:
        height = min(max(corner // (3 * hands * SLAB) * SLAB, SLAB), OUTER_BLOCK)
    _add_band(
        crew, (corner + work.lead + height - 1) // height, height, panel, prefetcher, work, sums
    )
    if corner < panel.end:
        add_target_squares(panel, prefetcher, PLAIN, work.own_terms, sums)
