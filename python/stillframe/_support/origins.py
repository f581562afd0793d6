"""Tells the user's own files from Python's, installed ones and ours."""

import os

_STANDARD = os.path.join(os.path.dirname(os.__file__), "")
_OURS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")


def is_ours(file: str) -> bool:
    """Whether the file is Stillframe's own. The benchmark programs count as a user's code."""
    return file.startswith(_OURS) and not file.startswith(os.path.join(_OURS, "bench", ""))


def is_users(file: str) -> bool:
    is_installed = {"site-packages", "dist-packages"} & set(file.split(os.sep))
    return not (is_installed or file.startswith((_STANDARD, _OURS, "<frozen ")))
