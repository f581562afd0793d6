"""A function that is accelerated without a decorator looks and is called as it was."""

import copy
import cProfile
import gc
import pickle
import sys
import traceback
import warnings
import weakref
from types import FunctionType

import cloudpickle
import numpy as np
import pytest
import yaml

import stillframe as sf
from support.modes import tally


def weighted(a, /, weight=2.0, *extra, offset=0.0, **named):
    return a * weight + offset + len(extra) + len(named)


def double(a):
    return a * 2


def caller_of(a):
    a = np.exp(a) + 1
    warnings.warn("from the caller", stacklevel=2)
    return sys._getframe(1).f_code.co_name, [frame.name for frame in traceback.extract_stack()]


def count_down(a, n):
    return a + 1 if n == 0 else count_down(a, n - 1)


class Row:
    def __getitem__(self, a):
        return a + 1


def make_adder(step):
    return lambda a: a + step


def accelerated(*names, eager=True):
    return sf.accelerate(*(f"{__name__}:{name}" for name in names), eager=eager)


def test_type_and_code_stay_as_they_are():
    code = double.__code__
    with accelerated("double"):
        assert (type(double), double.__code__) == (FunctionType, code)
        assert copy.deepcopy(double) is pickle.loads(pickle._dumps(double)) is double
        assert yaml.dump(double).startswith("!!python/name:")
        assert (list(double(np.ones(1))), sf.stats(double).compiled_calls) == ([2], 1)
    assert code in gc.get_referents(double)


def test_closure_is_sent_by_value_and_freed():
    with accelerated("make_adder"):
        function = make_adder(3)
        before = sf.stats(function).compiled_calls  # Another test runs the same code.
        assert (list(function(np.ones(1))), sf.stats(function).compiled_calls) == ([4], before + 1)
        assert pickle.loads(cloudpickle.dumps(function))(1) == 4
        reference = weakref.ref(function)
        del function
        assert reference() is None


def test_every_way_to_pass_arguments():
    a = np.ones(2)

    def calls():
        return [
            weighted(a),
            weighted(a, 3.0, None, None),
            weighted(a, offset=1.0, weight=4.0),
            weighted(a, a=1, b=2),
            weighted(*(a, 5.0), **{"offset": 2.0}),
        ]

    want = calls()
    with accelerated("weighted"):
        np.testing.assert_equal(calls(), want)
        assert sf.stats(weighted).compiled_calls == len(want)
        with pytest.raises(TypeError, match=r"weighted\(\) missing 1 required"):
            weighted()


def drops(argument, a):
    reference = weakref.ref(argument)
    del argument
    return a + (reference() is None)


def test_a_temporary_argument_dies_when_it_is_dropped():
    with accelerated("drops"):
        for _ in range(20):
            result = drops(Row(), np.zeros(1))
            assert result == 1
        assert sf.stats(drops).compiled_calls == 20


def test_call_sites_that_cpython_has_specialised():
    def loop():
        a, row = np.zeros(1), Row()
        for _ in range(100):
            a = row[double(a) / 2]
        return a[0]

    assert loop() == 100
    with accelerated("double", "Row"):
        before = sf.stats(double).compiled_calls
        assert loop() == 100
        assert sf.stats(double).compiled_calls - before == 100
        assert sf.stats(Row.__getitem__).compiled_calls == 100
    assert (loop(), sf.stats(Row.__getitem__).calls) == (100, 100)


def test_stack_has_no_other_frames():
    def observe():
        with pytest.warns(UserWarning, match="caller") as caught:
            caller, stack = caller_of(np.ones(1000))
        with pytest.raises(TypeError) as raised:
            caller_of(None)
        lines = [frame.lineno for frame in traceback.extract_tb(raised.tb)]
        return caller, stack, caught[0].lineno, lines

    want = observe()
    with accelerated("caller_of"):
        with tally() as counted:
            assert observe() == want
        assert counted.work > 0


@pytest.mark.parametrize("install", [sys.settrace, sys.setprofile])
def test_tracers_get_the_same_events(install):
    def observe():
        events = []

        def note(frame, event, _):
            events.append((frame.f_code.co_name, event, frame.f_lineno))
            return note

        install(note)
        try:
            double(1)
            double(None)
        except TypeError:
            double(2)
        finally:
            install(None)
        return events

    want = observe()
    with accelerated("double"):
        assert observe() == want


def test_profiler_counts_each_call_once():
    with accelerated("count_down"), cProfile.Profile() as profile:
        count_down(1, 4)
    counts = {entry.code: entry.callcount for entry in profile.getstats()}
    assert counts[count_down.__code__] == 5


def test_recursion_goes_as_deep():
    def deepest():
        n = sys.getrecursionlimit()
        while True:
            try:
                count_down(1, n)
            except RecursionError:
                n -= 1
            else:
                return n

    want = deepest()
    with accelerated("count_down", eager=False):
        assert deepest() == want


def test_code_can_be_replaced():
    with accelerated("make_adder"):
        function = make_adder(1)
        assert function(1) == 2
        step = None
        function.__code__ = (lambda a: a * 2 * step).__code__
        assert function(5) == 10
    assert function(6) == 12
