"""Loops over generators, `itertools`, heaps, imports and logging that is switched off."""

import copy
import dataclasses
import functools
import heapq
import itertools as it
import logging
import operator
import random
import sys

import numpy as np
import pytest

import stillframe as sf
from support.modes import forced_hand_back, retiring_off
from support.oracle import assert_same_behaviour, check, check_breaks, compare, noise, observe

STEPS = [(-1, 0), (1, 0), (0, -1), (0, 1)]


def neighbours(i, j, shape):
    for di, dj in STEPS:
        if 0 <= i + di < shape[0] and 0 <= j + dj < shape[1]:
            yield i + di, j + dj


def fibonacci():
    a, b = 0, 1
    while True:
        yield a
        a, b = b, a + b


def rows_then_total(a):
    total = 0
    for row in a:
        yield row * 2
        total = total + row
    yield total


def over_neighbours(a, xs):
    for i, j in np.ndindex(a.shape):
        for place in neighbours(i, j, a.shape):
            a[place] += a[i, j]


def until_a_break(a, xs):
    for number in fibonacci():
        if number > 500:
            break
        xs.append(number)


def that_sees_the_loops_writes(a, xs):
    for k, row in enumerate(rows_then_total(a), 1):
        a[k % len(a)] = row


def with_a_closure(a, xs):
    def scaled():
        for x in xs:
            yield x * scale

    scale = 1
    for x in scaled():
        scale += 1
        a[0] += x


def over_two_fors(a, xs):
    for x in (p * q for p in xs for q in range(p) if q % 2):
        a[1] += x


def over_adapters(a, xs):
    for x in it.islice(filter(lambda n: n % 2, fibonacci()), 5):
        a[0] += x
    for p, q in it.pairwise(xs):
        a[1] += p - q
    for x in it.chain(xs, range(2), (7, 8)):
        a[2] += x
    return list(filter(None, [0, *xs])), list(it.islice(xs, 0))


def over_selections(a, xs):
    for i, j in it.product(range(3), xs):
        a[i] += j
    for p, q in it.combinations(xs, 2):
        a[0] += p * q
    ticket = it.count(3)
    return next(ticket), next(ticket), list(it.permutations(xs, 2)), [*it.product(xs, repeat=2)]


def folded(a, xs):
    return (
        functools.reduce(operator.mul, xs),
        functools.reduce(lambda total, row: total + row, a, 1),
        list(it.accumulate(xs)),
        list(it.accumulate(xs, max, initial=4)),
        np.hypot(*a.T[:2]).shape,
    )


def counted(xs):
    yield from xs
    return len(xs)


def delegating(a, xs):
    yield from range(2)
    count = yield from counted(xs)
    yield from (x * count for x in xs)
    yield from a[0]
    nothing = yield from (1.5, 2.5)
    for _ in range(2 if nothing is None else 3):
        yield from map(abs, it.islice(fibonacci(), 2))


def over_yield_from(a, xs):
    for x in delegating(a, xs):
        a[0] += x
    return sum(counted(xs)), list(delegating(a, xs))


def over_zips(a, xs):
    for x, number in zip(xs, fibonacci(), strict=False):
        a[0] += x * number
    for (p, q), row, r in zip(enumerate(fibonacci()), a, (x + 1 for x in xs), strict=False):
        row += p * q - r
    for p, q in zip(counted(xs), map(abs, xs), strict=True):
        a[1] += p - 2 * q
    squares = dict(zip(xs, (x * x for x in xs), strict=True))
    return (
        squares,
        list(zip(counted(xs))),
        sum(p * q for p, q in zip(fibonacci(), xs, strict=False)),
    )


def over_chains(a, xs):
    for x in it.chain.from_iterable([xs, xs[1:], []]):
        a[0] += x
    for p, q in it.pairwise(it.chain(counted(xs=xs), (x * x for x in xs))):
        a[1] += p - q
    for x in it.starmap(max, enumerate(xs)):
        a[2] += x
    for x, y in zip(map(operator.mul, xs, fibonacci()), range(3), strict=False):
        a[y] += x
    for x in it.repeat(4, 2):
        a[2] *= x
    return list(it.chain.from_iterable(range(x) for x in xs)), list(it.repeat(xs, 2))


def over_stretches(a, xs):
    for x in it.islice(fibonacci(), 2, 6):
        a[0] += x
    for x in it.takewhile(lambda n: n < 20, it.islice(fibonacci(), 3, None)):
        a[1] += x
    return [list(it.islice(xs, start, stop)) for start in range(4) for stop in range(4)]


LOOPS = [
    *(over_neighbours, until_a_break, that_sees_the_loops_writes, with_a_closure, over_two_fors),
    *(over_adapters, over_selections, folded, over_yield_from, over_zips),
    *(over_chains, over_stretches),
]


