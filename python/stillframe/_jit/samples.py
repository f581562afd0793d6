"""Runs a library function on small stand-ins for its arguments, to predict its kind of result.

Compiled code checks each real result, so a wrong guess costs only another compilation.
"""

import contextvars
import functools
import itertools
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from stillframe._native import attempt, original, pause

# A program that has replaced one of these must not see calls that it did not make.
_arange, _errstate, _eye, _zeros = (
    original("numpy", name) for name in ("arange", "errstate", "eye", "zeros")
)
_prod = original("math", "prod")

Outline = tuple[Any, Any]
"""Describes an argument: its type and what is known of it, or `None` and an object to imitate."""

Place = tuple[str, int, dict[str, Any]]
"""A file, a line and the module's globals."""

_LARGEST = 16
# These limit the stand-ins. An array of many axes could be huge, as could an outer product of two.
_MOST_ELEMENTS = 1 << 16
_MOST_COMBINATIONS = 1 << 24
_INFINITY = float("inf")
_EXTREMES: list[tuple[complex, ...]] = [
    (1,),
    (1, -1),
    (_INFINITY,),
    (_INFINITY, -_INFINITY),
    (0,),
    (_INFINITY, 0),
    (1, 0),
    (-1,),
    # With an odd period, the elements also differ along the outer axes and the diagonal.
    (_INFINITY, -_INFINITY, 0),
    (1, -1, 1),
    # The sum of these is finite, and their squares are not.
    (0.01, -0.01),
    # The squares of this number's parts are finite, and their sum is not.
    (0.8 + 0.8j,),
    (0, 0, 0, _INFINITY, *[0] * 12),
]
# Some errors need operands that differ, so these give the arguments their patterns in turn.
_UNLIKE_EXTREMES: list[tuple[tuple[complex, ...], ...]] = [
    ((_INFINITY,), (0,)),
    ((_INFINITY,), (-_INFINITY,)),
    ((1,), (0,)),
    ((1,), (-1,)),
]


class _ThisThread:
    """Takes the place of a warning filter's pattern, and matches only this thread's warnings."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()

    def match(self, _: object) -> bool:
        return threading.get_ident() == self.thread


def _quietly(call: Callable[[], object]) -> object:
    """Make the call with warnings silenced and compiling paused.

    Unlike `catch_warnings`, this is thread-safe, and does not make earlier warnings show again.
    A signal handler may raise after any call here, so each change is made inside the `try` that
    undoes it. NumPy's error state is changed only in a copy of the context.
    """
    filters: Any = getattr(warnings, "_get_filters", lambda: warnings.filters)()
    entry = ("ignore", _ThisThread(), Warning, None, 0)
    try:
        filters.insert(0, entry)
        try:
            pause(True)
            return contextvars.copy_context().run(_errstate(all="ignore")(call))
        finally:
            pause(False)
    finally:
        filters.remove(entry)


def _small(number: Any, size: int) -> Any:
    return number if abs(number) <= _LARGEST else type(number)(size)


def _array(dtype: np.dtype[Any], extents: Any, order: Any, size: int) -> np.ndarray[Any, Any]:
    shape = [size if extent is None else _small(extent, size) for extent in extents]
    if _prod(shape) > _MOST_ELEMENTS:
        raise MemoryError
    axes = [order.index(axis) for axis in range(len(order))]
    array: np.ndarray[Any, Any] = _zeros([shape[axis] for axis in order], dtype).transpose(axes)
    if dtype.kind in "biu":
        array.flat[:] = _arange(array.size) % (2 if dtype.kind == "b" else size)
    elif dtype.kind in "fc" and array.ndim >= 2:
        # This is positive definite if it is square.
        array[...] = _eye(shape[-2], shape[-1]) / 2 + 0.5 / size
    elif dtype.kind in "fc":
        array.flat[:] = _arange(1, array.size + 1) / (array.size * (array.size + 1) / 2)
    return array


def _imitate(model: Any, size: int) -> Any:
    if isinstance(model, np.ndarray):
        extents = [extent if extent == 1 else None for extent in model.shape]
        return _array(model.dtype, extents, range(model.ndim), size)
    if isinstance(model, list | tuple):
        items = [_imitate(item, size) for item in model[: _small(len(model), size)]]
        return items if isinstance(model, list) else tuple(items)
    if (random := sys.modules.get("numpy.random")) is not None:
        if isinstance(model, random.Generator | random.BitGenerator):
            bits = random.PCG64(0)
            return random.Generator(bits) if isinstance(model, random.Generator) else bits
        if isinstance(model, random.RandomState | random.SeedSequence):
            return type(model)(0)
    if (standard := sys.modules.get("random")) is not None and isinstance(model, standard.Random):
        return type(model)(0)
    if isinstance(model, range):
        return range(size)
    if isinstance(model, np.flatiter):
        return _imitate(model.base, size).flat
    if isinstance(model, np.void):
        return model.copy()
    return _small(model, size) if isinstance(model, int | float | np.number) else model


def _stand_in(outline: Outline, size: int, size_of_ints: int | None = None) -> Any:
    kind, known = outline
    if kind is int:
        size = size_of_ints or size
    if kind is None:
        return _imitate(known, size)
    if kind is np.ndarray:
        return _array(known[0], known[1], known[2], size)
    if kind is np.flatiter:
        return _stand_in(known, size).flat
    if isinstance(known, tuple):
        parts = [_stand_in(part, size, size_of_ints) for part in known]
        return kind(parts) if kind in (list, tuple) else kind(*parts)
    if known is None:
        return kind(size - 1 if issubclass(kind, int | np.integer) else 0.5)
    return kind(_small(known, size))


def _call(function: Callable[..., object], arguments: list[Any], names: tuple[str, ...]) -> object:
    """Call the function, passing the last arguments by the keywords in `names`."""
    sizes = (one.size for one in arguments[:2] if isinstance(one, np.ndarray))
    if _prod(sizes) > _MOST_COMBINATIONS:
        raise MemoryError
    positional = len(arguments) - len(names)
    keywords = dict(zip(names, arguments[positional:], strict=True))
    return function(*arguments[:positional], **keywords)


def result_of(
    function: Callable[..., object],
    outlines: tuple[Outline, ...],
    names: tuple[str, ...],
    size: int,
) -> object:
    """Return the function's result on stand-ins for the outlined arguments.

    `size` is used for lengths that are not known. `names` are the keywords of the last arguments.
    """

    def call(size_of_first: int) -> object:
        sizes = itertools.chain([size_of_first], itertools.repeat(size))
        return _call(function, list(map(_stand_in, outlines, sizes)), names)

    def predict() -> object:
        result = call(size)
        # A length of 1 may be an accident of the stand-ins being equally long, as in a convolution.
        if isinstance(result, np.ndarray) and result.shape == (1,):
            longer = attempt(lambda: call(2 * size))
            return result if longer is None else longer
        return result

    return _quietly(predict)


class _ErrorLog:
    """Notes where NumPy reports one arithmetic error from, in the "log" mode of `np.errstate`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.place: Place | None = None

    def write(self, message: str) -> None:
        frame = sys._getframe(1)
        if self.place is None and message.rstrip().endswith(self.text):
            self.place = frame.f_code.co_filename, frame.f_lineno, frame.f_globals


