"""Optional dependencies."""

import importlib
import re
from types import ModuleType

from ._errors import MissingExtraError

#: The oldest releases that work. Polars and pyarrow are held to theirs only for batches.
OLDEST = {
    "dask": "2025.5",
    "formulaic": "1.1",
    "matplotlib": "3.9",
    "polars": "1.34",  # collect_batches
    "pyarrow": "19",  # before it, a buffered read of Parquet can crash
    "sklearn": "1.6",
}


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def check_version(library: str, purpose: str = "This") -> None:
    version = getattr(importlib.import_module(library), "__version__", "")
    if () < _release(version) < _release(OLDEST[library]):
        package = "scikit-learn" if library == "sklearn" else library
        raise MissingExtraError(
            f"{purpose} needs {package} {OLDEST[library]} or later, and {version} is installed. "
            f"Upgrade it: pip install --upgrade {package}"
        )


def import_extra(module: str, extra: str) -> ModuleType:
    library = module.partition(".")[0]
    try:
        imported = importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {library}, which could not be imported ({error}). "
            f'Install tallfit with its "{extra}" extra: pip install ".[{extra}]" in a clone.'
        ) from error
    check_version(library)
    return imported
