"""Stands in for the extension on an unsupported interpreter, and compiles nothing.

It has those functions of `_native.pyi` that the package itself calls.
"""

import inspect
import sys
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType
from typing import Any

from stillframe._interpreter import why_unsupported
from stillframe._options import Options


class PlainFunction:
    """Counts calls, and otherwise behaves as the extension's wrapper does."""

    __slots__ = ("__dict__", "__weakref__", "_sf_calls", "_sf_options", "_sf_target")

    def __init__(self, target: Callable[..., Any], options: Options) -> None:
        self._sf_target = target
        self._sf_options = options
        self._sf_calls = 0

    # This is a property, which has returned before the call begins. A method's frame would show in
    # tracebacks, and shift a warning's `stacklevel`.
    @property
    def __call__(self) -> Callable[..., Any]:
        self._sf_calls += 1
        return self._sf_target

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        binds = instance is not None and hasattr(type(self._sf_target), "__get__")
        return MethodType(self, instance) if binds else self

    def __set_name__(self, owner: type, name: str) -> None:
        """Make the implicit class and static methods, as Python does only for a plain function."""
        if name in ("__init_subclass__", "__class_getitem__"):
            setattr(owner, name, classmethod(self))
        elif name == "__new__":
            setattr(owner, name, staticmethod(self))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Pass for a function in `isinstance`, except to a pickler, which must keep the wrapper."""
        is_pickler = sys._getframe(1).f_code.co_name == "reducer_override"
        is_function = type(self._sf_target) is FunctionType and not is_pickler
        return FunctionType if is_function else PlainFunction

    def __getattr__(self, name: str) -> Any:
        return self._sf_target if name == "__wrapped__" else getattr(self._sf_target, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in PlainFunction.__slots__ or not _decides_behaviour(self._sf_target, name):
            object.__setattr__(self, name, value)
        else:
            setattr(self._sf_target, name, value)

    def __reduce__(self) -> str | tuple[Any, ...]:
        from stillframe._decorators import reduce_wrapper  # It imports this module.

        return reduce_wrapper(self, self._sf_options)

    def __repr__(self) -> str:
        if type(self._sf_target) is FunctionType:
            return f"<function {self.__qualname__} at {id(self):#x}>"
        return f"<{self._sf_options.decorator} of {self._sf_target!r}>"


def _decides_behaviour(target: object, attribute: str) -> bool:
    if attribute in ("__code__", "__defaults__", "__kwdefaults__"):
        return isinstance(target, FunctionType)
    return not attribute.startswith("__")


def wrap(
    target: Callable[..., Any], functions: tuple[FunctionType, ...], options: Options, /
) -> Callable[..., Any]:
    return PlainFunction(target, options)


def unwrap(target: Any, /) -> Any:
    return target._sf_target if type(target) is PlainFunction else target


def options(target: object, /) -> Options | None:
    return target._sf_options if type(target) is PlainFunction else None


def counters(target: object, /) -> dict[str, int] | None:
    return {"calls": target._sf_calls} if type(target) is PlainFunction else None


def preview(
    function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any], options: Options, /
) -> tuple[Any, ...]:
    inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
    code = function.__code__
    place = code.co_filename, code.co_qualname, code.co_firstlineno
    note = place, "interpreter", f"it all runs in the interpreter: {why_unsupported}", "", -1
    return [(code.co_qualname, [note], [], "", None)], [], [], 0.0, 0.0


def record(run: Callable[[], object], /) -> tuple[tuple[Any, ...], BaseException | None]:
    recording: tuple[Any, ...] = [], [], [], 0.0, 0.0
    try:
        run()
    except BaseException as raised:
        return recording, raised
    return recording, None


def run_top_level(code: CodeType, namespace: dict[str, Any], acceleration: object, /) -> Any:
    return eval(code, namespace)


def target_info() -> dict[str, str]:
    return {}


def thread_count() -> int:
    return 1


def support(function: object, /) -> str:
    return "unknown"


def _do_nothing(*_: object) -> Any:
    pass


pause = set_cache = set_cpu = set_disabled_passes = set_perf_map = set_thread_count = _do_nothing
begin_acceleration = end_acceleration = describe_acceleration = _do_nothing
add_function = update_function = counters_of_accelerated = _do_nothing
# These are never reached, because their callers first check that there is a compiler.
decorate_in_place = copy_function = _do_nothing
take_last_failure = export_graph = check_manifest = load_signature = compile_ahead = _do_nothing
