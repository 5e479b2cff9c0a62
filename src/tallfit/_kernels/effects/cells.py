"""Cells: the combinations of levels that occur.

*Listed*, they have a run of codes for each effect, and those at the spare level do not count.
*Grouped*, cells starts[g]..starts[g + 1] have level g of the first effect, and `others` has a row
of codes for each cell.
"""

from ..._jit import Codes, Floats, Ints, kernel


@kernel
def count_cells(firsts: Codes, least: int, counts: Ints) -> None:
    """Count listed cells by one effect's levels, which are numbered from `least`.

    firsts  in
    counts  in/out  by level

    Cost: an addition for each cell.
    """
    for c in range(firsts.size):
        if firsts[c] - least < counts.size:
            counts[firsts[c] - least] += 1


@kernel
def group_cells(
    codes: Codes,
    weights: Floats,
    runs: Ints,
    moves: Ints,
    cursors: Ints,
    others: Codes,
    grouped_weights: Floats,
) -> None:
    """Put listed cells in their groups, in order.

    codes, weights           in      the weights may be empty
    runs, moves              in      by effect, the first first: its run, and what to add to codes
    cursors                  in/out  where each group's next cell goes
    others, grouped_weights  out

    Cost: a scattered store for each cell.
    """
    stride, width = codes.size // runs.size, runs.size - 1
    firsts, move = codes + runs[0] * stride, moves[0]
    for c in range(stride):
        group = firsts[c] + move
        if group < cursors.size:
            place = cursors[group]
            cursors[group] = place + 1
            for f in range(width):
                others[place * width + f] = codes[runs[f + 1] * stride + c] + moves[f + 1]
            if weights.size:
                grouped_weights[place] = weights[c]


@kernel
def merge_repeats(
    starts: Ints, others: Codes, width: int, weights: Floats, slots: Ints, merged: Floats
) -> int:
    """Make one cell of those that are alike in a group. Returns how many are left.

    starts, others  in/out   grouped cells, with `width` codes each
    weights         in       may be empty, or `merged` itself
    slots           scratch  -1 at first; a power of two, at least twice the largest group
    merged          out      the weights

    Cost: a hash and, as a rule, one probe for each cell.
    """
    kept, start = 0, starts[0]
    for group in range(starts.size - 1):
        stop, first, mask = starts[group + 1], kept, 63
        while mask < 2 * (stop - start):
            mask = 2 * mask + 1
        for c in range(start, stop):
            mixed, weight = 0, weights[c] if weights.size else 1.0
            for f in range(width):
                mixed = (mixed + others[c * width + f]) * 0x2545F4914F6CDD1D
            slot = (mixed >> 32) & mask
            while slots[slot] >= first:
                f = 0
                while f < width and others[slots[slot] * width + f] == others[c * width + f]:
                    f += 1
                if f == width:
                    break
                slot = (slot + 1) & mask
            if slots[slot] >= first:
                merged[slots[slot]] += weight
            else:
                for f in range(width):
                    others[kept * width + f] = others[c * width + f]
                slots[slot], merged[kept] = kept, weight
                kept += 1
        starts[group + 1], start = kept, stop
    return kept


@kernel
def peel_singletons(codes: Codes, effects: int, counts: Ints, sums: Ints, waiting: Codes) -> None:
    """Take away each row that is alone in a level, again until none is.

    codes    in       listed cells
    counts   in/out   the rows of each level, the spare one last
    sums     scratch  zeroed, one for each level: the sum of the numbers of its cells
    waiting  scratch  one for each level

    Cost: an addition for each cell and effect.
    """
    stride, spare, count = codes.size // effects, counts.size - 1, 0
    for f in range(effects):
        for c in range(stride):
            sums[codes[f * stride + c]] += c
    for level in range(spare):
        if counts[level] == 1:
            waiting[count] = level
            count += 1
    while count:
        count -= 1
        if counts[waiting[count]] == 1:
            c = sums[waiting[count]]
            for f in range(effects):
                level = codes[f * stride + c]
                counts[level] -= 1
                sums[level] -= c
                if counts[level] == 1:
                    waiting[count] = level
                    count += 1


@kernel
def list_owners(levels: Codes, owners: Codes, seen: Codes, firsts: Ints) -> int:
    """List each level's first row. Returns how many there are, or -1 if a level has two owners.

    levels, owners  in       one for each row
    seen            scratch  by level; zeroed
    firsts          out

    Cost: a lookup for each row, up to the first that fails.
    """
    count = 0
    for i in range(levels.size):
        if seen[levels[i]] != owners[i] + 1:
            if seen[levels[i]]:
                return -1
            seen[levels[i]], firsts[count] = owners[i] + 1, i
            count += 1
    return count
