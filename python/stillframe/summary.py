"""Reports values from a computation, compiled or not, to `callbacks.on_summary` and to TensorBoard.

Without `step`, each tag counts its own records from 0.
"""

from typing import Any

from stillframe._training import summaries
from stillframe._training.event_files import Writer

__all__ = ["Writer", "histogram", "image", "scalar", "tensor"]


def scalar(tag: str, value: Any, step: int | None = None) -> None:
    """Report one number."""
    if summaries.sink is not None:
        summaries.sink("scalar", tag, value, step)


def tensor(tag: str, value: Any, step: int | None = None) -> None:
    """Report an array as it is."""
    if summaries.sink is not None:
        summaries.sink("tensor", tag, value, step)


def histogram(tag: str, value: Any, step: int | None = None) -> None:
    """Report an array, for the distribution of its finite elements."""
    if summaries.sink is not None:
        summaries.sink("histogram", tag, value, step)


def image(tag: str, value: Any, step: int | None = None) -> None:
    """Report rows and columns, with 1, 3 or 4 channels last: integers to 255, or floats to 1."""
    if summaries.sink is not None:
        summaries.sink("image", tag, value, step)
