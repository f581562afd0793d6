"""Compiled code goes on after a graph break, and comes back after a hand-back."""

import asyncio
import contextlib
import cProfile
import logging
import subprocess
import sys
import threading
import warnings

import numpy as np
import pandas as pd
import pytest

import stillframe as sf
from support.modes import retiring_off
from support.oracle import check, check_breaks, check_hands_back, compare, noise


def test_break_in_a_loop_is_compiled_once_more_to_stay_in_its_region():
    def f(n):
        total = 0
        for i in range(n):
            total += i * 0.5
            total += id(i) & 0
        return total

    decorated = sf.try_ast(f)
    with retiring_off():
        assert decorated(5) == f(5)
        early = sf.stats(decorated)
        assert decorated(200_000) == f(200_000)
    late = sf.stats(decorated)
    assert late.compilations == early.compilations + 1
    assert (late.compiled_calls, late.graph_breaks) == (2, 200_005)


def test_breaks_inside_try_with_and_callees(capsys):
    def report(value, *, label):
        doubled = value * 2
        print(label, doubled)
        return doubled + 1

    def f(a, lock):
        total = 0.0
        for i, x in enumerate(a):
            try:
                with lock, contextlib.nullcontext(i) as k:
                    total += report(x + k, label="x")
            finally:
                total -= 0.5
        return total

    lock = threading.Lock()
    check_breaks(f, make=lambda: (noise(3), lock))
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 6
    assert lines[:3] == lines[3:]


def test_log_record_names_the_inlined_line(caplog):
    def note(value):
        logging.getLogger("user").warning("%s", value + 1)

    check_breaks(lambda x: note(x * 2), 1)
    places = {(record.funcName, record.lineno, record.message) for record in caplog.records}
    assert places == {("note", note.__code__.co_firstlineno + 1, "3")}


def test_break_sees_and_changes_attributes():
    class Counter:
        count = 0

    def f(counter, n):
        for _ in range(n):
            counter.count += 1
            exec("counter.count *= 2", {"counter": counter})
        return counter.count

    check_breaks(f, Counter(), 5)


def test_break_changes_the_type_of_a_global():
    namespace = {"gain": 1, "HALVE": "global gain; gain /= 2"}
    source = "def f(n):\n t = 0\n for i in range(n):\n  t += gain\n  exec(HALVE)\n return t"
    exec(source, namespace)

    def make():
        namespace["gain"] = 1
        return (4,)

    check_breaks(namespace["f"], make=make)


def test_exception_from_a_break_is_handled_and_the_loop_goes_on():
    def f(texts):
        total = 0.0
        for text in texts:
            try:
                total += float.fromhex(text)
            except ValueError as error:
                total -= len(str(error))
        return total

    texts = ["0x1p3", "zz", "0x1p-1"] * 30
    assert compare(f, texts)[1:4] == (1, 0, len(texts))


def test_long_call_comes_back_after_a_hand_back():
    def f(a, n):
        try:
            first = a[n]
        except IndexError:
            first = 1.0
        for _ in range(n):
            a = a * 0.5 + first
        return a

    check_hands_back(f, noise(4), 50)
    before = sf._native.allocation_count()
    sf.try_ast(f)(noise(4), 50)
    assert sf._native.allocation_count() > before


def test_raise_that_the_same_loop_catches():
    def f(a):
        total = 0.0
        for x in a:
            try:
                if x > 1.5:
                    raise OverflowError(x)
                total += x
            except OverflowError as error:
                total -= error.args[0]
        return total

    check_hands_back(f, noise(40))


@pytest.mark.parametrize("mode", ["ignore", "warn"])
def test_errstate_is_no_break(mode):
    def f(a, mode):
        total = 0.0
        for _ in range(3):
            with np.errstate(divide=mode):
                total += (1 / a).min()
        return total, np.log(a + 1)[0]

    check(f, np.array([0.0, 2.0]), mode)


def test_errstate_that_raises_is_restored():
    def f(a):
        with np.errstate(divide="raise"):
            a += 1
            return 1 / a

    before = np.geterr()
    check_hands_back(f, np.array([-1.0, 2.0]))
    assert np.geterr() == before


def test_decorated_callee_is_inlined():
    inner = sf.try_ast(lambda x: x * 2)
    outer = sf.to_static(lambda x: inner(x) + 1)
    assert outer(3) == 7
    assert (sf.stats(inner).calls, sf.stats(outer).compiled_calls) == (0, 1)


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        self.tag = getattr(source, "tag", "new") + "!"


