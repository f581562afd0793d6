"""Lets a call be made without changing its arguments."""

import copy
from typing import Any

import numpy as np


def _copy(value: Any, memo: dict[int, Any]) -> Any:
    """Views among the arguments keep their strides, and the memory that they share."""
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


def copy_arguments(
    args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    memo: dict[int, Any] = {}
    copied = tuple(_copy(value, memo) for value in args)
    return copied, {name: _copy(value, memo) for name, value in kwargs.items()}
