"""Tile, panel, slice and thread thresholds, each with its reason. Tuned on a Zen 5 and a Zen 3."""

from functools import cache

from .._jit import HAS_SPARE_ADDERS, REGISTERS, W, inline, maximum, minimum, select

#: Side of a square Gram tile. A plain product holds one register and a compensated one two,
#: and the tile's columns need a side's worth more.
PLAIN_TILE = 5 if REGISTERS == 32 else 3
EXACT_TILE = 3 if REGISTERS == 32 else 2

#: From this many columns on, outer products repay the copy of the panel that they need.
OUTER_COLUMNS = 112 if REGISTERS == 32 else 160 if W == 4 else 200
#: An outer tile's rows and vectors; the rows that it sums before its registers are emptied; and
#: the columns whose rows stay in L2 meanwhile. Bands of rows begin at any vector, so a tile may be
#: no higher than one.
OUTER_HEIGHT, OUTER_VECTORS = min(W, 4), 3 if W == 4 else 4
OUTER_DEPTH, OUTER_BLOCK = 64, 120 if OUTER_VECTORS == 3 else 128
#: With 16 registers, a larger plain tile gains more than pairing does.
PAIRS_PRODUCTS = HAS_SPARE_ADDERS and REGISTERS == 32
#: Rows that are summed in float64 by outer tiles, and how many of them a short panel takes.
OUTER_RUN, SHORT_PANEL = 512, 64

#: Columns packed together, with their shifts and scales in registers.
PACK_GROUP = REGISTERS // 4
#: Rows of a row-major array that are packed across all its columns before the next ones.
PACK_BAND = 16

#: Up to this many columns, weighing inside the tile is cheaper than taking square roots.
WEIGH_IN_TILE = 4 * PLAIN_TILE

#: So narrow a panel is done sooner than memory answers, so the one after next is fetched.
NARROW_COLUMNS = 3

#: With no more products than this for each target, they are done before the next tile arrives.
FEW_PRODUCTS = 24

#: Row vectors in a tile of `combine`, and the rows that panels are allocated in.
ROW_VECTORS = 4
ROW_STEP = ROW_VECTORS * W

#: Targets packed at once, and columns that a wide Gram keeps in L2: multiples of both tiles.
TARGET_TILE = 120
COLUMN_BLOCK = 120

#: Past this many columns, a panel's float64 sums outgrow L2, and a State is dear to make and merge.
CREW_COLUMNS = 500
#: Rows of a panel, rows of a State, and strips of Gram tiles in one shared task.
PACKED_ROWS, STATE_ROWS, SHARED_STRIPS = 64, 32, 20

#: Rows of a float64 Cholesky factor that are formed together, ROW_VECTORS registers each.
PLAIN_SOLVE_ROWS = 6 if REGISTERS == 32 else 2


