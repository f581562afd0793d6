"""SciPy's functions that are native or library calls."""

import numpy as np
import pytest
from scipy import fft, linalg, ndimage, sparse, special

import stillframe as sf
from support.differences import check_gradient
from support.oracle import Tolerance, assert_same_behaviour, check, check_hands_back, noise, observe


def compare(function, *arguments):
    decorated = sf.to_static(function)
    for _ in range(2):
        want, got = (
            observe(own, tuple(a.copy("K") for a in arguments)) for own in (function, decorated)
        )
        assert_same_behaviour(want, got, Tolerance(owners=False))
    assert sf.stats(decorated)[:4] == (2, 2, 0, 0)
    return sf.preview(decorated, *arguments).graph


def scores(dtype):
    x = np.random.default_rng(0).normal(0, 30, (6, 5)).astype(dtype)
    x[1, :2] = x[1].max()
    return x


NATIVE = [
    lambda x: (
        special.logsumexp(x),
        special.logsumexp(x, 0),
        special.logsumexp(x, -1, keepdims=True),
    ),
    lambda x: (special.softmax(x), special.softmax(x.T, axis=0)),
    lambda x: (special.log_softmax(x, 1), special.log_softmax(x[0])),
]


@pytest.mark.parametrize("function", NATIVE)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("odd", [0, -np.inf, np.inf, np.nan])
def test_native_functions(function, dtype, odd):
    x = scores(dtype)
    x[2] = x[3, 1] = odd
    assert "role=library_call" not in compare(function, x)


def test_they_have_gradients():
    def loss(x):
        return special.logsumexp(x, 1) @ special.softmax(x[:, 0]) + special.log_softmax(x)[0, 0]

    check_gradient(loss, scores("f8") / 30)


def test_a_small_rest_keeps_its_digits():
    assert sf.to_static(lambda x: special.logsumexp(x))(np.array([0, -50.0])) == pytest.approx(
        np.exp(-50), 1e-14, 0
    )


def test_library_calls_are_no_breaks():
    def mixed(m, v):
        factor = linalg.cho_factor(m @ m.T + np.eye(len(m)), lower=True)
        solved = linalg.cho_solve(factor, v) + fft.dct(v) + special.logsumexp(m, 1, b=np.abs(m))
        ndimage.laplace(m * 2, m)
        return solved, ndimage.gaussian_filter(m, 1.0) + 1, ndimage.label(m > 0)[1]

    assert "scipy.linalg.cho_solve" in compare(mixed, scores("f8"), np.arange(6.0))


def thinned(kind, dtype):
    dense = noise((30, 20), dtype)
    dense[dense < 1.7] = dense[4] = 0
    return kind(dense)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize(("own", "other"), [("f8", "f8"), ("f4", "f8"), ("f8", "f4"), ("f4", "f4")])
def test_csr_products_have_scipys_bits(kind, own, other):
    matrix = thinned(kind, own)

    def products(x, block):
        return matrix @ (x + 1), matrix @ block, matrix @ block[:, 1], matrix.dot(x)

    check(products, noise(20, other), np.asfortranarray(noise((20, 3), other)), owners=False)


def test_a_csr_product_of_the_wrong_shape_raises_scipys_error():
    matrix = thinned(sparse.csr_array, "f8")
    check_hands_back(lambda x: matrix @ np.cumsum(x), noise(21))
