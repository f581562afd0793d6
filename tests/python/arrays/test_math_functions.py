"""The maths functions of `fastmath`: within 4 ULP of the truth, with the same bits everywhere."""

import os

import mpmath
import numpy as np
import pytest

import stillframe as sf
from stillframe import _native
from support.oracle import check

# NumPy's name: mpmath's function, and the range of arguments that matters most.
FUNCTIONS = {
    "exp": (mpmath.exp, -100, 88),
    "exp2": (lambda x: 2**x, -100, 100),
    "expm1": (mpmath.expm1, -5, 5),
    "log": (mpmath.log, 0.3, 3),
    "log2": (lambda x: mpmath.log(x, 2), 0.3, 3),
    "log10": (mpmath.log10, 0.3, 3),
    "log1p": (mpmath.log1p, -0.9, 3),
    "sin": (mpmath.sin, -10, 10),
    "cos": (mpmath.cos, -10, 10),
    "tan": (mpmath.tan, -10, 10),
    "arcsin": (mpmath.asin, -1, 1),
    "arccos": (mpmath.acos, -1, 1),
    "arctan": (mpmath.atan, -3, 3),
    "sinh": (mpmath.sinh, -20, 20),
    "cosh": (mpmath.cosh, -20, 20),
    "tanh": (mpmath.tanh, -3, 3),
    "arcsinh": (mpmath.asinh, -5, 5),
    "arccosh": (mpmath.acosh, 1, 5),
    "arctanh": (mpmath.atanh, -1, 1),
    "cbrt": (lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)), -9, 9),
    "arctan2": (mpmath.atan2, -3, 3),
    "hypot": (mpmath.hypot, -3, 3),
    "power": (mpmath.power, 0, 9),
}
each_function = pytest.mark.parametrize("name", FUNCTIONS)
each_precision = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def compiled(name):
    parameters = "x, y" if getattr(np, name).nin == 2 else "x"
    return sf.to_static(eval(f"lambda {parameters}: np.{name}({parameters})"), fastmath=True)


def samples(name, dtype):
    rng = np.random.default_rng(5)
    _, low, high = FUNCTIONS[name]
    limits = np.finfo(dtype)
    operands = []
    for _ in range(getattr(np, name).nin):
        exponents = rng.uniform(np.log2(float(limits.smallest_subnormal)), limits.maxexp - 1, 150)
        anywhere = rng.choice([-1, 1], 150) * 2.0**exponents
        turns = rng.integers(1, 2 ** rng.integers(2, 32, 50)) * (np.pi / 2)
        operands.append(
            np.concatenate([rng.uniform(low, high, 400), anywhere, turns]).astype(dtype)
        )
    return operands


@each_function
@each_precision
@pytest.mark.usefixtures("cpu")
@np.errstate(all="ignore")
@pytest.mark.sampled(24)
def test_accuracy(name, dtype):
    operands = samples(name, dtype)
    function = compiled(name)
    got, rough = function(*operands), getattr(np, name)(*operands)
    assert sf.stats(function).compiled_calls == 1
    ordinary = np.isfinite(rough) & (rough != 0)
    np.testing.assert_array_equal(got[~ordinary], rough[~ordinary])
    with mpmath.workprec(1200):
        for i in np.flatnonzero(ordinary):
            arguments = [mpmath.mpf(float(operand[i])) for operand in operands]
            error = abs(mpmath.mpf(float(got[i])) - FUNCTIONS[name][0](*arguments))
            assert error <= 4 * float(np.spacing(abs(rough[i]))), arguments


@each_function
@each_precision
@np.errstate(all="ignore")
@pytest.mark.sampled(19)
def test_same_bits_in_body_tail_strided_loop_and_scalar(name, dtype):
    operands = samples(name, dtype)
    function = compiled(name)
    whole = function(*operands)
    np.testing.assert_array_equal(function(*(x[::-3] for x in operands)), whole[::-3])
    for i in range(0, len(whole) - 3, 7):
        np.testing.assert_array_equal(function(*(x[i : i + 3] for x in operands)), whole[i : i + 3])
        np.testing.assert_array_equal(function(*(x[i] for x in operands)), whole[i])
    assert sf.stats(function).hand_backs == 0


@each_precision
def test_logarithms_of_powers_are_whole(dtype):
    f = sf.to_static(lambda twos, tens: (np.log2(twos), np.log10(tens)), fastmath=True)
    powers = np.arange(-30, 31)
    tens = np.array([float(f"1e{power}") for power in powers], dtype)
    for logarithms in f((2.0**powers).astype(dtype), tens):
        np.testing.assert_array_equal(logarithms, powers)
    assert sf.stats(f).compiled_calls == 1


@each_precision
@pytest.mark.usefixtures("cpu")
@pytest.mark.sampled(4)
def test_modulo_is_exact(dtype):
    rng = np.random.default_rng(2)
    b = (rng.normal(size=30_000) * 2.0 ** rng.integers(-140, 60, 30_000)).astype(dtype)
    multiples = (b * np.round(rng.normal(size=b.size) * 2.0 ** rng.integers(0, 60, b.size))).astype(
        dtype
    )
    for a in multiples, np.nextafter(multiples, 0), np.nextafter(multiples, np.inf), b[::-1].copy():
        check(eval("lambda a, b: (a % b, a // b, np.fmod(a, b))"), a, b)


