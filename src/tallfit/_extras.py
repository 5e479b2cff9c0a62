"""Optional dependencies."""

import importlib
from types import ModuleType

from ._errors import MissingExtraError


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which could not be imported ({error}). "
            f'Install tallfit with its "{extra}" extra: pip install ".[{extra}]" in a clone.'
        ) from error
