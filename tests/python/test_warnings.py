"""Arithmetic errors warn or raise as `np.errstate` says."""

import warnings

import numpy as np
import pytest

import stillframe as sf
from oracle import assert_same, check, check_hands_back, noise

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
    check(lambda a: np.log(a) / a, noise(3), ulps=8)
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
