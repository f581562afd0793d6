"""Work in place gives NumPy's results, and takes no scratch array where NumPy takes none."""

from pathlib import Path

import numpy as np
import pytest
import scipy.special

import stillframe as sf
from support.oracle import assert_same, check, check_hands_back, noise

LARGE = 600_001


def kibibytes(name):
    return int(Path("/proc/self/status").read_text().partition(name)[2].split()[0])


def shift_down(a):
    a[:-3] = a[3:]


def shift_up_backwards(a):
    a[::-1][:-1] = a[::-1][1:]


def shift_every_other(a):
    a[2::2] = a[:-2:2]


def add_next(a):
    a[:-1] += a[1:]


def add_previous(a):
    a[1:] += a[:-1]


def scale(a):
    a *= 2


def scale_columns(a):
    a[1:].reshape(2, -1)[:, 1:] /= 3


def add_other_columns(a):
    rows = a[1:].reshape(-1, 100)
    rows[:, :50] += rows[:, 50:]


def foreign(a):
    scipy.special.erf(a, out=a)


@pytest.mark.parametrize("mode", ["warn", "raise"])
@pytest.mark.parametrize(
    "function",
    [
        shift_down,
        shift_up_backwards,
        shift_every_other,
        add_next,
        add_previous,
        scale,
        scale_columns,
        add_other_columns,
        foreign,
    ],
)
def test_no_copy_of_the_array(function, mode):
    decorated = sf.try_ast(build_strategy=sf.BuildStrategy(memory_optimize=False))(function)
    want, got = noise(LARGE), noise(LARGE)
    huge = np.ones(5_000_001)  # So large that `malloc` takes fresh pages for a copy.
    with np.errstate(over=mode):
        function(want)
        decorated(got)
        Path("/proc/self/clear_refs").write_text("5")
        before = kibibytes("VmRSS:")
        decorated(huge)
        growth = kibibytes("VmHWM:") - before
    assert_same(want, got)
    assert growth < 8 << 10
    assert sf.stats(decorated).compiled_calls == 2


@pytest.mark.parametrize("function", [add_next, scale])
def test_error_near_the_end_of_a_large_array(function):
    a = noise(LARGE)
    a[-5:-3] = 1.7e308
    check(function, a)
    with np.errstate(over="raise"):
        check_hands_back(function, a)


def test_own_row_read_backwards():
    def f(a):
        a += a[0, ::-1]

    check(f, noise((20, 37)))
