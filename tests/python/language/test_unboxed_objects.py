"""Containers and instances that a loop makes stay native, and are built once if they escape."""

import copy
import heapq
import math
import tracemalloc
import weakref
from collections import defaultdict, deque, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

import stillframe as sf
from fuzz.stores import run_store_program
from support.modes import retiring_off, tally
from support.oracle import check, compare

Pair = namedtuple("Pair", "left right")


@dataclass
class Body:
    x: float
    v: float

    def step(self):
        self.v -= 0.01 * self.x
        self.x += 0.01 * self.v


@dataclass(slots=True)
class Link:
    value: int
    rest: object


def table(n):
    rows = [[0] * n for _ in range(n)]
    for i in range(1, n):
        for j in range(1, n):
            rows[i][j] = max(rows[i - 1][j], rows[i][j - 1]) + (i * j % 7 == 0)
    return rows[-1][-1]


def history(n):
    values, x = [], 0.3
    for i in range(n * n):
        x = 3.9 * x * (1 - x)
        values.append((i, x))
    return np.array(values)


def flood(n):
    steps, front = np.full((n, n), -1), deque([(0, 0)])
    while front:
        i, j = front.popleft()
        for a, b in ((i + 1, j), (i, j + 1)):
            if a < n and b < n and steps[a, b] < 0:
                steps[a, b] = steps[i, j] + 1
                front.append((a, b))
    return steps


def counts(n):
    seen, cells = {}, defaultdict(int)
    for i in range(n * n):
        seen[i % 5] = seen.get(i % 5, 0) + 1
        cells[i % 2, 1] += i
    return seen[3], cells[1, 1]


def bodies(n):
    swarm = [Body(0.1 * i, 1.0) for i in range(n)]
    for _ in range(n):
        for body in swarm:
            body.step()
    return swarm[-1].x


