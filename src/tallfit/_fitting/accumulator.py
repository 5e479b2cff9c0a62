"""A fit that rows can be added to."""

import os
import threading
from typing import Any

import numpy as np

from .._engine.block import Schema
from .._engine.solution import products
from .._engine.source import reduce_block
from .._engine.state import METHODS, RowFeeder, State, one_step_rows, state_of
from .._errors import InputError, InputTypeError, listing
from .._input.blocks import check_width
from .._input.chunks import chunk_block, name_place
from .._input.design import Design
from .._input.options import Options, check_options
from .._results.fit import Fit
from .._results.model import Model, coefficient_names
from . import statefile
from .single import checked_fit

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
        self._options, self._state, self._chunks, self._lock = (
            options,
            state,
            chunks,
            threading.Lock(),
        )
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

    def update(self, X: Any, y: Any, weights: Any = None) -> "Accumulator":
        """Add a chunk of rows, or one bare row. A chunk that is refused changes nothing."""
        feeder = self._feeder
        try:
            is_row = feeder and weights is None and isinstance(y, float) and type(X) is np.ndarray
            if is_row and X.shape == feeder.shape and X.dtype is _FLOAT64:
                with self._lock:
                    feeder.add(self._state, X, y)
                    self._chunks += 1
            else:
                while not self._add(X, y, weights):
                    pass
        except (InputError, InputTypeError) as error:
            name_place(error, f"chunk {self._chunks}")
            raise
        return self

    def _add(self, X: Any, y: Any, weights: Any) -> bool:
        """False if another thread fixed the columns meanwhile, so the chunk needs matching."""
        known, options = self._state, self._options
        block = chunk_block(X, y, weights, known.schema if known else None)
        if not block.stop:
            return True
        if known and not block.converted and block.stop <= one_step_rows(known.k, known.q):
            with self._lock:
                assert self._state is not None
                self._state.add_block(block, options.drops)
                self._chunks += 1
            if block.stop == 1 == known.schema.m and not self._feeder:
                self._feeder = RowFeeder(known.schema, options.drops)
            return True
        if known is None:
            coefficient_names(block.schema.names, options.intercept)
        part = reduce_block(
            block,
            lambda rows: state_of(options.method, options.drops, rows),
            State.__add__,
            options.pace.threads,
        )
        with self._lock:
            if known is None and self._state is not None:
                return False
            self._state, self._chunks = (
                self._state + part if self._state else part,
                self._chunks + 1,
            )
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
        if state:
            state.method = options.method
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
        return Model(state, Design(state.schema), self._options, None)

    @property
    def nobs(self) -> int:
        """The rows used so far."""
        with self._lock:
            return self._state.nobs if self._state else 0

    def _products(self) -> tuple[np.ndarray, Any, Any]:
        state, first = self._filled(), 0 if self._options.intercept else 1
        (gram, squares), k = products(state), state.k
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
        options, meta = self._options, statefile.check_meta(meta)
        state, chunks = self._snapshot()
        counts, arrays = state.export() if state else (None, {})
        header = {
            "intercept": options.intercept,
            "method": METHODS[options.method],
            "missing": "drop" if options.drops else "raise",
            "threads": options.pace.threads,
            "chunks": chunks,
            "columns": state and dict(zip(_SCHEMA_KEYS, state.schema, strict=True)),
            "counts": counts,
            "meta": meta,
        }
        statefile.write(path, header, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Accumulator":
        """The Accumulator that `save` wrote, with its `meta`. It resumes bit for bit."""
        header, arrays = statefile.read(path)
        try:
            options = check_options(
                *(header[key] for key in ("intercept", "method", "missing", "threads"))
            )
            state = header["columns"] and State.restore(
                _schema(header["columns"], arrays), options.method, header["counts"], arrays
            )
            loaded = cls()._start(options, state, int(header["chunks"]))
            loaded.meta = header["meta"]
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise statefile.damaged(path, error) from error
        return loaded


_SCHEMA_KEYS = ("p", "m", "names", "targets", "flat_target")


def _schema(columns: dict[str, Any], arrays: dict[str, np.ndarray]) -> Schema:
    p, m, names, targets, flat = (columns[key] for key in _SCHEMA_KEYS)
    check_width(p)
    schema = Schema(p, m, names and tuple(names), targets and tuple(targets), flat)
    fits_sums = (
        arrays["gram"].shape == (2, (p + 1) * (p + 2) // 2 + (p + 1) * m) and p >= 0 and m >= 1
    )
    if not fits_sums or (len(schema.names), len(schema.targets)) != (p, m):
        raise ValueError("its columns do not match its sums")
    return schema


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
        [0, *(columns[name] + 1 for name in like.names)],
        [targets.get(name, 0) for name in like.targets],
        like,
    )
