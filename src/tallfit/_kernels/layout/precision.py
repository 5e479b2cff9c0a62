"""A column's precision: the relative rounding that the rank rule allows for in its values."""

from typing import Any

from ..._jit import select

FLOAT64_PRECISION, FLOAT32_PRECISION, FLOAT16_PRECISION = 2.0**-45, 2.0**-23, 2.0**-10
BFLOAT16_PRECISION = 2.0**-7

#: Adding this and taking it away again rounds to a whole number.
_ROUNDER = 1.5 * 2.0**52


def is_whole(value: Any, precision: Any) -> Any:
    """Whether this is a whole number among those that its type holds without gaps.

    It serves NumPy's float64 arrays as well as registers.
    """
    return ((value + _ROUNDER) - _ROUNDER == value) & (abs(value) * precision <= 2.0)


def value_precision(value: Any, precision: Any) -> Any:
    return select(is_whole(value, precision), FLOAT64_PRECISION, precision)
