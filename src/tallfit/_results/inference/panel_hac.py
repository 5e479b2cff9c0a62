"""HAC covariances for panels: Driscoll-Kraay, and Newey-West within each unit."""

from typing import Any

import numpy as np

from ..._engine.data.labels import Labels, number_values
from ..._errors import InputError
from ..._input.columns.loose_labels import time_ranks
from ..._input.label_arguments import label_columns
from .. import statistics
from ..model import Model
from .clusters import sums_by_label, whitened
from .covariance import Covariance
from .meat import ScoreRun
from .scores import meat_noise

#: Values of a padded series that are summed at once.
_RUN_VALUES = 1 << 18


def panel_ways(times: Any, groups: Any, rows: int) -> dict[str, Any]:
    given = {"times": times} | ({} if groups is None else {"groups": groups})
    ways = {name: label_columns(each, name, rows) for name, each in given.items()}
    for name, columns in ways.items():
        if len(columns) != 1:
            raise InputError(f"For HAC errors, {name} must be one column of labels.")
    return {name: column for name, (column,) in ways.items()}


def time_places(times: Labels) -> np.ndarray:
    """Each label's place among the distinct times that these labels have."""
    codes, first_rows = number_values(times.codes)
    return time_ranks(times._replace(levels=times.levels[times.codes[first_rows]]))[codes]


def _bartlett_sum(scores: np.ndarray, places: np.ndarray, lags: int) -> np.ndarray:
    """Of a series that has these scores at these rising places, and zeros elsewhere."""
    length, total = max(_RUN_VALUES // scores[..., 0].size, 2 * lags, 1), None
    for start in range(0, int(places[-1]) + 1, length):
        own = slice(*np.searchsorted(places, [start, start + length]))
        series = np.zeros((*scores.shape[:2], min(length, int(places[-1]) + 1 - start)))
        series[..., places[own] - start] = scores[..., own]
        run = ScoreRun.of(series, lags)
        total = total.then(run) if total else run
    assert total
    return total.total()


def panel_hac(model: Model, lags: int, times: Any, groups: Any) -> Covariance:
    (keys, sums), _ = sums_by_label(model, panel_ways(times, groups, model.tally.rows))
    places = time_places(keys[0])
    count = int(places.max()) + 1
    if lags >= count or count < 2:
        raise InputError(
            f"HAC errors need more distinct times than lags, and at least two. The used rows have "
            f"{count}, and lags is {lags}."
        )
    if groups is not None:  # the units' series end to end, too far apart to meet
        places += keys[1].codes.astype(np.int64) * (count + lags)
    order = np.argsort(places)
    gaps = np.diff(places[order], prepend=places[order[0]]).clip(max=lags + 1)
    meat = _bartlett_sum(whitened(model, sums[order]), np.cumsum(gaps), lags)
    estimate = model.estimate
    meat *= (
        count / (count - 1) * (estimate.counts.copies - 1) / max(statistics.df_resid(estimate), 1)
    )
    name = "Driscoll-Kraay" if groups is None else "Newey-West within groups"
    return Covariance(f"{name}, {lags} lags", count - 1, meat, meat_noise(model, [meat]))
