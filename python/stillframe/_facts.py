"""The versions, the processor and the settings, for `stillframe info` and for reports of faults."""

import os
import platform

import numpy as np

import stillframe
from stillframe import _interpreter, _native, _settings


def _compilation() -> str:
    if _interpreter.why_unsupported:
        return f"off: {_interpreter.why_unsupported}"
    return "off" if _settings.disabled else "on"


def gather() -> dict[str, object]:
    return {
        "stillframe": stillframe.__version__,
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        **_native.target_info(),
        "threads": _native.thread_count(),
        "compilation": _compilation(),
        **{name: os.environ.get(name, "(not set)") for name in _settings.NAMES},
    }
