"""A fit that rows can be added to."""

import os
import threading
from typing import Any

import numpy as np

from .._checkpoint import statefile
from .._engine.data.schema import Schema
from .._engine.data.state import State
from .._engine.linalg.factorisation import Unshifted
from .._engine.passes.first_pass import RowFeeder, state_on_threads
from .._errors import InputError, InputTypeError
from .._estimators.ols import least_squares
from .._input.design import Design, coefficient_names
from .._input.options import Options, check_options
from .._input.sources.chunks import chunk_block, name_place
from .._kernels.methods import METHODS
from .._results.checks import require_rows
from .._results.fit import Fit
from .._results.model import Model
from .._wording import listing
from .steps import checked_fit

_FLOAT64 = np.dtype(float)


class Accumulator:
    """The sums of the rows seen so far. Its size does not grow with them, and it is thread-safe.

    The first chunk fixes the columns and targets. The arguments are those of `fit`.
    """

    #: What was saved beside the sums, after `load`.
    meta: dict[str, Any] | None = None
    _feeder: Any = None

    def __init__(
        self,
        *,
        intercept: bool = True,
        method: str = "auto",
        missing: str = "raise",
        threads: int | None = None,
    ) -> None:
        self._start(check_options(intercept, method, missing, threads), None, 0)

    def _start(self, options: Options, state: State | None, chunks: int) -> "Accumulator":
        self._options = options
        self._state = state
        self._chunks = chunks
        self._lock = threading.Lock()
        return self

    def _snapshot(self) -> tuple[State | None, int]:
        with self._lock:
            return self._state and self._state.copy(), self._chunks

    def __getstate__(self) -> tuple[Any, ...]:
        return self.meta, self._options, *self._snapshot()

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        self.meta = saved[0]
        self._start(*saved[1:])

    def __repr__(self) -> str:
        return f"<Accumulator: {self.nobs} rows, method {METHODS[self._options.method]!r}>"

    def update(self, X: Any, y: Any, weights: Any = None, counts: Any = None) -> "Accumulator":
        """Add a chunk of rows, or one bare row. A chunk that is refused changes nothing."""
        # Each way ends by replacing the State, so that not even Ctrl-C can leave half an update.
        known = self._state
        try:
            is_row = weights is counts is None and isinstance(y, float) and type(X) is np.ndarray
            if (
                known
                and is_row
                and known.q == known.k + 1
                and X.shape == (known.k - 1,)
                and X.dtype == _FLOAT64
            ):
                self._add_row(known, X, y)
            else:
                while not self._add_chunk(X, y, weights, counts):
                    pass
        except (InputError, InputTypeError) as error:
            name_place(error, f"chunk {self._chunks}")
            raise
        return self

    def _add_row(self, like: State, x: np.ndarray, y: float) -> None:
        """A bare float64 row skips being described, which costs more than adding it."""
        with self._lock:
            if self._feeder is None:
                self._feeder = RowFeeder(like, self._options.drops)
            self._state = self._feeder.added(self._state, x, y)
            self._chunks += 1

    def _add_chunk(self, *chunk: Any) -> bool:
        """False if another thread fixed the columns meanwhile, so the chunk needs matching."""
        known, options = self._state, self._options
        block = chunk_block(*chunk, like=known.schema if known else None)
        if not block.rows:
            return True
        if known is None:
            coefficient_names(block.schema.names, options.intercept)
        part = state_on_threads(block, options.method, options.drops, options.execution.threads)
        with self._lock:
            if known is None and self._state is not None:
                return False
            self._state = self._state + part if self._state else part
            self._chunks += 1
        return True

    def merge(self, other: "Accumulator") -> "Accumulator":
        """A new Accumulator with the rows of both, under the weaker of their methods."""
        if not isinstance(other, Accumulator):
            raise InputTypeError(
                f"An Accumulator merges only with another, not with {type(other).__name__}."
            )
        if self._options.intercept != other._options.intercept:
            raise InputError(
                "One Accumulator has an intercept and the other has none. Create them alike."
            )
        (mine, my_chunks), (theirs, their_chunks) = self._snapshot(), other._snapshot()
        state = mine + _matched(theirs, mine.schema) if mine and theirs else mine or theirs
        options = self._options._replace(method=min(self._options.method, other._options.method))
        state = state and state.under(options.method)
        return Accumulator()._start(options, state, my_chunks + their_chunks)

    def __add__(self, other: "Accumulator") -> "Accumulator":
        return self.merge(other) if isinstance(other, Accumulator) else NotImplemented

    def __radd__(self, other: Any) -> "Accumulator":
        if isinstance(other, int) and other == 0:  # as `sum` starts
            return Accumulator()._start(self._options, *self._snapshot())
        return NotImplemented

    def _filled(self) -> State:
        state = self._snapshot()[0]
        if state is None:
            raise InputError("The Accumulator has no rows yet. Call update(X, y) first.")
        return state

    def fit(self) -> Fit:
        """The fit of the rows so far. Later updates do not change it."""
        return checked_fit(self._model())

    def _model(self) -> Model:
        state = self._filled()
        return Model(least_squares, state, Design(state.schema), self._options, None)

    @property
    def nobs(self) -> int:
        """The rows used so far, with their copies."""
        with self._lock:
            return self._state.copies if self._state else 0

    def _products(self) -> tuple[np.ndarray, Any, Any]:
        state, first = self._filled(), 0 if self._options.intercept else 1
        (gram, squares), k = Unshifted(state).products(), state.k
        targets = k if state.schema.flat_target else slice(k, None)
        return gram[first:, first:k], gram[first:, targets], squares[targets]

    @property
    def xtx(self) -> np.ndarray:
        """X'WX, with the intercept first."""
        return self._products()[0]

    @property
    def xty(self) -> np.ndarray:
        """X'Wy, with the intercept first."""
        return self._products()[1]

    @property
    def yty(self) -> Any:
        """y'Wy; one for each target."""
        return self._products()[2]

    def save(self, path: str | os.PathLike[str], meta: dict[str, Any] | None = None) -> None:
        """Write the sums and `meta`, a dict of JSON values, to one file, atomically."""
        statefile.save(path, statefile.Saved(self._options, *self._snapshot(), meta))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Accumulator":
        """The Accumulator that `save` wrote, with its `meta`. It resumes bit for bit."""
        saved = statefile.load(path)
        loaded = cls()._start(saved.options, saved.state, saved.chunks)
        loaded.meta = saved.meta
        return loaded


def unwarned_fit(accumulator: Accumulator) -> Fit:
    """With no warning of aliased columns."""
    model = accumulator._model()
    require_rows(model)
    return Fit(model)


def _matched(state: State, like: Schema) -> State:
    """`state`, with its columns in the order of `like`."""
    schema = state.schema
    if (
        schema.names == like.names
        and schema.m == like.m
        and (schema.m == 1 or schema.targets == like.targets)
    ):
        return state
    if sorted(schema.names) != sorted(like.names) or (
        (schema.m, like.m) != (1, 1) and sorted(schema.targets) != sorted(like.targets)
    ):
        raise InputError(
            "The Accumulators have different columns or targets: "
            f"{listing(like.names + like.targets)} "
            f"against {listing(schema.names + schema.targets)}. Give both the same ones."
        )
    columns, targets = (
        {name: j for j, name in enumerate(names)} for names in (schema.names, schema.targets)
    )
    return state.take(
        [columns[name] for name in like.names],
        [targets.get(name, 0) for name in like.targets],
        like,
    )
