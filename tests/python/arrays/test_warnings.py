"""Arithmetic errors warn or raise as `np.errstate` says."""

import copy
import operator
import sys
import warnings

import numpy as np
import pytest

import stillframe as sf
from support.modes import tally
from support.oracle import assert_same, check, check_hands_back, compare, noise, observe
from support.processes import run_python

WITH_ZERO = np.array([1.0, 0.0, 2.0])


def test_warning_has_its_text_and_line():
    def f(a):
        b = a.copy()
        return 1 / b

    decorated = sf.to_static(f)
    with pytest.warns(RuntimeWarning, match="^divide by zero encountered in divide$") as caught:
        decorated(WITH_ZERO)
    assert [(w.filename, w.lineno) for w in caught] == [(__file__, f.__code__.co_firstlineno + 2)]
    assert sf.stats(decorated).compiled_calls == 1


def test_both_arms_of_where_count():
    check(lambda a: np.where(a > 0, 1 / a, 0), np.tile(WITH_ZERO, 20))


def test_padding_nan_and_python_floats_do_not_warn():
    check(lambda a: np.log(a) / a, noise(3))
    check(lambda a: (a < 1, np.maximum(a, 0), np.sin(a) + 1, a.max()), np.full(20, np.nan))
    check(lambda a, x: a * (x * x), noise(3), 1e200)


@pytest.mark.parametrize("values", [[1e308, 10, 1], [0, np.inf, 1], [1, 1, -1], [np.nan, 1, 1]])
def test_error_early_in_a_scalar_chain(values):
    check(lambda a: 1 / (np.sqrt((a[0] * a[1] + a[2]) / (a[2] + 1)) - 3), np.array(values, float))


def test_error_on_another_thread_is_reported():
    a = noise(1_000_000)
    a[-1] = 0
    check(lambda a: 1 / a, a)


def test_ignored_errors_stay_compiled():
    with np.errstate(all="ignore"):
        check(lambda a: (1 / a, a[0] / a[1]), WITH_ZERO)


def in_place(a, b):
    b += 1
    a /= b - 1


def assigned(a, b):
    b += 1
    a[:] = a / (b - 1)


def scalar(a, b):
    for i in range(3):
        a[i] = a[i] / b[i]


@pytest.mark.parametrize("function", [in_place, assigned, scalar])
def test_raising_leaves_what_numpy_would(function):
    with np.errstate(divide="raise"):
        check(function, noise(3), noise(3))
        check_hands_back(function, noise(3), WITH_ZERO)


def test_unused_result_still_raises():
    with np.errstate(divide="raise"):
        check_hands_back(lambda a: np.zeros_like(1 / a), WITH_ZERO)


def test_filter_that_raises():
    outcomes = []
    for function in assigned, sf.to_static(assigned):
        arguments = noise(3), WITH_ZERO.copy()
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            with pytest.raises(RuntimeWarning, match="divide by zero"):
                function(*arguments)
        outcomes.append(arguments)
    assert_same(*outcomes)
    assert sf.stats(function).hand_backs == 1


def test_underflow_on_request():
    with np.errstate(under="warn"):
        check_hands_back(lambda a: a * a, np.array([1e-300, 1]))


def test_warning_is_not_repeated_after_a_hand_back():
    @sf.try_ast
    def f(a, i):
        return (1 / a)[i]

    with pytest.warns(RuntimeWarning) as caught, pytest.raises(IndexError):
        f(WITH_ZERO, 5)
    assert len(caught) == 1
    assert sf.stats(f).compilations == 1


