"""First and second derivatives, in both modes, at zeros, ties, grid points and far arguments."""

import functools
import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special

import stillframe as sf
from support.differences import assert_near, central

# The elementwise functions are compiled together, and each has a row of one array for its points.
POINTS_IN_A_ROW = 12
NEAR_ZERO = [0, 1e-30, -1e-9, 0.5, -0.75]
ANYWHERE = [*NEAR_ZERO, 1, 9, -20, 40]
FAR = [*ANYWHERE, 300, 1e25, -1e150]
POSITIVE = [1e-150, 1e-15, 0.5, 1, 1e15, 1e150]
INSIDE_ONE = [*NEAR_ZERO, 1 - 2**-20, 2**-50 - 1]


def expit(x):
    return 1 / (1 + mp.exp(-x))


# The function, its counterpart in mpmath, and points at which it is smooth.
OF_ONE = {
    "sqrt": (np.sqrt, mp.sqrt, POSITIVE),
    "cbrt": (np.cbrt, mp.cbrt, POSITIVE),
    "reciprocal": (np.reciprocal, lambda x: 1 / x, [1e-100, -3, 1e100]),
    "powers": (
        lambda x: x**0 + x**1 + x**2 + x**3 + x**4,
        lambda x: x + x**2 + x**3 + x**4,
        ANYWHERE,
    ),
    "exp": (np.exp, mp.exp, [*ANYWHERE, 700, -700]),
    "exp2": (np.exp2, lambda x: 2**x, [*ANYWHERE, -1000]),
    "expm1": (np.expm1, mp.expm1, [*ANYWHERE, -300]),
    "log": (np.log, mp.log, POSITIVE),
    "log2": (np.log2, lambda x: mp.log(x, 2), POSITIVE),
    "log10": (np.log10, mp.log10, POSITIVE),
    "log1p": (np.log1p, mp.log1p, [*INSIDE_ONE, 1e150]),
    "sin": (np.sin, mp.sin, ANYWHERE),
    "cos": (np.cos, mp.cos, ANYWHERE),
    "tan": (np.tan, mp.tan, [*ANYWHERE, 1.5707963]),
    "arcsin": (np.arcsin, mp.asin, INSIDE_ONE),
    "arccos": (np.arccos, mp.acos, INSIDE_ONE),
    "arctan": (np.arctan, mp.atan, [*ANYWHERE, 1e9, -1e100]),
    "sinh": (np.sinh, mp.sinh, [*ANYWHERE, 700]),
    "cosh": (np.cosh, mp.cosh, [*ANYWHERE, -700]),
    "tanh": (np.tanh, mp.tanh, FAR),
    "arcsinh": (np.arcsinh, mp.asinh, FAR),
    "arccosh": (np.arccosh, mp.acosh, [1 + 2**-20, 2, 1e25, 1e200]),
    "arctanh": (np.arctanh, mp.atanh, INSIDE_ONE),
    "erf": (special.erf, mp.erf, [*NEAR_ZERO, 5, -25]),
    "erfc": (special.erfc, mp.erfc, [*NEAR_ZERO, -5, 25]),
    "ndtr": (special.ndtr, mp.ncdf, [*NEAR_ZERO, 9, -30]),
    "expit": (special.expit, expit, [0, 0.5, 1, -1, 1.5, 20, -20, 50, 600, -600, 1e25, -1e25]),
    "log_expit": (special.log_expit, lambda x: mp.log(expit(x)), [*ANYWHERE, 600, -600]),
    "logit": (special.logit, lambda x: mp.log(x / (1 - x)), [1e-100, 0.25, 0.5, 1 - 2**-20]),
    "squared abs": (lambda x: np.abs(x) ** 2, lambda x: x * x, ANYWHERE),
    "ldexp": (lambda x: np.ldexp(x, np.full(x.shape, 3)) * x, lambda x: 8 * x * x, ANYWHERE),
    "modf": (lambda x: np.modf(x)[0], lambda x: x, NEAR_ZERO),
}
TIES = [(0, 0), (1, 1), (-1e9, -1e9), (1e17, 1e17), (0, 50), (3, -600), (-1e30, 2)]
PLANE = [(1, 0), (0, 2), (-1, 3), (1e-25, 1e-25), (3e25, 4e25), (1e-200, 2e-200), (1e200, -2e200)]
OF_TWO = {
    "multiply": (np.multiply, lambda x, y: x * y, [(0, 0), (0, 2), (1e-200, 1e200)]),
    "divide": (np.divide, lambda x, y: x / y, [(0, 2), (1e-100, 1e-100), (1e100, 3e100)]),
    "power": (np.power, mp.power, [(2, 0), (2, 1), (1, 2), (1e-9, 0), (1e9, -2), (0.5, 0.5)]),
    "hypot": (np.hypot, mp.hypot, PLANE),
    "squared hypot": (
        lambda x, y: np.hypot(x, y) ** 2,
        lambda x, y: x * x + y * y,
        [(0, 0), (0, 1)],
    ),
    "arctan2": (np.arctan2, mp.atan2, PLANE),
    "logaddexp": (np.logaddexp, lambda x, y: mp.log(mp.exp(x) + mp.exp(y)), TIES),
    "logaddexp2": (np.logaddexp2, lambda x, y: mp.log(2**x + 2**y, 2), TIES),
    "remainder": (np.remainder, lambda x, y: x - mp.floor(x / y) * y, [(7, 2), (-7, 2), (7, -2)]),
    "fmod": (np.fmod, lambda x, y: x - int(x / y) * y, [(0, 2), (7, 2), (-7, 2)]),
    "copysign": (np.copysign, lambda x, y: abs(x) * mp.sign(y), [(2, -1), (-2, -1), (-2, 1)]),
}


