"""Complex products, ties between zeros and `math.hypot`, whose bits depend on the method."""

import math

import numpy as np
import pytest
from test_exact_sums import terms

import stillframe as sf
from support.modes import forced_heat, retiring_off
from support.oracle import check, compare, noise


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize("dtype", [np.complex128, np.complex64])
def test_complex_products_and_moduli(dtype):
    def results(z, w):
        first = z[0]
        return (
            z * w,
            z**2,
            abs(z),
            z[::-1] * w,
            abs(z[::-1]),
            first * w[0],
            abs(first),
            np.abs(first),
        )

    check(results, terms(99, dtype), terms(100, dtype)[1:])


def test_complex_products_of_single_elements_and_in_place():
    def update(z, w):
        for count in range(1, 20):
            z[count : count + count % 3] *= w[count]
        z[::2] *= z[1::2]
        return np.cumprod(w[:9]), w[:1, None] * w[1:2], np.multiply(w[3], w[4])

    with retiring_off():
        assert compare(update, terms(40, complex) / 1e5, terms(40, complex) / 1e5).compiled_calls


@pytest.mark.parametrize("size", [100, 16_383, 16_384, 40_000])
def test_a_large_temporary_on_the_right_comes_first_in_a_complex_product(size):
    def products(z, w):
        kept = z + w
        return z * (w + 1), (z + 1) * (w + 1), z * kept, (0.3 + 0.7j) * (w + 1), z[0] * (w + 1)

    arguments = terms(size, complex), terms(size + 1, complex)[1:]
    check(products, *arguments)
    assert compare(
        lambda z, w: z.astype("F")[::-1] * (w.astype("F") + 1), *arguments
    ).compiled_calls


@pytest.mark.parametrize("size", [100, 40_000])
def test_the_order_of_a_real_and_a_complex_factor_decides_the_warning(size):
    stats = compare(lambda a, b: (a + 1) * (b + 0.3j), np.full(size, np.nan), np.full(size, np.inf))
    assert stats.compilations > 0


def test_the_unused_part_of_a_small_product_warns():
    with forced_heat():
        check(lambda z: (z.conj() * z).real.sum(), np.array([complex(-np.inf, 3), 1j, 2]))
        check(lambda z: np.linalg.norm(z, axis=0), np.array([complex(-np.inf, 3), 1j, 2]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("length", [2, 5, 19, 70])
def test_ties_between_zeros(length, dtype):
    def extrema(a):
        return a.max(), a.min(1), a.max(0), np.nanmax(a, 0), np.fmax(a, 0), np.fmin(a, a[::-1])

    zeros = np.copysign(0, noise((9, length)) - 1.25).astype(dtype)
    decorated = sf.try_ast(extrema)
    with retiring_off():
        for a in abs(zeros), zeros, -zeros, -abs(zeros):
            assert repr(decorated(a)) == repr(extrema(a))
    assert sf.stats(decorated).compiled_calls == 4


def test_extrema_without_a_tie_are_native():
    def shifted(a):
        return a - a.max(1, keepdims=True), np.fmax(a, 0)

    a = np.floor(noise((9, 70))) - 1
    check(shifted, a)
    assert "role=library_call" not in sf.preview(sf.to_static(shifted), a).graph


def test_hypot_at_ties_and_extremes():
    def lengths(sides):
        return [math.hypot(x, y) for x, y in sides]

    # Each hypotenuse is an odd number of 54 bits, and so lies half way between two floats.
    generators = [(m, m // 2 + 1 - (m // 2 + m) % 2) for m in range(86_000_001, 86_000_400)]
    sides = [(float(m * m - n * n), float(2 * m * n)) for m, n in generators]
    sides += [(3e-320, 7e-321), (1e300, 1e300), (math.inf, math.nan), (0.0, 0.0), (0.3, 0.7)]
    with retiring_off():
        assert compare(lengths, np.array(sides)).compiled_calls == 1


def test_clip_between_zeros_with_bounds_that_are_broadcast():
    def clipped(a, low):
        return np.clip(a, low[:1], 1), np.clip(a, low[:, None], 1), np.clip(a, low, 1)

    with retiring_off():
        assert compare(clipped, np.zeros((3, 3)), np.full(3, -0.0)).compiled_calls == 1


def test_statistics_warn_in_the_words_of_this_release():
    check(lambda a: (a.var(), a.std(0)), np.array([[1e200, 1], [-1e200, 2]]))
    check(lambda z: z.mean(), np.array([complex(np.inf, 1), 2j]))
