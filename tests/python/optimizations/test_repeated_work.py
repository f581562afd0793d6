"""Expensive work on arrays is done once, unless something could tell."""

import signal

import numpy as np
import pytest

import stillframe as sf
from support.modes import tally
from support.oracle import check, compare, noise


def graph_of(function, *arguments):
    return sf.preview(sf.to_static(function), *arguments).graph


def count_in_loop(function, name, *arguments):
    return graph_of(function, *arguments).partition("loop ^")[2].count(f" {name}")


def test_equal_work_is_shared():
    def twice(a, m):
        return np.exp(2 * a) + (m @ m).sum(), a - np.exp(2 * a) * (m @ m).sum()

    arguments = noise(30), noise((20, 20))
    check(twice, *arguments)
    graph = graph_of(twice, *arguments)
    assert [graph.count(f" {name}") for name in ("exp", "matmul", "reduce")] == [1, 1, 1]


def repeats_on_next_line(a, flag):
    first = np.sum(1 / a) + np.log(a)
    second = np.sum(1 / a) - np.log(a)
    return first, second


def repeats_in_branch(a, flag):
    first = np.log(a)
    if flag:
        return np.log(a) * 2
    return first


def repeats_after_return(a, flag):
    first = np.log(a)
    if flag:
        return first * 2
    return np.log(a) + first


@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize(
    "function", [repeats_on_next_line, repeats_in_branch, repeats_after_return]
)
def test_shared_work_warns_at_each_line_that_is_reached(function, flag):
    arguments = np.arange(30.0), flag
    check(function, *arguments)
    if function is repeats_on_next_line:
        assert graph_of(function, *arguments).count(" log") == 1


def test_shared_work_warns_in_the_order_of_its_lines():
    def f(a):
        first = np.log(a)
        root = np.sqrt(-a)
        return first + root + np.log(a)

    def lines(function):
        with pytest.warns(RuntimeWarning) as caught:
            function(np.arange(30.0))
        return [warning.lineno for warning in caught]

    assert lines(sf.to_static(f)) == lines(f)
    assert graph_of(f, np.arange(30.0)).count(" log") == 1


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
    check(function, make=lambda: (noise(30),) * 2)


def relax(u, rates, picks, steps):
    kept = []
    for _ in range(steps):
        u = u * np.exp(-rates[picks]) + rates.max()
        kept.append(u[0])
    return u, kept


def test_invariant_work_leaves_a_hot_loop():
    arguments = noise(30), noise(40), np.arange(30), 200
    check(relax, *arguments)
    assert "exp" in graph_of(relax, *arguments)
    assert (
        count_in_loop(relax, "exp", *arguments) == count_in_loop(relax, "reduce", *arguments) == 0
    )


@pytest.mark.parametrize("steps", [0, 3])
@pytest.mark.parametrize(("rate", "pick"), [(-1e4, 0), (1, 99)])
def test_hoisted_work_fails_only_if_there_is_an_iteration(steps, rate, pick):
    def run(u, rates, picks, steps):
        return relax(u, rates, picks, steps)

    check(run, noise(30), noise(40), np.arange(30), 200)
    stats = compare(run, noise(30), rate * noise(40), np.full(30, pick), steps)
    assert stats.hand_backs == (steps > 0 and pick > 0)


@pytest.mark.parametrize("key", [0, 1])
@pytest.mark.parametrize("size", [150, 300_000])
def test_hoisted_work_warns_only_if_it_is_reached(key, size):
    def run(a, table, key):
        total = np.zeros(len(a))
        try:
            for step in range(200):
                total = total + table[(key + step) % 201] * np.log2(a)
        except KeyError:
            pass
        return total

    run.__code__ = run.__code__.replace()  # It must not remember an earlier case's failed guess.
    table = dict.fromkeys(range(200), 1.0)
    check(run, noise(size) ** 2, table, 0)
    assert "check_no_warning" in sf.preview(sf.try_ast(run), noise(size) ** 2, table, 0).graph
    with tally() as counted:
        compare(run, -(noise(size) ** 2), table, 200 * key)
    assert counted.work > 0


def test_each_iteration_gets_its_own_array_if_it_keeps_it():
    def collect(a):
        return [np.exp(a) for _ in range(120)]

    check(collect, noise(30))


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


def test_a_library_call_that_no_iteration_changes_is_made_once():
    def f(a, m):
        total = 0.0
        for i in range(50):
            values, vectors = np.linalg.eigh(m + m.T)
            values[0] += i
            total += values[0] * vectors[1, 1] + np.median(a)
        return total

    with tally() as counted:
        check(f, noise(30), noise((4, 4)))
    assert counted.shared_calls == 2 * 49


def test_equal_library_calls_are_shared_but_their_results_are_not():
    with tally() as counted:
        check(lambda a, b: (np.sort(a), np.sort(b), np.sort(a)), noise(30), noise(30, seed=1))
    assert counted.shared_calls == 1


def test_a_library_call_sees_each_write():
    def f(a, alias):
        medians = np.zeros(40)
        for i in range(40):
            medians[i] = np.median(a)
            if i % 4 == 3:
                alias[i // 4] = -i
        return medians

    with tally() as counted:
        check(f, make=lambda: (a := noise(11), a[::-1]))
    assert counted.shared_calls > 0


def test_an_unused_sort_is_dropped_but_not_a_call_that_can_raise():
    def f(a, m):
        np.sort(a)
        np.linalg.eigvalsh(m)
        return a + 1

    with tally() as counted:
        check(f, noise(30), noise((3, 3)))
    assert counted.host_operations == 1


def row_sums(data, x, columns, starts):
    products = data * x[columns]
    return np.add.reduceat(products, starts)


def scattered(data, x, columns, starts):
    np.add.at(x[20:], columns % 20, -data * x[:20][columns] / 3)


def binned(data, x, columns, starts):
    return np.bincount(abs(columns), data * x[columns])


@pytest.mark.parametrize("function", [row_sums, scattered, binned])
def test_a_gather_and_a_product_are_not_stored_for_a_scatter(function):
    arguments = noise(200), noise(40), noise(200, int) % 40 - 20, np.array([0, 3, 3, 9, 90, 2, 195])
    check(function, *arguments)
    assert "gather" not in graph_of(function, *arguments)


def test_one_pass_warns_of_its_product():
    check(row_sums, np.full(4, 1e200), np.full(4, 1e200), np.arange(4), np.array([0, 2]))


def test_a_scatter_onto_what_it_gathers_reads_the_old_values():
    check(lambda x, i: np.add.at(x, i[::-1], 2 * x[i]), noise(9), np.arange(40) % 9)
    check(lambda x, i: np.add.at(x, i[::-1], 2 * x[i]), np.arange(9), np.arange(40) % 9)
