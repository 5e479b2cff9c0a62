"""The walk that every pass shares: panel by panel, and within a panel tile by tile."""

from ..._jit import (
    Arrays,
    Crew,
    Floats,
    Ints,
    Record,
    hands_of,
    inline,
    kernel,
    minimum,
    select,
    vectorized,
    when,
)
from ..layout.panel import Panel, choose_tile, panel_sizes, start_panel, tile_count
from ..status import OK, REFUSED, RETRY
from ..tuning import COMMON_GAPS, NARROW_COLUMNS, TARGET_TILE, panel_rows, square_panel_rows
from .admission import admit_rows
from .notes import Notes, has_gap, notes_sizes, start_notes
from .pack import choose_rows, pack
from .prefetch import FULL_PACE, Prefetcher, plan_ahead, prefetcher_sizes, start_prefetcher
from .reader import Reader, describe, reader_sizes, start_reader


class Walk(Record):
    """One thread's way through some arrays."""

    reader: Reader
    panel: Panel
    notes: Notes
    prefetcher: Prefetcher
    workspace: Floats  # for the pass to lay out as it likes
    cancelled: Floats  # another thread makes this word nonzero to stop the walk
    crew: Crew  # threads that help with each panel
    refused_row: int
    prescans: int  # look through every tile for gaps before using the first


@vectorized()
def _lay_out(walk: Walk, k: int, m: int, weighted: bool, forms_q: bool, workspace: int) -> int:
    """Divide the walk's own memory. Returns the words needed, and does nothing if it has fewer.

    walk  out

    Cost: a few stores for each column and each vector of panel rows.
    """
    q, columns = k + m, k + minimum(m, TARGET_TILE)
    capacity = select(forms_q, square_panel_rows(k), panel_rows(k, q))
    allocated = select(forms_q, 2 * k, columns)
    sizes = {
        "reader": Reader.footprint(reader_sizes(q, capacity)),
        "notes": Notes.footprint(notes_sizes(capacity)),
        "panel": Panel.footprint(panel_sizes(allocated, capacity)),
        "prefetcher": Prefetcher.footprint(prefetcher_sizes(columns, capacity)),
        "workspace": workspace,
    }
    needed = Walk.footprint(sizes) + 8  # to reach a cache line
    with when(needed <= walk.size):
        walk.allot(sizes)
        walk.prescans = 0
        start_reader(walk.reader, k, q, capacity)
        start_notes(walk.notes, capacity)
        start_panel(walk.panel, k, q, allocated, capacity, weighted)
        start_prefetcher(walk.prefetcher, columns, capacity)
    return needed


@kernel
def prepare_walk(
    walk: Walk,
    arrays: Arrays,
    k: int,
    m: int,
    weighted: bool,
    drops: bool,
    order: Ints,
    declared: Floats,
    forms_q: bool,
    workspace: int,
    cancelled: Floats,
    crew: Crew,
) -> int:
    """Make `walk` ready to read `arrays`. Returns 0, or the words it needs if it has too few.

    walk               out
    arrays, cancelled  in   these must outlive the walk
    order, declared    in   so must these; see Reader
    crew               in   and this
    forms_q            in   make the panel at least square, and twice as wide, as forming Q needs
    workspace          in   how many words the pass wants for itself

    Cost: a few dozen instructions for each column.
    """
    needed = _lay_out(walk, k, m, weighted, forms_q, workspace)
    if needed > walk.size:
        return needed
    reader, walk.cancelled, walk.crew = walk.reader, cancelled, crew
    reader.weighted, reader.drops, reader.order, reader.declared = weighted, drops, order, declared
    describe(reader, arrays, 0)
    if order.size:  # short groups give the pace no time to settle
        walk.prefetcher.pace = FULL_PACE
    return 0


@kernel
def _pack_tile(walk: Walk, tile: int) -> None:
    """Pack one tile of the chosen rows, and plan to fetch what comes after it.

    walk  in/out

    Cost: that of `pack`.
    """
    reader, panel, prefetcher = walk.reader, walk.panel, walk.prefetcher
    choose_tile(panel, tile)
    first, following = 1 - reader.weighted, panel.end + panel.offset
    if following < panel.q:
        last = min(following + TARGET_TILE, panel.q)
        plan_ahead(prefetcher, reader, following, last, reader.row, panel.capacity)
    else:
        row = reader.row + panel.rows * (2 if panel.q <= NARROW_COLUMNS else 1)
        last = min(panel.k + TARGET_TILE, panel.q)
        # Picked rows are listed column by column, so a list that is too long would starve the last.
        ahead = panel.rows if reader.order.size else panel.capacity
        plan_ahead(prefetcher, reader, first, last, row, ahead)
    first = max(panel.begin + panel.offset, first)
    pack(reader, panel, walk.notes, prefetcher, first, following, tile == 0, walk.crew)


@kernel
def load_tile(walk: Walk, row: int, rows: int, tile: int) -> int:
    """Pack one tile of a panel, and admit its rows. Call for each tile in turn.

    walk  in/out

    Returns OK; REFUSED, with `walk.refused_row` set; or RETRY.
    Cost: that of `pack`; twice that once a gap has been met among several tiles.
    """
    reader, panel, notes = walk.reader, walk.panel, walk.notes
    tiles = tile_count(panel)
    if tile == 0:
        gaps_are_common = notes.missing > COMMON_GAPS * panel.rows  # in the panel before
        notes.grades_all = gaps_are_common or hands_of(walk.crew) > 1
        choose_rows(reader, panel, notes, row, rows)

    if tile == 0 and walk.prescans:
        hashes, notes.hashes = notes.hashes, notes.spare_hashes  # a column counts once, in its turn
        for later in range(1, tiles):
            _pack_tile(walk, later)
        notes.hashes = hashes
    _pack_tile(walk, tile)

    refused = (
        admit_rows(reader.weighted, reader, panel, notes, walk.prefetcher) if tile == 0 else -1
    )
    if tiles > 1 and not walk.prescans and (refused >= 0 or has_gap(notes)):
        walk.prescans = 1
        return RETRY
    if refused >= 0:
        walk.refused_row = row + refused
        return REFUSED
    return OK


@inline
def only_read(walk: Walk, rows: int) -> None:
    """For a pass with too little arithmetic to fetch in, and no use for a list of suspects."""
    walk.prefetcher.limit, walk.prefetcher.only_reads, walk.notes.grades_all = rows, 1, 1


@kernel
def load_unchecked(walk: Walk, row: int, rows: int, tile: int) -> None:
    """Pack one tile of a panel as it is: gaps and all, and with any weights in the first column.

    walk  in/out

    Cost: that of `pack`.
    """
    if tile == 0:
        choose_rows(walk.reader, walk.panel, walk.notes, row, rows)
    _pack_tile(walk, tile)
