"""Loads the extension, or records in `why_unsupported` why it cannot be used.

On an unsupported interpreter the package still imports, and decorated functions run as plain
Python. `pyproject.toml` has the matching rule for when the extension is built.
"""

import os
import sys
import warnings

_NEWEST = (3, 15)


def _why_unsupported() -> str | None:
    if sys.implementation.name != "cpython":
        return f"this interpreter is {sys.implementation.name}, and only CPython is supported"
    system: str = sys.platform
    if system != "linux":
        return f"this system is {system}, and only Linux is supported"
    if (machine := os.uname().machine) != "x86_64":
        return f"this processor is {machine}, and only x86-64 is supported"
    version = "{}.{}".format(*sys.version_info)
    if "t" in sys.abiflags:
        return f"this CPython {version} is free-threaded, and only builds with a GIL are supported"
    if sys.version_info[:2] > _NEWEST:
        return "this is CPython {}, and the newest supported is {}.{}".format(version, *_NEWEST)
    return None


def _is_pure_wheel() -> bool:
    from importlib import metadata

    beside = [os.path.dirname(os.path.dirname(__file__))]
    return any(
        "Tag: py3-none-any" in (found.read_text("WHEEL") or "")
        for found in metadata.distributions(name="stillframe", path=beside)
    )


def _load_extension() -> str | None:
    """Import the extension, and return the reason if it cannot be used.

    Unless the pure-Python wheel is installed, a missing or broken extension is an error.
    """
    try:
        __import__("stillframe._native")
    except ModuleNotFoundError:
        if not _is_pure_wheel():
            raise
        return "the pure-Python wheel is installed, not one for this system or a build from source"
    if (part := sys.modules["stillframe._native"].check_layouts()) is not None:
        release = sys.version.split()[0]
        return f"the layout of {part} in this CPython {release} could not be confirmed"
    return None


why_unsupported = _why_unsupported() or _load_extension()


def take_turn() -> None:
    """Do nothing. Calling it lets CPython run signal handlers, other threads and the collector."""


_has_warned = False


def warn_once(stacklevel: int) -> None:
    """Warn, once only, that nothing is compiled. `stacklevel` must point at the user's line."""
    global _has_warned
    if _has_warned:
        return
    _has_warned = True
    warnings.warn(
        f"Stillframe compiles nothing here: {why_unsupported}. Decorated functions run as plain "
        "Python. Set STILLFRAME_DISABLE=1 to silence this warning.",
        RuntimeWarning,
        stacklevel=stacklevel,
    )
