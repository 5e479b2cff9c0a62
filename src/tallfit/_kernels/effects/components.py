"""The connected components of the graph that grouped cells make of two effects' levels."""

from typing import Any

from ..._jit import Codes, Ints, Var, inline, kernel, loop_while, maximum, minimum, select


def _root(parents: Codes, level: Any) -> Any:
    node = Var(level)
    with loop_while(lambda: parents[node.value] != node.value):
        above = parents[parents[node.value]]
        parents[node.value] = above
        node.value = above
    return node.value


@inline
def _join(parents: Codes, a: int, b: int) -> int:
    """Returns 1 if they were apart. A root is the least level of its component."""
    first, second = _root(parents, a), _root(parents, b)
    parents[maximum(first, second)] = minimum(first, second)
    return select(first != second, 1, 0)


@kernel
def find_components(
    starts: Ints, others: Codes, width: int, a: int, b: int, apart: int, parents: Codes
) -> int:
    """Join the levels of the other effects a and b; or, if a is -1, those of b through the groups.

    starts, others  in      with `width` codes for each cell
    apart           in      how many levels of those effects occur
    parents         in/out  each level itself at first; then its component, if there are several

    Returns how many components there are. Cost: two lookups for each cell, until there is one.
    """
    for group in range(starts.size - 1):
        for c in range(starts[group] + (a < 0), starts[group + 1]):
            one = others[(c - 1) * width + b] if a < 0 else others[c * width + a]
            other = others[c * width + b]
            if parents[one] != parents[other]:
                apart -= _join(parents, one, other)
        if apart == 1:
            return 1
    for level in range(parents.size):
        parents[level] = parents[parents[level]]
    return apart
