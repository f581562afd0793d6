"""Implements `stats`, which counts what has happened to the calls of a compiled function."""

from types import FunctionType, MethodType
from typing import NamedTuple

from stillframe import _native

accelerated_modules: set[str] = set()
"""All that were ever given to `accelerate`. The extension knows only the functions that it saw."""


class Stats(NamedTuple):
    """The counts for one function, up to the moment when `stats` was called.

    - `calls`: all calls. For a function with no decorator, only those that were intercepted.
    - `compiled_calls`: calls that ran compiled code and finished without a hand-back.
    - `hand_backs`: calls in which a check failed, so that Python and NumPy redid some of the work.
    - `graph_breaks`: times that an operation which cannot be compiled was run as Python.
    - `compilations`: regions of the function that were compiled.
    - `disk_hits`: regions that were loaded from the disk cache instead of being compiled.
    - `device_launches`: times that a region ran on the NPU.
    - `bytes_to_device`: bytes of arrays that were copied to the NPU.
    - `device_packets`: packets of instructions that the NPU executed. These are not cycles.
    - `device_vector_instructions`: vector instructions that the NPU executed.
    """

    calls: int = 0
    compiled_calls: int = 0
    hand_backs: int = 0
    graph_breaks: int = 0
    compilations: int = 0
    disk_hits: int = 0
    device_launches: int = 0
    bytes_to_device: int = 0
    device_packets: int = 0
    device_vector_instructions: int = 0


def stats(function: object) -> Stats:
    """Return the `Stats` of a decorated or accelerated function or method, or a loaded package."""
    if isinstance(function, MethodType | staticmethod | classmethod):
        function = function.__func__
    if type(function).__module__ == "stillframe":  # A package's module, or a method of one.
        function = getattr(function, "compiled", function)
    counters = _native.counters(function)
    if counters is None and type(function) is FunctionType:
        counters = _native.counters_of_accelerated(function)
        module = f"{function.__globals__.get('__name__')}."
        if counters is None and any(module.startswith(f"{name}.") for name in accelerated_modules):
            return Stats()
    if counters is None:
        raise TypeError(
            f"{function!r} is not a Python function under try_ast, to_static or accelerate"
        )
    return Stats(**counters)
