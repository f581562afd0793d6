"""Stillframe compiles unchanged NumPy functions to native code."""

import importlib
from typing import TYPE_CHECKING

from stillframe import _interpreter

# This decides what `from stillframe import _native` gives the other modules: the extension, or a
# stand-in for it that compiles nothing.
if not TYPE_CHECKING and _interpreter.why_unsupported:
    from stillframe._jit import plain as _native  # noqa: F401
else:
    from stillframe._config import threadpoolctl
    from stillframe._jit import imports  # noqa: F401

    threadpoolctl.install()

from stillframe._config import settings  # noqa: F401 - Importing it applies the settings.
from stillframe._errors import (
    CallbackError,
    CaptureError,
    CheckpointError,
    DeviceError,
    ExportError,
    GradientError,
    PackageError,
    RunError,
    SettingsError,
)

__version__ = "0.1.0"
__all__ = [
    "Acceleration",
    "BuildStrategy",
    "CallbackError",
    "CaptureError",
    "CheckpointError",
    "Device",
    "DeviceError",
    "ExecutionStrategy",
    "Explanation",
    "ExportError",
    "GradientError",
    "InputSpec",
    "Module",
    "PackageError",
    "RunError",
    "SettingsError",
    "Signature",
    "Stats",
    "accelerate",
    "broadcast",
    "callbacks",
    "checkpoint",
    "data_parallel",
    "devices",
    "disabled",
    "explain",
    "export",
    "grad",
    "jacobian",
    "load",
    "preview",
    "stats",
    "stop_gradient",
    "summary",
    "testing",
    "to_device",
    "to_static",
    "try_ast",
    "value_and_grad",
]


def load_ipython_extension(shell: object) -> None:
    """Register the `%stillframe` and `%%stillframe` magics. IPython calls this on `%load_ext`."""
    from stillframe._cli import magic

    magic.register(shell)


if TYPE_CHECKING:
    from stillframe import callbacks, checkpoint, summary, testing
    from stillframe._acceleration.api import Acceleration, accelerate
    from stillframe._decorators import disabled, to_static, try_ast
    from stillframe._devices import Device, devices, to_device
    from stillframe._explain.api import Explanation, explain, preview
    from stillframe._gradients import grad, jacobian, stop_gradient, value_and_grad
    from stillframe._packages.export import export
    from stillframe._packages.module import Module, load
    from stillframe._packages.specs import InputSpec, Signature
    from stillframe._parallel.api import broadcast, data_parallel
    from stillframe._stats import Stats, stats
    from stillframe._strategies import BuildStrategy, ExecutionStrategy
else:
    # These are imported on first use, which keeps `import stillframe` fast.
    _LATE_MODULES = {"callbacks", "checkpoint", "summary", "testing"}
    _LATE_NAMES = {
        **dict.fromkeys(("Acceleration", "accelerate"), "_acceleration.api"),
        **dict.fromkeys(("disabled", "to_static", "try_ast"), "_decorators"),
        **dict.fromkeys(("Device", "devices", "to_device"), "_devices"),
        **dict.fromkeys(("Explanation", "explain", "preview"), "_explain.api"),
        **dict.fromkeys(("grad", "jacobian", "stop_gradient", "value_and_grad"), "_gradients"),
        "export": "_packages.export",
        **dict.fromkeys(("Module", "load"), "_packages.module"),
        **dict.fromkeys(("InputSpec", "Signature"), "_packages.specs"),
        **dict.fromkeys(("broadcast", "data_parallel"), "_parallel.api"),
        **dict.fromkeys(("Stats", "stats"), "_stats"),
        **dict.fromkeys(("BuildStrategy", "ExecutionStrategy"), "_strategies"),
    }

    def __getattr__(name: str) -> object:
        if name in _LATE_MODULES:
            return importlib.import_module(f"stillframe.{name}")
        if name not in _LATE_NAMES:
            raise AttributeError(f"module 'stillframe' has no attribute {name!r}")
        found = getattr(importlib.import_module(f"stillframe.{_LATE_NAMES[name]}"), name)
        return globals().setdefault(name, found)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
