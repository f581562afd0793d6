"""Translates the elementwise operations.

ONNX Runtime lacks many operators for narrow dtypes and for float64. So narrow operands are widened,
and missing functions are written as formulas.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from stillframe._packages.onnx.emitter import Emitter, NoForm, Tensor

_COMPARISONS = {
    "equal": "Equal",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
}
_DIRECT = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "negative": "Neg",
    "absolute": "Abs",
    "minimum": "Min",
    "maximum": "Max",
}
_OF_FLOATS = {
    "divide": "Div",
    "power": "Pow",
    "sqrt": "Sqrt",
    "floor": "Floor",
    "ceil": "Ceil",
    "rint": "Round",
    "exp": "Exp",
    "log": "Log",
    "tanh": "Tanh",
}
_OF_INTEGERS = {
    "bitwise_and": "BitwiseAnd",
    "bitwise_or": "BitwiseOr",
    "bitwise_xor": "BitwiseXor",
    "invert": "BitwiseNot",
}
_OF_BOOLEANS = {
    "add": "Or",
    "maximum": "Or",
    "bitwise_or": "Or",
    "multiply": "And",
    "minimum": "And",
    "bitwise_and": "And",
    "bitwise_xor": "Xor",
}
_FOLDED = {
    *_COMPARISONS,
    *_DIRECT,
    *_OF_INTEGERS,
    "not_equal",
    "divide",
    "floor_divide",
    "remainder",
    "left_shift",
    "right_shift",
    "isnan",
    "isfinite",
}
# uint64 is computed as int64, where these operations would take its high bit for a sign.
_SIGNED = {"floor_divide", "remainder", "fmod"}
# Their sum is pi to 119 bits, and the first two have only 33 bits each.
_PARTS_OF_PI = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
# These map the C library's names to NumPy's.
_ALIASES = {
    "pow": "power",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "atan2": "arctan2",
    "asinh": "arcsinh",
    "acosh": "arccosh",
    "atanh": "arctanh",
}


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind == "f":
        return np.dtype(np.float64 if dtype == np.float64 else np.float32)
    return np.dtype(np.int32 if dtype.itemsize < 4 or dtype == np.int32 else np.int64)


class Number:
    """A tensor with operators, for writing formulas."""

    def __init__(self, emit: Emitter, tensor: Tensor) -> None:
        self.emit, self.tensor = emit, tensor

    def __call__(self, name: str, *others: "Number | float") -> "Number":
        return Number(
            self.emit,
            apply(self.emit, name, self.tensor, *(self.like(other).tensor for other in others)),
        )

    def like(self, other: "Number | float") -> "Number":
        return (
            other
            if isinstance(other, Number)
            else Number(self.emit, self.emit.constant(other, self.tensor.dtype))
        )

    def node(self, kind: str, *others: "Number", **attributes: Any) -> "Number":
        return Number(
            self.emit,
            self.emit(kind, self.tensor, *(other.tensor for other in others), **attributes),
        )

    def to(self, dtype: Any) -> "Number":
        return Number(self.emit, self.emit.cast(self.tensor, dtype))

    def choose(self, first: "Number", second: "Number | float") -> "Number":
        return self("where", first, first.like(second))

    def __add__(self, other: "Number | float") -> "Number":
        return self("add", other)

    def __sub__(self, other: "Number | float") -> "Number":
        return self("subtract", other)

    def __mul__(self, other: "Number | float") -> "Number":
        return self("multiply", other)

    def __truediv__(self, other: "Number | float") -> "Number":
        return self("divide", other)

    def __lt__(self, other: "Number | float") -> "Number":
        return self("less", other)

    def __gt__(self, other: "Number | float") -> "Number":
        return self("greater", other)

    def __and__(self, other: "Number") -> "Number":
        return self("bitwise_and", other)

    def __or__(self, other: "Number") -> "Number":
        return self("bitwise_or", other)

    def __neg__(self) -> "Number":
        return self("negative")

    def __abs__(self) -> "Number":
        return self("absolute")


def _sine_of_rest(x: Number, half_turns: Number) -> Number:
    """Compute `sin(x - half_turns * pi)`, with pi split into parts whose products are exact."""
    for part in _PARTS_OF_PI:
        x = x - half_turns * part
    return x.node("Sin")


def _sine_or_cosine(kind: str, x: Number) -> Number:
    """In float64, ONNX Runtime loses all digits near the zeros, so that sin(pi) is -0.0."""
    if x.tensor.dtype == np.float32:
        return x.node(kind)
    if kind == "Sin":
        whole = half_turns = (x / math.pi)("rint")
    else:
        whole = (x / math.pi)("ceil")
        half_turns = whole - 0.5
    sign = x.like(1) - (whole - (whole / 2)("floor") * 2) * 2
    is_reduced = (abs(x) > 1) & (abs(x) < 1e6)
    return is_reduced.choose(_sine_of_rest(x, half_turns) * sign, x.node(kind))


def _tan(x: Number) -> Number:
    return x.node("Tan") if x.tensor.dtype == np.float32 else x("sin") / x("cos")


def _arctan(x: Number) -> Number:
    rough = x.to(np.float32).node("Atan").to(x.tensor.dtype)
    if x.tensor.dtype == np.float32:
        return rough
    # This adds the tangent of the remaining angle, which is so small that the two are equal.
    x = x("minimum", 1e100)("maximum", -1e100)
    angle = rough + (x * rough("cos") - rough("sin")) / (rough("cos") + x * rough("sin"))
    return x("equal", 0).choose(x, angle)


def _arctan2(y: Number, x: Number) -> Number:
    slope = y("equal", 0).choose(y, (y("isinf") & x("isinf")).choose(y.like(1), abs(y / x)))
    angle = x("isnan").choose(x, slope("arctan"))
    return x("signbit").choose(y.like(math.pi) - angle, angle)("copysign", y)


def _log1p(x: Number) -> Number:
    rounded = x + 1
    return (rounded("equal", 1) | x("equal", math.inf)).choose(
        x, rounded("log") * (x / (rounded - 1))
    )


def _logarithm(base: int, x: Number) -> Number:
    """Divide out the nearest power of the base first, so that a power gets an exact logarithm."""
    limits = np.finfo(x.tensor.dtype)
    most = math.floor(-math.log(limits.tiny, base))
    whole = (x("log") / math.log(base))("rint")("minimum", most)("maximum", -most)
    return whole + (x / x.like(base)("power", whole))("log") / math.log(base)


def _cbrt(x: Number) -> Number:
    """A step of Newton's method makes up for the rounding of 1 / 3."""
    size = abs(x)
    rough = size("power", 1 / 3)
    root = rough - (rough - size / (rough * rough)) / 3
    return (x("equal", 0) | x("isinf")).choose(x, root("copysign", x))


