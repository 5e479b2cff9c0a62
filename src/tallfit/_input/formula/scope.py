"""What the names in a formula refer to."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._errors import FormulaError
from ..._wording import suggestion
from . import syntax
from .transforms import MERGEABLE, SPLINES

_CODINGS = ("contr", "Treatment", "Sum", "Poly", "Helmert", "Diff")


class Scope:
    """What names mean: first the data's columns, then the caller's variables, then formulaic's."""

    def __init__(self, columns: list[str], borrowed: Mapping[str, Any]) -> None:
        self.columns = dict.fromkeys(columns)
        self.borrowed = borrowed
        self.provided = syntax.provided_names()

        self.allows_arrays = False

    def for_options(self) -> "Scope":
        """An option, such as a spline's knots, may be an array: it cannot be taken for rows."""
        scope = copy.copy(self)
        scope.allows_arrays = True
        return scope

    def column(self, name: str) -> str:
        if name not in self.columns:
            raise FormulaError(
                f"The formula uses {name!r}, which is not a column of the data. "
                f"{suggestion(name, self.columns)}"
            )
        return name

    def value(self, name: str, is_called: bool) -> Any:
        # A caller's stray `C`, or patsy's `Treatment`, must not displace the formula's own.
        is_grammar = name in _CODINGS or (is_called and name in ("C", "I", *MERGEABLE, *SPLINES))
        own = self.borrowed.get(name, self)
        allowed = syntax.is_borrowable(own) or (self.allows_arrays and isinstance(own, np.ndarray))
        if allowed and not is_grammar and (callable(own) or not is_called):
            return copy.deepcopy(own) if isinstance(own, list | dict | set | np.ndarray) else own
        if name in self.provided:
            return self.provided[name]
        if is_called:
            raise FormulaError(
                f"The formula calls {name}, which is not defined. "
                "Define or import it where lm is called."
            )
        return self.column(name)
