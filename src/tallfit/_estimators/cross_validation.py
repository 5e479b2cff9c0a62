"""The held-out errors of ridge regression, from a State for each fold."""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from .._engine.data.state import State
from .._engine.linalg.factorisation import Unshifted
from .misfit import Misfit
from .ridge import ridge_path

#: An eigendecomposition costs about as much as this many factorisations.
_SPECTRAL_ALPHAS = 8
#: What it may lose of the Gram matrix's norm; and the share of a held-out error that may follow.
_SPECTRAL_ROUNDING, _TOLERANCE = 2.0**-50, 1e-10


def _complements(folds: Sequence[State], outside: list[State]) -> Iterator[State]:
    """For each fold, the sum of all the others. Nothing is subtracted, and few are held at once."""
    if len(folds) == 1:
        yield from outside
        return
    halves = folds[: len(folds) // 2], folds[len(folds) // 2 :]
    for own, other in (halves, halves[::-1]):
        yield from _complements(own, [reduce(operator.add, [*outside, *other])])


def _spectral_slopes(
    state: State, intercept: bool, alphas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """In float64: alphas x p x targets; and alphas x targets, bounds on their errors' norms."""
    p, state = state.schema.p, state.near_mean()
    gram = state.centred_gram() if intercept else Unshifted(state).products()[0][1:, 1:]
    sizes = (state.spreads() if intercept else state.norms())[p:]
    is_in_range = np.isfinite(gram).all() and np.trace(gram) > 1e-200
    values, vectors = np.linalg.eigh(gram[:, :p] if is_in_range else np.zeros((p, p)))
    shifted = values.clip(0.0) + alphas[:, None]
    scaled = (vectors.T @ gram[:, p:])[:, None] / shifted.T[..., None]
    slopes = np.tensordot(vectors, scaled, 1).swapaxes(0, 1)
    moved = values[-1] * np.linalg.norm(slopes, axis=1) + np.sqrt(values[-1]) * sizes
    return slopes, _SPECTRAL_ROUNDING * moved / shifted[:, :1] if is_in_range else moved + np.inf


def _held_out_norms(
    fold: State, rest: State, intercept: bool, alphas: np.ndarray, threads: int | None
) -> np.ndarray:
    misfit, through, p = Misfit(fold, threads), rest if intercept else None, fold.schema.p
    norms, is_known = np.empty((len(alphas), fold.schema.m)), np.zeros(len(alphas), bool)
    if p and len(alphas) >= _SPECTRAL_ALPHAS:
        slopes, errors = _spectral_slopes(rest, intercept, alphas)
        reach = np.hypot.reduce(fold.norms(rest.means() if intercept else 0.0)[:p])
        norms = misfit.norms(slopes, through)
        is_known = (errors * reach < _TOLERANCE * norms).all(axis=1) & (alphas > 0)
    if not is_known.all():
        coef = ridge_path(rest, intercept, alphas[~is_known].tolist(), threads).coef
        norms[~is_known] = misfit.norms(coef[:, int(intercept) :], through)
    return norms


@np.errstate(all="ignore")
def held_out_norms(
    folds: Sequence[State], intercept: bool, alphas: np.ndarray, threads: int | None
) -> np.ndarray:
    """alphas x targets: the norm of all the rows' errors, each from the fit without its fold."""
    pairs = zip(folds, _complements(folds, []), strict=True)
    return reduce(np.hypot, (_held_out_norms(*pair, intercept, alphas, threads) for pair in pairs))
