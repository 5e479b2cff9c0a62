"""An explicit QR factorisation of some rows, in two sweeps over Q's own memory.

Q is column-major. R is indexed by source column, so its row and column 0 are not used.
"""

from ..._jit import Floats, W, inline, kernel
from ..layout.state_layout import row_length
from ..layout.words import copy_words, fill
from ..read.admission import blank_unused
from ..read.walk import Walk, load_tile
from ..status import OK, STOPPED
from ..tuning import PLAIN_TILE
from .householder import REFLECTOR, fold_panel, reflect, start_reflections
from .tiles import first_strip


@inline
def _clear(memory: Floats, count: int) -> None:
    fill(memory, count, 0.0)


@kernel
def factor_rows(
    walk: Walk, rows: int, factor: Floats, q: Floats, n: int, reflectors: Floats
) -> int:
    """Find R of the rows. Unless `q` is empty, leave the reflectors in it for `form_q`.

    walk        in/out  made to form Q, with a workspace of `reflections_words`
    factor      out     zero on entry; k rows of row_length(k)
    q           out     k - 1 columns, n apart
    reflectors  out     k * REFLECTOR words for each panel

    Returns OK, REFUSED or STOPPED. Cost: 2 * rows * k^2 flops.
    """
    panel, prefetcher, k = walk.panel, walk.prefetcher, walk.panel.k
    work, prefetcher.limit = start_reflections(walk.workspace, k), rows
    for row in range(0, rows, panel.capacity):
        status = (
            STOPPED
            if walk.cancelled[0]
            else load_tile(walk, row, min(panel.capacity, rows - row), 0)
        )
        if status != OK:
            return status
        blank_unused(panel, walk.notes)
        if q.size:
            work.reflectors = reflectors + row // panel.capacity * k * REFLECTOR
        fold_panel(panel, prefetcher, work, walk.cancelled, 1, factor, row_length(k), row == 0)
        for j in range(1, k if q.size else 0):
            copy_words(q + ((j - 1) * n + row), panel.values + j * panel.stride, panel.rows)
    return OK


@kernel
def form_q(walk: Walk, rows: int, top: Floats, q: Floats, n: int, reflectors: Floats) -> int:
    """Replace the reflectors that `factor_rows` left by their Q times the triangle `top`.

    walk        in/out  as for `factor_rows`; its arrays are not read
    top         in/out  laid out as R; overwritten
    q           in/out
    reflectors  in

    Returns OK or STOPPED. Cost: 2 * rows * k^2 flops.
    """
    panel, prefetcher, k = walk.panel, walk.prefetcher, walk.panel.k
    work, ld = start_reflections(walk.workspace, k), row_length(k)
    values, stride = panel.values, panel.stride
    for number in range((rows - 1) // panel.capacity, -1, -1):
        if walk.cancelled[0]:
            return STOPPED
        row = number * panel.capacity
        panel.rows = count = min(panel.capacity, rows - row)
        work.reflectors = reflectors + number * k * REFLECTOR
        for j in range(1, k):
            _clear(values + (j * stride + (count & -W)), W)
            copy_words(values + j * stride, q + ((j - 1) * n + row), count)
            _clear(values + (k + j) * stride, count)
        last = k
        while last > 1 and not walk.cancelled[0]:
            whole = last - 1 > first_strip(k - 1, PLAIN_TILE)
            size = 1 if number == 0 else PLAIN_TILE if whole else last - 1
            first = last - size
            heads = top + (first * ld + first)
            reflect(panel, prefetcher, work, first, size, k + first, 2 * k, heads, ld, True)
            for j in range(first, k if number == 0 and first <= count else 0):
                values[(k + j) * stride + first - 1] = top[first * ld + j]
            last = first
        for j in range(1, k):
            copy_words(q + ((j - 1) * n + row), values + (k + j) * stride, count)
    return OK