@inline
def sample_rows(k: int, rows: int, is_paired: bool) -> int:
    """Rows from which a slice's shifts and balance are chosen.

    The shifts' misses add up over the columns, until together they nearly explain the ones.
    """
    return maximum(k // 4, select(is_paired, maximum(rows // 64, 32), 16)) & -8


#: A plain slice that passes its test is followed by one this many times as long. One that fails
#: is followed by this many shortest slices of exact sums, and by more after each failure.
SLICE_GROWTH = 16
FIRST_EXACT_RUN, EXACT_RUN_GROWTH = 32, 4

#: Past this share of rows with a gap, grading every row beats branching on each.
COMMON_GAPS = 1 / 8


def is_small_solve(k: int, q: int) -> bool:
    """Or else the factor is made in blocks of rows."""
    return k < 64 and k * k * q < 1 << 26


#: Rows of the factor that stay in cache while earlier rows are subtracted from them.
SOLVE_BLOCK = 16
#: Rows of a wide factor from which all the earlier ones are taken together, in float64 and in
#: double-double; and how many of the earlier ones are in L1 at once.
PLAIN_SOLVE_BLOCK, EXACT_SOLVE_BLOCK, SOLVE_DEPTH = 96, 32, 96
#: Rows of a double-double tile of the factor, which is half of ROW_STEP wide.
EXACT_SOLVE_ROWS = 4 if REGISTERS == 32 else 2


@inline
def rows_in_l1(columns: int) -> int:
    """A panel of 16 KB, which stays in L1 while its source streams through."""
    return 2048 // columns // ROW_STEP * ROW_STEP


@inline
def panel_rows(k: int, q: int) -> int:
    """As many rows as fit L1, but enough to hide a tile's flush.

    A lane may sum 64 products at most: longer chains cost up to two digits.
    """
    columns = minimum(q, k + TARGET_TILE)
    least = select(takes_outer_products(k, q), 512, select(columns <= 32, 192, 256))
    return minimum(maximum(rows_in_l1(columns), least), 64 * W)


@inline
def takes_outer_products(k: int, q: int) -> bool:
    """Whether a panel's columns have enough products, on average, to repay copying them."""
    return select(q - k >= TARGET_TILE, 2 * k, k) >= OUTER_COLUMNS


@inline
def has_short_panels(k: int, q: int) -> bool:
    """Whether outer tiles do better to keep a run's sums in L2 than its rows."""
    return (q <= CREW_COLUMNS) & (q - k <= TARGET_TILE)


@inline
def square_panel_rows(k: int) -> int:
    """As `panel_rows`, but no fewer than the columns."""
    return maximum(panel_rows(k, k), (k + ROW_STEP - 1) // ROW_STEP * ROW_STEP)


@inline
def shortest_slice(k: int, q: int) -> int:
    """No rows are cut into a shorter slice: it would not repay its test and its merge."""
    return maximum(4 * k, select(q - k > TARGET_TILE, 512, 1024))


@inline
def is_worth_plain_sums(rows: int, k: int, q: int) -> bool:
    """Fewer rows are summed exactly: a plain slice would fail its test, or not repay it."""
    is_large = (2 * rows >= 3 * k) & (rows * q >= 8192) & (rows >= 128)
    return (rows >= shortest_slice(k, q)) | is_large


@inline
def longest_slice(k: int) -> int:
    """Bounds the work lost to a redo, and the rounding that gathers in Householder's R."""
    return maximum(64 * k, 65536)


#: Work below this many nanoseconds is not worth waking a thread for.
INLINE_NANOSECONDS = 200_000
#: A call longer than this runs on a pool thread, so that Ctrl-C can reach the caller.
SLOW_NANOSECONDS = 50_000_000
#: A thread's part is at least this many of the shortest slices, to repay its tests and its merge.
PART_SLICES = 8
#: A part reads no more, so that Ctrl-C is prompt even from a slow disk.
PART_BYTES = 64 << 20
#: Rows that must be converted or computed are made this many bytes at a time.
PIECE_BYTES = 2 << 20
#: A table's chunks are pieces of their own if they have this many rows and values. Less is joined.
SEAM_ROWS, SEAM_VALUES = 4000, 60_000
#: Targets that must be converted are fitted in bands of whole columns, of about this many bytes;
#: or, if too few fit in that, this many together and a piece at a time.
TARGET_BAND_BYTES, PIECEWISE_TARGETS = 16 << 20, 64
#: Targets of a row-major Y that are transposed together for `fit_each`.
STAGED_TARGETS = 48
#: Members with more columns are solved one by one: a stack of them would outgrow the cache.
STACK_COLUMNS = 24
#: Targets of rolling windows that are stacked at once.
ROLLING_TARGETS = 32
#: Varying columns that are read together: whole cache lines of a row, even of int8.
VARYING_BAND = 512
#: With so many classes of targets, and so few rows, each thread takes whole classes.
CLASSES_FOR_THREADS, SHORT_CLASS_ROWS = 8, 1 << 16
#: What it costs to set up the fit of one class.
CLASS_NANOSECONDS = 150_000
#: A State for each key costs about this many of them, with those that the threads are making.
STATES_HELD = 4
#: Rows of a piece for each key that is scattered through it, to repay that key's State.
ROWS_PER_KEY = 32


def is_worth_stacking(k: int, m: int) -> bool:
    """Many targets fill the vectors by themselves."""
    return k <= STACK_COLUMNS and m < W


#: How many Gram matrices' worth of work one sweep of an explicit QR is.
QR_EFFORT = 3.0


def needs_crew(rows: int, k: int) -> bool:
    """Whether a State is too large, or the rows too few, for each thread to make one of its own."""
    return k > CREW_COLUMNS or (k >= OUTER_COLUMNS and rows < 10 * k)


def task_count(nanoseconds: float) -> float:
    """The square root balances the cost of each task against the idle time at the end."""
    return (nanoseconds / INLINE_NANOSECONDS) ** 0.5


@cache
def row_nanoseconds(k: int, m: int) -> float:
    """Roughly what one row costs one core: reading it, and its share of a plain Gram."""
    return 0.35 * (k + m) + 0.025 * k * (k / 2 + m)


#: How many times dearer a row is when it is gathered from afar and summed exactly.
GATHER_EFFORT = 4.0


def member_nanoseconds(k: int, m: int) -> float:
    """Roughly what a fit costs one core, its rows apart."""
    return 400 + 10 * k * k + 0.1 * k**3 + m * k * (2 + 0.3 * k)


def window_nanoseconds(k: int, m: int) -> float:
    return (3 + 0.2 * k) * k * (k + 2 * (m - 1))


def rolling_step(window: int, k: int, q: int, expands: bool) -> int:
    """Windows in a run: enough to repay its middle, few enough to keep its suffixes in L2."""
    floor = max(4, min(64, 8192 // (k * q)))
    return min(window, 16 * floor if expands else max(floor, int(2 * window**0.5)))


#: A group that links more levels than this stays a node: its clique would have too many edges.
WIDEST_CLIQUE = 16
#: Entries of links that one task joins, and of a sampled factor that one call writes.
LINK_PART, FACTOR_STEP = 1 << 18, 1 << 20
#: With more cells, one step of a solve may take long enough to hold up Ctrl-C.
SLOW_CELLS = 1 << 22
#: A part that sums by level has a table of its own, and needs this many rows a level to repay it.
ROWS_PER_LEVEL = 4


def sweep_parts(cells: int, levels: int) -> int:
    """A power of two. Each part must repay waking a thread, and adding up its own table."""
    return 1 << min(
        max(cells // max(1 << 18, 8 * levels), (cells > 1 << 17) + 1).bit_length() - 1, 4
    )


#: Roughly what one effect adds to the cost of a row.
LEVEL_NANOSECONDS = 2.0


def sparse_row_nanoseconds(dense: int, entries: float) -> float:
    """Roughly what a row costs one core: its dense columns, summed exactly, and its entries."""
    return 2 * row_nanoseconds(dense, 0) + entries * (1 + 0.2 * dense + entries)


def sparse_parts(nanoseconds: float, width: int, entries: float) -> float:
    """Each part has a table of the pairs of sparse columns, unless rows have one entry each."""
    table = 2.0 * width * width * (entries > 1) + 100_000
    return max(min(task_count(nanoseconds), nanoseconds / (8 * table)), 2)


def is_worth_coding(coded: int, dense: int) -> bool:
    """Beside coded columns, the dense ones are always summed exactly."""
    return coded >= max(8, dense)


#: A factor's product is coded only if it has this many columns for each entry in a row.
CODED_COLUMNS = 3
#: With no more values than this, new rows are mapped sooner as dense columns.
FEW_SPARSE_VALUES = 1 << 16
#: Terms in one call that assembles a State, so that Ctrl-C can get between calls.
ASSEMBLY_STEP = 1 << 23


def is_worth_sharing_solve(k: int, m: int) -> bool:
    return k * k * (k + 3 * m) >= 1 << 23


def is_worth_plain_solve(k: int, m: int) -> bool:
    """Each target is refined by itself, which only a wide factor repays."""
    return k >= 64 and 24 * m <= k


#: A table by level of more words than this outgrows L2, and is fetched so many rows ahead.
LEVELS_IN_CACHE, LEVEL_ROWS_AHEAD = 1 << 16, 32
