"""Whether this interpreter has the extension. `pyproject.toml` has the same rule for the build."""

import functools
import sys
import sysconfig
import warnings

_NEWEST = (3, 15)


def _why_unsupported() -> str | None:
    if sys.implementation.name != "cpython":
        return f"this interpreter is {sys.implementation.name}, and only CPython is supported"
    version = "{}.{}".format(*sys.version_info)
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return f"this CPython {version} is free-threaded, and only builds with a GIL are supported"
    if sys.version_info[:2] > _NEWEST:
        return "this is CPython {}, and the newest supported is {}.{}".format(version, *_NEWEST)
    return None


why_unsupported = _why_unsupported()


@functools.cache
def warn_once() -> None:
    """The warning points at the user's line that called `try_ast` or `to_static`."""
    warnings.warn(
        f"Stillframe compiles nothing here: {why_unsupported}. Decorated functions run as plain "
        "Python. Set STILLFRAME_DISABLE=1 to silence this warning.",
        RuntimeWarning,
        stacklevel=4,
    )
