"""Users' text, made safe to show."""

import contextlib
import os


def printable(text: str) -> str:
    """Control characters and undecodable bytes are spelt out, so a terminal does not obey them."""
    return "".join(
        letter if letter.isprintable() else letter.encode("unicode_escape").decode()
        for letter in text
    )


def short_path(file: str) -> str:
    """Relative to the working directory, if it is inside."""
    with contextlib.suppress(FileNotFoundError):
        return file.removeprefix(os.path.join(os.getcwd(), ""))
    return file
