"""Keeping from a row any value that the fitted rows cannot determine.

If columns are aliased, the fit knows only rows that obey the same relations among the columns.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._caller import warn_rank
from ..._engine.linalg.basis import SpanTest
from ..._engine.passes.later_pass import collect_rows
from ..._engine.passes.row_map import RowMap, RowValues
from ..._engine.passes.source import Source
from ..._wording import listing
from ..model import Model

Finish = Callable[[RowValues], np.ndarray]


def warn_outside_span(count: int, remedy: str) -> None:
    if count:
        warn_rank(
            f"The result is NaN for {count:,} of the rows. They lie outside the span of the fitted "
            "rows, as in an empty cell or where a column that was constant has moved, so the data "
            f"does not determine their values. Fit rows like them too; or {remedy}."
        )


def _all_results(rows: RowValues) -> np.ndarray:
    return np.concatenate([rows.values, rows.residuals])


def _tested(
    test: SpanTest, columns: Any, width: int, finish: Finish, rows: RowValues
) -> np.ndarray:
    """What `finish` makes of the rows, and then whether each is outside."""
    own, breaks = np.split(rows.values, [len(rows.values) - test.form.shape[1]])
    outside = test.outside(rows.block, breaks, columns)
    if rows.weights is not None:  # a row that the fit used is inside, whatever its weight
        outside &= rows.weights == 0
    results = finish(rows._replace(values=own)).reshape(width, -1)
    return np.vstack([np.where(outside, np.nan, results), outside])


def _collect_inside(
    model: Model, source: Source, row_map: RowMap, columns: Any, finish: Finish | None, width: int
) -> np.ndarray:
    test: Any = model.span_test
    tested = partial(_tested, test, columns, width, finish or _all_results)
    values = collect_rows(source, row_map, model.options.execution, tested, width + 1)
    aliased = [name for name, gone in zip(model.names, model.aliased, strict=True) if gone]
    remedy = f"to take the effect of {listing(aliased, 3)} as zero, leave it out with fit.select"
    warn_outside_span(int(values[-1].sum()), remedy)
    return values[:-1]


def collect_new_rows(
    model: Model, source: Source, row_map: RowMap, finish: Finish | None, width: int
) -> np.ndarray:
    """As `collect_rows`, with NaN outside the span."""
    test = model.span_test
    if test is None:
        return collect_rows(source, row_map, model.options.execution, finish, width)
    wider = row_map._replace(form=np.hstack([row_map.form, test.form]))
    columns = slice(model.state.schema.p)
    return _collect_inside(model, source, wider, columns, finish, width)


def collect_fitted_rows(
    model: Model, width: int, form: np.ndarray, finish: Finish | None = None, **wanted: bool
) -> np.ndarray:
    """The same for the fitted rows, of which only weightless ones can be outside.

    wanted  as for `Model.row_map`
    """
    source, test = model.require_source(), model.span_test
    if test is None or not model.may_have_weightless_rows:
        return collect_rows(
            source, model.row_map(form, **wanted), model.options.execution, finish, width
        )
    wider = np.hstack([form, test.form]) if form.size else test.form
    row_map = model.row_map(wider, **wanted | {"weights": True})
    return _collect_inside(model, source, row_map, model.whole.columns, finish, width)
