"""Hot regions: constant short axes, unrolled arrays and short rows."""

import copy
import re
import threading

import numpy as np
import pytest

import stillframe as sf
from operations.running import function_of, names_in
from support.modes import forced_hand_back, forced_heat, retiring_off, tally
from support.oracle import (
    Tolerance,
    assert_same,
    assert_same_behaviour,
    check,
    compare,
    noise,
    observe,
)

SHAPES = {"a": (3,), "b": (3,), "m": (3, 3), "n": (3, 3), "v": (7,), "w": (7,)}


def is_unrolled(function, *arguments):
    graph = sf.preview(function, *arguments).graph
    return not re.search(r"\[[^]]*\] = (?!view|reshape|new|block)|= reduce|assign", graph)


def compare_with_general(function, arguments):
    """Return the hot function, once it has given the general one's bits, which are NumPy's."""

    def run(own):
        return observe(own, copy.deepcopy(arguments))

    # Each needs a code object of its own.
    general = sf.to_static(type(function)(function.__code__.replace(), function.__globals__))
    hot = sf.to_static(function)
    want, usual = run(function), run(general)
    with forced_heat():
        got = run(hot)
    assert_same_behaviour(usual, got)
    assert_same_behaviour(want, got, Tolerance(owners=False))
    assert sf.stats(hot)[:4] == sf.stats(general)[:4] == (1, 1, 0, 0)
    return hot


def small_case(source, dtype):
    names = [name for name in SHAPES if re.search(rf"(?<![\w.]){name}\b", source)]
    rng = np.random.default_rng(len(source))
    arguments = tuple(rng.uniform(0.5, 90, SHAPES[name]).astype(dtype) for name in names)
    return function_of(source, names), arguments


EXACT = [
    "a * b + 2 * a - b / 3",
    "np.where(a > b, a, -b), np.minimum(m, n.T)",
    "m * a + n * b[:, None]",
    "m.sum(0), m.sum(1, keepdims=True), m.max(), m.prod(1)",
    "v.sum(), v[:5].sum(), (v * w)[1:].mean()",
    "np.cross(a, b), np.outer(a, b), np.eye(3) - m",
    "np.concatenate([a, b])[::2], np.stack([a, b], 1).ravel(), np.zeros(3) + a",
    "m[1] += a; m[:, 2] *= b; m[0, 0] + m.sum(0)",
    "c = a + b; c[1] = 5; d = c[::-1]; d[0] = c[1] * 2; c + d",
    "m[...] = m.T; m + 1",
    "(a + b).reshape(3, 1) * np.arange(3), m.reshape(9)[2:5] + 1",
    "a[[2, 0, 0]] + np.roll(b, 1), (a > b).any(), (m > n).all(0)",
]
GROUPED = ["(v - w) @ w, (a + b) @ b", "m @ a, b @ m, m @ n.T @ m"]


@pytest.mark.parametrize("source", [*EXACT, *GROUPED, "np.exp(-a) * np.sin(b)"])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.sampled(18)
def test_unrolled_arrays_have_the_general_bits(source, dtype, cpu):
    function, arguments = small_case(source, dtype)
    hot = compare_with_general(function, arguments)
    with forced_heat():
        assert is_unrolled(hot, *arguments)


@pytest.mark.parametrize("source", EXACT)
@pytest.mark.parametrize("dtype", ["i1", "u8"])
@pytest.mark.sampled(18)
def test_integers(source, dtype):
    compare_with_general(*small_case(source, dtype))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_product_of_stored_vectors_stays_blass(dtype):
    compare_with_general(*small_case("c = v / w; c[0] = 1; a @ b, c @ w, v.dot(w[::-1])", dtype))


ROWS = [
    "p * p[:, :1] + p[0]",
    "p /= q[:, None]; p",
    "np.sqrt((p * p).sum(1)), p.max(-1, keepdims=True) - p, (p > 30).any(1)",
    "p[i] - p[i[::-1]], p[:, ::-1] + p[0]",
    "p[1:, :] = p[:-1, :] * q[1:, None]; p",
    "p.T.sum(0), p.T.copy().prod(0)",
    "np.exp(p / 50) * np.log(q)[:, None]",
]


@pytest.mark.parametrize("source", ROWS)
@pytest.mark.parametrize(("length", "rows"), [(2, 21), (3, 40_001), (5, 21), (9, 21)])
@pytest.mark.sampled(18)
def test_short_rows_have_the_general_bits(source, length, rows, cpu):
    names = [name for name in "pqi" if re.search(rf"(?<![\w.]){name}\b", source)]
    values = {"p": 20 * noise((rows, length)), "q": noise(rows), "i": noise(rows, int) % rows}
    arguments = tuple(values[name] for name in names)
    compare_with_general(function_of(source, names), arguments)