def of_two(function):
    return lambda x, _: function(x)


RULES = OF_TWO | {
    name: (of_two(function), of_two(reference), [(x, 1) for x in points])
    for name, (function, reference, points) in OF_ONE.items()
}
FUNCTIONS = tuple(function for function, _, _ in RULES.values())
ROWS = np.arange(len(RULES))[:, None]


def elementwise(operands):
    """Each function also gets the others' points, whose NaNs `where` has to keep out."""
    result = operands[0]
    for row, function in enumerate(FUNCTIONS):
        result = np.where(row == ROWS, function(operands[0], operands[1]), result)
    return result


def points_in(dtype):
    """With the axes (operand, function, point). A row repeats the points that suit the dtype."""
    limit = 1e300 if dtype == np.float64 else 1e31

    def suits(number):
        size = abs(number)
        return size in (0, 1) or (1 / limit < size < limit and dtype(size) != 1)

    rows = [[point for point in points if all(map(suits, point))] for *_, points in RULES.values()]
    padded = [[row[i % len(row)] for i in range(POINTS_IN_A_ROW)] for row in rows]
    return np.array(padded, dtype).transpose(2, 0, 1).copy()


def forwards(function):
    """The derivative of an elementwise function by the operand that `chosen` marks."""

    def derivative(operands, chosen, *rest):
        return sf.jacobian(lambda t: function(operands + t * chosen, *rest))(operands.dtype.type(0))

    return derivative


def backwards(function):
    gradient = sf.grad(lambda *arguments: function(*arguments).sum())

    def derivative(operands, chosen, *rest):
        return np.where(chosen, gradient(operands, *rest), 0).sum(axis=0)

    return derivative


@functools.cache
def exact(name, point, order):
    """All the derivatives of that order, by central differences with hundreds of digits."""
    with mp.workdps(350):
        step = min(1, *(mp.mpf(abs(number) or 1) for number in point)) / 10**30
        return [
            float(mp.diff(RULES[name][1], point, (order - by_second, by_second), h=step))
            for by_second in range(order + 1)
        ]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("modes", ["f", "b", "fb", "bb"])
@pytest.mark.long
def test_elementwise_rules(modes, dtype):
    derivative = elementwise
    for mode in reversed(modes):
        derivative = {"f": forwards, "b": backwards}[mode](derivative)
    points, info, wrong = points_in(dtype), np.finfo(dtype), []
    for operands in itertools.product((0, 1), repeat=len(modes)):
        chosen = [np.arange(2).reshape(2, 1, 1) == operand for operand in operands]
        for (row, column), got in np.ndenumerate(derivative(points, *chosen)):
            name, point = list(RULES)[row], tuple(points[:, row, column].tolist())
            slopes = exact(name, point, len(modes))
            want = slopes[sum(operands)]
            # A second derivative may be a small difference of terms as large as the others.
            scale = abs(want) if len(modes) == 1 else max(map(abs, slopes))
            tolerance = 200 * float(info.eps) * scale + float(info.tiny)
            if scale < float(info.max) and not abs(float(got) - want) <= tolerance:
                wrong.append(f"{name} at {point} by {operands}: {got}, not {want}")
    assert not wrong, "\n".join(sorted(set(wrong)))


