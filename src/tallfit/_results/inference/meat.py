"""Sums of outer products of scores, in forms that merge across parts of the rows."""

from typing import Any, NamedTuple

import numpy as np

from ..._engine.data.block import Block
from ..._engine.data.labels import Labels, add_by_code, concatenated, number_keys, number_values
from ..._engine.data.schema import Schema
from ..._engine.linalg.factorisation import Unshifted
from ..._engine.passes.first_pass import state_of
from ..._engine.passes.later_pass import multiply
from ..._kernels.methods import AUTO
from ..._kernels.tuning import PIECE_BYTES

#: With more, a State for each target costs more than one matrix product for them all.
FEW_TARGETS = 8


def outer_sum(scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """targets x k x k sums of w s s'. `scores` is targets x k x rows.

    With `weights`, which is targets x rows and NaN in rows to leave out, it is 1 x k x rows.
    """
    m, (k, rows) = len(scores if weights is None else weights), scores.shape[1:]
    if m > FEW_TARGETS and weights is None:
        return scores @ scores.swapaxes(1, 2)
    total = np.zeros((m, k, k))
    for target in range(m if rows else 0):
        arrays = (scores[target].T,) if weights is None else (weights[target], scores[0].T)
        block = Block(arrays, Schema(k, 0), weights is not None, rows)
        total[target] = Unshifted(state_of(AUTO, True, block)).products()[0][1:, 1:]
    return total


def packed_outer_sum(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As `outer_sum` with weights, as one matrix product: the upper triangle x targets.

    values  k x rows
    """
    used = ~np.isnan(weights[0])
    values, weights = (each if used.all() else each[:, used] for each in (values, weights))
    first, second = np.triu_indices(len(values))
    step = max(PIECE_BYTES // (8 * weights.shape[1] + 1), len(values))
    bands = [slice(start, start + step) for start in range(0, len(first), step)]
    parts = [multiply(weights, (values[first[at]] * values[second[at]]).T) for at in bands]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def unpacked(triangle: np.ndarray, k: int) -> np.ndarray:
    """targets x k x k, with the targets still adjacent in memory."""
    places, upper = np.empty((k, k), int), np.triu_indices(k)
    places[upper] = places.T[upper] = np.arange(len(triangle))
    return np.moveaxis(triangle[places], -1, 0)


class ClusterSums(NamedTuple):
    """Row g of `sums` belongs to the cluster that row g of each of the `keys` names."""

    keys: list[Labels]
    sums: np.ndarray


def number_clusters(keys: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    numbered = [number_values(each) for each in keys]
    if len(keys) == 1:
        return numbered[0]
    return number_keys(np.column_stack([codes for codes, _ in numbered]))


def combine_clusters(parts: list[ClusterSums]) -> ClusterSums:
    keys = [concatenated(labels) for labels in zip(*(part.keys for part in parts), strict=True)]
    codes, first_rows = number_clusters([each.codes for each in keys])
    sums, start = np.zeros((len(first_rows), *parts[0].sums.shape[1:])), 0
    for part in parts:
        add_by_code(sums, codes[start : start + len(part.sums)], part.sums)
        start += len(part.sums)
    return ClusterSums([each.take(first_rows) for each in keys], sums)


def merge_clusters(a: list[ClusterSums], b: list[ClusterSums]) -> list[ClusterSums]:
    """Combine only once the newcomers outnumber the first, so that the work stays linear."""
    parts = a + b
    pending = sum(len(part.sums) for part in parts[1:])
    return [combine_clusters(parts)] if pending >= 2 * len(parts[0].sums) else parts


def _moving_sums(values: np.ndarray, length: int) -> np.ndarray:
    """The sums of each `length` consecutive values, by doubling: no running sum is subtracted."""
    sums, covered = values, 1
    for digit in f"{length:b}"[1:]:
        sums = sums[..., : max(sums.shape[-1] - covered, 0)] + sums[..., covered:]
        covered *= 2
        if digit == "1":
            sums, covered = sums[..., :-1] + values[..., covered:], covered + 1
    return sums


class WindowSums(NamedTuple):
    """Outer products of the sums of each L + 1 consecutive scores, and the first and last L scores.

    Two scores l apart share L + 1 - l such windows, which is Bartlett's weight.
    """

    lags: int
    outer: np.ndarray
    head: np.ndarray
    tail: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, lags: int) -> "WindowSums":
        head = scores[..., :lags].copy()
        tail = scores[..., max(scores.shape[-1] - lags, 0) :].copy()
        return cls(lags, outer_sum(_moving_sums(scores, lags + 1)), head, tail)

    def then(self, later: "WindowSums") -> "WindowSums":
        lags = self.lags
        across = WindowSums.of(np.concatenate([self.tail, later.head], axis=-1), lags).outer
        head = np.concatenate([self.head, later.head[..., : lags - self.head.shape[-1]]], axis=-1)
        tail = np.concatenate([self.tail, later.tail], axis=-1)
        tail = tail[..., max(tail.shape[-1] - lags, 0) :]
        return WindowSums(lags, self.outer + later.outer + across, head, tail)


class ScoreRun(NamedTuple):
    """Consecutive scores: some summed, and after them some that wait.

    Joining two WindowSums costs L rows' work, so scores wait until there are several times L.
    """

    lags: int
    summed: WindowSums | None
    waiting: list[np.ndarray]

    @classmethod
    def of(cls, scores: np.ndarray, lags: int) -> "ScoreRun":
        return cls(lags, None, [scores])._settled_if_due()

    def _settled_if_due(self) -> "ScoreRun":
        is_due = sum(each.shape[-1] for each in self.waiting) >= 2 * self.lags
        return self._settled() if is_due else self

    def _settled(self) -> "ScoreRun":
        if not self.waiting:
            return self
        first, *rest = self.waiting
        sums = WindowSums.of(np.concatenate(self.waiting, axis=-1) if rest else first, self.lags)
        return ScoreRun(self.lags, self.summed.then(sums) if self.summed else sums, [])

    def then(self, later: "ScoreRun") -> "ScoreRun":
        if later.summed is None:
            return self._replace(waiting=self.waiting + later.waiting)._settled_if_due()
        earlier = self._settled().summed
        return later._replace(summed=earlier.then(later.summed) if earlier else later.summed)

    def total(self) -> np.ndarray:
        sums: Any = self._settled().summed
        padding = WindowSums.of(np.zeros((*sums.head.shape[:2], self.lags)), self.lags)
        return padding.then(sums).then(padding).outer / (self.lags + 1)
