"""Compares a decorated function with the same function undecorated."""

import copy
import traceback
import warnings
from dataclasses import dataclass

import numpy as np

import stillframe as sf


@dataclass
class Observation:
    result: object
    error: tuple | None
    arguments: tuple
    warnings: set


def observe(function, arguments):
    result = error = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arguments)
        except sf.CaptureError:
            raise
        except Exception as raised:
            frames = traceback.extract_tb(raised.__traceback__)[1:]
            error = (type(raised), str(raised), [(frame.name, frame.lineno) for frame in frames])
    kinds = {str(warning.message).split(" encountered")[0] for warning in caught}
    return Observation(result, error, arguments, kinds)


def arrays_in(value):
    if isinstance(value, tuple | list):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


def assert_same_numbers(want, got, ulps, where):
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want, err_msg=where)
    elif ulps:
        tolerance = ulps * np.finfo(want.dtype).eps
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=0, err_msg=where)
    else:
        np.testing.assert_array_equal(got, want, err_msg=where)
        signs = (np.signbit(want) == np.signbit(got)) | np.isnan(want)
        assert np.all(signs), f"{where}: the signs of zeros differ"


def form_of(array):
    """An axis of length 1 has no stride to speak of, nor has an empty array."""
    strides = [step for step, n in zip(array.strides, array.shape, strict=True) if n > 1]
    flags = array.flags
    return array.dtype, array.shape, array.size and strides, flags.writeable, flags.owndata


def is_instance(value):
    return (
        hasattr(value, "__dict__")
        and not isinstance(value, type)
        and not hasattr(value, "__name__")
    )


def assert_same(want, got, ulps=0, where="result"):
    assert type(got) is type(want), f"{where}: {got!r} is not of the type of {want!r}"
    if isinstance(want, tuple | list):
        assert len(got) == len(want), where
        for index, (wanted, given) in enumerate(zip(want, got, strict=True)):
            assert_same(wanted, given, ulps, f"{where}[{index}]")
    elif isinstance(want, np.ndarray | np.generic | float):
        if isinstance(want, np.ndarray):
            assert form_of(got) == form_of(want), f"{where}: {form_of(got)} != {form_of(want)}"
        assert_same_numbers(np.asarray(want), np.asarray(got), ulps, where)
    elif is_instance(want):
        assert_same(list(vars(want).items()), list(vars(got).items()), ulps, f"vars({where})")
    elif type(want).__eq__ is not object.__eq__:
        assert got == want, f"{where}: {got!r} != {want!r}"


def sharing(observation):
    results = arrays_in(observation.result)
    others = results + arrays_in(observation.arguments)
    return [(a is b, np.shares_memory(a, b)) for a in results for b in others]


def assert_same_behaviour(want, got, ulps=0, may_drop_warnings=False):
    assert got.error == want.error, f"raised {got.error}, not {want.error}"
    assert_same(want.result, got.result, ulps)
    assert_same(want.arguments, got.arguments, ulps, "arguments")
    assert sharing(got) == sharing(want), "views and copies differ"
    same = got.warnings <= want.warnings if may_drop_warnings else got.warnings == want.warnings
    assert same, f"warned of {got.warnings}, not {want.warnings}"


def compare(function, *arguments, make=None, ulps=0, decorator=sf.try_ast):
    """Run both ways, on copies of `arguments` or on what `make` returns. Return the stats."""
    make = make or (lambda: copy.deepcopy(arguments))
    decorated = decorator(function)
    assert_same_behaviour(observe(function, make()), observe(decorated, make()), ulps)
    return sf.stats(decorated)


def check(function, *arguments, **options):
    """The call behaves as it does undecorated, and runs natively to its end."""
    stats = compare(function, *arguments, decorator=sf.to_static, **options)
    assert (stats.compiled_calls, stats.hand_backs) == (1, 0)


def check_hands_back(function, *arguments, **options):
    """The call behaves as it does undecorated, though the interpreter finishes it."""
    stats = compare(function, *arguments, **options)
    assert (stats.compiled_calls, stats.hand_backs) == (0, 1)


def noise(shape, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return rng.uniform(0.5, 2, shape).astype(dtype)
    return rng.integers(0, 2 if dtype is bool else 100, shape).astype(dtype)
