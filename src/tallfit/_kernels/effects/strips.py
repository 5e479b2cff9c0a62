"""Tables with a row for each level, cut into *strips* of columns that each fit one vector.

Strip s has columns s * W on, and starts at word s * W * levels. The last may be narrower than W.
"""

from typing import Any

from ..._jit import W, inline, select

#: A strip's possible widths. A kernel that works on one strip has a variant for each.
STRIP_WIDTHS = [width for width in (2, 4, 8) if width <= W]
STRIP_VARIANTS = len(STRIP_WIDTHS)


@inline
def strip_variant(columns: int) -> int:
    """Of the strip that begins with this many columns to go."""
    variant: Any = 0
    for width in STRIP_WIDTHS[:-1]:
        variant = variant + select(columns > width, 1, 0)
    return variant
