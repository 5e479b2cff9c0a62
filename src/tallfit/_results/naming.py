"""Finding a fit's columns and terms by what the user calls them."""

import numbers
import re
from typing import Any

from .._errors import InputError
from .._input.design import Design
from .._lazy import lazy
from .._wording import listing, suggestion


def _tidied(name: str) -> str:
    """Outside a level's square brackets, spaces and the kind of quote do not matter."""
    return re.sub(r"(\[.*?\])|\s", lambda match: match[1] or "", name).replace('"', "'")


class Naming:
    """`names` are the coefficients', of which the last are the Design's columns."""

    def __init__(self, names: list[str], design: Design) -> None:
        self.names, self._design = names, design

    @lazy
    def terms(self) -> dict[str, list[int]]:
        """Where each term's columns stand in `names`."""
        terms: dict[str, list[int]] = {}
        own = self._design.terms()
        for position, term in enumerate(own, len(self.names) - len(own)):
            terms.setdefault(term, []).append(position)
        return terms

    @lazy
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def find(self, text: str) -> list[int] | None:
        """The positions of the column of this name, or else of such a term."""
        if text in self._places:
            return [self._places[text]]
        found = self.terms.get(text) or self.terms.get(self._design.term_spelt(text) or "")
        if found or not self._design.formula or "(" not in text:
            return found
        alike = [j for j, name in enumerate(self.names) if _tidied(name) == _tidied(text)]
        return alike if len(alike) == 1 else None

    def positions(self, key: Any) -> list[int]:
        """Of a term, or of a column that is given by name or by index."""
        if not isinstance(key, str):
            return [position_in(self.names, key, "column")]
        if (found := self.find(key)) is None:
            hint = suggestion(key, dict.fromkeys([*self.terms, *self.names]))
            raise InputError(f"The fit has no column or term {key!r}. {hint}")
        return found

    def only(self, positions: list[int]) -> int:
        """Of a term's, where one column is needed."""
        if len(positions) > 1:
            names = [self.names[each] for each in positions]
            raise InputError(
                f"That term has {len(names)} columns, and this takes one. Name one of "
                f"{listing(names)}; or, to test them together, give the term alone to wald."
            )
        return positions[0]

    def position(self, column: Any) -> int:
        return self.only(self.positions(column))


def position_in(names: list[str], key: Any, noun: str) -> int:
    if isinstance(key, str):
        if key not in names:
            raise InputError(f"The fit has no {noun} {key!r}. {suggestion(key, names)}")
        return names.index(key)
    is_index = isinstance(key, numbers.Integral) and not isinstance(key, bool)
    if not is_index or not -len(names) <= key < len(names):
        hint = f" For the one of that name, write {str(key)!r}." if str(key) in names else ""
        raise InputError(
            f"A {noun} is a name or an index from 0 to {len(names) - 1}, not {key!r}.{hint}"
        )
    if str(key) in names and names[key] != str(key):
        raise InputError(
            f"{key} could mean two {noun}s. Write {str(key)!r} for the one of that name, or "
            f"{names[key]!r} for the one at that index."
        )
    return int(key) % len(names)