@pytest.mark.parametrize("function", LOOPS)
def test_is_no_break(function):
    check(function, noise((3, 3)), [3, 5, 2, 6])


@pytest.mark.parametrize("function", LOOPS)
@pytest.mark.parametrize("for_good", [False, True])
@pytest.mark.sampled(10)
def test_the_interpreter_can_take_over_anywhere(function, for_good):
    arguments = noise((3, 3)), [3, 5, 2, 6]
    want = observe(function, copy.deepcopy(arguments))
    decorated = sf.try_ast(type(function)(function.__code__.replace(), function.__globals__))
    for count in range(1, 14):
        with retiring_off(), forced_hand_back(count, for_good) as trial:
            got = observe(decorated, copy.deepcopy(arguments))
        assert_same_behaviour(want, got)
        assert trial.tripped or count > 1


@pytest.mark.parametrize(
    "adapt",
    [
        lambda items: it.islice(items, 9),
        lambda items: it.chain(range(2), items),
        lambda items: it.chain.from_iterable((x,) for x in items),
        lambda items: (p for p, _ in it.pairwise(items)),
        lambda items: map(operator.add, items, range(9)),
    ],
)
def test_an_error_has_the_generators_frame(adapt):
    def inverses(xs):
        for x in xs:
            yield 1 / x

    def run(a, xs):
        for x in adapt(inverses(xs)):
            a += x

    assert compare(run, noise(3), [2, 4, 0, 1]).hand_backs == 1


def test_a_generator_that_cleans_up_is_left_to_the_interpreter():
    def guarded(log):
        try:
            yield from (1, 2)
        finally:
            log.append("closed")

    def plainly_guarded(log):
        try:
            yield 1
            yield 2
        finally:
            log.append("closed")

    def run(a, log, make):
        for x in make(log):
            a += x
            break
        return a + 1

    for make in (guarded, plainly_guarded):
        check_breaks(run, noise(3), [], make)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: functools.reduce(operator.add, []),
        lambda a: list(it.islice(a, -1)),
        lambda a: list(it.combinations([1, 2], -1)),
        lambda a: heapq.heappop([]),
    ],
)
def test_errors(function):
    def run(a):
        a += 1
        return function(a)

    assert compare(run, noise(3)).hand_backs == 1


@dataclasses.dataclass
class Job:
    size: int


def schedule(heap, entries):
    heapq.heapify(heap)
    done = []
    for entry in entries:
        heapq.heappush(heap, entry)
        if len(heap) % 3 == 0:
            done.append(heapq.heappop(heap))
            heapq.heappush(heap, done[-1])
            done.append(heapq.heappop(heap))
            heapq.heappush(heap, entry)
            heapq.heappush(heap, entry)
    return done


@pytest.mark.parametrize(
    "make",
    [
        lambda draw, k: draw(9),
        lambda draw, k: (float(draw(5)), k, Job(k)),
        lambda draw, k: (np.float64(draw(5)), (draw(3), "ab"[draw(2)])),
        lambda draw, k: [draw(4), k],
        lambda draw, k: (float("nan") if k % 7 == 0 else draw(9) / 2, k),
    ],
)
def test_a_heap_is_laid_out_as_heapqs(make):
    draw = random.Random(1).randrange
    check(schedule, [], [make(draw, k) for k in range(200)])


def test_a_tie_between_objects_raises_with_the_heap_as_heapq_leaves_it():
    entries = [(1.0, Job(1)), (2.0, Job(2)), (1.0, Job(3))] * 30
    assert compare(schedule, [], entries).hand_backs == 1


def test_imports_inside_a_function():
    def run(a):
        import math
        import os.path
        from cmath import pi

        import numpy.linalg as la

        return math.sqrt(pi) * la.norm(a[:1]), os.sep

    import cmath  # noqa: F401

    check(run, noise(3))


def test_the_first_import_is_made_for_real(monkeypatch):
    @sf.try_ast
    def run(a):
        from colorsys import ONE_THIRD

        return a * ONE_THIRD

    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    assert [run(3.0), run(6.0)] == [1, 2]
    assert sf.stats(run).graph_breaks == 1


def test_a_failed_import_shows_no_frames_of_importlib():
    def run(a):
        a += 1
        import there_is_no_such_module  # noqa: F401

    def files_of_traceback(function):
        with pytest.raises(ModuleNotFoundError) as caught:
            function(np.ones(3))
        return [entry.path for entry in caught.traceback]

    compiled = sf.try_ast(run)
    assert files_of_traceback(compiled) == files_of_traceback(run)
    assert sf.stats(compiled).compilations == 1