def pairs(n):
    kept, total = [Pair(0, 0.5)], 0.0
    for i in range(n * n):
        kept.append(Pair(i, kept[-1].right + 1))
        total += kept[i // 2].left
    return total


@pytest.mark.parametrize("function", [table, history, flood, counts, bodies, pairs])
def test_usual_operations_are_in_line_and_nothing_is_built(function):
    check(function, 100)
    with tally() as counted:
        sf.to_static(function)(100)
    assert counted.escaped_objects == 0
    assert 0 < counted.host_operations < 100 * 100 / 10


def shortest_paths(n):
    edges = [[((7 * i + k) % n, 1 + i * k % 5 / 4) for k in range(3)] for i in range(n)]
    best, heap = [math.inf] * n, [(0.0, 0)]
    while heap:
        distance, i = heapq.heappop(heap)
        if distance < best[i]:
            best[i] = distance
            for j, length in edges[i]:
                heapq.heappush(heap, (distance + length, j))
    return np.array(best)


def grouped(n):
    groups, seen, window, total = defaultdict(list), set(), deque(maxlen=4), 0.0
    for i in range(n):
        groups["abc"[i % 3], i % 2].append(0.1 * i)
        seen.add((i % 5, i % 3))
        window.append(i / 3)
        total += sum(window) + max(window)
    for _, values in groups.items():
        values.sort(key=lambda value: -value)
        total += sorted(values)[1] + values[:2][1]
    return total, len(seen)


def trajectory(n):
    rows, x = [], np.arange(3.0)
    for _ in range(n):
        x = x * 0.5 + 1
        rows.append(x)
    return np.array(rows)


@pytest.mark.parametrize("function", [shortest_paths, grouped, trajectory])
def test_heaps_views_sorts_and_arrays_build_nothing(function):
    with tally() as counted:
        check(function, 100)
    assert counted.host_operations > 0
    assert counted.escaped_objects == 0


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "key_of",
    [
        lambda i: i * 37 % 11,
        lambda i: -i,
        lambda i: -(i // 2),
        lambda i: "a long prefix " + str(i * 37 % 11),
        lambda i: (i * 37 % 11 - 5) * 0.0 if i % 3 else i * 37 % 11 - 5.5,
        lambda i: "ab"[i % 2] * (i * 37 % 4),
        lambda i: "aéz"[i % 3] * (i * 37 % 4),
        lambda i: i * 37 % 11 if i % 2 else float(i % 5),
    ],
)
def test_a_sort_is_stable_whatever_is_in_order_already(key_of, reverse):
    def run(keys, reverse, out):
        places, own, seen = [], [], 0
        for place, key in enumerate(keys):
            places.append(place)
            own.append(key)
            if place % 50 in (0, 1, 7):
                own.sort(reverse=reverse)
                places = sorted(places, key=lambda k: keys[k], reverse=reverse)
                seen += places[place // 2]
        for key, place in zip(own, places, strict=True):
            out.append(repr(key))
            out.append(place)
        return seen

    keys = [key_of(i) for i in range(160)]
    with retiring_off():
        for _ in range(2):  # Each of its loops may leave once, to learn the class of the keys.
            check(run, keys, reverse, [])
        with tally() as counted:
            check(run, keys, reverse, [])
    assert counted.escaped_objects == 0  # Python's own sort would need real lists.


def test_real_lists_and_instances_are_in_line_too():
    def move(swarm, links, marks, weights):
        for _ in range(100):
            for i, body in enumerate(swarm):
                body.step()
                marks[i] = body.x > links[i].value
                weights[i] = weights[i] * 0.5 + body.v

    def make():
        swarm = [Body(0.5 + i, 1.5 * i) for i in range(100)]
        return swarm, [Link(i, None) for i in range(100)], [False] * 100, [1.0] * 100

    check(move, make=make)
    with tally() as counted:
        sf.to_static(move)(*make())
    assert 0 < counted.host_operations < 100 * 100 / 10


def test_what_escapes_is_built_once_and_stays_one_object():
    def share(sink, n):
        rows = [[i] for i in range(n)]
        for i in range(3 * n):
            rows[i % n].append(i)
            if i == n:
                sink.append(rows[1])
            if sink and sink[0] is rows[i % n]:
                sink[0].append(-i)
        rows.append(rows)
        return rows, rows[1]

    with tally() as counted:
        check(share, [], 20)
    assert counted.escaped_objects == 21


def test_a_long_chain_needs_no_stack():
    @sf.to_static
    def chain(n):
        links, nested = [Link(0, None)], [(0, None)]
        for i in range(n):
            links.append(Link(i, links[-1]))
            nested.append((i, nested[-1]))
        return links, nested

    links, nested = chain(200_000)
    assert links[-1].rest is links[-2]
    assert nested[-1][1] is nested[-2]
    assert (links[-1].value, sf.stats(chain).compiled_calls) == (199_999, 1)


def test_garbage_is_collected_without_leaving():
    def churn(n):
        front, kept = deque([(0, [0.5], "")]), {}
        for i in range(n):
            count, row, _ = front.popleft()
            front.append((count + 1, [row[0] + 1, i], str(i)))
            if i % 1000 == 0:
                kept[i] = front[-1]
        return kept

    stats = compare(churn, 300_000)
    assert (stats.compiled_calls, stats.compilations) == (1, 1)


def test_dead_arrays_go_as_the_loop_runs():
    @sf.to_static
    def drain(source, clock):
        while source:
            clock[0] += len(str(len(source) * 10**6))
            source.pop()

    source, clock, deaths = [np.ones(3) for _ in range(100_000)], np.zeros(1), []
    reference = weakref.ref(source[-1], lambda _: deaths.append(clock[0]))
    drain(source, clock)
    assert (reference(), sf.stats(drain).compiled_calls) == (None, 1)
    assert deaths[0] < clock[0]


def test_a_nan_keeps_its_identity():
    def find(nan, n):
        items, hits = [], 0
        for _ in range(n):
            items.append(nan)
            hits += (nan in items) + (items[:] == items)
        return hits, items[-1]

    check(find, math.nan, 5)
    assert sf.to_static(find)(math.nan, 5)[1] is math.nan


@pytest.mark.parametrize("change", ["d[i + 9] = 0", "del d[(i + 1) % 3]", "q.append(i)", "q.pop()"])
def test_a_change_under_an_iterator_raises(change):
    names = {"deque": deque}
    exec(
        f"""def f(n):
    d, q = {{i: i for i in range(n)}}, deque(range(n))
    for i in {change[4] if change.startswith("del") else change[0]}:
        {change}""",
        names,
    )
    assert compare(names["f"], 3).hand_backs == 1


def test_a_break_in_a_loop_over_a_dict_goes_on_where_it_was():
    def walk(n):
        squares, seen = {i: i * i for i in range(n)}, []
        del squares[2]
        for key, value in squares.items():
            seen.append((key, value))
            if key == 5:
                seen.append(copy.deepcopy([key]))
        return seen

    with retiring_off():
        assert compare(walk, 9).graph_breaks == 1


def test_what_cannot_be_compared_raises_as_usual():
    def order(n):
        heap = []
        for i in range(n):
            heapq.heappush(heap, (i // 2, Link(i, None)))
        return heap

    assert compare(order, 4).hand_backs == 1


@pytest.mark.parametrize("first", [0, 5])
def test_random_programs_agree_and_stay_native(first):
    assert sum(run_store_program(seed).kind == "native" for seed in range(first, first + 5)) >= 3


def test_a_constant_nan_is_one_key():
    def collect(n):
        nan, seen, items = float("nan"), set(), []
        for _ in range(n):
            seen.add(nan)
            items.append(nan)
        return len(seen), nan in items

    check(collect, 100)


def test_numpys_nan_is_a_key_as_usual():
    def count(a):
        counts = {}
        for x in a:
            if x not in counts:
                counts[x] = 0
            counts[x] += 1
        return list(counts.values())

    assert compare(count, np.array([1, np.nan, 1, np.nan])).hand_backs == 1


def test_arrays_that_a_container_drops_do_not_pile_up():
    def smooth(a, n):
        last = deque(maxlen=2)
        for _ in range(n):
            a = a * 0.5 + 1
            last.append(a)
        return last[0]

    compiled, a = sf.to_static(smooth), np.ones(100_000)
    tracemalloc.start()
    try:
        result = compiled(a, 500)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(result, smooth(a, 500))
    assert a.nbytes < peak < 20 * a.nbytes
    assert sf.stats(compiled).compiled_calls == 1


def test_a_place_whose_containers_only_escape_makes_real_ones():
    def fill(sink, n):
        row = [0.5 * i for i in range(n)]
        for i in range(n):
            sink.append(set(range(i + 1)))
            sink.append(row[:])

    with tally() as counted:
        check(fill, [], 100)
    assert 0 < counted.escaped_objects < 10


@pytest.mark.parametrize(
    "key", ["-(i % 50) - 1", "(i % 7, -(i % 9))", "(i % 50 - 25) << 40", "words[i % 64]"]
)
def test_keys_with_hashes_of_either_sign_are_found(key):
    source = f"""
def f(n, words):
    counts, seen, repeats = {{}}, set(), 0
    for i in range(n):
        counts[{key}] = counts.get({key}, 0) + 1
        repeats += ({key}) in seen
        seen.add({key})
    return counts, repeats
"""
    namespace = {}
    exec(source, namespace)
    words = [f"word {i}" for i in range(64)]
    assert min(map(hash, words)) < 0 < max(map(hash, words))
    check(namespace["f"], 1000, words)
