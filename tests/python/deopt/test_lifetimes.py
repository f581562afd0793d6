"""An object that other code could know of dies just when it does in Python."""

import collections
import ctypes
import dataclasses
import gc
import heapq
import weakref

import numpy as np
import pytest

import stillframe as sf
from support.modes import retiring_off
from support.oracle import check, noise


class Census:
    alive = 0
    clock = 0
    deaths: list


class Mortal:
    def __init__(self, name=0):
        self.name = name
        Census.alive += 1

    def __del__(self):
        Census.alive -= 1
        Census.deaths.append((self.name, Census.clock))


@dataclasses.dataclass(eq=False)
class Holder:
    content: object = None


def note_death():
    Census.alive -= 1
    Census.deaths.append(("callback", Census.clock))


def watched(value):
    Census.alive += 1
    weakref.finalize(value, note_death)
    return value


def suspended():
    def generator():
        Census.alive += 1
        try:
            yield
        finally:
            note_death()

    next(started := generator())
    return started


def function_with(attribute):
    def function():
        pass

    function.attribute = attribute
    return function


KINDS = {
    "finaliser": Mortal,
    "after a long list": lambda: Holder(([[] for _ in range(20_000)], [[Mortal()]])),
    "attribute of a function": lambda: function_with(Mortal()),
    "inside an instance": lambda: Holder(Mortal()),
    "inside containers": lambda: Holder({"key": [(1, Mortal())]}),
    "weak callback": lambda: watched(Holder()),
    "watched array": lambda: watched(np.ones(3)),
    "view of a watched array": lambda: watched(np.ones(3))[1:],
    "generator": suspended,
}


def history(function, make_arguments):
    Census.alive, Census.clock, Census.deaths = 0, 0, []
    arguments = make_arguments()
    result = function(*arguments)
    deaths = list(Census.deaths)
    del arguments
    return result, deaths


def check_history(function, make_arguments):
    """Both the first call and a later one agree with Python, and compiled code has run."""
    function.__code__ = function.__code__.replace()  # Another test may have compiled it.
    decorated = sf.try_ast(function)
    gc.disable()
    try:
        want = history(function, make_arguments)
        with retiring_off():
            assert [history(decorated, make_arguments) for _ in range(2)] == [want, want]
    finally:
        gc.enable()
    stats = sf.stats(decorated)
    assert stats.compiled_calls + stats.hand_backs >= 2
    return want


def overwrites_items(items):
    counts = []
    for i in range(len(items)):
        Census.clock = i + 1
        items[i] = None
        counts.append(Census.alive * 2)
    return counts


def overwrites_loaded_items(items):
    total = 0
    for i in range(len(items)):
        item = items[i]
        items[i] = None
        total = 3 * total + Census.alive + (item is None)
        item = None
        total = 3 * total + Census.alive
    return total


def pops_into_local(items):
    total = 0
    while items:
        last = items.pop()
        total = 2 * total + Census.alive + (last is None)
    return total


def clears_after_loop(items):
    count = 0
    for _item in items:
        count += 2
    items.clear()
    return count + Census.alive


def removes_from_copy(items):
    total = 0
    for _ in items[:]:
        del items[0]
        total = 2 * total + Census.alive
    return total, Census.alive


def overwrites_attribute(items):
    holder, total = items[0], 0
    for i in range(1, len(items)):
        holder.content = items.pop()
        total = 2 * total + Census.alive + i
    return total


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("function", [overwrites_items, overwrites_loaded_items, pops_into_local])
@pytest.mark.sampled(20)
def test_each_kind_of_object_dies_on_time(function, kind):
    _, deaths = check_history(function, lambda: ([KINDS[kind]() for _ in range(12)],))
    assert len(deaths) == 12


@pytest.mark.parametrize("function", [clears_after_loop, removes_from_copy])
def test_other_references_keep_it_alive(function):
    check_history(function, lambda: ([Mortal(i) for i in range(12)],))


def test_an_attribute_lets_go():
    check_history(overwrites_attribute, lambda: ([Holder(), *map(Mortal, range(12))],))


def test_one_finaliser_among_many_plain_objects():
    def make():
        return ([Mortal(i) if i == 700 else Holder(i) for i in range(1000)],)

    check_history(overwrites_loaded_items, make)


def as_dict(items):
    return dict(enumerate(items))


REMOVALS = {
    "list.pop(i)": (list, lambda c, i: c.pop(1) is None),
    "list.remove": (list, lambda c, i: c.remove(c[1])),
    "list slice": (list, lambda c, i: c.__delitem__(slice(0, 2))),
    "deque.popleft": (collections.deque, lambda c, i: c.popleft() is None),
    "full deque": (lambda items: collections.deque(items, 12), lambda c, i: c.append(i)),
    "deque.extend": (lambda items: collections.deque(items, 12), lambda c, i: c.extend([i, i])),
    "dict.pop": (as_dict, lambda c, i: c.pop(i) is None),
    "dict.popitem": (as_dict, lambda c, i: c.popitem() is None),
    "dict.update": (as_dict, lambda c, i: c.update({i: 0})),
    "dict.clear": (as_dict, lambda c, i: c.clear()),
    "heappop": (lambda items: list(enumerate(items)), lambda c, i: heapq.heappop(c) is None),
    "set.pop": (set, lambda c, i: c.pop() is None),
}


@pytest.mark.parametrize("name", REMOVALS)
def test_each_way_of_removing(name):
    convert, remove = REMOVALS[name]

    def removes(container):
        total = 0
        for i in range(4):
            remove(container, i)
            total = 13 * total + Census.alive
        return total

    _, deaths = check_history(removes, lambda: (convert([Mortal() for _ in range(12)]),))
    assert len(deaths) >= 4


