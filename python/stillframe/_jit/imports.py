"""Imports modules for the compiler when it first needs them, without disturbing the program."""

import _thread
import importlib
import os
import sys
from importlib.machinery import PathFinder
from types import ModuleType

# A child that was forked in the middle of an import would wait for that module for ever.
_lock = _thread.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)

_STANDARD = os.path.dirname(os.__file__)
_STANDARD_PATH = [_STANDARD, *(folder for folder in sys.path if folder.endswith("/lib-dynload"))]

shadowed: dict[str, ModuleType] = {}
"""The standard modules whose names the program has for modules of its own."""


def _is_shadowed(name: str) -> bool:
    """Whether importing this standard module would give a file of the program's instead."""
    if name not in sys.stdlib_module_names or name in sys.builtin_module_names:
        return False
    if name in sys.modules:
        file = getattr(sys.modules[name], "__file__", None)
    else:
        file = getattr(PathFinder.find_spec(name), "origin", None)
    return file is not None and not file.startswith(f"{_STANDARD}/") and "/lib-dynload/" not in file


def load(name: str) -> ModuleType:
    with _lock:
        spec = PathFinder.find_spec(name, _STANDARD_PATH) if _is_shadowed(name) else None
        if spec is None or spec.loader is None:
            return importlib.import_module(name)
        from importlib.util import module_from_spec

        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        return shadowed.setdefault(name, module)
