"""A later pass over blocks that may be sparse.

A row's results are those of its dense columns plus a row of the form for each entry. Its
coordinates in the fit's basis would be as many as the columns, so they are kept *compact*: a few
along the axes that the dense columns reach, and the entries themselves for all the rest.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._kernels import tuning
from ..._kernels.layout.state_layout import HEADER
from ..._kernels.rowwise.map_rows import IDENTITY
from ..._kernels.sparse.by_entry import add_quadratic, gather_rows
from ..data.block import Block
from ..passes.row_map import NOTHING, RowMap, RowValues
from ..passes.threads import process_lock
from .entries import Entries, SplitRows, split_pieces
from .inner_columns import InnerColumns

#: Entries are not shifted, and their squares are not whitened. Either may cost three digits at
#: most: the ratio of a sparse column's shift to its spread, and its inflation by the other ones.
_MOST_OFFSET = _MOST_INFLATION = 1e3

#: A Mapper travels to a cluster, so the lock cannot be its own.
_planning = process_lock()


class Axes(NamedTuple):
    """A row's coordinates are z @ near + its entries @ far, where z is a form of the row.

    form  gives z. If `far` is None, z is the coordinates themselves.
    """

    form: np.ndarray
    near: np.ndarray | None
    far: np.ndarray | None


class Compact(NamedTuple):
    """What a RowValues needs beside its `values` to stand for a form.

    axes  if None, the form is the identity, and the values are the ones and X's dense columns
    """

    plan: "Plan"
    axes: Axes | None
    entries: Entries

    def coordinates(self, rows: RowValues, chosen: np.ndarray) -> np.ndarray:
        """Of a few of the rows, in full."""
        assert self.axes
        columns = rows.block.values(chosen)[:, self.plan.inner.sparse + rows.block.weighted - 1]
        return rows.values[:, chosen].T @ self.axes.near + columns @ self.axes.far


class Plan:
    """A RowMap, divided between the dense and the sparse columns."""

    def __init__(self, row_map: RowMap, inner: InnerColumns) -> None:
        self.row_map, self.inner, state = row_map, inner, row_map.state
        self.is_accurate = state.offsets()[inner.sparse - 1].max() < _MOST_OFFSET
        self._axes = self._axes_of(row_map.whitener) if row_map.whitener.size else None
        form = row_map.form if row_map.form.size else np.zeros((state.k, 0))
        # Sums in compact form have no scales.
        self.is_compact, self._own_axes = row_map.compact and not state.is_scaled, None
        if self.is_compact and row_map.shape == IDENTITY:
            form = form[:, inner.dense]
        elif self.is_compact:
            self._own_axes = self._axes or self._axes_of(form)
            form, self.is_compact = self._own_axes.form, self._own_axes.far is not None
        self._values = form.shape[1]
        if self._axes and not self._own_axes:
            form = np.hstack([form, self._axes.form])
        self._forms, residual_form = form.shape[1], row_map.residual_form
        (form, table), targets = self._divided(form), residual_form.shape[1]
        if targets:
            residual_form, more = self._divided(residual_form)
            table = np.hstack([table, more / state.target_scale[row_map.first_target :][:targets]])
        self._table = np.pad(inner.inner_form(table), ((0, 0), (0, -table.shape[1] % 8)))
        self._gathered = table.shape[1]
        self._dense = RowMap(
            state.narrowed(inner.dense_schema, inner.dense),
            row_map.expected,
            form if form.size else NOTHING,
            residual_form=residual_form,
            first_target=row_map.first_target,
            with_weights=True,
            predictions=row_map.predictions,
        )
        far = self._axes and self._axes.far
        self._quadratic = None if far is None else _times_own_transpose(inner.inner_form(far))

    def _divided(self, form: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its rows for the dense block, the digest last; and those for the entries as they are."""
        state, sparse = self.row_map.state, self.inner.sparse
        dense = np.vstack([form[self.inner.dense], np.zeros(form.shape[1])])
        shifted = sparse[state.shift[sparse] != 0]
        dense[0] -= (state.shift[shifted, None] * form[shifted]).sum(axis=0)
        return dense, form[sparse] * state.scale[sparse, None]

    def _axes_of(self, whitener: np.ndarray) -> Axes:
        state, (dense, sparse) = self.row_map.state, self._divided(whitener)
        if state.is_scaled:  # squares in the user's units could underflow
            return Axes(whitener, None, None)
        near = np.linalg.qr(dense[:-1].T)[0].T
        far = sparse - sparse @ near.T @ near
        inflation = np.sum((far * state.norms()[self.inner.sparse - 1, None]) ** 2, axis=1)
        if inflation.max() > _MOST_INFLATION:
            return Axes(whitener, None, None)
        return Axes(whitener @ near.T, near, far)

    def from_inner(self, dense: np.ndarray, entries: np.ndarray) -> np.ndarray:
        """Sums of compact rows under the identity, by their last axis, as sums of whole ones."""
        state, inner = self.row_map.state, self.inner
        whole = np.zeros((*dense.shape[:-1], (state.k + 7) & -8))
        whole[..., inner.dense] = dense[..., : len(inner.dense)]
        own = inner.in_basis(entries)
        if state.shift[inner.sparse].any():
            own -= dense[..., :1] * state.shift[inner.sparse]
        whole[..., inner.sparse] = own
        return whole

    def over(self, block: Block, header: np.ndarray) -> Iterator[RowValues]:
        for rows in split_pieces(block, self.inner, 8 * self._dense.width):
            results = self._results(rows, header)
            if self.is_accurate:
                yield results
            else:  # the rows are counted all the same, as the first pass counted them
                yield from self.row_map.over(rows.whole, np.zeros(HEADER))

    def _results(self, rows: SplitRows, header: np.ndarray) -> RowValues:
        count, entries = rows.dense.rows, rows.entries
        out = np.zeros((self._dense.width, len(entries.starts) - 1))
        self._dense.write(rows.dense, out, 0, header, rows.whole)
        gather_rows(entries.valued, *entries, self._table, self._gathered, out)
        out, leverage = out[:, :count], None
        if self._axes:
            z = out[0 if self._own_axes else self._values : self._forms]
            leverage = np.einsum("ij,ij->j", z, z)
            if self._quadratic is not None:
                add_quadratic(entries.valued, *entries, self._quadratic, self.inner.width, leverage)
            leverage *= out[-1]
        weights = out[-1] if self.row_map.with_weights else None
        compact = Compact(self, self._own_axes, entries) if self.is_compact else None
        return RowValues(
            rows.whole, out[: self._values], out[self._forms : -1], leverage, weights, compact
        )


def _times_own_transpose(matrix: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(matrix @ matrix.T)


class Mapper:
    """Maps any blocks, and plans once for all the sparse ones that are alike."""

    def __init__(self, row_map: RowMap) -> None:
        self._row_map = row_map
        self._plans: dict[Any, Plan] = {}

    def over(self, block: Block, header: np.ndarray) -> Iterator[RowValues]:
        is_few = block.rows * block.schema.k <= tuning.FEW_SPARSE_VALUES
        if not block.is_sparse or (is_few and not self._row_map.expected):
            return self._row_map.over(block, header)
        inner = InnerColumns(block)
        with _planning:
            if inner.key not in self._plans:
                self._plans[inner.key] = Plan(self._row_map, inner)
        return self._plans[inner.key].over(block, header)
