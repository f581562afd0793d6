"""Python's own numbers, control flow and calls."""

import math

import numpy as np
import pytest

import stillframe as sf
from support.oracle import (
    assert_same_behaviour,
    check,
    check_breaks,
    check_hands_back,
    compare,
    noise,
    observe,
)

INTS = [0, 1, -1, 2, 7, -7, 63, 64, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 1.0, -1.5, 0.3, 7.0, 1e308, -1e-308, math.inf, -math.inf, math.nan]
NUMBERS = [False, True, *INTS, *FLOATS]


def agree_on_all(function, argument_lists):
    """Every call behaves the same, and those with modest numbers stay in compiled code."""
    decorated = sf.to_static(function)
    for arguments in argument_lists:
        before = sf.stats(decorated).hand_backs
        want = observe(function, arguments)
        assert_same_behaviour(want, observe(decorated, arguments))
        numbers = [*arguments, want.result]
        is_quiet = not want.error and not want.warnings
        if is_quiet and all(isinstance(x, int | float) and abs(x) < 2**53 for x in numbers):
            assert sf.stats(decorated).hand_backs == before, arguments
    assert sf.stats(decorated).compiled_calls > 0


@pytest.mark.parametrize(
    "symbol", ["+", "-", "*", "/", "//", "%", "&", "|", "^", ">>", "<", "<=", "==", "!=", ">", ">="]
)
@pytest.mark.sampled(11)
def test_binary_operators(symbol):
    agree_on_all(eval(f"lambda a, b: a {symbol} b"), [(a, b) for a in NUMBERS for b in NUMBERS])


@pytest.mark.parametrize("symbol", ["**", "<<"])
def test_operators_that_grow(symbol):
    counts = [x for x in NUMBERS if isinstance(x, float) or abs(x) < 100]
    agree_on_all(eval(f"lambda a, b: a {symbol} b"), [(a, b) for a in NUMBERS for b in counts])


@pytest.mark.parametrize(
    "text",
    ["-a", "~a", "not a", "abs(a)", "int(a)", "float(a)", "bool(a)", "round(a)", "a**2", "a**3",
     "a**0.5", "a**-1", "divmod(a, 3)", "min(a, 1)", "max(0.5, a)", "max((a, 2, 0.5))"],
)  # fmt: skip
def test_unary_operators_and_builtins(text):
    agree_on_all(eval(f"lambda a: {text}"), [(a,) for a in NUMBERS])


@pytest.mark.parametrize(
    "name",
    [
        "sqrt",
        "exp",
        "expm1",
        "log",
        "log2",
        "log10",
        "log1p",
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "tanh",
        "asinh",
        "acosh",
        "atanh",
        "erf",
        "erfc",
        "fabs",
        "floor",
        "ceil",
        "trunc",
        "isnan",
        "isinf",
        "isfinite",
        "radians",
        "degrees",
    ],
)
def test_math_of_one_number(name):
    agree_on_all(eval(f"lambda a: math.{name}(a)"), [(a,) for a in NUMBERS])


@pytest.mark.parametrize("name", ["pow", "atan2", "hypot", "fmod", "copysign", "log"])
def test_math_of_two_numbers(name):
    pairs = [(a, b) for a in [*FLOATS, 3] for b in [*FLOATS, 2]]
    agree_on_all(eval(f"lambda a, b: math.{name}(a, b)"), pairs)


def test_int_grows_past_64_bits():
    def factorial(n):
        product = 1
        for i in range(2, n + 1):
            product *= i
        return product

    check(factorial, 20)
    check_hands_back(factorial, 30)


@pytest.mark.parametrize(
    "bounds", [(5,), (0,), (2, 9), (9, 2), (9, -3, -4), (1, 10, 3), (0, 5, -1)]
)
def test_ranges(bounds):
    def total(*bounds):
        result, last = 0, None
        for last in range(*bounds):
            result = result * 3 + last
        return result, last, len(range(*bounds))

    check(total, *bounds)


