"""Transforms that must learn from the whole of a column before they can act on one row."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from ...._engine.data.block import Block
from ...._engine.data.column_groups import Deferred, read_rows
from ...._engine.data.schema import Schema
from ...._engine.data.state import State
from ...._engine.linalg.basis import Basis
from ...._engine.linalg.factorisation import Factorisation
from ...._errors import FormulaError
from ...columns.numeric_columns import vector_columns
from ...columns.tables import Table
from ..library import SPLINES, spline_basis, spline_knots
from .learning_rows import LearningRows
from .operands import Reader


class TransformInput(NamedTuple):
    """A transform's argument on the fitted rows. It learns from the values that are finite."""

    text: str
    reader: Callable[[Table], Reader]
    columns: list[str]
    rows: LearningRows

    def _no_values(self) -> FormulaError:
        return FormulaError(f"{self.text} has no values to learn from: they are all missing.")

    def values(self) -> tuple[np.ndarray, np.ndarray | None]:
        """And the copies of each, if there are counts."""
        table = self.rows.batches.whole(self.text)
        values = np.asarray(self.reader(table)(0, table.rows).astype(float))
        kept, copies = np.isfinite(values), self.rows.copies(table)
        kept = kept if copies is None else kept & (copies > 0)
        if not kept.any():
            raise self._no_values()
        return values[kept], copies if copies is None else copies[kept]

    def state(self, function: Callable[[np.ndarray], np.ndarray], width: int) -> State:
        """The State of the `width` columns that `function` makes from the values."""
        remedy = "give it its numbers, as in I((x - 5) / 2) or poly(x, 3, raw=True)"
        self.rows.batches.require_scan(f"what {self.text} learns", remedy)
        state = self.rows.state(
            self.columns, partial(_block, self.text, self.reader, function, width)
        )
        if state is None or not state.nobs:
            raise self._no_values()
        return state


def _block(
    text: str,
    reader: Callable[[Table], Reader],
    function: Callable[[np.ndarray], np.ndarray],
    width: int,
    table: Table,
) -> Block:
    read = reader(table)

    def make(start: int, stop: int) -> list[np.ndarray]:
        group = vector_columns(read(start, stop), text).column_groups[0]
        values = read_rows(group, 0, stop - start)[0].astype(float, copy=False)
        infinite = np.isinf(values)
        return [function(np.where(infinite, np.nan, values) if infinite.any() else values)]

    schema = Schema(width, 0, (text,) * width)
    return Block.of((Deferred(width, make, 32 * width),), schema, False, table.rows)


class Transform(ABC):
    @property
    def spans_constant(self) -> bool:
        """Whether its columns add up to one."""
        return False

    @abstractmethod
    def learnt(self, rows: TransformInput) -> Self: ...

    @abstractmethod
    def __call__(self, values: np.ndarray) -> Any:
        """A column, or a dict of them. NaN and infinity stay what they are."""

    def trusted_range(self) -> tuple[float, float] | None:
        """The values past which it extrapolates wildly, if there are any."""
        return None


@dataclass(frozen=True, eq=False)
class Scale(Transform):
    """`scale`, `center` and `standardize`. Learning replaces each True by a number."""

    center: Any = True
    scale: Any = True
    ddof: float = 1

    def learnt(self, rows: TransformInput) -> Self:
        if self.center is not True and self.scale is not True:
            return replace(self, center=self.center or 0.0, scale=self.scale or 1.0)
        state = rows.state(np.asarray, 1)
        (mean,), (spread,) = state.means(), state.spreads()
        origin = mean if self.center is True else self.center or 0.0
        if self.scale is not True:
            return replace(self, center=origin, scale=self.scale or 1.0)
        size = np.hypot(spread, (mean - origin) * np.sqrt(state.copies))
        if not (size > 0 and state.copies > self.ddof):
            raise FormulaError(f"In {rows.text}, a constant cannot be scaled. Leave that term out.")
        return replace(self, center=origin, scale=size / np.sqrt(state.copies - self.ddof))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.center) / self.scale


