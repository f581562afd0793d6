"""Prepares text and paths from the user's program for display."""

import contextlib
import os


def printable(text: str) -> str:
    """Escape control characters and undecodable bytes, so that a terminal does not obey them."""
    return "".join(
        letter if letter.isprintable() else letter.encode("unicode_escape").decode()
        for letter in text
    )


def short_path(file: str) -> str:
    """Return the path relative to the working directory, if it lies inside that."""
    with contextlib.suppress(FileNotFoundError):
        return file.removeprefix(os.path.join(os.getcwd(), ""))
    return file
