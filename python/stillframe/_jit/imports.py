"""Imports modules for the compiler when it first needs them, in a way that is safe with `fork`."""

import _thread
import importlib
import os
from types import ModuleType

# A child that was forked in the middle of an import would wait for that module for ever.
_lock = _thread.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def load(name: str) -> ModuleType:
    with _lock:
        return importlib.import_module(name)
