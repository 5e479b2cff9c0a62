"""Entry points that need no y."""

from typing import Any

import numpy as np

from .._engine.data.block import Block
from .._engine.linalg.basis import Basis
from .._engine.linalg.factorisation import Factorisation
from .._engine.linalg.qr import householder_qr
from .._engine.passes.source import BlockSource
from .._errors import InputError, InputTypeError
from .._estimators.ols import least_squares
from .._input.columns.kinds import is_dask
from .._input.design import Design
from .._input.options import check_choice, check_options
from .._input.sources.arguments import NO_TARGET, make_block
from .._input.sources.dispatch import data_sources
from .._results.checks import require_rows
from .._results.diagnostics import influence
from .._results.model import Model
from .steps import required_state


def leverage(
    X: Any, *, intercept: bool = True, weights: Any = None, threads: int | None = None
) -> np.ndarray:
    """The diagonal of the hat matrix."""
    options = check_options(intercept, threads=threads)
    source, kept = data_sources(X, NO_TARGET, weights)
    state = required_state(source, options)
    model = Model(least_squares, state, Design(state.schema), options, kept)
    require_rows(model)
    return influence.leverage(model)


def _matrix(X: Any) -> Block:
    if is_dask(X):
        raise InputTypeError(
            "X is a Dask collection, and a factorisation needs it in memory. Call .compute() first."
        )
    block = make_block(X, NO_TARGET)
    if not block.rows or not block.schema.p:
        raise InputError(
            f"X has {block.rows} rows and {block.schema.p} columns. It needs at least one of each."
        )
    return block


def qr(X: Any, *, mode: str = "reduced", threads: int | None = None) -> Any:
    """Householder QR: (Q, R), or R alone for mode="r". R's diagonal is not negative."""
    with_q = check_choice(mode, "mode", ("reduced", "r")) == "reduced"
    q, r = householder_qr(
        _matrix(X), with_q, check_options(False, threads=threads).execution.threads
    )
    return (q, r) if with_q else r


def orthogonalize(X: Any, *, threads: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """(Z, Gamma) with X = Z @ Gamma: column j of Z is that of X, less its fit on the earlier ones.

    Gamma is unit upper triangular. A column that depends on earlier ones gives zeros in Z.
    """
    options, block = check_options(False, threads=threads), _matrix(X)
    state, p = required_state(BlockSource(block), options), block.schema.p
    basis = Basis(Factorisation(state, False))
    kept, gamma = basis.kept, np.eye(p)
    if not kept.any():
        return np.zeros((block.rows, p)), gamma

    # A reflector made from a dependent column's rounding would take part of each later column.
    q, r = householder_qr(
        block if kept.all() else block.only(np.flatnonzero(kept).tolist()),
        True,
        options.execution.threads,
    )
    lengths = np.diag(r)
    q *= lengths
    gamma[np.ix_(kept, kept)] = r / lengths[:, None]
    if kept.all():
        return q, gamma
    relations, involved = basis.relations()
    gamma[np.ix_(kept, ~kept)] = gamma[np.ix_(kept, involved)] @ relations[involved]
    z = np.zeros((block.rows, p), order="F")
    z[:, kept] = q
    return z, gamma
