"""What a row's entries add to its results, and to its cluster."""

from ..._jit import Codes, Floats, Ints, Var, W, loop, splat, transpose, vectorized, when


@vectorized(variants=2)
def gather_rows(
    valued: int,
    starts: Codes,
    columns: Codes,
    values: Floats,
    table: Floats,
    count: int,
    out: Floats,
) -> None:
    """out[c, i] += the sum over row i's entries of value * table[column, c], for c below `count`.

    starts, columns, values  in      `starts` goes on to a whole vector of rows
    table                    in      each row in whole cache lines
    out                      in/out  its rows are that long

    Cost: a vector operation for each entry and each W results, and a transposition.
    """
    rows, ld = starts.size - 1, (count + 7) & -8
    with loop(0, rows, W) as i, loop(0, count, W) as first:
        totals = [Var(splat(0.0)) for _ in range(W)]
        for lane, total in enumerate(totals):
            with loop(starts[i + lane], starts[i + lane + 1]) as entry:
                own = table.load(columns[entry] * ld + first)
                total.value += own * values[entry] if valued else own
        for c, result in enumerate(transpose([total.value for total in totals])):
            with when(first + c < count):
                place = (first + c) * rows + i
                out.store(place, out.load(place) + result)


@vectorized(variants=2)
def add_quadratic(
    valued: int,
    starts: Codes,
    columns: Codes,
    values: Floats,
    matrix: Floats,
    width: int,
    out: Floats,
) -> None:
    """out[i] += v' matrix v, with v the entries of row i.

    starts, columns, values, matrix  in      the last is symmetric, width x width
    out                              in/out

    Cost: two flops for each pair of entries in a row.
    """
    with loop(0, out.size) as i:
        total, last = Var(0.0), starts[i + 1]
        with loop(starts[i], last) as entry:
            row, value = matrix + columns[entry] * width, values[entry] if valued else 1.0
            own = Var(row[columns[entry]] * value * 0.5)
            with loop(entry + 1, last) as other:
                own.value += row[columns[other]] * values[other] if valued else row[columns[other]]
            total.value += own.value * value
        out[i] += total.value * 2.0


@vectorized(variants=2)
def scatter_rows(
    valued: int,
    starts: Codes,
    columns: Codes,
    values: Floats,
    multipliers: Floats,
    codes: Ints,
    ld: int,
    sums: Floats,
) -> None:
    """sums[codes[i] * ld + column] += multipliers[i] * value. Zero or NaN adds nothing.

    starts, columns, values, multipliers, codes  in
    sums                                         in/out

    Cost: two flops for each entry.
    """
    with loop(0, codes.size) as i, when(abs(multipliers[i]) > 0):
        own, multiplier = sums + codes[i] * ld, multipliers[i]
        with loop(starts[i], starts[i + 1]) as entry:
            own[columns[entry]] += multiplier * values[entry] if valued else multiplier
