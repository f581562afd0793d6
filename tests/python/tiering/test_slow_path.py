"""The interpreter stands in for compilations that are not worth waiting for."""

import time

import numpy as np
import pytest

import stillframe as sf
from support.modes import putting_off
from support.oracle import check, noise


def shape_class(number):
    """Each class has a method and attributes of its own."""
    namespace = {}
    source = f"""
class Shape:
    def __init__(self, size):
        self.width{number}, self.height{number} = size, size + 0.5

    def area(self):
        return self.width{number} * self.height{number} + {number}
"""
    exec(source, namespace)
    return namespace["Shape"]


def shapes_of(count):
    classes = [shape_class(number) for number in range(count)]
    return [classes[i % count](i) for i in range(20_000)]


def fresh(source):
    """A function with a new code object, which has no variants and no type feedback."""
    namespace = {"np": np}
    exec(source, namespace)
    return namespace["f"]


TOTAL_AREA = """
def f(shapes):
    total = 0.0
    for shape in shapes:
        total += shape.area()
    return total
"""


@pytest.mark.parametrize("count", [5, 8])
def test_method_call_over_several_classes_is_compiled(count):
    shapes = shapes_of(count)
    check(fresh(TOTAL_AREA), make=lambda: (shapes,))


def test_one_compilation_covers_the_classes_of_several_misses():
    shapes = shapes_of(8)
    at_once, put_off = sf.to_static(fresh(TOTAL_AREA)), sf.to_static(fresh(TOTAL_AREA))
    with putting_off():
        assert put_off(shapes) == fresh(TOTAL_AREA)(shapes)
    at_once(shapes)
    assert (sf.stats(put_off).compiled_calls, sf.stats(put_off).hand_backs) == (1, 0)
    assert sf.stats(put_off).compilations < sf.stats(at_once).compilations


def test_interpreter_records_the_classes_of_the_rest_of_the_iteration():
    columns = "".join(f"\n        total += row[{i}] or 0" for i in range(6))
    function = fresh(
        f"def f(rows):\n    total = 0.0\n    for row in rows:{columns}\n    return total"
    )
    rows = [[1.5] * 6] * 100 + [[None] * 6, [2.5] * 6] * 100
    decorated = sf.to_static(function)
    assert decorated(rows) == function(rows)
    assert (sf.stats(decorated).compilations, sf.stats(decorated).hand_backs) == (2, 0)


def test_loop_in_a_callee_is_compiled_after_a_miss():
    function = fresh("""
def inner(n):
    total = 0
    for i in range(n):
        total += i % 7
    return total

def outer(n):
    return inner(n)

def f(jobs):
    total = 0
    for job in jobs:
        total += 1 if job is None else outer(job)
    return total
""")
    decorated = sf.to_static(function)
    # The interpreter would need minutes for this.
    with putting_off():
        assert decorated([None] * 50 + [7 * 10**8]) == 50 + 21 * 10**8
    assert sf.stats(decorated).compiled_calls == 1


@pytest.mark.long
def test_large_function_runs_plainly_while_it_is_compiled():
    terms = " + ".join(f"np.sin(a * {i}) * a" for i in range(1000))
    function, a = fresh(f"def f(a): return {terms}"), noise(100)
    decorated = sf.try_ast(function)
    with putting_off():
        assert np.array_equal(decorated(a), function(a))
        assert sf.stats(decorated).compiled_calls == 0
        deadline = time.monotonic() + 200
        while sf.stats(decorated).compiled_calls == 0 and time.monotonic() < deadline:
            time.sleep(0.5)
            assert np.array_equal(decorated(a), function(a))
    assert sf.stats(decorated).compiled_calls == 1
