"""Maths functions and powers give the bits of NumPy and CPython, however they are compiled."""

import math

import numpy as np
import pytest

import stillframe as sf
from support.modes import is_vectorised, on_threads, tally
from support.oracle import check, compare, noise
from support.processes import run_python

UNARY = [
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
]
BINARY = ["power", "arctan2", "hypot", "float_power"]


def operands_of(name, length, dtype):
    """Between 0.1 and 0.85, or else in the function's domain."""
    shift = 1 if name == "arccosh" else -0.15
    seeds = range(getattr(np, name).nin)
    return [(noise(length, seed=seed) / 2 + shift).astype(dtype) for seed in seeds]


def function_of(source, name):
    return eval(source, {"np": np, "f": getattr(np, name)})


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
@pytest.mark.sampled(2)
def test_each_function_in_a_kernel(dtype):
    for name in UNARY + BINARY:
        check(function_of("lambda *x: f(*x) * 2", name), *operands_of(name, 1003, dtype))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_each_function_of_scalars(dtype):
    for name in UNARY + BINARY:
        arguments = "x[i]" if name in UNARY else "x[i], y[i]"
        source = f"lambda x, y=None: np.array([f({arguments}) for i in range(len(x))])"
        stats = compare(function_of(source, name), *operands_of(name, 300, dtype))
        assert stats.compiled_calls == 1, name


def in_iterations(x, out):
    for i in range(len(x)):
        out[i] = np.sin(x[i]) + np.exp(x[i]) * np.log(x[i]) - np.tanh(x[i]) + x[i] ** 2


def in_small_arrays(x, out):
    for i in range(0, len(x) - 1, 2):
        out[i : i + 2] = np.exp(x[i : i + 2]) + x[i : i + 2] ** 3


def in_stages(x, out):
    root = np.sqrt(x) / 3
    wave = np.sin(root * 40) + root
    out[:] = np.exp(-wave) * np.cos(wave + x) ** 4 / root + np.arctan2(wave, root)


def in_place(x, out):
    out[:] = x
    out += np.log(out) / out


def under_mask(x, out):
    out[x > 1.2] = np.log(x[x > 1.2] - 1.2) + np.tanh(x[x > 1.2])
    np.exp(x, out=out, where=x < 0.6)


def in_reductions(x, out):
    rows = x[:3000].reshape(10, 300)
    out[:10] = np.exp(rows).max(axis=1)
    out[10:310] = np.sin(rows).sum(axis=0)
    out[310] = np.cos(x).prod()
    out[400:700] = np.exp(np.log(x[:3000].reshape(300, 10)) * 3).sum(axis=1)
    out[700:730] = np.tanh(x[:3000].reshape(30, 100)).sum(axis=1)


def in_short_rows(x, out):
    out[:3000].reshape(-1, 3)[:, :2] = np.exp(x[:3000].reshape(-1, 3)[:, 1:])


PLACES = [
    in_iterations,
    in_small_arrays,
    in_stages,
    in_place,
    under_mask,
    in_reductions,
    in_short_rows,
]


@pytest.mark.usefixtures("cpu")
@pytest.mark.parametrize("function", PLACES)
@pytest.mark.sampled(14)
def test_wherever_they_are_compiled(function):
    check(function, noise(3001), np.zeros(3001))
    assert function is not in_iterations or is_vectorised(function, noise(30), np.zeros(30))


def test_on_threads():
    with on_threads(2), tally() as counted:
        check(in_stages, noise(200_000), np.zeros(200_000))
    assert counted.parallel_jobs > 0


@pytest.mark.parametrize(
    "function",
    [
        lambda x, out: np.exp(x[::-1]) + 1,
        lambda x, out: np.exp((x * 2)[::-3]) + 1,
        lambda x, out: np.power(x, x[::-1]) + 1,
        lambda x, out: np.log(x + 1, out=out[::-1]),
        lambda x, out: np.expm1(x[::2], out=x[1::2]) + 1,
        lambda x, out: np.tan(x[::2]) + 1,
        lambda x, out: np.cbrt(x.astype(np.float16)[::2]) + 1,
    ],
)
def test_strides_for_which_numpy_has_another_method(function):
    assert compare(function, noise(2000), np.zeros(2000)).compiled_calls == 1


