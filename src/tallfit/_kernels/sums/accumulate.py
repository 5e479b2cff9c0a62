"""Adding rows to a State, each slice in the cheapest way that is accurate enough."""

from ..._jit import Floats, as_bits, as_float, inline, kernel, maximum, minimum, select
from ..layout.state_layout import SINGLE, RawState, reset
from ..methods import (
    AUTO,
    CHOLESKY,
    COMPENSATED,
    EXACT_SUMS,
    HOUSEHOLDER,
    PAIRED_SUMS,
    PLAIN_SUMS,
    QR,
    REJECTED,
    RESIDUAL_SUMS,
)
from ..read.walk import Walk
from ..status import OK, RETRY, WEAK_COLUMNS, WEAK_TARGET
from ..tuning import (
    CREW_COLUMNS,
    EXACT_RUN_GROWTH,
    FEW_PRODUCTS,
    FIRST_EXACT_RUN,
    OUTER_COLUMNS,
    SLICE_GROWTH,
    TARGET_TILE,
    is_worth_plain_sums,
    longest_slice,
    shortest_slice,
    takes_outer_products,
)
from .judge import judge
from .merge import merge
from .pilot import find_pilot, restore_target
from .slices import MEASURE, sum_slice
from .summer import Summer, start_summer

#: A plain slice loses about as many bits as its margin has: 12 digits are left, or 7.
_AUTO_MARGIN, _CHOLESKY_MARGIN = 2.0**-9, 2.0**-26

#: Paired sums of columns that are no further out of balance still tell if they are dependent.
_LEGIBLE_GAIN = 2.0**10

#: Sums of squares, and of weights, inside which nothing later overflows or underflows.
_SAFE_SQUARES, _SAFE_WEIGHT = 2.0**500, 2.0**200


@inline
def scale_for(magnitude: float) -> float:
    """1 for ordinary magnitudes; else the power of four that brings this one near 1."""
    exponent = ((as_bits(abs(magnitude)) >> 52) - 1023) & -2
    power = as_float((1023 - maximum(minimum(exponent, 1000), -1000)) << 52)
    return select((abs(exponent) > 100) & (magnitude != 0), power, 1.0)


@kernel
def _in_range(sums: RawState, peaks: Floats) -> bool:
    """Whether nothing that is made from a slice's sums can overflow or underflow.

    sums, peaks  in

    Cost: ten flops for each column.
    """
    weight = sums.gram[0]
    safe = sums.nobs[0] == 0 or 1 / _SAFE_WEIGHT < weight < _SAFE_WEIGHT
    for j in range(1, sums.q):
        shift = sums.shift[j]
        squares = sums.diagonal[j] + weight * shift * shift
        is_zero = (peaks[j] == 0) & (shift == 0)
        safe &= (squares < _SAFE_SQUARES) & (is_zero | (squares > 1 / _SAFE_SQUARES))
    return safe


@kernel
def _drop_harmful_shifts(sums: RawState, peaks: Floats, way: int, unshifted: Floats) -> bool:
    """Stop shifting each column that its shift harms. Returns whether to sum the slice again.

    An exact sum is harmed if subtracting the shift may round, and Householder's if that makes the
    column larger.

    sums, peaks  in
    unshifted    in/out

    Cost: ten flops for each column.
    """
    found = False
    for j in range(1, sums.q):
        shift, squares = sums.shift[j], sums.diagonal[j]
        if way == EXACT_SUMS:
            harmful = peaks[j] >= 0.5 * abs(shift)  # Sterbenz's lemma
        else:
            harmful = squares > 16 * (squares + shift * (2 * sums.gram[j] + shift * sums.gram[0]))
        if harmful and shift != 0:
            unshifted[j], found = 1.0, True
    return found


@kernel
def _rescale(walk: Walk, summer: Summer, start: int, stop: int) -> int:
    """Set the summer's scales from the magnitudes in rows start..stop.

    walk, summer  in/out

    Returns OK, REFUSED or STOPPED. Cost: packing the rows.
    """
    for j in range(walk.panel.q):
        summer.scale[j] = 1.0
    status = RETRY
    while status == RETRY:
        status = sum_slice(walk, summer, MEASURE, start, stop)
    for j in range(walk.panel.q):
        summer.scale[j] = scale_for(summer.peaks[j])
    return status


@kernel
def _judge_slice(walk: Walk, summer: Summer) -> int:
    """As `judge`, by a margin that allows for paired products; RETRY if it fails only by that.

    walk, summer  in/out

    Cost: that of `judge`, twice if a paired slice fails.
    """
    margin = _CHOLESKY_MARGIN if summer.method == CHOLESKY else _AUTO_MARGIN
    if takes_outer_products(summer.sums.k, summer.sums.q):
        margin *= 2  # their chains of equal terms are twice as long
    status = judge(summer.sums, margin * summer.error_gain, summer.trial, walk.crew)
    if status != OK and summer.error_gain != 1:
        is_legible = summer.error_gain < _LEGIBLE_GAIN
        status = judge(summer.sums, margin, summer.trial, walk.crew) if is_legible else OK
        if status == OK:
            summer.may_pair, status = 0, RETRY
    return status


