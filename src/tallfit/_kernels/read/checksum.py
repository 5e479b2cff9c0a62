"""Counting rows, and summing their hashes in a way that notices their order."""

from ..._jit import Var, W, fold, lane_numbers, loop, select, splat, to_float, vectorized
from ..layout.state_layout import RawState
from .notes import Notes


@vectorized()
def book_rows(notes: Notes, rows: int, tally: RawState) -> None:
    """Add a panel's counts and row hashes to those of the rows before it.

    notes  in/out  after `admit_rows`; the hashes past the last row are zeroed
    tally  in/out  only its header

    Cost: eight operations for each vector of rows.
    """
    hashes = notes.hashes
    total, running, last = Var(splat(0)), Var(splat(0)), (rows - 1) & -W
    hashes.store(last, select(lane_numbers() + last < rows, hashes.load(last), 0))
    with loop(0, rows, W) as i:
        # Not linear, or changes to a symmetric design could cancel across rows.
        row_hash = hashes.load(i)
        folded = (row_hash ^ (row_hash >> 32)) & 0xFFFFFFFF
        total.value += row_hash + folded * folded
        running.value += total.value
    tally.hash_moment += fold(
        total.value * (lane_numbers() + (tally.rows + last + W)) - running.value * W
    )
    tally.hash_sum += fold(total.value)
    tally.rows += rows
    tally.dropped += notes.missing
    tally.log_weight += notes.log_weight
    tally.nobs[0] += to_float(notes.used)
