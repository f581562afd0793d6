"""Exceptions that are raised often are caught in compiled code."""

import sys
import traceback

import numpy as np
import pytest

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


def missing_key(i, log):
    try:
        log.append(TABLE[i % 4])
    except KeyError as error:
        log.append(error.args)


def failed_check(i, log):
    try:
        log.append(6 // (i % 3) + np.arange(4)[i % 6])
    except (IndexError, ZeroDivisionError) as error:
        log.append(str(error))


def from_a_callee(i, log):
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


def swallowed(i, log):
    with Guard(log) as given:
        log.append(given + refuse_odd(i))


def raised_again(i, log):
    try:
        try:
            refuse_odd(i)
        except RefusedError:
            log.append(sys.exc_info()[0])
            raise
    except RefusedError as error:
        log.append(error.args)
    log.append(sys.exc_info()[0])


def chained(i, log):
    try:
        try:
            refuse_odd(i)
        except RefusedError:
            log.append(TABLE[i])
    except KeyError as error:
        log.append(type(error.__context__))


def left_early(i, log):
    for j in range(3):
        try:
            refuse_odd(i + j)
        except RefusedError:
            if j == 0:
                continue
            return
        finally:
            log.append(j)


@pytest.mark.parametrize(
    "body", [missing_key, failed_check, from_a_callee, swallowed, raised_again, chained, left_early]
)
def test_is_caught_in_the_region(body):
    def f(n):
        log = []
        for i in range(n):
            body(i, log)
        return log, sys.exc_info()[0]

    assert check_once_warm(f, STEPS).generic_forms >= STEPS // 3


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
