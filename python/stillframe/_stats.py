"""What happened to the calls of a decorated function."""

from types import FunctionType, MethodType
from typing import NamedTuple

from stillframe import _native


class Stats(NamedTuple):
    """Counts for one decorated function, up to the moment that `stats` was called."""

    calls: int = 0
    compiled_calls: int = 0
    """Calls that computed natively and finished without a hand-back."""
    hand_backs: int = 0
    """Calls in which a check failed, so that Python and NumPy did some of the work again."""
    graph_breaks: int = 0
    """Times that an operation that cannot be compiled was done on real objects."""
    compilations: int = 0
    disk_hits: int = 0
    """Regions that were loaded from the disk cache instead of being compiled."""
    device_launches: int = 0
    """Regions that ran on the NPU."""
    bytes_to_device: int = 0
    """Of the arrays that were copied to it."""
    device_packets: int = 0
    """Packets of instructions that it executed. They are not cycles."""
    device_vector_instructions: int = 0


def stats(function: object) -> Stats:
    """The counts of a function or method that is decorated or accelerated."""
    if isinstance(function, MethodType | staticmethod | classmethod):
        function = function.__func__
    if type(function).__module__ == "stillframe":  # A package's module, or a method of one.
        function = getattr(function, "compiled", function)
    counters = _native.counters(function)
    if counters is None and type(function) is FunctionType:
        counters = (_native.watched(function.__code__) or (None,))[0]
    if counters is None:
        raise TypeError(
            f"{function!r} is not a Python function under try_ast, to_static or accelerate"
        )
    return Stats(**counters)
