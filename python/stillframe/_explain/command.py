"""Implements `stillframe explain`, which runs a program and reports how it was compiled."""

import argparse
import functools
import os

from stillframe import _decorators
from stillframe._acceleration import program
from stillframe._acceleration.command import add_program_arguments, report_at_exit, writable
from stillframe._acceleration.eager import EagerWatcher
from stillframe._acceleration.watcher import Watcher, scope_of_run
from stillframe._config import settings
from stillframe._errors import DeviceError, UsageError
from stillframe._explain.watched import record
from stillframe._options import DEVICES


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (SCRIPT[:FUNCTION] | -m MODULE[:FUNCTION]) [ARGUMENT ...]"
    parser.add_argument("--html", metavar="FILE", help="write a page there instead of printing")
    parser.add_argument("--ir", action="store_true", help="add the graph's IR and LLVM's")
    parser.add_argument("--assembly", action="store_true", help="add the assembly")
    parser.add_argument(
        "--device", choices=DEVICES, help="compile all of it for that one; npu adds the assembly"
    )
    add_program_arguments(parser)


def _split_off_function(command: list[str]) -> tuple[list[str], str]:
    if not command or os.path.exists(command[0]) or ":" not in command[0]:
        return command, ""
    script, _, function = command[0].rpartition(":")
    return [script, *command[1:]], function


def run(options: argparse.Namespace) -> int:
    command, wanted = _split_off_function(options.command)
    chosen = program.Program(command, options.is_module)
    settings.load(chosen.folder, vars(options))
    chosen.check_names(vars(options))
    html_file = options.html and writable(options.html)
    _decorators.forced_device = options.device
    options.assembly |= options.device == "npu"
    try:
        flavor = _decorators.make_options("explain", "cpu", settings.get("fastmath"), None, None)
    except DeviceError as missing:
        raise UsageError(str(missing)) from None
    # Compiling for the emulated NPU never pays, so everything is compiled eagerly there, unless the
    # user has named one function.
    watcher: Watcher
    if wanted or flavor.device:
        watcher = EagerWatcher(flavor, scope_of_run(), only=wanted)
    else:
        watcher = program.watch_users_code()
    if settings.get("report"):
        report_at_exit(watcher, None)

    from stillframe._explain.api import Explanation

    process = os.getpid()
    model, raised = record(functools.partial(chosen.run, watcher), command[0], [watcher])
    if os.getpid() == process:
        if wanted:
            model.keep_only(wanted)
            if not model.regions and raised is None:
                raise UsageError(f"{command[0]} never called a function named {wanted}")
        explanation = Explanation(model)
        if html_file:
            explanation.write_html(html_file, ir=options.ir, assembly=options.assembly)
        else:
            print(
                explanation,
                *explanation.listings(options.ir, options.assembly).values(),
                sep="\n\n",
            )
    if raised is not None:
        program.pass_on(raised)
    return 0
