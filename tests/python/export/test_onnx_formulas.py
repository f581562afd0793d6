"""Each formula of the ONNX exporter against NumPy, at the arguments where formulas go wrong."""

import math

import numpy as np
import pytest
from scipy import special

import stillframe as sf
from support.packaged import onnx_function, specs_of

pytest.importorskip("onnx")


def ufuncs(names):
    return {name: getattr(np, name) for name in names.split()}


EXACT_UNARY = ufuncs(
    "negative positive absolute sign square floor ceil trunc rint isnan isinf isfinite logical_not"
)
EXACT_BINARY = ufuncs(
    "add subtract multiply floor_divide remainder fmod minimum maximum fmin fmax equal not_equal "
    "less less_equal greater greater_equal logical_and logical_xor"
) | {
    "where": lambda a, b: np.where(a < b, a, b),
    "where, reversed": lambda a, b: np.where(a < b, b, a),
}
OF_FLOATS = ufuncs("sqrt signbit reciprocal") | {
    "x + 0": lambda x: x + 0.0,
    "x - 0": lambda x: x - 0.0,
    "x + -0": lambda x: x + -0.0,
    "0 - x": lambda x: 0.0 - x,
    "x * 0": lambda x: x * 0.0,
    "x * 1": lambda x: x * 1.0,
    "x / 3": lambda x: x / 3,
    "1 / x * x": lambda x: 1 / x * x,
    "x // 1": lambda x: x // 1,
    "x % 1": lambda x: x % 1,
    "-1 // x": lambda x: -1.0 // x,
    "where, constant": lambda x: np.where(x < 1, x, 1.0),
    "where, constant zero": lambda x: np.where(x < 1, -0.0, x),
    "where, negated": lambda x: np.where(~(x < 1), 1.0, x),
    "round": lambda x: np.round(x, 1),
    **{f"astype({own})": lambda x, own=own: x.astype(own) for own in ("?", "f2", "f4", "f8")},
    "to float32 and back": lambda x: x.astype("f4").astype(x.dtype),
    "to float16 and back": lambda x: x.astype("f2").astype(x.dtype),
}
ROUNDED_UNARY = ufuncs(
    "exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh "
    "arccosh arctanh cbrt deg2rad rad2deg"
) | {f"x ** {own}": lambda x, own=own: x**own for own in (3, 4, -2, 1.5)}
ROUNDED_BINARY = ufuncs("power arctan2 hypot logaddexp")
REDUCTIONS = {
    name: lambda a, b, name=name: getattr(np, name)(np.stack([a, b, a], 1), 1)
    for name in ("min", "max", "any", "all", "sum")
}


def floats(dtype, are_few=False):
    limits = np.finfo(dtype)
    largest, least = float(limits.max), float(limits.smallest_subnormal)
    points = [0, least, float(limits.tiny), 0.1, 0.5, 1, 2, 3, 4, 5, 7.5, 10, 12, 1000]
    points += [2.0**limits.nmant, 3 * 2.0**limits.nmant, largest / 2, largest, np.inf]
    if not are_few:
        points += [2.0**power for power in range(limits.minexp - limits.nmant, limits.maxexp)]
        points += [float(f"1e{power}") for power in range(-323, 309)]
        points += [whole**3 for whole in range(200)] + [whole / 2 for whole in range(200)]
        points += [1 - limits.epsneg, 1 + limits.eps, np.pi, np.pi / 2, np.pi / 4, 2 * np.pi]
        points += [math.log(largest) + step for step in (-0.1, 0.1, 0.6, 0.8)]
        points += [-math.log(least) + step for step in (-20, -3, 1)]
    with np.errstate(all="ignore"):
        sizes = np.unique(np.array(points, np.float64).astype(dtype))
    return np.concatenate([sizes, -sizes, [np.nan]], dtype=dtype)


