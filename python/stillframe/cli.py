"""Implements the `stillframe` command, which imports and runs the chosen subcommand."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import stillframe
from stillframe._errors import DeviceError, UsageError
from stillframe._support.text import printable


class _Command(NamedTuple):
    module: str
    """The module has the functions `configure` and `run`, and is imported only if it is chosen."""
    summary: str
    runs_program: bool = False
    """The command runs a user's program, so Python itself reports exceptions and Ctrl-C."""


_COMMANDS = {
    "run": _Command("_acceleration.command", "run a script, accelerated with no edits", True),
    "explain": _Command("_explain.command", "run a script, and show what was compiled", True),
    "migrate": _Command("migrate.command", "write a copy of a tree with decorators added"),
    "bench": _Command("bench.command", "time programs against NumPy and the peers"),
    "package": _Command("_packages.command", "create, show, verify or run a package"),
    "cache": _Command("_cli.cache_command", "show or clear the compiled code on disk"),
    "info": _Command("_cli.info_command", "show versions, the CPU and the settings"),
}


class _Parser(argparse.ArgumentParser):
    """Also accepts options between positional arguments, as do the parsers of its subcommands."""

    _is_retrying = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        parsed = super().parse_known_args(args, namespace)
        takes_list = any(action.nargs == "*" for action in self._actions)
        # In older versions of Python, intermixed parsing calls this method.
        if not parsed[1] or not takes_list or self._is_retrying:
            return parsed
        self._is_retrying = True
        try:
            return self.parse_known_intermixed_args(args)
        finally:
            self._is_retrying = False


def _formatter(prog: str) -> argparse.HelpFormatter:
    """Use a fixed width, since asking for the terminal's would import shutil on every run."""
    return argparse.HelpFormatter(prog, width=100)


def _choose(arguments: Sequence[str]) -> str:
    parser = argparse.ArgumentParser(prog="stillframe", description=stillframe.__doc__)
    parser.add_argument("--version", action="version", version=stillframe.__version__)
    commands = parser.add_subparsers(
        title="commands", dest="name", required=True, metavar="COMMAND"
    )
    for name, command in _COMMANDS.items():
        commands.add_parser(name, help=command.summary)
    return str(parser.parse_args(arguments[:1]).name)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or those of the process, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    name = arguments[0] if arguments and arguments[0] in _COMMANDS else _choose(arguments)
    command = _COMMANDS[name]
    module = importlib.import_module(f"stillframe.{command.module}")
    parser = _Parser(
        f"stillframe {name}",
        description=command.summary,
        formatter_class=_formatter,
        allow_abbrev=not command.runs_program,
    )
    module.configure(parser)
    options = parser.parse_args(arguments[1:])
    try:
        return int(module.run(options))
    except (UsageError, DeviceError, OSError, ModuleNotFoundError, KeyboardInterrupt) as error:
        if command.runs_program and type(error) not in (UsageError, stillframe.SettingsError):
            raise
        if isinstance(error, KeyboardInterrupt):
            return 130
        print(f"stillframe {name}: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
