"""How the effects' levels are connected, and the rank of their dummies that follows."""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..._kernels.effects.components import find_components
from .cell_graph import CellGraph

#: As a share of the mean weight.
_LIGHT = 1e-3


class Components(NamedTuple):
    """Of the graph of two effects. If there are several, `labels` has each level's, by effect."""

    number: int
    labels: dict[int, np.ndarray]


class Connections(NamedTuple):
    """`levels` counts those that have rows, for each effect."""

    levels: list[int]
    pairs: dict[frozenset[int], Components]

    @classmethod
    def of(cls, graph: CellGraph, levels: list[int]) -> "Connections":
        pairs = {
            frozenset([graph.order[a], graph.order[b]]): _components(graph, levels, a, b)
            for a, b in combinations(range(len(levels)), 2)
        }
        return cls(levels, pairs)

    def hang_on_light_cells(self, graph: CellGraph) -> bool:
        """Whether some levels are joined only by cells that weigh next to nothing."""
        is_light = graph.weights < _LIGHT * graph.weights.sum() / max(len(graph.weights), 1)
        if not is_light.any():
            return False
        heavy = Connections.of(graph.without(is_light), self.levels)
        return any(heavy.pairs[pair].number > own.number for pair, own in self.pairs.items())

    def between(self, a: int, b: int) -> Components:
        return self.pairs[frozenset([a, b])]

    def split(self) -> tuple[dict[int, np.ndarray], ...]:
        return tuple(each.labels for each in self.pairs.values() if each.number > 1)

    def needed(self, effects: Iterable[int]) -> list[int]:
        """Largest first, without those that another refines."""
        kept: list[int] = []
        for effect in sorted(effects, key=lambda effect: -self.levels[effect]):
            if all(self.between(effect, other).number < self.levels[effect] for other in kept):
                kept.append(effect)
        return kept

    def rank(self, effects: Iterable[int]) -> int:
        """Of these effects' dummies: exact for one or two, and never too low."""
        needed = self.needed(effects)
        return sum(
            self.levels[effect]
            - max((self.between(effect, other).number for other in needed[:place]), default=0)
            for place, effect in enumerate(needed)
        )


def _components(graph: CellGraph, levels: list[int], a: int, b: int) -> Components:
    """a < b are places in the graph's order."""
    first, second = graph.order[a], graph.order[b]
    parents, width = np.arange(graph.other_levels, dtype=np.int32), graph.others.shape[1]
    apart = levels[second] + (levels[first] if a else 0)
    number = find_components(graph.starts, graph.others, width, a - 1, b - 1, apart, parents)
    if number == 1:
        return Components(1, {})
    if a:
        own = parents[graph.spans[a]]
    else:
        own = parents[graph.others[graph.starts[:-1].clip(max=len(graph.others) - 1), b - 1]]
    return Components(number, {first: own, second: parents[graph.spans[b]]})
