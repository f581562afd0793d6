"""Many calls through breaks, hand-backs and exceptions leave references and memory as they were."""

import contextlib
import ctypes
import functools
import gc
import logging
import mmap
import sys
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType
from typing import NamedTuple

import numpy as np
import pytest

import stillframe as sf
from support.modes import retiring_off
from support.oracle import assert_same_behaviour, observe

CALLS = 100_000
WARM_UP = 22_000  # Until the functions are hot.
# A leak of one object, or of 16 bytes, on each call is well beyond these.
SPARE_BLOCKS = 500
SPARE_BYTES = 1 << 20

WEIGHTS = np.array([0.5, 1.5, 2.5, 3.5])
TOKEN = ["a global"]
LOGGER = logging.Logger("leaks")
LOGGER.addHandler(logging.NullHandler())


class Refused(Exception):
    pass


class Point(NamedTuple):
    x: float
    tag: object


@dataclass(slots=True)
class Sample:
    total: float
    data: np.ndarray


class Model:
    def __init__(self, field):
        self.field = field
        self.level = 0.25
        self.latest = None

    @property
    def doubled(self):
        return self.level * 2.125

    def advance(self, step):
        self.level = (self.doubled + step) % 7.25
        return self.level

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        return kind is Refused


@functools.lru_cache(maxsize=0)
def unseen(function, *arguments):
    """Call by way of C, which is a graph break."""
    return function(*arguments)


def same(value):
    return value


def refuse(value):
    raise Refused(value, TOKEN)


def noisy(a, step):
    scaled = a * 1.125
    return unseen(same, scaled)[step] + scaled[0]


def element(a, index):
    shifted = a + 0.375
    return shifted[index]


def breaks_in_a_loop(a, model, items, table):
    total = 1000.5
    for i in range(3):
        held = (a[1:], [total, TOKEN])
        total += unseen(same, held)[0][i] * WEIGHTS[i]
    return total


def logs(a, model, items, table):
    scaled = a * 2.75
    LOGGER.info("%s and %s", scaled, model)
    return scaled + WEIGHTS


def breaks_in_a_callee(a, model, items, table):
    with model:
        return model.level * 3.5 + noisy(a, 1) + noisy(a + WEIGHTS, 2)


def break_raises(a, model, items, table):
    scaled = a * 4.5
    return [scaled, model, unseen(refuse, scaled)]


def catches_a_failed_check(a, model, items, table):
    total = 0.625
    for i in range(2, 6):
        try:
            total += element(a, i % 5)
        except IndexError:
            total -= items[0]
    return total


def catches_a_missing_key(a, model, items, table):
    scaled = a * 5.5
    try:
        return scaled + table[len(a) + 1000]
    except KeyError as error:
        return scaled - len(error.args)
    finally:
        model.latest = scaled


def swallows_in_a_with(a, model, items, table):
    scaled = a * 6.5
    scaled[1:] += a[:-1]
    with model:
        refuse(scaled)
    return scaled + WEIGHTS


def outgrows_an_int(a, model, items, table):
    product = 1_000_003
    for _ in range(len(a)):
        product *= 1_000_033
    return product, items


def fails_a_check(a, model, items, table):
    return Sample(model.level * 7.5, a * 8.5), [items, element(a, len(items) + len(a))]


def raises(a, model, items, table):
    for item in items:
        if item * 9.5 > a[0]:
            refuse(Point(item, a[1:]))


def builds_containers(a, model, items, table):
    rows = [(item * 10.5, a, TOKEN) for item in items]
    found = {}
    for i, row in enumerate(rows):
        found[i + 1000] = row
    return rows, found, {len(row) + 2000 for row in rows}, sorted(-item for item in items)


def changes_containers(a, model, items, table):
    items.append(a[0] * 11.5)
    table["an array"] = a * 12.5
    table["a key"] = (TOKEN, items.pop())
    items[1] = sum(item * 0.125 for item in items)
    return table.pop("an array"), table.get("no such key", model)


