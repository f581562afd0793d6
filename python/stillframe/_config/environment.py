"""Gathers the versions, the processor and the settings, for `stillframe info` and bug reports."""

import os
import platform

import numpy as np

import stillframe
from stillframe import _interpreter, _native
from stillframe._config import settings


def _compilation() -> str:
    if _interpreter.why_unsupported:
        return f"off: {_interpreter.why_unsupported}"
    return "off" if settings.get("disable") else "on"


def _npu() -> str:
    npu = stillframe.devices()[-1]
    return npu.description if npu.is_available else f"none: {npu.problem}"


def gather() -> dict[str, object]:
    return {
        "stillframe": stillframe.__version__,
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        **_native.target_info(),
        "threads": _native.thread_count(),
        "NPU": _npu(),
        "compilation": _compilation(),
        **{origin: value for value, origin in settings.choices.values() if origin},
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "(not set)"),
    }
