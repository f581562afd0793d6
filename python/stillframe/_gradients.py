"""Implements `grad`, `value_and_grad`, `jacobian` and `stop_gradient`.

Nothing here computes a derivative. These functions build wrappers around `differentiate`, which
capture recognises and replaces (see frame_eval/capture/transforms/gradients.cc).
"""

import copy
import functools
import inspect
import operator
import weakref
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, TypeVar

import numpy as np

from stillframe import _interpreter, _native
from stillframe._decorators import try_ast
from stillframe._errors import GradientError
from stillframe._options import Options, require_switch

_Tree = TypeVar("_Tree")
_Function = Callable[..., Any]
_Request = tuple[int, int | tuple[int, ...], bool, int]

MEMORY_BUDGET = 256 << 20
# `_TANGENT` asks for a result, its tangent and whether the function has side effects, which are not
# carried out. `_EFFECTS` takes the same arguments, and carries out only the side effects.
_GRADIENT, _VALUE_AND_GRADIENT, _TANGENT, _EFFECTS = range(4)
_NAMES = ("grad", "value_and_grad", "jacobian", "jacobian")
_OPTIONS = Options(False, False, has_no_fallback=True)

# Compiled variants are stored on a code object, so each function's derivatives need their own.
_codes: weakref.WeakKeyDictionary[object, dict[object, CodeType]] = weakref.WeakKeyDictionary()


def grad(
    function: _Function,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    *,
    memory_budget: int = MEMORY_BUDGET,
) -> _Function:
    """Return a function that computes the gradient of `function`, which must return a real scalar.

    The new function takes the same arguments. `argnums` is the position of the argument to
    differentiate with respect to. That argument may be a nest of containers, and its gradient then
    has the same structure. With a sequence of positions, the result is a tuple of gradients.

    With `has_aux=True`, `function` must return `(result, aux)`, and the new function returns
    `(gradient, aux)`.

    `memory_budget` limits the bytes that loops keep for the backward pass. A loop that would exceed
    it saves its state only at intervals, and recomputes the iterations in between.

    A call raises `GradientError` if `function` cannot be differentiated.
    """
    return _compiled(function, _request(_GRADIENT, function, argnums, has_aux, memory_budget))


def value_and_grad(
    function: _Function,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    *,
    memory_budget: int = MEMORY_BUDGET,
) -> _Function:
    """Return a function that computes both the result of `function` and its gradient.

    The new function returns `(result, gradient)`, or `((result, aux), gradient)` with
    `has_aux=True`. The arguments mean the same as for `grad`.
    """
    request = _request(_VALUE_AND_GRADIENT, function, argnums, has_aux, memory_budget)
    return _compiled(function, request)


def jacobian(function: _Function, argnums: int = 0) -> _Function:
    """Return a function that computes the Jacobian of `function`.

    `argnums` is the position of the argument `x` to differentiate with respect to. The Jacobian has
    the shape of the result followed by the shape of `x`. The function is run once for each element
    of `x`, but its side effects happen only once.
    """
    if not isinstance(argnums, int | np.integer):
        raise TypeError(f"jacobian: argnums must be one int, not {argnums!r}")
    number = operator.index(argnums)
    _request(_TANGENT, function, number, False, 1)
    request, effects = (_TANGENT, 0, False, 1), (_EFFECTS, 0, False, 1)

    def of_array(x: Any, before: Any, after: Any, keywords: Any) -> Any:
        return np.asarray(function(*before, x, *after, **keywords))

    def of_scalar(x: Any, before: Any, after: Any, keywords: Any) -> Any:
        return np.asarray(function(*before, x[0], *after, **keywords))

    def columns(*arguments: Any, **keywords: Any) -> Any:
        place = constant(number)
        given = np.asarray(arguments[place])
        x = given if np.issubdtype(given.dtype, np.inexact) else given.astype(np.float64)
        inner = of_array if x.ndim else of_scalar
        rest = arguments[:place], arguments[place:][1:], keywords
        steps = np.zeros(x.size + 1, x.dtype)
        steps[0] = 1
        shape = x.shape or (1,)
        x, direction = x.reshape(shape), steps[:-1].reshape(shape)
        value, column, has_effects = differentiate(inner, request, direction, x, *rest)
        result = np.empty(np.shape(value) + x.reshape(-1).shape, column.dtype)
        for index in range(x.size):
            if index:
                steps[index - 1], steps[index] = 0, 1
                column = differentiate(inner, request, direction, x, *rest)[1]
            result[..., index] = column
        if has_effects:
            differentiate(inner, effects, direction, x, *rest)
        return result.reshape(np.shape(value) + given.shape)

    for own in (of_array, of_scalar, columns):
        _specialize(own, function, ("jacobian", own.__name__, number))
    return try_ast(columns)


