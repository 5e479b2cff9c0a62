"""Numbering labels, and sorting or summing rows by those numbers."""

from ..._jit import (
    Floats,
    Ints,
    W,
    kernel,
    lane_numbers,
    loop,
    minimum,
    prefetch,
    select,
    transpose,
    vectorized,
)


@kernel
def number_keys(keys: Ints, words: int, table: Ints, codes: Ints, first_rows: Ints) -> int:
    """Number the distinct keys, of `words` words each, in order of first sight.

    table       scratch  zeroed; its size is a power of two
    codes       out      each key's number
    first_rows  out      where each distinct key first stands

    Returns how many there are, or -1 if they would fill over half of the table.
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


@kernel
def sort_by_code(codes: Ints, bounds: Ints, order: Ints) -> None:
    """A stable counting sort: order[bounds[g]:bounds[g + 1]] are the rows with code g.

    Rows with the code -1 come before them all.

    bounds  in/out  zeroed, with two more entries than there are codes; the last is scratch
    """
    for i in range(codes.size):
        bounds[codes[i] + 2] += 1
    for g in range(2, bounds.size):
        bounds[g] += bounds[g - 1]
    for i in range(codes.size):
        place = bounds[codes[i] + 1]
        order[place], bounds[codes[i] + 1] = i, place + 1


@kernel
def number_small_keys(keys: Ints, least: int, table: Ints, codes: Ints, first_rows: Ints) -> int:
    """As `number_keys`, where the table has a place for every key from `least` on."""
    count = 0
    for i in range(codes.size):
        place = keys[i] - least
        if not table[place]:
            first_rows[count] = i
            table[place] = count = count + 1
        codes[i] = table[place] - 1
    return count


@vectorized()
def add_rows_by_code(values: Floats, width: int, codes: Ints, sums: Floats) -> None:
    """sums[codes[i]] += values[i], for rows of `width` values, a multiple of W."""
    with loop(0, codes.size) as i:
        place = codes[i] * width
        with loop(0, width, W) as j:
            sums.store(place + j, sums.load(place + j) + values.load(i * width + j))


@vectorized()
def add_scores_by_code(
    columns: Floats, multipliers: Floats, codes: Ints, sums: Floats, width: int
) -> None:
    """sums[codes[i], j] += multipliers[i] * columns[j, i]; NaN adds nothing.

    sums  in/out  rows `width` apart, with room for the columns rounded up to whole vectors
    """
    rows = codes.size
    whole, count = rows & -W, columns.size // rows
    with loop(0, whole, W) as i:
        multiplier, ahead = multipliers.load(i), minimum(i + 2 * W, whole - W)
        with loop(0, count, W) as j:
            scores = [
                columns.load(minimum(j + c, count - 1) * rows + i) * multiplier for c in range(W)
            ]
            for lane, row in enumerate(transpose(scores)):
                place = codes[i + lane] * width + j
                prefetch((sums + (codes[ahead + lane] * width + j)).address)
                wanted = (row == row) & (lane_numbers() + j < count)
                sums.store(place, sums.load(place) + select(wanted, row, 0.0))
    with loop(whole, rows) as i, loop(0, count) as j:
        score = columns[j * rows + i] * multipliers[i]
        sums[codes[i] * width + j] += select(score == score, score, 0.0)


@kernel
def add_scores_of_targets(
    columns: Floats, multipliers: Floats, codes: Ints, sums: Floats, width: int
) -> None:
    """`add_scores_by_code` for each row of `multipliers`, into sums of codes x targets x width."""
    targets = multipliers.size // codes.size
    for target in range(targets):
        own = multipliers + target * codes.size
        add_scores_by_code(columns, own, codes, sums + target * width, targets * width)
