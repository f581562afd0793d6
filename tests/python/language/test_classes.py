"""The user's classes compile with no break, whether passed in or made on the way."""

import enum
import functools  # noqa: F401 - the expressions use it.
from collections import namedtuple
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest

import stillframe as sf
from support.oracle import check, check_breaks, check_hands_back, compare, noise


@dataclass
class Vector:
    x: float
    y: float = 0.0

    def __add__(self, other):
        if not isinstance(other, Vector):
            return NotImplemented
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return Vector(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __isub__(self, other):
        self.x -= other.x
        self.y -= other.y
        return self

    def __neg__(self):
        return self * -1

    def __abs__(self):
        return (self.x**2 + self.y**2) ** 0.5

    def __lt__(self, other):
        return self.x < other.x

    def __bool__(self):
        return self.x != 0

    def __call__(self, t):
        return self.x + t * self.y

    @property
    def total(self):
        return self.x + self.y

    @total.setter
    def total(self, value):
        self.y = value - self.x

    @staticmethod
    def half(value):
        return value / 2

    @classmethod
    def diagonal(cls, value):
        return cls(value, value)


class Ring:
    __slots__ = ("data", "shift")

    def __init__(self, data):
        self.data = data
        self.shift = 0

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        return self.data[(index + self.shift) % len(self)]

    def __setitem__(self, index, value):
        self.data[(index + self.shift) % len(self)] = value

    def __contains__(self, index):
        return 0 <= index < len(self)


@dataclass(frozen=True)
class Frozen:
    rate: float
    history: list = field(default_factory=list)


class Base:
    scale = 2

    def __init__(self, value):
        self.value = value

    def get(self):
        return self.value * self.scale


class Derived(Base):
    scale = 3

    def __init__(self, value, offset=1):
        super().__init__(value)
        self.offset = offset

    def get(self):
        return super().get() + self.offset


class Node:
    def __init__(self, value, after=None):
        self.value = value
        self.after = after


class Scope:
    def __init__(self):
        self.depth = self.exits = 0

    def __enter__(self):
        self.depth += 1
        return self.depth

    def __exit__(self, *error):
        self.depth -= 1
        self.exits += 1


class Mode(enum.Enum):
    SLOW = 1
    FAST = 2.5


class Column(enum.IntEnum):
    X = 0
    Y = 1


class Scheme(str, enum.Enum):  # noqa: UP042
    EULER = "euler"


Pair = namedtuple("Pair", "low high")


class State(NamedTuple):
    position: float
    speed: float = 1.0

    def moved(self, dt):
        return State(self.position + dt * self.speed, self.speed)


@pytest.mark.parametrize(
    "expression",
    [
        "v + w * 2",
        "2.0 * v + -w",
        "abs(v + w)",
        "(v < w, v > w, v == w, v != w, v == Vector(v.x, v.y))",
        "(1.5 if v else 2, not w * 0)",
        "v(0.5) + v.total + v.half(3) + Vector.half(5)",
        "v.diagonal(2.0) + Vector.diagonal(w.x)",
        "(isinstance(v, Vector), isinstance(v, int | float), type(v) is Vector, v is w, v.x + 1)",
        "(hasattr(v, 'x'), hasattr(v, 'z'), getattr(v, 'z', 4) + getattr(w, 'y'))",
        "Vector(y=v.x + 1, x=3)",
        "functools.partial(Vector, y=2.0)(v.x + 1)",
    ],
)
@pytest.mark.parametrize("source", ["given", "Vector(given.x, 2.0)", "many[n]"])
def test_methods_and_operators(expression, source):
    namespace = dict(globals())
    exec(f"def f(given, many, n, w):\n v = {source}\n return {expression}", namespace)
    many = [Vector(float(i), 1.0) for i in range(100)]
    check(namespace["f"], Vector(1.5, 2.5), many, 7, Vector(3.0, -1.0))


def test_instances_made_in_a_loop():
    def f(n):
        total = Vector(0.0)
        trail = []
        for i in range(n):
            total = total + Vector(i * 0.5, 1.0)
            total -= Vector(0.25)
            total.total = 9.0
            trail.append(total)
        return total, trail

    check(f, 20)


@pytest.mark.parametrize("count", [0, 3, 200])
def test_list_of_instances_is_updated_in_place(count):
    def f(bodies, dt):
        for _ in range(3):
            for body in bodies:
                body.y -= dt * body.x
                body.x += dt * body.y
        return sum(body.total for body in bodies)

    check(f, [Vector(1.0 + i, 0.5) for i in range(count)], 0.1)


def test_an_instance_reached_in_two_ways_is_one_object():
    def f(first, bodies):
        total = 0.0
        for body in bodies:
            body.x += first.x
            first.y += 1.0
            total += body.y
        return total

    def make():
        bodies = [Vector(1.0 + i, 0.5) for i in range(70)]
        return bodies[30], bodies

    check(f, make=make)


def test_slots_and_container_methods():
    def f(a):
        ring = Ring(a)
        for i in range(12):
            ring.shift += 1
            if ring and i in ring and -1 not in ring:
                ring[i] = ring[i - 1] + len(ring)
        return ring

    check(f, noise(5))


def test_frozen_dataclass_and_default_factory():
    def f(rate):
        first, second = Frozen(rate * 2), Frozen(rate)
        first.history.append(second.rate)
        return first, second

    check(f, 0.5)


def test_inheritance_and_super():
    def f(items, n):
        total = Derived(n, offset=4).get()
        for item in items:
            total += item.get()
        return total

    check(f, [Derived(i) if i % 3 else Base(i) for i in range(90)], 5)


def test_linked_list():
    def f(n):
        head = None
        for i in range(n):
            head = Node(i * i, head)
        total, node = 0, head
        while node is not None:
            total += node.value
            node = node.after
        return total

    check(f, 50)


def test_instances_that_hold_each_other():
    def f(x):
        first = Node(x + 1)
        first.after = Node(x + 2, first)
        return first.after.after.value, first

    check(f, 1)


def test_own_context_manager():
    def f(scope, n):
        total = 0
        for i in range(n):
            with scope as outer, scope as inner:
                total += i * outer + inner
        return total

    check(f, Scope(), 6)


@pytest.mark.parametrize("mode", list(Mode))
def test_enums(mode):
    def f(a, mode, scheme):
        gain = mode.value if mode is Mode.FAST or mode == Mode.SLOW else 0
        if mode in (Mode.FAST,) and scheme == "euler":
            gain += Column.Y + 1
        return a[:, Column.Y] * gain, mode.name

    check(f, noise((4, 2)), mode, Scheme.EULER)


def test_named_tuples():
    def f(pair, n):
        low, high = pair
        state = State(pair.low)
        for _ in range(n):
            state = state.moved(high - pair[0])
        return state, Pair(high=low, low=state.position), len(state)

    check(f, Pair(0.5, 2.0), 5)


@pytest.mark.parametrize(
    "subject",
    [3, 4.5, "go", None, (1, 2), [1, 2, 3, 4], {"rate": 2.0}, Vector(0.0, 2.0), Mode.FAST, {}],
    ids=repr,
)
def test_match(subject):
    def f(subject, x):
        match subject:
            case 3 | None:
                return x + 1
            case float(value) if value > 1:
                return x * value
            case "go":
                return x - 1
            case (first, second):
                return x + first * second
            case [first, *rest]:
                return x * first, rest
            case {"rate": rate}:
                return x * rate
            case Vector(0, y=y):
                return x / y
            case Mode.FAST:
                return x * x
        return -x

    check(f, subject, 1.5)


class Reluctant:
    def __radd__(self, other):
        return other.x + 100


@pytest.mark.parametrize("other", [Reluctant(), 3])
def test_not_implemented_passes_to_the_other_operand(other):
    stats = compare(lambda v, other: (v.x * 2, v + other), Vector(1.0), other)
    assert (stats.compiled_calls, stats.hand_backs, stats.graph_breaks) == (1, 0, 0)


class Noisy:
    """Each method has a break, so that it returns from a real frame."""

    def __init__(self, result):
        self.result = result
        repr(self)

    def answer(self, *_):
        repr(self)
        return self.result

    __len__ = __contains__ = __add__ = __radd__ = __eq__ = __setitem__ = answer
    __hash__ = None


class NoisyTruth(Noisy):
    __bool__ = Noisy.answer


@pytest.mark.parametrize("result", [0, 2, -1, True, None, 2**70, NotImplemented], ids=repr)
@pytest.mark.parametrize(
    "expression",
    ["len(o)", "3 not in o", "o + 1", "1 + o", "o != 1", "not o", "1 if o else 2"],
)
@pytest.mark.parametrize("kind", [Noisy, NoisyTruth])
def test_special_method_that_breaks(kind, expression, result):
    function = eval(f"lambda o, x: (x + 1, {expression})")
    assert compare(function, make=lambda: (kind(result), 1)).graph_breaks >= 1


def test_initializer_that_returns_a_value():
    class Wrong:
        def __init__(self, x):
            return x + 1

    check_hands_back(lambda x: Wrong(x), 1)


def test_instance_with_a_finaliser_is_made_for_real():
    deaths = []

    class Mortal:
        def __del__(self):
            deaths.append(1)

    def f(x):
        Mortal()
        return x + 1

    check_breaks(f, 1)
    assert len(deaths) == 2


def test_method_shadowed_on_one_instance_among_many():
    def f(items):
        total = 0
        for item in items:
            total += item.get()
        return total

    def make():
        items = [Base(i) for i in range(80)]
        items[40].get = int
        return (items,)

    check_hands_back(f, make=make)


def test_changed_class_is_seen_by_instances_made_inside():
    class Local(Base):
        pass

    f = sf.try_ast(lambda x: Local(x).get())
    assert f(2) == 4
    Local.scale = 5
    assert f(2) == 10
    Local.get = lambda self: self.value - 1
    assert f(2) == 1
    Local.__init__ = lambda self, value: setattr(self, "value", value * 7)
    assert f(2) == 13
    assert sf.stats(f).compiled_calls == 4


def test_arrays_kept_by_many_instances():
    def f(layers, x):
        for layer in layers:
            x = np.abs(x - layer.value)
            layer.value += x
        return x

    check(f, [Base(noise(3, seed=i)) for i in range(70)], noise(3))


def test_enum_class_is_called_indexed_and_iterated():
    def f(values, name):
        total = sum(mode.value for mode in Mode)
        for value in values:
            total += Mode(value).value
        return total, Mode[name], list(Column), Column(1)

    check(f, [1, 2.5] * 40, "FAST")
    check_hands_back(f, [1, 7], "FAST")
