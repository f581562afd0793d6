"""Dear work on arrays is done once, unless something could tell."""

import signal

import numpy as np
import pytest

import stillframe as sf
from oracle import check, compare, noise


def graph_of(function, *arguments):
    return sf.preview(sf.to_static(function), *arguments).graph


def count_in_loop(function, name, *arguments):
    return graph_of(function, *arguments).partition("loop ^")[2].count(f" {name}")


def test_equal_work_is_shared():
    def twice(a, m):
        return np.exp(2 * a) + (m @ m).sum(), a - np.exp(2 * a) * (m @ m).sum()

    arguments = noise(30), noise((20, 20))
    check(twice, *arguments, ulps=16)
    graph = graph_of(twice, *arguments)
    assert [graph.count(f" {name}") for name in ("exp", "matmul", "reduce")] == [1, 1, 1]


def written_between(a, b):
    first = a.sum()
    b[0] += 1
    return first, a.sum()


def written_afterwards(a, b):
    first, second = np.exp(a), np.exp(a)
    first[0] = 0
    return first + second


def both_returned(a, b):
    return np.exp(a), np.exp(a)


def on_one_path(a, b):
    total = a.sum() if b[0] > 5 else 0.0
    return total + a.sum()


def written_by_a_library(a, b):
    first = a.max()
    np.put(b, [3], 50.0)
    return first, a.max()


def written_in_a_loop(a, b):
    total = a.max()
    for i in range(200):
        total += a.max()
        b[i % 30] += 1
    return total


@pytest.mark.parametrize(
    "function",
    [
        *(written_between, written_afterwards, both_returned, on_one_path),
        *(written_by_a_library, written_in_a_loop),
    ],
)
def test_what_could_tell_is_done_again(function):
    check(function, make=lambda: (noise(30),) * 2, ulps=8)


def relax(u, rates, picks, steps):
    kept = []
    for _ in range(steps):
        u = u * np.exp(-rates[picks]) + rates.max()
        kept.append(u[0])
    return u, kept


def test_invariant_work_leaves_a_hot_loop():
    arguments = noise(30), noise(40), np.arange(30), 200
    check(relax, *arguments, ulps=64)
    assert "exp" in graph_of(relax, *arguments)
    assert (
        count_in_loop(relax, "exp", *arguments) == count_in_loop(relax, "reduce", *arguments) == 0
    )


@pytest.mark.parametrize("steps", [0, 3])
@pytest.mark.parametrize(("rate", "pick"), [(-1e4, 0), (1, 99)])
def test_hoisted_work_fails_only_if_there_is_a_trip(steps, rate, pick):
    def run(u, rates, picks, steps):
        return relax(u, rates, picks, steps)

    check(run, noise(30), noise(40), np.arange(30), 200, ulps=64)
    stats = compare(run, noise(30), rate * noise(40), np.full(30, pick), steps, ulps=64)
    assert stats.hand_backs == (steps > 0 and pick > 0)


def test_each_trip_gets_its_own_array_if_it_keeps_it():
    def collect(a):
        return [np.exp(a) for _ in range(120)]

    check(collect, noise(30), ulps=4)


def test_a_signal_handlers_write_is_seen():
    @sf.to_static
    def wait(flags, steps):
        for step in range(steps):
            if flags.max() > 0:
                return step
        return -1

    flags = np.zeros(30)
    assert wait(flags, 200) == -1
    before = signal.signal(signal.SIGVTALRM, lambda *_: flags.fill(1))
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    try:
        assert wait(flags, 10**10) >= 0
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert sf.stats(wait).compiled_calls == 2
    assert count_in_loop(wait, "reduce", flags, 200) == 0
