"""Where candidate statements are tried, in plain Python, while a program is being written."""

import contextlib
import functools
import importlib.util
import marshal
import re
import resource
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from fuzz.inputs import COMPLEX, DTYPES

_MOST_LINES_RUN = 5000
_MOST_ELEMENTS = 150_000
_MOST_BYTES = 300 << 20


class Invalid(Exception):
    """A candidate is outside what is compared."""


@functools.cache
def _marshalled_library():
    spec = importlib.util.find_spec("fuzz.library")
    return spec, marshal.dumps(spec.loader.get_code(spec.name))


def load_library():
    """A new copy with new code objects, so that no program meets what another has compiled."""
    spec, code = _marshalled_library()
    library = importlib.util.module_from_spec(spec)
    exec(marshal.loads(code), vars(library))
    return library


def is_array(value):
    return isinstance(value, np.ndarray)


def is_real(value):
    return isinstance(value, int | float | np.integer | np.floating | np.bool)


def is_body(value):
    return hasattr(value, "advance")


def _is_supported(value):
    if isinstance(value, np.ndarray | np.generic):
        return (
            value.dtype.name in DTYPES + COMPLEX
            and value.dtype.char not in "qQ"
            and value.size < _MOST_ELEMENTS
        )
    if isinstance(value, SimpleNamespace) or is_body(value):
        return _is_supported(value.value) and _is_supported(value.array)
    if isinstance(value, dict):
        return _is_supported(list(value.values()))
    if isinstance(value, set) and any(map(is_body, value)):
        return False  # Its order would depend on their addresses.
    if isinstance(value, tuple | list | set):
        return len(value) < 40 and all(map(_is_supported, value))
    if isinstance(value, int):
        return abs(value) < 2**50
    return isinstance(value, float | complex | str) or callable(value)


@contextlib.contextmanager
def bounded_memory():
    """A candidate that broadcasts two large arrays against each other raises `MemoryError`."""
    status = Path("/proc/self/status").read_text()
    used = int(re.search(r"VmData:\s*(\d+)", status)[1]) * 1024
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (used + _MOST_BYTES, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)


@contextlib.contextmanager
def _bounded_work(scope):
    """Refuses a loop that runs long, or that squares an int until one step does."""
    lines = 0

    def count_line(frame, event, argument):
        nonlocal lines
        lines += 1
        if lines > _MOST_LINES_RUN:
            raise Invalid
        values = map(scope.get, frame.f_code.co_names)
        if any(type(value) is int and value.bit_length() > 256 for value in values):
            raise Invalid
        return count_line

    previous = sys.gettrace()
    sys.settrace(lambda frame, *_: count_line if frame.f_globals is scope else None)
    try:
        yield
    finally:
        sys.settrace(previous)


class Sandbox:
    """The program's variables are globals here, where its nested functions can see them too."""

    def __init__(self, make_arguments, shared_names):
        self.make_arguments = make_arguments
        self.library = load_library()
        self.scope = vars(self.library)
        self.own_names = set(self.scope)
        self.hidden_names = self.own_names - set(shared_names)
        self.parameters = list(make_arguments(self.library))

    def reset(self):
        for name in set(self.scope) - self.own_names:
            del self.scope[name]
        self.library.reset()
        self.scope.update(self.make_arguments(self.library))

    def names(self, wanted):
        return [
            name
            for name, value in self.scope.items()
            if name not in self.hidden_names and not name.startswith("_") and wanted(value)
        ]

    def run(self, source):
        with _bounded_work(self.scope):
            exec(source, self.scope)
        if self.names(lambda value: not _is_supported(value)):
            raise Invalid

    def value(self, text):
        value = eval(text, self.scope)
        if not _is_supported(value):
            raise Invalid
        return value
