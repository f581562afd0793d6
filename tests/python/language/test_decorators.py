"""What the decorators accept, and what they leave as it was."""

import concurrent.futures
import copy
import functools
import gc
import inspect
import pickle
import sys
import threading
import weakref

import numpy as np
import pytest

import stillframe as sf
from stillframe import _native
from support.paths import STORED_FILES

X = np.arange(5.0)
decorators = pytest.mark.parametrize("decorate", [sf.try_ast, sf.to_static])


@sf.try_ast
def doubled(x: np.ndarray, /, factor: float = 2.0, *, offset=0) -> np.ndarray:
    """Scale and shift."""
    return x * factor + offset


def assert_compiled(function, result, expected, calls=1):
    np.testing.assert_array_equal(result, expected, strict=True)
    assert sf.stats(function).compiled_calls == calls
    assert sf.stats(function).hand_backs == 0


def test_metadata_is_kept():
    assert (doubled.__name__, doubled.__doc__) == ("doubled", "Scale and shift.")
    assert doubled.__module__ == __name__
    assert inspect.signature(doubled) == inspect.signature(doubled.__wrapped__)
    assert "x * factor + offset" in inspect.getsource(doubled)
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    assert copy.deepcopy(doubled) is doubled


@decorators
def test_defaults_and_keywords(decorate):
    f = decorate(doubled)
    np.testing.assert_array_equal(f(X), X * 2)
    np.testing.assert_array_equal(f(X, factor=3.0), X * 3)
    assert_compiled(f, f(X, 4.0, offset=1), X * 4 + 1, calls=3)


def test_bad_arguments_raise_as_they_would():
    with pytest.raises(TypeError, match=r"doubled\(\) missing 1 required positional argument"):
        doubled()
    assert doubled(1.0) == 2.0


@decorators
def test_methods_in_either_order(decorate):
    class Shape:
        @decorate
        def method(self, x):
            return x + 1

        @decorate
        @staticmethod
        def static_inside(x):
            return x + 2

        @staticmethod
        @decorate
        def static_outside(x):
            return x + 3

        @decorate
        @classmethod
        def class_inside(cls, x):
            return x + 4, cls

        @classmethod
        @decorate
        def class_outside(cls, x):
            return x + 5, cls

    shape = Shape()
    assert_compiled(shape.method, shape.method(X), X + 1)
    assert_compiled(Shape.static_inside, shape.static_inside(X), X + 2)
    assert_compiled(shape.static_outside, Shape.static_outside(X), X + 3)
    for method, amount in (shape.class_inside, 4), (Shape.class_outside, 5):
        result, cls = method(X)
        assert cls is Shape
        assert_compiled(method, result, X + amount)


@decorators
def test_other_callables(decorate):
    class Scale:
        def __call__(self, x):
            return x * 7

        def half(self, x):
            return x / 2

    for function, expected in [
        (lambda x: x - 1, X - 1),
        (Scale(), X * 7),
        (Scale().half, X / 2),
        (functools.partial(lambda y, x: x * y, 3), X * 3),
    ]:
        f = decorate(function)
        assert_compiled(f, f(X), expected)


def test_fresh_closures_share_their_code():
    def make(factor):
        return sf.to_static(lambda x: x * factor)

    functions = [make(float(factor)) for factor in range(5)]
    for factor, f in enumerate(functions):
        assert_compiled(f, f(X), X * factor)
    assert sum(sf.stats(f).compilations for f in functions) == 1


@decorators
def test_forwarding_wrappers_are_compiled_whole(decorate):
    def plus_one(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs) + 1

        return wrapper

    @decorate
    @plus_one
    @plus_one
    def scale(x, by=2):
        return x * by

    assert scale.__name__ == "scale"
    assert_compiled(scale, scale(X, by=3), X * 3 + 2)


def test_function_behind_an_interpreted_wrapper_is_compiled():
    events = []

    def logged(function):
        @functools.wraps(function)
        def wrapper(*args):
            events.append("before")
            return function(*args), function(*args)

        return wrapper

    f = sf.try_ast(logged(lambda x: x * x))
    assert_compiled(f, f(X)[1], X * X)
    assert events == ["before"]


def square(x):
    return x * x


def test_wrapper_under_another_name_pickles_as_what_it_wraps():
    for f in sf.to_static(square), sf.try_ast(functools.partial(square)):
        restored = pickle.loads(pickle.dumps(f))
        assert_compiled(restored, restored(X), X * X)


def test_attributes_reach_a_callable_instance():
    class Scale:
        factor = 1

        def __call__(self, x):
            return x * self.factor

    scale = sf.try_ast(Scale())
    scale.factor = 5
    duplicate = copy.deepcopy(scale)
    scale.factor = 6
    assert (duplicate(1), scale(1), scale.factor) == (5, 6, 6)


def test_implicit_class_methods():
    class Base:
        @sf.try_ast
        def __class_getitem__(cls, item):
            return cls, item + 1

    assert Base[1] == (Base, 2)


