"""An element that NumPy would not write is never written. A stray store here is a crash."""

import mmap

import numpy as np
import pytest

import stillframe as sf
from support.modes import forced_heat, on_threads, tally
from support.oracle import assert_same, check, check_hands_back, compare, noise
from support.protected_memory import partly_writeable


def protected(dtype, shape=None, pages=1):
    """A maker of an array, and of a mask that is true for some of its writeable elements."""

    def make():
        size = pages * mmap.PAGESIZE // np.dtype(dtype).itemsize + 90
        values = (np.arange(size) % 7).astype(dtype)
        if shape is not None:
            values = values[: size // shape * shape].reshape(-1, shape)
        array, allowed = partly_writeable(values, 13, pages)
        return array, allowed & (noise(array.shape) < 1.7)

    return make


def every_form(a, m):
    a[m] = 3
    a[m & (a != 1)] += a[m & (a != 1)]
    np.copyto(a, a * a, where=m)
    np.add(a, a, out=a, where=m)
    a[::-2][m[::-2]] = 1


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f2", "f4", "f8", "c8", "c16"])
@pytest.mark.sampled(12)
def test_each_item_size(dtype):
    check(every_form, make=protected(dtype))


def rows(a, m):
    a[m[:, 0] & m[:, -1]] = 5
    a.T[m.T] *= 2


def library_forms(a, m):
    np.putmask(a, m, a + 1)
    np.place(a, m, [1, 2])


def reads_neighbours(a, m):
    a[1:][m[1:] & (a[:-1] > 2)] = 0
    a[1:-1][m[1:-1] & (a[2:] > a[:-2])] = 9
    a[m] = a[::-1][m]
    a[m & (np.roll(a, 1) > 3)] = 1


def loop(a, m):
    for i in range(len(a)):
        if m[i]:
            a[i] = a[i] * 2 + 1


@pytest.mark.parametrize(
    ("function", "make"),
    [
        (rows, protected("f8", 3)),
        (library_forms, protected("f8")),
        (reads_neighbours, protected("f8")),
        (reads_neighbours, protected("f8", pages=400)),
    ],
)
def test_other_forms(function, make):
    check(function, make=make)


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_loop_with_a_condition(dtype):
    check(loop, make=protected(dtype))


def test_short_rows_and_unrolled_arrays():
    with forced_heat():
        check(every_form, make=lambda: partly_writeable(np.arange(6.0), 2, 1))
        check(rows, make=protected("f8", 3))


def test_while_errors_raise():
    def scale(a, m, factor):
        a[m] *= factor

    with np.errstate(over="raise"):
        check(scale, make=lambda: (*protected("f8")(), 2.0))
        check_hands_back(scale, make=lambda: (*protected("f8")(), 1e308))


def test_undoing_a_round_of_threads():
    def f(a, m, steps):
        for i in range(len(a)):
            x = 1.0
            for _ in range(1000 // int(steps[i])):
                x = x * 0.5 + 1.5
            if m[i]:
                a[i] = x

    def make():
        a, m = partly_writeable(np.zeros(4000), 100, 2)
        steps = np.ones(4000, int)
        steps[3900] = 0
        return a, m, steps

    with on_threads(2), tally() as counted:
        check_hands_back(f, make=make)
    assert counted.parallel_jobs > 0


def transposed(flags):
    flags[flags.T] = False


def copied_backwards(flags):
    np.copyto(flags, np.False_, where=flags[::-1, ::-1])


@pytest.mark.parametrize("function", [transposed, copied_backwards])
def test_mask_that_is_a_view_of_its_target(function):
    assert compare(function, noise((9, 9), bool)).compiled_calls == 1


def test_mask_that_overlaps_only_in_some_calls():
    def f(flags, mask):
        flags[mask] = False
        return flags.sum()

    decorated = sf.try_ast(f)
    for view in np.copy, np.transpose, np.flip, np.asarray:
        want, got = noise((9, 9), bool), noise((9, 9), bool)
        assert_same((f(want, view(want)), want), (decorated(got, view(got)), got))
    assert sf.stats(decorated).compiled_calls == 4


def test_mask_made_in_the_function_that_overlaps():
    def f(a):
        flags = a > 1
        flags[flags[::-1]] = False
        return flags

    assert compare(f, noise(99)).compiled_calls == 1