def _center() -> Scale:
    return Scale(scale=False)


def _standardize(center: Any = True, rescale: Any = True, ddof: float = 0) -> Scale:
    return Scale(center, rescale, ddof)


def _keeping_gaps(values: np.ndarray, columns: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """Arithmetic would make NaN of infinity, and the row would be dropped where it is refused."""
    finite = np.isfinite(values)
    if finite.all():
        return columns
    return {key: np.where(finite, column, values) for key, column in columns.items()}


def _powers(degree: int, standardise: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
    return np.cumprod(np.broadcast_to(standardise(values), (degree, len(values))), axis=0).T


@dataclass(frozen=True, eq=False)
class Poly(Transform):
    """R's `poly`: the powers of x, made orthonormal over its values unless `raw`.

    Learning sets the last two fields.
    """

    degree: int = 1
    raw: bool = False
    standardise: Callable[..., np.ndarray] = field(default=np.asarray, kw_only=True)
    orthonormalise: Callable[..., np.ndarray] = field(default=np.asarray, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.degree, int) or not 1 <= self.degree <= 25:
            raise FormulaError(
                f"The degree of poly must be a whole number from 1 to 25, not {self.degree!r}."
            )

    def learnt(self, rows: TransformInput) -> Self:
        if self.raw:
            return self
        standardise = Scale().learnt(rows)
        state = rows.state(partial(_powers, self.degree, standardise), self.degree)
        basis = Basis(Factorisation(state, True))
        if not basis.kept.all():
            raise FormulaError(
                f"poly of degree {self.degree} needs more distinct values than that. "
                "Lower the degree."
            )
        orthonormalise = partial(state.apply_form, basis.whitener[:, 1:])
        return replace(self, standardise=standardise, orthonormalise=orthonormalise)

    def __call__(self, values: np.ndarray) -> dict[int, np.ndarray]:
        powers = _powers(self.degree, self.standardise, values)
        columns = dict(enumerate(self.orthonormalise(powers).T, 0 if self.raw else 1))
        return _keeping_gaps(values, columns)


@dataclass(frozen=True, eq=False)
class Spline(Transform):
    """A spline basis, whose knots are quantiles of the whole column."""

    name: str
    options: dict[str, Any]
    knots: dict[str, Any] = field(default_factory=dict)

    @property
    def spans_constant(self) -> bool:
        if self.options.get("extrapolation") == "zero":
            return False
        if self.name == "bs":
            return bool(self.options.get("include_intercept"))
        return self.options.get("constraints") is None

    @property
    def _all_options(self) -> dict[str, Any]:
        return {"extrapolation": "extend"} | self.options

    def learnt(self, rows: TransformInput) -> Self:
        return replace(self, knots=spline_knots(self.name, self._all_options, *rows.values()))

    def trusted_range(self) -> tuple[float, float] | None:
        if self.name != "bs" or "extrapolation" in self.options:
            return None
        return self.knots["lower_bound"], self.knots["upper_bound"]

    def __call__(self, values: np.ndarray) -> dict[int, np.ndarray]:
        filler = self.knots["lower_bound"]  # also appended, as an empty piece would fail
        filled = np.append(np.where(np.isfinite(values), values, filler), filler)
        basis = spline_basis(self.name, filled, self._all_options, self.knots)
        return _keeping_gaps(values, {key: column[:-1] for key, column in basis.items()})


def _spline(name: str, *arguments: Any, **options: Any) -> Spline:
    ends = ["lower_bound", "upper_bound"]
    rest = ["degree", "include_intercept", *ends] if name == "bs" else [*ends, "constraints"]
    keywords = ["df", "knots", *rest][: len(arguments)]
    return Spline(name, dict(zip(keywords, arguments, strict=True)) | options)


#: What each name in a formula makes of its options.
TRANSFORMS: dict[str, Callable[..., Transform]] = {
    "center": _center,
    "scale": Scale,
    "standardize": _standardize,
    "poly": Poly,
    **{name: partial(_spline, name) for name in SPLINES},
}
