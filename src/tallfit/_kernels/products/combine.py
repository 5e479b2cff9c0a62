"""Linear combinations of the panel's columns: a panel times a small matrix."""

from ..._jit import Floats, Var, W, inline, loop, multiply_add, splat, vectorized
from ..layout.panel import Panel
from ..read.prefetch import Prefetcher, reading_ahead
from ..tuning import ROW_STEP, ROW_VECTORS

#: What becomes of the combinations: they replace columns, add to them, or their squares
#: add to one column.
SET, ADD, ADD_SQUARES = range(3)


@inline
def combine_variant(effect: int, width: int) -> int:
    return effect * 8 + width


@vectorized(variants=combine_variant(ADD_SQUARES + 1, 0))
def combine(
    variant: int,
    panel: Panel,
    prefetcher: Prefetcher,
    first: int,
    depth: int,
    coef: Floats,
    ld: int,
    out: Floats,
) -> None:
    """Form `width` combinations of `depth` columns from `first`; coef[j * ld + c] weighs column j.

    panel, coef  in
    prefetcher   in/out
    out          in/out  columns laid out as the panel's; rows are overrun to a whole ROW_STEP

    Cost: 2 * rows * depth * width flops.
    """
    effect, width = divmod(variant, 8)
    stride, columns = panel.stride, panel.column(first)
    with reading_ahead(prefetcher) as fetch, loop(0, panel.rows, ROW_STEP) as i:
        rows = [i + r * W for r in range(ROW_VECTORS)]
        sums = [
            [Var(out.load(c * stride + row) if effect == ADD else splat(0.0)) for c in range(width)]
            for row in rows
        ]
        with loop(0, depth) as j:
            fetch(max(1, (width + 1) * W // 16))
            factors = [splat(coef[j * ld + c]) for c in range(width)]
            for row, totals in zip(rows, sums, strict=True):
                value = columns.load(j * stride + row)
                for factor, total in zip(factors, totals, strict=True):
                    total.value = multiply_add(value, factor, total.value)
        for row, totals in zip(rows, sums, strict=True):
            if effect == ADD_SQUARES:
                squares = out.load(row)
                for total in totals:
                    squares = multiply_add(total.value, total.value, squares)
                out.store(row, squares)
            else:
                for c, total in enumerate(totals):
                    out.store(c * stride + row, total.value)
