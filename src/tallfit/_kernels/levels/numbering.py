"""Numbering labels, and sorting rows by those numbers."""

from ..._jit import Ints, inline, kernel, prefetch

#: Rows by which a sort fetches ahead the line that it will store to.
_SORT_AHEAD = 48


@kernel
def number_keys(keys: Ints, words: int, table: Ints, codes: Ints, first_rows: Ints) -> int:
    """Number the distinct keys, of `words` words each, in order of first sight.

    keys        in
    table       scratch  zeroed; its size is a power of two
    codes       out      each key's number
    first_rows  out      where each distinct key first stands

    Returns how many there are, or -1 if they would fill over half of the table.
    Cost: a hash and, as a rule, one probe for each key.
    """
    count, mask = 0, table.size - 1
    for i in range(codes.size):
        mixed = 0
        for word in range(words):
            mixed = (mixed ^ keys[i * words + word]) * 0x2545F4914F6CDD1D
            mixed ^= (mixed >> 32) & 0xFFFFFFFF
        slot = (mixed * 0x1E3779B97F4A7C15 >> 28) & mask
        while table[slot]:
            first, word = first_rows[table[slot] - 1], 0
            while word < words and keys[first * words + word] == keys[i * words + word]:
                word += 1
            if word == words:
                break
            slot = (slot + 1) & mask
        if not table[slot]:
            if 2 * count > mask:
                return -1
            first_rows[count] = i
            table[slot] = count = count + 1
        codes[i] = table[slot] - 1
    return count


@inline
def _fetch(words: Ints, place: int) -> None:
    prefetch((words + place).address)


@kernel
def sort_by_code(codes: Ints, bounds: Ints, order: Ints) -> None:
    """A stable counting sort: order[bounds[g]:bounds[g + 1]] are the rows with code g.

    Rows with the code -1 come before them all.

    codes   in
    bounds  in/out  zeroed, with two more entries than there are levels; the last is scratch
    order   out

    Cost: two sweeps over the codes, the second with scattered stores.
    """
    for i in range(codes.size):
        bounds[codes[i] + 2] += 1
    for g in range(2, bounds.size):
        bounds[g] += bounds[g - 1]
    for i in range(codes.size):
        _fetch(order, bounds[codes[min(i + _SORT_AHEAD, codes.size - 1)] + 1])
        place = bounds[codes[i] + 1]
        order[place], bounds[codes[i] + 1] = i, place + 1


@kernel
def number_small_keys(keys: Ints, least: int, table: Ints, codes: Ints, first_rows: Ints) -> int:
    """As `number_keys`, where the table has a place for every key from `least` on.

    keys               in
    table              scratch  zeroed
    codes, first_rows  out

    Cost: one lookup for each key.
    """
    count = 0
    for i in range(codes.size):
        place = keys[i] - least
        if not table[place]:
            first_rows[count] = i
            table[place] = count = count + 1
        codes[i] = table[place] - 1
    return count