@pytest.mark.parametrize("exponent", [2.0, 0.5, -1.0, 1.0, 0.0, 3.0, 1.7])
def test_powers(exponent):
    x = np.append(noise(3000) * 100, [-np.inf, -0.0])
    for function in (
        lambda x, p: np.power(x, p) + 1,
        lambda x, p: x**p + 1,
        lambda x, p: x ** np.full(len(x), p),
        lambda x, p: x ** np.full((2, 1), p),
        lambda x, p: x[:, None] ** np.array([p, 1.5]),
        lambda x, p: np.array([np.power(v, p) for v in x]),
        lambda x, p: np.array([v**p for v in x]),
    ):
        with np.errstate(all="ignore"):
            assert compare(function, x, exponent).compiled_calls == 1


@pytest.mark.parametrize("exponent", [2, 3, 4, 0.5])
def test_constant_powers_of_scalars(exponent):
    names = {}
    exec(
        f"def f(x, out):\n for i in range(len(x)):\n  out[i] = float(x[i]) ** {exponent}\n"
        f"def g(x, out):\n for i in range(1, len(x)):\n"
        f"  out[i] = (x[i] + 0 * out[i - 1]) ** {exponent}",
        names,
    )
    x = np.append(np.exp(noise(100_000) * 100 - 130), [0.0, -0.0, 1e-300])
    assert exponent != 2 or (x * x != [v**2 for v in x.tolist()]).any()
    for function in (names["f"], names["g"]):
        check(function, x, np.zeros_like(x))


@pytest.mark.parametrize("function", [math.gamma, math.lgamma])
def test_gamma_functions(function):
    def apply(x):
        return [function(v) for v in x]

    usual = np.concatenate([np.arange(1.0, 140), noise(3000) * 4 - 2, noise(3000) * 60])
    check(apply, usual)
    assert compare(apply, np.append(-usual - 0.25, [1e-30, 150.5, np.inf])).compiled_calls == 1


ROUNDED_FORMS = """
import numpy as np, stillframe as sf
rng = np.random.default_rng(0)
def spread(low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high), 400_000))
edges = [0.0, -0.0, 5e-324, 1e-300, np.pi, np.pi / 2, 1.0, 709.7, 1e22, np.inf, -np.inf, np.nan]
cases = {
    "np.sin(x)": spread(1e-8, 1e7), "np.cos(x)": spread(1e-8, 1e7), "np.exp(x)": spread(1e-8, 750),
    "np.log(x)": np.append(spread(1e-307, 1e307), spread(0.5, 2)),
    "x ** 3": spread(1e-40, 1e40), "x ** 4": spread(1e-40, 1e40),
}
np.seterr(all="ignore")
for source, x in cases.items():
    plain = eval(f"lambda x: {source}")
    compiled, x = sf.to_static(plain), np.concatenate([x, -x[::7], edges])
    want, got = plain(x), compiled(x)
    is_same = (want.view("i8") == got.view("i8")) | (np.isnan(want) & np.isnan(got))
    print(source, (~is_same).sum(), sf.stats(compiled).compiled_calls)
"""


@pytest.mark.parametrize("disabled", ["", "AVX512"])
def test_vector_forms_round_as_the_c_library_does(disabled, monkeypatch):
    """Without its AVX-512 loops, NumPy calls the C library for all of these."""
    dispatched = np._core._multiarray_umath.__cpu_dispatch__
    wide = [name for name in dispatched if disabled and (disabled in name or name == "X86_V4")]
    monkeypatch.setenv("NPY_DISABLE_CPU_FEATURES", " ".join(wide))
    printed = run_python("-c", ROUNDED_FORMS)
    assert [line.split()[-2:] for line in printed.splitlines()] == [["0", "1"]] * 6


def test_fastmath_and_gradients_use_our_own_forms():
    def total(x):
        return np.exp(x).sum()

    x = noise(100)
    assert "exp<approximate>" not in sf.preview(sf.to_static(total), x).graph
    assert "exp<approximate>" in sf.preview(sf.to_static(total, fastmath=True), x).graph
    assert "exp<approximate>" in sf.preview(sf.to_static(lambda x: sf.grad(total)(x)), x).graph
