"""Exceptions that are raised often are caught in compiled code."""

import sys
import traceback
import tracemalloc

import numpy as np
import pytest

import stillframe as sf
from support.modes import retiring_off, tally
from support.oracle import check_generic_forms, check_once_warm

STEPS = 1200
TABLE = {0: 1.5, 2: 2.5}


class RefusedError(Exception):
    pass


class Guard:
    def __init__(self, log):
        self.log = log

    def __enter__(self):
        return 1

    def __exit__(self, kind, error, place):
        self.log.append(kind)
        return kind is RefusedError


def refuse_odd(i):
    if i % 2:
        raise RefusedError(i)
    return i


def missing_key(n):
    log = []
    for i in range(n):
        try:
            log.append(TABLE[i % 4])
        except KeyError as error:
            log.append(error.args)
    return log


def failed_check(n):
    log = []
    for i in range(n):
        try:
            log.append(6 // (i % 3) + np.arange(4)[i % 6])
        except (IndexError, ZeroDivisionError) as error:
            log.append(str(error))
    return log


def from_a_callee(n):
    log = []
    for i in range(n):
        try:
            log.append(refuse_odd(i))
        except KeyError:
            log.append("wrong handler")
        except RefusedError as error:
            log.append(
                [(entry.name, entry.lineno) for entry in traceback.extract_tb(error.__traceback__)]
            )
        else:
            log.append("else")
        finally:
            log.append("finally")
    return log


def swallowed(n):
    log = []
    for i in range(n):
        with Guard(log) as given:
            log.append(given + refuse_odd(i))
    return log


def raised_again(n):
    log = []
    for i in range(n):
        try:
            try:
                refuse_odd(i)
            except RefusedError:
                log.append(sys.exc_info()[0])
                raise
        except RefusedError as error:
            log.append(error.args)
        log.append(sys.exc_info()[0])
    return log


def chained(n):
    log = []
    for i in range(n):
        try:
            try:
                refuse_odd(i)
            except RefusedError:
                log.append(TABLE[i])
        except KeyError as error:
            log.append(type(error.__context__))
    return log


def left_early(n):
    log = []
    for i in range(n):
        for j in range(3):
            try:
                refuse_odd(i + j)
            except RefusedError:
                if j == 0:
                    continue
                break
            finally:
                log.append(j)
    return log


@pytest.mark.parametrize(
    "function",
    [missing_key, failed_check, from_a_callee, swallowed, raised_again, chained, left_early],
)
def test_is_caught_in_the_region(function):
    assert check_once_warm(function, STEPS).generic_forms >= STEPS // 3


def test_frame_in_a_traceback_is_the_one_that_goes_on():
    def catch(i):
        state = "before"
        try:
            refuse_odd(2 * i + 1)
        except RefusedError as error:
            caught = error
        state = "after"
        return caught, state

    def f(n):
        seen = set()
        for i in range(n):
            frame = catch(i)[0].__traceback__.tb_frame
            seen.add((frame.f_lineno, frame.f_locals["state"]))
        return seen

    assert check_once_warm(f, STEPS).generic_forms > 0


def test_attribute_error_of_a_getter_says_what_was_loaded():
    class Shape:
        reads = 0

        @property
        def colour(self):
            self.reads += 1
            raise AttributeError

    def f(shape, n):
        seen = set()
        for _ in range(n):
            try:
                shape.colour  # noqa: B018
            except AttributeError as error:
                seen.add((error.name, error.obj is shape))
        return seen

    # From 3.12 on, CPython itself stops setting the two once it has specialised the load.
    want, decorated = f(Shape(), 1), sf.try_ast(f)
    for _ in range(3):
        with retiring_off(), tally() as counted:
            assert decorated(Shape(), STEPS) == want == {("colour", True)}
    assert counted.work > 0


def test_exception_that_no_handler_takes_leaves_nothing_behind():
    def f(a):
        for i in range(12):
            try:
                a[0] += refuse_odd(i) + TABLE[i // 10]
            except RefusedError:
                a[1] += 1

    check_generic_forms(f, np.zeros(2), at_least=4)
    assert sys.exc_info()[0] is None


def test_ints_that_often_outgrow_64_bits_stay_in_the_region():
    def f(n):
        state = 1
        for _ in range(n):
            state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        return state

    counted = check_once_warm(f, STEPS)
    assert counted.host_operations >= STEPS
    assert counted.generic_forms == 0


def test_large_ints_that_have_died_are_released():
    def f(n):
        product = 1
        for i in range(1, n):
            product *= i
        return product % 1009

    decorated = sf.try_ast(f)
    with retiring_off(), tally() as counted:
        decorated(2000)
        tracemalloc.start()
        try:
            assert decorated(10_000) == f(10_000)
            assert tracemalloc.get_traced_memory()[1] < 16 << 20  # All of them take 70 MB.
        finally:
            tracemalloc.stop()
    assert counted.host_operations > 9000
