"""Summing rows by their codes."""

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


@vectorized()
def add_rows_by_code(values: Floats, width: int, codes: Ints, sums: Floats) -> None:
    """sums[codes[i]] += values[i], for rows of `width` values, a multiple of W.

    values, codes  in
    sums           in/out

    Cost: one addition for each value.
    """
    with loop(0, codes.size) as i:
        place = codes[i] * width
        with loop(0, width, W) as j:
            sums.store(place + j, sums.load(place + j) + values.load(i * width + j))


@vectorized()
def add_scores_by_code(
    columns: Floats, multipliers: Floats, codes: Ints, sums: Floats, width: int
) -> None:
    """sums[codes[i], j] += multipliers[i] * columns[j, i]; NaN adds nothing.

    columns, multipliers, codes  in
    sums                         in/out  rows `width` apart, with room for whole vectors

    Cost: 2 flops for each value, and a transposition.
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
    """`add_scores_by_code` for each row of `multipliers`.

    columns, multipliers, codes  in
    sums                         in/out  levels x targets x width

    Cost: that, for each target.
    """
    targets = multipliers.size // codes.size
    for target in range(targets):
        own = multipliers + target * codes.size
        add_scores_by_code(columns, own, codes, sums + target * width, targets * width)
