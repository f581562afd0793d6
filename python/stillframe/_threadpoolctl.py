"""Shows the threads to threadpoolctl, whether that is imported before Stillframe or after."""

import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import stillframe
from stillframe import _native

_NAME = "threadpoolctl"


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # Before 3.2.
        return

    class StillframeController(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "stillframe"
        filename_prefixes = (os.path.basename(_native.__file__).lower(),)
        check_symbols = ("PyInit__native",)

        def set_additional_attributes(self) -> None:
            # Another package may have an extension of this name, which then has no such symbol.
            if os.path.realpath(self.filepath) != os.path.realpath(_native.__file__):
                self.dynlib = None

        def get_num_threads(self) -> int:
            return _native.thread_count()

        def set_num_threads(self, count: int) -> None:
            _native.set_thread_count(count)

        def get_version(self) -> str:
            return stillframe.__version__

    threadpoolctl.register(StillframeController)


class _Watcher:
    """Importing it ourselves would take time, and set variables in the environment."""

    def __init__(self) -> None:
        self.is_searching = False

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != _NAME or self.is_searching:
            return None
        import importlib.util

        self.is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self.loader.exec_module(module)
        _register(module)


def install() -> None:
    if _NAME in sys.modules:
        _register(sys.modules[_NAME])
    else:
        sys.meta_path.insert(0, _Watcher())
