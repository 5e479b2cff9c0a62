"""The values of the absorbed effects themselves."""

from dataclasses import dataclass

import numpy as np

from ..._engine.effects.absorption import Absorption
from ..._input.columns.levels import object_array
from ..._input.columns.loose_labels import level_order
from ..model import Model


@dataclass(frozen=True, eq=False)
class Effect:
    """One absorbed effect: its levels in order, and each one's value. Targets add a last axis."""

    keys: np.ndarray
    values: np.ndarray


def effect_values(model: Model) -> dict[str, Effect]:
    if not model.within:
        return {}
    schema = model.state.schema
    absorption = model.within.absorption_of(schema)
    values = np.column_stack([absorption.column(schema.p + j) for j in range(schema.m)])
    for j, coef in enumerate(np.nan_to_num(np.atleast_2d(model.estimate.coef)).T):
        values -= absorption.column(j)[:, None] * coef
    by_effect = [values[span] for span in absorption.numbers.spans]
    keys, orders = zip(*(_ordered(absorption, f) for f in range(len(by_effect))), strict=True)
    for effect in range(len(by_effect) - 1, 0, -1):
        _ground(absorption, by_effect, effect, orders[effect])
    return {
        name: Effect(labels, model.by_target(own[order]))
        for name, labels, own, order in zip(absorption.names, keys, by_effect, orders, strict=True)
    }


def _ordered(absorption: Absorption, effect: int) -> tuple[np.ndarray, np.ndarray]:
    """The labels of the levels that have rows, in order, and those levels' places."""
    keys = absorption.numbers.keys[effect]
    live = np.flatnonzero(absorption.weights[absorption.numbers.spans[effect]])
    labels = keys.values[live]
    labels = object_array(labels.tolist()) if labels.dtype.names else labels
    order = level_order(labels, keys.declared, absorption.names[effect])
    return labels[order], live[order]


def _ground(
    absorption: Absorption, values: list[np.ndarray], effect: int, order: np.ndarray
) -> None:
    """Move to an earlier effect the value of this one's first level in each of their components."""
    connections = absorption.connections
    earlier = max(range(effect), key=lambda other: connections.between(effect, other).number)
    labels = connections.between(effect, earlier).labels
    own, other = (labels.get(f, np.zeros(len(values[f]), int)) for f in (effect, earlier))
    components, firsts = np.unique(own[order], return_index=True)
    moves = np.zeros((max(own.max(), other.max()) + 1, values[effect].shape[1]))
    moves[components] = values[effect][order[firsts]]
    values[effect] -= moves[own]
    values[earlier] += moves[other]
