"""`sf.accelerate`."""

import copy
import importlib
import inspect
import pickle
import sys
import traceback
from types import FunctionType

import numpy as np
import pytest

import stillframe as sf
from stillframe import _stats
from support.modes import retiring_off
from support.processes import HEAVY

LONG = 3_000_000
SHAPES = """
    import functools
    import numpy as np

    def hidden(function):
        return lambda *args: function(*args)

    @hidden
    def scaled(a):
        return a * 2 + 1

    @functools.cache
    def cached(n):
        return n * 2

    class Hiding:
        def __init__(self, function):
            self.function = function

        def __call__(self, a):
            return a

    @Hiding
    def shifted(a):
        return a - 1

    def depth(n):
        return 0.0 if n == 0 else depth(n - 1) + 0.5

    def distance(p, q):
        return np.sqrt(np.sum((p - q) ** 2))

    def make(k):
        def inner(a):
            return a * k
        return inner

    def count(n):
        yield from range(n)

    TABLE = {"double": lambda a: a * 2}

    class Grid:
        def __init__(self, a):
            self.a = a

        def smooth(self):
            return self.a[1:] + self.a[:-1]

        @property
        def total(self):
            return (self.a * 2).sum()

        @classmethod
        def squares(cls, a):
            return a * a

        class Inner:
            @staticmethod
            def half(a):
                return a / 2
"""


@pytest.fixture
def package(folder, monkeypatch):
    folder.write("pkg/__init__.py", "")
    folder.write("pkg/mod.py", HEAVY, HEAVY.replace("heavy", "other"))
    folder.write("pkg/shapes.py", SHAPES)
    monkeypatch.syspath_prepend(folder.path)
    yield lambda name: importlib.import_module(f"pkg.{name}")
    _stats.accelerated_modules.clear()
    for name in [name for name in sys.modules if name.partition(".")[0] == "pkg"]:
        del sys.modules[name]


@pytest.mark.parametrize("is_imported", [False, True])
@pytest.mark.parametrize("target", ["pkg", "pkg.mod", "pkg.mod:heavy", "pkg.mod,heavy"])
@pytest.mark.sampled(4)
def test_one_long_call_is_compiled_and_it_can_be_undone(package, target, is_imported):
    if is_imported:
        heavy = package("mod").heavy
    with retiring_off(), sf.accelerate(target) as acceleration:
        if not is_imported:
            heavy = package("mod").heavy
        assert (heavy(100), sf.stats(heavy).compilations) == (147.5, 0)
        assert (heavy(LONG), sf.stats(heavy).compiled_calls) == (4499997, 1)
        assert "mod.py:2 heavy: compiled" in acceleration.report()
        other = package("mod").other
        other(LONG)
        assert ("other: compiled" in acceleration.report()) == ("heavy" not in target)
    calls = sf.stats(heavy).calls
    assert (heavy(LONG), sf.stats(heavy).calls, type(heavy)) == (4499997, calls, FunctionType)


def test_undone_before_the_import(package):
    sf.accelerate("pkg").undo()
    heavy = package("mod").heavy
    assert (heavy(LONG), sf.stats(heavy)) == (4499997, sf.Stats())


def test_many_short_calls_add_up(package):
    with retiring_off(), sf.accelerate("pkg"):
        distance, p = package("shapes").distance, np.array([3.0, 4.0])
        assert {distance(p, 0 * p) for _ in range(60_000)} == {5}
        assert sf.stats(distance).compiled_calls > 5000


def test_every_kind_of_function_is_found(package):
    shapes, a = package("shapes"), np.arange(4.0)
    grid = shapes.Grid(a)
    calls = {
        shapes.scaled.__closure__[0].cell_contents: lambda: shapes.scaled.__closure__[
            0
        ].cell_contents(a),
        shapes.cached.__wrapped__: lambda: shapes.cached.__wrapped__(3),
        shapes.TABLE["double"]: lambda: shapes.TABLE["double"](a),
        shapes.shifted.function: lambda: shapes.shifted.function(a),
        shapes.Grid.smooth: grid.smooth,
        shapes.Grid.total.fget: lambda: grid.total,
        shapes.Grid.squares.__func__: lambda: grid.squares(a),
        shapes.Grid.Inner.half: lambda: grid.Inner.half(a),
    }
    want = [call() for call in calls.values()]
    with sf.accelerate(shapes, eager=True) as acceleration:
        np.testing.assert_equal([call() for call in calls.values()], want)
        assert [sf.stats(function).compiled_calls for function in calls] == [1] * len(calls)
        assert list(shapes.count(2)) == [0, 1]
        assert "Grid.smooth: compiled" in acceleration.report()


def test_closure_that_is_made_later(package):
    with sf.accelerate("pkg", eager=True):
        triple = package("shapes").make(3)
        assert (list(triple(np.ones(2))), sf.stats(triple).compiled_calls) == ([3, 3], 1)


def test_function_stays_itself(package):
    heavy = package("mod").heavy
    before = repr(heavy), inspect.signature(heavy), inspect.getsource(heavy), heavy.__doc__
    with sf.accelerate("pkg", eager=True):
        assert (
            repr(heavy),
            inspect.signature(heavy),
            inspect.getsource(heavy),
            heavy.__doc__,
        ) == before
        assert inspect.isfunction(heavy)
        assert pickle.loads(pickle.dumps(heavy)) is copy.deepcopy(heavy) is heavy
        assert sf.try_ast(heavy)(8) == heavy(8) == 10.5
        with pytest.raises(TypeError) as raised:
            heavy(0.5)
        assert [frame.name for frame in traceback.extract_tb(raised.tb)][1:] == ["heavy"]
        with sf.disabled():
            heavy(8)
        assert sf.stats(heavy)[:2] == (2, 1)


def test_newer_request_outlives_the_undoing_of_an_older(package):
    older = sf.accelerate("pkg")
    heavy = package("mod").heavy
    with sf.accelerate("pkg.mod:heavy", eager=True):
        older.undo()
        assert (heavy(8), sf.stats(heavy).compiled_calls) == (10.5, 1)


@pytest.mark.parametrize(
    ("target", "error", "message"),
    [
        ("nowhere", ModuleNotFoundError, "no module 'nowhere'"),
        ("pkg.nowhere", ModuleNotFoundError, "no module 'pkg.nowhere'"),
        ("pkg.mod:missing", AttributeError, "missing"),
        ("pkg/mod.py", ValueError, "is not like"),
        ("math:sin", TypeError, "no Python code"),
        (len, TypeError, "a module or a name"),
    ],
)
def test_bad_target_leaves_nothing_accelerated(package, target, error, message):
    with pytest.raises(error, match=message):
        sf.accelerate("pkg.mod:other", target)
    with pytest.raises(TypeError, match="not a Python function under"):
        sf.stats(package("mod").other)


def test_older_request_outlives_the_undoing_of_a_newer(package):
    with sf.accelerate("pkg", eager=True):
        heavy = package("mod").heavy
        sf.accelerate("pkg.mod:heavy").undo()
        assert (heavy(8), sf.stats(heavy).compiled_calls) == (10.5, 1)
    assert type(heavy) is FunctionType
