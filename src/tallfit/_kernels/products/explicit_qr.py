"""An explicit QR factorisation of some rows, in two sweeps over Q's own memory.

Q is column-major. R is indexed by source column, so its row and column 0 are not used.
"""

from ..._jit import Floats, W, inline, kernel
from ..layout.state_layout import row_length
from ..layout.words import copy_words, fill
from ..read.admission import blank_unused
from ..read.reader import OK, REFLECTOR, STOPPED, Job
from ..read.walk import load_tile
from ..tuning import PLAIN_TILE
from .householder import fold_panel, reflect
from .tiles import first_strip


@inline
def _clear(memory: Floats, count: int) -> None:
    fill(memory, count, 0.0)


@kernel
def factor_rows(
    job: Job, start: int, stop: int, factor: Floats, q: Floats, n: int, reflectors: Floats
) -> int:
    """Find R of rows start..stop. Unless `q` is empty, leave the reflectors in it for `form_q`.

    factor      out  zero on entry; k rows of row_length(k)
    q           out  k - 1 columns of n rows
    reflectors  out  k * REFLECTOR words for each panel
    """
    k = job.k
    job.limit = stop
    for row in range(start, stop, job.panel_rows):
        rows = min(job.panel_rows, stop - row)
        status = STOPPED if job.cancelled[0] else load_tile(job, row, rows, 0)
        if status != OK:
            return status
        blank_unused(job)
        if q.size:
            job.reflectors = reflectors + (row - start) // job.panel_rows * k * REFLECTOR
        fold_panel(job, 1, factor, row_length(k), row == start)
        for j in range(1, k if q.size else 0):
            copy_words(q + ((j - 1) * n + row), job.panel + j * job.stride, rows)
    return OK


@kernel
def form_q(
    job: Job, start: int, stop: int, top: Floats, q: Floats, n: int, reflectors: Floats
) -> int:
    """Replace the reflectors in rows start..stop of `q` by their Q times the triangle `top`.

    top  in/out  laid out as R; overwritten
    """
    k, stride, ld = job.k, job.stride, row_length(job.k)
    for panel in range((stop - start - 1) // job.panel_rows, -1, -1):
        if job.cancelled[0]:
            return STOPPED
        row = start + panel * job.panel_rows
        job.rows = rows = min(job.panel_rows, stop - row)
        job.reflectors = reflectors + panel * k * REFLECTOR
        for j in range(1, k):
            _clear(job.panel + (j * stride + (rows & -W)), W)
            copy_words(job.panel + j * stride, q + ((j - 1) * n + row), rows)
            _clear(job.panel + (k + j) * stride, rows)
        last = k
        while last > 1 and not job.cancelled[0]:
            whole = last - 1 > first_strip(k - 1, PLAIN_TILE)
            count = 1 if panel == 0 else PLAIN_TILE if whole else last - 1
            first = last - count
            reflect(job, first, count, k + first, 2 * k, top + (first * ld + first), ld, True)
            for j in range(first, k if panel == 0 and first <= rows else 0):
                job.panel[(k + j) * stride + first - 1] = top[first * ld + j]
            last = first
        for j in range(1, k):
            copy_words(q + ((j - 1) * n + row), job.panel + (k + j) * stride, rows)
    return OK