def _expm1(x: Number) -> Number:
    half = (x / 2)("tanh")
    small = (abs(x) < 1e-17).choose(x, half * 2 / (x.like(1) - half))
    return (abs(x) < 0.5).choose(small, x("exp") - 1)


def _half_of_exp(size: Number) -> Number:
    """Compute `exp(size) / 2` so that it stays finite a little beyond where `exp` overflows."""
    root = (size / 2)("exp")
    return root / 2 * root


def _sinh(x: Number) -> Number:
    grown = abs(x)("expm1")
    modest = (grown + grown / (grown + 1)) / 2
    return (abs(x) > 80).choose(_half_of_exp(abs(x)), modest)("copysign", x)


def _cosh(x: Number) -> Number:
    return (abs(x) > 80).choose(_half_of_exp(abs(x)), (x("exp") + (-x)("exp")) / 2)


def _arccosh(x: Number) -> Number:
    modest = ((x - 1)("sqrt") * (x + 1)("sqrt") + (x - 1))("log1p")
    return (x > 1e9).choose(x("log") + math.log(2), modest)


def _arcsinh(x: Number) -> Number:
    size = abs(x)
    modest = (size + size * size / ((size * size + 1)("sqrt") + 1))("log1p")
    return (size > 1e9).choose(size("log") + math.log(2), modest)("copysign", x)


