"""Reports values from a computation, compiled or not, to callbacks and to TensorBoard.

Records go to the functions registered with `callbacks.on_summary`, and to any open `Writer`. While
there are none, reporting does nothing. `tag` names the series that a value belongs to. Without
`step`, each tag numbers its own records from 0.
"""

from typing import Any

from stillframe._training import summaries
from stillframe._training.event_files import Writer

__all__ = ["Writer", "histogram", "image", "scalar", "tensor"]


def scalar(tag: str, value: Any, step: int | None = None) -> None:
    """Report one number under `tag`. Without `step`, the tag's records are numbered from 0."""
    if summaries.sink is not None:
        summaries.sink("scalar", tag, value, step)


def tensor(tag: str, value: Any, step: int | None = None) -> None:
    """Report a whole array under `tag`. Without `step`, the tag's records are numbered from 0."""
    if summaries.sink is not None:
        summaries.sink("tensor", tag, value, step)


def histogram(tag: str, value: Any, step: int | None = None) -> None:
    """Report an array under `tag`, to be shown as a histogram of its finite elements."""
    if summaries.sink is not None:
        summaries.sink("histogram", tag, value, step)


def image(tag: str, value: Any, step: int | None = None) -> None:
    """Report an image under `tag`.

    Its shape is `(rows, columns)`, or `(rows, columns, channels)` with 1, 3 or 4 channels. Integers
    range from 0 to 255, and floats from 0 to 1.
    """
    if summaries.sink is not None:
        summaries.sink("image", tag, value, step)
