"""The container of a saved Accumulator: an atomic, versioned, checksummed .npz."""

import hashlib
import json
import os
import secrets
import shutil
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._errors import StateFileError

FORMAT, VERSION = "tallfit.Accumulator", 2


def _checksum(members: dict[str, np.ndarray]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(members):
        digest.update(name.encode())
        digest.update(members[name].tobytes())
    return digest.digest()


def write_archive(
    path: str | os.PathLike[str], header: dict[str, Any], arrays: dict[str, np.ndarray]
) -> None:
    """Replace the file in one step, once all of the new one is on the disk.

    The header has its own "version".
    """
    text = json.dumps({"format": FORMAT} | header)
    members: dict[str, Any] = {name: array.astype("<f8") for name, array in arrays.items()}
    members["header"] = np.frombuffer(text.encode(), np.uint8)
    members["sha256"] = np.frombuffer(_checksum(members), np.uint8)
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            np.savez(file, **members)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
    if os.name == "posix":  # the new name must outlast a power cut too
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """`np.load` would allocate whatever shape the file claims; this reads only what is there."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(member)
        if fortran or dtype not in (np.dtype("<f8"), np.dtype(np.uint8)):
            raise ValueError(f"{name} has the wrong type")
        return np.frombuffer(b"".join(iter(lambda: member.read(1 << 20), b"")), dtype).reshape(
            shape
        )


def damaged(path: Any, reason: Any) -> StateFileError:
    return StateFileError(
        f"{path} has been altered or is corrupt ({reason}). "
        "Use an earlier checkpoint, or fit the rows again."
    )


def _open(path: Any, file: IO[bytes]) -> zipfile.ZipFile:
    start = file.read(4)
    if not zipfile.is_zipfile(file):
        if b"PK\x03\x04".startswith(start):
            raise StateFileError(
                f"{path} is truncated: its end is missing or damaged. "
                "Copy it again, or use an earlier checkpoint."
            )
        raise _foreign(path)
    archive = zipfile.ZipFile(file)
    if not {"header.npy", "sha256.npy"} & set(archive.namelist()):
        raise _foreign(path)
    return archive


def _foreign(path: Any) -> StateFileError:
    return StateFileError(
        f"{path} is not a tallfit state file. Load one that Accumulator.save wrote."
    )


def read_archive(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with open(path, "rb") as file:
        try:
            archive = _open(path, file)
            header = json.loads(_read_member(archive, "header.npy").tobytes())
            if header["format"] != FORMAT:
                raise _foreign(path)
            if header["version"] > VERSION:
                raise StateFileError(
                    f"{path} has format version {header['version']}, from a newer tallfit; "
                    f"this one reads up to version {VERSION}. Upgrade tallfit."
                )
            members = {
                name.removesuffix(".npy"): _read_member(archive, name)
                for name in set(archive.namelist())
            }
            if members.pop("sha256").tobytes() != _checksum(members):
                raise ValueError("its checksum does not match")
        except StateFileError:
            raise
        except Exception as error:  # zipfile, json and NumPy each have their own ways to object
            raise damaged(path, error) from error
    del members["header"]
    return header, members
