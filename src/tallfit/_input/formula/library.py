"""All that is asked of formulaic: its grammar, its contrasts and its splines."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._errors import FormulaError
from ..._extras import import_extra
from ..columns.levels import level_list, object_array

CONTRAST_NAMES = ("contr", "Treatment", "Sum", "Poly", "Helmert", "Diff")
#: Libraries whose `scale` or `poly` a caller may have imported, and does not mean in a formula.
HAVE_NAMESAKES = {"formulaic", "numpy", "patsy", "scipy", "sklearn", "statsmodels"}
SPLINES = ("bs", "cr", "cs", "cc")


class Node(NamedTuple):
    """An operator with its operands, each a Node, a variable's number or a numeral's text."""

    symbol: str
    operands: tuple[Any, ...]


def _formulaic() -> Any:
    return import_extra("formulaic", "formula")


def parse_grammar(text: str, number_of: Callable[[str, bool], int]) -> Node | None:
    """The formula's tree, with the implied intercept written out.

    text       a formula with no awkward name or string in it
    number_of  numbers each variable, given its text and whether that is Python
    """
    formulaic, words = _formulaic(), []
    try:
        for token in formulaic.parser.algos.tokenize(text):
            kind, word = token.kind.value, token.token
            if kind in ("name", "python"):
                word = f"v{number_of(word, kind == 'python')}"
            words.append("%in%" if word == "in" else word)
        tree = formulaic.parser.DefaultFormulaParser().get_ast(" ".join(words))
    except formulaic.errors.FormulaicError as error:
        raise SyntaxError(str(error).partition("\n")[0]) from error
    return _plain_tree(tree) if hasattr(tree, "operator") else None


def _plain_tree(tree: Any) -> Any:
    # A long sum leans left, far deeper than Python may recurse.
    spine = []
    while getattr(tree, "args", None):
        spine.append(tree)
        tree = tree.args[0]
    if hasattr(tree, "operator"):
        plain: Any = Node(tree.operator.symbol, ())
    else:
        plain = int(tree.token[1:]) if tree.kind.value == "name" else tree.token
    for node in reversed(spine):
        plain = Node(node.operator.symbol, (plain, *map(_plain_tree, node.args[1:])))
    return plain


def contrast_schemes() -> dict[str, Any]:
    return {name: _formulaic().transforms.TRANSFORMS[name] for name in CONTRAST_NAMES}


class Contrasts(NamedTuple):
    """A factor's columns: indicators of some levels, or else a matrix with a row for each level."""

    names: list[str]
    indicated: list[int]
    matrix: np.ndarray | None


def code_factor(name: str, levels: list[Any], scheme: Any, reduced: bool) -> Contrasts:
    """A `reduced` coding leaves out what a constant would span."""
    library = _formulaic().transforms.contrasts
    try:
        scheme = library.TreatmentContrasts if scheme is None else scheme
        scheme = scheme() if isinstance(scheme, type) else scheme
        if not isinstance(scheme, library.Contrasts):
            scheme = library.CustomContrasts(scheme)
        if isinstance(scheme, library.TreatmentContrasts):
            scheme = copy.copy(scheme)
            (scheme.base,) = level_list(object_array([scheme.base]))
        has_columns = len(levels) > reduced
        fields = list(scheme.get_coding_column_names(levels, reduced)) if has_columns else []
        pattern = scheme.get_factor_format(levels, reduced)
        names = [pattern.format(name=name, field=field) for field in fields]
        if isinstance(scheme, library.TreatmentContrasts) or not fields:
            places = {level: place for place, level in enumerate(levels)}
            return Contrasts(names, [places[field] for field in fields], None)
        return Contrasts(names, [], np.asarray(scheme.get_coding_matrix(levels, reduced)))
    except (ValueError, TypeError, IndexError) as error:
        raise FormulaError(f"The contrasts of {name} do not suit its levels: {error}") from error


def spline_basis(
    name: str, values: np.ndarray, options: dict[str, Any], knots: dict[str, Any]
) -> dict[int, np.ndarray]:
    return dict(_formulaic().transforms.TRANSFORMS[name](values, **options, _state=knots))


def spline_knots(
    name: str, options: dict[str, Any], values: np.ndarray, copies: np.ndarray | None
) -> dict[str, Any]:
    """What `spline_basis` needs of the fitted values, with a lower_bound and upper_bound."""
    knots: dict[str, Any] = {}
    spline_basis(name, values, options, knots)
    if copies is None:
        return knots
    extrapolation = options["extrapolation"]
    if name == "bs" and options.get("df"):
        inside = (values >= knots["lower_bound"]) & (values <= knots["upper_bound"])
        inside |= extrapolation == "extend"
        inner = slice(ends := options.get("degree", 3) + 1, -ends)
        shares = np.linspace(0, 1, len(knots["knots"][inner]) + 2)[1:-1]
        knots["knots"][inner] = _quantiles(values[inside], copies[inside], shares).tolist()
    # The other splines' knots go by the distinct values.
    if isinstance(options.get("constraints"), str):
        unconstrained = options | {"extrapolation": "clip" if extrapolation == "clip" else "extend"}
        free = spline_basis(name, values, unconstrained, knots | {"constraints": None})
        knots["constraints"] = np.array(
            [[np.average(each, weights=copies) for each in free.values()]]
        )
    return knots


def _quantiles(values: np.ndarray, copies: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """NumPy's, of the values repeated."""
    order = np.argsort(values)
    ends = np.cumsum(copies[order])
    below, fractions = np.divmod(shares * (ends[-1] - 1), 1)
    lower, upper = (
        values[order[np.searchsorted(ends, each, "right").clip(max=len(ends) - 1)]]
        for each in (below, below + 1)
    )
    return lower + (upper - lower) * fractions
