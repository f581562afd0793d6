"""Compares a decorated function with the same function undecorated."""

import copy
import inspect
import itertools
import traceback
import warnings
from dataclasses import dataclass

import numpy as np

import stillframe as sf
from support.modes import forced_generic_forms, retiring_off, tally


@dataclass
class Observation:
    result: object
    error: tuple | None
    arguments: tuple
    warnings: set
    places: frozenset = frozenset()
    """The texts of warnings with their files and lines."""


@dataclass(frozen=True)
class Tolerance:
    ulps: int = 0
    of_largest: bool = False
    """The ULPs are those of an array's largest element, as sums need."""
    owners: bool = True
    """Whether a new array must own its data just where NumPy's does."""


EXACT = Tolerance()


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
    texts = {str(warning.message) for warning in caught}
    places = frozenset(
        (str(warning.message), warning.filename, warning.lineno)
        for warning in caught
        if " encountered in " in str(warning.message)
    )
    return Observation(result, error, arguments, texts, places)


def slots_of(value):
    return [
        name
        for owner in type(value).__mro__
        if "__slots__" in vars(owner)
        for name, member in vars(owner).items()
        if inspect.ismemberdescriptor(member)
    ]


def is_instance(value):
    """Whether its attributes are all there is to compare."""
    if isinstance(value, type | np.ndarray | np.generic) or hasattr(value, "__name__"):
        return False
    return hasattr(value, "__dict__") or bool(slots_of(value))


def parts_of(value):
    """What a container or an instance holds, in order, each with the way to reach it."""
    parts = []
    if isinstance(value, tuple | list):
        parts += [(f"[{index}]", item) for index, item in enumerate(value)]
    elif isinstance(value, dict):
        for index, (key, item) in enumerate(value.items()):
            parts += [(f".keys()[{index}]", key), (f".values()[{index}]", item)]
    elif isinstance(value, set | frozenset):
        parts += [(f"{{{index}}}", item) for index, item in enumerate(sorted(value, key=repr))]
    elif isinstance(value, BaseException):
        parts.append((".args", value.args))
    if is_instance(value):
        names = [name for name in slots_of(value) if hasattr(value, name)]
        parts += [(f".{name}", getattr(value, name)) for name in names]
        parts += [(f".{name}", item) for name, item in getattr(value, "__dict__", {}).items()]
    return parts


def has_identity(value):
    return isinstance(value, list | dict | set | np.ndarray | tuple) or is_instance(value)


def walk(value, where, seen):
    """Yield each object that `value` leads to, its place, and where it was first met."""
    if has_identity(value):
        is_new = id(value) not in seen
        yield value, where, seen.setdefault(id(value), where)
        if not is_new:
            return
    for step, part in parts_of(value):
        yield from walk(part, where + step, seen)


def assert_same_numbers(want, got, tolerance, where):
    if want.dtype.kind == "c" and not tolerance.ulps:
        assert_same_numbers(want.real, got.real, tolerance, f"{where}.real")
        assert_same_numbers(want.imag, got.imag, tolerance, f"{where}.imag")
    elif want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want, err_msg=where)
    elif tolerance.ulps:
        share = tolerance.ulps * float(np.finfo(want.dtype).eps)
        largest = np.abs(want[np.isfinite(want)]).max(initial=0) if tolerance.of_largest else 0
        np.testing.assert_allclose(got, want, share, share * float(largest), err_msg=where)
    else:
        np.testing.assert_array_equal(got, want, err_msg=where)
        signs = (np.signbit(want) == np.signbit(got)) | np.isnan(want)
        assert np.all(signs), f"{where}: the signs of zeros differ"


def form_of(array, tolerance):
    """An axis of length 1 has no stride to speak of, nor has an empty array."""
    strides = [step for step, n in zip(array.strides, array.shape, strict=True) if n > 1]
    flags = array.flags
    owns = flags.owndata and tolerance.owners
    return array.dtype, array.shape, array.size and strides, flags.writeable, owns


