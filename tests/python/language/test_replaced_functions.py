"""A program may bind something else to the name of a library's function, at any time."""

import math
import random
from unittest import mock

import numpy as np
import pytest

import stillframe as sf
from support.oracle import check
from support.processes import run_python

# Each name is replaced before the first compilation, which takes a new process.
PROGRAM = """
import builtins, cmath, functools, heapq, itertools, math, operator, random
from unittest import mock
import numpy as np, scipy.fft, scipy.linalg, scipy.special
import stillframe as sf

def disguised(original):
    return functools.wraps(original)(lambda *args, **kwargs: -7.0)

def named_alike(original):
    names = {}
    exec(f"def {original.__name__}(*args): return -7.0", names)
    return functools.wraps(original)(names[original.__name__])

a, m = np.array([1.0, 4.0, 9.0]), np.array([[2.0, 1.0], [0.0, 3.0]])
cases = [
    ("np.mean", "(a)", np.median),
    ("np.sum", "(a)", np.ma.prod),
    ("np.max", "(a)", np.min),
    ("np.exp", "(a)", np.sqrt),
    ("np.ones", "(3)", np.zeros),
    ("np.float32", "(a[0] / 3)", np.float16),
    ("np.sort", "(-a)", np.flip),
    ("np.linalg.inv", "(m)", np.transpose),
    ("np.polynomial.polynomial.polyval", "(a, a)", np.polyval),
    ("math.sqrt", "(-a[0] + 5.0)", cmath.sqrt),
    ("math.floor", "(a[0] / 3)", np.floor),
    ("builtins.round", "(float(a[0]) / 3)", math.ceil),
    ("operator.sub", "(a, a)", operator.add),
    ("scipy.special.logsumexp", "(a)", scipy.special.softmax),
    ("scipy.linalg.det", "(m)", np.linalg.norm),
    ("scipy.fft.dct", "(a)", scipy.fft.dst),
]

def same(function):
    compiled = compiled_by.setdefault(function, sf.try_ast(function))
    want, got = function(a, m), compiled(a, m)
    assert type(want) is type(got) and np.allclose(want, got, 1e-14, 0), (text, want, got)
    return sf.stats(compiled)

compiled_by, originals = {}, [eval(case[0]) for case in cases]
for (name, _, other), original in zip(cases, originals):
    replacement = REPLACEMENT
    exec(f"{name} = replacement")
by_name = [eval(f"lambda a, m: {name}{arguments}") for name, arguments, _ in cases]
for (text, arguments, _), original, function in zip(cases, originals, by_name):
    same(function)
    assert same(eval(f"lambda a, m: (original{arguments}, a + 1)[0]")).graph_breaks == 0, text
for (name, _, _), original in zip(cases, originals):
    exec(f"{name} = original")
for (text, _, _), function in zip(cases, by_name):
    breaks = sf.stats(compiled_by[function]).graph_breaks
    assert same(function).graph_breaks == breaks, text
"""


@pytest.mark.parametrize(
    "replacement",
    ["other", "disguised(original)", "named_alike(original)", "mock.Mock(return_value=-7.0)"],
)
@pytest.mark.sampled(2)
def test_replaced_before_the_first_compilation_and_restored(replacement):
    run_python("-c", PROGRAM.replace("REPLACEMENT", replacement))


def test_what_the_compiler_calls_for_itself_is_the_original():
    program = """
import contextlib, itertools, math, operator
from unittest import mock
import numpy as np
import stillframe as sf

def function(a):
    items = [a[1], a[0]]
    items.sort()
    total = np.partition(a, 1)[0] + items[0] + (a / a).sum()
    for index in np.ndindex(2, 2):
        total += index[1]
    return total

a, compiled = np.array([3.0, 2.0]), sf.try_ast(function)
want = function(a)
names = "numpy.geterr numpy.zeros numpy.arange math.prod builtins.divmod operator.__truediv__"
with contextlib.ExitStack() as stack:
    mocks = [stack.enter_context(mock.patch(name)) for name in names.split()]
    got = compiled(a)
print(want == got, [one for one in mocks if one.called], sf.stats(compiled).compiled_calls)
"""
    assert run_python("-c", program) == "True [] 1"


def test_methods_of_a_class_in_python():
    program = """
import logging, random
import stillframe as sf

calls = []
random.Random.choices = lambda self, items: calls.append("choices")
logging.Logger.debug = lambda self, text: calls.append(text)
source, logger = random.Random(0), logging.getLogger("quiet")

@sf.try_ast
def function(x):
    source.choices([1, 2])
    logger.debug("debug")
    return x * 2.0

print(function(1.0), calls, sf.stats(function).compiled_calls)
"""
    assert run_python("-c", program) == "2.0 ['choices', 'debug'] 1"


def test_replaced_after_it_was_compiled():
    function = sf.try_ast(lambda a: np.mean(a) + math.sqrt(a[0]))
    a, mean = np.array([4.0, 6.0]), np.mean
    assert function(a) == 7
    with mock.patch("numpy.mean", return_value=1.0) as fake, mock.patch("math.sqrt", math.floor):
        assert (function(a), fake.call_count) == (5, 1)
        check(lambda a: mean(a), a)
    breaks = sf.stats(function).graph_breaks
    assert (function(a), sf.stats(function).graph_breaks) == (7, breaks)


def test_replacement_that_numpy_itself_calls():
    def function(a):
        return np.nanmean(a) + 1

    a, compiled = np.array([1.0, np.nan, 3.0]), sf.try_ast(function)
    with mock.patch("numpy.sum", return_value=np.float64(6)):
        assert compiled(a) == function(a) != 3
    assert (compiled(a), sf.stats(compiled).compiled_calls) == (3, 2)


def test_method_that_super_has_bound_is_not_taken_for_its_override():
    def f(seed):
        for _ in range(3):
            seed(5)

    generator = random.Random(1)
    generator.gauss(0, 1)
    pending = generator.gauss_next
    decorated = sf.try_ast(f)
    decorated(super(random.Random, generator).seed)  # The override would reset `gauss_next`.
    assert (generator.gauss_next, sf.stats(decorated).graph_breaks) == (pending, 3)