def test_thread_with_a_small_stack_compiles():
    namespace = {}
    exec("def f(x):\n" + "    x = x + 1\n" * 1500 + "    return x", namespace)
    f = sf.to_static(namespace["f"])
    previous = threading.stack_size(256 * 1024)
    try:
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            assert_compiled(f, pool.submit(f, X).result(), X + 1500)
    finally:
        threading.stack_size(previous)


def test_cache_keeps_its_methods():
    f = sf.try_ast(functools.lru_cache(lambda n: n * n))
    assert (f(3), f(3), f.cache_info().hits, sf.stats(f).compiled_calls) == (9, 9, 1, 1)


@pytest.mark.parametrize("callable_", [len, np.add, np.sum, dict, [].append])
def test_callable_without_python_code_is_left_alone(callable_):
    assert sf.try_ast(callable_) is callable_
    with pytest.raises(TypeError, match="needs Python code"):
        sf.to_static(callable_)


@decorators
@pytest.mark.parametrize("value", [None, 3, "f", X, property(len)])
def test_what_is_not_callable_is_refused(decorate, value):
    with pytest.raises(TypeError, match="needs a callable"):
        decorate(value)


def test_options():
    f = sf.try_ast(device="cpu", fastmath=False)(lambda x: x + x)
    assert_compiled(f, f(X), X + X)
    with pytest.raises(ValueError, match="unknown device 'gpu'"):
        sf.try_ast(device="gpu")
    with pytest.raises(TypeError, match="fastmath"):
        sf.to_static(fastmath="yes")
    with pytest.raises(TypeError, match="not a Python function under"):
        sf.stats(len)


def test_generators_and_coroutines_work_plainly():
    @sf.try_ast
    def count(n):
        yield from range(n)

    @sf.try_ast
    async def answer():
        return 42

    assert list(count(3)) == [0, 1, 2]
    assert inspect.isgeneratorfunction(count)
    assert inspect.iscoroutinefunction(answer)
    with pytest.raises(StopIteration, match="42"):
        answer().send(None)


def test_recursion_goes_as_deep_as_it_would_undecorated():
    @sf.try_ast
    def depth(n):
        return 0 if n == 0 else depth(n - 1) + 1

    with pytest.raises(RecursionError):
        depth(10**6)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(110_000)
    try:
        assert depth(100_000) == 100_000
    finally:
        sys.setrecursionlimit(limit)


def test_undecorated_function_is_not_compiled():
    def plain(x):
        return x + 1

    f = sf.try_ast(plain)
    f(X)
    before = _native.allocation_count()
    plain(X)
    assert _native.allocation_count() == before
    assert sf.stats(f).calls == 1


def test_disabled_on_request_in_one_thread():
    f = sf.to_static(lambda x: x + 1)
    with sf.disabled(), concurrent.futures.ThreadPoolExecutor(1) as pool:
        with sf.disabled():
            f(X)
        f(X)
        assert sf.stats(f) == sf.Stats(calls=2)
        assert_compiled(f, pool.submit(f, X).result(), X + 1)
    assert_compiled(f, f(X), X + 1, calls=2)


def test_tracer_sees_every_line():
    @sf.try_ast
    def f(x):
        y = x + 1
        return y * 2

    lines = []

    def tracer(frame, event, _):
        if event == "line" and frame.f_code is f.__code__:
            lines.append(frame.f_lineno)
        return tracer

    previous = sys.gettrace()
    sys.settrace(tracer)
    try:
        f(X)
    finally:
        sys.settrace(previous)
    assert len(lines) == 2


def test_compiled_code_dies_with_its_function():
    namespace = {}
    exec("def g(x): return x + 1\ndef f(x): return g(x) * 2", namespace)
    gc.collect()
    before = _native.entry_count()
    f = sf.to_static(namespace["f"])
    assert_compiled(f, f(X), (X + 1) * 2)
    assert _native.entry_count() == before + 2
    reference = weakref.ref(f)
    del f, namespace
    gc.collect()
    assert reference() is None
    assert _native.entry_count() == before


def test_threads_call_one_function_at_once():
    f = sf.to_static(lambda x, k: (np.sqrt(x) * k).sum())
    x = np.full(2_000_000, 4.0)
    results = {}

    def work(k):
        results[k] = {f(x, k) for _ in range(20)}

    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {k: {4e6 * k} for k in range(4)}
    assert sf.stats(f).compiled_calls == 80


def test_objects_that_the_release_pickled_still_load():
    stored = pickle.loads((STORED_FILES / "objects-1.pickle").read_bytes())
    assert stored["wrapper"]([1.0, 2.0]) == 1.5
    assert stored["strategy"] == sf.ExecutionStrategy(num_threads=1)
    assert stored["stats"].calls == 0
    assert stored["device"].name == "cpu"
    assert stored["spec"] == sf.InputSpec((None, 3))