def _hypot(*sides: Number) -> Number:
    """Scale by a power of two, so that whole sides with a whole length give an exact result."""
    large = functools.reduce(lambda a, b: a("maximum", b), map(abs, sides))
    exponent = np.finfo(large.tensor.dtype).maxexp
    limit, factor = 2.0 ** (exponent // 4), 2.0 ** (exponent * 11 // 16)
    scale = (large > limit).choose(
        large.like(1 / factor), (large < 1 / limit).choose(large.like(factor), 1)
    )
    squares = functools.reduce(operator.add, ((own * scale) * (own * scale) for own in sides))
    has_infinity = functools.reduce(operator.or_, (own("isinf") for own in sides))
    return has_infinity.choose(large.like(math.inf), squares("sqrt") / scale)


def _erf(x: Number) -> Number:
    """In float64, use Taylor's series below 1, and elsewhere `tanh(x * series(|x|))`."""
    if x.tensor.dtype == np.float32:
        return x.node("Erf")

    def slope(place: float) -> float:
        at = 3 * (place + 1)
        return math.log1p(2 * math.erf(at) / math.erfc(at)) / (2 * at)

    first, *rest = np.polynomial.chebyshev.chebinterpolate(np.vectorize(slope), 48).tolist()
    place, later, last = abs(x)("minimum", 6) / 3 - 1, x.like(0), x.like(0)
    for term in reversed(rest):
        later, last = place * 2 * later - last + term, later
    series: Number = place * later - last + first
    taylor = x.like(0)
    for power in reversed(range(19)):
        coefficient = 2 / math.sqrt(math.pi) / (math.factorial(power) * (2 * power + 1))
        taylor = x.like(coefficient) - taylor * (x * x)
    return (abs(x) < 1).choose(x * taylor, (x * series)("tanh"))


def _ignoring_nan(extremum: str, a: Number, b: Number) -> Number:
    return a("isnan").choose(b, a)(extremum, b("isnan").choose(a, b))


def _has_wrong_sign(rest: Number, divisor: Number) -> Number:
    return rest("not_equal", 0) & (rest < 0)("bitwise_xor", divisor < 0)


def _remainder(a: Number, b: Number) -> Number:
    rest = a("fmod", b)
    return _has_wrong_sign(rest, b).choose(rest + b, rest)("copysign", b)


def _floor_divide(a: Number, b: Number) -> Number:
    """Round the nearly whole quotient to the nearest whole number, with ties going down."""
    rest = a("fmod", b)
    quotient = (a - rest) / b - _has_wrong_sign(rest, b).to(a.tensor.dtype)
    below = quotient("floor")
    whole = below + (quotient - below > 0.5).to(a.tensor.dtype)
    return b("equal", 0).choose(a / b, whole("copysign", a / b))


_FLOAT_FORMULAS: dict[str, Callable[..., Number]] = {
    "fmod": lambda a, b: a.node("Mod", b, fmod=1),
    "remainder": _remainder,
    "floor_divide": _floor_divide,
    "isnan": lambda x: x.node("IsNaN", dtype=bool),
    "isinf": lambda x: x.node("IsInf", dtype=bool),
    "isfinite": lambda x: abs(x) < math.inf,
    "signbit": lambda x: (x < 0) | (x.like(1) / x < 0),
    "copysign": lambda x, y: abs(x) * y("signbit").choose(x.like(-1), 1),
    "sign": lambda x: x("isnan").choose(x, x.node("Sign")),
    "trunc": lambda x: (x < 0).choose(x("ceil"), x("floor")),
    "fmin": functools.partial(_ignoring_nan, "minimum"),
    "fmax": functools.partial(_ignoring_nan, "maximum"),
    "multiply_add": lambda a, b, c: a * b + c,
    "cube": lambda x: x * x * x,
    "fourth_power": lambda x: (x * x) * (x * x),
    "exp2": lambda x: x.like(2)("power", x),
    "expm1": _expm1,
    "log2": functools.partial(_logarithm, 2),
    "log10": functools.partial(_logarithm, 10),
    "log1p": _log1p,
    "sin": functools.partial(_sine_or_cosine, "Sin"),
    "cos": functools.partial(_sine_or_cosine, "Cos"),
    "tan": _tan,
    "arctan": _arctan,
    "arctan2": _arctan2,
    "arcsin": lambda x: x("arctan2", ((x + 1) * (-x + 1))("sqrt")),
    "arccos": lambda x: ((x + 1) * (-x + 1))("sqrt")("arctan2", x),
    "sinh": _sinh,
    "cosh": _cosh,
    "arcsinh": _arcsinh,
    "arccosh": _arccosh,
    "arctanh": lambda x: (x("log1p") - (-x)("log1p")) / 2,
    "cbrt": _cbrt,
    "hypot": _hypot,
    "expit": lambda x: x.like(1) / ((-x)("exp") + 1),
    "erf": _erf,
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / math.pi)),
    "norm": _hypot,
    "logaddexp": lambda a, b: a("equal", b).choose(
        a + math.log(2), a("maximum", b) + (-abs(a - b))("exp")("log1p")
    ),
}


