"""Registers functions to be called when summaries are reported or checkpoints are saved.

A callback runs in the thread that made the summary or the checkpoint. An exception from the
callback is raised in that thread, and so is `CallbackError` if the callback returns `False`.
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
    """Register a callback for summaries, and return it, so that this can be used as a decorator.

    It is called with each batch: a list of dicts with the keys "name", "data", "kind" and "step".
    """
    return _register(listeners.of_summaries, callback)


def on_checkpoint(callback: _Callback) -> _Callback:
    """Register a callback for checkpoints, and return it, so that this can be used as a decorator.

    It is called with the `Path` of each checkpoint, once the file is complete.
    """
    return _register(listeners.of_checkpoints, callback)


def remove(callback: Callable[[Any], object]) -> None:
    """Unregister a callback. Nothing happens if it is not registered."""
    for callbacks in (listeners.of_summaries, listeners.of_checkpoints):
        if callback in callbacks:
            callbacks.remove(callback)
    summaries.follow_listeners()
