"""Starts a script or a module just as `python` would, but with its code accelerated."""

import builtins
import contextlib
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import PathFinder, SourceFileLoader, SourcelessFileLoader
from types import CodeType, ModuleType, TracebackType
from typing import Any, cast

from stillframe import _interpreter
from stillframe._acceleration.watcher import Watcher, new_watcher, scope_of_run
from stillframe._config import settings
from stillframe._config.configuration import Choice
from stillframe._errors import UsageError
from stillframe._jit import imports
from stillframe._options import Options
from stillframe._support import after_import, origins

_LAUNCHER = sys.modules["__main__"]  # It is still running, so its globals must live.
_LARGEST_REUSED_BLOCK = 16 << 20


def _keep_freed_memory() -> None:
    """Have `malloc` keep some freed memory, instead of returning it to the system at once.

    Otherwise a loop over arrays may take a page fault for each page of each temporary. Whether it
    does depends on where small objects lie in the heap, and so on the compiler's work too. When
    glibc frees a large block, it raises its limits to suit that size, unless the user has set them.
    """
    with contextlib.suppress(MemoryError):
        bytes(_LARGEST_REUSED_BLOCK)


def watch_users_code() -> Watcher:
    """Accelerate what the settings of `stillframe run` say."""
    if not _interpreter.why_unsupported:
        # Later, its own imports would go through the program's search path and import hooks.
        imports.load("stillframe._jit.prelude")
    if not settings.get("disable"):
        _keep_freed_memory()
    options = Options(False, settings.get("fastmath"))
    return new_watcher(options, scope_of_run(), settings.get("eager"))


class _Heirloom:
    """Carries acceleration into the child processes of multiprocessing.

    It is kept in the configuration that is pickled for each child, where unpickling it begins an
    acceleration.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return _start_child, (settings.choices,)


def _start_child(choices: dict[str, Choice]) -> _Heirloom:
    settings.apply(choices)
    watch_users_code()
    return _Heirloom()


def _bequeath(process: Any) -> None:
    process.current_process()._config["stillframe"] = _Heirloom()


def without_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    kept = []
    while traceback is not None:
        if not origins.is_ours(traceback.tb_frame.f_code.co_filename):
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        entry.tb_next, traceback = traceback, entry
    return traceback


def pass_on(error: BaseException) -> None:
    """Raise the program's uncaught exception, so that Python reports it without our frames."""
    hook = getattr(sys, "excepthook", sys.__excepthook__)
    traceback = without_our_frames(error.__traceback__)

    def show(kind: type[BaseException], value: BaseException, _: TracebackType | None) -> None:
        sys.excepthook, sys.last_traceback = hook, traceback
        try:
            hook(kind, value.with_traceback(traceback), traceback)
        except BaseException as failure:
            failure.__traceback__ = without_our_frames(failure.__traceback__)
            raise

    if not isinstance(error, SystemExit):
        sys.excepthook = show
    raise error