def test_a_sum_along_a_short_axis_fuses_with_its_user():
    def lengths(points):
        return np.sqrt((points * points).sum(1))

    with forced_heat():
        assert "= reduce" not in sf.preview(sf.to_static(lengths), noise((50, 3))).graph
        with tally() as counted:
            sf.to_static(lengths)(noise((50, 3)))
    assert counted.allocations == 1


def orbit(steps):
    def run(x, v):
        for _ in range(steps):
            v = v - 0.01 * x / (x * x).sum() ** 1.5
            x = x + 0.01 * v
        return x, v

    return run


def test_a_long_loop_is_hot_from_the_first_call():
    arguments = noise(3), noise(3, seed=1)
    assert not is_unrolled(sf.to_static(orbit(20)), *arguments)
    assert is_unrolled(sf.to_static(orbit(500)), *arguments)
    check(orbit(500), *arguments)


def test_lengths_that_change_soon_compile_no_more():
    def spread(points, steps):
        for _ in range(steps):
            points = points * 0.5 + points[0]
        return points

    decorated = sf.to_static(spread)
    for count in [*range(3, 14), 3, 4]:
        assert_same(spread(noise((count, 2)), 200), decorated(noise((count, 2)), 200))
    assert sf.stats(decorated).compilations == 2


def test_a_length_that_changes_in_the_loop():
    def grow(a):
        for i in range(150):
            a = np.append(a, a[-1] + i)[-6:]
        return a

    check(grow, noise(2))


@pytest.mark.parametrize(("lengths", "compilations"), [((3,), 2), ((3, 4), 1), ((12,), 1)])
def test_many_calls_make_a_steady_function_hot(lengths, compilations):
    decorated = sf.to_static(function_of("a * a + 1", names_in("a")))
    arrays = [noise(length) for length in lengths]
    with retiring_off():
        for call in range(25_000):
            last = decorated(arrays[call % len(arrays)])
    assert_same(arrays[-1] ** 2 + 1, last)
    assert sf.stats(decorated).compilations == compilations


@pytest.mark.parametrize("mode", ["warn", "raise", "ignore"])
@pytest.mark.parametrize(
    "source",
    ["1 / (a - b)", "np.minimum(1e308 * (a + 9), b)", "np.sqrt(-a) > b", "a @ (1.5e308 + b)"],
)
def test_errors_are_numpys(source, mode):
    """The write before the error has been made, and the one after it only if it passes."""
    function = function_of(f"b[0] = a[0]; c = {source}; a[:] = c; a", "ab")
    with forced_heat(), np.errstate(divide=mode, over=mode, invalid=mode):
        stats = compare(function, noise(3), noise(3, seed=1))
    assert stats.compiled_calls == (mode != "raise")
    assert stats.compilations == 2


def test_arguments_that_overlap():
    def shift(a, b):
        before = b[1]
        a[:] = a + 1
        return before, b[1], b * 2

    def make():
        whole = np.arange(4.0)
        return whole[1:], whole[:3]

    with forced_heat():
        check(shift, make=make)


def test_a_loop_sees_what_another_thread_writes():
    @sf.to_static
    def wait(flags):
        first = flags.sum()
        while flags.sum() == first:
            pass

    flags = np.zeros(2)
    wait(np.full(2, np.nan))
    threading.Timer(0.2, flags.fill, [1]).start()
    wait(flags)
    assert sf.stats(wait).compiled_calls == 2


def test_every_snapshot_has_the_arrays_that_were_unrolled():
    def filtered(z, f):
        x, p = np.zeros(2), np.eye(2)
        for k in range(4):
            x, p = f @ x, f @ p @ f.T
            y = z[k] - x
            y[1] %= 1.5
            z[k] = x = x + p @ y
        return x, p

    arguments = noise((4, 2)), noise((2, 2))
    want = observe(filtered, copy.deepcopy(arguments))
    decorated = sf.try_ast(filtered)
    for count in range(1, 100):
        with forced_heat(), retiring_off(), forced_hand_back(count, False) as trial:
            got = observe(decorated, copy.deepcopy(arguments))
        assert_same_behaviour(want, got)
        if not trial.tripped:
            break
    assert count > 8


def test_underflow_raises_if_it_is_asked_to():
    def squares(a):
        for _ in range(300):
            a = a * a
        return a

    check(squares, np.full(3, 1e-200))
    with np.errstate(under="raise"):
        assert compare(squares, np.full(3, 1e-200)).compiled_calls == 0


def test_small_arrays_that_go_round_a_loop_keep_their_values():
    def f(m, n):
        older = old = new = np.ones(3)
        kept = []
        for i in range(n):
            older, old, new = old, new, m @ new + older
            if i % 7 == 0:
                kept.append(old)
        return older, old, new, kept

    with forced_heat():
        check(f, noise((3, 3)) / 8, 60)
