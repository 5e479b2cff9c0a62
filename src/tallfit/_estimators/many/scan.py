"""A fit for each candidate column, beside the same covariates.

Each candidate is fitted *on* the covariates and y, which makes those the shared columns. The fit
of y on the covariates and the candidate follows from that one's residuals.
"""

from typing import Any

import numpy as np

from ..._engine.data.bands import Candidates
from ..._engine.data.block import Block
from ..._engine.data.column_groups import slice_columns
from ..._engine.data.schema import Schema
from ..._engine.passes.first_pass import state_of, state_on_threads
from ..._engine.passes.threads import run_each, this_thread
from ..._errors import InputError
from ..._kernels.layout import solution_layout as layout
from ..._kernels.methods import AUTO
from ..._kernels.solve.substitution import STORED_ROUNDING
from ..._progress import Progress
from ..ols import LeastSquares, least_squares
from .partition import Partition, SolveOptions
from .solutions import Solutions
from .varying_columns import BandFits, SharedColumns, band_width

#: A candidate's fit is derived only if its residual is this many times what rounding could explain.
_CLEAR_OF_ROUNDING = 2.0**6


class Scan(Partition):
    """Its blocks have the covariates as X. A member keeps only its candidate's coefficient."""

    noun = "candidates"

    def __init__(self, candidates: Candidates, drops: bool) -> None:
        self._candidates, self._drops = candidates, drops

    def deficient(self, solutions: Solutions) -> np.ndarray:
        return np.isnan(solutions.unit_stderr[:, 0])

    def members_of_rows(self, rows: int, lag: int) -> np.ndarray:
        raise InputError(
            "A scan has no results for each row, as it keeps none of the covariates' coefficients. "
            "Ask one candidate's Fit: scan.member(key).residuals()."
        )

    def member_block(self, block: Block, member: int, target: int) -> Block:
        block, (values, mask) = block.readable(), self._candidates.read(member, member + 1)
        if mask is not None:
            narrow = values.dtype if values.dtype.kind == "f" else float
            values = np.where(mask, np.nan, values.astype(narrow))
        split, schema, given = block.weighted + block.schema.p, block.schema, self._candidates.names
        name = given[member] if given else f"candidate {member}"
        name += " (candidate)" * (name in [*schema.names, "Intercept"])
        groups = (
            *slice_columns(block.arrays, 0, split),
            values,
            *slice_columns(block.arrays, split, split + 1),
        )
        wider = Schema(schema.p + 1, 1, (*schema.names, name), schema.given_targets)
        precision = np.append(block.column_precision(), self._candidates.precision[member])
        return block._replace(column_groups=groups, schema=wider, precision=precision)

    def solve(self, block: Block, classes: np.ndarray, options: SolveOptions) -> Solutions:
        block, candidates, execution = block.readable(), self._candidates, options.execution
        base = least_squares(
            state_on_threads(block, AUTO, True, execution.threads), options.intercept
        )
        kept = np.flatnonzero(~np.isnan(base.unit_stderr[options.intercept :]))
        shared = SharedColumns(_as_columns(block, [*kept, block.schema.p]), execution)
        solutions = Solutions(candidates.width, 2, classes, intercept=False, is_flat=True)
        width = band_width(block.rows, candidates.copied_bytes)
        progress = Progress(execution.progress, candidates.width, " candidates")

        def task(start: int) -> None:
            own = slice(start, min(start + width, candidates.width))
            band = candidates.read(own.start, own.stop)
            fits = shared.fit(band, options.intercept)
            is_derived = fits.is_accurate & _derive(
                fits, shared, base, candidates.precision[own], solutions, own
            )
            if not base.centred:  # a candidate that completes a constant changes the meaning of R²
                is_derived &= shared.fit(band, True).is_accurate
            if not self._drops:  # the direct fit words the refusal
                is_derived &= fits.solutions.counts.rows == shared.state.nobs
            for member in (start + np.flatnonzero(~is_derived)).tolist():
                if this_thread.cancelled[0]:
                    return
                state = state_of(AUTO, self._drops, self.member_block(block, member, 0))
                _keep_last(least_squares(state, options.intercept), solutions, member)
            progress.advance(own.stop - start)

        try:
            run_each(
                task,
                range(0, candidates.width, width),
                execution.threads,
                slow=block.rows > 1 << 16,
            )
        finally:
            progress.close()
        return solutions


def _as_columns(block: Block, columns: list[int]) -> Block:
    """With only these of its columns and its target, all as X."""
    arrays, first = block.arrays, block.weighted
    chosen = [each for j in columns for each in slice_columns(arrays, first + j, first + j + 1)]
    precision = np.append(block.column_precision(), 0.0)[columns]
    return Block(
        (*slice_columns(arrays, 0, first), *chosen),
        Schema(len(columns), 0),
        first,
        block.rows,
        0,
        precision,
    )


def _write(
    solutions: Solutions, members: Any, heads: dict[int, Any], values: dict[int, Any]
) -> None:
    for cell, value in heads.items():
        solutions.heads[0, members, cell] = value
    for row, value in values.items():
        solutions.values[members, row, 0] = value


def _derive(
    fits: BandFits,
    shared: SharedColumns,
    base: LeastSquares,
    precision: np.ndarray,
    solutions: Solutions,
    members: slice,
) -> np.ndarray:
    """Write the fits of y. Returns which are clear of the rank rule, and of a perfect fit."""
    turned, state = fits.solutions, shared.state
    with np.errstate(all="ignore"):
        slope, left = turned.coef[:, -1], turned.residual_norm
        y_left = 1 / turned.unit_stderr[:, -1]  # what the covariates leave of y
        own_left = np.hypot(left, slope * y_left)  # and of the candidate
        residual_norm, rows = y_left * (left / own_left), turned.counts.rows
        total = fits.spreads[:, -1] if base.centred else fits.norms[:, -1]
        explained = np.sqrt(np.maximum(total - residual_norm, 0.0)) * np.sqrt(total + residual_norm)
        heads = {
            layout.RANK: turned.rank,
            layout.NOBS: rows,
            layout.CENTRED: base.centred,
            layout.UNIT_STDERR + 1: 1 / own_left,
        }
        values = {
            layout.RESIDUAL_NORM: residual_norm,
            layout.SIGMA: residual_norm / np.sqrt(rows - turned.rank),
            layout.EXPLAINED_NORM: explained,
            layout.ROUNDING: base.rounding_norm,
            layout.COEF + 1: slope * (y_left / own_left) ** 2,
        }
        _write(solutions, members, heads, values)
        noise = turned.rounding_norm * (
            np.maximum(precision, state.precision.max()) / STORED_ROUNDING
        )
        return (left > noise) & (residual_norm > _CLEAR_OF_ROUNDING * base.rounding_norm)


def _keep_last(fit: LeastSquares, solutions: Solutions, member: int) -> None:
    blank = 0.0 if fit.counts.rows else np.nan
    heads = {
        layout.RANK: fit.rank,
        layout.NOBS: fit.counts.rows,
        layout.CENTRED: fit.centred,
        layout.UNIT_STDERR + 1: fit.unit_stderr[-1],
    }
    values = {
        layout.RESIDUAL_NORM: fit.residual_norm + blank,
        layout.SIGMA: fit.sigma + blank,
        layout.EXPLAINED_NORM: fit.explained_norm + blank,
        layout.ROUNDING: fit.rounding_norm,
        layout.COEF + 1: fit.coef[-1],
    }
    _write(solutions, member, heads, values)
