"""The numbers behind the plot of coefficients."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._errors import FormulaError, InputError, InputTypeError
from ..._input.columns.levels import joint_order, level_list
from ..._input.design import INTERCEPT, Indicators
from ..fit import Fit, parts_of
from ..many.fits import Fits, naming_of


class Estimates(NamedTuple):
    """Some fits' coefficients, each at one of the `places`.

    along       what the places are the levels or keys of; None if they are columns' names
    series      by each fit's label, places x 3: the estimate and its limits, or NaN
    references  the places that are zero by definition
    """

    along: str | None
    places: Sequence[Any]
    series: dict[str, np.ndarray]
    references: Sequence[int] = ()


def _labelled(fits: Any) -> dict[str, Fit]:
    """One for each target."""
    if not isinstance(fits, Mapping):
        listed = list(fits) if isinstance(fits, Iterable) else [fits]
        fits = {f"({j + 1})" * (len(listed) > 1): each for j, each in enumerate(listed)}
    if not fits or not all(isinstance(each, Fit) for each in fits.values()):
        raise InputTypeError("fits must be a Fit, a list or dict of them, or one Fits.")
    return {
        f"{label} {target if len(fit.targets) > 1 else ''}".strip(): fit.target(target)
        for label, fit in fits.items()
        for target in fit.targets
    }


def _chosen(fits: list[Fit], columns: list[Any] | None) -> list[str]:
    """A column or term need be in only one of the fits."""
    if columns is None:
        names = [name for fit in fits for own in fit.terms.values() for name in own]
        return list(dict.fromkeys(names)) or [INTERCEPT]
    namings, names = [parts_of(fit)[0].naming for fit in fits], []
    for column in columns:
        having = [each for each in namings if isinstance(column, str) and each.find(column)]
        names += [each.names[j] for each in having or namings[:1] for j in each.positions(column)]
    return list(dict.fromkeys(names))


def _rows(fit: Fit, names: Sequence[str | None], level: float) -> np.ndarray:
    table = dict(zip(fit.names, np.column_stack([fit.coef, fit.conf_int(level)]), strict=True))
    return np.array([table.get(name or "", np.full(3, np.nan)) for name in names])


def _indicators(fit: Fit, names: set[str]) -> Indicators | None:
    """If the fit's columns among these are all of one i()."""
    terms = [term for term, own in fit.terms.items() if not names.isdisjoint(own)]
    is_one = len(terms) == 1 and INTERCEPT not in names
    return parts_of(fit)[0].design.along_levels(terms[0]) if is_one else None


def _without_far_references(places: list[Any], found: list[Indicators]) -> list[Any]:
    """Such as -1000 for the units that are never treated, which would squeeze the others."""
    pairs = (pair for own in found for pair in zip(own.levels, own.columns, strict=True))
    estimated = {level for level, column in pairs if column}
    if not all(isinstance(each, numbers.Real) for each in places):
        return places
    low, high = min(estimated), max(estimated)
    reach = max(high - low, 2) / 2
    return [each for each in places if low - reach <= each <= high + reach]


def _along_levels(
    fits: dict[str, Fit], found: list[Indicators], names: set[str], level: float
) -> Estimates:
    try:
        places = joint_order([each.levels for each in found], found[0].name)
    except FormulaError:  # their orders disagree
        places = list(dict.fromkeys(each for own in found for each in own.levels))
    places = _without_far_references(places, found)
    series, references = {}, set()
    for (label, fit), own in zip(fits.items(), found, strict=True):
        columns = dict(zip(own.levels, own.columns, strict=True))
        shown = [name if name in names else None for name in map(columns.get, places)]
        series[label] = _rows(fit, shown, level)
        references |= {j for j, each in enumerate(places) if columns.get(each, "") is None}
    return Estimates(found[0].name, places, series, sorted(references))


def _along_keys(fits: Fits, columns: list[Any] | None, level: float) -> Estimates:
    names, naming = fits.names, naming_of(fits)
    chosen = [name for name in names if name != INTERCEPT] or names if columns is None else columns
    table = np.concatenate([fits.coef[:, :, None], fits.conf_int(level)], axis=2)
    table = table.reshape(len(fits), len(names), 3, -1)
    targets = fits.targets if table.shape[-1] > 1 else [""]
    series = {
        f"{names[j]} {target}".strip(): table[:, j, :, t]
        for each in chosen
        for j in naming.positions(each)
        for t, target in enumerate(targets)
    }
    return Estimates("key", level_list(fits.keys), series)


def estimates(fits: Any, columns: Any, level: float) -> Estimates:
    if columns is not None:
        columns = [columns] if isinstance(columns, str) or not np.iterable(columns) else [*columns]
        if not columns:
            raise InputError("columns is empty. Name some columns or terms, or leave it out.")
    if isinstance(fits, Fits):
        return _along_keys(fits, columns, level)
    labelled = _labelled(fits)
    names = _chosen([*labelled.values()], columns)
    found = [own for fit in labelled.values() if (own := _indicators(fit, set(names)))]
    if len(found) == len(labelled) and len({each.name for each in found}) == 1:
        return _along_levels(labelled, found, set(names), level)
    return Estimates(
        None, names, {label: _rows(fit, names, level) for label, fit in labelled.items()}
    )