@kernel
def _try_slice(walk: Walk, summer: Summer, way: int, start: int, stop: int) -> int:
    """`sum_slice`, again until its scales and shifts are safe, and then judged if plain.

    walk, summer  in/out

    Returns OK, REFUSED, STOPPED, WEAK_COLUMNS or WEAK_TARGET. Cost: as a rule, one `sum_slice`.
    """
    sums, peaks, rescaled = summer.sums, summer.peaks, False
    is_plain = way in (PLAIN_SUMS, RESIDUAL_SUMS)
    while True:
        status = sum_slice(walk, summer, way, start, stop)
        if status == OK and not rescaled and not _in_range(sums, peaks):
            if way == RESIDUAL_SUMS:
                return WEAK_COLUMNS
            rescaled, status = True, _rescale(walk, summer, start, stop)
            status = RETRY if status == OK else status
        if status == OK and not is_plain:
            status = RETRY if _drop_harmful_shifts(sums, peaks, way, summer.unshifted) else OK
        elif status == OK:
            status = _judge_slice(walk, summer)
        if status != RETRY:
            break
    if way == RESIDUAL_SUMS and status in (OK, WEAK_TARGET):
        restore_target(sums, summer.pilot)
    return status


@kernel
def add_rows(walk: Walk, method: int, state: RawState, fresh: bool, start: int, stop: int) -> int:
    """Add rows start..stop to `state`, emptied first if `fresh`. Returns OK, REFUSED or STOPPED.

    Each plain slice is judged on its own Gram matrix: against the running one, errors add up.
    Slices lengthen while they pass. One that fails on its target alone is tried again on
    residuals. After any other failure a run of rows is summed exactly, longer each time.

    walk   in/out  with a workspace of `summer_words`
    state  in/out  unless OK is returned, it may hold only some of the rows

    Cost: rows * q^2 flops with one target if plain, twice that for QR and four times if exact.
    """
    prefetcher, k, q = walk.prefetcher, walk.panel.k, walk.panel.q
    summer = start_summer(walk.workspace, k, q, method)
    if fresh and start == stop:
        reset(SINGLE, state, k, q)
    summer.may_pair, apart, rejected = 1, summer.sums, 0
    for j in range(q):
        summer.scale[j], summer.unshifted[j] = 1.0, 0.0
    prefetcher.limit = max(prefetcher.limit, stop)
    prefetcher.only_reads = q - k > TARGET_TILE and k <= FEW_PRODUCTS
    shortest, longest = shortest_slice(k, q), longest_slice(k)
    cheap_way, length = (HOUSEHOLDER, longest) if method == QR else (PLAIN_SUMS, shortest)
    exact_until = stop if method == COMPENSATED else start
    exact_run, pilot_row = FIRST_EXACT_RUN * shortest, -1

    while start < stop:
        exact = start < exact_until or (
            method == AUTO and not is_worth_plain_sums(stop - start, k, q)
        )
        end = start + (min(longest, max(exact_until - start, shortest)) if exact else length)
        end = stop if end + (2 if k > CREW_COLUMNS else 1) * shortest > stop else end
        way = EXACT_SUMS if exact else cheap_way
        # A wide State is dear to clear and to merge. Plain sums that pass need no other shift.
        in_place = fresh and way < EXACT_SUMS and q >= OUTER_COLUMNS
        summer.sums = state if in_place else apart
        status = _try_slice(walk, summer, way, start, end)
        rejected += 0 if status == OK else end - start
        if status == OK:
            summer.sums.rows_by_way[way] = end - start
            summer.sums.rows_by_way[PAIRED_SUMS] = 0 if summer.error_gain == 1 else end - start
            if fresh and not in_place:
                reset(SINGLE, state, k, q)
            if not in_place:
                merge(SINGLE, state, state, apart, apart, summer.merging)
            fresh = False
            start, length = end, length if exact else min(SLICE_GROWTH * length, longest)
        elif status == WEAK_TARGET and q == k + 1 and pilot_row != start:
            find_pilot(summer.sums, summer.trial, summer.pilot, walk.crew)
            cheap_way, pilot_row = RESIDUAL_SUMS, start
        elif status in (WEAK_TARGET, WEAK_COLUMNS):
            exact_until = max(end, start + exact_run)
            exact_run = min(EXACT_RUN_GROWTH * exact_run, stop)
            cheap_way, length = PLAIN_SUMS, shortest
        else:
            return status
    state.rows_by_way[REJECTED] += rejected
    return OK
