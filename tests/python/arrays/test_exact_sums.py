"""Sums of floats follow NumPy's order, and so have its bits."""

import numpy as np
import pytest

import stillframe as sf
from support.modes import on_threads, tally
from support.oracle import check, compare, noise
from support.packaged import check_package


def terms(shape, dtype=np.float64):
    """Their sizes differ enough that another order would show."""
    values = np.exp(noise(shape) * 8) * (noise(shape, seed=1) - 1.25)
    return (values + 1j * values[::-1] / 3 if np.dtype(dtype).kind == "c" else values).astype(dtype)


LENGTHS = [0, 1, 3, 7, 8, 9, 63, 65, 127, 128, 129, 255, 257, 511, 513, 1100, 8192, 8193, 30_001]


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128, np.complex64])
def test_any_length(dtype):
    for length in LENGTHS:
        check(lambda a: (a.sum(), (a + a[::-1]).sum(), a[::-2].sum()), terms(length, dtype))


@pytest.mark.parametrize("shape", [(3, 5), (40, 50), (700, 13), (3, 9000), (9, 20, 31)])
@pytest.mark.parametrize("order", "CF")
def test_any_axes(shape, order):
    def sums(a):
        return a.sum(), a.sum(0), a.sum(-1), a.sum((0, -1)), a.sum((-2, -1)), (a[1:] - a[0]).sum()

    check(sums, np.asarray(terms(shape), order=order))


@pytest.mark.parametrize("shape", [(4, 5, 5), (3, 4, 40), (5, 30, 60), (2, 300, 100)])
def test_views_whose_rows_are_apart(shape):
    def sums(a):
        inner = a[:, 1:-1, 1:-1]
        return inner.sum() + 1, inner[0].sum(), inner.sum((1, 2)), inner.sum(2), inner[0].T.mean()

    assert compare(sums, terms(shape)).compiled_calls == 1


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize(
    "function",
    [
        lambda a: a.sum(),
        lambda a: (a[1:, 1:] * a[:-1, :-1]).sum(),
        lambda a: np.exp(-abs(a[:, 1:] / 1e6)).sum(),
        lambda a: a.astype(np.float32).sum(dtype=np.float64),
        lambda a: (a[:, 1:] * 2).astype(np.float32).mean(dtype=np.float64),
        lambda a: (a * 1e9).astype(np.int64).mean(),
        lambda a: (a.mean(), a.var(), a.std(axis=1)),
    ],
)
@pytest.mark.sampled(11)
def test_on_threads(function, threads):
    with on_threads(threads), tally() as counted:
        check(function, terms((1001, 777)))
    assert (counted.parallel_jobs > 0) == (threads > 1)


def test_under_a_mask():
    check(lambda a: (a[a > 0].sum(), (a[a < 0] * 2).mean()), terms(5000))


def test_an_overflow_is_the_sums_own():
    check(lambda a: (a * 2).sum(), np.full(100_000, 1e304))


def test_another_size_of_buffer_is_left_to_numpy():
    def total(a):
        return a.sum(dtype=np.float64)

    a, decorated = terms(30_000, np.float32), sf.try_ast(total)
    assert (decorated(a), sf.stats(decorated).compiled_calls) == (total(a), 1)
    with np.errstate():
        np.setbufsize(1024)
        assert decorated(a) == total(a)


def test_long_sums_with_a_cast_in_segments_and_in_float16():
    def sums(a):
        flat = a.ravel()
        return (
            a[:, :140].sum(dtype=np.float32),
            (a * 1e9 + 1.7e18).astype(np.int64)[:, :140].mean(),
            np.add.reduceat(flat, [0, 300]),
            (flat / 1e7).astype(np.float16).sum(),
        )

    assert compare(sums, terms((130, 143))).compiled_calls == 1


def test_sliding_windows_are_summed_in_the_order_of_their_strides():
    def sums(a, taps):
        windows = np.lib.stride_tricks.sliding_window_view(a, 40)
        stepped = windows[:, ::2]
        return stepped.sum(1), stepped * 2, windows.sum(1), np.einsum("i,ij->j", taps, windows[:9])

    assert compare(sums, terms(100), terms(9)).compiled_calls == 1


def test_broadcast_operands():
    def sums(a):
        rows, columns = np.broadcast_to(a, (45, 45)), np.broadcast_to(a[:, None], (45, 45))
        return (
            (np.linalg.norm(rows), np.nansum(rows), np.average(rows, 1, abs(columns)), rows.sum()),
            (np.einsum("ij->j", columns), np.vdot(rows[:1], columns[:1]), columns.sum(1)),
        )

    assert compare(sums, terms(45)).compiled_calls == 1


def test_a_package_with_open_sizes_has_the_bits_of_long_sums(tmp_path):
    def sums(a):
        return a[1:-1, 1:-1].sum(), np.einsum("ij,ij", a, a), np.einsum("ij,ij,ij", a, a, a)

    calls = (terms((200, 300)),), (terms((9, 7)),)
    check_package(sums, tmp_path / "it.sfm", *calls, ulps=256)
