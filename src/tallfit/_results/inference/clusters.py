"""Clustered covariances.

A cluster's scores are summed first, on the shifted columns, and the sums are then taken to the
orthonormal basis: there are fewer sums than rows.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import add_scores, score_sums
from ..._engine.data.refusal import check_labelled
from ..._engine.effects.owners import Owners, add_owners, is_nested, owners_in
from ..._engine.passes.later_pass import multiply
from ..._engine.passes.row_map import RowValues
from ..._engine.passes.source import Source
from ..._engine.sparse.compact_sums import CompactScores
from ..._errors import InputError
from ..._input.columns.kinds import is_dask
from ..._input.label_arguments import label_columns
from ..._input.sources.user_source import UserSource
from ..._kernels.rowwise.map_rows import IDENTITY
from ..diagnostics.influence import Measures
from ..model import Model
from .covariance import Covariance
from .meat import ClusterSums, combine_clusters, merge_clusters, number_clusters, outer_sum
from .scores import meat_noise, multipliers, score_map, score_pass, without_counts

#: Sums that wait to be combined; and, for each way and absorbed effect in turn, its Owners.
_Found = tuple[list[ClusterSums], list[Owners]]


def _of_part(
    k: int,
    names: list[str],
    finds_owners: bool,
    measures: Measures,
    block: Block,
    pieces: Iterator[RowValues],
) -> _Found:
    codes, first_rows = number_clusters([way.codes for way in block.labels])
    shape, used_pieces, compact = (len(first_rows), len(measures.sigma)), [], None
    sums = score_sums(*shape, k)
    for rows in pieces:
        own = codes[rows.block.first_row - block.first_row :][: rows.block.rows]
        if rows.compact:
            compact = compact or CompactScores(rows.compact, *shape)
            compact.add_rows(rows, own, multipliers(measures, rows))
        else:
            add_scores(sums, own, np.ascontiguousarray(rows.values), multipliers(measures, rows))
        used_pieces.append(rows.weights > 0)
    sums = compact.total() if compact else sums
    used = np.concatenate(used_pieces)
    seen = slice(None) if used.all() else np.bincount(codes[used], minlength=len(sums)) > 0
    keys = []
    for name, way in zip(names, block.labels, strict=True):
        keys.append(way.take(first_rows[seen]))
        if keys[-1].codes.min(initial=0) < 0:
            check_labelled(block, way.codes, used, name)
    return [ClusterSums(keys, sums[seen])], owners_in(block, used) if finds_owners else []


def _merge(a: _Found, b: _Found) -> _Found:
    return merge_clusters(a[0], b[0]), [*map(add_owners, a[1], b[1])]


def with_ways(
    source: UserSource, ways: dict[str, Any], rows: int, leading: Sequence[str] = ()
) -> tuple[Source, list[str], bool]:
    """The rows with labels: those of any `leading` columns, and then the ways'.

    A way is a column, or the name of one. Also returns their order, and whether any is matched to
    the rows by position.
    """
    named = {name: way for name, way in ways.items() if isinstance(way, str)}
    given = {name: way for name, way in ways.items() if name not in named}
    by_position = bool(given) and (source.local or not all(map(is_dask, given.values())))
    source = source.with_label_columns([*leading, *named.values()]) if named or leading else source
    return source.with_labels(given, rows) if given else source, [*named, *given], by_position


def cluster_ways(groups: Any, rows: int) -> dict[str, Any]:
    columns = label_columns(groups, "groups", rows)
    if not 1 <= len(columns) <= 2:
        raise InputError(
            "groups must be one column of labels, or a tuple of two for two-way clusters."
        )
    names = ["groups"] if len(columns) == 1 else ["groups[0]", "groups[1]"]
    return dict(zip(names, columns, strict=True))


def sums_by_label(
    model: Model, ways: dict[str, Any], finds_owners: bool = False
) -> tuple[ClusterSums, list[Owners]]:
    """The scores' sums for each combination of labels."""
    labelled, order, by_position = with_ways(model.require_source(), ways, model.tally.rows)
    labelled, k = without_counts(labelled) if "times" in ways else labelled, model.basis.size
    row_map = score_map(model, np.eye(k))
    row_map = row_map._replace(compact=row_map.shape == IDENTITY)
    task = partial(_of_part, k, order, finds_owners)
    parts, owners = score_pass(model, labelled, row_map, task, _merge, by_position)
    keys, sums = combine_clusters(parts) if len(parts) > 1 else parts[0]
    return ClusterSums([keys[order.index(name)] for name in ways], sums), owners


def whitened(model: Model, sums: np.ndarray) -> np.ndarray:
    """targets x k x clusters."""
    (clusters, targets, _), k = sums.shape, model.basis.size
    values = multiply(sums.reshape(clusters * targets, -1)[:, :k], model.basis.whitener)
    return values.reshape(k, clusters, targets).transpose(2, 0, 1)


def _counted_parameters(model: Model, owners: list[Owners]) -> float:
    """As in fixest, an effect that is nested in a cluster does not count."""
    if not model.within:
        return float(model.estimate.rank)
    absorption = model.within.absorption
    count = len(absorption.names)
    apart = [f for f in range(count) if not any(map(is_nested, owners[f::count]))]
    return float(model.estimate.rank) + (absorption.connections.rank(apart) or 1)


def clustered(model: Model, groups: Any) -> Covariance:
    columns = cluster_ways(groups, model.tally.rows)
    finest, owners = sums_by_label(model, columns, bool(model.within))
    clusterings = [finest]
    if len(columns) == 2:
        clusterings[:0] = [
            combine_clusters([ClusterSums([each], finest.sums)]) for each in finest.keys
        ]
    counts = [len(each.sums) for each in clusterings]
    if min(counts) < 2:
        raise InputError(
            "Cluster errors need at least two clusters, and the used rows have one. Check groups."
        )
    rows = model.estimate.counts.copies
    small_sample = (rows - 1) / max(rows - _counted_parameters(model, owners), 1)
    terms = [
        outer_sum(whitened(model, each.sums)) * (small_sample * count / (count - 1))
        for each, count in zip(clusterings, counts, strict=True)
    ]
    meat = terms[0] if len(columns) == 1 else terms[0] + terms[1] - terms[2]
    label = f"clustered, {' x '.join(map(str, counts[:2]))} groups"
    return Covariance(label, min(counts) - 1, meat, meat_noise(model, terms))
