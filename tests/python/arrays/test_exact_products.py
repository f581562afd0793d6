"""Products have the bits of the BLAS that NumPy calls, and `einsum` those of NumPy's own loops."""

import itertools

import numpy as np
import pytest
from test_exact_sums import terms

import stillframe as sf
import stillframe.testing
from support.modes import forced_heat, on_threads, tally
from support.oracle import check, compare
from support.packaged import check_package

INEXACT = [np.float64, np.float32, np.complex128, np.complex64]


def graph_of(function, *arguments):
    return sf.preview(sf.to_static(function), *arguments).graph


@pytest.mark.parametrize("dtype", INEXACT)
def test_vectors_of_any_length_and_stride(dtype):
    def products(a, b):
        return (
            (a @ b, a[::-1] @ b, a[::2] @ b[::2], (a + b) @ b, np.linalg.norm(a[::2])),
            (np.dot(a, b), np.dot(a[::-1], b), np.dot(a[::2], b[::-2]), np.inner(a, b * 3)),
        )

    decorated = sf.to_static(products)
    for length in 4, 7, 33, 300, 40_001:
        pair = terms(length, dtype), terms(length + 1, dtype)[1:]
        assert repr(decorated(*pair)) == repr(products(*pair))
    assert sf.stats(decorated).compiled_calls == 5


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("size", [3, 5, 37, 300])
def test_matrices_and_their_views(dtype, size):
    def products(a, x):
        inner = a[1:, 1:]
        return (
            (a @ x, x @ a, (2.1 * a) @ x, a.T @ (a @ x), inner @ x[1:], a[::-1] @ x[::-1]),
            (a.dot(x), np.dot(x[::-1], a.T), np.dot(inner, x[1:]), np.dot(inner.T, inner)),
            (
                a @ a.T,
                a.T @ a,
                a[:2] @ a,
                a[::2, ::2] @ a[::2],
                a.real.astype(np.float32, order="F") @ a,
            ),
        )

    check(products, terms((size, size), dtype), terms(size, dtype), owners=False)


def test_equal_factors_that_were_computed_apart_stay_apart():
    check(lambda a: np.exp(a) @ np.exp(a).T, terms((37, 300)) / 1e7)


def test_an_output_in_another_order():
    check(lambda a, out: np.matmul(a, a, out=out.T), terms((37, 37)), np.zeros((37, 37)))


@pytest.mark.parametrize("scalar", [0.0, -0.0, 3.0])
def test_dot_takes_a_single_element_as_a_scalar(scalar):
    def products(a, x, n):
        return (
            np.dot(a[:, :n], x[:n]),
            np.dot(x[:n], a[:n]),
            np.dot(x[:n], a[0, :n]),
            a[:, :n] @ x[:n],
        )

    check(products, np.array([[-2.0, 1], [0.0, 2], [5, 3]]), np.array([scalar, 1]), 1)
    stats = compare(
        products, np.array([[-2.0, 1], [np.inf, 2], [np.nan, 3]]), np.array([scalar, 1]), 1
    )
    assert (stats.compiled_calls, stats.hand_backs) == ((0, 1) if scalar else (1, 0))


@pytest.mark.parametrize("value", [np.float32(1e30), np.int8(100)])
def test_dot_of_single_elements_warns_as_dot(value):
    check(lambda a: (np.dot(a[:1], a[1:2]), np.tensordot(a[:1], a[:1], 1)), np.full(3, value))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(5000, 3, 3), (40, 50, 4, 4), (300, 20, 20)])
def test_batches(shape, threads):
    def products(a):
        return a @ a, a @ a.mT, a @ a[0], a[..., :1, :] @ a[0], a @ a[..., :1]

    with on_threads(threads), tally() as counted:
        check(products, terms(shape), owners=False)
    assert (counted.parallel_jobs > 0) == (threads > 1)


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_small_products_in_line(dtype):
    def products(a, b, x):
        return (
            a @ b,
            b.T @ a.T,
            a @ x,
            np.dot(x, b),
            x @ x,
            a[0] @ b[:, 0],
            a @ a.T,
            (-0.0 * abs(a)) @ abs(b),
        )

    for rows, depth in (2, 2), (3, 3), (4, 4), (2, 7):
        arguments = terms((rows, depth), dtype), terms((depth, rows), dtype), terms(depth, dtype)
        with forced_heat():
            check(products, *arguments)


