"""Finding a factor's levels batch by batch, and telling whether they are what was meant."""

import numbers
import re
import unicodedata
from typing import Any, NamedTuple

from ..._caller import warn_input
from ..._engine.data.labels import Labels
from ..._errors import FormulaError
from ..._wording import listing
from ..columns.levels import joint_order, level_list, object_array, sort_levels
from ..sources.arguments import MAX_COLUMNS
from .parse.parsing import ParsedVariable

#: A text column with more levels is more likely an identifier than a factor.
_MOST_TEXT_LEVELS = 1000
#: Numbers or dates with more distinct values are more likely measurements than codes.
_MOST_NUMERALS = 20

_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?(?=[.,]?\d)[\d.,'’_ \xa0\u202f]+([eE][-+]?\d+)? ?[%€£)]?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]* ?(Z|UTC|[-+][\d:]+)?)?")
_MISSING_MARKERS = {"", "?", ".", "-", "--", "–", "—", "*", "na", "n/a", "n.a.", "#n/a", "<na>"} | {
    *("nan", "nat", "null", "none", "nil", "missing", "unknown", "\\n", "#value!", "#div/0!")
}


class FoundLevels(NamedTuple):
    """The levels seen in some batches, keyed by themselves, and the orders declared for them.

    It stops taking levels once it has more than a fit may have columns.
    """

    levels: dict[Any, Any]
    declared: tuple[tuple[Any, ...], ...]

    @classmethod
    def of(cls, labels: Labels) -> "FoundLevels":
        levels = level_list(labels.levels[: MAX_COLUMNS + 2])
        declared = [tuple(level_list(object_array(order))) for order in labels.declared]
        return cls({level: level for level in levels}, tuple(declared) if levels else ())

    def add(self, other: "FoundLevels") -> "FoundLevels":
        if len(self.levels) > MAX_COLUMNS + 1:
            return self
        # An integer displaces an equal float, which nulls may have made of it.
        better = {
            key: level
            for key, level in other.levels.items()
            if key not in self.levels or not isinstance(level, float)
        }
        declared = tuple(dict.fromkeys(self.declared + other.declared))
        return FoundLevels(self.levels | better, declared)


def check_level_count(variable: ParsedVariable, found: FoundLevels, is_plain_text: bool) -> None:
    """Refuse too many levels. It may be called on one batch, to refuse without reading on."""
    is_meant = variable.factor_options is not None or found.declared
    limit = MAX_COLUMNS + 1 if is_meant else _MOST_TEXT_LEVELS
    if len(found.levels) <= limit:
        return
    if is_plain_text:
        _check_not_numerals(variable, sorted(found.levels, key=str))
    remedy = (
        f"The limit is {MAX_COLUMNS:,} columns: group the rare levels."
        if is_meant
        else f"If each is meant to get a column, write C({variable.spelling})."
    )
    raise FormulaError(
        f"{variable.name} has over {limit:,} levels, such as "
        f"{listing(list(found.levels)[:3])}. {remedy}"
    )


def ordered_levels(variable: ParsedVariable, found: FoundLevels, is_plain_text: bool) -> list[Any]:
    """The factor's levels, the reference first, once they have passed every check."""
    name, levels = variable.name, object_array(found.levels.values())
    if not len(levels):
        raise FormulaError(f"{name} has no values, so there is nothing to fit. Leave it out.")
    check_level_count(variable, found, is_plain_text)
    if is_plain_text:
        _check_not_numerals(variable, sorted(levels, key=str))
    if len({str(level) for level in levels}) < len(levels):
        raise FormulaError(
            f"{name} has levels that are numbers in some rows and the same text in others. Give it "
            "one dtype throughout, as read_csv(dtype=...) does."
        )
    _warn_of_near_twins(name, list(levels))
    given = variable.factor_options and variable.factor_options.levels
    if given is None:
        order = joint_order(found.declared, name) if found.declared else []
        return list(levels[sort_levels(levels, order if set(levels) <= set(order) else None)])
    if extra := sorted(set(levels) - set(given), key=str):
        raise FormulaError(
            f"{name} has {listing(extra)} in the data but not in `levels`. "
            "Add them, or filter the rows."
        )
    return list(levels[sort_levels(levels, given)])


def _check_not_numerals(variable: ParsedVariable, levels: list[Any]) -> None:
    """Numbers or dates that were read as text would each get a dummy."""
    decoded = (each.decode("latin-1") if isinstance(each, bytes) else each for each in levels)
    texts = {
        level: text.strip()
        for level, text in zip(levels, decoded, strict=True)
        if isinstance(text, str)
    }
    if len(texts) == len(levels) and all(map(str.isdecimal, texts.values())):
        return  # codes
    markers = [level for level, text in texts.items() if text.lower() in _MISSING_MARKERS]
    dates = [level for level, text in texts.items() if _DATE.fullmatch(text)]
    numerals = [
        level
        for level in levels
        if isinstance(level, numbers.Real) or _NUMBER.fullmatch(texts.get(level, ""))
    ]
    most = max(numerals, dates, key=len)
    if 2 * len(most) <= len(levels) - len(markers) or (len(most) <= _MOST_NUMERALS and not markers):
        return
    is_odd = set(levels) - set(most)
    odd = [level for level in levels if level in is_odd]
    telling = (markers or odd or [max(most, key=lambda level: not str(level).isdecimal())])[0]
    remedy = (
        "Parse them and take their differences in days"
        if most is dates
        else "Convert it to numbers, with nulls where there is none"
    )
    raise FormulaError(
        f"{variable.name} is text that mostly reads as {'dates' if most is dates else 'numbers'}, "
        f"and holds {telling!r}. {remedy}; or, if each of its values is meant to be a level, write "
        f"C({variable.spelling})."
    )


def _warn_of_near_twins(name: str, levels: list[Any]) -> None:
    alike: dict[str, list[str]] = {}
    for level in (level for level in levels if isinstance(level, str)):
        alike.setdefault(unicodedata.normalize("NFKC", level).strip().casefold(), []).append(level)
    if twins := [level for same in alike.values() if len(same) > 1 for level in same]:
        warn_input(
            f"{name} has levels that differ only by case, outer spaces or Unicode form: "
            f"{listing(twins)}. Each is fitted as a level of its own. If they are meant to be "
            "one, clean the column first."
        )
