"""Searches and comparisons of containers look no further than CPython does.

Each container has an item that runs the user's code if it is compared. Compiled code hands back
when it meets that item, so a call that runs natively to its end has not looked at it.
"""

import itertools
import random
import types
from collections import defaultdict, deque

import numpy as np
import pytest

import stillframe as sf
from support.modes import tally
from support.oracle import check, compare


class Loud:
    def __eq__(self, other):
        print("compared with", other)
        return False

    def __lt__(self, other):
        print("ordered against", other)
        return True

    def __hash__(self):
        return 7

    def __deepcopy__(self, memo):
        return self

    def __repr__(self):
        return "Loud()"


LOUD = Loud()


def items(kind=list, first=0):
    return kind([first, *range(1, 60), LOUD, *range(61, 120)])


def table(first=0):
    return dict(enumerate(items(first=first)))


def function_of(expression):
    return eval(f"lambda a, b, n: (n + 1, {expression})", {"random": random})


STOPPING_EARLY = [
    *[("n in a", items(kind), None) for kind in (list, tuple, deque)],
    ("n in a.values()", table(), None),
    ("((n, n) in a.items(), (n, 0) in a.items(), (-n, n) in a.items())", table(), None),
    *[
        (expression, items(kind), None)
        for kind in (list, tuple)
        for expression in ("a.index(n)", "a.index(n + 70, 61)", "a.index(n + 70, -59, 10**18)")
    ],
    *[("(a == b, a != b)", items(kind), items(kind, -1)) for kind in (list, tuple, deque)],
    *[("a == b", items(kind), kind([*range(119)])) for kind in (list, deque)],
    ("(a == b, a == n, a != None)", items(), items(tuple)),
    ("a == b", table(), table(-1)),
    ("a == b", table(), defaultdict(int, enumerate(range(119)))),
    ("(a < b, a == b)", [[0], items()] * 30, [[0], items(first=-1)] * 30),
]


@pytest.mark.parametrize(("expression", "a", "b"), STOPPING_EARLY)
def test_nothing_is_looked_at_beyond_the_answer(expression, a, b):
    check(function_of(expression), a, b, 3)


REACHING_IT = [
    *[("n + 70 in a", items(kind), None) for kind in (list, tuple, deque)],
    ("n + 70 in a.values()", table(), None),
    ("(n + 57, 0) in a.items()", table(), None),
    ("(n + 4, 0) in a.items()", dict.fromkeys(items(lambda each: each[30:])), None),
    ("n + 4 in a.keys()", dict.fromkeys(items(lambda each: each[30:])), None),
    *[("a.index(n + 70, 5)", items(kind), None) for kind in (list, tuple)],
    *[("a == b", items(kind), kind(range(120))) for kind in (list, tuple, deque)],
    ("a == b", items(tuple), tuple(range(119))),
    ("a < b", items(), list(range(119))),
    ("a == b", table(), dict(enumerate(range(120)))),
]


@pytest.mark.parametrize(("expression", "a", "b"), REACHING_IT)
def test_users_comparison_runs_as_often_as_in_cpython(expression, a, b, capsys):
    function = function_of(expression)
    want = function(a, b, 3), capsys.readouterr().out
    decorated = sf.try_ast(function)
    assert (decorated(a, b, 3), capsys.readouterr().out) == want
    assert "with" in want[1]
    assert sf.stats(decorated).compilations + sf.stats(decorated).disk_hits > 0


@pytest.mark.parametrize("start", [-200, -3, 0, 2, 200, True, np.int8(1), 1.5, "1", None])
@pytest.mark.parametrize("stop", [-200, -1, 4, 200])
def test_bounds_of_index(start, stop):
    function = eval("lambda a, i, j: a.index(1, i, j) * 2")
    stats = compare(function, [0, 1, 2] * 40, start, stop)
    assert stats.graph_breaks == 0
    assert stats.compilations + stats.disk_hits > 0


def test_containers_of_all_kinds_against_each_other():
    nan = float("nan")
    parts = [[], [1], [1.0, 2], [nan], [[1], (2,)], [np.float32(1)], [{1: [2]}], ["a", None]]
    values = [kind(part) for part in parts for kind in (list, tuple, deque)]
    values += [{}, {1: nan}, defaultdict(list, {1: nan}), {1: 2, 2: 1}, {1}, "a", None]
    for expression in "a[0] == b[0]", "a[0] in b", "a == b":
        function = function_of(expression)
        decorated = sf.try_ast(function)
        for a, b in itertools.product(values, repeat=2):
            assert decorated([a] * 40, [b] * 40, 1) == function([a] * 40, [b] * 40, 1), (a, b)
        assert sf.stats(decorated).compiled_calls > 0


@pytest.mark.parametrize("call", ["sample(a, 2)", "choices(a, k=2)"])
def test_population_is_not_read_through(call):
    function = eval(f"lambda a, rng: len(rng.{call}) + 1")
    decorated = sf.to_static(function)
    for population in list(range(120)), items():
        ours, theirs = random.Random(1), random.Random(1)
        assert decorated(population, ours) == function(population, theirs)
        assert ours.getstate() == theirs.getstate()
    assert (sf.stats(decorated).compiled_calls, sf.stats(decorated).hand_backs) == (2, 0)


class Noisy(tuple):
    def __iter__(self):
        print("iterated")
        return iter("xy")


class Last:
    def __index__(self):
        print("indexed")
        return -1


@pytest.mark.parametrize(
    "use",
    [
        lambda letters, given: letters.symmetric_difference(given),
        lambda letters, given: letters.difference_update(given),
        lambda letters, given: letters.update(given),
        lambda letters, given: frozenset(letters).isdisjoint(given),
        lambda letters, given: deque(given),
    ],
)
@pytest.mark.parametrize(
    "iterable", [lambda: itertools.chain("ab", (c for c in "cd")), lambda: Noisy("ab")]
)
def test_an_iterable_that_runs_python_is_not_taken_for_a_key(use, iterable):
    def f(given):
        letters, found = set("bcx"), []
        for i in range(4):
            result = use(letters, given[i])
            found.append((sorted(letters), sorted(result) if type(result) is set else result))
        return found

    with tally() as counted:
        compare(f, make=lambda: (["a", "b", iterable(), iterable()],))
    assert counted.host_operations > 0


def test_an_index_that_runs_python_is_not_taken_for_a_key():
    def f(items, indices):
        total = 0
        for i in range(len(indices)):
            total = 10 * total + items.pop(indices[i])
        return total

    with tally() as counted:
        compare(f, list(range(9)), [0, 1, Last(), Last()])
    assert counted.host_operations > 0


@pytest.mark.parametrize(
    "use",
    [
        lambda mine, given: {"b": 1}.update(dict.fromkeys(given)),
        lambda mine, given: mine == given,
        lambda mine, given: [mine] <= [given],
        lambda mine, given: [mine].count(given),
        lambda mine, given: sorted([mine, given]),
    ],
)
def test_methods_of_keys_inside_tables_run_as_often_as_in_python(use):
    class Key:
        def __hash__(self):
            calls.append(("hash", state.turns))
            return hash("b")

        def __eq__(self, other):
            calls.append(("eq", state.turns))
            return False

    def f(mine, tables):
        for given in tables:
            state.turns += 1
            use(mine, given)

    seen = []
    for function in f, sf.try_ast(f):
        calls, state = [], types.SimpleNamespace(turns=0)
        with tally() as counted:
            function({"b"}, [{"b"}, {"b"}, {"c"}, {Key()}])
        seen.append(calls)
    assert seen[0] == seen[1]
    assert counted.host_operations > 0
