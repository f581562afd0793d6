"""What happened to the calls of a decorated function."""

from types import MethodType
from typing import NamedTuple

from stillframe import _native


class Stats(NamedTuple):
    """Counts for one decorated function, up to the moment that `stats` was called."""

    calls: int = 0
    compiled_calls: int = 0
    """Calls that computed natively and finished without a hand-back."""
    hand_backs: int = 0
    """Calls that the interpreter had to finish, or to run from the start."""
    graph_breaks: int = 0
    compilations: int = 0
    disk_hits: int = 0


def stats(function: object) -> Stats:
    """The counts of a function or method that has `try_ast` or `to_static` on it."""
    if isinstance(function, MethodType | staticmethod | classmethod):
        function = function.__func__
    counters = _native.counters(function)
    if counters is None:
        raise TypeError(f"{function!r} is not a Python function under try_ast or to_static")
    return Stats(**counters)