def changes_attributes(a, model, items, table):
    for item in items:
        model.latest = Sample(model.advance(item), a * model.level)
    model.field = model.latest.data[::-1]
    return Point(model.latest.total, Model(a))


def makes_closures(a, model, items, table):
    total = 13.5

    def add(step):
        nonlocal total
        total += step * a[0]

    for item in items:
        add(item)
    return total, add


def arguments():
    a = np.array([1.0, 2.0, 3.0, 4.0])
    return a, Model(a), [1.75, 2.75, 3.75], {"a key": TOKEN}


def constants_of(code):
    """Without names and small numbers, to which all the interpreter holds references."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from constants_of(constant)
        elif (
            isinstance(constant, float)
            or (isinstance(constant, int) and constant >= 1000)
            or (isinstance(constant, str) and " " in constant)
        ):
            yield constant


def objects_involved(given):
    members = [*globals().values(), *vars(Model).values(), Model.doubled.fget]
    functions = [member for member in members if isinstance(member, FunctionType)]
    constants = [found for function in functions for found in constants_of(function.__code__)]
    classes = [Refused, Point, Sample, Model, IndexError, KeyError]
    shared = [WEIGHTS, WEIGHTS.dtype, TOKEN, LOGGER, unseen, globals()]
    return [*given, given[2][0], *functions, *constants, *classes, *shared]


def resident_bytes():
    # AddressSanitizer keeps freed memory resident for a while, but counts what is in use.
    if in_use := getattr(ctypes.CDLL(None), "__sanitizer_get_current_allocated_bytes", None):
        in_use.restype = ctypes.c_size_t
        return in_use()
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def measure(objects):
    gc.collect()
    return [sys.getrefcount(each) for each in objects], sys.getallocatedblocks(), resident_bytes()


def repeat(function, given, count):
    for _ in range(count):
        with contextlib.suppress(Refused, IndexError):
            function(*given)


def assert_no_leak(function):
    """Return how the stats grew over CALLS calls."""
    decorated = sf.try_ast(function)
    given = arguments()
    objects = objects_involved(given)
    with retiring_off():
        repeat(decorated, given, WARM_UP)
        assert_same_behaviour(observe(function, arguments()), observe(decorated, arguments()))
        warm = sf.stats(decorated)
        counts, blocks, resident = measure(objects)
        repeat(decorated, given, CALLS)
        counts_after, blocks_after, resident_after = measure(objects)
    drift = [
        (each, after - before)
        for each, before, after in zip(objects, counts, counts_after, strict=True)
        if after != before
    ]
    assert drift == []
    assert blocks_after - blocks < SPARE_BLOCKS
    assert resident_after - resident < SPARE_BYTES
    growth = sf.Stats(*(now - then for now, then in zip(sf.stats(decorated), warm, strict=True)))
    assert warm.compilations > 0
    assert (growth.calls, growth.compilations) == (CALLS, 0)
    return growth


@pytest.mark.parametrize("function", [breaks_in_a_loop, logs, breaks_in_a_callee])
@pytest.mark.sampled(1)
def test_breaks(function):
    growth = assert_no_leak(function)
    assert growth.compiled_calls == CALLS
    assert growth.graph_breaks >= CALLS


def test_exception_from_a_break():
    assert assert_no_leak(break_raises).graph_breaks >= CALLS


@pytest.mark.parametrize(
    "function", [catches_a_failed_check, catches_a_missing_key, swallows_in_a_with, outgrows_an_int]
)
@pytest.mark.sampled(2)
def test_failures_that_the_call_survives(function):
    assert assert_no_leak(function).compiled_calls == CALLS


@pytest.mark.parametrize("function", [fails_a_check, raises])
@pytest.mark.sampled(1)
def test_uncaught_exceptions(function):
    growth = assert_no_leak(function)
    assert growth.compiled_calls + growth.hand_backs == CALLS


@pytest.mark.parametrize(
    "function", [builds_containers, changes_containers, changes_attributes, makes_closures]
)
@pytest.mark.sampled(2)
def test_containers_attributes_and_closures(function):
    assert assert_no_leak(function).compiled_calls == CALLS
