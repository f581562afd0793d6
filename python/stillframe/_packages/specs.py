"""Defines `InputSpec` and `Signature`, and checks a call's arguments against a package's specs."""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillframe._support.dtypes import is_user_defined

Entry = dict[str, Any]
"""A JSON object from a manifest or a graph."""

_PYTHON_TYPES = (bool, int, float)
_MOST_AXES = 64


@dataclasses.dataclass(frozen=True)
class InputSpec:
    """Describes one input of a function that is to be exported.

    `shape` has the length of each axis, or None for one that may differ from call to call. The
    shape `()` means a scalar: a Python number if `dtype` is `bool`, `int` or `float`, and a NumPy
    scalar otherwise. `name` defaults to the name of the function's parameter.
    """

    __module__ = "stillframe"

    shape: Sequence[int | None]
    dtype: Any = "float64"
    name: str | None = None

    def __post_init__(self) -> None:
        try:
            shape = tuple(None if size is None else operator.index(size) for size in self.shape)
        except TypeError:
            raise TypeError(
                f"InputSpec: the shape must be ints and None, not {self.shape!r}"
            ) from None
        if len(shape) > _MOST_AXES or any(size is not None and size < 0 for size in shape):
            raise ValueError(f"InputSpec: {shape} is no shape; None leaves a size open")
        dtype = np.dtype(self.dtype)
        is_number = dtype.kind in "biufc" and not is_user_defined(dtype)
        if not is_number or dtype.char in "gG" or not dtype.isnative:
            raise TypeError(f"InputSpec: compiled code cannot hold {dtype}")
        if self.name is not None and not (isinstance(self.name, str) and self.name):
            raise TypeError(f"InputSpec: the name must be a string, not {self.name!r}")
        object.__setattr__(self, "shape", shape)

    @property
    def is_pythons(self) -> bool:
        """Whether the input is a Python number, and not a NumPy scalar or an array."""
        return not self.shape and any(self.dtype is kind for kind in _PYTHON_TYPES)


@dataclasses.dataclass(frozen=True)
class Signature:
    """Describes a further function to include in a package, for the `signatures` of `export`.

    `inputs`, `example_inputs` and `outputs` mean the same as they do for `export`.
    """

    __module__ = "stillframe"

    function: Callable[..., Any]
    inputs: Sequence[InputSpec] | None = None
    example_inputs: Sequence[Any] | None = None
    outputs: Sequence[str] | None = None

    def specs(self) -> list[InputSpec]:
        """Return an `InputSpec` for each input, whether it was given as one or as an example."""
        if not callable(self.function):
            raise TypeError(f"export needs a callable, not {type(self.function).__name__!r}")
        if (self.inputs is None) == (self.example_inputs is None):
            raise TypeError("export needs either inputs or example_inputs")
        given = self.example_inputs if self.inputs is None else self.inputs
        if not isinstance(given, list | tuple):
            raise TypeError("export needs a list with one input for each positional argument")
        if self.inputs is not None and not all(isinstance(spec, InputSpec) for spec in given):
            raise TypeError("export: each of the inputs must be an InputSpec")
        return [spec if isinstance(spec, InputSpec) else _spec_of(spec) for spec in given]


def _spec_of(example: object) -> InputSpec:
    if type(example) in _PYTHON_TYPES:
        return InputSpec((), type(example))
    if type(example) is np.ndarray or isinstance(example, np.generic):
        return InputSpec(example.shape, example.dtype)
    raise TypeError(
        f"export: an input is an array or a number, not {type(example).__name__!r}; "
        "bind the others with functools.partial"
    )


def describe(dtype: object, shape: Sequence[int | None]) -> str:
    return f"{dtype} of shape {tuple(shape)}" if shape else f"a scalar of {dtype}"


def conform(value: Any, entry: Entry, what: str) -> Any:
    """Check a value against its spec, and convert it. Python numbers and lists take the dtype."""
    dtype, shape = np.dtype(entry["dtype"]), entry["shape"]
    is_weak = type(value) in (*_PYTHON_TYPES, complex, list, tuple)
    wanted = f"{what} must be {describe(dtype, shape)}"
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{wanted}, not a masked array")
    try:
        array = np.asarray(value)
        kinds = array.dtype.kind, dtype.kind
        fits = np.can_cast(array.dtype, dtype, "same_kind") or kinds == ("i", "u") or not array.size
        if is_weak and fits:
            array = np.asarray(array.tolist() if array.size else array, dtype)
    except (ValueError, OverflowError) as cause:
        raise ValueError(f"{wanted}: {cause}") from None
    is_number = array.dtype.kind in "biufc"
    came = describe(array.dtype, array.shape) if is_number else repr(type(value).__name__)
    if array.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"{wanted}, not {came}")
    if array.ndim != len(shape) or any(
        size not in (None, own) for size, own in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"{wanted}, not {came}")
    array = array.astype(dtype, copy=False)
    if entry.get("written") and not (
        isinstance(value, np.ndarray) and array.flags.writeable and value.dtype == dtype
    ):
        raise ValueError(f"{what} is changed in place, so it must be an array that can be written")
    return array if shape else np.frombuffer(array.tobytes(), dtype)[0]