def test_logging_follows_the_level(caplog):
    logger = logging.getLogger("simulation")

    @sf.try_ast
    def run(a):
        for step in range(3):
            a += 1
            logger.debug("step %d", step)
            logging.info("at %s", a[0])
            if logger.isEnabledFor(logging.DEBUG):
                a += 10

    seen = []
    for level in (logging.WARNING, logging.DEBUG, logging.WARNING):
        a, before = np.zeros(2), sf.stats(run).graph_breaks
        caplog.clear()
        with caplog.at_level(level), caplog.at_level(logging.ERROR, "stillframe"):
            caplog.handler.setLevel(0)
            run(a)
        seen.append((a[0], len(caplog.records), sf.stats(run).graph_breaks - before))
    assert seen == [(3, 0, 0), (33, 6, 6), (3, 0, 0)]
    assert sf.stats(run).compiled_calls == 3


def test_a_loop_over_a_generator_goes_on_natively_after_a_break():
    def run(a, said):
        for k, row in enumerate(rows_then_total(a)):
            said.append(row.sum())
            if k == 2:
                print(end="")

    def without_enumerate(a, said):
        for i, j in neighbours(1, 1, a.shape):
            print(end="")
            a[i, j] = len(said)

    assert compare(without_enumerate, noise((3, 3)), []).graph_breaks == 4
    assert compare(run, noise((6, 3)), []).graph_breaks == 1


@pytest.mark.parametrize("place", [0, 3, 9, 12])
def test_delegation_and_zip_go_on_natively_after_a_break(place):
    def run(a, xs):
        for k, x in zip(range(99), delegating(a, xs), strict=False):
            a[1] += x
            if k == place:
                print(end="")

    assert compare(run, noise((3, 3)), [3, 5, 2]).graph_breaks == 1


PARTS = [
    lambda xs: xs,
    iter,
    counted,
    lambda xs: (x + 1 for x in xs),
    lambda xs: map(abs, xs),
    lambda xs: it.islice(xs, 1, None),
]


@pytest.mark.parametrize(("first", "second"), list(it.product(PARTS, repeat=2)))
@pytest.mark.sampled(15)
def test_any_two_iterables_can_be_combined(first, second):
    def run(a, xs, ys):
        for x in it.chain(first(xs), second(ys)):
            a[0] = 2 * a[0] + x
            if a[0] > 1e9:
                break
        for x, y in zip(first(xs), second(ys), strict=False):
            a[1] = x * a[1] + y

    check(run, noise(2), [3, 5, 2], [7, 1, 4])


def test_zip_asks_for_no_more_items_than_python():
    def run(a, b):
        return sum(x * y for x, y in zip(a, (1 / y for y in b), strict=False))

    check(run, noise(2), np.array([1.0, 2, 0]))


@pytest.mark.parametrize("lengths", [(2, 3, 3), (3, 2, 3), (3, 3, 2), (2, 2, 3)])
def test_a_strict_zip_of_generators_raises(lengths):
    def run(a, first, second, third):
        for p, q, r in zip(counted(first), second, (2 * x for x in third), strict=True):
            a += p * q * r

    assert compare(run, noise(3), *map(noise, lengths)).hand_backs == 1


def test_a_built_in_passes_on_a_generators_result():
    def outer(xs):
        yield (yield from map(abs, counted(xs)))

    check_breaks(lambda a, xs: (a + 1, list(outer(xs))), noise(3), [-1, 2])


def test_a_recursive_generator_is_a_break():
    def halves(n):
        if n > 1:
            yield from halves(n // 2)
            yield from halves(n - n // 2)
        yield n

    def run(a, n):
        return a * sum(halves(n))

    assert "a recursive generator" in str(sf.explain(run, noise(3), 9))
    check_breaks(run, noise(3), 9)


def test_unpacking_stops_at_the_first_item_too_many():
    def run(a):
        a += 1
        p, q = (1 / x for x in np.array([1.0, 2, 3, 4, 0]))
        return p, q

    def endless(a):
        a += 1
        p, q = it.islice(map(abs, it.count()), 10**15)
        return p, q

    assert compare(run, noise(3)).hand_backs == compare(endless, noise(3)).hand_backs == 1


def test_an_adapter_that_escapes_is_the_built_in():
    def run(a, xs):
        a += 1
        return (
            *(map(max, xs, counted(xs)), zip(counted(xs), xs, strict=True)),
            *(it.chain.from_iterable([xs]), it.chain(counted(xs)), it.islice(xs, 1, None)),
        )

    decorated = sf.try_ast(run)
    want, got = ([(type(x), list(x)) for x in f(noise(3), [3, 5])] for f in (run, decorated))
    assert got == want
    assert sf.stats(decorated).compiled_calls == 1
