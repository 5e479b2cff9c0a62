"""Counting rows, and summing their hashes in a way that notices their order."""

from ..._jit import Var, W, fold, lane_numbers, loop, select, splat, to_float, vectorized
from ..layout.state_layout import RawState
from .reader import Job


@vectorized()
def book_rows(job: Job, tally: RawState) -> None:
    """Add the panel's counts and row hashes to the header of `tally`."""
    rows, hashes = job.rows, job.hashes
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
    tally.dropped += job.missing
    tally.log_weight += job.log_weight
    tally.nobs[0] += to_float(job.used)
