"""The steps that the entry points share."""

from .._engine.data.state import State
from .._engine.passes.first_pass import state_of_source
from .._engine.passes.source import Source
from .._errors import InputError
from .._input.options import Options
from .._results.checks import check_model
from .._results.fit import Fit
from .._results.model import Model


def no_rows() -> InputError:
    return InputError(
        "The data has no rows, so there is nothing to fit. Check how it was read or filtered."
    )


def required_state(source: Source, options: Options) -> State:
    """The first pass, over data that must have rows."""
    state = state_of_source(source, options.method, options.drops, options.execution)
    if state is None:
        raise no_rows()
    return state


def checked_fit(model: Model) -> Fit:
    check_model(model)
    return Fit(model)
