"""Trials by the clock keep a decorated function compiled if that is faster, and else retire it.

Every case here is several times as fast on one side as on the other, so noise does not decide.
"""

import itertools
import sys
import time

import numpy as np
import pytest

import stillframe as sf
from support.modes import share_compiled, tally


def only_breaks(n):
    total = 0
    for i in range(n):
        total += id(i) & 0
    return total + n


def test_loop_that_only_breaks_goes_on_in_cpython():
    decorated = sf.try_ast(only_breaks)
    assert decorated(2_000_000) == 2_000_000
    assert 0 < sf.stats(decorated).graph_breaks < 500_000


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="Only on 3.11 does a trap show in a frame.")
def test_while_loop_that_has_lost_is_seldom_timed():
    def is_under_trap():
        return sys._getframe().f_trace is not None

    def f(n):
        i = trapped = 0
        while i < n:
            i, trapped = i + 1, trapped + is_under_trap()
        return trapped

    assert 0 < sf.try_ast(f)(3_000_000) < 150_000


def test_loop_on_large_ints_goes_on_in_cpython():
    def f(n):
        state = 1
        for _ in range(n):
            state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        return state

    with tally() as counted:
        assert sf.try_ast(f)(1_000_000) == f(1_000_000)
    assert 0 < counted.host_operations < 1_500_000  # Each iteration has three or more.


def test_short_calls_that_only_break_are_retired():
    assert share_compiled(sf.try_ast(only_breaks), 100, calls=3000) < 0.3


def test_loop_that_gains_despite_a_break_stays_compiled():
    def f(a, n):
        for i in range(n):
            a[:] = (a * 0.5 + 1) * (a > 0) - a * a * 0.001
            id(i)
        return a

    decorated = sf.try_ast(f)
    assert np.array_equal(decorated(np.ones(8), 60_000), f(np.ones(8), 60_000))
    assert sf.stats(decorated).graph_breaks > 40_000


@pytest.mark.parametrize("kind", ["for", "while"])
def test_frame_that_was_handed_back_is_entered_again_at_the_next_loop(kind):
    def with_for(n):
        total = 0.0
        for i in range(n):
            total += id(i) & 0
        for i in range(10 * n):
            total += (i % 7) * 0.5
        return total

    def with_while(n):
        total, i = 0.0, 0
        while i < n:
            total, i = total + (id(i) & 0), i + 1
        while i < 10 * n:
            total, i = total + (i % 7) * 0.5, i + 1
        return total

    f = with_for if kind == "for" else with_while
    decorated = sf.try_ast(f)
    with tally() as counted:
        assert decorated(300_000) == f(300_000)
    assert sf.stats(decorated).graph_breaks < 250_000
    assert counted.work > 1_000_000_000  # That is a million iterations.


def test_loop_whose_arrays_grow_ends_up_compiled():
    def f(log, deadline):
        a = np.ones(1)
        for i in itertools.count():
            if i == 200_000:
                a = np.ones(1000)
            if i >= 200_000:
                a = (a * 0.5 + 1) * (a > 0) - a * a * 0.001 + (a - 1) * (a - 2) * 0.001
            if id(i) and id(a) and id(log) and i % 1000 == 0 and log(i) > deadline:
                return i

    breaks = {}

    def log(i):
        breaks[i] = sf.stats(decorated).graph_breaks
        has_come_back = i > 210_000 and breaks[i] - breaks[i - 1000] >= 3000
        return float("inf") if has_come_back else time.monotonic()

    decorated, deadline = sf.try_ast(f), time.monotonic() + 60
    decorated(log, deadline)
    assert breaks[200_000] < 400_000
    assert time.monotonic() < deadline


def test_each_size_of_argument_has_its_own_verdict():
    def f(a):
        return (a * 0.5 + 1) * (a - 2) + id(a) * 0 + id(f) * 0

    decorated = sf.try_ast(f)
    for _ in range(2):
        assert share_compiled(decorated, 1.5, calls=30_000) < 0.3
        assert share_compiled(decorated, np.ones(2), calls=3000) > 0.7


def test_tiny_callback_is_left_to_cpython_and_still_counted():
    @sf.try_ast
    def tiny(x, scale=2.0):
        return x * scale

    assert share_compiled(tiny, 1.5, calls=200_000) < 0.3
    tiny.__defaults__ = (3.0,)
    assert (tiny(1.5), list(map(tiny, [1, 2])), sf.stats(tiny).calls) == (4.5, [3, 6], 400_003)


def test_function_that_only_passes_items_on_is_retired():
    decorated = sf.try_ast(lambda items: list(itertools.chain.from_iterable((items, items))))
    assert share_compiled(decorated, [1] * 100_000, calls=40) < 0.5


@pytest.mark.parametrize("decorate", [sf.try_ast(fastmath=True), sf.to_static])
def test_what_the_user_has_forced_is_never_retired(decorate):
    assert share_compiled(decorate(lambda x: x * 2.0), 1.5, calls=50_000) == 1