def test_while_break_continue_else_and_return():
    def search(a, limit):
        i = 0
        while i < len(a):
            i += 1
            if a[i - 1] % 2:
                continue
            for j in range(i):
                if a[j] > limit:
                    return "found", j
                if a[j] == 13:
                    break
            else:
                limit -= 1
        else:
            return "exhausted", limit

    for limit in 5, 95, 1000:
        check(search, noise(30, np.int64), limit)


def test_short_circuits_and_chains():
    def f(a, b):
        return a and b, a or b, 0 < a < b, (a if a > b else b)

    for a, b in (0, 2.5), (1, 2.5), (3, 2.5):
        check(f, a, b)


@pytest.mark.parametrize("length", [0, 1, 6])
def test_accumulator_changes_type(length):
    def total(a):
        s = 0
        for x in a:
            if x > 1:
                s += x
        return s

    check(total, noise(length, np.float32))


def test_types_alternate_in_a_loop():
    def f(n):
        a, b = 1, 0.5
        for _ in range(n):
            a, b = b, a + 1
        return a, b

    for n in range(5):
        check(f, n)


def test_many_variables_change_type_independently():
    def f(a):
        p = q = r = s = t = 0
        for x in a:
            if x > 1.9:
                p = x
            if x < 0.6:
                q = x
            if 1 < x < 1.1:
                r = x
            if 1.3 < x < 1.4:
                s = x
            if 1.6 < x < 1.7:
                t = x
        return p, q, r, s, t

    for seed in range(4):
        check(f, noise(40, seed=seed))


@pytest.mark.parametrize(
    "values",
    [[1.0, np.nan, 3.0], [np.nan, 1.0], [0.0, -0.0], [2], np.uint8([200, 100, 7])],
    ids=str,
)
def test_builtins_of_a_vector(values):
    check(lambda a: (min(a), max(a), sum(a), sum(a[:0]), sum(a * 2, 0.5)), np.array(values))
    check_hands_back(lambda a: max(a[:0]), np.array(values))


def test_nested_accumulators_do_not_multiply_the_code():
    def f(a):
        total = best = 0
        first = None
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                s = 0
                for k in range(a.shape[2]):
                    for x in a[i, j, k]:
                        s += x - 1
                total += max(s, 0)
                if s > best:
                    best = s
                    first = i if first is None else first
        return total, best, first

    for shape in (2, 3, 2, 4), (2, 2, 0, 2), (0, 2, 2, 2):
        check(f, noise(shape))
    assert sf.preview(f, noise((2, 2, 2, 2))).graph.count(" loop ^") < 40


def test_many_tagged_values_in_one_call():
    def f(a):
        p = q = r = s = t = u = 0
        for x in a:
            p, q, r, s, t, u = x, p, q, r, s, t
        return helper(p, q, r, s, t, shift=u), max(p, q, r, s, t, u)

    for length in 0, 3, 9:
        check(f, noise(length))


@pytest.mark.parametrize(
    "text",
    [
        "isqrt(a)",
        "factorial(a % 30 - 1)",
        "gcd(a, b)",
        "lcm(a, b)",
        "comb(a, b % 9 - 1)",
        "prod((a, b))",
        "modf(a)[0]",
        "modf(a)[1]",
        "ldexp(a, b)",
        "isclose(a, b, abs_tol=1)",
        "isclose(a, b)",
    ],
)
def test_more_math(text):
    numbers = [*INTS, *FLOATS, 3037000499**2 - 1, 1 + 1e-10]
    agree_on_all(eval(f"lambda a, b: math.{text}"), [(a, b) for a in numbers for b in numbers])


def test_special_floats_from_strings():
    check(lambda x: (min(x, float("inf")), float("-Infinity"), float("nan") + x, math.lgamma(x)), 1)
    check_hands_back(lambda x: x + float("many"), 1)