def integers(dtype):
    if dtype == "?":
        return np.array([False, True])
    limits = np.iinfo(dtype)
    sizes = [0, 1, 2, 3, 7, 8, 31, 32, 63, 64, 65, 2**24 + 1, 2**31, 2**32 + 5, 2**53 + 1]
    points = [*sizes, *(-size for size in sizes), limits.min, limits.min + 1, limits.max - 1]
    points += [limits.max, limits.max // 2 + 1]
    return np.array([point for point in points if limits.min <= point <= limits.max], dtype)


def pairs(points):
    return [own.ravel() for own in np.meshgrid(points, points)]


def mismatches(want, got, ulps):
    """Where it is rounded, a result must still be exact if it is small and whole, or special."""
    if want.dtype.kind != "f":
        return want != got
    same = (want == got) & (np.signbit(want) == np.signbit(got)) | np.isnan(want) & np.isnan(got)
    is_whole = (want == np.rint(want)) & (abs(want) < min(2000, 0.01 / np.finfo(want.dtype).eps))
    spacing = np.spacing(abs(want) / 2).astype(np.float64) * 2
    is_close = abs(got.astype(np.float64) - want) <= ulps * spacing
    return ~(same | (is_close & ~is_whole & (ulps > 0)))


def assert_agree(functions, path, arguments, ulps=0):
    chosen = tuple(functions.values())
    # In groups, since a loop over more would not be unrolled.
    faults = []
    for start in range(0, len(chosen), 8):
        group = chosen[start : start + 8]

        def apply_all(*operands, group=group):
            return [function(*operands) for function in group]

        wrapper = (lambda x: apply_all(x)) if len(arguments) == 1 else lambda a, b: apply_all(a, b)
        sf.export(wrapper, path / "it.onnx", specs_of(arguments, is_open=False))
        results = onnx_function(path / "it.onnx")(*arguments)
        with np.errstate(all="ignore"):
            for name, want, got in zip(
                list(functions)[start:], apply_all(*arguments), results, strict=False
            ):
                assert (name, got.dtype) == (name, want.dtype)
                wrong = mismatches(want, got, ulps)
                # NumPy's own choice between the two zeros depends on the processor.
                if name in ("fmin", "fmax", "min", "max", "minimum", "maximum"):
                    wrong &= want != got
                # ONNX Runtime's own float32 `Tanh` has few digits for subnormal numbers.
                if name == "tanh":
                    wrong &= ~(abs(got - want) < np.finfo(np.float32).tiny) | (want == 0)
                faults += [
                    f"{name}{tuple(own[place].item() for own in arguments)} is {got[place]}, "
                    f"not {want[place]} ({wrong.sum()} in all)"
                    for place in np.flatnonzero(wrong)[:: wrong.sum() // 4 + 1]
                ]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_exact_operations_on_floats(dtype, tmp_path):
    assert_agree(EXACT_UNARY | OF_FLOATS, tmp_path, [floats(dtype)])
    binary = EXACT_BINARY | ufuncs("divide copysign")
    assert_agree(binary, tmp_path, pairs(floats(dtype, are_few=True)))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_functions_of_one_float(dtype, tmp_path):
    of_scipy = {} if dtype == "f2" else {"erf": special.erf, "expit": special.expit}
    assert_agree(ROUNDED_UNARY | of_scipy, tmp_path, [floats(dtype)], ulps=8)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_functions_of_two_floats(dtype, tmp_path):
    assert_agree(ROUNDED_BINARY, tmp_path, pairs(floats(dtype, are_few=True)), ulps=8)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_whole_results_of_whole_arguments(dtype, tmp_path):
    assert_agree(ufuncs("hypot"), tmp_path, pairs(np.arange(200, dtype=dtype)), ulps=1)
    near_powers = np.add.outer([*(10 ** np.arange(1, 16)), *(2 ** np.arange(2, 50))], [-1, 0, 1])
    near_powers = near_powers[near_powers < 0.01 / np.finfo(dtype).eps].astype(dtype)
    counts = {
        "digits": lambda x: np.floor(np.log10(x)),
        "bits": lambda x: np.ceil(np.log2(x)),
        "edge": lambda x: np.floor(np.cbrt(x)),
    }
    assert_agree(counts, tmp_path, [near_powers])
    casts = {own: lambda x, own=own: x.astype(own) for own in "bBiIlL"}
    assert_agree(casts, tmp_path, [np.array([-0.9, -0.0, 0.5, 1.5, 2.5, 127.9], dtype)])
    assert_agree({"L": casts["L"]}, tmp_path, [np.array([2.0**63, 1.5 * 2.0**63], dtype)])


def test_right_angles_and_the_math_module(tmp_path):
    angles = {
        "arctan": lambda x: np.degrees(np.arctan(x)),
        "arcsin": lambda x: np.degrees(np.arcsin(x)),
        "arccos": lambda x: np.degrees(np.arccos(x)),
        "arctan2": lambda x: np.degrees(np.arctan2(x, -1.0)),
    }
    assert_agree(angles, tmp_path, [np.array([-1, -0.0, 0, 1, np.inf])])

    def scalars(x):
        return math.log10(x), math.log2(x / 125), math.cbrt(x), math.hypot(x, 2 * x, 2 * x), x // 7

    sf.export(scalars, tmp_path / "it.onnx", specs_of([1000.0]))
    assert tuple(onnx_function(tmp_path / "it.onnx")(1000.0)) == (3, 3, 10, 3000, 142)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_integers(dtype, tmp_path):
    unary = EXACT_UNARY | {"invert": np.invert}
    unary |= {f"astype({own})": lambda x, own=own: x.astype(own) for own in "?bBiIlLefd"}
    binary = EXACT_BINARY | REDUCTIONS | {"divide": np.divide}
    binary |= ufuncs("bitwise_and bitwise_or bitwise_xor left_shift right_shift")
    if dtype != "?":
        unary |= {f"x ** {own}": lambda x, own=own: x**own for own in (0, 1, 5)}
    absent = {
        "?": "negative positive sign subtract",
        "u8": "floor_divide remainder fmod",
    }.get(dtype, "").split()
    for functions, arguments in (unary, [integers(dtype)]), (binary, pairs(integers(dtype))):
        present = {name: own for name, own in functions.items() if name not in absent}
        assert_agree(present, tmp_path, arguments)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_reductions_of_floats(dtype, tmp_path):
    points = np.array([0, -0.0, 1, -3, np.inf, -np.inf, np.nan], dtype)
    assert_agree(REDUCTIONS, tmp_path, pairs(points))


@pytest.mark.parametrize(
    ("function", "fits", "overflows"),
    [
        (lambda a, b: a + b, (2**63 - 2, 1), (2**63 - 1, 1)),
        (lambda a, b: a + b, (-(2**63) + 1, -1), (-(2**63), -1)),
        (lambda a, b: a - b, (-1, 2**63 - 1), (0, -(2**63))),
        (lambda a, b: a * b, (-(2**62), 2), (2**62, 2)),
        (lambda a, b: a * b, (2**63 - 1, -1), (-(2**63), -1)),
        (lambda a, b: a * b, (3037000499, 3037000499), (2**32, 2**32)),
    ],
)
def test_python_ints_fail_just_where_they_outgrow_64_bits(function, fits, overflows, tmp_path):
    sf.export(function, tmp_path / "it.onnx", specs_of(fits))
    model = onnx_function(tmp_path / "it.onnx")
    assert model(*fits)[0] == function(*fits)
    with pytest.raises(Exception, match="the function would raise"):
        model(*overflows)
