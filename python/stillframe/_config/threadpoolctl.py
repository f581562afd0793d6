"""Lets threadpoolctl see and limit our threads, whether it is imported before us or after."""

import os
from typing import Any

import stillframe
from stillframe import _native
from stillframe._support import after_import


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # It was added in version 3.2.
        return

    class StillframeController(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "stillframe"
        filename_prefixes = (os.path.basename(_native.__file__).lower(),)
        check_symbols = ("PyInit__native",)

        def set_additional_attributes(self) -> None:
            # Another package may have an extension with this file name, which must not match.
            if os.path.realpath(self.filepath) != os.path.realpath(_native.__file__):
                self.dynlib = None

        def get_num_threads(self) -> int:
            return _native.thread_count()

        def set_num_threads(self, count: int) -> None:
            _native.set_thread_count(count)

        def get_version(self) -> str:
            return stillframe.__version__

    threadpoolctl.register(StillframeController)


def install() -> None:
    """Register with threadpoolctl once the program imports it.

    Importing it ourselves would take time, and would set environment variables.
    """
    after_import.listen(after_import.Listener(lambda name: name == "threadpoolctl", _register))
