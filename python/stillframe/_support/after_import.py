"""Calls back when a module has been imported, with no frame of ours below its body."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple


class Listener(NamedTuple):
    may_want: Callable[[str], bool]
    """Is given the module's name before it is looked for."""
    notify: Callable[[ModuleType], None]


_listeners: list[Listener] = []


class _SpecInUse(ModuleSpec):
    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name != "_initializing" or value:  # importlib clears it once the body has run.
            return
        self.__class__ = ModuleSpec  # type: ignore[assignment]
        for listener in list(_listeners):
            if listener.may_want(self.name) and (module := sys.modules.get(self.name)) is not None:
                listener.notify(module)


class _Finder:
    """It finds what the others would."""

    def find_spec(self, name: str, *arguments: Any) -> ModuleSpec | None:
        if not any(listener.may_want(name) for listener in _listeners):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                return None
            if (spec := finder.find_spec(name, *arguments)) is not None:
                if type(spec) is ModuleSpec:
                    spec.__class__ = _SpecInUse
                return spec
        return None


_FINDER = _Finder()


def listen(listener: Listener) -> None:
    """It is also told of the modules that are there already."""
    _listeners.append(listener)
    # Others may have put finders before it.
    sys.meta_path[:] = [_FINDER, *(finder for finder in sys.meta_path if finder is not _FINDER)]
    for name, module in list(sys.modules.items()):
        if module is not None and listener.may_want(name):
            listener.notify(module)


def stop(listener: Listener) -> None:
    _listeners.remove(listener)
