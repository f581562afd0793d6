"""`try_ast` and `to_static`, and switching them off."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType
from typing import Any, TypeVar, overload

from stillframe import _interpreter, _native, _settings
from stillframe._callables import python_functions

F = TypeVar("F", bound=Callable[..., Any])

_NO_FUNCTION: Any = object()


@overload
def try_ast(function: F, /, *, device: str = ..., fastmath: bool = ...) -> F: ...
@overload
def try_ast(*, device: str = ..., fastmath: bool = ...) -> Callable[[F], F]: ...
def try_ast(function: Any = _NO_FUNCTION, /, *, device: str = "cpu", fastmath: bool = False) -> Any:
    """Compile a function on its first call. Whatever cannot be compiled runs in the interpreter.

    `device` is where it runs. `fastmath=True` permits results that differ from NumPy's.
    """
    return _decorator("try_ast", function, device, fastmath)


@overload
def to_static(function: F, /, *, device: str = ..., fastmath: bool = ...) -> F: ...
@overload
def to_static(*, device: str = ..., fastmath: bool = ...) -> Callable[[F], F]: ...
def to_static(
    function: Any = _NO_FUNCTION, /, *, device: str = "cpu", fastmath: bool = False
) -> Any:
    """Like `try_ast`, but a call raises `CaptureError` if some part cannot be compiled."""
    return _decorator("to_static", function, device, fastmath)


@contextlib.contextmanager
def disabled() -> Iterator[None]:
    """Inside the block, this thread's decorated functions run in the interpreter."""
    _native.pause(True)
    try:
        yield
    finally:
        _native.pause(False)


def reduce_wrapper(wrapper: Any, whole_graph: bool) -> str | tuple[Any, ...]:
    """Pickle by name if the name leads to the wrapper, and otherwise as what it wraps."""
    name: str = getattr(wrapper, "__qualname__", "")
    found = sys.modules.get(wrapper.__module__)
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is wrapper:
        return name
    return to_static if whole_graph else try_ast, (_native.unwrap(wrapper),)


def _decorator(name: str, function: Any, device: str, fastmath: bool) -> Any:
    if device != "cpu":
        raise ValueError(f"{name}: unknown device {device!r}; the only one is 'cpu'")
    if not isinstance(fastmath, bool):
        raise TypeError(f"{name}: fastmath must be True or False, not {fastmath!r}")
    if _interpreter.why_unsupported and not _settings.disabled:
        _interpreter.warn_once()
    decorate = functools.partial(_decorate, name)
    return decorate if function is _NO_FUNCTION else decorate(function)


def _decorate(name: str, target: Any) -> Any:
    if isinstance(target, staticmethod | classmethod):
        return type(target)(_decorate(name, target.__func__))
    if isinstance(target, MethodType):
        return MethodType(_decorate(name, target.__func__), target.__self__)
    if not callable(target):
        hint = "; put it below @property" if isinstance(target, property) else ""
        raise TypeError(f"{name} needs a callable, not {type(target).__name__!r}{hint}")

    target = _native.unwrap(target)
    functions = python_functions(target)
    if not functions:
        if name == "to_static":
            raise TypeError(f"to_static needs Python code to compile, and {target!r} has none")
        return target
    wrapper = _native.wrap(target, () if _settings.disabled else functions, name == "to_static")
    # Another callable keeps its state to itself; the wrapper reads through to it.
    copied = functools.WRAPPER_UPDATES if isinstance(target, FunctionType) else ()
    return functools.update_wrapper(wrapper, target, updated=copied)
