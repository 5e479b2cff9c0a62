"""How a Block's columns divide into dense and sparse ones, and what the kernels have for those."""

import copy
from typing import NamedTuple

import numpy as np

from ..._lazy import lazy
from ..data.block import Block
from ..data.column_groups import Coded, Deferred, is_sparse, width_of
from ..data.schema import Schema


class _Run(NamedTuple):
    """One sparse group: its columns in the State, its inner ones, and as for Coded."""

    columns: slice
    inner: slice
    slots: int
    contrasts: np.ndarray | None
    picks: np.ndarray

    def in_basis(self, sums: np.ndarray) -> np.ndarray:
        """From a last axis by inner column to one by the group's columns."""
        if self.contrasts is not None:
            runs = sums.reshape(*sums.shape[:-1], self.slots, -1)
            sums = (runs @ self.contrasts).reshape(*sums.shape[:-1], -1)
        return sums[..., self.picks]

    def terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How many inner columns make each of the group's, which they are, and their factors."""
        if self.contrasts is None:
            return np.ones(len(self.picks), int), self.picks, np.ones(len(self.picks))
        slots, own = np.divmod(self.picks, self.contrasts.shape[1])
        matrix = self.contrasts.T[own]
        is_term = (matrix != 0) | (np.arange(matrix.shape[1]) == 0)
        columns, levels = np.nonzero(is_term)
        return is_term.sum(axis=1), slots[columns] * matrix.shape[1] + levels, matrix[is_term]


class InnerColumns:
    """It holds no rows, and is the same for every Block of one design.

    The dense block has X's dense columns, a *digest* of each row's entries, and the targets.
    """

    def __init__(self, block: Block) -> None:
        self.schema, self.runs, self.width = block.schema, [], 0
        column, dense = 1 - block.weighted, [0]
        for group in block.column_groups:
            columns = slice(column, column := column + width_of(group))
            if not is_sparse(group):
                dense += range(max(columns.start, 1), min(column, block.schema.k))
                continue
            assert isinstance(group, Deferred)
            own = group.sparse
            if isinstance(own, Coded):
                slots = 1 if own.values is None else width_of(own.values)
                size, basis = slots * own.levels, (own.contrasts, own.picks)
            else:
                slots, size, basis = 0, group.width, (None, np.arange(group.width))
            self.runs.append(_Run(columns, slice(self.width, self.width + size), slots, *basis))
            self.width += size
        #: The State's numbers for the ones and X's dense columns, and for the others of X.
        self.dense = np.array(dense)
        self.sparse = np.concatenate(
            [np.arange(run.columns.start, run.columns.stop) for run in self.runs]
        )
        self.dense_schema = Schema(len(dense), block.schema.m)
        self.key = (
            block.schema.q,
            *((run.columns.start, run.inner.stop, run.slots) for run in self.runs),
        )

    def after_dense(self, count: int) -> "InnerColumns":
        """The same sparse columns, after this many other dense ones, and with no targets."""
        moved, column = copy.copy(self), count + 1
        moved.runs = [
            run._replace(columns=slice(column, column := column + len(run.picks)))
            for run in self.runs
        ]
        moved.dense, moved.sparse = np.arange(count + 1), np.arange(count + 1, column)
        moved.schema, moved.dense_schema = Schema(column - 1, 0), Schema(count + 1, 0)
        return moved

    @lazy
    def origins(self) -> np.ndarray:
        """Where each inner column's pairs begin, less its first partner; and then that partner.

        Columns of one run of a factor's levels never meet.
        """
        firsts = np.arange(1, self.width + 1)
        for run in (run for run in self.runs if run.slots):
            levels = (run.inner.stop - run.inner.start) // run.slots
            firsts[run.inner] = run.inner.start + levels * np.repeat(
                np.arange(run.slots) + 1, levels
            )
        lengths = self.width - firsts
        return np.concatenate([np.cumsum(lengths) - lengths - firsts, firsts])

    @property
    def pair_count(self) -> int:
        return int(np.sum(self.width - self.origins[self.width :]))

    def in_basis(self, sums: np.ndarray) -> np.ndarray:
        """From a last axis by inner column to one by `sparse` column."""
        return np.concatenate([run.in_basis(sums[..., run.inner]) for run in self.runs], axis=-1)

    def inner_form(self, form: np.ndarray) -> np.ndarray:
        """A form with a row for each `sparse` column, as one with a row for each inner column."""
        inner, start = np.zeros((self.width, form.shape[1])), 0
        for run in self.runs:
            own, start = form[start : start + len(run.picks)], start + len(run.picks)
            if run.contrasts is None:
                inner[run.inner][run.picks] = own
                continue
            runs = np.zeros((run.slots * run.contrasts.shape[1], form.shape[1]))
            runs[run.picks] = own
            changed = run.contrasts @ runs.reshape(run.slots, run.contrasts.shape[1], -1)
            inner[run.inner] = changed.reshape(run.inner.stop - run.inner.start, -1)
        return inner

    def combinations(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For `assemble`: the bounds, inner columns and factors of all the State's columns."""
        k, q = self.schema.k, self.schema.q
        counts, first_sparse = np.ones(q, np.int64), self.dense_schema.q
        terms = [run.terms() for run in self.runs]
        for run, own in zip(self.runs, terms, strict=True):
            counts[run.columns] = own[0]
        bounds = np.concatenate([[0], np.cumsum(counts)])
        inner, factors = np.empty(bounds[-1], np.int64), np.ones(bounds[-1])
        inner[bounds[self.dense]] = np.arange(len(self.dense))
        inner[bounds[k:q]] = np.arange(self.dense_schema.k, first_sparse)
        for run, (_, own_inner, own_factors) in zip(self.runs, terms, strict=True):
            places = slice(bounds[run.columns.start], bounds[run.columns.stop])
            inner[places], factors[places] = own_inner + run.inner.start + first_sparse, own_factors
        return bounds, inner, factors
