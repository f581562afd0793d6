"""Finds and inspects the disk cache's folder, whose layout `codegen/llvm/disk_cache.h` defines."""

import os
import re
import stat
from collections.abc import Iterator

DEFAULT_MEBIBYTES = 256


def find_folder(chosen: str) -> str | None:
    """Return the chosen folder or the default one, or None if that needs a home and has none."""
    if chosen:
        return os.path.abspath(os.path.expanduser(chosen))
    bases = os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")
    return next((os.path.join(base, "stillframe") for base in bases if os.path.isabs(base)), None)


def _shards(folder: str) -> Iterator[os.DirEntry[str]]:
    for shard in list(os.scandir(folder)) if os.path.isdir(folder) else ():
        if re.fullmatch(r"code-\d+", shard.name) and shard.is_dir(follow_symlinks=False):
            yield shard


def why_unused(folder: str) -> str | None:
    if not os.path.exists(folder):
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        can_make = os.path.isdir(folder) and os.access(folder, os.W_OK)
        return None if can_make else f"it cannot be made in {folder}"
    if not os.path.isdir(folder):
        return "it is no folder"
    for name, status in ("it", os.stat(folder)), *((s.name, s.stat()) for s in _shards(folder)):
        if status.st_uid != os.geteuid():
            return f"{name} belongs to another user"
        if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            return f"others can write to {name}; chmod -R go-w mends that"
    return None


def entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """Yield only the cache's own files. Anything else in the folder belongs to the user."""
    for shard in _shards(folder):
        for entry in list(os.scandir(shard)):
            if re.fullmatch(r"[0-9a-f]{40}(\.\d+)?", entry.name):
                yield entry
