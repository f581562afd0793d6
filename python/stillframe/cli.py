"""The `stillframe` command."""

import argparse
import contextlib
import os
import sys
from collections.abc import Sequence

import stillframe
from stillframe import _cache, _facts, _interpreter, _settings
from stillframe.bench import command as bench


def _info(_: argparse.Namespace) -> int:
    facts = _facts.gather()
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:{width}}  {value}")
    return 0


def _show_cache(folder: str) -> None:
    sizes = []
    for entry in _cache.entries(folder):
        with contextlib.suppress(FileNotFoundError):  # Another process may be pruning.
            sizes.append(entry.stat().st_size)
    reason = _interpreter.why_unsupported or (
        _cache.why_unused(folder) if _settings.cache_mebibytes else "STILLFRAME_CACHE_SIZE is 0"
    )
    print(f"folder   {folder}{f' (not used: {reason})' if reason else ''}")
    print(f"entries  {len(sizes)}")
    print(f"size     {sum(sizes) / 2**20:.1f} MiB of {_settings.cache_mebibytes} MiB")


def _clear_cache(folder: str) -> None:
    entries = list(_cache.entries(folder))
    for entry in entries:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(entry)
    print(f"removed {len(entries)} entries from {folder}")


_CACHE_ACTIONS = {"info": _show_cache, "clear": _clear_cache}


def _run_cache(options: argparse.Namespace) -> int:
    try:
        if _settings.cache_folder is None:
            raise OSError("there is no home folder; set STILLFRAME_CACHE_DIR")
        _CACHE_ACTIONS[options.action](_settings.cache_folder)
    except OSError as error:
        print(f"stillframe cache: {error}", file=sys.stderr)
        return 1
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="stillframe", description=stillframe.__doc__)
    parser.add_argument("--version", action="version", version=stillframe.__version__)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    commands.add_parser("info", help="show versions, the CPU and the settings").set_defaults(
        run=_info
    )
    bench.configure(commands.add_parser("bench", help="time programs against NumPy and the peers"))
    cache = commands.add_parser("cache", help="show or clear the compiled code on disk")
    cache.add_argument("action", choices=_CACHE_ACTIONS)
    cache.set_defaults(run=_run_cache)
    options = parser.parse_args(arguments)
    try:
        status: int = options.run(options)
    except KeyboardInterrupt:
        return 130
    return status