def _safe(divisor: Number) -> Number:
    return (divisor("equal", 0) | divisor("equal", -1)).choose(divisor.like(1), divisor)


def _truncated_remainder(a: Number, b: Number) -> Number:
    rest = a("remainder", b)
    return (rest("not_equal", 0) & (a < 0)("bitwise_xor", b < 0)).choose(rest - b, rest)


def _quotient(a: Number, b: Number) -> Number:
    rest = a("remainder", b)
    below = rest("not_equal", 0) & (a < 0)("bitwise_xor", b < 0)
    quotient = a.node("Div", _safe(b)) - below.to(a.tensor.dtype)
    return b("equal", 0).choose(b, b("equal", -1).choose(-a, quotient))


def _integer_power(base: Number, exponent: Number) -> Number:
    if exponent.tensor.constant is None:
        raise NoForm("ONNX has no exact power of integers whose exponent varies")
    result = base * 0 + 1
    for digit in f"{int(exponent.tensor.constant) % 2**64:b}":
        result = result * result * base if digit == "1" else result * result
    return result


def _shift(direction: str, a: Number, count: Number, is_signed: bool = True) -> Number:
    # To shift in ones, a negative number is inverted before the shift and after it.
    fill = -(a < 0).to(a.tensor.dtype) if direction == "RIGHT" and is_signed else a.like(0)
    bits, by = (own.to(np.uint64) for own in (a("bitwise_xor", fill), count & count.like(63)))
    shifted = bits.node("BitShift", by, direction=direction).to(a.tensor.dtype)
    return ((count < 0) | (count > 63)).choose(a.like(0), shifted)("bitwise_xor", fill)


_INTEGER_FORMULAS: dict[str, Callable[..., Number]] = {
    "fmod": _truncated_remainder,
    "remainder": lambda a, b: a.node("Mod", _safe(b)),
    "floor_divide": _quotient,
    "power": _integer_power,
    "sign": lambda x: x.node("Sign"),
    "left_shift": functools.partial(_shift, "LEFT"),
    "right_shift": functools.partial(_shift, "RIGHT"),
    **dict.fromkeys(("floor", "ceil", "trunc", "rint"), lambda x: x),
    **dict.fromkeys(("isnan", "isinf"), lambda x: x("not_equal", x)),
    "isfinite": lambda x: x("equal", x),
}


def _simplified(emit: Emitter, name: str, operands: tuple[Tensor, ...]) -> Tensor | None:
    """Fold constants and identities. This is what makes a static model's sizes constant."""
    values = [operand.constant for operand in operands]
    if name == "where" and values[0] is not None:
        return operands[1 if values[0] else 2]
    if name in _FOLDED and all(value is not None for value in values):
        with np.errstate(all="ignore"):
            result = getattr(np, name)(*values)
        return emit.constant(result, result.dtype)
    is_boolean = operands[0].dtype == bool
    neutral = {
        "add": 0,
        "multiply": 1,
        "bitwise_or": 0,
        "bitwise_xor": 0,
        "bitwise_and": 1 if is_boolean else -1,
    }
    if name in neutral and operands[0].dtype.kind in "bi":
        for value, other in zip(values, operands[::-1], strict=True):
            if value is not None and value == neutral[name]:
                return other
    return None


def _wraps(name: str, a: Number, b: Number) -> Number:
    limits = np.iinfo(a.tensor.dtype)
    if a.tensor.constant is not None and b.tensor.constant is not None and name != "power":
        exact = getattr(operator, name[:3])(int(a.tensor.constant), int(b.tensor.constant))
        return Number(a.emit, a.emit.constant(not limits.min <= exact <= limits.max, bool))
    rough = a.to(np.float64)(name, b.to(np.float64))
    # A result that has wrapped is off by the whole range at least, far more than any rounding.
    return abs(rough - a(name, b).to(np.float64)) > 2.0 ** (limits.bits - 1)


def _is_safe_first_choice(choice: Number) -> bool:
    known = choice.tensor.constant
    return known is not None and not (known == 0 and np.signbit(known))


