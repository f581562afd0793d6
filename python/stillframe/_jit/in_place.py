"""Decorates a function in place, so that it stays the Python function that it was.

This is done only for the `@` syntax. `fast = try_ast(slow)` has to leave `slow` as it is, so it
gets a wrapper. A copy would not do, since pickle refuses a function that its name does not lead to.
"""

from __future__ import annotations

import opcode
import sys
import traceback
import weakref
from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from types import FrameType, FunctionType
from typing import Any

from stillframe import _interpreter, _native
from stillframe._jit.callables import compiled_functions, unwrap
from stillframe._options import Options


class _Attributes(dict[str, Any]):
    """The `__dict__` of a decorated function.

    It does not list the `__wrapped__` that we add, so that `vars` and `dir` stay as they were. A
    pickler that sends the function by value does get that entry, which restores the decorator.
    """

    __slots__ = ("function", "undecorated")

    def __init__(self, function: FunctionType, undecorated: FunctionType) -> None:
        super().__init__(vars(function), __wrapped__=undecorated)
        self.function = weakref.ref(function)
        self.undecorated = undecorated

    def __contains__(self, name: object) -> bool:
        if name == "__wrapped__" and self.get("__wrapped__") is self.undecorated:
            return name in vars(self.undecorated)
        return super().__contains__(name)

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, super().__iter__())

    def __reversed__(self) -> Iterator[str]:
        return reversed(list(self))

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

    # A pickler is recognised by its frame. cloudpickle lists the items, and dill reduces the dict.
    def items(self) -> Any:
        is_sent = sys._getframe(1).f_code.co_name == "_function_getstate"
        return self._to_send().items() if is_sent else ItemsView(self)

    def __reduce__(self) -> tuple[Any, ...]:
        askers = (
            str(frame.f_globals.get("__name__"))
            for frame, _ in traceback.walk_stack(sys._getframe())
        )
        is_sent = any({"cloudpickle", "dill"} & set(asker.split(".")) for asker in askers)
        return dict, (self._to_send() if is_sent else self.copy(),)

    def _to_send(self) -> dict[str, Any]:
        function = self.function()
        if function is None:
            return self.copy()
        wrapped = self.get("__wrapped__", self.undecorated)
        return {**self, "__wrapped__": _Restoration(function, self.undecorated, wrapped)}


class _Restoration:
    """Unpickles as the value of `__wrapped__`, and decorates the function as a side effect."""

    def __init__(self, function: FunctionType, undecorated: FunctionType, wrapped: object) -> None:
        self._arguments = function, undecorated, _native.options(function), wrapped

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._arguments


def _restore(
    function: FunctionType, undecorated: FunctionType, options: Options, wrapped: object
) -> object:
    if _native.options(function) is None and not _interpreter.why_unsupported:
        options.prepare_device()
        _divert(function, undecorated, options)
    return wrapped


def _divert(function: FunctionType, undecorated: FunctionType, options: Options) -> None:
    function.__dict__ = _Attributes(function, undecorated)
    reached = (function if f is undecorated else f for f in compiled_functions(undecorated))
    _native.decorate_in_place(function, undecorated, tuple(reached), options)


def decorate_in_place(function: FunctionType, options: Options) -> FunctionType:
    if _native.options(function) is not None:
        undecorated = unwrap(function)
    else:
        if sys.version_info < (3, 14):  # From 3.14 on, this would evaluate annotations too early.
            function.__annotations__  # noqa: B018 - It makes the dict, which the copy then shares.
        undecorated = _native.copy_function(function)
        vars(undecorated).update(vars(function))
    _divert(function, undecorated, options)
    return function


def applies_decorator(frame: FrameType | None) -> bool:
    """Whether the frame is applying an `@` decorator, whose `CALL` has an argument count of 0."""
    if frame is None or _interpreter.why_unsupported:
        return False
    code, offset = frame.f_code.co_code, frame.f_lasti
    while opcode.opname[code[offset]] == "CACHE":
        offset -= 2
    return opcode.opname[code[offset]] == "CALL" and code[offset + 1] == 0
