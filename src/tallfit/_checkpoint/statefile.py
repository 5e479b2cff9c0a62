"""What a saved Accumulator holds. docs/streaming.md describes the format."""

import json
import os
from typing import Any, NamedTuple

import numpy as np

from .._engine.data.schema import Schema
from .._engine.data.state import State
from .._errors import InputError, InputTypeError
from .._input.options import Options, check_options
from .._kernels.methods import METHODS
from .archive import damaged, read_archive, write_archive


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biufU":
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not JSON")


def _has_text_keys(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _has_text_keys(each) for key, each in value.items())
    return not isinstance(value, list | tuple) or all(map(_has_text_keys, value))


def _checked_meta(meta: Any) -> Any:
    """`meta` as it will load."""
    if meta is not None and not isinstance(meta, dict):
        raise InputTypeError(
            f"meta must be a dict, such as {{'offset': 100}}, not {type(meta).__name__}."
        )
    try:
        text = json.dumps(meta, default=_plain)
    except (TypeError, ValueError) as error:
        raise InputTypeError(
            f"meta must hold only text, numbers, lists and dicts: {error}."
        ) from error
    if not _has_text_keys(meta):
        raise InputError(
            "meta has a key that is not text, which would load as text. Convert it first."
        )
    return json.loads(text)


_SCHEMA_KEYS = ("p", "m", "names", "targets", "flat_target")


class Saved(NamedTuple):
    options: Options
    state: State | None
    chunks: int
    meta: dict[str, Any] | None


def save(path: str | os.PathLike[str], saved: Saved) -> None:
    options, state = saved.options, saved.state
    counts, arrays = state.export() if state else (None, {})
    header = {
        # Only copies need version 2, and an older release must not mistake them for weights.
        "version": 2 if counts and "copies" in counts else 1,
        "intercept": options.intercept,
        "method": METHODS[options.method],
        "missing": "drop" if options.drops else "raise",
        "threads": options.execution.threads,
        "chunks": saved.chunks,
        "columns": state and dict(zip(_SCHEMA_KEYS, state.schema, strict=True)),
        "counts": counts,
        "meta": _checked_meta(saved.meta),
    }
    write_archive(path, header, arrays)


def _schema(columns: dict[str, Any], arrays: dict[str, np.ndarray]) -> Schema:
    """Checked against the arrays, so that a false header can cause no large allocation."""
    p, m, names, targets, flat = (columns[key] for key in _SCHEMA_KEYS)
    schema = Schema(p, m, names and tuple(names), targets and tuple(targets), flat)
    entries = schema.k * (schema.k + 1) // 2 + schema.k * m
    fits_sums = p >= 0 and m >= 1 and arrays["gram"].shape == (2, entries)
    if not fits_sums or (len(schema.names), len(schema.targets)) != (p, m):
        raise ValueError("its columns do not match its sums")
    return schema


def load(path: str | os.PathLike[str]) -> Saved:
    header, arrays = read_archive(path)
    try:
        options = check_options(
            *(header[key] for key in ("intercept", "method", "missing", "threads"))
        )
        schema = header["columns"] and _schema(header["columns"], arrays)
        state = schema and State.restore(schema, options.method, header["counts"], arrays)
        return Saved(options, state, int(header["chunks"]), header["meta"])
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise damaged(path, error) from error
