"""Views, element access, assignment and overlap."""

import itertools

import numpy as np
import pytest

import stillframe as sf
from support.oracle import (
    assert_same,
    assert_same_behaviour,
    check,
    check_hands_back,
    compare,
    noise,
    observe,
)

BOUNDS = [None, -9, -5, -2, 0, 1, 4, 5, 9]


def test_every_slice_with_bounds_given_at_run_time():
    f = sf.to_static(lambda a, i, j, k: a[i:j:k])
    for length in 0, 2, 5:
        a = noise(length)
        for i, j, k in itertools.product(BOUNDS, BOUNDS, [None, 1, 2, -1, -3, 2**62]):
            np.testing.assert_array_equal(f(a, i, j, k), a[i:j:k])
    assert sf.stats(f).compiled_calls == sf.stats(f).calls


@pytest.mark.parametrize("step", ["", "2", "-1", "-2"])
def test_every_constant_slice(step):
    slices = ", ".join(f"a[{i}:{j}:{step}]" for i, j in itertools.product(BOUNDS, repeat=2))
    f = eval(f"lambda a: ({slices})")
    for length in 0, 1, 3, 5:
        check(f, noise(length))


@pytest.mark.parametrize(
    "text",
    [
        "a[1]",
        "a[-1, 2]",
        "a[1, 2, 3]",
        "a[..., 0]",
        "a[:, None, ::2]",
        "a[1, 2, 3, ...]",
        "a[()]",
        "a[np.int8(1), i]",
        "a[:, i : i + 1] * a",
        "a.T[1:]",
        "a.transpose(1, 0, 2)",
        "a.ravel()",
        "a.reshape(i, -1)",
        "a[1:].reshape([2, 20])",
        "a.T.reshape(5, 2, 6) + 1",
        "a.T.ravel()",
        "a[:, ::2].reshape(-1)",
        "a[:, 0, 0].reshape(-1, 1)",
        "a.T.flatten()",
        "a.ravel().clip(a.T.ravel())",
        "(a * 2)[1:, 0]",
        "a.T.copy()",
        "np.copy(a.T)",
        "np.asarray(a), a.astype(a.dtype, copy=False), i + 1",
        "a[0, 0, 0][None]",
        "a[0, 0, 0].reshape(1)",
        "a.shape, a.size, a.ndim, a.dtype, len(a), a[0, 0, 0].ndim, i + 1",
    ],
)
def test_views_and_copies(text):
    check(eval(f"lambda a, i: ({text})"), noise((3, 4, 5)), 2)


def test_view_has_its_base():
    f = sf.to_static(lambda a: (a[1:][::2], (a + 1)[1:]))
    a = noise(6)
    of_argument, of_fresh = f(a)
    assert of_argument.base is a
    assert_same(a + 1, of_fresh.base)
    assert sf.stats(f).compiled_calls == 1


@pytest.mark.parametrize(
    "text",
    [
        "np.zeros(n)",
        "np.ones((n, 2), dtype=int)",
        "np.zeros([2, n], 'f4', order='F')",
        "np.empty((n, 0))",
        "np.full((2, n), 7)",
        "np.full_like(a, 2.5)",
        "np.zeros(())",
        "np.ones_like(a, dtype=bool)",
        "np.empty_like(a.T).shape, n + 1",
        "np.zeros(a.shape, a.dtype)",
    ],
)
def test_creation(text):
    check(eval(f"lambda a, n: ({text})"), noise((3, 4), np.float32), 3)


def test_reused_buffer_is_cleared():
    def f(n):
        total = 0.0
        for i in range(n):
            scratch = np.zeros(n)
            scratch[i] = 1
            total += scratch.sum()
        return total

    check(f, 5)


@pytest.mark.parametrize(
    "statement",
    [
        "a[1:] = a[:-1]",
        "a[:-1] = a[1:]",
        "a[1:] += a[:-1]",
        "a[:] = a[::-1]",
        "a += a.T",
        "a[:, 1:-1] = a[:, :-2] + a[:, 2:]",
        "a -= a[3]",
        "a /= a.max(axis=0)",
        "a[::2] = a[1::2]",
        "a[:, 2] = a[2]",
        "a[0, : len(a) // 2] = a[0, ::2]",
        "a[0], a[1] = a[1], a[0]",
        "b = a * 2; a[0] = 0; a[1] = b[0]",
        "b = a.copy(); a[1:] = b[:-1]",
        "a[2] = a[None, 3]",
        "a.fill(3)",
        "a[1, :2] = a[1, 1], a[1, 0]",
        "a[:, 0] = a[:, 1]",
    ],
)
@pytest.mark.parametrize("size", [6, 600])
def test_overlap_within_one_array(statement, size):
    namespace = {}
    exec(f"def f(a):\n    {statement}", namespace)
    check(namespace["f"], noise((size, size)))


@pytest.mark.parametrize("shift", [0, 1, 7, 40])
def test_overlap_between_arguments(shift):
    def f(a, b):
        a[:] = b * 2
        b += a

    def make():
        line = noise(80)
        return line[shift : shift + 40], line[:40]

    check(f, make=make)


def test_overlapping_vector_copy_with_other_strides_matches_numpy():
    def f(a):
        a[::2] = a[:5]

    assert compare(f, noise(10)).compilations == 1


def test_swapped_buffers():
    def f(a, b, n):
        for _ in range(n):
            b[1:-1] = a[:-2] + a[2:]
            a, b = b, a
        return a, b

    for n in range(3):
        check(f, noise(20), noise(20), n)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.uint64, np.float32])
@pytest.mark.parametrize(
    "value", [True, 3, -3, 300, 2.9, -1.5, np.nan, 1e300, np.int64(300), np.float64(3.5)], ids=repr
)
def test_assigned_scalars_are_converted(dtype, value):
    def f(a, value):
        a[0] = value
        a[2:] = value

    try:
        with np.errstate(all="ignore"):
            f(np.zeros(4, dtype), value)
    except (OverflowError, ValueError):
        check_hands_back(f, np.zeros(4, dtype), value)
    else:
        check(f, np.zeros(4, dtype), value)


def test_unaligned_array():
    def make():
        a = np.zeros(8 * 21 + 1, np.uint8)[1:].view(np.float64)
        a[:] = np.arange(21)
        return (a,)

    def f(a):
        a *= 2
        return a[3], a.sum()

    check(f, make=make)


def test_high_rank():
    check(lambda a: (a + a.T).sum(axis=(1, 4)), noise((2,) * 9, np.int32))


def test_rare_indices_are_left_to_numpy():
    check(lambda a: (a * 2)[True] + 1, noise(9))


def test_rolled_vector_is_a_view_as_in_numpy():
    check(lambda a: np.roll(a, 1), noise(5))


def test_empty_operands_give_a_product_no_order():
    check_hands_back(lambda a, b: a @ (b + 1).T, np.ones(0), np.ones((5, 0, 4, 3)))


@pytest.mark.parametrize("length", [-1, 12])
def test_flattening_copies_only_where_numpy_does(length):
    f = sf.to_static(
        lambda a, shape: a.reshape(shape).transpose(1, 0, 2)[:, :, ::-1].reshape(length)
    )
    shapes = (2, 3, 2), (1, 12, 1), (12, 1, 1), (1, 1, 12), (1, 3, 4), (3, 4, 1), (3, 1, 4)
    for shape in shapes:
        want, got = (observe(any_f, (noise(12), shape)) for any_f in (f.__wrapped__, f))
        assert_same_behaviour(want, got)
    assert sf.stats(f).compiled_calls == len(shapes)