GRID = np.arange(5)
DATA = np.array([[1.0, 2, 0, 1], [np.nan, 1, np.inf, 0], [0, 3, 1, 1]])
IS_WHOLE = np.isfinite(DATA).all(axis=1)


def safely_normalised(x):
    length = np.linalg.norm(x - x)
    return np.where(length > 0, x / length, x * x).sum()


def pairwise_distances(x):
    places = x + 3 * GRID[:4]
    return np.sqrt((places[:, None] - places) ** 2).sum()


# Functions of four numbers that are smooth at all of `SPECIAL`, although their steps are not.
SPECIAL = [[0, 0, 0, 0], [1, 1, 1, 1], [1, 1, 0, -1], [0, 2, 0, 1], [0, 1, 2, 3], [1, 0, 1, 1]]
COMPOSITES = {
    "exponentials": (
        lambda x: special.logsumexp(x),
        lambda x: special.logsumexp(x.reshape(2, 2), axis=0) @ x[:2],
        lambda x: special.logsumexp(np.where(GRID[:4] == 2, -np.inf, x)),
        lambda x: special.softmax(x)[1] + special.log_softmax(x)[0],
        lambda x: np.logaddexp(x, 0).sum() + np.logaddexp(x[0], x[1]),
    ),
    "products": (
        lambda x: np.prod(x),
        lambda x: np.prod(x.reshape(2, 2), axis=0) @ x[2:],
        lambda x: np.nanprod(np.where(GRID[:4] == 1, np.nan, x)),
        lambda x: math.prod([x[0], x[1], x[2]]),
        lambda x: np.linalg.det(x.reshape(2, 2)),
    ),
    "squares": (
        lambda x: np.linalg.norm(x) ** 2 + np.linalg.norm(x) ** 4,
        lambda x: np.exp(-np.square(np.linalg.norm(x.reshape(2, 2), axis=1) / 3)).sum(),
        lambda x: np.var(x) + np.std(x) ** 2 + np.nanstd(x, ddof=1) ** 2,
        lambda x: abs(float(x[0])) ** 2 + math.hypot(x[1], x[2]) ** 2 + (2 * abs(x[3])) ** 2,
        lambda x: (np.abs(x) ** (GRID[:4] * 0 + 2)).sum(),
        lambda x: (x[0] - 3) * (length := np.sqrt(x @ x)) * length,
    ),
    "powers": (
        lambda x: (x[:, None] ** GRID).sum(),
        lambda x: float(x[0]) ** 0 + float(x[1]) ** 1 + x[2] ** GRID[2] + math.pow(x[3], 2),
        lambda x: (2**x).sum() + (GRID[1:] ** x).sum() + (GRID[:4] ** (x + 3)).sum(),
        lambda x: (x[0] + 2) ** x[1],
        lambda x: math.modf(x[0] / 4)[0] * math.ldexp(x[1], 2) + np.ldexp(x, GRID[:4] - 2) @ x,
    ),
    "choices": (
        lambda x: np.maximum(x, x) @ np.fmin(x, np.nan) + max(x[0], x[0]) * x[1],
        lambda x: np.clip(x, -2, 4) @ x + np.clip(x, 5, 6) @ x,
        lambda x: np.max(x[0] + 0 * GRID) ** 2 + np.ptp(x + 9 * GRID[:4]) ** 2,
        safely_normalised,
        pairwise_distances,
    ),
    "left out": (
        lambda x: np.nansum(np.where(IS_WHOLE, (DATA @ x) ** 2, 0)),
        lambda x: (np.outer(x, x) @ DATA.T)[:, ::2].sum(),
        lambda x: np.prod(DATA * x, axis=1)[0] + np.max(DATA + x * 0.1, axis=1)[2] ** 2,
        lambda x: np.where(x > 5, (x - 1) * np.sqrt(x - 1), x).sum() ** 2,
        lambda x: np.where(x[0] > 5, x[0] * np.log(x[0]), x[1] ** 2).sum(),
    ),
}
# These have loops, so their second derivatives are taken forwards.
WITH_LOOPS = (
    lambda x: np.cumprod(x) @ GRID[1:],
    lambda x: np.interp(x, GRID * 2 - 3, 3 * GRID - 3) @ x,
    lambda x: np.interp(x[0], GRID - 2, -GRID) ** 2,
    lambda x: np.interp(2.0, GRID + x[0], GRID * x[1]),
)