def test_small_products_need_no_call():
    a = terms((3, 3))
    with forced_heat():
        assert "matmul" not in graph_of(lambda a, b: (a @ b, a @ b[0], a[0] @ b[0]), a, a.copy())


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("length", [2, 3, 8, 9, 19, 128, 131, 1500])
def test_einsum_along_rows_and_columns(length, dtype):
    def sums(a, b):
        return (
            np.einsum("ij,ij->i", a, b),
            np.einsum("ij,kj->ik", a, b - a),
            np.einsum("ij,ij->j", a, b),
            np.einsum("ij,ij->", a, b),
            np.einsum("ij,ij->i", a[:, ::-1], b),
            np.einsum("ij,ij,i->j", a, b, a[:, 0]),
        )

    pair = terms((5, length), dtype), terms((6, length), dtype)[1:]
    check(sums, *pair, owners=False)
    assert "role=library_call" not in graph_of(sums, *pair)
    with forced_heat():
        check(lambda a, b: sums(a, b), *pair, owners=False)


def test_einsum_with_operands_in_every_order():
    cubes = [terms((4, 4, 4)).transpose(order) for order in itertools.permutations(range(3))]
    for subscripts in "ijk,ijk->i", "ijk,kji->ij", "ijk,jkl->il", "ijk,ikl->ijl":
        for pair in zip(cubes, cubes[3:] + cubes[:1] * 3, strict=True):
            check(lambda a, b, text=subscripts: np.einsum(text, a, b), *pair, owners=False)


def filtered(signal, taps):
    return np.convolve(signal, taps, "same") + np.einsum("i,i,i", taps, taps, taps)


def test_what_only_numpy_can_do_is_native_under_fastmath():
    arguments = terms(500), terms(40)
    check(filtered, *arguments)
    assert "role=library_call" in graph_of(filtered, *arguments)
    relaxed = sf.to_static(filtered, fastmath=True)
    assert "role=library_call" not in sf.preview(relaxed, *arguments).graph
    sf.testing.assert_matches(relaxed, *arguments)


def test_a_package_has_those_bits_in_python_and_runs_without_it(tmp_path):
    module = check_package(filtered, tmp_path / "it.sfm", (terms(500), terms(40)), ulps=64)
    assert "with_numpy" in module.manifest["signatures"]["filtered"]


def test_a_sum_over_columns_that_turn_out_to_be_one():
    def sums(a):
        return [a[:, :count].sum(0) for count in range(1, len(a[0]))]

    assert compare(sums, terms((300, 4))).compiled_calls == 1


def test_fastmath_stays_with_a_function_that_is_inlined():
    @sf.try_ast(fastmath=True)
    def relaxed(a):
        return np.exp(a) * a + a

    def caller(a):
        return relaxed(a), np.exp(a) * a + a

    a = terms(1000) / 1e7
    first, second = caller(a)
    assert first.tobytes() != second.tobytes()
    check(caller, a)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("special", [0.0, -0.0, "tiny", "max", np.inf, np.nan])
def test_a_column_times_a_row(dtype, special):
    def products(column, row):
        return (
            np.dot(column, row),
            column[::-2] @ row,
            np.dot(row.T, column.T),
            column @ row[:, ::2],
        )

    column, row = terms((40, 1), dtype), terms((1, 37), dtype)
    check(products, column, row)
    column[3] = row[0, 6] = getattr(np.finfo(dtype), special) if type(special) is str else special
    (check if special in (0, "tiny") else compare)(products, column, row)


@pytest.mark.parametrize("shape", [(1,), (1, 1)])
def test_single_complex_elements_keep_an_infinity(shape):
    with np.errstate(invalid="ignore"):
        check(lambda a, b: a @ b, np.ones(shape, complex), np.full(shape, np.inf, complex))
