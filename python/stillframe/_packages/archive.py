"""Reads and writes a package's zip file, and checks each member against the manifest's digest."""

import contextlib
import dataclasses
import hashlib
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from stillframe import _native
from stillframe._errors import PackageError
from stillframe._packages.specs import Entry

FORMAT = 1
_MANIFEST = "manifest.json"
# These must match the limits in runtime/package/manifest.h.
_LARGEST_MANIFEST = 4 << 20
_UNPACKED_ANYWAY = 64 << 20
_MOST_EXPANSION = 100

FilePath = str | os.PathLike[str]


@dataclasses.dataclass
class Archive:
    manifest: Entry
    members: dict[str, bytes]


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` atomically if the block succeeds."""
    partial = Path(path).with_name(f".stillframe-partial-{uuid.uuid4().hex}")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def write(archive: Archive, path: FilePath) -> None:
    """Write the package. It is not compressed, so its bytes depend on no library's version."""
    if Path(path).suffix.lower() == ".onnx":
        raise PackageError(f"{os.fspath(path)} cannot be written: only `export` makes ONNX models")
    members = dict(sorted(archive.members.items()))
    listed = {name: {"size": len(data), "sha256": _digest(data)} for name, data in members.items()}
    manifest = archive.manifest | {"format": FORMAT, "members": listed}
    text = json.dumps(manifest, indent=1, sort_keys=True, allow_nan=False).encode()
    try:
        _native.check_manifest(text)
    except ValueError as cause:
        raise PackageError(f"{os.fspath(path)} cannot be written: {cause}") from None
    with replacing(path) as file, zipfile.ZipFile(file, "w") as packed:
        for name, data in {_MANIFEST: text, **members}.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            packed.writestr(entry, data)
        packed.comment = _digest(text).encode()


def _unpack(packed: zipfile.ZipFile, name: str, size: int) -> bytes:
    entry = packed.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or entry.flag_bits & 1:
        raise ValueError(f"{name!r} is encrypted, or compressed by another method than deflate")
    if entry.file_size != size:
        raise ValueError(f"{name!r} has been altered")
    with packed.open(entry) as member:
        return member.read(size + 1)


def _read(packed: zipfile.ZipFile, file_size: int) -> Archive:
    entries = packed.infolist()
    if (
        total := sum(entry.file_size for entry in entries)
    ) > _UNPACKED_ANYWAY + _MOST_EXPANSION * file_size:
        raise ValueError(
            f"it would unpack to {total:,} bytes, more than {_MOST_EXPANSION} times its size"
        )
    if _MANIFEST not in packed.namelist():
        raise ValueError(f"it has no {_MANIFEST}")
    if (size := packed.getinfo(_MANIFEST).file_size) > _LARGEST_MANIFEST:
        raise ValueError(f"its manifest is larger than {_LARGEST_MANIFEST >> 20} MiB")
    text = _unpack(packed, _MANIFEST, size)
    _native.check_manifest(text)
    if _digest(text).encode() != packed.comment:
        raise ValueError("its manifest has been altered")
    manifest = json.loads(text)
    names = sorted(entry.filename for entry in entries)
    if names != sorted([_MANIFEST, *manifest["members"]]):
        odd = min(set(names) ^ {_MANIFEST, *manifest["members"]}, default="a name twice")
        raise ValueError(f"its members are not those that its manifest lists: {odd!r}")
    members = {}
    for name, listed in manifest["members"].items():
        members[name] = _unpack(packed, name, listed["size"])
        if len(members[name]) != listed["size"] or _digest(members[name]) != listed["sha256"]:
            raise ValueError(f"{name!r} has been altered")
    return Archive(manifest, members)


def read(path: FilePath) -> Archive:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as packed:
                return _read(packed, os.fstat(file.fileno()).st_size)
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            NotImplementedError,
            OverflowError,
        ) as cause:
            reason = f"it is cut short, damaged, or no package ({cause})"
        except ValueError as cause:
            reason = str(cause)
        except MemoryError:
            reason = "there is too little memory"
    raise PackageError(f"{os.fspath(path)} cannot be loaded: {reason}")
