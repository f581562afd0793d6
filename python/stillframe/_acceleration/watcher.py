"""Registers functions and top-level code with the extension, which compiles them once that pays.

A `Watcher` has one set of options, and remembers what it watches for reports and for undoing.
"""

import weakref
from collections.abc import Callable, Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from stillframe import _native
from stillframe._acceleration.functions import functions_among
from stillframe._config import settings
from stillframe._options import Options
from stillframe._support import after_import


def is_within(module: str, packages: Iterable[str]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


class Watcher:
    def __init__(self, options: Options, is_eager: bool) -> None:
        self._token = _native.begin_acceleration(options, is_eager)
        self.functions: weakref.WeakSet[FunctionType] = weakref.WeakSet()
        self.observer: Callable[[FunctionType], object] | None = None
        self._listeners: list[after_import.Listener] = []
        # Each code object and its first line. The key is `id`, as two files may have equal code.
        self.codes: dict[int, tuple[CodeType, int]] = {}
        if settings.get("disable"):
            self.undo()

    def undo(self) -> None:
        _native.end_acceleration(self._token)
        while self._listeners:
            after_import.stop(self._listeners.pop())
        for function in list(self.functions):
            _native.unwatch(function)
        self.functions.clear()

    def watch(self, functions: Iterable[FunctionType]) -> None:
        for function in functions:
            code = function.__code__
            self.functions.add(function)
            self.codes[id(code)] = code, code.co_firstlineno
            _native.watch(function, self._token)
            if self.observer is not None:
                self.observer(function)

    def watch_modules(
        self, may_want: Callable[[str], bool], wants_file: Callable[[str, str], bool]
    ) -> None:
        """Watch the functions of the wanted modules, whether they are imported already or later."""

        def notify(module: ModuleType) -> None:
            if not issubclass(type(module), ModuleType):
                return
            # A plain attribute access would make a lazy module load itself.
            namespace = object.__getattribute__(module, "__dict__")
            name, file = namespace.get("__name__"), namespace.get("__file__")
            if isinstance(name, str) and wants_file(name, file if isinstance(file, str) else ""):
                self.watch(functions_among(namespace.values(), name.__eq__))

        self._listeners.append(after_import.Listener(may_want, notify))
        after_import.listen(self._listeners[-1])

    def run(self, code: CodeType, line: int, namespace: dict[str, Any]) -> Any:
        """Run top-level code, and watch the functions that it has defined."""
        self.codes[id(code)] = code, line
        result = _native.run_top_level(code, namespace, self._token)
        if any(isinstance(constant, CodeType) for constant in code.co_consts):
            values = [namespace.get(name) for name in code.co_names]
            self.watch(functions_among(values, str(namespace.get("__name__")).__eq__))
        return result
