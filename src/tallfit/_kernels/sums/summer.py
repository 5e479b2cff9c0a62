"""A Summer: the workspace of a pass that makes a State."""

from typing import Any

from ..._jit import Floats, Record, inline, select
from ..layout.state_layout import RawState, row_length, state_size
from ..methods import QR
from ..products.householder import reflections_words
from ..products.slabs import Slabs, slab_sizes
from ..solve.blocked_rows import BlockedRows
from ..tuning import takes_outer_products
from .judge import trial_words
from .merge import merge_words


class Summer(Record):
    method: int
    sums: RawState  # of the slice in hand
    may_be_whole: int  # one of its narrow columns has shown no fraction yet
    may_pair: int  # no slice has failed for being paired
    error_gain: float  # of the slice in hand over plain products; more than 1 if it was paired

    # By source column.
    scale: Floats
    peaks: Floats  # the largest packed magnitude in the slice
    unshifted: Floats  # nonzero where a shift has proved harmful
    pilot: Floats  # rough coefficients, for packing residuals
    bounds: Floats  # for `add_gram`
    balance: Floats  # 1, unless the products are paired
    packed_scale: Floats  # the scale and the shift, times that
    packed_shift: Floats

    slabs: Slabs  # for `add_outer_gram`
    merging: Floats  # for `merge`
    trial: BlockedRows  # for `judge`, unless the method is QR
    triangle: Floats  # if it is: R of the slice in hand, and the reflectors that make it
    reflections: Floats


def _sizes(k: Any, q: Any, method: Any) -> dict[str, Any]:
    ld, is_qr = row_length(q), method == QR
    rows = [
        "scale",
        "peaks",
        "unshifted",
        "pilot",
        "bounds",
        "balance",
        "packed_scale",
        "packed_shift",
    ]
    return dict.fromkeys(rows, ld) | {
        "slabs": select(takes_outer_products(k, q), Slabs.footprint(slab_sizes(k, q)), 0),
        "sums": state_size(k, q),
        "merging": merge_words(q),
        "trial": select(is_qr, 0, trial_words(k, q)),
        "triangle": select(is_qr, (k + 2) * ld, 0),
        "reflections": select(is_qr, reflections_words(k), 0),
    }


@inline
def summer_words(k: int, q: int, method: int) -> int:
    return Summer.footprint(_sizes(k, q, method))


@inline
def start_summer(memory: Floats, k: int, q: int, method: int) -> Summer:
    summer = memory.view(Summer)
    summer.allot(_sizes(k, q, method))
    summer.method = method
    return summer