def _fill_with_extremes(value: Any, pattern: tuple[complex, ...]) -> Any:
    """Return a value of the same form, filled with the pattern scaled to extreme magnitudes.

    Real entries are multiplied by the largest finite number, and complex ones by its square root.
    """
    if isinstance(value, list | tuple):
        return type(value)(_fill_with_extremes(item, pattern) for item in value)
    if not isinstance(value, np.ndarray | np.inexact) or value.dtype.kind not in "fc":
        return value
    filled: Any = _zeros(value.shape, value.dtype)
    largest = float(np.finfo(filled.dtype).max)
    filled.flat[:] = [one * (largest**0.5 if one.imag else largest) for one in pattern]
    return filled if isinstance(value, np.ndarray) else filled[()]


def locate_warning(
    call: tuple[Any, tuple[Outline, ...], tuple[str, ...]], text: str
) -> Place | None:
    """Find the line of a library function's own Python code that gives this warning.

    It provokes the warning with extreme values. The result is None if that fails, or if the warning
    is attributed to the function's caller.
    """
    function, outlines, names = call
    log = _ErrorLog(text)

    def provoke(size: int, size_of_ints: int, patterns: tuple[tuple[complex, ...], ...]) -> None:
        arguments = [
            _fill_with_extremes(_stand_in(one, size, size_of_ints), pattern)
            for one, pattern in zip(outlines, itertools.cycle(patterns))
        ]
        with _errstate(all="log", call=log):
            _call(function, arguments, names)

    # An unknown int is tried as 3, and then as 0, which is a valid axis or offset.
    choices = [*((pattern,) for pattern in _EXTREMES), *_UNLIKE_EXTREMES]
    for sizes, patterns in itertools.product(((4, 4), (4, 1), (1, 1)), choices):
        # The function may reject the stand-ins. The warning then gets the caller's line.
        attempt(functools.partial(_quietly, functools.partial(provoke, *sizes, patterns)))
        if log.place is not None:
            return log.place if log.place[2] is not globals() else None
    return None
