"""Giving a fit its rows back."""

from typing import Any

from .._engine.data.comparison import sums_agree
from .._engine.data.state import State
from .._engine.data.tally import Tally
from .._engine.passes.first_pass import state_of_source
from .._errors import DataChangedError, InputError, TallfitError
from .._input.design import Design
from .._input.sources.user_source import PreparedRows, UserSource
from .._kernels.methods import AUTO
from .model import Model


def attached(model: Model, *arguments: Any) -> Model:
    """The model on the rows in the arguments of `Fit.on`."""
    whole = model.whole
    try:
        return model.with_rows(*_checked(model, whole.state, whole.design, arguments), model.origin)
    except TallfitError as error:
        if model.origin is None:
            raise
        try:  # after `select` or `target`, the chosen columns alone will do
            return model.with_rows(*_checked(model, model.state, model.design, arguments), None)
        except TallfitError:
            raise error from None


def _checked(
    model: Model, fitted: State, design: Design, arguments: Any
) -> tuple[UserSource, Tally]:
    source = design.attach(*arguments)
    if model.within:
        source = PreparedRows(source, model.within.absorption_of(design.schema).within)
    if not source.rereadable:
        raise InputError(
            "fit.on needs data that can be read again, not a one-shot iterator. "
            "Pass a list, or a function that returns a fresh iterator."
        )
    given = state_of_source(source, AUTO, True, model.options.execution)
    if given is None or given.copies != fitted.copies:
        raise DataChangedError(
            f"The fit used {fitted.copies} rows, and this data has {given.copies if given else 0} "
            "usable ones. Pass the rows that were fitted, with any weights and counts."
        )
    if not sums_agree(fitted, given):
        raise DataChangedError(
            "This data does not have the sums of the rows that were fitted. Pass those rows, "
            "with their weights and with the columns in the same order."
        )
    return source, given.tally