def messages(function, arguments, prepare=lambda: None):
    """Each warning's text and line in order, and the exception if there is one."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        prepare()
        try:
            result = function(*copy.deepcopy(arguments))
        except (IndexError, RuntimeWarning, FloatingPointError) as error:
            result = repr(error)
    return [(str(warning.message), warning.lineno) for warning in caught], result


def check_messages(function, *arguments, calls=2):
    """The second call starts with the checked form of a kernel that has warned."""
    decorated = sf.to_static(function)
    want, wanted_result = messages(function, arguments)
    assert want
    for _ in range(calls):
        got, result = messages(decorated, arguments)
        assert got == want
        assert_same(wanted_result, result)
    assert sf.stats(decorated).compiled_calls == calls


def troubled(shape):
    a = noise(shape)
    a.flat[[a.size // 3, a.size // 2, -2]] = 1e308, 0, -1
    return a


def several_errors(a):
    large = a * 10
    root = np.sqrt(a)
    inverse = 1 / a
    return inverse + root + (large - large)


def several_errors_in_place(a):
    large = a * 10
    root = np.sqrt(a)
    a[...] = 1 / a + root - large * 0
    return a


def several_errors_in_a_temporary(a):
    b = a.copy()
    b[0] = 1
    return np.sqrt(b) + b * 10 + 1 / b


def several_errors_in_rows(a):
    inner = a[:, :, 1:]
    inner += np.sqrt(inner) + inner * 10 - 1 / inner
    return a


def several_errors_under_a_mask(a):
    a[a != 1] = np.sqrt(a[a != 1]) + a[a != 1] * 10
    return a


def several_errors_in_a_reduction(a):
    columns = np.maximum(a * 10, 1 / a).max(axis=0)
    return columns, np.minimum(a + a, a * a).min()


def several_errors_in_a_batch(a):
    b = a.copy()
    b[1:] = a[1:] * 10 - 1 / a[:-1]
    a += b * 0
    return a


@pytest.mark.parametrize("shape", [(3, 5, 19), (40, 50, 70)])
@pytest.mark.parametrize(
    "function",
    [
        several_errors,
        several_errors_in_place,
        several_errors_in_a_temporary,
        several_errors_in_rows,
        several_errors_under_a_mask,
        several_errors_in_a_reduction,
        several_errors_in_a_batch,
    ],
)
def test_each_fused_operation_warns_for_itself(function, shape):
    check_messages(function, troubled(shape))


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("factors", [[1e200, 1e100, 1.0], [1e200, 1.0, 1.0], [1e100, 1e100, 1e200]])
def test_product_and_its_fused_factors_warn_for_themselves(factors, axis):
    check_messages(lambda a: np.prod(a * a, axis=axis), np.tile(factors, (9, 1)))


@pytest.mark.usefixtures("cpu")
def test_fused_functions_integers_and_casts():
    def f(x, n):
        x[:] = 1 / (1 + np.exp(-3 * x))
        n[:] = n // n + n % (n - 1) + (1 / x).astype(int)
        return x, n

    check_messages(f, np.linspace(-1000, 1000, 4).repeat(9), np.arange(36))


def test_sum_is_told_from_its_terms():
    def f(a):
        return np.add.reduce(a * 1.5)

    for first in 1e308, 1.5e308:
        check_messages(f, np.array([first, 1e308 if first == 1e308 else 1, *range(200)]))


def test_product_of_infinity_and_zero_warns_from_numpys_own_line():
    check_messages(lambda a, b: np.tensordot(a, b, 1), np.full(2, np.inf), np.zeros(2))


def test_method_of_array_with_no_axes_warns_from_numpys_own_line():
    check_messages(lambda a: a.std(), np.array(np.inf))


def test_filter_by_message():
    def f(x):
        return 1 / (1 + np.exp(-3 * x))

    def prepare():
        warnings.filterwarnings("ignore", "overflow encountered in exp")

    decorated = sf.to_static(f)
    assert messages(decorated, (np.linspace(-999, 999, 50),), prepare)[0] == []
    assert sf.stats(decorated).compiled_calls == 1


def unused(a, flag):
    np.sqrt(a)
    return a + 1


def sliced_off(a, flag):
    return (1 / a)[:3] + 1


def one_slice_read_twice(a, flag):
    head = (a * 10)[:3]
    return (head + 1) * (head + 2)


def two_short_slices(a, flag):
    rows = np.multiply.outer(a, np.full(20, 10.0))
    return rows[0] + rows[1]


def used_in_another_branch(a, flag):
    large = a * 10
    if flag:
        return large + 1
    return a


def stencil(a, flag):
    large = a * 10
    return large[:3] + large[1:4]


@pytest.mark.parametrize(
    "function", [unused, sliced_off, one_slice_read_twice, two_short_slices, used_in_another_branch]
)
def test_elements_that_nothing_uses_warn(function):
    check_messages(function, troubled(50), False)


def test_elements_that_are_broadcast_against_nothing_warn():
    check_messages(lambda a, rows: rows - a * 10, troubled(50), np.zeros((0, 50)))


def test_the_order_of_complex_numbers_warns_as_the_reflected_comparison():
    a = np.array([1j, np.nan, complex(1, np.nan)])
    check_messages(lambda a, x: (x <= a, x > a, a[1] <= a[0].real), a, 0.5)


def test_overflow_in_the_squares_of_a_variance_is_reported_from_numpy():
    check(lambda a: a.std(), np.array([[1e30, -1e30], [1, 2]], np.float32))


@pytest.mark.parametrize("function", [unused, sliced_off, used_in_another_branch, stencil])
def test_elements_that_nothing_uses_raise(function):
    arguments = troubled(50), False
    outcomes = [
        messages(form, arguments, lambda: warnings.simplefilter("error"))
        for form in (function, sf.try_ast(function))
    ]
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][1].startswith("RuntimeWarning")


@pytest.mark.parametrize(
    "function", [lambda a: a**3, lambda a: np.ldexp(a, 10), lambda a: a @ a, lambda a: a**3 * a]
)
def test_overflow_in_numpys_loops_for_float16(function):
    check_messages(function, np.full((20, 20), 300, np.float16))


def test_library_call_warns_after_earlier_work():
    def f(a):
        b = 1 / a
        return b, np.vander(a * 1e200, 3)

    texts = [[text for text, _ in messages(form, (WITH_ZERO,))[0]] for form in (f, sf.to_static(f))]
    assert texts[0] == texts[1]
    assert len(texts[0]) > 1


def test_recorded_warnings_are_there_at_once():
    def f(a):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            before = len(caught)
            b = 1 / a
            return before, len(caught), b

        # The function that shows warnings has been seen before it was replaced.

    check(lambda a: a + 1, noise(3))
    assert compare(f, WITH_ZERO).hand_backs == 1


@pytest.mark.parametrize("shape", [(), (3,), (300, 300)])
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
def test_overflow_into_a_narrower_output_is_the_ufuncs(dtype, shape):
    def f(a, out):
        out -= a
        np.multiply(a, 2.0, out=out)
        np.add(1e300, 1.0, out=out)
        out[...] = a

    check_messages(f, np.full(shape, 1e300), np.ones(shape, dtype))


def test_norm_warns_as_a_dot_product():
    def f(a):
        return np.linalg.norm(a), np.log(a - a)

    check_messages(f, np.full(3, 1e200))
    check_messages(f, np.array([1e154 + 1e154j]))


def test_hook_runs_before_the_next_statement():
    seen = []

    def f(a):
        b = 1 / a
        return len(seen), b

    decorated = sf.try_ast(f)
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        assert decorated(noise(3))[0] == 0
        warnings.showwarning = lambda *details: seen.append(details)
        assert decorated(WITH_ZERO)[0] == 1
    assert sf.stats(decorated).compiled_calls == 1


def scalars_then_lookup(a, where):
    for i in range(len(a)):
        a[i] = 1 / a[i] + a[where[i]]


def rows_then_lookup(a, where):
    for i in range(len(a)):
        total = (1 / a[i : i + 1]).sum()
        a[i] = total + a[where[i]]


@pytest.mark.parametrize("function", [scalars_then_lookup, rows_then_lookup])
@pytest.mark.parametrize("zeros", [[3], [1], [1, 3]])
def test_warning_in_a_loop_is_given_once_before_an_exception(function, zeros):
    a = np.ones(5)
    a[zeros] = 0
    arguments = a, np.array([0, 0, 0, 9, 0])
    with tally() as counted:
        assert messages(sf.try_ast(function), arguments) == messages(function, arguments)
    assert counted.work > 0


@pytest.mark.skipif(sys.version_info < (3, 14), reason="the option is new in Python 3.14")
def test_context_aware_filters():
    program = """
