"""Elementwise operations, over every dtype."""

import itertools

import numpy as np
import pytest

import stillframe as sf
from fuzz.inputs import DTYPES
from support.oracle import assert_same_behaviour, check, check_hands_back, noise, observe

UNARY = [
    "negative",
    "positive",
    "absolute",
    "fabs",
    "sign",
    "sqrt",
    "square",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "invert",
    "isnan",
    "isinf",
    "isfinite",
    "signbit",
    "logical_not",
    "conjugate",
    "deg2rad",
    "rad2deg",
]
BINARY = [
    "add",
    "subtract",
    "multiply",
    "divide",
    "floor_divide",
    "remainder",
    "fmod",
    "minimum",
    "maximum",
    "copysign",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "left_shift",
    "right_shift",
    "equal",
    "not_equal",
    "less",
    "less_equal",
    "greater",
    "greater_equal",
    "logical_and",
    "logical_or",
    "logical_xor",
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>", "<", "==", ">="]


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype.startswith("float"):
        large = np.finfo(dtype).max
        return np.array([0, -0.0, 1, -2.5, 0.1, 7, large, -1e-40, np.inf, -np.inf, np.nan], dtype)
    limits = np.iinfo(dtype)
    return np.array(
        [0, 1, 2, 7, 64, limits.max, limits.min, -1 % (limits.max + 1) if limits.min == 0 else -1],
        dtype,
    )


def agree(function, argument_lists):
    """Compiled unless NumPy raises, or gives float16."""
    decorated = sf.try_ast(function)
    for arguments in argument_lists:
        want = observe(function, arguments)
        before = sf.stats(decorated).hand_backs
        assert_same_behaviour(want, observe(decorated, arguments))
        if not want.error and want.result.dtype != np.float16:
            assert sf.stats(decorated).hand_backs == before, arguments
    assert sf.stats(decorated).compilations > 0


@pytest.mark.parametrize("name", UNARY)
@pytest.mark.sampled(5)
def test_unary(name):
    arrays = [np.tile(edge_values(dtype), 9) for dtype in DTYPES]
    scalars = [value for dtype in DTYPES for value in edge_values(dtype)]
    agree(eval(f"lambda a: np.{name}(a)"), [(a,) for a in arrays + scalars])


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.sampled(5)
def test_binary(name):
    pairs = [(dtype, dtype) for dtype in DTYPES]
    pairs += [("int64", "uint64"), ("uint64", "int8"), ("int32", "float32"), ("bool", "uint8")]
    arguments = [(edge_values(a)[:, None], edge_values(b)) for a, b in pairs]
    agree(eval(f"lambda a, b: np.{name}(a, b)"), arguments)


@pytest.mark.parametrize("symbol", OPERATORS)
@pytest.mark.sampled(11)
def test_numpy_scalars_wrap_and_warn(symbol):
    pairs = [(dtype, dtype) for dtype in ("bool", "int8", "uint16", "int64", "uint64", "float32")]
    pairs += [("int8", "uint8"), ("uint64", "int64"), ("bool", "int8"), ("int32", "float64")]
    arguments = [
        pair for a, b in pairs for pair in itertools.product(edge_values(a), edge_values(b))
    ]
    agree(eval(f"lambda a, b: a {symbol} b"), arguments)


@pytest.mark.parametrize("symbol", OPERATORS)
@pytest.mark.sampled(3)
def test_python_scalars_are_weak(symbol):
    arrays = [edge_values(dtype) for dtype in ("bool", "int8", "uint64", "float32")]
    numbers = [True, 3, -3, 300, 2**40, 0.1, 1e300]
    operands = arrays + [array[1] for array in arrays]
    agree(eval(f"lambda a, b: a {symbol} b"), itertools.product(operands, numbers))
    agree(eval(f"lambda a, b: b {symbol} a"), itertools.product(operands, numbers))


@pytest.mark.parametrize("exponent", [2, 0.5, -1, 0, 1, 2.0])
def test_exact_powers(exponent):
    for dtype in "float32", "float64":
        check(eval(f"lambda a: a ** {exponent}"), edge_values(dtype))
    check(lambda a, p: a**p, noise(50), exponent)


def test_integer_powers():
    check(
        lambda a, b: (a**2, a**3, a**b, 2**b, a[1] ** b[2]),
        noise(20, np.int16),
        noise(20, np.uint8),
    )
    check(lambda a, n: (a**2, a**3, a**n), noise(9, bool), 2)
    check_hands_back(lambda a, b: a**b, np.array([2, 2]), np.array([1, -1]))


@pytest.mark.parametrize("source", DTYPES)
@pytest.mark.sampled(9)
def test_astype(source):
    casts = ", ".join(f"a.astype(np.{dtype})" for dtype in DTYPES)
    values = (
        noise(70, bool if source == "bool" else source)
        if "int" not in source
        else edge_values(source)
    )
    check(eval(f"lambda a: ({casts})"), values)


def test_long_constant_with_uint64():
    def mix(x):
        return (x ^ 0xCBF29CE484222325) * np.uint64(0x9E3779B97F4A7C15) >> 7

    check(mix, noise(9, np.uint64))


def test_where_and_clip():
    def f(a, b, n):
        return (
            np.where(a > 1, a, 0),
            np.where(b, 1, 2.5),
            np.where(n, a[0], 1),
            np.clip(a, 0.8, 1.2),
            np.clip(b, 3, 50),
            b.clip(max=n),
            np.clip(a, a[::-1], None),
            np.clip(n, 0, 1),
        )

    check(f, noise(19, np.float32), noise(19, np.uint8), 7)
    check(lambda a: np.clip(a, 0.0, 1.0), edge_values("float64"))


def test_clip_beyond_the_dtype():
    verify = check_hands_back if np.__version__.startswith("2.0.") else check
    verify(lambda a: np.clip(a, -1000, 1000), noise(9, np.uint8))


def test_axis_that_stretches_at_run_time_has_no_say_in_the_order():
    def f(a, b, n):
        return a[:n] + b, b[:n].T * a.T, b[:n] - a[:, :1]

    for n in 3, 1, 3:
        check(f, noise((3, 4)), np.asfortranarray(noise((3, 4))), n)


def test_fmin_and_fmax_skip_nan():
    a = np.array([1, np.nan, np.nan, 4])
    check(lambda a, b: (np.fmin(a, b), np.fmax(a, b)), a, np.roll(a, 1))


def test_out_and_in_place_casting():
    def f(a, b):
        a += b
        return np.multiply(a, 2, out=b)

    check(f, noise(9, np.float32), noise(9))
    check_hands_back(f, noise(9, np.int32), noise(9))


def test_zero_dimensional_arrays():
    def f(a):
        same = a
        a += 1
        a[...] *= 2
        return same, a + 1, a[()], a[None], a.sum(), a.copy(), float(a)

    check(f, np.array(1.5))


def test_result_follows_the_operands_order():
    a = noise((3, 4, 5))
    for first, second in itertools.product([(0, 1, 2), (2, 1, 0), (1, 2, 0)], repeat=2):
        x, y = (a.transpose(p).copy().transpose(np.argsort(p)) for p in (first, second))
        check(lambda x, y: (x + y, x[:, :1] * y[0], np.ones_like(x), x.astype(int)), x, y)


def test_unforeseen_broadcast_is_no_hand_back():
    def f(a, b, n):
        for i in range(1, 4):
            a[:3] += b[:n] * i
        return a[:3] - b[:n]

    for n in 3, 1, 3:
        check(f, noise(5), noise(5), n)
