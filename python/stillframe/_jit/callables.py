"""Finds the Python functions behind a callable."""

import functools
from types import FunctionType, MethodType
from typing import Any

from stillframe import _native
from stillframe._config import settings


def unwrap(target: Any) -> Any:
    """Return the callable that `try_ast` or `to_static` was given, or else `target` itself."""
    target = _native.unwrap(target)
    if type(target) is FunctionType and _native.options(target) is not None:
        # The program may have replaced the `__dict__` that holds the undecorated function.
        return getattr(vars(target), "undecorated", None) or _native.copy_function(target)
    return target


def _peek(owner: object, name: str) -> Any:
    import inspect  # NumPy imports it too, but `stillframe run` may never need either.

    return inspect.getattr_static(owner, name, None)


def python_functions(target: object) -> tuple[FunctionType, ...]:
    """Return the functions that a call of `target` goes through, with the outermost first."""
    functions: list[FunctionType] = []
    seen: set[int] = set()
    while target is not None and id(target) not in seen and not isinstance(target, type):
        seen.add(id(target))
        target = unwrap(target)
        if isinstance(target, MethodType):
            target = target.__func__
        elif isinstance(target, functools.partial):
            target = target.func
        else:
            function = target if type(target) is FunctionType else _call_method(target)
            if function is not None:
                functions.append(function)
            # The `__wrapped__` of `np.sum` or the like is NumPy's own code, and is not followed.
            is_numpy = type(target).__module__ == "numpy"
            target = None if is_numpy else _peek(target, "__wrapped__")
    return tuple(functions)


def compiled_functions(target: object) -> tuple[FunctionType, ...]:
    """Return the functions that a decorator compiles, which are none if compiling is disabled."""
    return () if settings.get("disable") else python_functions(target)


def first_call(
    target: object, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[FunctionType, tuple[Any, ...], dict[str, Any]] | None:
    """Return the first Python function that a call of `target` reaches, and its arguments."""
    target = unwrap(target)
    if type(target) is FunctionType:
        return target, args, kwargs
    if isinstance(target, MethodType):
        return first_call(target.__func__, (target.__self__, *args), kwargs)
    if isinstance(target, functools.partial):
        return first_call(target.func, (*target.args, *args), target.keywords | kwargs)
    if isinstance(target, staticmethod):
        return first_call(target.__func__, args, kwargs)
    if (method := _call_method(target)) is not None:
        return method, (target, *args), kwargs
    functions = python_functions(target)
    return (functions[0], args, kwargs) if functions else None


def _call_method(instance: object) -> FunctionType | None:
    method = unwrap(_peek(type(instance), "__call__"))
    return method if type(method) is FunctionType else None
