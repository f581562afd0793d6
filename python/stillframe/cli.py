"""The `stillframe` command."""

import argparse
import os
import platform
from collections.abc import Sequence

import numpy as np

import stillframe
from stillframe import _interpreter, _native, _settings
from stillframe.bench import command as bench


def _compilation() -> str:
    if _interpreter.why_unsupported:
        return f"off: {_interpreter.why_unsupported}"
    return "off" if _settings.disabled else "on"


def _info(_: argparse.Namespace) -> int:
    facts = {
        "stillframe": stillframe.__version__,
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        **_native.target_info(),
        "threads": _native.thread_count(),
        "compilation": _compilation(),
        **{name: os.environ.get(name, "(not set)") for name in _settings.NAMES},
    }
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:{width}}  {value}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="stillframe", description=stillframe.__doc__)
    parser.add_argument("--version", action="version", version=stillframe.__version__)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    commands.add_parser("info", help="show versions, the CPU and the settings").set_defaults(
        run=_info
    )
    bench.configure(commands.add_parser("bench", help="time programs against NumPy and Numba"))
    options = parser.parse_args(arguments)
    try:
        status: int = options.run(options)
    except KeyboardInterrupt:
        return 130
    return status
