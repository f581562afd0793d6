"""Reductions and products."""

import math

import numpy as np
import pytest

import stillframe as sf
from fuzz.inputs import DTYPES
from stillframe import _native
from support.oracle import assert_same, check, check_hands_back, noise

NAMES = ["sum", "prod", "min", "max", "mean", "any", "all"]


def exact_values(shape, dtype):
    """Sums of these are exact in any order."""
    return np.random.default_rng(3).integers(0, 3, shape).astype(dtype)


@pytest.fixture
def threads():
    count = _native.thread_count()
    yield _native.set_thread_count
    _native.set_thread_count(count)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.sampled(3)
def test_every_dtype(dtype):
    calls = ", ".join(f"a.{name}(), np.{name}(a, 0), a.{name}(axis=-1)" for name in NAMES)
    check(eval(f"lambda a: ({calls})"), exact_values((3, 37), dtype))


@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 1), (0, 2), (1, 2), ()], ids=str)
@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.sampled(4)
def test_axes_and_layouts(axis, keepdims):
    f = eval("lambda a, axis, keep: (a.sum(axis, keepdims=keep), np.max(a, axis, keepdims=keep))")
    a = exact_values((5, 6, 19), float)
    for view in a, a.T, a[::-1, :, ::2], a.transpose(1, 2, 0), a[:, :1]:
        check(f, make=lambda view=view: (view, axis, keepdims))


def test_every_length():
    f = sf.to_static(lambda a: (a.sum(), a.min(), a @ a))
    for length in [*range(2, 140), 511, 512, 513, 1025, 70_001, 1_000_003]:
        a = exact_values(length, float)
        a[-1] = -5
        assert_same((a.sum(), a.min(), a @ a), f(a))
    assert (sf.stats(f).compilations, sf.stats(f).hand_backs) == (1, 0)


def test_empty_axes():
    check(lambda a: (a.sum(), a.sum(0), a.prod(1), a.all(0), a.max(axis=1)), np.zeros((0, 3)))
    check_hands_back(lambda a: a.max(axis=0), np.zeros((0, 3)))
    check_hands_back(lambda a: a.mean(), np.zeros(0))


@pytest.mark.parametrize("position", [0, 20, 36, 999_999])
def test_nan_wins(position):
    a = noise(max(position + 1, 37))
    a[position] = np.nan
    check(lambda a: (a.min(), a.max(), a.sum()), a)


def test_outer_sums_and_all_products_keep_their_order():
    check(lambda a: (a.sum(axis=0), a.prod(axis=0), a.prod(axis=1)), noise((300, 40)))
    check(lambda a: (a.prod(), a[:, :5].prod()), noise((30, 10)))


@pytest.mark.parametrize("shape", [(4_000_000,), (1_000_000, 5)])
def test_float32_sum_is_pairwise(shape):
    a = noise(shape, np.float32)[..., 1:]
    f = sf.to_static(lambda a: a.sum())
    assert f(a) == pytest.approx(math.fsum(a.ravel().tolist()), rel=4 * 2.0**-23)
    assert sf.stats(f).compiled_calls == 1


def test_bits_depend_on_neither_threads_nor_alignment(threads):
    f = sf.to_static(lambda a: (np.exp(a).sum(), a.sum(axis=0), a.mean(axis=1)))
    a = noise((1500, 1001), np.float32)
    shifted = np.empty(a.size + 3, a.dtype)[3:].reshape(a.shape)
    shifted[...] = a
    threads(1)
    expected = f(a)
    for count in 2, 3, 8:
        threads(count)
        assert_same(expected, f(shifted))
    assert sf.stats(f).compiled_calls == 4


@pytest.mark.parametrize(
    "shapes",
    [((5,), (5,)), ((3, 5), (5,)), ((5,), (5, 2)), ((3, 5), (5, 2)), ((3, 0), (0, 2)),
     ((0, 5), (5, 2)), ((1, 5), (5, 1)), ((4, 3, 5), (5, 2)), ((2, 1, 3, 5), (4, 5, 2)),
     ((5,), (4, 5, 2)), ((70, 90), (90, 80))],
    ids=str,
)  # fmt: skip
@pytest.mark.parametrize(
    "dtypes", [(float, float), (np.float32, np.int8), (int, int), (bool, bool)]
)
def test_products(shapes, dtypes):
    a, b = map(exact_values, shapes, dtypes)
    check(lambda a, b: (a @ b, np.dot(a, b), a.dot(b), a[..., ::-1] @ b), a, b)


def test_large_product_has_numpys_bits():
    check(lambda a, b: (a @ b, a.T @ a, a @ b[:, 0]), noise((200, 300)), noise((300, 100)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(2, 4099, 1025), (8, 259, 16_391), (5, 1021, 4111)])
