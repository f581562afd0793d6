"""Implements `stillframe cache`, which shows or clears the disk cache of compiled code."""

import argparse
import contextlib
import os

from stillframe import _interpreter
from stillframe._config import disk_cache, settings


def _show_cache(folder: str) -> None:
    sizes = []
    for entry in disk_cache.entries(folder):
        with contextlib.suppress(FileNotFoundError):  # Another process may be pruning.
            sizes.append(max(entry.stat().st_size, entry.stat().st_blocks * 512))
    reason = _interpreter.why_unsupported or (
        disk_cache.why_unused(folder) if settings.get("cache_size") else "its size is 0"
    )
    print(f"folder   {folder}{f' (not used: {reason})' if reason else ''}")
    print(f"entries  {len(sizes)}")
    print(f"size     {sum(sizes) / 2**20:.1f} MiB of {settings.get('cache_size')} MiB")


def _clear_cache(folder: str) -> None:
    entries = list(disk_cache.entries(folder))
    for entry in entries:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(entry)
    print(f"removed {len(entries)} entries from {folder}")


_CACHE_ACTIONS = {"info": _show_cache, "clear": _clear_cache}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=_CACHE_ACTIONS)


def run(options: argparse.Namespace) -> int:
    settings.load()
    if settings.cache_folder is None:
        raise OSError("there is no home folder; set STILLFRAME_CACHE_DIR")
    _CACHE_ACTIONS[options.action](settings.cache_folder)
    return 0
