"""Deep-copies a call's arguments, so that the call can be made without changing the originals."""

import copy
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np


def _copy(value: Any, memo: dict[int, Any]) -> Any:
    """Copy a value. Views keep their strides, and arrays that shared memory still share it."""
    if type(value) is not np.ndarray or id(value) in memo:
        return copy.deepcopy(value, memo)
    base = value.base
    if type(base) is np.ndarray and base.flags.forc and value.size and not value.dtype.hasobject:
        memory = _copy(base, memo).ravel(order="K")
        offset = value.ctypes.data - base.ctypes.data
        made = np.ndarray(value.shape, value.dtype, memory, offset, value.strides)
    else:
        made = copy.deepcopy(value, memo)
    made.flags.writeable &= value.flags.writeable
    return memo.setdefault(id(value), made)


def _arrays_in(root: object) -> Iterator[object]:
    waiting, seen = [root], set()
    while waiting:
        value = waiting.pop()
        if type(value) is np.ndarray:
            yield value
        elif not isinstance(value, int | float | str | type | ModuleType) and id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, list | tuple):
                waiting += value
            elif isinstance(value, dict):
                waiting += value.values()
            elif hasattr(value, "__dict__"):
                waiting.append(vars(value))


def copy_arguments(
    args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    memo: dict[int, Any] = {id(module): module for module in list(sys.modules.values())}
    for array in _arrays_in((args, kwargs)):
        _copy(array, memo)
    return copy.deepcopy((args, kwargs), memo)
