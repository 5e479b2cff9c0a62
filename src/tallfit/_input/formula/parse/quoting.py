"""Keeping column names and strings away from the parsers, which would mistake or rewrite them.

Each is swapped for a plain token first. In a parsed tree, a column that was quoted, or that Python
cannot spell, is a Name whose text is in backticks.
"""

import ast
import copy
import keyword
import re
import unicodedata
from collections.abc import Container

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_LEXEME = re.compile(rf"(?P<string>{_STRING})|`(?P<quoted>[^`]*)`|(?<![\w.])\w+", re.DOTALL)

#: Left to mean what they do in an expression, even if a column has the name.
_EXPRESSION_KEYWORDS = {"True", "False", "None", "and", "or", "not", "in", "is", "if", "else"}


def is_spellable(name: str) -> bool:
    """Whether Python reads this text as a name, and as no other name."""
    is_name = name.isidentifier() and not keyword.iskeyword(name)
    return is_name and unicodedata.is_normalized("NFKC", name)


def spelling(name: str) -> str:
    """How to write a column in a formula."""
    if is_spellable(name):
        return name
    return f"Q({name!r})" if "`" in name else f"`{name}`"


def quoted_name(node: ast.Name) -> str | None:
    return node.id[1:-1] if node.id.startswith("`") else None


def display(tree: ast.expr) -> str:
    """The Python as a coefficient's name has it."""
    tree = copy.deepcopy(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and is_spellable(name := quoted_name(node) or ""):
            node.id = name
    return ast.unparse(tree)


class MaskedFormula:
    """`text` is the formula with a token for each string and each awkward name."""

    def __init__(self, formula: str, columns: Container[str]) -> None:
        self._prefix = "_token"
        while self._prefix in formula:
            self._prefix += "_"
        self._columns = columns
        self._names: dict[str, str] = {}
        self._strings: list[str] = []
        self.text = _LEXEME.sub(self._mask, formula)

    def _mask(self, match: re.Match[str]) -> str:
        word = match[0]
        if match["string"]:
            self._strings.append(word)
            return f"'{self._prefix}{len(self._strings) - 1}'"
        if match["quoted"] is not None:
            word = match["quoted"]
        elif word not in self._columns or not _is_awkward(word):
            return word
        token = f"{self._prefix}n{len(self._names)}_"
        self._names[token] = word
        return f" {token}"

    def column(self, word: str) -> str:
        """The name that a word of `text` stands for."""
        return re.sub(rf"{self._prefix}n\d+_", lambda match: self._names[match[0]], word)

    def source(self, python: str) -> str:
        """A piece of `text` that Python can parse, with its strings back."""
        pattern = rf"'{self._prefix}(\d+)'"
        return re.sub(pattern, lambda match: self._strings[int(match[1])], python).strip()

    def as_written(self, source: str) -> str:
        pattern = rf" ?({self._prefix}n\d+_)"
        return re.sub(pattern, lambda match: spelling(self._names[match[1]]), source)

    def unmasked(self, tree: ast.expr) -> ast.expr:
        tree = copy.deepcopy(tree)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in self._names:
                node.id = f"`{self._names[node.id]}`"
            elif isinstance(node, ast.keyword) and node.arg in self._names:
                node.arg = self._names[node.arg]
        return tree


def _is_awkward(word: str) -> bool:
    is_number = word[0] in "0123456789"
    return not is_spellable(word) and not is_number and word not in _EXPRESSION_KEYWORDS
