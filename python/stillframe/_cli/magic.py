"""Implements IPython's magics, which do for a cell or a session what `stillframe run` does."""

import argparse
import ast
import functools
import shlex
from collections.abc import Callable
from typing import Any, NoReturn

from stillframe._acceleration import report
from stillframe._acceleration.eager import EagerWatcher
from stillframe._acceleration.functions import functions_among
from stillframe._acceleration.program import without_our_frames
from stillframe._acceleration.top_level import Script
from stillframe._acceleration.watcher import NO_MODULES, Scope, Watcher, new_watcher, scope_of_run
from stillframe._config import settings
from stillframe._explain.api import Explanation
from stillframe._explain.watched import record
from stillframe._options import Options
from stillframe._support import extras

_OF_THE_SHELL = (
    "IPython",
    "asttokens",
    "executing",
    "ipykernel",
    "jedi",
    "jupyter_client",
    "parso",
    "prompt_toolkit",
    "pure_eval",
    "pygments",
    "stack_data",
    "tornado",
    "traitlets",
    "zmq",
)


def _scope() -> Scope:
    scope = scope_of_run()
    return scope._replace(excluded=scope.excluded + _OF_THE_SHELL)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise extras.require("IPython.core.error", "%%stillframe").UsageError(message)


def _parse(line: str) -> argparse.Namespace:
    parser = _Parser(prog="%%stillframe", add_help=False)
    for name in "eager", "fastmath":
        parser.add_argument(f"--{name}", action="store_true", default=settings.get(name))
    for name in "explain", "report":
        parser.add_argument(f"--{name}", action="store_true")
    return parser.parse_args(shlex.split(line, comments=True))


def _prepare(shell: Any, cell: str, watcher: Watcher, results: list[Any]) -> Callable[[], None]:
    source = shell.transform_cell(cell)
    file = shell.compile.cache(source, shell.displayhook.prompt_count, raw_code=cell)
    tree = shell.transform_ast(shell.compile.ast_parse(source, file))
    node = tree.body[-1] if tree.body else None
    shown = node if isinstance(node, ast.Expr) else None
    if shown is not None:
        tree.body.pop()
    script = Script(shell.compile(tree, file, "exec"), tree)
    last = shell.compile(ast.Expression(shown.value), file, "eval") if shown else None

    def run() -> None:
        script.run(shell.user_global_ns, watcher.run)
        if shown and last:
            results.append(watcher.run(last, shell.user_global_ns))

    return run


def _run_cell(shell: Any, line: str, cell: str) -> Any:
    """Run a cell with its loops and functions accelerated.

    %%stillframe [--eager] [--fastmath] [--report] [--explain]
    """
    options = _parse(line)
    flavor = Options(False, options.fastmath)
    # Code from elsewhere is accelerated only while this cell runs.
    guests = EagerWatcher(flavor) if options.eager else Watcher(flavor, _scope())
    if options.eager:
        namespace = shell.user_global_ns
        guests.add(functions_among(namespace.values(), str(namespace.get("__name__")).__eq__))
    watcher = new_watcher(flavor, NO_MODULES, options.eager)
    results: list[Any] = []
    try:
        run = _prepare(shell, cell, watcher, results)
        if options.explain:
            model, raised = record(run, "cell", [watcher])
            extras.require("IPython.display", "%%stillframe").display(Explanation(model))
            if raised is not None:
                raise raised
        else:
            run()
    finally:
        guests.undo()
    if options.report:
        print(report.as_text(report.of_watchers([guests, watcher])))
    return results.pop() if results else None


class _Session:
    def __init__(self) -> None:
        self._watcher: Watcher | None = None

    def switch(self, line: str) -> None:
        """Accelerate all the cells that follow, stop doing so, or report on them.

        %stillframe on [--fastmath] | off | report
        """
        parser = _Parser(prog="%stillframe", add_help=False)
        parser.add_argument("action", choices=("on", "off", "report"))
        parser.add_argument("--fastmath", action="store_true", default=settings.get("fastmath"))
        options = parser.parse_args(shlex.split(line, comments=True))
        if options.action == "report":
            if self._watcher is None:
                parser.error("there is nothing to report before `%stillframe on`")
            print(report.as_text(report.of_watchers([self._watcher])))
            return
        if self._watcher is not None:
            self._watcher.undo()
        if options.action == "on":
            self._watcher = Watcher(Options(False, options.fastmath), _scope())


def register(shell: Any) -> None:
    @functools.wraps(_run_cell)
    def magic(line: str, cell: str) -> Any:
        __tracebackhide__ = True
        try:
            return _run_cell(shell, line, cell)
        except BaseException as error:
            error.__traceback__ = without_our_frames(error.__traceback__)
            raise

    magics = extras.require("IPython.core.magic", "%%stillframe")
    shell.register_magic_function(magics.output_can_be_silenced(magic), "cell", "stillframe")
    shell.register_magic_function(_Session().switch, "line", "stillframe")
