"""Implements the decorators `try_ast` and `to_static`, and `disabled`, which switches them off.

A decorator only checks its options and hands the function to the extension. Nothing is compiled
until the function is called.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, TypeVar, overload

from stillframe import _interpreter, _native
from stillframe._config import settings
from stillframe._jit.callables import compiled_functions, python_functions
from stillframe._jit.in_place import applies_decorator, decorate_in_place
from stillframe._options import DEVICES, Options, require_switch

if TYPE_CHECKING:
    from stillframe._strategies import BuildStrategy, ExecutionStrategy

F = TypeVar("F", bound=Callable[..., Any])

_NO_FUNCTION: Any = object()

forced_device: str | None = None
"""Overrides the device of every decorator. It is set by `stillframe explain --device`."""


@overload
def try_ast(
    function: F,
    /,
    *,
    device: str = ...,
    fastmath: bool = ...,
    build_strategy: BuildStrategy | None = ...,
    execution_strategy: ExecutionStrategy | None = ...,
) -> F: ...
@overload
def try_ast(
    *,
    device: str = ...,
    fastmath: bool = ...,
    build_strategy: BuildStrategy | None = ...,
    execution_strategy: ExecutionStrategy | None = ...,
) -> Callable[[F], F]: ...
def try_ast(
    function: Any = _NO_FUNCTION,
    /,
    *,
    device: str = "cpu",
    fastmath: bool = False,
    build_strategy: BuildStrategy | None = None,
    execution_strategy: ExecutionStrategy | None = None,
) -> Any:
    """Compile a function to native code on its first call.

    Use it as `@try_ast`, as `@try_ast(...)` with options, or as `try_ast(function)`. Whatever
    cannot be compiled runs as ordinary Python, and the code around it is still compiled.

    `device` is "cpu" or "npu". `fastmath=True` allows faster arithmetic, whose results may differ
    from NumPy's. `build_strategy` controls how memory is reused. `execution_strategy` limits the
    threads, and sets when unused memory is released.

    `explain` shows what was compiled, and `stats` counts what happened to the calls.
    """
    return _decorator(False, function, device, fastmath, build_strategy, execution_strategy)


@overload
def to_static(
    function: F,
    /,
    *,
    device: str = ...,
    fastmath: bool = ...,
    build_strategy: BuildStrategy | None = ...,
    execution_strategy: ExecutionStrategy | None = ...,
) -> F: ...
@overload
def to_static(
    *,
    device: str = ...,
    fastmath: bool = ...,
    build_strategy: BuildStrategy | None = ...,
    execution_strategy: ExecutionStrategy | None = ...,
) -> Callable[[F], F]: ...
def to_static(
    function: Any = _NO_FUNCTION,
    /,
    *,
    device: str = "cpu",
    fastmath: bool = False,
    build_strategy: BuildStrategy | None = None,
    execution_strategy: ExecutionStrategy | None = None,
) -> Any:
    """Compile a whole function to native code on its first call.

    It is used like `try_ast` and has the same options, but a call raises `CaptureError` if some
    part of the function cannot be compiled.
    """
    return _decorator(True, function, device, fastmath, build_strategy, execution_strategy)


@contextlib.contextmanager
def disabled() -> Iterator[None]:
    """Run decorated functions as plain Python inside a `with` block, on this thread only."""
    try:
        _native.pause(True)  # A signal handler may raise as soon as this has returned.
        yield
    finally:
        _native.pause(False)


def reduce_wrapper(wrapper: Any, options: Options) -> str | tuple[Any, ...]:
    """Pickle by name if the name leads to the wrapper, and otherwise as what it wraps.

    cloudpickle sends by value the functions of a script, which a worker cannot import, and those of
    the modules that are registered with it. It is recognised by its caller's frame and not by its
    name, because several packages have their own copies of it.
    """
    asker = sys._getframe().f_back
    registry = asker and asker.f_globals.get("list_registry_pickle_by_value")
    by_value = registry is not None and any(
        f"{wrapper.__module__}.".startswith(f"{package}.") for package in ("__main__", *registry())
    )
    name: str = getattr(wrapper, "__qualname__", "")
    found = sys.modules.get(wrapper.__module__)
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is wrapper and not by_value:
        return name
    target = _native.unwrap(wrapper)
    if not isinstance(target, FunctionType):
        return decorate, (options, target)
    if asker is not None and asker.f_globals.get("__name__") == "copy":
        return name  # A function is its own copy.
    attributes = {key: value for key, value in vars(wrapper).items() if key != "__wrapped__"}
    names = "__module__", "__name__", "__qualname__", "__doc__"
    return decorate, (options, target), (attributes, {key: getattr(wrapper, key) for key in names})


def _decorator(
    whole_graph: bool,
    function: Any,
    device: str,
    fastmath: bool,
    build: BuildStrategy | None,
    execution: ExecutionStrategy | None,
) -> Any:
    name = "to_static" if whole_graph else "try_ast"
    options = make_options(name, device, fastmath, build, execution)._replace(
        whole_graph=whole_graph
    )
    if _interpreter.why_unsupported and not settings.get("disable"):
        _interpreter.warn_once(4)
    if function is _NO_FUNCTION:
        return functools.partial(_apply, options)
    return decorate(options, function, in_place=applies_decorator(sys._getframe(1).f_back))


def _apply(options: Options, target: Any) -> Any:
    return decorate(options, target, in_place=applies_decorator(sys._getframe().f_back))


def make_options(
    name: str, device: str, fastmath: bool, build: object, execution: object
) -> Options:
    """Check and combine the options. `name` is the public function to name in error messages."""
    if device not in DEVICES:
        raise ValueError(f"{name}: unknown device {device!r}; choose 'cpu' or 'npu'")
    require_switch(name, "fastmath", fastmath)
    options = Options(False, fastmath, device=DEVICES.index(forced_device or device))
    options.prepare_device()
    if build is None and execution is None:
        return options
    from stillframe._strategies import BuildStrategy, ExecutionStrategy

    if not isinstance(build, BuildStrategy | None):
        raise TypeError(f"{name}: build_strategy must be a BuildStrategy, not {build!r}")
    if not isinstance(execution, ExecutionStrategy | None):
        raise TypeError(
            f"{name}: execution_strategy must be an ExecutionStrategy, not {execution!r}"
        )
    build = build or BuildStrategy()
    execution = execution or ExecutionStrategy()
    return options._replace(
        memory_optimize=build.memory_optimize,
        enable_inplace=build.enable_inplace,
        num_threads=execution.num_threads or 0,
        num_iteration_per_drop_scope=execution.num_iteration_per_drop_scope,
    )


def decorate(options: Options, target: Any, *, in_place: bool = False) -> Any:
    options.prepare_device()  # The options may have been unpickled in another process.
    if isinstance(target, staticmethod | classmethod):
        return type(target)(decorate(options, target.__func__, in_place=in_place))
    if isinstance(target, MethodType):
        return MethodType(decorate(options, target.__func__), target.__self__)
    if not callable(target):
        hint = "; put it below @property" if isinstance(target, property) else ""
        raise TypeError(
            f"{options.decorator} needs a callable, not {type(target).__name__!r}{hint}"
        )

    target = _native.unwrap(target)
    if not python_functions(target):
        if options.whole_graph:
            raise TypeError(f"to_static needs Python code to compile, and {target!r} has none")
        return target
    if in_place and type(target) is FunctionType:
        return decorate_in_place(target, options)
    wrapper = _native.wrap(target, compiled_functions(target), options)
    functools.update_wrapper(wrapper, target, updated=())
    # The wrapper provides `__wrapped__` itself, and forwards other attributes to its target.
    del vars(wrapper)["__wrapped__"]
    if type(target) is FunctionType and not _interpreter.why_unsupported:
        wrapper.__dict__ = vars(target)
    return wrapper