import warnings, numpy as np, stillframe as sf

@sf.try_ast
def invert(a):
    try:
        return 1 / a
    except RuntimeWarning:
        return None

assert invert(np.ones(2)) is not None and sf.stats(invert).compiled_calls == 1
with warnings.catch_warnings(action="error"):
    assert invert(np.zeros(2)) is None
"""
    run_python("-X", "context_aware_warnings=1", "-c", program)


@pytest.mark.parametrize(
    ("target", "value"),
    [
        (np.full(3, 1e308), 1e308),
        (np.full(3, 1e308), np.full(2, 1e308)),
        (np.full((3, 2), 1e308), 1e308),
        (np.full(3, 1e308), np.full(2, 3e38, np.float32)),
    ],
)
def test_ufunc_at_warns_once_and_in_numpys_words(target, value):
    def f(a, places, v):
        np.multiply.at(a, places, v)
        np.remainder.at(a, places, 0.0)

    check_messages(f, target, np.array([0, 2]), value)


def test_methods_and_divmod_have_numpys_names():
    def f(a):
        pairs = divmod(a, 0.0), divmod(a[0], 0.0)
        return pairs, np.multiply.accumulate(a), np.multiply.reduceat(a, np.array([0, 2]))

    check(f, np.array([1e200, 1e200, 3.0]))


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a.sum(),
        lambda a: np.mean(a * 1.0, axis=0),
        lambda a: np.var(a - 1),
        lambda a: np.cumsum(a),
        lambda a: np.diff(a[::-1] * [1, -1, 1, -1]),
        lambda a: np.outer(a, a),
    ],
)
def test_numpys_python_code_warns_from_its_own_source(function):
    a = np.full(4, 1e308)
    assert any("numpy" in file for _, file, _ in observe(function, (a,)).places)
    check(function, a)


def test_a_library_call_warns_from_the_line_of_an_inlined_function():
    def helper(a):
        return np.nanmedian(a), np.add.reduceat(a.astype(np.longdouble) * np.inf, [0])

    def places(function):
        with warnings.catch_warnings(record=True, action="always") as caught:
            function(np.array([np.nan, np.nan]))
            function(np.array([0.0, 1.0]))
        return [(str(warning.message), warning.lineno) for warning in caught]

    decorated = sf.to_static(lambda a: helper(a * 2))
    assert places(decorated) == places(helper) != []
    assert sf.stats(decorated).compiled_calls == 2


@pytest.mark.parametrize(
    "multiply", [lambda a, out: np.matmul(a, a, out=out), lambda a, out: operator.imatmul(out, a)]
)
def test_work_that_is_left_to_numpy_half_way_warns_once(multiply):
    decorated = sf.try_ast(lambda a, out: multiply(a + 1, out))
    with pytest.warns(RuntimeWarning, match="overflow") as caught:
        decorated(np.full((9, 9), 1e200), np.full((9, 9), 1e200, order="F"))
    assert (len(caught), sf.stats(decorated).compiled_calls) == (1, 1)
