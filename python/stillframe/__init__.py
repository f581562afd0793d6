"""Stillframe compiles unchanged NumPy functions to native code."""

from stillframe import _interpreter

# This settles what `from stillframe import _native` gives the other modules. It depends on the
# interpreter alone, so that a missing or broken extension is an error.
if _interpreter.why_unsupported:
    from stillframe import _plain as _native  # noqa: F401
else:
    __import__("stillframe._native")
    from stillframe import _imports, _threadpoolctl  # noqa: F401

    _threadpoolctl.install()

from stillframe import testing
from stillframe._decorators import disabled, to_static, try_ast
from stillframe._errors import CaptureError
from stillframe._explain import explain
from stillframe._options import BuildStrategy, ExecutionStrategy
from stillframe._stats import Stats, stats

__version__ = "0.1.0"
__all__ = [
    "BuildStrategy",
    "CaptureError",
    "ExecutionStrategy",
    "Stats",
    "disabled",
    "explain",
    "stats",
    "testing",
    "to_static",
    "try_ast",
]
