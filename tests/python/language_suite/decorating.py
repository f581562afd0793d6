"""Decorates one test."""

import doctest
import sys
from types import MethodType

import stillframe as sf
from language_suite import examples


def decorate(test):
    """Return the list of the test's decorated functions. A doctest's list grows as it runs."""
    wrappers = []

    def decorator(function):
        wrapper = sf.try_ast(function)
        if wrapper is not function:
            wrappers.append(wrapper)
        return wrapper

    if isinstance(test, doctest.DocTestCase):
        doctest.compile = examples.compile_example
        test._dt_test.globs[examples.DECORATE] = decorator
        test._dt_test.globs[examples.DISPLAY] = sys.__displayhook__
    else:
        # On the instance, so that an inherited method has a wrapper and stats for each class.
        method = getattr(test, test._testMethodName)
        is_bound = isinstance(method, MethodType)
        wrapper = decorator(method.__func__ if is_bound else method)
        wrapper = MethodType(wrapper, method.__self__) if is_bound else wrapper
        setattr(test, test._testMethodName, wrapper)
    return wrappers