def assert_same(want, got, tolerance=EXACT, where="result", enclosing=()):
    assert type(got) is type(want), f"{where}: {got!r} is not of the type of {want!r}"
    if want is got or id(want) in enclosing:
        return
    if isinstance(want, np.ndarray | np.generic | float | complex):
        if isinstance(want, np.ndarray):
            forms = form_of(got, tolerance), form_of(want, tolerance)
            assert forms[0] == forms[1], f"{where}: {forms[0]} != {forms[1]}"
        if isinstance(want, np.ma.MaskedArray):
            np.testing.assert_array_equal(got.mask, want.mask, err_msg=f"{where}.mask")
        wanted, given = np.asarray(want), np.asarray(got)
        if given.dtype != wanted.dtype or given.tobytes() != wanted.tobytes():
            assert_same_numbers(wanted, given, tolerance, where)
    elif isinstance(want, tuple | list | dict | set | frozenset) or is_instance(want):
        wanted, given = dict(parts_of(want)), dict(parts_of(got))
        assert list(given) == list(wanted), f"{where}: has {list(given)}, not {list(wanted)}"
        for step, part in wanted.items():
            assert_same(part, given[step], tolerance, where + step, (*enclosing, id(want)))
    elif type(want).__eq__ is not object.__eq__:
        assert got == want, f"{where}: {got!r} != {want!r}"


def sharing(observation):
    """The pairs of places that hold one object, or arrays with memory in common."""
    seen = {}
    places = [
        *walk(observation.result, "result", seen),
        *walk(observation.arguments, "arguments", seen),
    ]
    arrays = [
        (value, where)
        for value, where, first in places
        if isinstance(value, np.ndarray) and where == first
    ]
    aliases = {f"{where} is {first}" for _, where, first in places if where != first}
    return aliases | {
        f"{here} overlaps {there}"
        for (a, here), (b, there) in itertools.combinations(arrays, 2)
        if np.shares_memory(a, b)
    }


def assert_same_behaviour(want, got, tolerance=EXACT):
    assert got.error == want.error, f"raised {got.error}, not {want.error}"
    assert_same(want.result, got.result, tolerance)
    assert_same(want.arguments, got.arguments, tolerance, "arguments")
    wanted, given = sharing(want), sharing(got)
    assert given == wanted, f"lost {sorted(wanted - given)}, gained {sorted(given - wanted)}"
    assert got.warnings == want.warnings, f"warned of {got.warnings}, not {want.warnings}"
    assert want.places <= got.places, f"warned at {set(got.places)}, not {set(want.places)}"


def compare(function, *arguments, make=None, ulps=0, decorator=sf.try_ast, **looser):
    """Run both ways, on copies of `arguments` or on what `make` returns. Return the stats."""
    make = make or (lambda: copy.deepcopy(arguments))
    decorated = decorator(function)
    want, got = observe(function, make()), observe(decorated, make())
    assert_same_behaviour(want, got, Tolerance(ulps, **looser))
    return sf.stats(decorated)


def check(function, *arguments, **options):
    """The call behaves as it does undecorated, and runs natively to its end."""
    stats = compare(function, *arguments, decorator=sf.to_static, **options)
    assert (stats.compiled_calls, stats.hand_backs, stats.graph_breaks) == (1, 0, 0)


def check_breaks(function, *arguments, **options):
    """The call behaves as it does undecorated, and goes on natively after its graph breaks."""
    stats = compare(function, *arguments, **options)
    assert (stats.compiled_calls, stats.hand_backs) == (1, 0)
    assert stats.graph_breaks > 0


def check_hands_back(function, *arguments, **options):
    """The call behaves as it does undecorated, though a check fails in compiled code."""
    stats = compare(function, *arguments, **options)
    assert (stats.compiled_calls, stats.hand_backs) == (0, 1)


def check_generic_forms(function, *arguments, at_least=1, **options):
    """The call behaves as it does undecorated, and so many instructions run inside a region."""
    with forced_generic_forms(), retiring_off(), tally() as counted:
        stats = compare(function, *arguments, **options)
    assert counted.generic_forms >= at_least
    return stats


def check_once_warm(function, *arguments):
    """Each of a few calls behaves as it does undecorated. Return the `tally` of the last."""
    decorated = sf.try_ast(function)
    want = observe(function, copy.deepcopy(arguments))
    for _ in range(3):
        with retiring_off(), tally() as counted:
            assert_same_behaviour(want, observe(decorated, copy.deepcopy(arguments)))
    return counted


def noise(shape, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return rng.uniform(0.5, 2, shape).astype(dtype)
    return rng.integers(0, 2 if dtype is bool else 100, shape).astype(dtype)
