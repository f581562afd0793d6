"""Any other ufunc runs inside a fused kernel, by its own inner loop."""

import numpy as np
import pytest

import stillframe as sf
from stillframe import _native
from support.oracle import check, check_breaks, check_hands_back, noise

special = pytest.importorskip("scipy.special")


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("shape", [(), (5,), (40, 33)])
@pytest.mark.parametrize(
    "expression",
    [
        "special.erf(a / 50) * 2 + special.gammaln(a + 1)",
        "special.jv(2, a.T / 9) - special.betainc(a.T + 1, 2, 0.25)",
        "special.fresnel(a / 30)",
        "special.wofz(a / 30 + 1j)",
    ],
)
@pytest.mark.sampled(25)
def test_has_the_loops_own_bits(expression, shape, dtype):
    function = eval(f"lambda a: {expression}", {"special": special})
    check(function, noise(shape, dtype))
    assert "library call" not in str(sf.preview(function, noise(shape, dtype)))


def test_fuses():
    before = _native.allocation_count()
    check(lambda a: special.expit(a * 2 - 1) * special.erfc(a) + a, noise(1000))
    assert _native.allocation_count() - before == 1


def test_flags_of_the_rest_of_the_kernel_survive():
    check(lambda a: special.erf(1 / a), np.array([0.0, *noise(40)]))


def test_error_of_the_loop_is_raised_before_any_write():
    def f(a):
        a[:] = special.gammaln(a - 2) + 1

    with special.errstate(singular="raise"):
        check_hands_back(f, np.arange(9.0))


def test_ufunc_of_a_python_function_is_a_break():
    double = np.frompyfunc(lambda x: x * 2, 1, 1)
    check_breaks(lambda a: double(a + 1), noise(3))
