"""Checks that a function behaves under Stillframe as it does in plain Python."""

import collections
import random
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from stillframe import _native
from stillframe._decorators import disabled, try_ast
from stillframe._options import DEVICES
from stillframe._stats import stats
from stillframe._testing.bits import have_same_bits
from stillframe._testing.copying import copy_arguments
from stillframe._testing.reproducer import dump_reproducer

__all__ = ["assert_matches", "dump_reproducer"]


def assert_matches(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Check that `function(*args, **kwargs)` behaves the same compiled as in plain Python.

    The function is called both ways, and `AssertionError` is raised at the first difference. Each
    call gets deep copies of the arguments, and the same states of `random` and `np.random`. The
    exceptions, the results, the arguments afterwards, the warnings and those states are compared.

    Numbers must have the same bits. If the function is decorated with `fastmath=True` or for the
    NPU, floats may differ in the last quarter of their digits, relative to an array's largest
    element.

    The check also fails if no compiled code ran, since nothing would then have been compared.
    """
    decorated = function
    options = _native.options(getattr(function, "__func__", function))
    if options is None:
        decorated = try_ast(function)
    is_exact = options is None or not (options.fastmath or DEVICES[options.device] == "npu")
    before, states = stats(decorated), (random.getstate(), np.random.get_state())
    with disabled():
        want = _observe(decorated, args, kwargs)
    random.setstate(states[0])
    np.random.set_state(states[1])
    got = _observe(decorated, args, kwargs)
    for part in want:
        for difference in _differences(want[part], got[part], part, set(), is_exact):
            raise AssertionError(difference)
    after = stats(decorated)
    if (after.compiled_calls, after.hand_backs) == (before.compiled_calls, before.hand_backs):
        raise AssertionError("no compiled code ran; sf.explain says why")


def _observe(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    if hasattr(function, "__func__"):
        function, args = function.__func__, (function.__self__, *args)  # type: ignore[attr-defined]
    args, kwargs = copy_arguments(args, kwargs)
    result = exception = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args, **kwargs)
        except Exception as raised:
            exception = f"{type(raised).__name__}: {raised}"
    return {
        "exception": exception,
        "result": result,
        "args": args,
        "kwargs": kwargs,
        "warnings": {str(warning.message) for warning in caught},
        "random.getstate()": random.getstate(),
        "np.random.get_state()": np.random.get_state(),
    }


def _parts(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, tuple | list | collections.deque):
        return {f"[{index}]": item for index, item in enumerate(value)}
    if isinstance(value, Mapping):
        return {f"[{key!r}]": item for key, item in value.items()}
    if isinstance(value, np.random.Generator):
        return {".bit_generator.state": value.bit_generator.state}
    if isinstance(value, np.random.RandomState):
        return {".get_state()": value.get_state(legacy=False)}
    if isinstance(value, np.ma.MaskedArray):
        return {".mask": np.ma.getmaskarray(value), ".compressed()": value.compressed()}
    if hasattr(type(value), "to_numpy"):  # This is a data frame or a series, as in pandas.
        labels = [list(axis) for axis in getattr(value, "axes", ())]
        return {".axes": labels, ".to_numpy()": value.to_numpy()}
    state = object.__getstate__(value) if not callable(value) else None
    if isinstance(state, tuple):  # It has slots.
        state = (state[0] or {}) | state[1]
    return {f".{name}": item for name, item in state.items()} if isinstance(state, dict) else None


def _mismatch(where: str, want: object, got: object) -> str:
    return f"{where} is {got!r} compiled, but {want!r} in plain Python"


def _differences(
    want: Any, got: Any, where: str, seen: set[tuple[int, int]], is_exact: bool
) -> Iterator[str]:
    if type(want) is not type(got):
        yield _mismatch(where, want, got)
    elif isinstance(want, np.ndarray | np.generic | float | complex) and not np.ma.isMA(want):
        yield from _differences_of_numbers(np.asarray(want), np.asarray(got), where, is_exact)
    elif want is got or (id(want), id(got)) in seen:
        return
    elif (wanted := _parts(want)) is not None and (given := _parts(got)) is not None:
        if list(wanted) != list(given):
            yield _mismatch(f"what {where} holds", list(wanted), list(given))
        for step in wanted:
            yield from _differences(
                wanted[step], given[step], where + step, seen | {(id(want), id(got))}, is_exact
            )
    elif any("__eq__" in vars(base) for base in type(want).__mro__[:-1]) and not np.all(
        want == got
    ):
        yield _mismatch(where, want, got)


def _differences_of_numbers(
    want: np.ndarray[Any, Any], got: np.ndarray[Any, Any], where: str, is_exact: bool
) -> Iterator[str]:
    for name in "dtype", "shape":
        if getattr(want, name) != getattr(got, name):
            yield _mismatch(f"{where}.{name}", getattr(want, name), getattr(got, name))
    if want.flags.fnc != got.flags.fnc:
        yield _mismatch(f"{where}.flags.fnc", want.flags.fnc, got.flags.fnc)
    if want.dtype.hasobject or want.dtype.kind not in "biufc":
        yield from _differences(want.tolist(), got.tolist(), where, set(), is_exact)
        return
    with np.errstate(all="ignore"):
        same = have_same_bits(want, got)
        if want.dtype.kind in "fc" and not is_exact:
            largest = np.abs(want[np.isfinite(want)]).max(initial=0)
            slack = float(np.finfo(want.dtype).eps) ** 0.75 * largest
            same = np.isclose(got, want, rtol=0, atol=slack, equal_nan=True)
    if not same.all():
        index = tuple(map(int, np.unravel_index(np.argmin(same), want.shape)))
        yield _mismatch(
            where + (str(list(index)) if index else ""), want[index].item(), got[index].item()
        )
