"""The compile cache: one checksummed file for each variant of each kernel.

Numba's own cache misses edits to the files that a kernel imports, fails on a damaged file or a
full disk, and never removes anything. Only its choice of folder and its encoding are used here.
"""

import contextlib
import hashlib
import os
import pickle
import re
import secrets
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, config, serialize

from .target import TARGET

_RELATIVE_IMPORT = re.compile(rb"^from (\.+)([\w.]*) import (\w*)", re.MULTILINE)
_CHECKSUM_BYTES = 32


def _short_hash(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


#: Files made under other settings are another process's business, and are left alone.
_SETTINGS = _short_hash((TARGET, bool(config.BOUNDSCHECK), sys.implementation.cache_tag))


@cache
def _read_source(source: Path) -> tuple[str, list[Path]]:
    """A hash of the file, and the files that it imports from its own package."""
    text, imported = source.read_bytes(), []
    for dots, module, name in _RELATIVE_IMPORT.findall(text):
        place = source.parents[len(dots) - 1].joinpath(*module.decode().split("."))
        candidates = [Path(f"{place}.py"), place / "__init__.py", place / f"{name.decode()}.py"]
        imported += [each for each in candidates if each.is_file()]
    return hashlib.sha256(text).hexdigest(), imported


@cache
def source_digest(source: Path) -> str:
    """Changes with Numba, with this file, or with any that it imports, however indirectly."""
    reached, waiting = {source}, [source]
    while waiting:
        new = set(_read_source(waiting.pop())[1]) - reached
        reached |= new
        waiting += new
    return _short_hash([numba.__version__, *sorted(_read_source(each)[0] for each in reached)])


class KernelCache(caching.NullCache):
    """Takes the place of a Numba dispatcher's cache. A failure only costs a compilation."""

    def __init__(self, function: Callable[..., Any], source: Path, name: str) -> None:
        """Raises RuntimeError if Numba finds no folder that it can write to."""
        self._encoding = caching.CompileResultCacheImpl(function)
        folder = Path(self._encoding.locator.get_cache_path())
        self._sources = source.parent
        self._file = folder / f"{source.stem}.{name}.{_SETTINGS}.{source_digest(source)}.nbc"

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._file.name.encode() + payload).digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._file.read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != self._checksum(payload):
            return None
        context.refresh()
        return self._encoding.rebuild(context, pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._encoding.check_cachable(compiled):
            return
        payload = serialize.dumps(self._encoding.reduce(compiled))
        temporary = self._file.with_suffix(f".{secrets.token_hex(4)}.tmp")
        with contextlib.suppress(OSError):
            try:
                _remove_stale_files(self._file.parent, self._sources)
                temporary.write_bytes(self._checksum(payload) + payload)
                os.replace(temporary, self._file)
            finally:
                temporary.unlink(missing_ok=True)


@cache  # once in a process is enough
def _remove_stale_files(folder: Path, sources: Path) -> None:
    for file in folder.glob(f"*.{_SETTINGS}.*.nbc"):
        module, *_, digest, _ = file.name.split(".")
        source = sources / f"{module}.py"
        if not source.is_file() or digest != source_digest(source):
            file.unlink(missing_ok=True)
