"""Reaching the user's own code: for its variables, and to point warnings at it."""

import os
import sys
import warnings
from types import FrameType

from ._errors import InputWarning, RankWarning


def calling_frame() -> tuple[FrameType, int]:
    """The nearest frame outside tallfit, and its `stacklevel` as seen by our caller."""
    frame, level = sys._getframe(1), 1
    package = os.path.dirname(__file__) + os.sep
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    return frame, level


def warn_rank(message: str) -> None:
    warnings.warn(message, RankWarning, stacklevel=calling_frame()[1])


def warn_input(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=calling_frame()[1])
