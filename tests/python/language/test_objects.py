"""Attributes, globals and cells, read and assigned; methods; and iterators."""

import collections
import dataclasses
import functools
import threading
import types

import numpy as np
import pytest

import stillframe as sf
from support.oracle import check, check_breaks, check_hands_back, compare, noise

counter = 0


class Grid:
    stiffness = 0.25

    def __init__(self):
        self.u = noise(9)
        self.time = 0

    @property
    def inner(self):
        return self.u[1:-1]

    @staticmethod
    def spread(u):
        return u[2:] + u[:-2]

    @classmethod
    def scaled(cls, x):
        return cls.stiffness * x

    def step(self, dt):
        self.inner[:] += self.scaled(self.spread(self.u)) * dt
        self.u = self.u * self.stiffness
        self.time += dt

    def __call__(self, steps):
        for _ in range(steps):
            self.step(0.5)
        return self.time


@dataclasses.dataclass(slots=True)
class Point:
    x: float
    y: float


Pair = collections.namedtuple("Pair", "first second")


@pytest.mark.parametrize("steps", [0, 1, 5])
def test_class_based_simulation(steps):
    check(lambda grid, steps: grid(steps) + Grid.stiffness, Grid(), steps)


def test_slots_named_tuples_and_partials():
    def f(point, pair, function):
        first, second = pair
        point.x, point.y = point.y * pair.first, point.x + second
        return function(first, c=pair[1])

    check(f, Point(1.0, 2.0), Pair(3, 4.5), functools.partial(lambda a, b, c: a - b * c, 7, c=0))


def test_assignments_before_an_error_are_made_and_no_later_ones():
    def f(state, a):
        for i in range(5):
            state.before = i
            state.item = a[i]
            state.after = i

    check_hands_back(f, types.SimpleNamespace(), noise(3))


def test_error_inside_a_property():
    class Last:
        def __init__(self):
            self.values = np.zeros(0)

        @property
        def value(self):
            self.asked = True
            return self.values[-1]

    check_hands_back(lambda last: last.value + 1, Last())


def test_conditional_assignments_share_their_code():
    namespace = {}
    tests = "".join(f"  if x[{i}] > 1.9: state.c{i} += 1\n" for i in range(12))
    exec(f"def f(state, a):\n for x in a:\n{tests}", namespace)
    state = types.SimpleNamespace(**{f"c{i}": 0 for i in range(12)})
    check(namespace["f"], state, noise((10, 12)))
    assert sf.preview(namespace["f"], state, noise((10, 12))).graph.count(" loop ^") == 2


def test_slot_under_two_names_and_a_partial_of_itself():
    class Aliased:
        __slots__ = ("x",)

        def __init__(self):
            self.x = 1

    def f(thing):
        thing.x += 1
        return thing.y

    Aliased.y = Aliased.x
    check_breaks(f, make=lambda: (Aliased(),))
    endless = functools.partial(abs)
    endless.__setstate__((endless, (), {}, None))
    decorated = sf.try_ast(lambda x: endless(x) if x else x + 1)
    assert (decorated(0), sf.stats(decorated).compiled_calls) == (1, 1)


def test_two_names_for_one_object():
    def f(first, second):
        first.x += 1
        second.x *= 10
        return first.x

    def sharing_a_dict():
        first, second = Grid(), Grid()
        first.x = 1
        second.__dict__ = first.__dict__
        return first, second

    for _ in range(2):
        check(f, Point(1, 0), Point(2, 0))
        check(f, make=lambda: (Point(1, 0),) * 2)
        check(f, make=sharing_a_dict)


def test_namespace_that_is_also_read_as_a_dict():
    def f(state, entries):
        state.x = 2 + state.x
        return entries["x"]

    def make():
        state = types.SimpleNamespace(x=1)
        return state, vars(state)

    check(f, types.SimpleNamespace(x=1), {"x": 5})
    check_hands_back(f, make=make)


def test_globals_and_real_cells_are_assigned(monkeypatch):
    monkeypatch.setitem(globals(), "counter", 0)
    total = 0.0

    @sf.to_static
    def f(a):
        global counter
        nonlocal total
        for x in a:
            counter += 1
            total += x * counter

    f(np.ones(3))
    f(np.ones(2))
    assert (counter, total, sf.stats(f).compiled_calls) == (5, 15, 2)


def test_changes_to_a_class_are_seen():
    class Model:
        k = 1

        def apply(self, x):
            return x * self.k

    f = sf.try_ast(lambda model: model.apply(10))
    model = Model()
    results = [f(model)]
    for change in [
        lambda: setattr(Model, "k", 2),
        lambda: setattr(model, "k", 3),
        lambda: setattr(Model, "k", property(lambda _: 4)),
        lambda: setattr(Model, "apply", lambda _, x: x + 40),
        lambda: setattr(model, "apply", lambda x: x * 6),
        lambda: setattr(Model, "__getattribute__", lambda *_: lambda x: x * 7),
    ]:
        change()
        results.append(f(model))
    assert results == [10, 20, 30, 40, 50, 60, 70]
    assert sf.stats(f).compiled_calls == 7


