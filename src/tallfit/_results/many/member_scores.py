"""The scores of every group's rows, summed by member and by label, in one pass.

A row's score is taken along each coefficient's own direction, so only their variances are found.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels, add_scores, score_sums
from ..._engine.data.refusal import check_labelled
from ..._engine.linalg.member_bases import member_forms
from ..._engine.passes.later_pass import checked_pass
from ..._engine.passes.row_checks import targets_by_class
from ..._input.sources.user_source import UserSource
from ..._kernels.layout.state_layout import HEADER
from ..._kernels.rowwise.apply_members import FORMS, RESIDUALS
from ..._kernels.tuning import ROWS_PER_LEVEL
from .. import statistics
from ..inference.clusters import with_ways
from ..inference.meat import ClusterSums, combine_clusters, merge_clusters, number_clusters
from ..inference.scores import without_counts
from .applying import Application
from .members import Members

#: A leverage that is this near one is one.
_LEVERAGE_ROUNDING = 1e-10


class Scoring(NamedTuple):
    """What is summed.

    power    of one less the leverage, by which squared scores are divided; None sums the scores.
             With a power there is one more target: the share of the rows of leverage one.
    by_row   each row is a label of its own, after the others
    """

    power: int | None = None
    by_row: bool = False


class _OfClass(NamedTuple):
    places: np.ndarray
    sigma: np.ndarray  # members x its targets
    forms: Application
    coefficients: int


def _of_class(
    scoring: Scoring, names: Sequence[str], own: _OfClass, piece: Block, residuals: np.ndarray
) -> ClusterSums:
    weights = piece.weight_values() if piece.weighted else np.ones(piece.rows)
    used = np.isfinite(residuals[:, own.places[0]]) & (weights > 0)
    for name, way in zip(names, piece.labels[1:], strict=True):
        check_labelled(piece, way.codes, used, name)
    values = np.empty((piece.rows, len(own.forms.probed)))
    own.forms.write(piece, values, np.zeros(HEADER))
    rows: Any = slice(None) if used.all() else used
    keys, values, weights = [each.take(rows) for each in piece.labels], values[rows], weights[rows]
    copies = piece.times_counts(np.ones(piece.rows))[rows]
    if scoring.by_row:
        keys.append(Labels(np.arange(len(weights)), piece.first_row + np.flatnonzero(used)))
    along, coordinates = np.hsplit(values, [own.coefficients])
    multipliers = (residuals[rows][:, own.places] / own.sigma[keys[0].codes]).T * weights
    if scoring.power is not None:
        along = along * np.sqrt(weights)[:, None]
        multipliers, along = multipliers**2 / (weights * copies), along**2
        complement = 1 - np.einsum("ij,ij,i->i", coordinates, coordinates, weights / copies)
        is_alone = complement < _LEVERAGE_ROUNDING
        multipliers = np.vstack(
            [np.where(is_alone, 0.0, multipliers / complement**scoring.power), is_alone]
        )
    codes, first_rows = number_clusters([each.codes for each in keys])
    sums = score_sums(len(first_rows), len(multipliers), own.coefficients)
    add_scores(sums, codes, np.ascontiguousarray(along.T), np.ascontiguousarray(multipliers))
    return ClusterSums([each.take(first_rows) for each in keys], sums)


def _merge(a: list[list[ClusterSums]], b: list[list[ClusterSums]]) -> list[list[ClusterSums]]:
    return [*map(merge_clusters, a, b)]


def _of_part(
    scoring: Scoring,
    names: Sequence[str],
    residual: Application,
    classes: list[_OfClass],
    block: Block,
    header: np.ndarray,
) -> list[list[ClusterSums]]:
    total: list[list[ClusterSums]] = []
    m = block.schema.m
    levels = len(block.labels[0].levels) * block.labels[0].is_scattered()
    for piece in block.pieces(8 * (2 * block.schema.k + m), max(ROWS_PER_LEVEL * levels, 8)):
        residuals = np.empty((piece.rows, m))
        residual.write(piece, residuals, header)
        sums = [[_of_class(scoring, names, each, piece, residuals)] for each in classes]
        total = _merge(total, sums) if total else sums
    return total


def sum_scores(members: Members, scoring: Scoring, ways: dict[str, Any]) -> list[ClusterSums]:
    """For each class of targets. The keys are the members, and then the ways as they are given."""
    rows, solutions, k = members.require_rows(), members.solutions, len(members.names)
    sigma = np.where(
        statistics.is_exact_fit(solutions) | ~(solutions.sigma > 0), np.inf, solutions.sigma
    )
    classes = []
    for bases, places in zip(
        members.with_bases().bases, targets_by_class(solutions.classes), strict=True
    ):
        values, centres, width = member_forms(bases, solutions.intercept, bool(scoring.power))
        forms = Application(FORMS, values, centres, np.zeros(0), np.zeros(width, np.int64))
        classes.append(_OfClass(places, sigma.reshape(len(sigma), -1)[:, places], forms, k))
    source, order, in_order = with_ways(rows.source, ways, rows.tally.rows, members.key_columns)
    if scoring.by_row:
        in_order = source.require_order("A HAC covariance", by_sorting=True)
        source = cast(UserSource, source).with_row_numbers()
    source = without_counts(source) if scoring.by_row or "times" in ways else source
    task = partial(_of_part, scoring, order, Application.of(RESIDUALS, solutions, False), classes)
    found: Any = checked_pass(
        members.numbered(source),
        rows.tally,
        members.design.schema.q,
        task,
        _merge,
        members.options.execution,
        in_order,
    )
    wanted = [0, *(1 + order.index(name) for name in ways), *[-1] * scoring.by_row]
    return [
        ClusterSums([keys[j] for j in wanted], sums) for keys, sums in map(combine_clusters, found)
    ]
