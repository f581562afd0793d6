"""Implements `stillframe run`, which runs a script or a module with its hot code compiled."""

import argparse
import atexit
import os
import sys
import time

from stillframe._acceleration import program
from stillframe._acceleration.watcher import Watcher
from stillframe._config import configuration, settings
from stillframe._errors import UsageError


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-m", action="store_true", dest="is_module", help="run a module instead")
    for setting in configuration.SETTINGS:
        effect = setting.effect.replace("`", "")
        if setting.kind is configuration.SWITCH:
            parser.add_argument(setting.flag, action=argparse.BooleanOptionalAction, help=effect)
        elif setting.kind is configuration.MODULES:
            parser.add_argument(setting.flag, action="append", metavar="PACKAGE", help=effect)
        else:
            parser.add_argument(setting.flag, metavar="VALUE", help=effect)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script and its arguments")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    parser.add_argument("--json", metavar="FILE", help="write the report there, as JSON")
    add_program_arguments(parser)


def writable(path: str) -> str:
    """Check that the file can be written, and return its absolute path.

    A relative path would not do, since the program may change its working directory.
    """
    folder = os.path.dirname(whole := os.path.abspath(path))
    if os.path.isdir(whole) or not os.access(whole if os.path.exists(whole) else folder, os.W_OK):
        raise UsageError(f"cannot write {path}")
    return whole


def report_at_exit(watcher: Watcher, json_file: str | None) -> None:
    # Importing these any later would make CPython forget that Ctrl-C has ended the program.
    import json

    from stillframe._acceleration import report

    process, started = os.getpid(), time.thread_time()

    @atexit.register
    def write() -> None:
        if os.getpid() != process:
            return
        found = report.of_watchers([watcher])
        if json_file is not None:
            with open(json_file, "w", encoding="utf-8") as file:
                json.dump(report.as_json(found), file, indent=1)
        if settings.get("report") and sys.__stderr__ and not sys.__stderr__.closed:
            omitted = report.omissions(found, time.thread_time() - started)
            print(report.as_text(found), *omitted, sep="\n", file=sys.__stderr__)


def run(options: argparse.Namespace) -> int:
    chosen = program.Program(options.command, options.is_module)
    settings.load(chosen.folder, vars(options))
    chosen.check_names(vars(options))
    json_file = options.json and writable(options.json)
    watcher = program.watch_users_code()
    if settings.get("report") or json_file:
        report_at_exit(watcher, json_file)
    try:
        chosen.run(watcher)
    except BaseException as error:
        program.pass_on(error)
    return 0
