"""Stillframe compiles unchanged NumPy functions to native code."""

from stillframe._decorators import disabled, to_static, try_ast
from stillframe._errors import CaptureError
from stillframe._explain import explain
from stillframe._stats import Stats, stats

__version__ = "0.1.0"
__all__ = ["CaptureError", "Stats", "disabled", "explain", "stats", "to_static", "try_ast"]