def together(functions):
    """Their sum by weights, so that one compilation serves to test each in turn."""

    def total(x, weights):
        result = 0.0
        for index, function in enumerate(functions):
            result += weights[index] * function(x)
        return result

    return total


def assert_derivatives(functions, firsts, seconds):
    for (index, function), point in itertools.product(enumerate(functions), SPECIAL):
        x, weights = np.array(point, float), np.eye(len(functions))[index]
        slopes = functools.partial(lambda f, x: central(f, (x,), 0, 1e-4), function)
        for want, derivatives in (slopes(x), firsts), (central(slopes, (x,), 0, 1e-4), seconds):
            for mode, derivative in enumerate(derivatives):
                np.testing.assert_allclose(
                    derivative(x, weights),
                    want,
                    rtol=1e-5,
                    atol=1e-5 * (1 + np.abs(want).max()),
                    equal_nan=False,
                    err_msg=f"function {index} at {point} in mode {mode}",
                )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("family", COMPOSITES)
@pytest.mark.long
def test_smooth_composites(family):
    total = together(COMPOSITES[family])
    gradient = sf.grad(total)
    row = sf.grad(lambda x, weights, index: gradient(x, weights)[index])

    def backwards_twice(x, weights):
        return [row(x, weights, index) for index in range(len(x))]

    firsts = gradient, sf.jacobian(total)
    assert_derivatives(COMPOSITES[family], firsts, (sf.jacobian(gradient), backwards_twice))


def test_smooth_composites_with_loops():
    total = together(WITH_LOOPS)
    slopes = sf.jacobian(total)
    assert_derivatives(WITH_LOOPS, (sf.grad(total), slopes), (sf.jacobian(slopes),))


def test_determinants_of_a_batch_that_is_singular_or_nearly():
    def total(matrices):
        return np.linalg.det(matrices) @ GRID[1:4]

    gradient, hessian = sf.grad(total), sf.jacobian(sf.grad(total))
    regular = np.random.default_rng(0).uniform(-1, 1, (3, 3, 3))
    special = np.array([np.arange(1, 10).reshape(3, 3) / 10, np.ones((3, 3)), regular[0]])
    for matrices in regular, special:
        assert_near(gradient(matrices), central(total, (matrices,), 0))
        assert_near(hessian(matrices), central(gradient, (matrices,), 0, 1e-3))


def test_derivatives_that_are_in_range_where_the_function_is_not():
    tiny = np.array([1e-200, 2e-200])
    np.testing.assert_allclose(sf.grad(np.prod)(tiny), tiny[::-1])
    np.testing.assert_allclose(sf.grad(np.linalg.det)(np.diag(tiny)), np.diag(tiny[::-1]))


def test_the_choices_at_kinks():
    def kinks(x):
        masked = np.logaddexp(x[0] - np.inf, x[1] - np.inf)
        return np.array([masked, np.linalg.norm(x), np.std(x), abs(x[0]), x.max(), x[0] ** 0.5])

    want = [[0.5, 0.5], [0, 0], [0, 0], [0, 0], [0.5, 0.5], [np.inf, 0]]
    row = sf.grad(lambda x, index: kinks(x)[index])
    assert [list(row(np.zeros(2), index)) for index in range(len(want))] == want
    assert sf.jacobian(kinks)(np.zeros(2)).tolist() == want


def test_interpolation_keeps_its_bits_on_grid_points():
    def at_points(xp, fp):
        return np.interp(xp, xp, fp)

    compiled = sf.to_static(at_points)
    for fp in [-0.0, 1, -0.0, 0, -0.0], [np.inf, -0.0, np.nan, 1e308, -1e308]:
        np.testing.assert_equal(list(compiled(GRID / 7, np.array(fp))), fp)
    assert sf.stats(compiled).compiled_calls == 2
