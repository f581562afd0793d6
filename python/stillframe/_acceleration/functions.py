"""Finds the functions that a namespace holds, without running any of the user's code."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, GetSetDescriptorType, MethodType
from typing import Any

from stillframe import _native

# How many items of a container, such as a table of handlers, are searched. A longer one is likely
# to be data.
_MOST_ITEMS = 64
_DEEPEST = 8


def _cell_contents(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # It is empty.
            continue


def _attributes(instance: object) -> list[object]:
    for kind in type.__dict__["__mro__"].__get__(type(instance)):
        slot = type.__dict__["__dict__"].__get__(kind).get("__dict__")
        if type(slot) is GetSetDescriptorType:
            return list(itertools.islice(slot.__get__(instance).values(), _MOST_ITEMS))
    return []


def _inside(value: Any, is_wanted: Callable[[str], bool]) -> Iterable[object]:
    kind = type(value)
    if kind is FunctionType:
        return (value.__dict__.get("__wrapped__"), *_cell_contents(value))
    if issubclass(kind, type):
        members = type.__dict__["__dict__"].__get__(value)
        module = members.get("__module__")
        return list(members.values()) if type(module) is str and is_wanted(module) else ()
    if kind in (staticmethod, classmethod, MethodType):
        return (value.__func__,)
    if kind is property:
        return value.fget, value.fset, value.fdel
    if kind in (functools.partial, functools.partialmethod, functools.cached_property):
        return (value.func,)
    if kind in (list, tuple, dict):
        return list(itertools.islice(value.values() if kind is dict else value, _MOST_ITEMS))
    # This may be a cache, an `np.vectorize`, or a decorator that is written as a class.
    if callable(value):
        return _attributes(value)
    return ()


def functions_among(
    values: Iterable[object], is_wanted: Callable[[str], bool]
) -> Iterator[FunctionType]:
    """Yield the functions among `values` whose module's name satisfies `is_wanted`.

    Methods, and functions that other decorators have wrapped, are found too. A function that is
    already under `try_ast` or `to_static` is skipped.
    """
    seen: dict[int, object] = {}
    level = list(values)
    for _ in range(_DEEPEST):
        level = [
            seen.setdefault(id(value), value)
            for value in level
            if id(value) not in seen and _native.options(value) is None
        ]
        for value in level:
            if type(value) is FunctionType and is_wanted(str(value.__globals__.get("__name__"))):
                yield value
        level = [inner for value in level for inner in _inside(value, is_wanted)]
