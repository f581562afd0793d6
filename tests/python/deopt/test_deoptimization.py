"""Failed checks, and what capture does not know."""

import fractions
import os
import signal
import sys
import threading
import traceback
import types

import numpy as np
import pytest

import stillframe as sf
from support.oracle import check, check_breaks, check_hands_back, compare, noise

running = True


def test_index_error_in_a_loop_keeps_earlier_writes_only():
    def fill(out, source):
        for i in range(len(out)):
            out[i] = -1
            out[i] = source[i] * 2

    out = np.zeros(6)
    decorated = sf.to_static(fill)
    with pytest.raises(IndexError, match="index 3 is out of bounds for axis 0 with size 3") as info:
        decorated(out, np.arange(1.0, 4))
    assert out.tolist() == [2, 4, 6, -1, 0, 0]
    assert traceback.extract_tb(info.tb)[-1].line == "out[i] = source[i] * 2"
    # The second compilation has the checks in their places again.
    assert sf.stats(decorated) == sf.Stats(calls=1, hand_backs=1, compilations=2)
    check_hands_back(fill, np.zeros(6), np.arange(1.0, 4))


def innermost(a, i, *, step):
    a[0] += step
    return a[i]


def middle(a, i, *rest):
    scaled = a * 2
    return innermost(a, i, step=1) + scaled[0]


def test_traceback_goes_through_inlined_frames():
    def outer(a):
        total = 0
        for i in range(10):
            total += middle(a, i, "unused")
        return total

    check_hands_back(outer, noise(4))


def test_handlers_catch_what_an_inlined_frame_raises():
    def f(a):
        before = a + 1
        total = 0.0
        for row in a:
            for i in range(5):
                try:
                    total += middle(row, i)
                except IndexError:
                    total -= before[0, 0]
                finally:
                    row[1] += 1
        return total

    check_hands_back(f, noise((2, 3)))
    check(f, noise((2, 5)))


def test_caller_goes_on_after_a_break_in_a_callee():
    log = []

    def noisy(x, k):
        y = x * k
        log.append(sys._getframe(1).f_code.co_name)
        return y

    def f(a):
        total = 1
        for k in (2, 3.5):
            for x in a:
                total = total + noisy(a * x, k)
        return total

    check_breaks(f, noise(3))
    assert set(log) == {"f"}


def test_identities_and_bases_survive():
    def f(a, n):
        fresh = a * 2
        same, view, pair = fresh, fresh[1:], [a, fresh]
        for _ in range(n):
            a, fresh = fresh, a
            view[0] += 1
        id(n)
        return same is fresh, same is a, view.base is same, pair[1] is same, same.base, view

    for n in 1, 2:
        check_breaks(f, noise(4), n)


def test_names_in_strings_stay_visible_to_callees():
    def evaluate(text):
        return eval(text, {}, sys._getframe(1).f_locals)

    def f(a):
        doubled = a * 2  # noqa: F841
        for _ in range(2):
            a += 1
        return evaluate("doubled + 1")

    check_breaks(f, noise(3))


@pytest.mark.parametrize(
    "text",
    ["a + a[1:]", "a[5]", "a[0, 0]", "a[1.5]", "a[::0]", "a[:0].max()", "a.reshape(2, 2)",
     "a.sum(axis=1)", "a @ a[1:]", "np.zeros(-n)", "np.zeros((n << 40, n << 20))", "n // 0",
     "a.astype(np.uint8) + 100 * n", "a.astype(int) ** -n", "a << 1", "len(n)", "undefined",
     "1 if a else 0", "middle(a)", "int(a[0] * np.inf)", "range(0, 1, n - 3)"],
)  # fmt: skip
def test_errors_are_pythons_own_under_to_static(text):
    namespace = {"np": np, "middle": middle}
    exec(f"def f(a, n):\n    a += 1\n    b = {text}\n    a += 1\n    return b", namespace)
    stats = compare(namespace["f"], noise(3), 3, decorator=sf.to_static)
    assert (stats.compiled_calls, stats.hand_backs) == (0, 1)


def test_unbound_local():
    def f(n):
        for i in range(n):
            last = i
        return last

    check(f, 2)
    check_hands_back(f, 0)


def test_raise_and_assert_are_failed_checks():
    def f(a, n):
        if n < 0:
            raise ValueError(f"{n} is negative")
        return a * n

    check(f, noise(3), 2)
    assert compare(f, noise(3), -2, decorator=sf.to_static).hand_backs == 1


def test_read_only_array_is_not_written():
    def make():
        return (np.broadcast_to(np.arange(3.0), (2, 3)),)

    def f(a):
        a[0] = 1

    check_hands_back(f, make=make)
    check(lambda a: (a[0], a * 2, a.copy(), np.zeros_like(a)), make=make)


