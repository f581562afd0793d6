"""Writes a call as a script that needs none of the program's files."""

import base64
import os
import pprint
import sys
import textwrap
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from stillframe._config import environment
from stillframe._support import extras, origins

_SCRIPT = '''\
"""Repeats one call with Stillframe's log on, and compares it with plain Python.

It needs cloudpickle. CALL holds the function, the globals that it uses, and the arguments.
"""

import base64, os, pickle, sys, zlib

FACTS = \\
{facts}

CALL = """
{call}
"""

if sys.version_info[:2] != {version}:
    sys.exit("The bytecode in CALL needs Python {version[0]}.{version[1]}.")
os.environ.setdefault("STILLFRAME_LOG", "info")
os.environ.setdefault("STILLFRAME_CACHE_SIZE", "0")

from stillframe.testing import assert_matches

function, args, kwargs = pickle.loads(zlib.decompress(base64.b64decode(CALL)))
assert_matches(function, *args, **kwargs)
print("The call was compiled, and matches plain Python.")
'''


def _own_modules() -> list[ModuleType]:
    """Return the user's own modules, as opposed to the standard library's and installed ones."""
    return [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and module.__name__ == name
        and (file := vars(module).get("__file__") or "").endswith(".py")
        and origins.is_users(file)
    ]


def dump_reproducer(
    path: str | os.PathLike[str], function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> None:
    """Write a script that repeats the call `function(*args, **kwargs)`, to attach to a bug report.

    The script contains the code and the data that the call uses, except for installed packages. The
    call is not made here, and an existing file is never replaced. This needs cloudpickle.
    """
    cloudpickle = extras.require("cloudpickle", "dump_reproducer")
    if not callable(function):
        raise TypeError(f"dump_reproducer needs a path and then a function, not {function!r}")
    registered = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in _own_modules() if module.__name__ not in registered]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        call = base64.encodebytes(zlib.compress(cloudpickle.dumps((function, args, kwargs))))
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
    script = _SCRIPT.format(
        facts=textwrap.indent(pprint.pformat(environment.gather(), sort_dicts=False), "    "),
        call=call.decode().strip(),
        version=sys.version_info[:2],
    )
    with Path(path).open("x", encoding="utf-8") as file:
        file.write(script)
