"""Transforms that must learn from the whole of a column before they can act on one row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._engine.factor import Factor
from ..._engine.state import State
from ..._errors import FormulaError


class BatchTransform:
    """`learn` gets a function that returns the State of some columns made from the argument."""

    def learn(self, summarise: "Callable[[Callable[[np.ndarray], np.ndarray]], State]") -> None:
        raise NotImplementedError

    def __call__(self, values: Any) -> Any:
        raise NotImplementedError


def _as_is(values: np.ndarray) -> np.ndarray:
    return values


class Scale(BatchTransform):
    """`scale`, `center` and `standardize`. Missing values are left out, as in R."""

    def __init__(self, center: Any = True, scale: Any = True, ddof: float = 1) -> None:
        self.center, self.scale, self.ddof = center, scale, ddof

    def learn(self, summarise: Callable[..., State]) -> None:
        state = summarise(_as_is)
        unit = state.scale[1]
        mean = (state.shift[1] + state.mean[1]) / unit
        spread = np.sqrt(state.centred_products()[1][1]) / unit
        self.origin = (
            (mean if self.center else 0.0) if isinstance(self.center, bool) else self.center
        )
        self.unit = self.scale or 1.0
        if self.scale is True:
            size = np.hypot(spread, (mean - self.origin) * np.sqrt(state.nobs))
            if not (size > 0 and state.nobs > self.ddof):
                raise FormulaError("A constant cannot be scaled. Leave that term out.")
            self.unit = size / np.sqrt(state.nobs - self.ddof)

    def __call__(self, values: Any) -> Any:
        return (values - self.origin) / self.unit


def _center() -> Scale:
    return Scale(scale=False)


def _standardize(center: Any = True, rescale: Any = True, ddof: float = 0) -> Scale:
    return Scale(center, rescale, ddof)


class Poly(BatchTransform):
    """R's `poly`: the powers of x, made orthonormal over its values unless `raw`."""

    def __init__(self, degree: int = 1, raw: bool = False) -> None:
        if not isinstance(degree, int) or not 1 <= degree <= 25:
            raise FormulaError(
                f"The degree of poly must be a whole number from 1 to 25, not {degree!r}."
            )
        self.degree, self.raw = degree, raw

    def _powers(self, values: Any) -> np.ndarray:
        base = np.asarray(values if self.raw else self.standardise(values), float)
        return np.cumprod(np.broadcast_to(base, (self.degree, len(base))), axis=0).T

    def learn(self, summarise: Callable[..., State]) -> None:
        if self.raw:
            return
        self.standardise = Scale()
        self.standardise.learn(summarise)
        state = summarise(self._powers)
        factor = Factor(state, True)
        if not factor.kept.all():
            raise FormulaError(
                f"poly of degree {self.degree} needs more distinct values than that. "
                "Lower the degree."
            )
        self.scale = state.scale[1:]
        self.shift = state.shift[1:]
        self.whitener = factor.whitener[:, 1:]

    def __call__(self, values: Any) -> Any:
        powers = self._powers(values)
        if self.raw:
            return dict(enumerate(powers.T))
        shifted = powers * self.scale - self.shift
        # Not by BLAS, whose rounding depends on where a row falls in the piece.
        return {
            d + 1: sum(shifted[:, j] * self.whitener[j + 1, d] for j in range(d + 1))
            + self.whitener[0, d]
            for d in range(self.degree)
        }


#: What each name in a formula makes of its options. These can learn in batches.
MERGEABLE: dict[str, Callable[..., BatchTransform]] = {
    "center": _center,
    "scale": Scale,
    "standardize": _standardize,
    "poly": Poly,
}
SPLINES = ("bs", "cr", "cs", "cc")


class Spline:
    """One of formulaic's splines, whose knots are quantiles of the whole column."""

    def __init__(self, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.name, self.arguments, self.options = name, arguments, options
        self.state: dict[str, Any] = {}

    def _basis(self, values: np.ndarray) -> Any:
        from formulaic.transforms import TRANSFORMS

        return TRANSFORMS[self.name](values, *self.arguments, **self.options, _state=self.state)

    def learn(self, values: np.ndarray) -> None:
        present = values[~np.isnan(values)]
        self._basis(present)
        self.filler = present[0]

    def __call__(self, values: Any) -> Any:
        missing = np.isnan(values)
        basis = self._basis(np.append(np.where(missing, self.filler, values), self.filler))
        return {key: np.where(missing, np.nan, column[:-1]) for key, column in basis.items()}