@pytest.mark.parametrize(
    "argument",
    [
        noise(3).astype(object),
        fractions.Fraction(1, 3),
        np.array(["a"], object),
        np.ma.masked_less(noise(3), 1),
    ],
    ids=repr,
)
def test_other_types_are_breaks(argument):
    check_breaks(lambda x, n: (x * 2, n + 1), argument, 1)


@pytest.mark.parametrize("dtype", [">f8", np.longlong, np.longdouble, "m8[s]"])
def test_other_dtypes_are_library_calls(dtype):
    check(lambda x, n: (x * 2, n + 1), np.arange(3).astype(dtype), 1)


def test_capture_error_names_the_place_and_runs_nothing():
    def report(x):
        print(x)

    @sf.to_static
    def f(a):
        a += 1
        report(a)

    a = np.zeros(2)
    for _ in range(2):
        with pytest.raises(sf.CaptureError) as info:
            f(a)
    error = info.value
    assert (error.file, error.line) == (__file__, report.__code__.co_firstlineno + 1)
    assert "`print`" in error.reason
    assert "try_ast" in error.remedy
    assert str(error).startswith(f"{__file__}:{error.line}: {error.reason}")
    assert not a.any()


def test_unknown_construct_costs_nothing_until_it_is_reached():
    def f(a, verbose):
        if verbose:
            print(a)
        return a * 2

    assert compare(f, noise(3), False).compiled_calls == 1
    check_breaks(f, noise(3), True)


@pytest.fixture
def interrupt_soon():
    """A process that was started in the background has no handler for Ctrl-C of its own."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    signal.signal(signal.SIGINT, previous)


def test_signal_handler_interrupts_a_loop(interrupt_soon):
    @sf.to_static
    def spin(a):
        while a[0] >= 0:
            a[1] += 1

    a = np.zeros(2)
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt) as info:
        spin(a)
    assert traceback.extract_tb(info.tb)[-1].name == "spin"
    assert a[1] > 0
    assert sf.stats(spin).compilations == 1


def test_clearing_memory_counts_towards_a_poll(interrupt_soon):
    @sf.to_static
    def clear(progress):
        for i in range(50_000):  # Too few iterations for a poll by themselves.
            progress[0] += np.zeros(3_000_000)[i] + 1

    progress = np.zeros(1)
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        clear(progress)
    assert progress[0] < 50_000
    assert sf.stats(clear).compilations == 1


def test_loop_sees_a_global_that_another_thread_changes(monkeypatch):
    @sf.to_static
    def spin():
        count = 0
        while running:
            count += 1
        return count

    threading.Timer(0.2, monkeypatch.setitem, (globals(), "running", False)).start()
    assert spin() > 0
    assert sf.stats(spin).compiled_calls == 1


def test_signal_in_a_generator_expression_reaches_the_handlers_around_it(interrupt_soon):
    def f(state, n):
        state.phase = "solving"
        try:
            return sum(i % 7 for i in range(n))
        except KeyboardInterrupt:
            return state.phase

    def g(n):
        try:
            return sum(i % 7 for i in range(n))
        except KeyboardInterrupt:
            return "caught"

    for function, before, want in (f, [types.SimpleNamespace()], "solving"), (g, [], "caught"):
        decorated = sf.try_ast(function)
        assert decorated(*before, 8) == 21
        assert sf.stats(decorated).compiled_calls == 1
        interrupt_soon()
        assert decorated(*before, 10**15) == want


def sets_and_waits(state, n):
    state.running = True
    x = 0.0
    while state.running and n > 0:
        x = x * 0.5 + 1
    return True


def searches(state, n):
    return any(not state.running for _ in range(n * 10**15))


@pytest.mark.parametrize("function", [sets_and_waits, searches])
def test_flag_that_another_thread_clears_ends_the_work(function):
    state, decorated = types.SimpleNamespace(running=True), sf.try_ast(function)
    decorated(state, 0)
    assert sf.stats(decorated).compiled_calls == 1
    timer = threading.Timer(0.05, setattr, (state, "running", False))
    again = threading.Timer(5, setattr, (state, "running", 0))
    again.start()
    timer.start()
    assert decorated(state, 1)
    again.cancel()
    assert state.running is False


def test_threads_lose_no_updates_that_python_would_not():
    @sf.try_ast
    def f(state, a):
        for _ in range(50):
            state.count += 1
            a *= 1.0001

    state = types.SimpleNamespace(count=0)
    f(state, noise(200_000))
    threads = [threading.Thread(target=f, args=(state, noise(200_000))) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (state.count, sf.stats(f).compiled_calls) == (200, 4)