@pytest.mark.parametrize(
    "make",
    [
        lambda: noise(4).view(Tagged),
        lambda: np.ma.masked_less(noise(4), 1),
        lambda: noise(4).astype(object),
        lambda: noise(4).astype(">f8"),
        lambda: np.array(["a", "bc", "d", "e"], object),
        lambda: np.array(["a", "bc", "d", "e"], "U8"),
        lambda: np.arange(4).astype("m8[s]"),
        lambda: np.matrix(noise((4, 4))),
        lambda: pd.Series(noise(4)),
        lambda: pd.DataFrame(noise((4, 2))),
    ],
)
def test_other_arrays_are_themselves(make):
    def f(a, n):
        for _ in range(n):
            a = a + a
            a[1:2] = a[1:2]
        return a, len(a) * n

    f.__code__ = f.__code__.replace()  # Otherwise the cases would share their variants.
    with warnings.catch_warnings(action="ignore"):
        decorated = sf.try_ast(f)
        want, got = f(make(), 2), decorated(make(), 2)
    assert type(got[0]) is type(want[0])
    assert repr(got) == repr(want)
    assert getattr(got[0], "tag", None) == getattr(want[0], "tag", None)
    assert sf.stats(decorated).compiled_calls == 1


def test_generators_and_coroutines_inside_compiled_code():
    def numbers(n, log):
        try:
            yield from range(n)
        finally:
            log.append("closed")

    async def later(x):
        return x + 1

    def f(n, log):
        total = 0
        for i in numbers(n, log):
            total += i * 2
            if i == 3:
                break
        log.append(any(i > 1 for i in numbers(n, log)))
        return asyncio.run(later(total))

    check_breaks(f, 9, [])


def test_tracer_that_a_break_starts_sees_the_rest():
    lines = []

    def trace(frame, event, _):
        if event == "line":
            lines.append(frame.f_lineno - frame.f_code.co_firstlineno)
        return trace

    def start():
        sys._getframe(1).f_trace = trace
        sys.settrace(lambda *_: None)

    def f(x):
        y = x + 1
        start()
        y *= 2
        return y

    previous = sys.gettrace()
    decorated = sf.try_ast(f)
    try:
        result = decorated(1)
    finally:
        sys.settrace(previous)
    assert (result, lines[-2:]) == (4, [3, 4])
    assert sf.stats(decorated).compilations == 1


def test_profiler_sees_callees():
    def helper(x):
        return x + 1

    decorated = sf.try_ast(lambda x: helper(x) * helper(x))
    assert decorated(1) == 4
    with cProfile.Profile() as profile:
        decorated(1)
    counts = [entry.callcount for entry in profile.getstats() if entry.code is helper.__code__]
    assert counts == [2]
    assert sf.stats(decorated).compiled_calls == 1


@pytest.mark.skipif(sys.version_info < (3, 12), reason="it needs sys.monitoring")
def test_breakpoint_in_an_inlined_callee_is_hit():
    def helper(x):
        return x + 1

    decorated = sf.try_ast(lambda x: helper(x) * 2)
    assert decorated(1) == 4
    monitoring, hits = sys.monitoring, []
    monitoring.use_tool_id(4, "test")
    try:
        monitoring.register_callback(4, monitoring.events.LINE, lambda *event: hits.append(event))
        monitoring.set_local_events(4, helper.__code__, monitoring.events.LINE)
        assert decorated(1) == 4
    finally:
        monitoring.set_local_events(4, helper.__code__, 0)
        monitoring.free_tool_id(4)
    assert len(hits) == 1
    assert decorated(1) == 4
    assert sf.stats(decorated).compiled_calls >= 2


WITH_TORCH = """
import torch, stillframe as sf
graphs = []
def backend(graph, inputs):
    graphs.append(graph)
    return graph
inner = torch.compile(lambda t: t * 2 + 1, backend=backend)
@sf.try_ast
def outer(t, n):
    total = 0
    for i in range(n):
        total += i + int(inner(t).sum())
    return total
@sf.try_ast
def count(n):
    return sum(i * i for i in range(n))
around = torch.compile(lambda t, n: (t + count(n)) * 3, backend=backend)
assert outer(torch.ones(2), 3) == 21
assert len(graphs) == 1 and sf.stats(outer).compiled_calls == 1
assert around(torch.ones(1), 4).item() == 45 and len(graphs) > 1
assert count(5) == 30 and sf.stats(count).compiled_calls >= 1
"""


def test_torch_compile_keeps_its_hook():
    pytest.importorskip("torch")
    subprocess.run([sys.executable, "-c", WITH_TORCH], check=True)
