"""Calls a listener once a module has been imported.

It hooks the module's spec and not its loader, so no frame of ours is on the stack while the
module's body runs.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple


class Listener(NamedTuple):
    may_want: Callable[[str], bool]
    """Says from a module's name, before the module is looked for, whether it may be of interest."""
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
    """Delegates to the other finders, and hooks the specs of the modules that listeners want."""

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
    """Add a listener, and tell it at once of the modules that are already imported."""
    _listeners.append(listener)
    # Our finder must come first, and other libraries may have put theirs before it.
    sys.meta_path[:] = [_FINDER, *(finder for finder in sys.meta_path if finder is not _FINDER)]
    for name, module in list(sys.modules.items()):
        if module is not None and listener.may_want(name):
            listener.notify(module)


def stop(listener: Listener) -> None:
    if listener in _listeners:
        _listeners.remove(listener)