def stop_gradient(x: _Tree, /) -> _Tree:
    """Return `x` as a constant, so that no derivative passes through it. It may be nested."""
    return x


def constant(number: int, /) -> int:
    """Return the number. Capture treats it as a constant, and specialises the code to its value."""
    return number


def differentiate(
    function: _Function, request: _Request, /, *arguments: Any, **keywords: Any
) -> Any:
    """Compute a derivative. Capture replaces this call, so the body runs only outside a graph.

    If no attempt has failed, it makes the call through a compiled wrapper. After a failure that may
    be the program's own error, it runs the function plainly so that this error is raised. Any other
    failure becomes a `GradientError`.
    """
    failure = _native.take_last_failure()
    if failure is None:
        request = _request(request[0], function, *request[1:])
        return _compiled(function, request)(*arguments, **keywords)
    file, line, reason, remedy, may_be_programs = failure
    if may_be_programs:
        given = arguments[request[0] in (_TANGENT, _EFFECTS) :]
        try:
            _native.pause(True)
            function(*map(_copied, given), **{key: _copied(keywords[key]) for key in keywords})
        finally:
            _native.pause(False)
    if file in ("", __file__) and (code := _code_of(function)) is not None:
        file, line = code.co_filename, code.co_firstlineno
    raise GradientError(file, line, reason, remedy)


def _copied(argument: object) -> object:
    try:
        return copy.deepcopy(argument)
    except (TypeError, copy.Error):
        return argument


def _request(
    wanted: int, function: object, argnums: int | Sequence[int], has_aux: bool, budget: int
) -> _Request:
    name = _NAMES[wanted]
    if not callable(function):
        raise TypeError(f"{name} needs a callable, not {type(function).__name__!r}")
    if _interpreter.why_unsupported:
        raise RuntimeError(f"{name} needs the compiler: {_interpreter.why_unsupported}")
    require_switch(name, "has_aux", has_aux)
    try:
        if isinstance(argnums, Sequence):
            numbers: int | tuple[int, ...] = tuple(map(operator.index, argnums))
        else:
            numbers = operator.index(argnums)
    except TypeError:
        raise TypeError(f"{name}: argnums must be an int or several, not {argnums!r}") from None
    if not isinstance(budget, int) or not 0 < budget < 1 << 62:
        raise ValueError(f"{name}: memory_budget must be a positive int of bytes, not {budget!r}")
    return wanted, numbers, has_aux, budget


def _code_of(function: Any) -> CodeType | None:
    function = inspect.unwrap(function)
    while hasattr(function, "func"):
        function = function.func
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return code if isinstance(code, CodeType) else None


def _specialize(own: Any, function: _Function, purpose: tuple[object, ...]) -> None:
    name = f"{purpose[0]}({getattr(function, '__name__', type(function).__name__)})"
    owner = _code_of(function) or type(function)
    # The key includes the identity, since distinct code objects can compare equal.
    key = (id(owner), name, *purpose)
    own.__code__ = _codes.setdefault(owner, {}).setdefault(
        key, own.__code__.replace(co_name=name, co_qualname=name)
    )
    own.__name__ = own.__qualname__ = name


def _compiled(function: _Function, request: _Request) -> _Function:
    def derivative(*arguments: Any, **keywords: Any) -> Any:
        return differentiate(function, request, *arguments, **keywords)

    _specialize(derivative, function, (_NAMES[request[0]], request))
    own: Any = derivative
    wrapper: _Function = _native.wrap(own, (own,), _OPTIONS)
    return functools.update_wrapper(wrapper, derivative)
