"""Users' iterators, `__getattr__`, subclasses of built-ins, `lru_cache` and resumed generators."""

import functools
import types

import numpy as np
import pytest

import stillframe as sf
from support.modes import (
    forced_generic_forms,
    forced_hand_back,
    host_operations,
    retiring_off,
    tally,
)
from support.oracle import (
    assert_same_behaviour,
    check,
    check_generic_forms,
    check_once_warm,
    compare,
    observe,
)


class Countdown:
    def __init__(self, left):
        self.left = left

    def __iter__(self):
        return self

    def __next__(self):
        if self.left <= 0:
            raise StopIteration
        self.left -= 1
        return self.left


class Settings:
    size = 3

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return len(name)


class Stack(list):
    def top(self):
        return self[-1]


class Doubling(list):
    def __getitem__(self, index):
        return 2 * index + len(self)


class Table(dict):
    pass


def logged(log, n):
    for i in range(n):
        log.append(i)
        yield i * 0.5
    log.append("end")


def iterates(n):
    total = 0
    for left in Countdown(n):
        total += left
    return total


def looks_up(n):
    settings, total = Settings(), 0
    for _ in range(n):
        total += settings.size + settings.missing
    return total


def consumes(n):
    log = []
    for half in logged(log, n):
        log.append(half)
    return log


@pytest.mark.parametrize("function", [iterates, looks_up, consumes])
def test_is_no_break(function):
    check(function, 20)


@pytest.mark.parametrize("function", [iterates, consumes])
@pytest.mark.parametrize("for_good", [False, True])
def test_the_interpreter_can_take_over_anywhere(function, for_good):
    # With code of its own, it gets no variant that an earlier test has compiled.
    copied = types.FunctionType(function.__code__.replace(), globals())
    decorated, want, tripped = sf.try_ast(copied), observe(function, (3,)), 0
    with retiring_off():
        for count in range(1, 12):
            with forced_hand_back(count, for_good) as trial:
                assert_same_behaviour(want, observe(decorated, (3,)))
            tripped += trial.tripped
    assert tripped > 2


def test_getattr_by_a_variable_name():
    def f(point, names):
        total = 0
        for i in range(30):
            total += getattr(point, names[i % len(names)], 100)
        return total

    assert compare(f, Countdown(4), ["left", "right"]).compiled_calls == 1


def test_subclasses_of_list_and_dict():
    def f(stack, doubling, table):
        for i in range(20):
            stack.append(i)
            table[i % 3] = table.get(i % 3, 0) + stack.top() + doubling[i % 2] + len(stack)
        return [item for item in stack if item in table], issubclass(type(stack), list)

    check(f, Stack(), Doubling([1, 2]), Table())


def test_missing_key_of_a_subclass_reaches_its_method():
    class Defaults(dict):
        def __missing__(self, key):
            return -key

    def f(table):
        total = 0
        for i in range(1000):
            total += table[i % 4]
        return total

    assert check_once_warm(f, Defaults({0: 5, 1: 6})).generic_forms >= 499


@pytest.mark.parametrize("size", [None, 3])
def test_lru_cache_counts_and_evicts_as_usual(size):
    def f(cached):
        total = 0
        for i in range(40):
            total += cached(i * i % 7)
        return total

    def square(k):
        return k * k

    plain, compiled = functools.lru_cache(size)(square), functools.lru_cache(size)(square)
    decorated = sf.try_ast(f)
    with forced_generic_forms():
        assert decorated(compiled) == f(plain)
    assert compiled.cache_info() == plain.cache_info()
    assert sf.stats(decorated).graph_breaks == plain.cache_info().misses


@pytest.mark.parametrize("keys", [range(-3, 9), ["a", "bb", "ccc"], [2**61 - 1, 0, -1, -2]])
def test_real_dicts_and_sets_are_searched(keys):
    def f(table, members, wanted):
        total = 0
        for i in range(3000):
            key = wanted[i % len(wanted)]
            if key in members:
                table[key] += 1
            total += table.get(key, 7) + (key in table)
        return total

    keys = list(keys)
    check(f, dict.fromkeys(keys[1:], 1000), set(keys[2:]), keys)


@pytest.mark.parametrize("key_of", [lambda i: i * 7919 % 5003, lambda i: (i % 61, i % 47)])
def test_new_keys_are_added_to_unboxed_tables_in_machine_code(key_of):
    def f(n, returns_all):
        table, members = {}, set()
        for i in range(n):
            table[key_of(i)] = i
            members.add(key_of(i + 1))
        return (table, list(members)) if returns_all else len(table) + len(members)

    assert host_operations(f, 2500, False) < 1500
    check(f, 6000, True)


def test_real_dict_is_searched_in_machine_code():
    def f(table):
        total = 0
        for i in range(3000):
            total += table[i % 100]
        return total

    assert host_operations(f, {i: i * i for i in range(100)}) < 300


def test_error_state_ends_no_region():
    def f(a):
        for _ in range(3):
            with np.errstate(divide="ignore"):
                b = 1 / a
            a = a + (2 / a > b)
        return a

    check(f, np.arange(3.0))


def test_loop_between_two_items_of_a_generator_is_compiled():
    def sink():
        total = 0
        while True:
            for i in range((yield total)):
                total = (total + i) % 1009

    def f(n):
        generator = sink()
        next(generator)
        return generator.send(n) + generator.send(n + 1)

    with retiring_off(), tally() as counted:
        compare(f, 100_000)
    assert counted.work > 100_000_000


def test_items_pass_through_a_chain_of_delegation():
    def walk(depth, log):
        try:
            if depth:
                log.append((yield from walk(depth - 1, log)))
                yield from walk(depth - 1, log)
            log.append(walks[0].gi_yieldfrom is None)
            yield depth
        finally:
            log.append(-depth)
        return depth

    def f(count):
        log = []
        walks[:] = [walk(4, log)]
        for item in walks[0]:
            log.append(item)
            if len(log) > count:
                break
        walks.pop().close()
        return log

    walks = []

    check_generic_forms(f, 1000, at_least=31)
    check_generic_forms(f, 30, at_least=5)