class Program:
    def __init__(self, command: Sequence[str], is_module: bool) -> None:
        command = command[1:] if command and command[0] == "--" else command
        if not command:
            raise UsageError("name a script, or a module after -m")
        self._command, self._is_module = list(command), is_module
        self._path = os.path.join(os.getcwd(), "" if is_module else command[0])
        if not os.access(self._path, os.R_OK):
            reason = "it may not be read" if os.path.exists(self._path) else "there is no such file"
            raise UsageError(f"cannot open {command[0]}: {reason}")
        self.folder = os.getcwd() if is_module else os.path.dirname(os.path.realpath(self._path))

    def run(self, watcher: Watcher) -> None:
        main = sys.modules["__main__"] = ModuleType("__main__")
        vars(main)["__builtins__"] = builtins
        if sys.version_info < (3, 14):
            main.__annotations__ = {}
        sys.argv[:] = ["-m", *self._command[1:]] if self._is_module else self._command
        sys.orig_argv[:] = [sys.executable, *["-m"] * self._is_module, *self._command]
        after_import.listen(after_import.Listener("multiprocessing.process".__eq__, _bequeath))
        if self._is_module:
            self._search_first(self.folder)
            _run_module(self._command[0], True, watcher)
        elif self._is_archive_or_folder():
            self._search_first(self._path)
            _run_module("__main__", False, watcher)
        else:
            self._search_first(self.folder)
            main.__file__, main.__loader__ = self._path, SourceFileLoader("__main__", self._path)
            if sys.version_info < (3, 15):
                vars(main)["__cached__"] = None
            if self._path.endswith(".pyc"):
                main.__loader__ = loader = SourcelessFileLoader("__main__", self._path)
                _execute(
                    cast("CodeType", loader.get_code("__main__")), lambda: None, vars(main), watcher
                )
                return
            with open(self._path, "rb") as file:
                source = file.read()
            whole = compile(source, self._path, "exec", dont_inherit=True)
            _execute(whole, lambda: source, vars(main), watcher)

    def check_names(self, arguments: Mapping[str, Any]) -> None:
        """Refuse a name after `--include` that the program could not import."""
        for name in settings.get("include") if arguments.get("include") else ():
            if name != "__main__" and not _can_be_found(name, [self.folder, self._path]):
                raise UsageError(f"--include {name}: there is no such module or package")

    def _is_archive_or_folder(self) -> bool:
        if os.path.isfile(self._path) and self._path.endswith((".py", ".pyc")):
            return False
        import pkgutil

        return pkgutil.get_importer(self._path) is not None

    def _search_first(self, folder: str) -> None:
        if sys.flags.safe_path and folder == self.folder:
            return
        sys.path[: not sys.flags.safe_path] = [folder]
        # What is in that folder must shadow a module of the same name that only we have imported.
        shadowed = {
            name
            for name, module in sys.modules.items()
            if "." not in name
            and name != "stillframe"
            and getattr(getattr(module, "__spec__", None), "has_location", False)
            and any(os.path.isfile(f"{folder}/{name}{end}") for end in (".py", "/__init__.py"))
        }
        for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
            imports.shadowed[name] = sys.modules.pop(name)


def _can_be_found(name: str, folders: list[str]) -> bool:
    """Look for the module as `import` would, but without running the packages above it."""
    if name in sys.modules:
        return True
    parts = name.split(".")
    searches: list[list[str] | None] = [folders, None]
    for count in range(1, len(parts) + 1):
        # A finder takes the last part of a name alone, if it is told where to look.
        specs = [
            spec
            for places in searches
            for finder in (sys.meta_path if places is None else [PathFinder])
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(parts[count - 1], places))
        ]
        if not specs:
            return False
        searches = [list(spec.submodule_search_locations or ()) for spec in specs]
    return True


def _execute(
    code: CodeType,
    get_source: Callable[[], str | bytes | None],
    namespace: dict[str, Any],
    watcher: Watcher,
) -> None:
    if not watcher.is_eager:
        exec(code, namespace)
    elif (source := get_source()) is None:
        watcher.run(code, namespace)
    else:
        from stillframe._acceleration.top_level import Script

        Script(code, source).run(namespace, watcher.run)


# CPython keeps frames in blocks of 16 KiB, and maps and unmaps a block whenever a call crosses into
# it. Our own frames would move those boundaries, perhaps into the program's hot calls. A frame
# of 512 KiB gets a block of twice that size, whose second half is left for the program. The first
# half is never touched, and so takes no memory.
_execute.__code__ = _execute.__code__.replace(co_stacksize=1 << 16)


def _run_module(name: str, sets_argv: bool, watcher: Watcher) -> None:
    """Run a module with the function of runpy's that `python -m` uses, replacing `exec` once."""
    import runpy

    def execute(code: CodeType, namespace: dict[str, Any]) -> None:
        del vars(runpy)["exec"]
        spec = namespace["__spec__"]
        get_source: Callable[[str], str | None] = getattr(spec.loader, "get_source", lambda _: None)
        _execute(code, lambda: get_source(spec.name), namespace, watcher)

    vars(runpy)["exec"] = execute
    vars(runpy)["_run_module_as_main"](name, sets_argv)
