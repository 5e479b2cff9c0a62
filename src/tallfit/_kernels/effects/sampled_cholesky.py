"""An approximate Cholesky factor of a graph's Laplacian, after Kyng and Sachdeva (2016).

Eliminating a node would join all its neighbours. A random tree on them stands in for that clique,
equal to it in expectation, so the edges never grow in number. The sampling is that of Gao, Kyng
and Spielman (2023), with a fixed seed.
"""

from ..._jit import Codes, Floats, Ints, Var, kernel, loop, splat, vectorized
from .strips import STRIP_VARIANTS, STRIP_WIDTHS


@kernel
def thread_edges(ranks: Codes, ends: Codes, heads: Codes) -> None:
    """Put each edge on the list of whichever end is eliminated first.

    ranks  in      each node's turn
    ends   in/out  an edge's two nodes; they become the next on its list, and its later end's rank
    heads  in/out  by rank: its list's first edge; -1 at first

    Cost: two lookups for each edge.
    """
    for edge in range(ends.size // 2):
        a, b = ranks[ends[2 * edge]], ranks[ends[2 * edge + 1]]
        ends[2 * edge], ends[2 * edge + 1], heads[min(a, b)] = heads[min(a, b)], max(a, b), edge


@kernel
def _sort_by_weight(nodes: Codes, weights: Floats, count: int) -> None:
    """Shell's sort, which is an insertion sort for the few neighbours that most nodes have.

    nodes, weights  in/out

    Cost: about count^1.25 comparisons.
    """
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, count):
            node, weight, j = nodes[i], weights[i], i
            while j >= gap and weights[j - gap] > weight:
                nodes[j], weights[j] = nodes[j - gap], weights[j - gap]
                j -= gap
            nodes[j], weights[j] = node, weight
        gap //= 3


@kernel
def eliminate_nodes(
    heads: Codes,
    ends: Codes,
    weights: Floats,
    first: int,
    work: int,
    slots: Codes,
    freed: Codes,
    tails: Floats,
    bounds: Ints,
    neighbours: Codes,
    shares: Floats,
    inverse_pivots: Floats,
) -> int:
    """Eliminate nodes from `first` on, until about `work` entries are written. Returns the next.

    heads, ends, weights  in/out   from `thread_edges`
    slots                 scratch  by node; -1 at first, and again afterwards
    freed, tails          scratch  by node, and one more
    bounds                in/out   node v's column of the factor is entries bounds[v]..bounds[v + 1]
    neighbours, shares    out      with room for `work` more entries, and one for each node
    inverse_pivots        out      zero for the last node of each component

    Cost: for each node, sorting its neighbours.
    """
    limit, random = bounds[first] + work, first * 0x2545F4914F6CDD1D + 1
    for node in range(first, heads.size):
        if bounds[node] >= limit:
            return node
        near, own, count, edge = neighbours + bounds[node], shares + bounds[node], 0, heads[node]
        while edge >= 0:
            other = ends[2 * edge + 1]
            if slots[other] < 0:
                slots[other], near[count], own[count], freed[count] = count, other, 0.0, edge
                count += 1
            own[slots[other]] += weights[edge]
            edge = ends[2 * edge]
        _sort_by_weight(near, own, count)
        tails[count] = 0.0
        for i in range(count - 1, -1, -1):
            slots[near[i]], tails[i] = -1, tails[i + 1] + own[i]
        inverse = 1 / tails[0] if tails[0] > 0 else 0.0
        for i in range(count - 1):
            random = random * 6364136223846793005 + 1442695040888963407
            drawn, low, span = ((random >> 32) & 0xFFFFFFFF) * 2.0**-32, i + 1, count - i - 1
            while span > 1:
                low += span // 2 * (tails[low + span // 2] > drawn * tails[i + 1])
                span -= span // 2
            a, b, edge = min(near[i], near[low]), max(near[i], near[low]), freed[i]
            ends[2 * edge], ends[2 * edge + 1], heads[a] = heads[a], b, edge
            weights[edge] = own[i] * (tails[i + 1] * inverse)
        for i in range(count):
            own[i] *= inverse
        bounds[node + 1], inverse_pivots[node] = bounds[node] + count, inverse
    return heads.size


@vectorized(variants=STRIP_VARIANTS)
def solve_sampled(
    variant: int,
    ranks: Codes,
    bounds: Ints,
    neighbours: Codes,
    shares: Floats,
    inverse_pivots: Floats,
    r: Floats,
    x: Floats,
    out: Floats,
) -> None:
    """Solve with the factor. Nodes past the last of `ranks` have nothing on the right-hand side.

    ranks, bounds, neighbours, shares, inverse_pivots  in
    r                                                  in       a strip, with a row for each rank
    x                                                  scratch  with a row for each node
    out                                                out      as `r`

    Cost: four flops for each column and each entry of the factor.
    """
    width, nodes = STRIP_WIDTHS[variant], inverse_pivots.size
    with loop(0, nodes) as node:
        x.store(node * width, splat(0.0, width))
    with loop(0, ranks.size) as level:
        x.store(ranks[level] * width, r.load(level * width, width))
    with loop(0, nodes) as node:
        value = x.load(node * width, width)
        with loop(bounds[node], bounds[node + 1]) as entry:
            place = neighbours[entry] * width
            x.store(place, x.load(place, width) + value * shares[entry])
    with loop(0, nodes) as step:
        node = nodes - 1 - step
        total = Var(x.load(node * width, width) * inverse_pivots[node])
        with loop(bounds[node], bounds[node + 1]) as entry:
            total.value += x.load(neighbours[entry] * width, width) * shares[entry]
        x.store(node * width, total.value)
    with loop(0, ranks.size) as level:
        out.store(level * width, x.load(ranks[level] * width, width))
