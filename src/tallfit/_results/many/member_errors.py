"""Robust standard errors for each group, by the conventions of a single Fit's."""

from typing import Any, NamedTuple, cast

import numpy as np

from ..._engine.data.labels import add_by_code
from ..._engine.passes.row_checks import targets_by_class
from ..._errors import NoRowsError
from ..._estimators.many.groups import Groups
from ..._input.columns.loose_labels import loose_labels, time_ranks
from ..._input.options import check_count
from .. import statistics
from ..fit import Fit
from ..inference.clusters import cluster_ways
from ..inference.meat import ClusterSums, combine_clusters
from ..inference.panel_hac import panel_ways, time_places
from ..inference.sandwich import check_arguments
from .member_scores import Scoring, sum_scores
from .members import Members


class Errors(NamedTuple):
    """On the leading axes of the Solutions. A member that cannot have such errors is NaN.

    spread  for each coefficient, its error over the classical one
    ways    the labels, as they were given; None once the rows are gone
    """

    spread: np.ndarray
    df: np.ndarray
    kind: str
    lags: int | None
    ways: dict[str, Any] | None

    def given_to(self, fit: Fit, members: Members, member: int) -> Fit:
        """One member's Fit, with these errors."""
        if self.ways is None or members.kept:
            raise NoRowsError(
                "A member's robust errors need its rows, and these fits hold only their sums. Take "
                "it from the fits before robust, and call member.on(its_rows).robust(...)."
            )
        rows = cast(Groups, members.require_rows().partition).rows_of(member)
        own = {name: _of_rows(way, name, rows) for name, way in self.ways.items()}
        times = own.pop("times", None)
        groups = tuple(own.values()) if len(own) > 1 else own.get("groups")
        return fit.robust(self.kind, groups=groups, lags=self.lags, times=times)


def _of_rows(way: Any, name: str, rows: np.ndarray) -> Any:
    if isinstance(way, str):
        return way
    labels = loose_labels(way, name)
    codes = labels.codes[rows]
    return np.ma.masked_array(time_ranks(labels)[codes] if name == "times" else codes, codes < 0)


class _Variances(NamedTuple):
    """Of one class. `terms`, members x targets x coefficients, add up to its variances."""

    terms: list[np.ndarray]
    df: np.ndarray


def _members_of(cells: ClusterSums) -> np.ndarray:
    return cells.keys[0].levels[cells.keys[0].codes].astype(np.int64)


def _by_member(members: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    totals = np.zeros((count, *values.shape[1:]))
    add_by_code(totals, members, np.ascontiguousarray(values))
    return totals


def _heteroskedastic(cells: ClusterSums, factor: np.ndarray, df: np.ndarray) -> _Variances:
    squares, alone = np.split(_by_member(_members_of(cells), cells.sums, len(df)), [-1], axis=1)
    return _Variances([np.where(alone > 1e-14, np.nan, squares * factor[:, None, None])], df)


def _clustered(finest: ClusterSums, small_sample: np.ndarray) -> _Variances:
    member, *ways = finest.keys
    coarser = [
        combine_clusters([ClusterSums([member, way], finest.sums)])
        for way in ways * (len(ways) > 1)
    ]
    terms, counts = [], []
    for cells in [*coarser, finest]:
        members = _members_of(cells)
        counts.append(np.bincount(members, minlength=len(small_sample)))
        factor = (
            small_sample
            * counts[-1]
            / (counts[-1] - 1)
            * (-1 if coarser and cells is finest else 1)
        )
        terms.append(_by_member(members, cells.sums**2, len(factor)) * factor[:, None, None])
    fewest = np.min(counts, axis=0)
    return _Variances(terms, np.where(fewest > 1, fewest - 1, np.nan))


def _autocorrelated(cells: ClusterSums, lags: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The Bartlett sums, and each member's number of distinct times."""
    members, times = _members_of(cells), time_places(cells.keys[1])
    span = int(times.max(initial=0)) + 1
    distinct, places = np.unique(members * span + times, return_inverse=True)
    counts = np.bincount(distinct // span, minlength=count)
    lags = min(lags, int(counts.max()))
    # The series lie end to end, too far apart to meet.
    units = cells.keys[2].codes.astype(np.int64) if len(cells.keys) > 2 else 0
    places = places + members * lags + units * (len(distinct) + (count + 1) * lags)
    order = np.argsort(places)
    places, scores = places[order], cells.sums[order]
    partners = scores / 2
    for lag in range(1, min(lags, len(places) - 1) + 1):
        shares = np.maximum(1 - (places[lag:] - places[:-lag]) / (lags + 1), 0.0)
        partners[lag:] += shares[:, None, None] * scores[:-lag]
    return _by_member(members[order], 2 * scores * partners, count), counts


def _variances(
    kind: str, lags: int, is_panel: bool, cells: ClusterSums, rows: np.ndarray, df: np.ndarray
) -> _Variances:
    small_sample = (rows - 1) / np.maximum(df, 1)
    if kind == "cluster":
        return _clustered(cells, small_sample)
    if kind != "HAC":
        return _heteroskedastic(
            cells, rows / np.maximum(df, 1) if kind == "HC1" else np.ones(len(df)), df
        )
    sums, times = _autocorrelated(cells, lags, len(df))
    if is_panel:
        sums, df = sums * (small_sample * times / (times - 1))[:, None, None], times - 1
    return _Variances([sums], np.where(times > max(lags, is_panel), df, np.nan))


@statistics.quietly
def robust_errors(members: Members, kind: Any, groups: Any, lags: Any, times: Any) -> Errors:
    members.require_groups("robust")
    check_arguments(False, kind, groups, lags, times)
    solutions, rows = members.solutions, members.require_rows().tally.rows
    lags = lags if lags is None else check_count(lags, "lags", 0)
    ways = cluster_ways(groups, rows) if kind == "cluster" else {}
    ways = ways if times is None else panel_ways(times, groups, rows)
    power = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}.get(kind)
    found = sum_scores(members, Scoring(power, kind == "HAC" and times is None), ways)

    shape, k = (len(solutions.values), len(solutions.classes)), len(members.names)
    nobs, df = (
        each.reshape(shape) for each in (solutions.counts.copies, statistics.df_resid(solutions))
    )
    # As in `meat_noise`: what the rounding of the residuals could add up to.
    relative = (16 * solutions.rounding_norm / solutions.residual_norm).reshape(shape) + 1e-13
    floor = np.fmin(relative * np.sqrt(nobs), 1e-3 / np.sqrt(k))
    spread, tests = np.empty((*shape, k)), np.empty(shape)
    for cells, places in zip(found, targets_by_class(solutions.classes), strict=True):
        own = _variances(kind, lags, times is not None, cells, nobs[:, places[0]], df[:, places[0]])
        terms = np.array(own.terms)[..., :k]
        variances = terms.sum(axis=0)
        is_rounding = (
            np.abs(variances) <= 2.0**-46 * np.abs(terms).sum(axis=0) + floor[:, places, None] ** 2
        )
        spread[:, places] = (
            np.sqrt(np.where(is_rounding, 0.0, variances)) + 0 * own.df[:, None, None]
        )
        tests[:, places] = own.df[:, None]
    if solutions.is_flat:
        spread, tests = spread[:, 0], tests[:, 0]
    return Errors(spread, tests, kind, lags, ways)