def test_users_module_may_have_a_standard_name():
    namespace = {"__name__": "wave"}
    exec("def twice(x): return 2 * x\ndef f(x): return twice(x)", namespace)
    check(namespace["f"], 1)


def test_loop_over_rows_writes_through():
    def f(a):
        for row in a:
            row *= row[0]

    check(f, noise((4, 3)))


def test_tuples():
    def f(pair, a, k):
        x, y = pair
        rows, columns = a.shape
        both = (x, y) + (rows,) * 2
        total = 0
        for item in both[::-1]:
            total = total * 2 + item
        return both, both[k], total, a.shape == (rows, columns), rows in (1, 2), len(both)

    for k in 0, 1, -1:
        check(f, (1, 2.5), noise((2, 3)), k)
    check_hands_back(f, (1, 2.5), noise((2, 3)), 4)
    check_hands_back(f, (1, 2, 3), noise((2, 3)), 0)


def test_none_strings_and_flags():
    def f(x, weights=None, mode="sum", twice=False):
        if weights is not None:
            x = x * weights
        return (x + 1 if mode == "sum" else x - 1) * (2 if twice else 1)

    for options in (None, "sum", False), (noise(3), "other", True), (2, "sum", True):
        check(f, noise(3), *options)


def helper(x, scale=2, *rest, shift=0.5, **options):
    if scale == 0:
        return 0
    return x * scale + shift + len(rest) + len(options)


def test_inlined_calls():
    def f(x, n):
        return helper(x), helper(x, n, 1, 2, shift=n, extra=1), helper(*(x, 3), **{"shift": 1})

    check(f, noise(4), 0)
    check(f, noise(4), 3)


def test_inner_functions_and_nonlocal():
    def f(a, k):
        count = 0

        def visit(x, weight=k):
            nonlocal count
            count += 1
            return x * weight

        total = 0.0
        for x in a:
            total += visit(x) + (lambda: count)()
        return total, count

    check(f, noise(5), 3)


def test_returned_closure_is_real():
    def make(k):
        k += 1
        return lambda x, y=2: x * k + y

    decorated = sf.to_static(make)
    assert decorated(2)(10) == 32
    assert sf.stats(decorated).compiled_calls == 1


def test_decorated_callee_and_function_arguments_are_inlined():
    inner = sf.try_ast(lambda x: x * 2)
    check(lambda x, function, ufunc: ufunc(function(inner(x))), noise(3), helper, np.negative)
    assert sf.stats(inner).calls == 1  # By the undecorated caller alone.


def test_function_from_exec_needs_no_source():
    namespace = {"np": np}
    exec("def f(x):\n" + "    x = x * 1.5 - np.abs(x)\n" * 300 + "    return x", namespace)
    check(namespace["f"], noise(10))


def test_unknown_builtin_is_a_break():
    check_breaks(lambda x: hash(x) + 1, 2)


@pytest.mark.parametrize("size", [9, 4])
@pytest.mark.sampled(1)
def test_long_function_in_pieces(size):
    lines = [f"if x > {k % 5}: x -= a[{k // 20}] * {k}; a[{k % 3}] += x / 999" for k in range(150)]
    namespace = {}
    body = "\n        x = abs(x) + 1\n        ".join(lines)
    exec(f"def f(a, x):\n    for _ in range(3):\n        {body}\n    return x", namespace)
    (check if size == 9 else check_hands_back)(namespace["f"], np.linspace(0, 0.01, size), 2.0)


def test_loop_longer_than_a_region_is_cut_at_fixed_places():
    lines = ["x = x + 1" if k % 50 == 0 else "y = x, x, x, x; y = y, y, y" for k in range(2800)]
    namespace = {}
    body = "\n        ".join(lines)
    exec(f"def f(x):\n    for _ in range(30):\n        {body}\n    return x", namespace)
    stats = compare(namespace["f"], 0.5)
    assert stats.compiled_calls == 1
    assert 2 <= stats.compilations <= 5
