"""The fields of CPython's own structures that are found or checked at import.

`./dev patch-releases` runs these under other patch releases than the one of the build.
"""

import sys
import warnings

import numpy as np
import pytest

import stillframe as sf
from support.processes import run_python


def test_this_interpreter_is_confirmed():
    function = sf.try_ast(lambda a: a + 1)
    assert (list(function(np.ones(1))), sf.stats(function).compiled_calls) == ([2], 1)


def test_field_that_is_not_found_leads_to_a_warning_and_plain_calls():
    program = """
import warnings
report, warnings._filters_mutated = warnings._filters_mutated, lambda: None
import stillframe as sf
warnings._filters_mutated = report
with warnings.catch_warnings(record=True) as caught:
    function = sf.try_ast(lambda x: x + 1.0)
print(function(1.0), sf.stats(function).compiled_calls, *(w.message for w in caught))
"""
    output = run_python("-c", program)
    assert output.startswith("2.0 0 Stillframe compiles nothing here: the layout of")


def test_check_does_not_make_a_warning_appear_again():
    program = """
import warnings
from importlib import import_module
shown = []
warnings.showwarning = lambda *details: shown.append(details)
for _ in range(2):
    warnings.warn("once")
    import_module("stillframe")
print(len(shown))
"""
    assert run_python("-c", program) == "1"


def test_change_of_the_filters_is_noticed():
    @sf.try_ast
    def divide(a, out):
        a /= 0.0
        out[0] = 1

    out = np.zeros(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        divide(np.ones(3), np.zeros(1))
        assert sf.stats(divide).compiled_calls == 1
        warnings.simplefilter("error")
        with pytest.raises(RuntimeWarning):
            divide(np.ones(3), out)
    assert out[0] == 0


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs sys.monitoring")
def test_monitoring_is_noticed_when_it_starts_and_stops():
    monitoring, function = sys.monitoring, sf.try_ast(lambda a: a + 1)
    monitoring.use_tool_id(4, "test")
    counts = []
    for events in (0, monitoring.events.RAISE, 0):
        monitoring.set_events(4, events)
        function(np.ones(1))
        counts.append(sf.stats(function).compiled_calls)
    monitoring.free_tool_id(4)
    assert counts == [1, 1, 2]


def test_limits_of_the_stack_move_to_a_new_one():
    program = """
import sys, threading
import stillframe as sf

@sf.try_ast
def depth(n):
    return len(repr([n])) if n == 0 else 1 + depth(n - 1)

sys.setrecursionlimit(10**5)
threading.stack_size(1 << 20)
threading.Thread(target=lambda: print(depth(20_000), sf.stats(depth).compiled_calls > 0)).start()
"""
    assert run_python("-c", program) == "20003 True"
