"""What makes a function compile again, and what must not."""

import logging
import os
import sys
import types

import numpy as np

import stillframe as sf
from stillframe import _native
from support.modes import retiring_off
from support.oracle import assert_same, noise

RATE = 2.0
WEIGHTS = np.ones(3)
settings = types.ModuleType("settings")


def activation(x):
    return x * x


def test_shapes_and_scalar_values_compile_once():
    def f(a, b, k, n):
        return (a[1:] * k - b[:-1]).max(axis=1) + n

    decorated = sf.to_static(f)
    for i in range(100):
        arguments = noise((i + 2, 103 - i)), noise((i + 2, 103 - i), seed=1), i / 7, i
        assert_same(f(*arguments), decorated(*arguments))
    assert sf.stats(decorated) == sf.Stats(calls=100, compiled_calls=100, compilations=1)


def test_empty_array_compiles_nothing_new():
    f = sf.to_static(lambda a: a[1:-1] * 2)
    for a in noise(5), noise(0), noise(2):
        assert_same(a[1:-1] * 2, f(a))
    assert sf.stats(f) == sf.Stats(calls=3, compiled_calls=3, compilations=1)


def test_each_dtype_rank_and_layout_gets_a_variant():
    f = sf.to_static(lambda a: a + a)
    a = noise((4, 6))
    arrays = [a, a.T, a[:, ::2], a[:, :3], a[:1], a[0], a.astype(np.int8)]
    for array in arrays * 2:
        assert_same(array + array, f(array))
    assert sf.stats(f).compilations == len(arrays)


def test_axis_is_guarded():
    f = sf.to_static(lambda a, axis: a.max(axis=axis - 1))
    a = noise((3, 3))
    for axis in 1, 2, 1, 0:
        assert_same(a.max(axis=axis - 1), f(a, axis))
    assert sf.stats(f).compilations == 3


def test_values_of_globals_are_read_on_each_call(monkeypatch):
    f = sf.to_static(lambda x: x * RATE + WEIGHTS + settings.offset)
    for value in 1.0, 5.0:
        monkeypatch.setitem(globals(), "RATE", value)
        monkeypatch.setitem(globals(), "WEIGHTS", np.full(3, value))
        settings.offset = value
        assert_same(np.full(3, 4 * value), f(2.0))
    assert sf.stats(f) == sf.Stats(calls=2, compiled_calls=2, compilations=1)


def test_called_functions_are_guarded(monkeypatch):
    f = sf.to_static(lambda x: activation(x) + abs(x))
    assert f(-3) == 12
    monkeypatch.setattr(activation, "__code__", (lambda x: x * 10).__code__)
    assert f(-3) == -27
    monkeypatch.setitem(globals(), "activation", lambda x, y=1: y)
    assert f(-3) == 4
    activation.__defaults__ = (5,)
    assert f(-3) == 8
    monkeypatch.setitem(globals(), "abs", lambda x: 100)
    assert f(-3) == 105
    assert sf.stats(f).compiled_calls == 5


def test_refusal_holds_only_for_what_was_refused():
    f = sf.try_ast(lambda function, items: function(items[0]) + 1)
    assert f(np.ma.count, [2]) == 2
    assert f(activation, [2] * 100) == 5
    assert f(activation, [2]) == 5
    assert (sf.stats(f).graph_breaks, sf.stats(f).compiled_calls) == (1, 3)


def test_subclass_is_not_taken_for_an_array():
    f = sf.try_ast(lambda a: (a + 1).mean())
    assert f(np.array([1.0, 9.0])) == 6
    assert f(np.ma.masked_greater([1.0, 9.0], 5)) == 2
    assert sf.stats(f).compiled_calls == 1


def test_variants_are_capped(caplog):
    def f(x, source, name):
        return x + getattr(source, name)

    decorated = sf.try_ast(f)
    source = types.SimpleNamespace(**{f"n{i}": i for i in range(80)})
    with caplog.at_level(logging.WARNING, "stillframe"):
        assert [decorated(1, source, f"n{i}") for i in range(80)] == list(range(1, 81))
    assert ["`name` kept changing" in record.message for record in caplog.records] == [True]
    before = sf.stats(decorated).compiled_calls
    assert decorated(1, source, "n0") == 1
    assert sf.stats(decorated).compiled_calls == before + 1


