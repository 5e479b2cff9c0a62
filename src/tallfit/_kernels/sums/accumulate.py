"""Adding rows to a State, each slice in the cheapest way that is accurate enough."""

from ..._jit import as_bits, as_float, inline, kernel, maximum, minimum, select
from ..layout.state_layout import SINGLE, RawState, reset
from ..methods import (
    AUTO,
    CHOLESKY,
    COMPENSATED,
    EXACT_SUMS,
    HOUSEHOLDER,
    PLAIN_SUMS,
    QR,
    REJECTED,
    RESIDUAL_SUMS,
)
from ..read.reader import OK, RETRY, WEAK_COLUMNS, WEAK_TARGET, Job
from ..tuning import (
    FEW_PRODUCTS,
    FIRST_PATIENCE,
    PATIENCE_GROWTH,
    SLICE_GROWTH,
    TARGET_TILE,
    longest_slice,
    shortest_slice,
)
from .judge import judge
from .merge import merge
from .pilot import restore_target, set_pilot
from .slices import MEASURE, sum_slice

#: A plain slice loses about as many bits as its margin has: 12 digits are left, or 7.
_AUTO_MARGIN, _CHOLESKY_MARGIN = 2.0**-9, 2.0**-26

#: Sums of squares, and of weights, inside which nothing later overflows or underflows.
_SAFE_SQUARES, _SAFE_WEIGHT = 2.0**500, 2.0**200


@inline
def scale_for(magnitude: float) -> float:
    """1 for ordinary magnitudes; else the power of four that brings this one near 1."""
    exponent = ((as_bits(abs(magnitude)) >> 52) - 1023) & -2
    power = as_float((1023 - maximum(minimum(exponent, 1000), -1000)) << 52)
    return select((abs(exponent) > 100) & (magnitude != 0), power, 1.0)


@kernel
def _in_range(job: Job) -> bool:
    part = job.part
    weight = part.gram[0]
    safe = part.nobs[0] == 0 or 1 / _SAFE_WEIGHT < weight < _SAFE_WEIGHT
    for j in range(1, job.q):
        shift = part.shift[j]
        squares = part.diagonal[j] + weight * shift * shift
        is_zero = (job.peaks[j] == 0) & (shift == 0)
        safe &= (squares < _SAFE_SQUARES) & (is_zero | (squares > 1 / _SAFE_SQUARES))
    return safe


@kernel
def _drop_harmful_shifts(job: Job, mode: int) -> bool:
    """Mark the columns whose shift rounded, if exact, or made them larger. True if any."""
    part, found = job.part, False
    for j in range(1, job.q):
        shift, squares = part.shift[j], part.diagonal[j]
        if mode == EXACT_SUMS:
            harmful = job.peaks[j] >= 0.5 * abs(shift)  # Sterbenz's lemma
        else:
            harmful = squares > 16 * (squares + shift * (2 * part.gram[j] + shift * part.gram[0]))
        if harmful and shift != 0:
            job.unshifted[j], found = 1.0, True
    return found


@kernel
def rescale(job: Job, start: int, stop: int) -> int:
    """Set `job.scale` from the magnitudes in rows start..stop."""
    for j in range(job.q):
        job.scale[j] = 1.0
    status = RETRY
    while status == RETRY:
        status = sum_slice(job, MEASURE, start, stop)
    for j in range(job.q):
        job.scale[j] = scale_for(job.peaks[j])
    return status


@kernel
def _try_slice(job: Job, mode: int, margin: float, start: int, stop: int) -> int:
    """`sum_slice`, again until its scales and shifts are safe, and then judged if plain."""
    rescaled = False
    while True:
        status = sum_slice(job, mode, start, stop)
        if status == OK and not rescaled and not _in_range(job):
            if mode == RESIDUAL_SUMS:
                return WEAK_COLUMNS
            rescaled, status = True, rescale(job, start, stop)
            status = RETRY if status == OK else status
        if status == OK and mode >= EXACT_SUMS and _drop_harmful_shifts(job, mode):
            status = RETRY
        if status != RETRY:
            break
    if status == OK and mode < EXACT_SUMS:
        status = judge(job, margin)
        if mode == RESIDUAL_SUMS:
            restore_target(job)
    return status


@kernel
def add_rows(job: Job, method: int, state: RawState, fresh: bool, start: int, stop: int) -> int:
    """Add rows start..stop to `state`, emptied first if `fresh`. Returns OK, REFUSED or STOPPED.

    Unless it returns OK, `state` may hold some of the rows.
    Each plain slice is judged on its own Gram matrix: against the running one, errors add up.
    """
    k, q = job.k, job.q
    if fresh:
        reset(SINGLE, state, k, q)
    for j in range(q):
        job.scale[j], job.unshifted[j] = 1.0, 0.0
    job.limit = max(job.limit, stop)
    job.only_reads = q - k > TARGET_TILE and k <= FEW_PRODUCTS
    shortest, longest = shortest_slice(k, q), longest_slice(k)
    margin = _CHOLESKY_MARGIN if method == CHOLESKY else _AUTO_MARGIN
    cheap, length = (HOUSEHOLDER, longest) if method == QR else (PLAIN_SUMS, shortest)
    exact_until = stop if method == COMPENSATED else start
    patience, piloted_at = FIRST_PATIENCE * shortest, -1

    while start < stop:
        exact = start < exact_until or (method == AUTO and stop - start < shortest)
        end = start + (min(longest, max(exact_until - start, shortest)) if exact else length)
        end = stop if end + shortest > stop else end
        way = EXACT_SUMS if exact else cheap
        status = _try_slice(job, way, margin, start, end)
        state.rows_by_way[way if status == OK else REJECTED] += end - start
        if status == OK:
            merge(SINGLE, state, state, job.part, job.part, job.scratch)
            start, length = end, length if exact else min(SLICE_GROWTH * length, longest)
        elif status == WEAK_TARGET and q == k + 1 and piloted_at != start:
            judge(job, 0.0)
            set_pilot(job)
            cheap, piloted_at = RESIDUAL_SUMS, start
        elif status in (WEAK_TARGET, WEAK_COLUMNS):
            exact_until, patience = (
                max(end, start + patience),
                min(PATIENCE_GROWTH * patience, stop),
            )
            cheap, length = PLAIN_SUMS, shortest
        else:
            return status
    return OK
