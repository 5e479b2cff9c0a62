"""Pieces of error messages."""

import difflib
from collections.abc import Iterable


def listing(names: Iterable[object], most: int = 10) -> str:
    """Names quoted for a message, cut short if there are many."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    by_lowercase = {each.lower(): each for each in known}
    nearest = difflib.get_close_matches(name.lower(), by_lowercase, n=1)
    return (
        f"Did you mean {by_lowercase[nearest[0]]!r}?"
        if nearest
        else f"There are {listing(by_lowercase.values())}."
    )
