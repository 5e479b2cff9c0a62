"""What the names in a formula refer to."""

import ast
import builtins
import copy
import numbers
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...._errors import FormulaError
from ...._wording import suggestion
from ..evaluate import syntax
from ..library import CONTRAST_NAMES, HAVE_NAMESAKES, contrast_schemes
from . import traps
from .quoting import is_spellable, quoted_name, spelling

_FUNCTIONS = {"np": np, "I": syntax.identity, "exp10": syntax.exp10} | {
    name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "exp2", "sqrt")
}
_UNDEFINED: Any = object()


class Scope(NamedTuple):
    """What names mean: first the data's columns, then the caller's variables, then our own.

    formula     its text outside quotes, for hints
    in_options  as for a spline's knots or a factor's contrasts, which cannot be rows: an array
                may be borrowed, and a column is the last thing that a name could mean
    """

    columns: Mapping[str, None]
    borrowed: Mapping[str, Any]
    formula: str
    in_options: bool = False

    def column(self, name: str) -> str:
        if name in self.columns:
            return name
        unquoted = [each for each in self.columns if name in each and each in self.formula]
        if awkward := [each for each in unquoted if not is_spellable(each)]:
            hint = f"The column {awkward[0]!r} needs backticks: write {spelling(awkward[0])}."
        else:
            hint = suggestion(name, self.columns)
        raise FormulaError(f"The formula uses {name!r}, which is not a column of the data. {hint}")

    def column_named(self, node: ast.Name, attribute: str = "") -> str | None:
        """The column that a Name, perhaps followed by this attribute, stands for, if any."""
        if (quoted := quoted_name(node)) is not None:
            return self.column(quoted)
        if node.id not in self.columns:
            return None
        other = self._find(node.id, False) if attribute or self.in_options else _UNDEFINED
        is_module = isinstance(other, ModuleType) and hasattr(other, attribute)
        return None if is_module or (self.in_options and other is not _UNDEFINED) else node.id

    def value(self, name: str, is_called: bool) -> Any:
        value = self._find(name, is_called)
        if value is not _UNDEFINED:
            return (
                copy.deepcopy(value) if isinstance(value, list | dict | set | np.ndarray) else value
            )
        if is_called or name.isupper():
            traps.check_own_spelling(name)
        if is_called:
            raise FormulaError(
                f"The formula calls {name}, which is not defined. "
                "Define or import it where lm is called."
            )
        return self.column(name)

    def calls_own(self, node: ast.AST, name: str) -> bool:
        """Whether this calls the formula's own i or offset, and not a function of the caller's."""
        return syntax.called_name(node) == name and not callable(self.borrowed.get(name))

    def check_not_redefined(self, transform: str) -> None:
        own = self.borrowed.get(transform)
        library = str(getattr(own, "__module__", "")).partition(".")[0]
        if isinstance(own, FunctionType) and library not in HAVE_NAMESAKES:
            raise FormulaError(
                f"{transform} is both a function of yours and one of the formula's own. Rename "
                "yours; the formula then calls whichever it names."
            )

    def _find(self, name: str, is_called: bool) -> Any:
        # A caller's stray `I`, or patsy's `Treatment`, must not displace the formula's own.
        if name in CONTRAST_NAMES:
            return contrast_schemes()[name]
        own = self.borrowed.get(name, _UNDEFINED)
        if (callable(own) and name != "I") if is_called else self._may_borrow(own):
            return own
        return _FUNCTIONS.get(name, vars(builtins).get(name, _UNDEFINED))

    def _may_borrow(self, value: Any) -> bool:
        """Rows must come from the data."""
        if isinstance(value, list | tuple | dict | set):
            return len(value) <= 10_000
        if isinstance(value, np.ndarray):
            return self.in_options
        is_scalar = isinstance(value, numbers.Number | str | np.generic | ModuleType)
        return is_scalar or hasattr(value, "isoformat") or callable(value)
