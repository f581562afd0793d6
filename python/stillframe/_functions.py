"""Decorated functions that are real Python functions.

Such a function is a copy of the original, with the same globals and closure, whose calls are
diverted to the compiler.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from types import FrameType, FunctionType
from typing import Any

from stillframe import _interpreter, _native
from stillframe._callables import compiled_functions, unwrap
from stillframe._options import Options


class _Link(weakref.ref[FunctionType]):
    """A weak reference to an original, by which its decorated copy can be found."""

    __slots__ = ("copy",)
    copy: weakref.ref[FunctionType]


class _Attributes(dict[str, Any]):
    """The `__dict__` of a decorated function.

    It does not list `__wrapped__`, so that `vars` and `dir` are those of the plain function. A
    pickler that sends the function by value does get that entry, which restores the decorator.
    """

    __slots__ = ("link", "original")

    def __init__(self, function: FunctionType, original: FunctionType) -> None:
        super().__init__(vars(original), __wrapped__=original)
        self.original = original
        self.link = _Link(original)
        self.link.copy = weakref.ref(function)

    def __contains__(self, name: object) -> bool:
        is_ours = name == "__wrapped__" and self.get("__wrapped__") is self.original
        return super().__contains__(name) and not is_ours

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, super().__iter__())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(self.copy())

    def __eq__(self, other: object) -> bool:
        return self.copy() == other

    __ne__ = object.__ne__

    def keys(self) -> Any:
        return KeysView(self)

    def values(self) -> Any:
        return ValuesView(self)

    def items(self) -> Any:
        # Only its frame shows that cloudpickle is asking.
        is_sent = sys._getframe(1).f_code.co_name == "_function_getstate"
        return self._to_send().items() if is_sent else ItemsView(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._to_send(),)

    def _to_send(self) -> dict[str, Any]:
        function = self.link.copy()
        if function is None:
            return self.copy()
        return {"__wrapped__": _Restoration(function, self.original), **self}


class _Restoration:
    """It is unpickled as the original, and decorates the copy of the function on the way."""

    def __init__(self, function: FunctionType, original: FunctionType) -> None:
        self._arguments = function, original, _native.options(function)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._arguments


def _restore(function: FunctionType, original: FunctionType, options: Options) -> FunctionType:
    if _native.options(function) is None and not _interpreter.why_unsupported:
        options.prepare_device()
        _decorate(function, original, options)
    return original


def _decorate(function: FunctionType, original: FunctionType, options: Options) -> None:
    function.__dict__ = _Attributes(function, original)
    functions = tuple(function if f is original else f for f in compiled_functions(original))
    _native.decorate_in_place(function, functions, options)


def decorated_copy(original: FunctionType, options: Options) -> FunctionType:
    function = _native.copy_function(original)
    _decorate(function, original, options)
    return function


def share_assignment(function: FunctionType, attribute: str) -> None:
    """Give an original and its decorated copies the code or the defaults that one of them got."""
    original = unwrap(function)
    links = [link for link in weakref.getweakrefs(original) if isinstance(link, _Link)]
    value = getattr(function, attribute)
    for relative in (original, *(link.copy() for link in links)):
        if relative is not None and getattr(relative, attribute) is not value:
            setattr(relative, attribute, value)


def look_up(module: str, qualified_name: str) -> object:
    """What pickle finds under a name, or `None`."""
    found: object = sys.modules.get(module)
    for part in qualified_name.split("."):
        found = getattr(found, part, None)
    return found


def keeps_its_name(function: FunctionType) -> bool:
    """Whether it is bound to its own name, in its module or in a class body that is running.

    pickle would then refuse a copy, since it takes a function only under the name that leads to it.
    """
    owner, _, name = function.__qualname__.rpartition(".")
    if "<" in function.__qualname__:
        return False
    frame: FrameType | None = sys._getframe() if owner else None
    while frame is not None and frame.f_code.co_qualname != owner:
        frame = frame.f_back
    if frame is not None:
        return frame.f_locals.get(name) is function
    # A module's `__getattr__` is not asked, since it could run the program's own code.
    in_module = getattr(sys.modules.get(function.__module__), "__dict__", {})
    found = look_up(function.__module__, function.__qualname__) if owner else in_module.get(name)
    return found is function