def test_strings_that_keep_changing_stop_being_constants():
    decorated = sf.try_ast(lambda x, name: x + 1 if name == "0" else x - 1)
    assert [decorated(1, str(i)) for i in range(80)] == [2] + [0] * 79
    assert sf.stats(decorated).compiled_calls == 80
    assert sf.stats(decorated).compilations < 10


def test_variants_for_replaced_definitions_do_not_count():
    namespace = {}
    exec("def f(x): return g(x) + 1", namespace)
    f = sf.to_static(namespace["f"])
    for k in range(80):
        exec(f"def g(x): return x * {k}", namespace)
        assert f(2) == 2 * k + 1
    assert sf.stats(f).compiled_calls == 80


@retiring_off()
def test_references_are_not_leaked():
    def f(a, token, i):
        view = a[1:]
        for _ in range(2):
            view[0] = activation(a[i])
        return view, token

    decorated = sf.try_ast(f)
    a, token = np.ones(4), object()
    counts = []
    for _ in range(3):
        for i in [0, 9] * 100:
            try:  # noqa: SIM105
                decorated(a, token, i)
            except IndexError:
                pass
        counts.append([sys.getrefcount(x) for x in (a, token, activation, a.dtype)])
    assert counts[1] == counts[2]
    # A check that keeps failing ends up raising in compiled code.
    stats = sf.stats(decorated)
    assert stats.compiled_calls + stats.hand_backs == 600
    assert 0 < stats.hand_backs < 300


def test_defaults_cells_and_code_are_guarded():
    gain = 2

    def scaled(x, offset=1, *, sign=1):
        return sign * (x * gain + offset)

    f = sf.try_ast(lambda x: scaled(x))
    results = [f(10)]
    gain = 2.5
    results.append(f(10))
    scaled.__defaults__ = (3.0,)
    results.append(f(10))
    scaled.__kwdefaults__["sign"] = -1
    results.append(f(10))
    scaled.__code__ = (lambda x, offset, *, sign: x + gain).__code__
    results.append(f(10))
    assert results == [21, 26, 28, -28, 12.5]
    assert sf.stats(f).compiled_calls == 5


def test_classes_that_each_call_defines_share_their_code():
    def f(x):
        class Box:
            def __init__(self, value):
                self.value = value

        return Box(x + 1).value * 2

    decorated = sf.try_ast(f)
    with retiring_off():
        assert [decorated(i) for i in range(100)] == [2 * i + 2 for i in range(100)]
    assert sf.stats(decorated).compilations <= 2
    assert sf.stats(decorated).compiled_calls == 100


def test_items_that_keep_changing_their_class_stop_being_compiled_for():
    def f(items):
        total = 0
        for item in items:
            total += item.size
        return total

    decorated = sf.try_ast(f)
    for _ in range(30):
        items = [type("Fresh", (), {"size": 2})() for _ in range(70)]
        assert decorated(items) == 140
    assert 0 < sf.stats(decorated).compilations < 20


def test_code_that_each_call_makes_anew_is_not_compiled_for_ever():
    def f(x):
        return eval("lambda v: v * 2")(x) + 1

    decorated = sf.try_ast(f)
    with retiring_off():
        assert [decorated(i) for i in range(300)] == [2 * i + 1 for i in range(300)]
    assert 0 < sf.stats(decorated).compilations < 40


def test_code_for_one_processor_does_not_serve_another():
    f = sf.to_static(lambda a: a * 2)
    try:
        for name in "core2", "core2", "x86-64":
            _native.set_cpu(name)
            assert_same(noise(9) * 2, f(noise(9)))
    finally:
        _native.set_cpu(os.environ.get("STILLFRAME_CPU", ""))
    assert sf.stats(f) == sf.Stats(calls=3, compiled_calls=3, compilations=2)
