"""A frame that CPython is running is entered at the head of a loop, and handed back."""

import contextlib
import sys
import traceback

import numpy as np
import pytest

from fuzz.runner import run_with_entries
from support.modes import forced_entry_count, with_forced_entries
from support.oracle import assert_same_behaviour, observe


class Manager:
    def __init__(self, log):
        self.log = log

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.log.append(kind)
        return kind is KeyError


def numbers(n):
    yield from range(n)


def over_range(log, n):
    total = 0.0
    for i in range(n):
        total += i * 0.5
    return total, i


def over_sequences(log, n):
    total = 0
    for items in [1, 2, 3], (4, 5), "abc", b"xy", {1: 2}, np.arange(n):
        for i, item in enumerate(items):
            total += i * 2
            log.append(item)
        for item in items:
            total += 1
            log.append(item)
    return total


def over_generator(log, n):
    total = 0
    for i in numbers(n):
        total += i * i
    for i, j in zip(numbers(n), reversed(range(n)), strict=True):
        total += i * j
    return total


def with_continue(log, n):
    i = total = 0
    while i < n:
        i += 1
        if i % 3:
            continue
        total += i * 2
    else:
        total += 1
    return total


def returns_constant(log, n):
    i = 0
    while True:
        i += 1
        if i * 2 > n:
            return -0.0
        if i > 100:
            return 0.0


def breaks_out(log, n):
    for i in range(n):
        for j in range(n):
            if i * j == 12:
                break
        else:
            continue
        break
    return i, j


def raises(log, n):
    total = 0.0
    for i in range(n):
        total += 1 / (i - 5)


def raises_again(log, n):
    total = 0
    for i in range(n):
        total += i * 2
        if i == 5:
            raise


def inside_with(log, n):
    total = 0.0
    with Manager(log), contextlib.nullcontext():
        for i in range(n):
            total += {0: 1, 1: 2, 2: 3, 3: 4}[i] * 0.5
    with Manager(log):
        for i in range(n):
            total += 1 / (i - 5)


def inside_try(log, n):
    total = 0.0
    try:
        for i in range(n):
            try:
                total += 1 / (i - 2)
            except ZeroDivisionError:
                log.append(sys.exc_info()[0])
            total += [1, 2, 3, 4, 5][i]
    except KeyError:
        log.append("never")
    finally:
        for i in range(n):
            total += i
        log.append(total)


def with_cells(log, n):
    total = 0

    def add(amount):
        nonlocal total
        total += amount

    for i in range(n):
        add(i * 2)
    return total, [total + i for i in range(n)]


def shows_its_frame(log, n):
    for i in range(n):
        square = i * i
        log.append((sorted(locals()), traceback.extract_stack(limit=1)[0].lineno, sys.gettrace()))


LOOPS = (
    over_range,
    over_sequences,
    over_generator,
    with_continue,
    returns_constant,
    breaks_out,
    raises,
    raises_again,
    inside_with,
    inside_try,
    with_cells,
    shows_its_frame,
)


@pytest.mark.parametrize("function", LOOPS)
def test_entry_and_retirement_at_each_head(function):
    want, entries = observe(function, ([], 9)), 0
    for visit in 1, 2, 3, 5:
        for stay in range(8):
            got = observe(with_forced_entries(function, visit, stay), ([], 9))
            assert_same_behaviour(want, got)
            entries += forced_entry_count()
    assert entries > 8
    if sys.version_info >= (3, 12):
        assert [sys.monitoring.get_tool(number) for number in (3, 4)] == [None, None]


@pytest.mark.parametrize("first", range(0, 60, 10))
@pytest.mark.sampled(2)
def test_random_programs(first):
    outcomes = [run_with_entries(seed) for seed in range(first, first + 10)]
    assert sum(outcome.kind == "entered" for outcome in outcomes) >= 5
