"""Hears of summaries and checkpoints.

A callback runs in the thread that made them. What it raises is raised there, and so is
`CallbackError` if it returns `False`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from stillframe._training import listeners, summaries

__all__ = ["on_checkpoint", "on_summary", "remove"]

_Callback = TypeVar("_Callback", bound=Callable[[Any], object])


def _register(callbacks: list[listeners.Callback], callback: _Callback) -> _Callback:
    if not callable(callback):
        raise TypeError(f"a callback must be callable, not {type(callback).__name__!r}")
    if callback not in callbacks:
        callbacks.append(callback)
    summaries.follow_listeners()
    return callback


def on_summary(callback: _Callback) -> _Callback:
    """Have it called with each batch: a list of dicts with "name", "data", "kind" and "step"."""
    return _register(listeners.of_summaries, callback)


def on_checkpoint(callback: _Callback) -> _Callback:
    """Have it called with the `Path` of each checkpoint, once that is whole."""
    return _register(listeners.of_checkpoints, callback)


def remove(callback: Callable[[Any], object]) -> None:
    """Stop calling it, if it is registered."""
    for callbacks in (listeners.of_summaries, listeners.of_checkpoints):
        if callback in callbacks:
            callbacks.remove(callback)
    summaries.follow_listeners()
