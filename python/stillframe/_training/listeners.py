"""Keeps the lists of registered callbacks, and calls them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stillframe._errors import CallbackError

Callback = Callable[[Any], object]

of_summaries: list[Callback] = []
of_checkpoints: list[Callback] = []


def notify(callbacks: list[Callback], news: object) -> None:
    for callback in tuple(callbacks):
        answer = callback(news)
        if isinstance(answer, bool | np.bool_) and not answer:
            name = getattr(callback, "__qualname__", repr(callback))
            raise CallbackError(f"the callback {name} returned False")