def _where(condition: Number, a: Number, b: Number) -> Number:
    if a.tensor.dtype == bool:
        return (condition & a) | (condition("invert") & b)
    wide = working_dtype(a.tensor.dtype)
    if wide.kind != "f" or _is_safe_first_choice(a):
        return condition.node("Where", a.to(wide), b.to(wide), dtype=wide).to(a.tensor.dtype)
    # ONNX Runtime turns -0.0 into 0.0 in the first branch of `Where`, so only constants go there.
    opposite = condition("invert")
    if _is_safe_first_choice(b):
        return _where(opposite, b, a)
    return _where(opposite, a.like(1), a) * _where(condition, b.like(1), b)


def _of_uint64(name: str, numbers: list[Number]) -> Number | None:
    """Compute on uint64 bits that are held as int64. Return None if the signed operation serves."""
    if name in _SIGNED:
        raise NoForm(f"ONNX Runtime has no `{name}` of uint64")
    if name == "absolute":
        return numbers[0]
    if name == "sign":
        return numbers[0]("not_equal", 0).to(np.int64)
    if name == "right_shift":
        return _shift("RIGHT", numbers[0], numbers[1], is_signed=False)
    if name not in (*_COMPARISONS, "minimum", "maximum"):
        return None
    high_bit = np.iinfo(np.int64).min
    result = numbers[0]("bitwise_xor", high_bit)(name, numbers[1]("bitwise_xor", high_bit))
    return result if name in _COMPARISONS else result("bitwise_xor", high_bit)


def _past_the_optimiser(name: str, a: Number, b: Number) -> Number | None:
    """Rewrite an operation that ONNX Runtime's optimiser would make inexact, or return None.

    It drops an operand that rounds to 0 or 1 as a float32, and turns `1 / x * y` into `y / x`.
    """
    if name == "divide" and a.tensor.constant == 1:
        return a.like(-1) / -b
    neutral = 0 if name in ("add", "subtract") else 1
    with np.errstate(all="ignore"):
        known = [own.tensor.constant for own in (a, b) if own.tensor.constant is not None]
        alike = [value for value in known if np.float32(value) == neutral]
    if neutral == 0:
        # Even a true zero matters, since -0.0 + 0.0 is 0.0.
        return a.node("Sum", b if name == "add" else -b) if alike else None
    if all(value == neutral for value in alike):
        return None
    return (a * 2)(name, b) / 2 if a.tensor.constant is not None else a(name, b * 2)(name, 0.5)


def _in_working_dtype(name: str, numbers: list[Number]) -> Number:
    is_float = numbers[0].tensor.dtype.kind == "f"
    is_basic = is_float and name in ("add", "subtract", "multiply", "divide")
    if is_basic and (kept := _past_the_optimiser(name, *numbers)):
        return kept
    if name in _COMPARISONS:
        return numbers[0].node(_COMPARISONS[name], numbers[1], dtype=bool)
    if kind := (_DIRECT | (_OF_FLOATS if is_float else _OF_INTEGERS)).get(name):
        return numbers[0].node(kind, *numbers[1:])
    if formula := (_FLOAT_FORMULAS if is_float else _INTEGER_FORMULAS).get(name):
        return formula(*numbers)
    raise NoForm(f"`{name}` has no ONNX form")


def apply(emit: Emitter, name: str, *operands: Tensor) -> Tensor:
    """Emit an elementwise operation. The result is not expanded along axes that all broadcast."""
    name = _ALIASES.get(name, name)
    if (simpler := _simplified(emit, name, operands)) is not None:
        return simpler
    numbers, dtype = [Number(emit, operand) for operand in operands], operands[-1].dtype
    if name == "where":
        return _where(*numbers).tensor
    if name == "not_equal":
        return numbers[0]("equal", numbers[1])("invert").tensor
    if name.endswith("_wraps"):
        return _wraps(name.removesuffix("_wraps"), *numbers).tensor
    if dtype.kind == "b" and name == "invert":
        # After a `Not`, ONNX Runtime's optimiser would swap the choices of a `Where`.
        return emit("Xor", operands[0], emit.constant(True, bool))
    if dtype.kind == "b" and name in _OF_BOOLEANS:
        return emit(_OF_BOOLEANS[name], *operands)
    wide = [number.to(working_dtype(dtype)) for number in numbers]
    result = (_of_uint64(name, wide) if dtype == np.uint64 else None) or _in_working_dtype(
        name, wide
    )
    return (result if result.tensor.dtype == bool else result.to(dtype)).tensor
