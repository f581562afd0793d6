"""Implements `accelerate`, which compiles the functions of modules that have no decorators."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import re
import sys
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Self

from stillframe import _interpreter, _stats
from stillframe._acceleration import report
from stillframe._acceleration.functions import functions_among
from stillframe._acceleration.watcher import Scope, Watcher, is_within, new_watcher
from stillframe._config import settings
from stillframe._decorators import make_options
from stillframe._jit.callables import python_functions
from stillframe._options import require_switch

if TYPE_CHECKING:
    from stillframe._strategies import BuildStrategy, ExecutionStrategy

_NAME = r"\s*([^\W\d]\w*(?:\.\w+)*)\s*"


class Acceleration:
    """The handle that `accelerate` returns, for a report or to undo the acceleration.

    When it is used as a context manager, the acceleration is undone at the end of the block.
    """

    __module__ = "stillframe"

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def undo(self) -> None:
        """Restore the functions, so that their later calls run as plain Python."""
        self._watcher.undo()

    def report(self) -> str:
        """Return a report of where the time has gone so far, and why it was not less."""
        return report.as_text(report.of_watchers([self._watcher]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def accelerate(
    *targets: str | ModuleType,
    eager: bool | None = None,
    device: str = "cpu",
    fastmath: bool | None = None,
    build_strategy: BuildStrategy | None = None,
    execution_strategy: ExecutionStrategy | None = None,
) -> Acceleration:
    """Compile the functions of some modules where that pays, without editing their source.

    A target is a module or a package, or its name, such as `"pkg.mod"`. It need not be imported
    yet. A target can also be one function or class, as `"pkg.mod:name"` or `"pkg.mod,name"`.

    A function or a loop is compiled in the background once it turns out to be hot, or on its first
    call with `eager=True`. The other options are those of `try_ast`. `eager` and `fastmath` default
    to the settings of the same names.

    The result is an `Acceleration`, which can report what was compiled and can undo it.
    """
    eager = settings.get("eager") if eager is None else eager
    require_switch("accelerate", "eager", eager)
    fastmath = settings.get("fastmath") if fastmath is None else fastmath
    options = make_options("accelerate", device, fastmath, build_strategy, execution_strategy)
    if not targets:
        raise TypeError("accelerate needs the name of a module")
    if _interpreter.why_unsupported and not settings.get("disable"):
        _interpreter.warn_once(3)
    found = [_find(each.__name__ if isinstance(each, ModuleType) else each) for each in targets]
    excluded = settings.get("exclude")
    modules = tuple(
        each for each in found if isinstance(each, str) and not is_within(each, excluded)
    )
    _stats.accelerated_modules.update(modules)
    watcher = new_watcher(options, Scope(False, modules, excluded), eager)
    watcher.add(function for each in found if isinstance(each, list) for function in each)
    return Acceleration(watcher)


def _find(target: object) -> str | list[FunctionType]:
    """Return the name of the module that is the target, or else the target's functions."""
    if not isinstance(target, str):
        raise TypeError(f"accelerate needs a module or a name, not {target!r}; see try_ast")
    parts = re.fullmatch(f"{_NAME}(?:[:,]{_NAME})?", target)
    if parts is None:
        raise ValueError(f"accelerate: {target!r} is not like 'pkg.mod' or 'pkg.mod:function'")
    module, name = parts.groups()
    if name is not None:
        found = functools.reduce(getattr, name.split("."), importlib.import_module(module))
        if isinstance(found, type):
            functions = list(functions_among([found], found.__module__.__eq__))
        else:
            functions = list(python_functions(found))
        if not functions:
            raise TypeError(f"accelerate: {target!r} has no Python code")
        return functions
    if module not in sys.modules and importlib.util.find_spec(module) is None:
        raise ModuleNotFoundError(f"accelerate: there is no module {module!r}", name=module)
    return module
