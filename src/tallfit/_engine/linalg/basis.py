"""The geometry of a fit: an orthonormal basis of its columns, in the user's terms.

A *form* is a matrix that a later pass applies to each row [1 X]. It acts on the row as the State
shifts and scales it, which keeps per-row results accurate beside a large offset. Callers may
multiply a form on the right, and need not know what is in it.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._lazy import lazy
from ..data.block import Block
from ..data.state import State
from .factorisation import Factorisation, Unshifted


class SpanTest(NamedTuple):
    """Tells the rows that break a relation among the fitted columns by more than rounding.

    form       gives each relation's break, as a multiple of what any row is allowed
    gains      p x relations: how much each value's size moves that
    precision  of the fitted columns
    """

    form: np.ndarray
    gains: np.ndarray
    precision: np.ndarray

    def outside(self, block: Block, breaks: np.ndarray, columns: Any) -> np.ndarray:
        """`breaks` is relations x rows, and `columns` are the fit's within the block's X."""
        outside = (np.abs(breaks) > 1).any(axis=0)
        if len(suspects := np.flatnonzero(outside)):
            # A row that is far out, or of a narrower dtype, brings more rounding of its own.
            values = block.values(suspects)[:, block.weighted :][:, columns]
            precision = np.maximum(block.column_precision()[columns], self.precision)
            allowed = 1 + np.abs(values) * precision @ self.gains
            outside[suspects] = (np.abs(breaks[:, suspects].T) > allowed).any(axis=1)
        return outside


class Basis:
    """It has `size` axes. Each kept coefficient adds one, in order, and the rest are not used."""

    def __init__(self, factorisation: Factorisation) -> None:
        self._factorisation, self._state = factorisation, factorisation.state
        self.size = self._state.k
        #: Coefficient i belongs to column i + first of the State.
        self._first = 0 if factorisation.intercept else 1
        self._roots = np.sqrt(factorisation.inverse_pivots)
        self._scale = self._state.column_scale[: self.size]
        #: For each coefficient, whether it is not aliased.
        self.kept = self._roots[self._first :] > 0

    def axes(self, coefficients: Any) -> np.ndarray:
        """The unit vectors that these kept coefficients add, as rows."""
        chosen = np.arange(self._first, self.size)[coefficients]
        return (chosen[:, None] == np.arange(self.size)).astype(float)

    @lazy
    def effects(self) -> np.ndarray:
        """size x m: each target's coordinates, Q'y."""
        state, kept = self._state, self._roots[:, None] > 0
        scaled = (
            np.where(kept, self._factorisation.upper[:, self.size :], 0.0) * self._roots[:, None]
        )
        return scaled / state.target_scale / state.root_weight_scale

    @lazy
    def triangle(self) -> np.ndarray:
        """size x p: R, the coordinates of X's columns. After an intercept, ignore row 0."""
        upper, state = np.triu(self._factorisation.upper[:, : self.size])[:, 1:], self._state
        scaled = np.where(self._roots[:, None] > 0, upper, 0.0) * self._roots[:, None]
        return scaled / self._scale[1:] / state.root_weight_scale

    @lazy
    def _residual_means(self) -> np.ndarray:
        """Of each column less its fit on the earlier ones."""
        if self._first:
            return self._factorisation.inverse_lower[:, 0] / self._state.weight
        return np.eye(1, self.size)[0]

    def _residual_coefficients(self, columns: Any = slice(None)) -> np.ndarray:
        """size x columns: what makes those residuals from the scaled [1 X]."""
        coefficients = self._factorisation.inverse_lower[columns].T
        coefficients[: self._first] = 0.0
        return coefficients

    def _form(self, slopes: np.ndarray, means: np.ndarray) -> np.ndarray:
        """The form with these slopes on the scaled X, and these values at its mean."""
        return np.vstack([means - self._state.mean[1 : self.size] @ slopes, slopes])

    @lazy
    def _inverse(self) -> np.ndarray:
        """R^-1 for the scaled columns: row j takes the scaled effects to coefficient j."""
        return np.ascontiguousarray(self._residual_coefficients() * self._roots)

    @lazy
    def constant(self) -> np.ndarray:
        """The direction of the constant's projection."""
        return self._residual_means * self._roots

    @lazy
    def _scaled_whitener(self) -> np.ndarray:
        return self._form(self._inverse[1:], self.constant)

    @lazy
    def whitener(self) -> np.ndarray:
        """The form that gives a row's coordinates."""
        scale = self._state.root_weight_scale
        return self._scaled_whitener if scale == 1 else self._scaled_whitener * scale

    @lazy
    def residual_form(self) -> np.ndarray:
        """What a later pass adds to the targets to leave their residuals."""
        state, factorisation, k = self._state, self._factorisation, self.size
        means = state.mean[k:]
        if self._first:
            residual_sums = factorisation.upper[0, k:] + factorisation.upper_remainder[0, k:]
            means = means - residual_sums / state.weight
        return -self._form(factorisation.slopes, means)

    @lazy
    def predictor(self) -> np.ndarray:
        """The form that gives the fitted values."""
        form = -self.residual_form
        form[0] += self._state.shift[self.size :]
        return form / self._state.target_scale

    @lazy
    def directions(self) -> np.ndarray:
        """For each coefficient, the unit vector along which the effects give it; NaN if aliased."""
        rows = np.where(self.kept[:, None], self._inverse[self._first :], np.nan)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def partial_residual_form(self, coefficient: int) -> np.ndarray:
        """Of one column on all the other kept ones: X (X'WX)^-1 e_j, which they cannot fit."""
        if not self.kept[coefficient]:
            return np.zeros((self.size, 1))
        j = coefficient + self._first
        length = np.linalg.norm(self._inverse[j]) * self._scale[j]
        return self._scaled_whitener @ self.directions[coefficient, :, None] / length

    def _scaled(self, combinations: np.ndarray) -> np.ndarray:
        scaled = np.zeros((len(combinations), self.size))
        scaled[:, self._first :] = combinations * self._scale[self._first :]
        return scaled

    def resolve(self, combinations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row a: a'β as a unit vector among the effects, and a length that may be zero."""
        scaled = self._scaled(combinations)
        scaled[:, 1:] -= scaled[:, :1] * self._state.shift[1 : self.size]
        peaks = np.abs(scaled).max(axis=1, keepdims=True)
        directions = scaled / np.where(peaks > 0, peaks, 1.0) @ self._scaled_whitener
        norms = np.linalg.norm(directions, axis=1, keepdims=True)
        lengths = norms * peaks * self._state.root_weight_scale
        return directions / np.where(norms > 0, norms, 1.0), lengths

    # The aliased columns

    @lazy
    def _aliased(self) -> np.ndarray:
        return np.flatnonzero(~self.kept) + self._first

    @lazy
    def _norms(self) -> np.ndarray:
        return self._factorisation.norms[: self.size]

    def breaks_relations(self, combinations: np.ndarray) -> np.ndarray:
        """rows x aliased: where a'β would change if that column had a coefficient."""
        scaled, null = self._scaled(combinations), self._residual_coefficients(self._aliased)
        sizes = np.abs(scaled / np.where(self._norms > 0, self._norms, 1.0)).max(axis=1)
        allowed = np.abs(scaled) @ np.abs(null) + np.outer(sizes, self._norms[self._aliased])
        return np.abs(scaled @ null) > 1e-9 * allowed

    def relations(self) -> tuple[np.ndarray, np.ndarray]:
        """coefficients x aliased: each aliased column's fit on the kept ones.

        Also, for each coefficient, whether any of its shares is more than rounding.
        """
        null = -self._residual_coefficients(self._aliased)
        null[self._aliased] = 0.0
        shares = np.abs(null) * self._norms[:, None]
        noise = self._state.precision[: self.size] @ shares
        is_involved = (shares * self.size > noise).any(axis=1)
        in_users_units = null * self._scale[:, None] / self._scale[self._aliased]
        return in_users_units[self._first :], is_involved[self._first :]

    def span_test(self, given: State) -> SpanTest:
        """`given` is the State of the columns before anything was taken out of them."""
        aliased = self._aliased
        allowances = self._factorisation.allowances()[aliased]
        slopes = self._residual_coefficients(aliased)[1:] / allowances
        form = self._form(slopes, self._residual_means[aliased] / allowances)
        gains = 2 * np.abs(slopes) * self._scale[1:, None]
        return SpanTest(np.ascontiguousarray(form), gains, given.precision[1 : self.size].copy())

    # How well the fit is determined

    @lazy
    def _shifted_norms(self) -> np.ndarray:
        return self._state.shifted_norms()

    @lazy
    def tolerance(self) -> float:
        """How far rounding can move a leverage."""
        sizes = self._shifted_norms[: self.size, None] * self._scaled_whitener
        return 2.0**-48 * float(np.linalg.norm(sizes))

    def residual_rounding(self) -> np.ndarray:
        """For each target, a bound on the norm of the errors in a later pass's residuals."""
        state, norms = self._state, self._shifted_norms
        sizes = norms[self.size :] + norms[: self.size] @ np.abs(self.residual_form)
        return 2.0**-46 * sizes / state.target_scale / state.root_weight_scale

    def makes_constant(self) -> np.ndarray:
        """For each of X's columns, whether the columns need it to span a constant."""
        if not self._first:
            return np.zeros(self.size - 1, bool)
        return np.abs(self._factorisation.fit_of_ones * self._norms)[1:] > 1e-9 * self._norms[0]

    def variance_inflation(self, centred: Any) -> np.ndarray:
        """1 / (1 - R²) of each of X's columns, regressed on the others; NaN if aliased."""
        spreads = np.where(centred, self._state.scaled_spreads()[1 : self.size], self._norms[1:])
        inflation = (np.linalg.norm(self._inverse[1:], axis=1) * spreads) ** 2
        return np.where(self._roots[1:] > 0, inflation, np.nan)

    def joint_inflation(self, columns: list[int], centred: bool) -> float:
        """How much the other columns swell the squared volume of these kept ones' joint errors."""
        spanned = self.triangle[:, columns] * self._state.root_weight_scale
        spanned *= self._scale[1:][columns]
        if centred:
            constant = self.constant / np.linalg.norm(self.constant)
            spanned -= np.outer(constant, constant @ spanned)
        sides = [
            np.diagonal(np.linalg.qr(each, "r")) for each in (spanned, self._inverse[1:][columns].T)
        ]
        return float(np.prod(np.multiply(*sides)) ** 2)

    def condition_number(self) -> float:
        """Of the kept columns, each at unit norm."""
        kept = np.flatnonzero(self._roots)
        if not kept.size:
            return float("nan")
        norms, square = self._norms[kept], np.ix_(kept, kept)
        # The largest singular values of X and of its pseudoinverse: each is well conditioned.
        gram = Unshifted(self._state).scaled_gram()[square] / norms / norms[:, None]
        inverse = self._inverse[square] * norms[:, None]
        largest = [np.linalg.eigvalsh(each)[-1] for each in (gram, inverse @ inverse.T)]
        return float(np.sqrt(largest[0] * largest[1]))
