"""`copy.copy` and `copy.deepcopy` are compiled where they run none of the user's code."""

import collections
import copy

import numpy as np
import pytest

from support.oracle import check, check_breaks, noise

ATOMS = [3, 2.5, 1j, True, None, "text", np.float32(1.5), np.complex128(2j)]
ARRAYS = [noise(5), noise((3, 4)).T, noise((4, 6), np.int16)[::2, ::-1], np.array(2.0)]


@pytest.mark.parametrize("function", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("value", [*ATOMS, *ARRAYS], ids=lambda value: type(value).__name__)
def test_arrays_and_numbers(function, value):
    if isinstance(value, np.generic):
        check(lambda x: function(x) * 2, value)
    else:
        check(lambda x, n: (function(x), n + 1), make=lambda: (value, 1))


def test_writing_to_a_copy_leaves_the_original():
    def f(a, rows, table):
        b, more, other = copy.deepcopy(a), copy.copy(rows), copy.copy(table)
        b += 1
        more.append(1)
        more[0].append(2)
        other["new"] = copy.copy((rows, 1))
        return b, more, other

    check(f, noise(4), [[1]], {"old": 1})


Pair = collections.namedtuple("Pair", "left right")


@pytest.mark.parametrize(
    ("function", "value"),
    [
        (copy.deepcopy, [[1], [2]]),
        (copy.deepcopy, ([1], 2)),
        (copy.copy, Pair([1], 2)),
        (copy.copy, collections.defaultdict(int, a=1)),
    ],
)
def test_other_values_are_left_to_the_module(function, value):
    check_breaks(lambda x, n: (function(x), n + 1), value, 1)