def test_a_local_is_released_where_it_is_rebound():
    def rebinds(a, drops):
        first, second = Mortal("first"), Mortal("second")
        counts = [Census.alive * a[0]]
        if drops:
            first = None
        counts.append(Census.alive * a[1])
        for _ in range(3):
            second = a * 2
        counts.append(Census.alive * a[2])
        return counts, first is None, len(second)

    for drops in (True, False):
        check_history(rebinds, lambda drops=drops: (noise(5), drops))


def test_a_local_that_is_never_read_stays_bound():
    def keeps(a):
        for i in range(3):
            _scratch = Mortal(i)
            a *= 2
        if a.sum() < 0:
            _scratch = None
        a += 1
        Census.clock = 7
        return Census.alive

    assert check_history(keeps, lambda: (noise(20),)) == (1, [(0, 0), (1, 0), (2, 7)])


def test_a_temporary_dies_with_its_expression():
    def uses(a):
        total = Mortal(2).name * a[0]
        total += Census.alive * 10
        for item in [Mortal(3), Mortal(4)]:
            total += item.name * Census.alive
        return total + 100 * Census.alive

    check_history(uses, lambda: (noise(3),))


def test_a_callee_releases_its_argument():
    def consume(mortal, a):
        mortal = a[0]
        return Census.alive + mortal

    def calls(a):
        return consume(Mortal(), a) * 2

    check_history(calls, lambda: (noise(3),))


@pytest.mark.parametrize("way", ["position", "keyword", "method"])
def test_a_decorated_function_releases_a_temporary_argument(way):
    def calls(decorate):
        @decorate
        def consume(self, mortal):
            before = Census.alive * mortal.name
            mortal = None
            return 2 * before + Census.alive

        owner = type("Owner", (), {"consume": consume})()
        results = []
        for _ in range(20):  # The interpreter specialises the call on the way.
            if way == "position":
                results.append(consume(None, Mortal(3)))
            elif way == "keyword":
                results.append(consume(None, mortal=Mortal(3)))
            else:
                results.append(owner.consume(Mortal(3)))
        return consume, results

    (_, want), _ = history(calls, lambda: (lambda function: function,))
    (decorated, got), _ = history(calls, lambda: (sf.try_ast,))
    assert got == want == [6] * 20
    assert sf.stats(decorated).compiled_calls == 20


RESOURCE = None


def test_variables_are_released_where_they_are_assigned():
    def make():
        global RESOURCE
        RESOURCE, shared = Mortal("global"), Mortal("cell")

        def forget():
            nonlocal shared
            shared = None

        return Holder(Mortal("attribute")), forget, noise(3)

    def assigns(holder, forget, a):
        global RESOURCE
        holder.content = a * 2
        first = Census.alive
        RESOURCE = None
        second = Census.alive
        forget()
        return first * a[0], second, Census.alive

    check_history(assigns, make)


def test_a_later_call_brings_a_finaliser():
    def replaces(holder, a):
        holder.content = a * 2
        return Census.alive

    decorated = sf.try_ast(replaces)
    for content in (Holder, Mortal, Holder):
        arguments = lambda content=content: (Holder(content()), noise(3))  # noqa: E731
        assert history(decorated, arguments) == history(replaces, arguments)
    assert sf.stats(decorated).compiled_calls == 3


def test_locals_die_in_their_order():
    def moves(a):
        first, second = Mortal("first"), Mortal("second")
        _third = first
        return a[0] * 2 + first.name.count("f") + len(second.name)

    check_history(moves, lambda: (noise(3),))


def test_an_address_stays_good():
    def copies_out(a):
        for factor in range(2, 4):
            scaled = a * factor
            address = scaled.ctypes.data
        others = [np.full_like(a, i) + a for i in range(3)]
        ctypes.memmove(others[0].ctypes.data, address, a.nbytes)
        return others[0].tolist()

    check_history(copies_out, lambda: (noise(200),))


def test_plain_objects_are_dropped_in_compiled_code():
    def shuffles(items, holder):
        for i in range(3000):
            j = (i * 7) % len(items)
            items[0], items[j] = items[j], items[0]
            holder.content = items.pop()
            items.append(Holder(holder.content.content + 1))

    check(shuffles, [Holder(i) for i in range(20)], Holder())


def drops_content(holder):
    holder.content = None
    return Census.alive * 2


def drops_content_in_loop(holder):
    total = 0
    for _ in range(3):
        holder.content = None
        total += Census.alive
    return total


@pytest.mark.parametrize("length", [3, 1000, 300_000])
@pytest.mark.parametrize("function", [drops_content, drops_content_in_loop])
def test_finaliser_that_only_a_later_call_has(function, length):
    decorated = sf.try_ast(function)
    with retiring_off():
        for last in (Holder, Mortal, Holder):

            def arguments(last=last):
                return (Holder([*[0.5] * length, last()]),)

            assert history(decorated, arguments) == history(function, arguments)
    assert sf.stats(decorated).compiled_calls == 3


def test_comprehension_of_objects_with_finalisers():
    def f(items):
        batch = [items.pop() for _ in range(2)] + [Mortal(i) for i in range(3)]
        return len(batch) + Census.alive

    check_history(f, lambda: ([Mortal(i) for i in range(4)],))


def test_ufunc_of_a_python_function_is_not_kept():
    decorated = sf.try_ast(lambda ufunc, a: ufunc(a * 2))

    def inner(x):
        return x + 1

    reference = weakref.ref(inner)
    assert decorated(np.frompyfunc(inner, 1, 1), np.ones(2)).tolist() == [3, 3]
    del inner
    assert reference() is None
    assert sf.stats(decorated).compiled_calls == 1
