"""`sf.testing.assert_matches`."""

import collections
import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import stillframe as sf
from support.oracle import noise


@dataclass(slots=True)
class Body:
    place: np.ndarray

    @sf.try_ast
    def move(self, by):
        self.place += np.sin(by) + np.random.random()
        return {"self": self, "far": self.place.sum() > 3}


def test_agreeing_calls_pass_and_touch_no_argument():
    body = Body(noise(9))
    sf.testing.assert_matches(body.move, by=noise(9))
    assert np.array_equal(body.place, noise(9))
    sf.testing.assert_matches(lambda a, i: (a * 2)[i], noise(9), 9)


def test_tables_deques_and_modules_are_compared_by_what_they_hold():
    def f(a, column, xp):
        b = xp.exp(a) * 2
        return pd.DataFrame({"b": b}), collections.deque([b]), column

    sf.testing.assert_matches(f, noise(99), pd.Series([1, np.nan]), np)
    turns = itertools.count()
    with pytest.raises(AssertionError, match=r"result.to_numpy\(\)\[0\]"):
        sf.testing.assert_matches(lambda a: pd.Series(a + next(turns)), noise(9))


def test_views_inside_containers_stay_views():
    seen = []
    whole = noise(9)
    sf.testing.assert_matches(
        lambda p: seen.append(np.shares_memory(p[0], p[1]["odd"])) or p[0] * 2,
        [whole, {"odd": whole[1::2]}],
    )
    assert seen == [True, True]


def test_copies_overlap_as_the_arguments_do():
    seen = []

    def f(a, b):
        a += b
        seen.append((np.shares_memory(a, b), b.strides, b.flags.writeable))

    whole = noise(9)
    sf.testing.assert_matches(f, whole[:4], np.broadcast_to(whole[6::-2], 4))
    assert seen == [(True, (-16,), False)] * 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "return 1, {'x': a + (np.arange(3) > 0) * turn}",
            r"result\[1\]\['x'\]\[1\] is 2.0 compiled, but 1.0",
        ),
        ("a[2] += turn", r"args\[0\]\[2\] is 2.0"),
        ("return (a + 1).astype('df'[turn])", "result.dtype is"),
        ("return (a + 1)[3 * turn]", "exception is .IndexError"),
        ("a /= 1 - turn; a[:] = 0", "warnings is {'divide by zero encountered in divide'}"),
        ("np.random.random(turn); return a + 1", "np.random.get_state"),
        ("return np.ones((2, 2), order='CF'[turn])", "flags.fnc"),
        ("return np.ma.array(a + 1, mask=[0, turn, 0])", r"result.mask\[1\]"),
        ("return a + 1, np.random.RandomState(turn)", "get_state"),
    ],
)
def test_first_difference_is_named(body, message):
    namespace = {"np": np, "turns": itertools.count()}
    exec(f"def f(a):\n turn = next(turns)\n {body}", namespace)
    with pytest.raises(AssertionError, match=message):
        sf.testing.assert_matches(namespace["f"], np.ones(3))


def test_it_fails_if_nothing_was_compiled():
    with pytest.raises(AssertionError, match="no compiled code ran"):
        sf.testing.assert_matches(lambda: None)


def test_the_last_bit_counts_unless_fastmath_is_on():
    def nudged(a, turns=[0]):  # noqa: B006
        turns[0] += 1
        return np.nextafter(a, turns[0] % 2 * 9)

    with pytest.raises(AssertionError, match=r"result\[0\] is"):
        sf.testing.assert_matches(nudged, np.ones(3))
    sf.testing.assert_matches(sf.try_ast(nudged, fastmath=True), np.ones(3))