@each_function
@each_precision
def test_special_values_and_their_warnings(name, dtype):
    function = compiled(name).__wrapped__
    for special in 0.0, -0.0, 1, -1, 1000, -1000, 1e37, np.inf, -np.inf, np.nan:
        x = np.array([special] * 3, dtype)
        for operands in (
            [(x,)]
            if getattr(np, name).nin == 1
            else [(x, x), (x, x * 0 - 3 if np.isfinite(special) else -x)]
        ):
            check(function, *operands)


@each_precision
@pytest.mark.parametrize("exponent", [3, 4, 1.5, -0.5, -1.5])
def test_powers_with_a_shorter_form(exponent, dtype):
    function = eval(f"lambda x: x ** {exponent}")
    x = np.random.default_rng(0).uniform(0, 9, 500).astype(dtype)
    with mpmath.workprec(200):
        for base, got in zip(x, sf.to_static(function, fastmath=True)(x), strict=True):
            assert abs(float(got) - mpmath.mpf(float(base)) ** exponent) <= 4 * float(
                np.spacing(got)
            )
    limits = np.finfo(dtype)
    for special in (0.0, -0.0, np.inf, -np.inf, np.nan, -2, limits.max, limits.tiny, -limits.tiny):
        check(function, np.array([special], dtype))


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_products_and_moduli_are_accurate(dtype):
    x, y = np.random.default_rng(0).normal(size=(2, 600)).view(complex).astype(dtype)
    function = sf.to_static(lambda x, y: (x * y, abs(x)))
    eps = float(np.finfo(dtype).eps)
    with mpmath.workprec(200):
        for left, right, product, modulus in zip(x, y, *function(x, y), strict=True):
            exact = mpmath.mpc(complex(left)) * complex(right)
            assert abs(complex(product) - exact) <= 4 * eps * abs(exact)
            assert abs(float(modulus) - abs(mpmath.mpc(complex(left)))) <= 4 * float(
                np.spacing(modulus)
            )
    assert sf.stats(function).compiled_calls == 1


@pytest.mark.usefixtures("cpu")
def test_every_float16_is_converted_and_computed_with_as_in_numpy():
    every = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    every = every[~np.isnan(every)]
    check(lambda x: (x * x + x, x.astype(float), (x.astype(float) * 1.001).astype(x.dtype)), every)
    check(lambda x: (np.exp(x), np.sin(x[abs(x) < 9])), every[every < 11])


@each_precision
@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize("number", [65519, 65520, -1e9, np.inf, np.nan])
def test_narrowing_to_float16_warns_of_overflow(dtype, number):
    check(lambda x: x.astype(np.float16), np.full(9, number, dtype))


@each_precision
@pytest.mark.usefixtures("cpu")
def test_powers_near_the_ends_of_the_range(dtype):
    """There the exponent magnifies the error of the logarithm most."""
    rng = np.random.default_rng(3)
    x = (1 + rng.uniform(-0.6, 1.2, 2000) ** rng.choice([1, 1, 7], 2000)).astype(dtype)
    x = x[x != 1]
    y = (rng.uniform(-0.97, 0.99, len(x)) * np.finfo(dtype).maxexp / np.log2(x)).astype(dtype)
    function = compiled("power")
    powers = function(x, y)
    assert sf.stats(function).compiled_calls == 1
    with mpmath.workprec(200):
        for base, exponent, got in zip(x, y, powers, strict=True):
            error = abs(float(got) - mpmath.mpf(float(base)) ** float(exponent))
            assert error <= 4 * mpmath.mpf(float(np.spacing(got))), (base, exponent)


@each_precision
def test_powers_that_can_be_exact_are(dtype):
    x, y = (grid.ravel().astype(dtype) for grid in np.mgrid[-12:13, 0:7])
    check(compiled("power").__wrapped__, x, y)
    check(compiled("power").__wrapped__, np.full(200, 2, dtype), np.arange(-100, 100, dtype=dtype))
    check(compiled("power").__wrapped__, np.full(9, 10, dtype), np.arange(9, dtype=dtype))


@pytest.mark.parametrize("exponent", [3, 4])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_small_powers_are_rounded_once(exponent, dtype):
    try:
        _native.set_cpu("x86-64-v3")
    except ValueError:
        pytest.skip("it takes a fused multiply-add")
    x = np.random.default_rng(0).normal(size=500).astype(dtype)
    f = sf.to_static(eval(f"lambda x: (x**{exponent}, x[0] ** {exponent})"), fastmath=True)
    try:
        powers, first = f(x)
    finally:
        _native.set_cpu(os.environ.get("STILLFRAME_CPU", ""))
    with mpmath.workprec(200):
        want = [dtype(float(mpmath.mpf(float(value)) ** exponent)) for value in x]
    assert (list(powers), first, sf.stats(f).compiled_calls) == (want, want[0], 1)


@pytest.mark.parametrize("exponent", [1.5, -1.5, -0.5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers_by_a_root(exponent, dtype):
    x = np.append(np.geomspace(1e-20, 1e20, 500), np.inf).astype(dtype)
    f = sf.to_static(eval(f"lambda x: x**{exponent}"), fastmath=True)
    np.testing.assert_array_max_ulp(f(x), x**exponent, 4)
    assert sf.stats(f).compiled_calls == 1
