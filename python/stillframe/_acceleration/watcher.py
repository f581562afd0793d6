"""Begins and ends an acceleration in the extension, which compiles the code that turns out hot."""

from __future__ import annotations

from collections.abc import Iterable
from types import CodeType, FunctionType
from typing import Any, NamedTuple
from weakref import WeakSet

from stillframe import _native
from stillframe._config import settings
from stillframe._options import Options


def is_within(module: str, packages: Iterable[str]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


class Scope(NamedTuple):
    """The modules to accelerate. Where two names cover a module, the longer one decides."""

    has_all_but_standard_library: bool = False
    included: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()


NO_MODULES = Scope()

eager_functions: WeakSet[FunctionType] = WeakSet()


def scope_of_run() -> Scope:
    return Scope(True, settings.get("include"), settings.get("exclude"))


class Watcher:
    """One acceleration, which covers a scope and any code that is added to it."""

    is_eager = False

    def __init__(self, options: Options, scope: Scope = NO_MODULES) -> None:
        self.token = _native.begin_acceleration(options, self.is_eager, *scope)
        if settings.get("disable"):
            self.undo()

    def undo(self) -> None:
        _native.end_acceleration(self.token)
        # An older acceleration may apply to some of these again, and none to others.
        for function in list(eager_functions):
            _native.update_function(function)

    def add(self, functions: Iterable[FunctionType]) -> None:
        for function in functions:
            _native.add_function(function, self.token)

    def run(self, code: CodeType, namespace: dict[str, Any]) -> Any:
        """Run top-level code, and add it and the functions that it defines."""
        return _native.run_top_level(code, namespace, self.token)


def new_watcher(options: Options, scope: Scope, is_eager: bool) -> Watcher:
    if not is_eager:
        return Watcher(options, scope)
    from stillframe._acceleration.eager import EagerWatcher

    return EagerWatcher(options, scope)
