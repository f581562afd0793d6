"""Kernels that take turns on tiles, and other orders of running that must change no result."""

import numpy as np
import pytest

import stillframe as sf
from support.modes import on_threads, tally
from support.oracle import check, compare, noise

pytestmark = pytest.mark.usefixtures("cpu")


def time_steps(a, b):
    for _ in range(6):
        b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        b[0] = b[1]
        a[1:-1, 1:-1] = 0.5 * (b[:-2, 1:-1] + b[2:, 1:-1])


def in_place(a, b):
    for _ in range(4):
        a[1:-1] += 0.1 * (a[2:] - a[:-2]) * b[1:-1]


def normalised(a, b):
    shifted = np.sqrt(a - a.min(axis=1, keepdims=True))
    b /= shifted.max(axis=1, keepdims=True)
    return shifted


def reads_between(a, b):
    for step in range(5):
        b[1:] = a[:-1] * 0.5
        a[:] = b + b[-step, step]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("function", [time_steps, in_place, normalised, reads_between])
def test_statements_and_time_steps_are_tiled(function, threads):
    with tally() as counted, on_threads(threads):
        check(function, noise((601, 333)), noise((601, 333), seed=1))
    assert counted.tiled_kernels >= 2


def test_what_was_put_off_is_done_before_an_error():
    def f(a, b):
        for step in range(9):
            b[1:] = a[:-1] + 1
            a[1:] = b[:-1] * (6 // (4 - step))

    with tally() as counted:
        assert compare(f, noise((500, 400)), noise((500, 400))).hand_backs == 1
    assert counted.tiled_kernels > 0


def test_two_products_under_fastmath_are_one_pass_with_the_same_bits_on_any_threads():
    def f(a, x):
        return a.T @ (a @ x)

    a, x = noise((1500, 700)), noise(700)
    with tally() as counted:
        np.testing.assert_allclose(sf.to_static(f, fastmath=True)(a, x), f(a, x), 1e-13)
    assert counted.tiled_kernels == 2
    results = [
        sf.to_static(f, fastmath=True, execution_strategy=sf.ExecutionStrategy(num_threads=count))(
            a, x
        )
        for count in (1, 2, 7)
    ]
    assert len({result.tobytes() for result in results}) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_product_by_broadcasting_keeps_its_order(dtype):
    a, b = noise((37, 300), dtype), noise((300, 71), dtype, seed=1)
    check(lambda a, b: (a[:, :, None] * b).sum(axis=1), a, b)


def test_transposing_in_strips():
    check(lambda a, b: a.T + b, noise((700, 531)), noise((531, 700)))


@pytest.mark.parametrize("offset", [0, 3])
def test_streaming_stores(offset):
    def f(out, a):
        out[:] = a * 2 + 1

    a = np.arange(6_500_001.0)
    out = np.zeros(len(a) + 9)
    decorated = sf.to_static(f)
    decorated(out[offset : offset + len(a)], a)
    assert sf.stats(decorated).compiled_calls == 1
    assert np.array_equal(out, np.pad(a * 2 + 1, (offset, 9 - offset)))