def test_hooks_and_frozen_instances_are_left_to_python():
    @dataclasses.dataclass(frozen=True)
    class Frozen:
        x: int

    class Doubling:
        x = 1

        def __setattr__(self, name, value):
            object.__setattr__(self, name, 2 * value)

    class Backwards(tuple):
        def __getitem__(self, index):
            return tuple.__getitem__(self, -1 - index)

    def f(thing):
        thing.x += 1
        return thing.x

    check_hands_back(f, Frozen(1))
    check_breaks(f, Doubling())
    check_breaks(lambda items: items[0] + 1, Backwards((1, 2)))


def test_other_threads_see_progress_and_can_stop_the_loop():
    @sf.to_static
    def work(state, a):
        for _, (x, y) in enumerate(zip(a, reversed(a))):  # noqa: B905
            while not state.stop:
                state.count += x + y

    state = types.SimpleNamespace(stop=False, count=0)

    def watch():
        while state.count == 0:
            pass
        state.stop = True

    watcher = threading.Thread(target=watch)
    watcher.start()
    work(state, np.ones(3))
    watcher.join()
    assert state.count > 0
    assert sf.stats(work).compiled_calls == 1


ITERABLES = [
    "enumerate(a)",
    "enumerate(a, start=n)",
    "zip(a, a[1:])",
    "zip(range(9), (1, 2.5, n))",
    "enumerate(reversed(a))",
    "zip(reversed(range(1, 9, n)), reversed([1, 2, 3]))",
    "zip(reversed((n, 2)), a)",
]


@pytest.mark.parametrize("iterable", ITERABLES)
@pytest.mark.parametrize(
    ("body", "verify"),
    [("pass", check), ("grid.T.reshape(-1)", check), ("t > 3 and id(t)", check_breaks)],
)
def test_iterators_also_across_exits(iterable, body, verify):
    namespace = {}
    source = f"def f(a, n, grid):\n t = 3\n for p, q in {iterable}:\n  t = t * 2 + p + q\n  {body}"
    exec(source + "\n return t", namespace)
    verify(namespace["f"], noise(4), 3, noise((2, 3)))


def test_iterator_in_a_variable_is_consumed_once():
    def f(a):
        pairs = enumerate(a)
        for _ in pairs:
            break
        return [i + 1 for i, _ in pairs]

    def g(items):
        rest = iter(items)
        return next(rest) + next(rest, 5), [x * 2 for x in rest], next(rest, None)

    check_breaks(f, noise(3))
    check(g, [1, 2, 3, 4])


@pytest.mark.parametrize("first", [0, 1, 2])
def test_new_attributes_come_in_the_order_of_their_assignment(first):
    def fills(record, first):
        for i in range(first, first + 3):
            if i % 3 == 0:
                record.zero = i * 2
            elif i % 3 == 1:
                record.one = i * 2
            else:
                record.two = i * 2
        return record

    check(fills, make=lambda: (types.SimpleNamespace(), first))
    check(fills, make=lambda: (Grid(), first))


def test_a_new_attribute_that_a_library_call_follows():
    def fills(record, a):
        record.first = a[0] * 2
        record.second = np.median(a)
        record.third = a[1] * 2
        return record

    check(fills, make=lambda: (Grid(), noise(5)))


@pytest.mark.parametrize("container", [dict.fromkeys, set])
def test_a_stored_key_compares_in_the_present_state(container):
    class Alias:
        """Equal to its name while the state says so."""

        def __hash__(self):
            return hash("name")

        def __eq__(self, other):
            state.comparisons += 1
            return state.time % 2 == 1

    def looks_up(state, table):
        found = []
        for _ in range(4):
            state.time += 1
            found.append(("name" in table, state.comparisons > 0))
        return found

    decorated, results = sf.try_ast(looks_up), []
    for function in (looks_up, decorated):
        state = Grid()
        state.comparisons = 0
        results.append(function(state, container([Alias()])))
    assert results[0] == results[1]
    assert sf.stats(decorated).compilations + sf.stats(decorated).hand_backs > 0


def test_lists_that_are_also_changed_through_another_list_are_compiled_once():
    def f(speeds, pairs):
        total = 0.0
        for _ in range(5):
            for first, second in pairs:
                first[0] -= second[1]
            for speed in speeds:
                total += speed[0]
        return total

    def make():
        speeds = [[i + 0.5, i * 0.25] for i in range(5)]
        return speeds, [(a, b) for a in speeds for b in speeds]

    stats = compare(f, make=make, decorator=sf.to_static)
    assert (stats.compiled_calls, stats.compilations) == (1, 1)
