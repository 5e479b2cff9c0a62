"""The steps that the entry points share."""

from collections.abc import Callable, Sequence

from .._engine.data.schema import Schema
from .._engine.data.state import State
from .._engine.effects.refinement import absorb
from .._engine.passes.first_pass import state_of_source
from .._engine.passes.source import Source
from .._errors import InputError
from .._estimators.absorbed import Within
from .._estimators.ols import least_squares
from .._input.design import Design
from .._input.options import Options
from .._input.sources.user_source import PreparedRows, UserSource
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


def absorbed_model(
    ready: Source,
    kept: UserSource,
    design_of: Callable[[Schema], Design],
    names: Sequence[str],
    options: Options,
    drops_singletons: bool,
) -> Model:
    """The fit of sources whose blocks have `effects`, which have these names."""
    options = options._replace(intercept=False)
    found = absorb(ready, names, options.method, options.drops, drops_singletons, options.execution)
    if found is None:
        raise no_rows()
    raw, absorption, within = found
    if absorption is None or within is None:  # no row is usable, which the checks will explain
        return Model(least_squares, raw, Design(raw.schema), options._replace(intercept=True), kept)
    source = PreparedRows(kept, absorption.within)
    return Model(Within(absorption, raw), within, design_of(within.schema), options, source)