def test_few_rows_times_a_large_matrix(dtype, shape, threads):
    rows, depth, columns = shape
    threads(3)
    a, b = exact_values((depth, rows), dtype).T, exact_values((depth, columns + 1), dtype)[:, 1:]
    check(lambda a, b: a @ b, make=lambda: (a, b))


def test_outputs():
    def f(a, b, row):
        a @= b
        np.matmul(a, a, out=b)
        np.dot(b, row, out=a[0])
        return a.sum(axis=0, out=row), a.max().item()

    check(f, exact_values((3, 3), float), exact_values((3, 3), float), np.ones(3))
    check_hands_back(f, exact_values((3, 3), float), np.ones((3, 2)), np.ones(3))


@pytest.mark.parametrize("position", [0, 5000, 2_999_999, slice(0)], ids=str)
def test_any_and_all_of_a_long_array(position):
    a = np.zeros(3_000_000, bool)
    a[position] = True
    check(lambda a: (a.any(), (~a).all(), a.all(), a.prod(dtype=bool)), a)


def test_dot_with_a_scalar():
    check(lambda a: np.dot(a, 2) + 1, noise(4))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sums_of_short_rows_have_numpys_bits(dtype, cpu):
    def sums(a):
        return a.sum(axis=1), a[0].sum(), (a * a).mean(axis=1), a[1, ::2].sum(), (1 / a[2]).sum()

    for length in (*range(2, 42), 63, 64, 65, 100, 127, 128):
        check(sums, noise((5, length), dtype))


FROM_NOTHING = {
    "sum": lambda x, other: x.sum(0),
    "prod": lambda x, other: np.prod(x, 0, keepdims=True),
    "any": lambda x, other: x.any(0),
    "norm": lambda x, other: np.linalg.norm(x, axis=0),
    "concatenate": lambda x, other: np.concatenate([x, other]),
    "pad": lambda x, other: np.pad(x, 1),
}


@pytest.mark.parametrize("name", FROM_NOTHING)
def test_result_made_from_an_empty_array_has_numpys_order(name):
    make = FROM_NOTHING[name]

    def of_new(a, count):
        return make(a[:count] * 2, a)

    check(of_new, np.ones((2, 3, 5)), 0)
    check(of_new, np.ones((2, 3, 5), order="F"), 2)
    check_hands_back(of_new, np.ones((2, 3, 5), order="F"), 0)

    # An empty slice keeps its strides, so it is not of the class that was compiled first.
    decorated = sf.try_ast(make)
    for order in "CF":
        a = np.ones((2, 3, 5), order=order)
        assert_same(make(a[:0], a), decorated(a[:0], a))
    assert (sf.stats(decorated).compiled_calls, sf.stats(decorated).hand_backs) == (1, 1)


def test_view_of_a_new_empty_array_has_numpys_strides():
    def f(a):
        return (a + 1).T

    decorated = sf.to_static(f)
    assert decorated(np.ones((0, 3, 5))).strides == f(np.ones((0, 3, 5))).strides
    assert sf.stats(decorated).compiled_calls == 1


@pytest.mark.parametrize(
    "make", [lambda x: np.vecdot(x, x, axis=0), lambda x: np.einsum("ijk->jk", x)]
)
def test_numpy_is_given_empty_views_with_its_own_strides(make):
    a = np.ones((0, 3, 5))
    check(lambda a: make((a + 1).transpose(0, 2, 1)) + 1, a)
    check(lambda a: make((a + 1).reshape(0, 5, 3).transpose(0, 2, 1)) + 1, a)


def levinson(r):
    y = np.zeros_like(r)
    error = r[0]
    for k in range(1, len(r)):
        gain = (r[k] - np.dot(y[1:k], r[k - 1 : 0 : -1])) / error
        y[1:k] -= gain * y[k - 1 : 0 : -1]
        y[k] = gain
        error *= 1 - gain * gain
    return y


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_recurrence_on_dot_products_keeps_numpys_bits(dtype):
    signal = noise(1000).astype(dtype)
    check(levinson, np.correlate(signal, signal, "full")[999:1300])


@pytest.mark.parametrize("length", [0, 2, 3, 7, 15, 16, 33, 1001, 20_000])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_product_of_vectors_in_memory_has_numpys_bits(length, dtype):
    def products(a, b, m):
        return a @ b, a.dot(a), np.inner(a[::-1], b), a[::-1] @ b, m[:, 1] @ b, np.vdot(a, b)

    a, b, m = (noise(shape).astype(dtype) for shape in (length, length, (length, 3)))
    check(products, a, b, m)
    check(products, make=lambda: (a.copy()[::-1], b, m))


def test_a_product_of_vectors_that_overflows_warns():
    check(lambda a: a @ a, np.full(40, 1e200))
