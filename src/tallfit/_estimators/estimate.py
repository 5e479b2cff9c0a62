"""An Estimate: all that the statistics read, whichever estimator made it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._engine.data.state import State
from .._engine.linalg.basis import Basis


class Counts(NamedTuple):
    """What an Estimate rests on. Each is a number, or one for each member.

    rows      that were used, which bounds the rank
    copies    the observations that those rows stand for
    absorbed  degrees of freedom taken by effects that are not among the columns

    Under discounts there are two more:

    effective  the copies that the rows are worth, (Σd)² / Σd²
    discounts  Σd, in the units of the norms
    """

    rows: Any
    copies: Any
    absorbed: Any = 0
    effective: Any = None
    discounts: Any = None


class Estimate(ABC):
    """Of one fit, or of many. Leading axes are members, or else targets unless y was flat.

    All is in the user's units. Norms stand in for sums of squares, which could overflow.
    """

    __slots__ = ()

    @property
    @abstractmethod
    def counts(self) -> Counts: ...

    @property
    @abstractmethod
    def rank(self) -> np.ndarray: ...

    @property
    @abstractmethod
    def centred(self) -> np.ndarray:
        """1 where a constant lies in the span of the columns, else 0."""

    @property
    @abstractmethod
    def coef(self) -> np.ndarray:
        """NaN for aliased columns."""

    @property
    @abstractmethod
    def unit_stderr(self) -> np.ndarray:
        """The standard errors if sigma were 1; NaN for aliased columns."""

    @property
    @abstractmethod
    def sigma(self) -> np.ndarray: ...

    @property
    @abstractmethod
    def residual_norm(self) -> np.ndarray: ...

    @property
    @abstractmethod
    def explained_norm(self) -> np.ndarray: ...

    @property
    def meat(self) -> np.ndarray | None:
        """The covariance of the effects over sigma², unless it is the identity."""
        return None

    @property
    def undefined_axes(self) -> np.ndarray | None:
        """Unit vectors along which the `meat` has underflowed."""
        return None

    @property
    def absorbed_norm(self) -> Any:
        """What absorbed effects explain of the targets, about their means."""
        return 0.0

    @property
    @abstractmethod
    def rounding_norm(self) -> np.ndarray:
        """The largest residual norm that rounding could explain."""

    @property
    @abstractmethod
    def basis(self) -> Basis:
        """For tests and per-row results. The members of many fits keep none."""


#: Given a State, whether there is an intercept, and the threads that it may use. It must pickle.
Estimator = Callable[[State, bool, int | None], Estimate]
