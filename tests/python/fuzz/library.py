"""What random programs call. Each program runs among the globals of its own copy of this module."""

import bisect  # noqa: F401
import contextlib
import copy
import ctypes
import enum
import functools
import io
import logging
import math  # noqa: F401
import sys
import weakref  # noqa: F401
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# State. It is set before each call, and compared after it.

LEVEL = WEIGHTS = JOURNAL = STREAM = TICKS = None
SHELF = MORTALS = KEEPER = None


def reset():
    global LEVEL, WEIGHTS, JOURNAL, STREAM, TICKS, SHELF, MORTALS, KEEPER
    JOURNAL = []  # What the last call has left dies now, and must not write to its journal.
    SHELF, MORTALS, KEEPER = [None], [Mortal(tag) for tag in range(4, 12)], Shift(Mortal(12))
    Mortal.deaths = 0
    LEVEL, WEIGHTS, JOURNAL, STREAM = 1, np.array([0.5, -2.0, 3.0]), [], io.StringIO()
    TICKS = (tick % 5 for tick in range(10**9))
    Body.gain = 2


def state():
    return {
        "LEVEL": LEVEL,
        "WEIGHTS": WEIGHTS,
        "JOURNAL": list(JOURNAL),
        "SHELF": SHELF,
        "STREAM": STREAM.getvalue(),
        "TICKS": next(TICKS),
        "gain": Body.gain,
    }


# Functions


def blend(p, q, weight=2):
    if weight > 1:
        return p * weight - q
    return q


def bump(p, index):
    p[index] += True
    return p[index]


def raise_level(step=1):
    global LEVEL
    LEVEL = LEVEL + step
    return LEVEL


def fold(count, value):
    return value if count <= 0 else fold(count - 1, value + count) - 1


def fibonacci(count):
    return count if count < 2 else fibonacci(count - 1) + fibonacci(count - 2)


def twice(function, value):
    return function(function(value))


def gather(head, *rest, scale=1, **named):
    for item in rest:
        head = head + item
    return head * scale + len(named)


def make_counter(total):
    def count(step):
        nonlocal total
        total = total + step
        return total

    return count


def push(target, item):
    """Bounded, since the caller may be a comprehension over `target`."""
    if len(target) < 12:
        target.append(item)
    return len(target)


# Graph breaks


class Recorder(logging.Handler):
    def emit(self, record):
        JOURNAL.append((record.funcName, record.lineno, copy.deepcopy(record.args)))


LOGGER = logging.Logger("program")
LOGGER.addHandler(Recorder())


@functools.lru_cache(maxsize=0)
def unseen(function, *arguments):
    """Call by way of C, so that the compiler cannot know what is read or changed."""
    return function(*arguments)


def same(value):
    return value


def noisy(value, step):
    before = value + step
    LOGGER.info("%s %s", before, step)
    return before - step


def noisy_loop(value, count):
    for step in range(count):
        value = noisy(value, step) + next(TICKS)
    return value


def _copy_of_data(value):
    is_data = isinstance(value, np.ndarray | np.generic | int | float | complex | str)
    return copy.copy(value) if is_data else type(value).__name__


def note_locals(depth):
    frame = sys._getframe(depth)
    if frame.f_locals is not frame.f_globals:  # As they are while a program is being written.
        JOURNAL.append({name: _copy_of_data(value) for name, value in frame.f_locals.items()})
    return 1


def note_callers(value):
    doubled = value * 2  # noqa: F841
    return unseen(note_locals, 2) + unseen(note_locals, 3)


# Lifetimes


class Mortal:
    deaths = 0

    def __init__(self, tag):
        self.tag = tag

    def __del__(self):
        note_death(self.tag)


def note_death(tag):
    Mortal.deaths += 1
    JOURNAL.append(("died", tag if isinstance(tag, int) else None, copy.copy(LEVEL)))


def checksum(address, size):
    return zlib.crc32(ctypes.string_at(address, size)) % 7


# Classes


class Body:
    __slots__ = ()
    gain = 2

    @property
    def doubled(self):
        return self.value * 2

    @doubled.setter
    def doubled(self, value):
        self.value = value / 2

    @staticmethod
    def halve(value):
        return value * 0.5

    @classmethod
    def like(cls, other):
        return cls(other.value + 1, other.array)

    def advance(self, step=1):
        self.value = self.value + step * self.gain
        return self.value

    def scaled(self, factor):
        return self.array * factor

    def __getitem__(self, index):
        return self.array[index]

    def __add__(self, other):
        return type(self)(self.value + other.value, other.array)

    def __iadd__(self, step):
        self.value += step
        return self

    def __rmul__(self, factor):
        return type(self)(factor * self.value, self.array)

    def __lt__(self, other):
        return self.value < other.value

    def __bool__(self):
        return bool(self.value > 0)


class Plain(Body):
    def __init__(self, value, array):
        self.value = value
        self.array = array


class Slotted(Body):
    __slots__ = ("array", "value")

    def __init__(self, value, array):
        self.value = value
        self.array = array


@dataclass
class Record(Body):
    value: float
    array: np.ndarray
    count: int = 0


@dataclass(slots=True)
class SlottedRecord(Body):
    value: float
    array: np.ndarray


class Watched(Plain):
    """Overrides a method and a class attribute."""

    gain = -1

    def __init__(self, value, array):
        super().__init__(value, array)
        self.steps = 0

    def advance(self, step=1):
        self.steps += 1
        return super().advance(step) + self.steps


class Pair(NamedTuple):
    left: object
    right: object = 0.5


class Colour(enum.Enum):
    RED = 0
    GREEN = 1
    BLUE = 2


class Shift:
    def __init__(self, offset):
        self.offset = offset

    def __call__(self, value):
        return value + self.offset


# Exceptions


class Refused(ValueError):
    pass


def require(condition, value):
    if not condition:
        raise Refused("not met", 3)
    return value


def element_or(array, index, default):
    try:
        return array[index]
    except IndexError:
        return default
    finally:
        JOURNAL.append("looked")


class Guard:
    def __init__(self, swallowed=()):
        self.swallowed = swallowed

    def __enter__(self):
        JOURNAL.append("enter")
        return len(JOURNAL) % 4

    def __exit__(self, kind, error, traceback):
        JOURNAL.append(kind)
        return isinstance(error, self.swallowed)


@contextlib.contextmanager
def bracket():
    JOURNAL.append("open")
    try:
        yield 2
    finally:
        JOURNAL.append("close")
