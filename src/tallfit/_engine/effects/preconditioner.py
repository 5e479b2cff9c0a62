"""A preconditioner for an effect whose levels are poorly connected."""

from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np

from ..._kernels import tuning
from ..._kernels.effects.laplacian import index_links, join_levels, list_links
from ..._kernels.effects.sampled_cholesky import eliminate_nodes, solve_sampled, thread_edges
from ..passes.threads import run_each, this_thread
from .cell_graph import CellGraph


def _edges(graph: CellGraph, place: int, threads: int | None) -> tuple[int, np.ndarray, np.ndarray]:
    """(nodes, ends, weights). A link too wide for its clique stays a node, after the levels."""
    span, cells = graph.spans[place], len(graph.others)
    count, bounds = span.stop - span.start, np.empty(len(graph.starts), np.int64)
    levels, amounts = np.empty(cells, np.int32), np.empty(cells)
    own = graph.others.reshape(-1)[place - 1 :], graph.others.shape[1], graph.weights, span.start
    bounds = bounds[
        : list_links(graph.starts, *own, np.full(count, -1), bounds, levels, amounts) + 1
    ]
    links, widths = (bounds, levels, amounts), np.diff(bounds)
    is_wide = widths > tuning.WIDEST_CLIQUE
    entries = int(widths[~is_wide].sum())
    places = np.zeros(count + 2, np.int64)
    index = places, np.empty(entries, np.int32), np.empty(entries)
    index_links(*links, tuning.WIDEST_CLIQUE, *index)

    def join(part: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        most = int(places[part[1]] - places[part[0]]) * int(widths[~is_wide].max(initial=1) - 1)
        ends, weights = np.empty((most, 2), np.int32), np.empty(most)
        scratch = np.zeros(count), np.empty(count + 1, np.int32)
        found = join_levels(*links, *index, *part, *scratch, ends, weights)
        return ends[:found], weights[:found]

    cuts = np.searchsorted(places[:-1], np.arange(0, entries, tuning.LINK_PART)).tolist()
    parts = run_each(join, [*zip(cuts, [*cuts[1:], count], strict=True)], threads) if cuts else []
    in_wide = np.flatnonzero(np.repeat(is_wide, widths)) if is_wide.any() else np.zeros(0, int)
    hubs = np.repeat(np.arange(is_wide.sum(), dtype=np.int32) + count, widths[is_wide])
    parts.append((np.column_stack([levels[in_wide], hubs]), amounts[in_wide]))
    ends, weights = map(np.concatenate, zip(*parts, strict=True))
    return count + int(is_wide.sum()), ends, weights


class SampledFactor(NamedTuple):
    """The approximate Cholesky factor of one effect's block of the system."""

    ranks: np.ndarray
    bounds: np.ndarray
    neighbours: np.ndarray
    shares: np.ndarray
    inverse_pivots: np.ndarray

    @classmethod
    def of(cls, graph: CellGraph, place: int, threads: int | None) -> "SampledFactor":
        """`place` is the effect's, in the graph's order."""
        nodes, ends, weights = _edges(graph, place, threads)
        # Few neighbours first; ties at random, or a path would be eliminated end to end.
        degrees = np.bincount(ends.reshape(-1), minlength=nodes)
        order = np.argsort(degrees * nodes + np.random.default_rng(0).permutation(nodes))
        ranks, heads = np.empty(nodes, np.int32), np.full(nodes, -1, np.int32)
        ranks[order] = np.arange(nodes)
        thread_edges(ranks, ends, heads)
        scratch = np.full(nodes, -1, np.int32), np.empty(nodes + 1, np.int32), np.empty(nodes + 1)
        bounds, inverse_pivots = np.zeros(nodes + 1, np.int64), np.empty(nodes)
        neighbours, shares, node = np.empty(0, np.int32), np.empty(0), 0
        work = min(tuning.FACTOR_STEP, len(weights) + 1)
        while node < nodes:
            if this_thread.cancelled[0]:
                raise CancelledError
            if (needed := int(bounds[node]) + work + nodes) > len(shares):
                room = max(2 * needed, 4 * len(weights))
                neighbours, shares = _lengthened(neighbours, room), _lengthened(shares, room)
            factor = bounds, neighbours, shares, inverse_pivots
            node = eliminate_nodes(heads, ends, weights, node, work, *scratch, *factor)
        span = graph.spans[place]
        return cls(ranks[: span.stop - span.start], bounds, neighbours, shares, inverse_pivots)

    def solve(self, variant: int, r: np.ndarray, scratch: np.ndarray, out: np.ndarray) -> None:
        solve_sampled(variant, *self, r, scratch, out)


def _lengthened(array: np.ndarray, length: int) -> np.ndarray:
    longer = np.empty(length, array.dtype)
    longer[: len(array)] = array
    return longer
