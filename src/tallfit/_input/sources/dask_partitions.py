"""Cutting Dask collections, and values in memory, into partitions that hold the same rows."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputError
from ..columns.kinds import is_dask, is_dask_frame, row_index, unwrapped
from ..columns.row_order import dask_shuffles, require_dask_order, unordered_dask

ARGUMENTS = ("X", "y", "weights", "counts")


class Partitions(NamedTuple):
    """For each run of rows, a delayed piece of each argument; and the runs' lengths, if known."""

    pieces: list[tuple[Any, ...]]
    lengths: list[int] | None

    def counted(self) -> list[int]:
        return self.lengths or _count_rows([pieces[0] for pieces in self.pieces])


def _count_rows(parts: list[Any]) -> list[int]:
    from dask import compute, delayed

    return list(compute(*map(delayed(len), parts)))


def _known_lengths(collection: Any) -> list[int] | None:
    unknown = is_dask_frame(collection) or np.isnan(collection.chunks[0]).any()
    return None if unknown else list(collection.chunks[0])


def _not_alike(name: str) -> InputError:
    return InputError(
        f"{name} is not partitioned as the other arguments are. "
        "Select them all from one frame, or repartition them alike."
    )


def _bundle(*pieces: Any) -> Any:
    import pandas as pd

    return pd.Series([list(pieces)], dtype=object)


def _unbundle(bundle: Any, number: int) -> Any:
    return bundle.iloc[0][number]


def _frame_parts(frames: dict[str, Any]) -> dict[str, list[Any]]:
    """Frames are optimised as one. Apart, they could be cut, or shuffled, differently."""
    import dask.dataframe as dd
    from dask import delayed

    first, *_ = frames.values()
    for name, frame in frames.items():
        if frame.npartitions != first.npartitions:
            raise _not_alike(name)
    if len(frames) == 1:
        return dict.fromkeys(frames, first.to_delayed())
    as_they_are = {"align_dataframes": False, "enforce_metadata": False}
    bundles = dd.map_partitions(_bundle, *frames.values(), meta=(None, object), **as_they_are)
    parts, unbundle = bundles.to_delayed(), delayed(_unbundle)
    return {name: [unbundle(part, number) for part in parts] for number, name in enumerate(frames)}


def _array_parts(array: Any, name: str, lengths: list[int] | None) -> list[Any]:
    if array.ndim not in (1, 2):
        raise InputError(
            f"A Dask array must have 1 or 2 dimensions, not {array.ndim}. "
            "Reshape it to rows x columns."
        )
    if lengths and _known_lengths(array):
        _check_length(array, name, lengths)
        array = array.rechunk({0: tuple(lengths)})
    if array.ndim == 2 and array.numblocks[1] > 1:
        array = array.rechunk({1: -1})
    # Optimising X and y apart would load a source that they share twice.
    return list(array.to_delayed(optimize_graph=False).ravel())


def _check_length(value: Any, name: str, lengths: list[int]) -> None:
    if len(value) != sum(lengths):
        raise InputError(
            f"{name} has {len(value)} rows where the others have {sum(lengths)}. "
            "Give each the same rows."
        )


def _memory_parts(value: Any, name: str, lengths: list[int]) -> list[Any]:
    from dask import delayed

    _check_length(value, name, lengths)
    rows, starts = getattr(value, "iloc", value), accumulate(lengths, initial=0)
    return [
        delayed(rows[start : start + length], traverse=False)
        for start, length in zip(starts, lengths, strict=False)
    ]


def partition(arguments: dict[str, Any]) -> Partitions:
    """Frames set the cuts if there are any, and else the first Dask array does."""
    arguments = {name: unwrapped(value) for name, value in arguments.items()}
    frames = {name: value for name, value in arguments.items() if is_dask_frame(value)}
    if frames:
        parts, lengths = _frame_parts(frames), None
    else:
        name = next(name for name, value in arguments.items() if is_dask(value))
        parts = {name: _array_parts(arguments[name], name, None)}
        lengths = _known_lengths(arguments[name])
    leading = next(iter(parts.values()))
    others = {name: value for name, value in arguments.items() if name not in parts}
    shuffles = dask_shuffles(leading[0]) if others else None
    if in_memory := [name for name, value in others.items() if not is_dask(value)]:
        require_dask_order([*frames.values()], f"Matching {in_memory[0]} to the rows by position")
    for name, value in others.items():
        if shuffles != (dask_shuffles(value) if is_dask(value) else set()):
            raise unordered_dask(f"Matching {name} to the rows by position")
        if not is_dask(value) or (frames and _known_lengths(value)):
            lengths = lengths or _count_rows(leading)
        if is_dask(value):
            parts[name] = _array_parts(value, name, lengths)
        else:
            parts[name] = _memory_parts(value, name, lengths or [])
        if len(parts[name]) != len(leading):
            raise _not_alike(name)
    return Partitions(list(zip(*map(parts.__getitem__, arguments), strict=True)), lengths)


def _joined(pieces: tuple[Any, ...]) -> Any:
    if row_index(pieces[0]) is not None:
        import pandas as pd

        return pd.concat(pieces)
    return (np.ma if any(map(np.ma.isMaskedArray, pieces)) else np).concatenate(pieces)


def computed_together(*values: Any) -> tuple[Any, ...]:
    """ARGUMENTS in memory. Computed apart, Dask collections could each be in another order."""
    if not any(map(is_dask, values)):
        return values
    from dask import compute

    arguments = dict(zip(ARGUMENTS, values, strict=False))
    given = {name: value for name, value in arguments.items() if hasattr(value, "__len__")}
    by_argument = dict(
        zip(given, zip(*compute(*partition(given).pieces), strict=True), strict=True)
    )
    lazy = {name: _joined(by_argument[name]) for name in given if is_dask(given[name])}
    return tuple((arguments | lazy).values())
