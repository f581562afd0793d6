"""Users' own loops: hoisted checks, vectors and threads."""

import math
import os
import signal
import threading

import numpy as np
import pytest

import stillframe as sf
from stillframe import _native
from support.modes import is_vectorised, on_threads, tally
from support.oracle import check, check_hands_back, compare, noise

pytestmark = pytest.mark.usefixtures("cpu")


def work_of(function, *arguments):
    """A vector of iterations counts as one iteration."""
    with tally() as counted:
        check(function, *arguments)
    return counted.work


def has_vectors():
    return int(_native.target_info()["vector bits"]) >= 256


def scale(a, b, shift):
    for i in range(len(a) - shift):
        a[i + shift] = b[i] * 2 + 1


def branching(a, b):
    for i in range(1, len(a)):
        if b[i] > 1:
            a[i] = b[i] - b[i - 1]
        elif b[i] < 0.7:
            a[i] = -a[i]


def escape_time(counts, c):
    for i in range(len(c)):
        z, n = 0.0, 0
        while n < 50 and z * z < 4:
            z = z * z + c[i] - 0.6
            n += 1
        counts[i] = n


def product(c, a, b):
    for i in range(len(a)):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(len(b)):
                total += a[i, k] * b[k, j]
            c[i, j] = total


def down_columns(a):
    for j in range(a.shape[1]):
        for i in range(1, len(a)):
            a[i, j] += a[i - 1, j] * 0.5


def reading_ahead(a):
    for i in range(len(a) - 3):
        a[i] = a[i + 1] * 0.5 + a[i + 3]


def pivot_in_range(a, k):
    for i in range(len(a)):
        if a[i] > 0.6:
            a[i] += a[k]


def squares(a):
    total = 0
    for i in range(len(a)):
        total += a[i] * a[i]
    return total


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (reading_ahead, (noise(1001),)),
        (pivot_in_range, (noise(1001) + 0.2, 403)),
        (squares, (np.arange(-500, 500) * np.where(np.arange(1000) == 77, 2**40, 1),)),
        (scale, (noise(1001), noise(1001), 3)),
        (branching, (noise(1001), noise(1001, seed=1))),
        (escape_time, (np.zeros(203, int), noise(203))),
        (product, (np.zeros((21, 37)), noise((21, 19)), noise((19, 37)))),
        (down_columns, (noise((30, 45)),)),
    ],
)
def test_independent_iterations_are_vectorised(function, arguments):
    assert is_vectorised(function, *arguments)
    check(function, *arguments)


def test_arrays_that_overlap_keep_their_order():
    def overlapping():
        a = noise(2000)
        return a, a, 1

    with tally() as in_order:
        check(scale, make=overlapping)
    if has_vectors():
        assert work_of(scale, noise(2000), noise(2000), 1) < 0.6 * in_order.work


def test_vectors_run_around_a_pivot():
    assert work_of(pivot_in_range, noise(2000), 403) < 1.1 * work_of(
        scale, noise(2000), noise(2000), 0
    )


def test_a_sum_keeps_its_order():
    def f(a):
        total = 0.0
        for i in range(len(a)):
            total += a[i]
        return total

    check(f, noise(999) * 10.0 ** np.linspace(8, -8, 999))


def test_hoisted_check_fails_in_program_order():
    check_hands_back(scale, noise(100), noise(61), 0)


def test_lanes_that_a_branch_skips_do_not_warn():
    def f(a, b):
        for i in range(len(a)):
            if b[i] != 0:
                a[i] = a[i] / b[i]
            a[i] += 1

    assert is_vectorised(f, noise(99), noise(99))
    check(f, noise(99), np.arange(99.0) % 3)


def test_slices_and_temporaries_allocate_once():
    def f(a):
        for i in range(1, len(a)):
            row = a[i - 1, :8] * 0.5
            a[i, :8] += row - row.max()

    with tally() as counted:
        check(f, noise((500, 9)))
    assert counted.allocations <= 1


def rows(out, a, picks):
    for i in range(len(a)):
        total = 0.0
        for j in range(a.shape[1]):
            total += math.sqrt(a[i, j] * picks[i]) + a[picks[i], j]
        out[i] = total


@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.sampled(2)
def test_outer_loop_is_threaded_with_the_same_bits(threads):
    with tally() as counted, on_threads(threads):
        check(rows, np.zeros(400), noise((400, 3000)), np.arange(400)[::-1].copy())
    assert counted.parallel_iterations > 200


@pytest.mark.parametrize("bad", [-1, 400])
@pytest.mark.sampled(2)
def test_error_in_a_threaded_loop_leaves_later_iterations_undone(bad):
    picks = np.arange(400)
    picks[290] = bad
    with tally() as counted, on_threads(3):
        stats = compare(rows, np.zeros(400), noise((400, 3000)), picks)
    assert (stats.hand_backs, counted.parallel_jobs > 0) == (1, True)


@pytest.mark.sampled(2)
def test_interrupted_threaded_loop_has_done_a_prefix():
    @sf.to_static(execution_strategy=sf.ExecutionStrategy(num_threads=2))
    def f(out, steps):
        for i in range(len(out)):
            x = 0.5
            for _ in range(steps):
                x = 3.7 * x * (1 - x)
            out[i] = x

    out = np.zeros(2_000_000)
    f(out[:9], 1)
    out[:] = 0
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with tally() as counted, pytest.raises(KeyboardInterrupt):
        f(out, 100_000)
    done = np.count_nonzero(out)
    assert counted.parallel_iterations > 0
    assert 0 < done < len(out)
    assert out[:done].all()
