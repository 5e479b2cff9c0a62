"""Numbering labels, and sorting or summing rows by those numbers."""

from .simd import Floats, Ints, kernel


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
def add_by_code(
    values: Floats, value_step: int, row_step: int, width: int, codes: Ints, sums: Floats
) -> None:
    """sums[codes[i], j] += values[i * row_step + j * value_step], for j below `width`."""
    for i in range(codes.size):
        total, row = sums + codes[i] * width, values + i * row_step
        for j in range(width):
            total[j] += row[j * value_step]
